import { range } from "../core/arrays.js";
import type { Relation } from "../core/schema.js";
import type { Graph } from "./graph.js";
import { NeighborSampler } from "./neighbor-sampler.js";
import { sampleNodes } from "./node-sample.js";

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

/** Reads at most `size` of the nodes that the relation starts from. */
export async function summarizeDegrees(graph: Graph, step: Relation, size: number): Promise<DegreeSummary> {
  const { nodes, isWhole } = await sampleNodes(graph, step.from, size);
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
    sampled: !isWhole,
    mean: degrees.reduce((sum, degree) => sum + degree, 0) / Math.max(1, nodes.length),
    median: degrees[order[nodes.length >> 1]] ?? 0,
    bins,
    busiest: ids.map((id, at) => ({ id, degree: degrees[top[at]] })),
  };
}
