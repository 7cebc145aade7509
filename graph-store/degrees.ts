import { range } from "../core/arrays.js";
import { Random } from "../core/random.js";
import type { Relation } from "../core/schema.js";
import type { Graph } from "./graph.js";
import { NeighborSampler } from "./neighbor-sampler.js";

export interface DegreeSummary {
  /** How many nodes it describes, and whether those are only a sample. */
  nodes: number;
  sampled: boolean;
  mean: number;
  median: number;
  /** Nodes by degree, in ranges that double: 0, 1, 2–3, 4–7 and so on. */
  bins: { from: number; to: number; nodes: number }[];
  /** Those with the most edges. */
  busiest: { id: string; degree: number }[];
}

/** One index from each of `size` equal stretches. */
function spread(count: number, size: number, random: Random): Int32Array {
  const startOf = (at: number): number => Math.floor((at * count) / size);
  return range(0, size).map((at) => startOf(at) + random.below(startOf(at + 1) - startOf(at)));
}

/** Reads at most `size` of the `count` nodes that the relation starts from. */
export async function summarizeDegrees(
  graph: Graph,
  step: Relation,
  count: number,
  size: number,
): Promise<DegreeSummary> {
  const drawn = spread(count, Math.min(count, size), new Random("degrees", step.from));
  const present = await graph.present(step.from, drawn);
  const nodes = drawn.filter((_, at) => present[at]);
  const degrees = await new NeighborSampler(graph.adjacency(step), Date.now()).degrees(nodes);
  const order = range(0, nodes.length).sort((a, b) => degrees[b] - degrees[a]);
  const binOf = (degree: number): number => 32 - Math.clz32(degree);
  const bins = Array.from({ length: binOf(degrees[order[0]] ?? 0) + 1 }, (_, bin) => ({
    from: Math.floor(2 ** (bin - 1)),
    to: 2 ** bin - 1,
    nodes: 0,
  }));
  for (const degree of degrees) bins[binOf(degree)].nodes++;
  const top = order.slice(0, 3).filter((at) => degrees[at] > 0);
  const ids = await graph.idsOf(
    step.from,
    top.map((at) => nodes[at]),
  );
  return {
    nodes: nodes.length,
    sampled: count > size,
    mean: degrees.reduce((sum, degree) => sum + degree, 0) / Math.max(1, nodes.length),
    median: degrees[order[nodes.length >> 1]] ?? 0,
    bins,
    busiest: ids.map((id, at) => ({ id, degree: degrees[top[at]] })),
  };
}
