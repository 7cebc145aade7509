/** What a server and an ingest do by themselves: the store's upkeep on a thread, and erasure in a child process. */
import type { Logger } from "pino";
import { Counter, Gauge, type Registry } from "prom-client";
import { Thread } from "../../core/thread.js";
import { repeat } from "../../core/waiting.js";
import { DEFAULT_STORE } from "../../graph-store/store.js";
import { runChild } from "../queue/child.js";
import type { Places } from "./erase-outside.js";
import type { PassResult } from "./pass.js";

/** In milliseconds, from the end of one pass to the start of the next. */
export interface UpkeepIntervals {
  storeInterval?: number;
  erasureInterval?: number;
}

export interface UpkeepOptions extends Places, UpkeepIntervals {
  metrics?: Registry;
  logger?: Logger;
}

const STORE_INTERVAL = 5000;
/** A pass may rewrite every model version, so erasures are gathered for a while. */
const ERASURE_INTERVAL = 600_000;
/** A process that keeps being restarted still gets its passes. */
const FIRST_ERASURE = 60_000;
/** How long a pass may take to end by itself. One that is cut short leaves the store as a killed process would. */
const CLOSING_PATIENCE = 3000;

function metricsIn(registry?: Registry) {
  const registers = registry ? [registry] : [];
  const byTask = { labelNames: ["task"], registers };
  return {
    seconds: new Counter({ name: "graphkin_upkeep_seconds_total", help: "Time spent in upkeep.", ...byTask }),
    failures: new Counter({ name: "graphkin_upkeep_failures_total", help: "Passes that failed.", ...byTask }),
    done: new Gauge({
      name: "graphkin_upkeep_done_timestamp_seconds",
      help: "When the last pass that succeeded began.",
      ...byTask,
    }),
    left: new Gauge({
      name: "graphkin_erasure_left",
      help: "Things that the last pass could not erase from.",
      registers,
    }),
  };
}

function report({ changed, left }: PassResult, logger?: Logger): void {
  if (changed.length > 0) logger?.info({ from: changed }, "erased");
  for (const { what, why } of left) logger?.warn({ from: what, reason: why }, "not erased yet");
}

/** One pass of each kind, on this thread. */
export async function finishUpkeep({ logger, ...places }: UpkeepOptions): Promise<void> {
  await (await import("./store-thread.js")).maintainAlone(places.store);
  report(await (await import("./erase-everywhere.js")).eraseEverywhere({ ...places, clean: [] }), logger);
}

/** Returns the function that stops it. */
export function startUpkeep(options: UpkeepOptions = {}): () => Promise<void> {
  const { store = DEFAULT_STORE, models, params, checkpoints, data, logger } = options;
  const { storeInterval = STORE_INTERVAL, erasureInterval = ERASURE_INTERVAL } = options;
  const metrics = metricsIn(options.metrics);
  const stopping = new AbortController();
  const { signal } = stopping;
  const measured = (task: string, work: () => Promise<void>) => async (): Promise<void> => {
    const began = Date.now();
    try {
      await work();
      metrics.done.set({ task }, began / 1000);
    } catch (error) {
      if (signal.aborted) return;
      metrics.failures.inc({ task });
      throw error;
    } finally {
      metrics.seconds.inc({ task }, Math.max(0, Date.now() - began) / 1000);
    }
  };
  const thread = new Thread<string>("#upkeep-thread");
  let clean: string[] = [];
  const erase = async (): Promise<void> => {
    const pass = await runChild("erase", { store, models, params, checkpoints, data, clean }, { site: {}, signal });
    clean = pass.clean;
    metrics.left.set(pass.left.length);
    report(pass, logger);
  };
  const loop = (task: string, interval: number, work: () => Promise<void>, first = interval): Promise<void> =>
    repeat(interval, measured(task, work), signal, logger?.child({ upkeep: task }), first);
  const loops = [
    loop("store", storeInterval, () => thread.call(store)),
    loop("erasure", erasureInterval, erase, Math.min(FIRST_ERASURE, erasureInterval)),
  ];
  return async () => {
    stopping.abort();
    await thread.close(CLOSING_PATIENCE);
    await Promise.all(loops);
  };
}
