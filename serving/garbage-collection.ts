/** A full collection slows the event loop for a tenth of a second, so a server's p99 depends on how often they come. */
import { setTimeout as sleep } from "node:timers/promises";
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { requireAddon } from "../core/addon.js";
import { memoryBudget } from "../core/memory.js";
import { onThread } from "../core/tape.js";
import { helpersGiveWay } from "../core/thread.js";
import type { Addon } from "../tensor/cpu/addon.js";

/** Milliseconds: for a new version to fill its caches, and for a collection and its sweep of buffers to end. */
const SETTLING = 5000;
const COLLECTING = 1000;
/** A batch job collects once its buffers have grown by a share of the budget, or by so many bytes. It looks at this interval. */
const GARBAGE = { share: 1 / 10, most: 256 * 2 ** 20, interval: 200 };
/** See native/collection.cc. */
const LEAST_GROWTH = 80 * 2 ** 20;
const PAST_PEAK = 1.25;

/**
 * Without it, every 64 MiB of typed arrays bring on a full collection, however much the process holds. V8 complains of
 * a flag that it does not know, so this is set only on Node 24, where it has been measured.
 */
const PROPORTIONAL = "external-memory-accounted-in-global-limit";
let isProportional = false;

/** For a process that does nothing but answer, since V8's flags are the whole process's. */
function tuneCollector(): void {
  // One burst would teach V8 that requests' objects live long, and it would make them in the old generation ever after.
  setFlagsFromString("--no-allocation-site-pretenuring");
  isProportional = process.versions.node.startsWith("24.");
  if (isProportional) setFlagsFromString(`--${PROPORTIONAL}`);
}

/** Left to itself, V8 allows as little as a tenth more, which a busy server's requests take every few seconds. */
const GROWTH_PERCENT = 150;

export function tuneCollectorForServing(): void {
  tuneCollector();
  // V8 marks on four threads, however few the cores, and they would leave requests a third of one.
  helpersGiveWay();
  if (isProportional) setFlagsFromString(`--heap-growing-percent=${GROWTH_PERCENT}`);
}

/** For a command that goes through many users or campaigns, and would spend up to a fifth of its time collecting. What it drops still goes soon. */
export function tuneCollectorForBatches(): void {
  tuneCollector();
  if (!isProportional) return;
  let least = externalBytes();
  setInterval(() => {
    least = Math.min(least, externalBytes());
    if (externalBytes() - least < Math.min(GARBAGE.most, GARBAGE.share * memoryBudget())) return;
    least = externalBytes();
    void freeMemory();
  }, GARBAGE.interval).unref();
}

const externalBytes = (): number => getHeapStatistics().external_memory;
let peakBytes = 0;
let due: NodeJS.Timeout | undefined;

/**
 * For the small tables that a version leaves, which by themselves may stay for hours. Closings in a row share one
 * collection. Call it before the version's arrays are released.
 */
export function collectLater(): void {
  peakBytes = Math.max(peakBytes, externalBytes());
  clearTimeout(due);
  due = setTimeout(freeMemory, SETTLING).unref();
}

/** A forced collection would stop the server for its whole length, so one is only started. */
async function freeMemory(): Promise<void> {
  const addon = requireAddon<{ startCollection(growth: number): void }>();
  if (!addon) return;
  if (isProportional) setFlagsFromString(`--no-${PROPORTIONAL}`);
  addon.startCollection(Math.max(LEAST_GROWTH, Math.ceil(PAST_PEAK * peakBytes) - externalBytes()));
  peakBytes = 0;
  if (isProportional) setFlagsFromString(`--${PROPORTIONAL}`);
  await sleep(COLLECTING, undefined, { ref: false });
  await onThread<Addon>((later) => later.releaseMemory(), { givesWay: true });
}
