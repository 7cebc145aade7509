import type { Graph } from "../graph-store/graph.js";
import { askByIds } from "./node-scorer.js";

/** Says how likely an edge is. A pair's score does not depend on the other pairs asked about. */
export interface PairScorer {
  /** The node types at the edge's two ends. */
  readonly from: string;
  readonly to: string;
  scorePairs(sources: Int32Array, destinations: Int32Array): Promise<number[]>;
  /** The likeliest destinations to which `source` has no such edge yet, best first. */
  likeliest(source: number, top: number): Promise<{ node: number; score: number }[]>;
}

export interface IdPair {
  src: string;
  dst: string;
}

/** Each pair's score as the graph is now, or null where it lacks either id. */
export async function scoreIdPairs(
  graph: Graph,
  scorer: PairScorer,
  pairs: readonly IdPair[],
): Promise<(number | null)[]> {
  const find = (type: string, end: keyof IdPair): Promise<(number | null)[]> => {
    const ids = pairs.map((pair) => pair[end]);
    return askByIds(graph, type, ids, async (nodes) => [...nodes]);
  };
  const ends = await Promise.all([find(scorer.from, "src"), find(scorer.to, "dst")]);
  const isKnown = (_: unknown, row: number): boolean => ends.every((nodes) => nodes[row] !== null);
  const [sources, destinations] = ends.map((nodes) => Int32Array.from(nodes.filter(isKnown), Number));
  const scores = sources.length > 0 ? await scorer.scorePairs(sources, destinations) : [];
  let next = 0;
  return pairs.map((pair, row) => (isKnown(pair, row) ? scores[next++] : null));
}
