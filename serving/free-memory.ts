import { setTimeout } from "node:timers/promises";
import { requireAddon } from "../core/addon.js";
import { onThread } from "../core/tape.js";
import type { Addon } from "../tensor/cpu/addon.js";

/** Milliseconds: for the last requests to let go of a version, and for a collection and its sweep of buffers to end. */
const SETTLING = 500;
const COLLECTING = 1000;

/**
 * Frees a version that has been closed. Its arrays and its index go only when their small wrappers are collected, which
 * by itself may take hours. A forced collection would stop the server for its whole length, so one is only started.
 */
export async function freeMemory(): Promise<void> {
  const addon = requireAddon<{ startCollection(): void }>();
  if (!addon) return;
  await setTimeout(SETTLING, undefined, { ref: false });
  addon.startCollection();
  await setTimeout(COLLECTING, undefined, { ref: false });
  await onThread<Addon>((later) => later.releaseMemory());
}
