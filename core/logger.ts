import { isMainThread } from "node:worker_threads";
import type { Logger } from "pino";

/** The log of something that runs until it is stopped: JSON lines, on standard error. GRAPHKIN_LOG sets its level. */
export async function createLogger(): Promise<Logger> {
  const { pino, destination } = await import("pino");
  // A write for each request would wake a thread for each. Only the main thread can write what is left when it ends.
  const gathering = isMainThread && { minLength: 1 << 13, periodicFlush: 50 };
  return pino(
    { level: process.env.GRAPHKIN_LOG ?? "info", base: { pid: process.pid } },
    destination({ dest: 2, sync: false, maxLength: 1 << 24, ...gathering }),
  );
}
