import { batches } from "../../core/arrays.js";
import { largeArray, release } from "../../core/large-arrays.js";
import type { GraphView } from "../../sampling/graph-view.js";
import { Matrix } from "../../tensor/matrix.js";

export interface PushOptions {
  /** The chance that a walk starts again at each step. */
  restart: number;
  /** A node passes its mass on while it holds more than this for each edge. The work is at most 1 / (restart × this). */
  tolerance: number;
  fanout: number;
  seed: number;
  /** Called between small batches, to let other work run. */
  pause?: () => Promise<unknown>;
}

/**
 * Personalised PageRank by local push (Andersen, Chung and Lang, 2006), divided by degree: [nodes, groups].
 * Each start node begins with `mass`, in the column of its group. Only nodes that the mass reaches are read.
 */
export async function pushPageRank(
  view: GraphView,
  groups: readonly Int32Array[],
  mass: number | ((node: number) => number),
  { restart, tolerance, fanout, seed, pause }: PushOptions,
): Promise<Matrix> {
  const width = groups.length;
  // These are as long as the graph. A push that pauses reaches little of it, and a small page that is never touched costs nothing.
  const zeros: typeof largeArray = pause ? (Kind, length) => new Kind(length) : largeArray;
  const settled = new Matrix(view.nodeCount, width, zeros(Float32Array, view.nodeCount * width));
  const waiting = zeros(Float32Array, view.nodeCount * width);
  const totals = zeros(Float32Array, view.nodeCount);
  /** 0 for a node that has not been reached, and -1 until its degree has been read. */
  const degrees = zeros(Int32Array, view.nodeCount);
  const isQueued = zeros(Uint8Array, view.nodeCount);
  const reached: number[] = [];
  let queue: number[] = [];
  for (const [column, starts] of groups.entries()) {
    for (const node of starts) {
      waiting[node * width + column] = totals[node] = typeof mass === "number" ? mass : mass(node);
      degrees[node] = -1;
      isQueued[node] = 1;
      reached.push(node);
      queue.push(node);
    }
  }
  const readDegrees = async (nodes: Int32Array): Promise<void> => {
    const unread = nodes.filter((node) => degrees[node] < 0);
    for (const [batch] of batches(unread, pause ? 1024 : 65_536)) {
      await pause?.();
      for (const [at, degree] of (await view.totalDegrees(batch)).entries()) degrees[batch[at]] = Math.max(1, degree);
    }
  };
  const share = new Float32Array(width);
  const push = (node: number, neighbors: Int32Array): void => {
    const scale = (1 - restart) / neighbors.length;
    const total = totals[node] * scale;
    totals[node] = 0;
    for (let column = 0, cell = node * width; column < width; column++, cell++) {
      settled.values[cell] += restart * waiting[cell];
      share[column] = waiting[cell] * scale;
      waiting[cell] = 0;
    }
    for (let at = 0; at < neighbors.length; at++) {
      const neighbor = neighbors[at];
      for (let column = 0; column < width; column++) waiting[neighbor * width + column] += share[column];
      totals[neighbor] += total;
      if (degrees[neighbor] === 0) degrees[reached[reached.push(neighbor) - 1]] = -1;
      if (isQueued[neighbor] || totals[neighbor] <= tolerance * Math.abs(degrees[neighbor])) continue;
      isQueued[neighbor] = 1;
      queue.push(neighbor);
    }
  };
  while (queue.length > 0) {
    const queued = Int32Array.from(queue).sort();
    queue = [];
    await readDegrees(queued);
    for (const node of queued) isQueued[node] = 0;
    const due = queued.filter((node) => totals[node] > tolerance * degrees[node]);
    for (const [batch] of batches(due, pause ? 128 : 4096)) {
      await pause?.();
      const { offsets, values } = await view.neighbors(batch, fanout, seed, -1);
      for (let at = 0; at < batch.length; at++) push(batch[at], values.subarray(offsets[at], offsets[at + 1]));
    }
  }
  await readDegrees(Int32Array.from(reached).sort());
  for (const node of reached) {
    for (let cell = node * width; cell < (node + 1) * width; cell++)
      settled.values[cell] = (settled.values[cell] + restart * waiting[cell]) / degrees[node];
  }
  release(waiting, totals, degrees, isQueued);
  return settled;
}
