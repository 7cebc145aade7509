/**
 * Lets the CPU's other threads run kernels while this one runs JavaScript, as a GPU would. Within `overlap`, native calls
 * are queued, and they run in their order. Whatever needs a tensor's values, or its memory, waits for the queue first.
 */
import { type Begun, recordingAddon, Tape } from "../../core/tape.js";
import type { Addon } from "./addon.js";

/** Handing calls over costs as much as a small kernel, so it waits for this many. */
const HANDOVER = 6;

const queued = new Tape();
let isQueueing = false;
let begun: Begun | undefined;

function finishBegun(): void {
  const calls = begun;
  begun = undefined;
  calls?.finish();
}

/** Runs every call so far. */
export function settle(): void {
  finishBegun();
  queued.run();
}

/** Before a native call is made or queued: one that runs at once must not overtake the queue. */
export function keepOrder(): void {
  if (!isQueueing) finishBegun();
}

/** The addon, for kernels: within `overlap`, it queues their calls. */
export function queueingAddon(addon: Addon): Addon {
  type Functions = Record<string, (...args: unknown[]) => void>;
  const later = recordingAddon<Functions>((number, args) => queued.add(number, args));
  let calls = 0;
  const entries = Object.entries(addon as unknown as Functions).map(([name, now]) => [
    name,
    (...args: unknown[]): void => {
      if (!isQueueing) {
        now(...args);
        return;
      }
      if (calls >= HANDOVER && begun?.isDone() !== false) {
        finishBegun();
        begun = queued.begin();
        calls = 0;
      }
      later[name](...args);
      // One layer is worth a handover by itself.
      calls += name === "convolve" ? HANDOVER : 1;
    },
  ]);
  return Object.fromEntries(entries);
}

/**
 * Gives what `compute` does, and does `meanwhile` while its kernels run. Until then, the arrays that it gave to tensors and
 * to operators must stay as they are. A user's own code may change them, so with that, as on any other device, the two take turns.
 */
export async function overlap<T>(compute: () => T, meanwhile: () => unknown, hasUserCode = false): Promise<T> {
  if (hasUserCode) {
    await meanwhile();
    return compute();
  }
  let result: T;
  settle();
  isQueueing = true;
  try {
    result = compute();
    finishBegun();
  } catch (error) {
    // Their tensors are disposed of, or about to be.
    queued.clear();
    finishBegun();
    throw error;
  } finally {
    isQueueing = false;
  }
  const calls = queued.begin();
  const failures: unknown[] = [];
  // Another caller may be the one that waits for them, and their failure is not its own.
  begun = calls && {
    isDone: calls.isDone,
    finish() {
      try {
        calls.finish();
      } catch (error) {
        failures.push(error);
      }
    },
  };
  try {
    await Promise.all([result, meanwhile()]);
  } finally {
    finishBegun();
  }
  if (failures.length > 0) throw failures[0];
  return result;
}
