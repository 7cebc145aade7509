import type { Logger } from "pino";
import { Counter, type Registry } from "prom-client";
import { repeat } from "../../core/waiting.js";
import { loginOf } from "../../loaders/kafka/login.js";
import { Producer } from "../../loaders/kafka/producer.js";
import { optionsOf } from "../../loaders/kafka/settings.js";
import type { CheckedConfig } from "../../serving/config.js";
import type { Backlog } from "../../serving/loop/backlog.js";
import type { Request } from "../../serving/requests.js";
import type { Experiments } from "./experiments.js";
import { FeedbackCopier } from "./feedback-copier.js";
import { type FeedbackTopic, readFeedback } from "./feedback-topic.js";
import { Outbox } from "./outbox.js";

const SEND_INTERVAL = 100;
const READ_INTERVAL = 1000;

export interface TopicsOptions {
  store?: string;
  backlog: Backlog;
  /** Gets the feedback that comes from Kafka, before its offsets are committed. False says that some found no room. */
  onFeedback(all: Request<"feedback">[]): Promise<boolean>;
  metrics: Registry;
  logger?: Logger;
}

interface Surroundings extends TopicsOptions {
  experiments: Experiments;
  dropped: Counter<"from">;
}

/** A server's topics. It connects in the background, and goes on trying for as long as Kafka is away. */
export class Topics {
  readonly requests?: Outbox;
  readonly feedback?: FeedbackCopier;
  private readonly producer: Producer;
  private readonly stopping = new AbortController();
  private readonly reading?: Promise<void>;

  constructor(
    settings: NonNullable<CheckedConfig["kafka"]>,
    { store, experiments, backlog, onFeedback, metrics, dropped, logger }: Surroundings,
  ) {
    const { group, requests, feedback } = settings;
    const { signal } = this.stopping;
    const login = loginOf(optionsOf(settings));
    this.producer = new Producer(login);
    if (requests !== undefined) {
      this.requests = new Outbox(this.producer, requests, () => dropped.inc({ from: requests }));
      void repeat(SEND_INTERVAL, this.requests.flush, signal, logger?.child({ topic: requests }));
    }
    if (feedback === undefined) return;
    this.feedback = new FeedbackCopier(this.producer, feedback, backlog);
    void repeat(READ_INTERVAL, this.feedback.catchUp, signal, logger?.child({ topic: feedback }));
    const read = new Counter({
      name: "graphkin_feedback_messages_total",
      help: "Messages of the feedback topic: accepted, malformed, deleted or lost.",
      labelNames: ["outcome"],
      registers: [metrics],
    });
    const onRead = (outcome: string, count = 1): void => read.inc({ outcome }, count);
    const keep: FeedbackTopic["onFeedback"] = async (all) => {
      if (!(await onFeedback(all))) dropped.inc({ from: "scenes" });
    };
    const source = { login, store, topic: feedback, group, onRead, onFeedback: keep, logger };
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
    const sending = this.requests?.flush() ?? Promise.resolve();
    await Promise.all([this.reading, sending.finally(() => this.producer.close())]);
  }
}
