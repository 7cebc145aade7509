/** Reads feedback from Kafka. An offset is committed only once its feedback is written, and a replay counts nothing twice. */
import { once } from "node:events";
import type { Kafka, KafkaMessage } from "kafkajs";
import { z } from "zod";
import { GraphkinError } from "../../core/errors.js";
import { parseJson } from "../../loaders/updates/values.js";
import { REQUESTS, type Request } from "../requests.js";
import type { Experiments } from "./experiments.js";

/** A topic has other readers, so its messages may have other keys. */
const shape = z.object(REQUESTS.feedback.shape);

function feedbackOf({ value }: KafkaMessage): Request<"feedback"> | undefined {
  try {
    return shape.safeParse(parseJson(String(value))).data;
  } catch (error) {
    if (!(error instanceof GraphkinError)) throw error;
  }
}

export interface FeedbackTopic {
  kafka: Kafka;
  topic: string;
  group: string;
  onRead(outcome: "accepted" | "malformed"): void;
}

/** Reads until `signal` aborts. It throws when Kafka or the store fails, and may then be called again. */
export async function readFeedback(
  { kafka, topic, group, onRead }: FeedbackTopic,
  experiments: Experiments,
  signal: AbortSignal,
): Promise<void> {
  const consumer = kafka.consumer({
    groupId: group,
    maxWaitTimeInMs: 250,
    heartbeatInterval: 1000,
    maxBytesPerPartition: 256 * 1024,
    retry: { retries: 1, restartOnFailure: async () => false },
  });
  const crashed = new AbortController();
  consumer.on(consumer.events.CRASH, ({ payload }) => crashed.abort(payload.error));
  try {
    await consumer.connect();
    await consumer.subscribe({ topics: [topic], fromBeginning: true });
    await consumer.run({
      async eachBatch({ batch }) {
        // While the store is away this fails, and so keeps each retry from queueing the same messages again.
        await experiments.flush();
        for (const message of batch.messages) {
          const feedback = feedbackOf(message);
          while (feedback && !experiments.addFeedback(feedback)) await experiments.flush();
          onRead(feedback ? "accepted" : "malformed");
        }
        await experiments.flush();
      },
    });
    if (!signal.aborted)
      await once(signal, "abort", { signal: crashed.signal }).catch(() => crashed.signal.throwIfAborted());
  } finally {
    await consumer.disconnect();
  }
}
