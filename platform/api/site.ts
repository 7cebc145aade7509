import type { Logger } from "pino";
import type { Access } from "../../serving/access.js";
import type { CheckedConfig } from "../../serving/config.js";
import type { Handlers } from "../../serving/handlers.js";
import type { LiveStore } from "../../serving/live-store.js";
import type { ModelPool } from "../../serving/model-pool.js";
import type { Registry } from "../../training/registry/registry.js";
import type { Experiments } from "../experiments/experiments.js";
import type { ModelUses } from "../model-uses.js";
import type { ConsoleData } from "../queue/console-data.js";
import type { Site as JobSite } from "../queue/site.js";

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
  logger?: Logger;
  /** What the server was started with, for work in other processes. The addresses may hold passwords. */
  options: JobSite;
  /** The jobs and the uploads. */
  data: ConsoleData;
  /** Whether other processes answer on the same ports. */
  isWorker: boolean;
}
