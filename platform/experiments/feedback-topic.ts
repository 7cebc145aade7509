/** Reads feedback from Kafka. An offset is committed only once its feedback is written, and a replay counts nothing twice. */
import type { Logger } from "pino";
import { z } from "zod";
import { closing } from "../../core/closing.js";
import { GraphkinError } from "../../core/errors.js";
import { storeId } from "../../graph-store/store-id.js";
import { writtenRow } from "../../loaders/kafka/change-event.js";
import { Consumer, gapError } from "../../loaders/kafka/consumer.js";
import type { Partition } from "../../loaders/kafka/fetcher.js";
import type { Login } from "../../loaders/kafka/login.js";
import type { KafkaRecord } from "../../loaders/kafka/record-batch.js";
import { nameOf } from "../../loaders/kafka/requests.js";
import { REQUESTS, type Request } from "../../serving/requests.js";
import type { Experiments } from "./experiments.js";

/** A default group's name starts with this. The group of just this name has the offsets of a store's first release. */
const GROUP = "graphkin-experiments";
const SESSION_TIMEOUT = 30_000;
const POLL = { most: 2000, wait: 250 };

/** A topic has other readers, so its messages may have other keys. */
const shape = z.object(REQUESTS.feedback.shape);

export interface FeedbackTopic {
  login: Login;
  store?: string;
  topic: string;
  group?: string;
  onRead(outcome: "accepted" | "malformed" | "deleted" | "lost", count?: number): void;
  /** Stores it for the scenes. It is safe to repeat. */
  onFeedback(all: Request<"feedback">[]): Promise<void>;
  logger?: Logger;
}

function feedbackOf({ decoder }: Consumer, { value }: KafkaRecord): Request<"feedback"> | "malformed" | "deleted" {
  try {
    const row = writtenRow(decoder.value(value));
    if (!row) return "deleted";
    // A schema gives a field that was left out as null.
    return shape.safeParse({ ...row, value: row.value ?? undefined }).data ?? "malformed";
  } catch (error) {
    if (!(error instanceof GraphkinError)) throw error;
    return "malformed";
  }
}

function seek(consumer: Consumer, inherits: boolean): Promise<Partition[] | undefined> {
  return consumer.seek(async (share, committedBy) => {
    const ofGroup = await committedBy(consumer.group);
    const earlier = inherits && ofGroup.size < share.length ? await committedBy(GROUP) : undefined;
    // That group may be another store's, so what Kafka has deleted since is no loss to this one.
    const startOf = (name: string) =>
      ofGroup.has(name)
        ? { offset: ofGroup.get(name) }
        : { offset: earlier?.get(name), seen: Number.POSITIVE_INFINITY };
    return share.map(nameOf).map(startOf);
  });
}

/** Reads until `signal` aborts. It throws when Kafka or the store fails, and may then be called again. */
export async function readFeedback(
  { login, store, topic, group, onRead, onFeedback, logger }: FeedbackTopic,
  experiments: Experiments,
  signal: AbortSignal,
): Promise<void> {
  // While the store is away this fails, and so keeps each retry from queueing the same messages again.
  await experiments.flush();
  const id = await storeId(store);
  const consumer = await Consumer.open(login, {
    group: group ?? { prefix: GROUP, store: id },
    topics: [topic],
    sessionTimeout: SESSION_TIMEOUT,
    team: () => id,
    mayCreate: true,
    signal,
    logger,
  });
  const commit = (partitions: readonly Partition[] = []): Promise<boolean> =>
    consumer.commit(partitions.map((each) => ({ ...each, offset: each.read })));
  await closing(consumer, async () => {
    while (!signal.aborted) {
      if (consumer.failure) throw consumer.failure;
      // Even an empty partition gets an offset, so that a gap shows.
      if (consumer.needsSeek) await commit(await seek(consumer, group === undefined));
      const all = await consumer.poll(POLL.most, POLL.wait);
      const accepted: Request<"feedback">[] = [];
      for (const fetched of all) {
        // Stopping would only lose more, and no variant loses more than another.
        if (fetched.lost > 0) {
          onRead("lost", fetched.lost);
          logger?.error({ reason: gapError(fetched, "").message }, "feedback was lost");
        }
        for (const record of fetched.records) {
          const feedback = feedbackOf(consumer, record);
          while (typeof feedback === "object" && !experiments.addFeedback(feedback)) await experiments.flush();
          if (typeof feedback === "object") accepted.push(feedback);
          onRead(typeof feedback === "object" ? "accepted" : feedback);
        }
      }
      if (all.length === 0) continue;
      await Promise.all([experiments.flush(), onFeedback(accepted)]);
      await commit(all.map(({ partition }) => partition));
    }
  });
}
