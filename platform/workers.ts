/** Several servers behind the same ports. Each is a process that runs the same command again. */

import cluster, { type Worker } from "node:cluster";
import type { Logger } from "pino";
import { AggregatorRegistry, type Registry } from "prom-client";
import { closingOnFailure } from "../core/closing.js";
import { GraphkinError } from "../core/errors.js";
import { sharedBy } from "../core/memory.js";
import { retry } from "../core/waiting.js";
import type { RunningServer } from "./server.js";

type Ports = Pick<RunningServer, "port" | "grpcPort">;
type Message = { ready?: Ports; wantsMetrics?: true; metrics?: string };

/** In the first process. A worker that dies is replaced. `moreMetrics` is added to the workers' own. */
export async function superviseWorkers(
  count: number,
  moreMetrics: () => string | Promise<string>,
  logger?: Logger,
): Promise<Ports & { close(): Promise<void> }> {
  const aggregator = new AggregatorRegistry();
  const workers = new Set<Worker>();
  let isClosing = false;
  const start = (): Promise<Ports> =>
    new Promise((resolve, reject) => {
      const worker = cluster.fork(sharedBy(count));
      let isReady = false;
      workers.add(worker);
      worker.on("error", () => {});
      worker.on("message", async ({ ready, wantsMetrics }: Message) => {
        isReady ||= ready !== undefined;
        if (ready) resolve(ready);
        if (wantsMetrics)
          worker.send({ metrics: `${await aggregator.clusterMetrics().catch(() => "")}\n${await moreMetrics()}` });
      });
      worker.on("exit", (code, signal) => {
        workers.delete(worker);
        reject(
          new GraphkinError(
            code === 2 ? "bad-input" : "unavailable",
            "A worker could not start.",
            "Its reason is above.",
          ),
        );
        if (isClosing || !isReady) return;
        logger?.error({ code, signal }, "a worker died, and is being replaced");
        void retry(async () => isClosing || start(), { when: () => true, wait: () => 1000 });
      });
    });
  const close = async (): Promise<void> => {
    isClosing = true;
    // `once` would reject when a last message fails to reach a worker that is going.
    await Promise.all(
      [...workers].map((worker) => new Promise((resolve) => worker.once("exit", resolve).process.kill("SIGTERM"))),
    );
  };
  return closingOnFailure({ close }, async () => {
    // The first starts alone, so that a mistake is said once.
    const ports = await start();
    await Promise.all(Array.from({ length: count - 1 }, start));
    return { ...ports, close };
  });
}

/** In a worker: tells the first process that it is ready. */
export function joinWorkers({ port, grpcPort, metrics }: RunningServer): void {
  AggregatorRegistry.setRegistries([metrics as Registry]);
  // Making one is what has this process answer the aggregator.
  new AggregatorRegistry();
  process.send?.({ ready: { port, grpcPort } });
}

/** In a worker: the metrics of them all. */
export function workersMetrics(): Promise<string> {
  return new Promise((resolve) => {
    const listen = ({ metrics }: Message): void => {
      if (metrics === undefined) return;
      process.off("message", listen);
      resolve(metrics);
    };
    process.on("message", listen).send?.({ wantsMetrics: true });
  });
}
