import { setTimeout } from "node:timers/promises";
import type { Logger } from "pino";
import { messageOf } from "../core/errors.js";

/** Runs `work` after each `interval` of milliseconds, until `signal` aborts. A failure is logged once for as long as it lasts. */
export async function repeat(
  interval: number,
  work: () => Promise<unknown>,
  signal: AbortSignal,
  logger?: Logger,
): Promise<void> {
  for (let last = ""; await setTimeout(interval, true, { signal }).catch(() => false); ) {
    const reason = await work().then(() => "", messageOf);
    if (reason !== "" && reason !== last) logger?.warn({ reason }, "trying again");
    last = reason;
  }
}
