import kafkajs, { type Producer } from "kafkajs";
import type { Logger } from "pino";
import { Counter, type Registry } from "prom-client";
import { kafkaClient } from "../../loaders/updates/kafka.js";
import type { CheckedConfig } from "../config.js";
import { repeat } from "../repeat.js";
import type { Experiments } from "./experiments.js";
import { readFeedback } from "./feedback-topic.js";
import { Outbox } from "./outbox.js";

const [SEND_INTERVAL, READ_INTERVAL] = [100, 1000];

interface Surroundings {
  experiments: Experiments;
  metrics: Registry;
  dropped: Counter<"from">;
  logger?: Logger;
}

/** A server's topics. It connects in the background, and goes on trying for as long as Kafka is away. */
export class Topics {
  readonly requests?: Outbox;
  readonly feedback?: Outbox;
  private readonly producer: Producer;
  private readonly stopping = new AbortController();
  private readonly reading?: Promise<void>;

  constructor(
    { group, requests, feedback, tls_ca: tlsCa, ...login }: NonNullable<CheckedConfig["kafka"]>,
    { experiments, metrics, dropped, logger }: Surroundings,
  ) {
    const [kafka, { signal }] = [kafkaClient({ ...login, tlsCa }, logger), this.stopping];
    this.producer = kafka.producer({
      createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
      retry: { retries: 1 },
    });
    const outboxOf = (topic: string): Outbox => {
      const outbox = new Outbox(this.producer, topic, () => dropped.inc({ from: topic }));
      void repeat(SEND_INTERVAL, outbox.flush, signal, logger?.child({ topic }));
      return outbox;
    };
    if (requests !== undefined) this.requests = outboxOf(requests);
    if (feedback === undefined) return;
    this.feedback = outboxOf(feedback);
    const read = new Counter({
      name: "graphkin_feedback_messages_total",
      help: "Messages read from the feedback topic.",
      labelNames: ["outcome"],
      registers: [metrics],
    });
    const source = { kafka, topic: feedback, group, onRead: (outcome: string) => read.inc({ outcome }) };
    this.reading = repeat(
      READ_INTERVAL,
      () => readFeedback(source, experiments, signal),
      signal,
      logger?.child({ topic: feedback }),
    );
  }

  /** Sends what is waiting. */
  async close(): Promise<void> {
    this.stopping.abort();
    const sends = Promise.all([this.requests?.flush(), this.feedback?.flush()]);
    await Promise.all([this.reading, sends.finally(() => this.producer.disconnect())]);
  }
}
