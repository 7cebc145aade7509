import { getHeapSpaceStatistics } from "node:v8";
import { loadAddon } from "../tensor/cpu/addon.js";

/** With less, there is too little to give back for the twentieth of a second that it takes. */
const LARGE_YOUNG_BYTES = 40 * 2 ** 20;

/** Beside a larger old generation it matters less, and a collection takes longer. */
function isMostlyYoung(): boolean {
  const sizes = new Map(getHeapSpaceStatistics().map((space) => [space.space_name, space.space_size]));
  return (sizes.get("new_space") ?? 0) > Math.max(LARGE_YOUNG_BYTES, sizes.get("old_space") ?? 0);
}

/**
 * V8 grows its young generation as objects survive, to over 100 MB, and keeps it for as long as the process is busy. Only a
 * collection that is told of low memory shrinks it, and only the inspector asks for one.
 */
export async function shrinkHeap(): Promise<void> {
  if (!process.features.inspector || !isMostlyYoung()) return;
  const session = new (await import("node:inspector/promises")).Session();
  // The collection is a task of V8's, which does not keep the event loop alive.
  const alive = setInterval(() => {}, 1000);
  try {
    session.connect();
    await session.post("HeapProfiler.collectGarbage");
  } catch {
    // Node's permission model refuses the inspector.
  } finally {
    clearInterval(alive);
    session.disconnect();
  }
  loadAddon()?.releaseMemory();
}
