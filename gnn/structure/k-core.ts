import { range } from "../../core/arrays.js";
import type { NeighborSets } from "./neighbor-sets.js";

/** Each node's core number: the largest k for which it is in a subgraph where everyone has k neighbours. */
export async function coreNumbers(sets: NeighborSets): Promise<Int32Array> {
  const degrees = new Int32Array(sets.view.nodeCount);
  await sets.each((neighbors, node) => {
    degrees[node] = neighbors.length;
  });
  // Peeling lowers a degree no further than the current k, so it ends as the node's core number.
  for (let left = range(0, degrees.length); left.length > 0; ) {
    const k = left.reduce((least, node) => Math.min(least, degrees[node]), Number.POSITIVE_INFINITY);
    for (let peeled = left.filter((node) => degrees[node] === k); peeled.length > 0; ) {
      const next: number[] = [];
      await sets.each((neighbors) => {
        for (const neighbor of neighbors) if (degrees[neighbor] > k && --degrees[neighbor] === k) next.push(neighbor);
      }, peeled);
      peeled = Int32Array.from(next);
    }
    left = left.filter((node) => degrees[node] > k);
  }
  return degrees;
}
