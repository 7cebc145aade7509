import type { Access } from "../../serving/access.js";
import type { CheckedConfig } from "../../serving/config.js";
import type { Handlers } from "../../serving/handlers.js";
import type { LiveStore } from "../../serving/live-store.js";
import type { ModelPool } from "../../serving/model-pool.js";
import type { Registry } from "../../training/registry/registry.js";
import type { Experiments } from "../experiments/experiments.js";
import type { ModelUses } from "../model-uses.js";
import type { JobQueue } from "../queue/queue.js";

/** A running server, as the areas of the management API see it. */
export interface Site {
  store: LiveStore;
  pool: ModelPool;
  registry: Registry;
  uses: ModelUses;
  handlers: Handlers;
  experiments: Experiments;
  access: Access;
  /** What /metrics shows: every worker's metrics, and ingest's. */
  gatherMetrics(): Promise<string>;
  config: CheckedConfig;
  /** The jobs and the uploads, and what the server was started with. Those addresses may hold passwords. */
  queue: JobQueue;
  /** Whether other processes answer on the same ports. */
  isWorker: boolean;
}
