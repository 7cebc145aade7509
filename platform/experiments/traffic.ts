/** Where a server's replies and feedback go after the request: to its experiments, and to Kafka. None of it holds up a list. */

import type { Logger } from "pino";
import { Counter } from "prom-client";
import { closingOnFailure } from "../../core/closing.js";
import { messageOf } from "../../core/errors.js";
import { repeat, within } from "../../core/waiting.js";
import type { CheckedConfig } from "../../serving/config.js";
import type { Reply } from "../../serving/messages.js";
import type { Request } from "../../serving/requests.js";
import type { ScoredRows, TrafficHooks, Treatment } from "../../serving/traffic.js";
import { Experiments } from "./experiments.js";
import type { HistoryLookup } from "./recorder.js";
import { samplesOf } from "./samples.js";
import type { Topics, TopicsOptions } from "./topics.js";

const INTERVAL = 250;
/** How long a server that is stopping waits for a store or a broker that does not answer. */
const CLOSING_PATIENCE = 5000;

export interface TrafficOptions extends TopicsOptions {
  config: CheckedConfig;
  haveHistory: HistoryLookup;
  /** Fails the work as soon as the store is known to be down. */
  unlessDown(work: () => Promise<void>): Promise<void>;
}

export class Traffic implements TrafficHooks {
  private readonly stopping = new AbortController();
  private topics?: Topics;

  private constructor(
    readonly experiments: Experiments,
    private readonly unlessDown: TrafficOptions["unlessDown"],
    private readonly logger?: Logger,
  ) {
    void repeat(INTERVAL, () => experiments.flush(), this.stopping.signal, logger);
  }

  static async open(options: TrafficOptions): Promise<Traffic> {
    const { store, config, haveHistory, unlessDown, metrics, logger } = options;
    const dropped = new Counter({
      name: "graphkin_records_dropped_total",
      help: "Records left out of the experiments, the scenes or a topic, because too many were waiting.",
      labelNames: ["from"],
      registers: [metrics],
    });
    const experiments = await Experiments.open(store, haveHistory, () => dropped.inc({ from: "experiments" }));
    return closingOnFailure(new Traffic(experiments, unlessDown, logger), async (traffic) => {
      if (!config.kafka) return traffic;
      const { Topics } = await import("./topics.js");
      traffic.topics = new Topics(config.kafka, { ...options, experiments, dropped });
      return traffic;
    });
  }

  treatmentOf(scene: string, user: string): Treatment | undefined {
    const placement = this.experiments.place(scene, user);
    return (
      placement && {
        experiment: placement.experiment.name,
        variant: placement.variant,
        expose: (id, { items, degraded }, time) =>
          this.experiments.expose(placement, user, id, items, time, degraded ? "degraded" : "answered"),
        fail: (time) => void this.experiments.expose(placement, user, "", [], time, "failed"),
      }
    );
  }

  log(
    request: Request<"recommend">,
    reply: Reply<"recommend">,
    time: number,
    scored: ScoredRows | undefined,
    offset: number,
  ): void {
    const outbox = this.topics?.requests;
    if (!outbox) return;
    setImmediate(() => {
      for (const sample of samplesOf(request, reply, time, scored, offset)) outbox.add(request.user, sample);
    });
  }

  async feedback(feedback: Request<"feedback">): Promise<Reply<"feedback">> {
    await Promise.all([this.experiments.keepFeedback(feedback, this.unlessDown), this.topics?.feedback?.add(feedback)]);
    return this.experiments.attribute(feedback);
  }

  /** Writes what is waiting. */
  async close(): Promise<void> {
    this.stopping.abort();
    const warn = (error: unknown): void =>
      this.logger?.warn({ reason: messageOf(error) }, "the last records were not written");
    await within(CLOSING_PATIENCE, this.topics?.close()).catch(warn);
    await this.experiments.close(CLOSING_PATIENCE).catch(warn);
  }
}
