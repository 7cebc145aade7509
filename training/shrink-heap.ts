import { getHeapStatistics } from "node:v8";
import { loadAddon } from "../tensor/cpu/addon.js";

/** With less, there is too little to give back for the twentieth of a second that it takes. */
const LARGE_HEAP_BYTES = 128 * 2 ** 20;

/**
 * For the end of a stage that held many small objects. V8 grows its young generation for those, to over 100 MB, and keeps
 * it for as long as the process is busy. Only a collection that is told of low memory shrinks it, and only the inspector asks for one.
 */
export async function shrinkHeap(): Promise<void> {
  if (!process.features.inspector || getHeapStatistics().total_heap_size < LARGE_HEAP_BYTES) return;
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
