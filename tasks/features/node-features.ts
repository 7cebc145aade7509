import { writeAtomically } from "../../core/atomic-file.js";
import { memoryFor } from "../../core/memory.js";
import { type Progress, silent } from "../../core/progress.js";
import { type AttributeKind, type AttributeValue, nodeType } from "../../core/schema.js";
import { planView, type RuntimeOptions, type ViewOptions } from "../../gnn/graph-dataset.js";
import { closeness } from "../../gnn/structure/closeness.js";
import { communities } from "../../gnn/structure/communities.js";
import { deepWalk } from "../../gnn/structure/deepwalk.js";
import { degrees } from "../../gnn/structure/degree.js";
import { coreNumbers } from "../../gnn/structure/k-core.js";
import { NeighborSets } from "../../gnn/structure/neighbor-sets.js";
import { pageRank } from "../../gnn/structure/pagerank.js";
import { clustering } from "../../gnn/structure/ties.js";
import { checkAttributeNames, type DerivedAttribute, storeDerived } from "../../graph-store/generations/derived.js";
import type { Graph } from "../../graph-store/graph.js";
import { type Cell, shortFloat, writeTable } from "../../loaders/tables/table-writer.js";
import { GraphView } from "../../sampling/graph-view.js";
import { useDevice } from "../../tensor/device.js";
import { Matrix } from "../../tensor/matrix.js";
import { earlierValues, renumberLike, rotateLike } from "./alignment.js";

export interface FeatureOptions extends Pick<ViewOptions, "node" | "edges" | "seed">, RuntimeOptions {
  /** The table to write. */
  out?: string;
  /** Stores the features in the graph. */
  save?: boolean;
}

interface Context {
  view: GraphView;
  sets: NeighborSets;
  seed: number;
  cacheBytes: number;
  progress: Progress;
  options: FeatureOptions;
}

interface NodeFeature {
  name: string;
  kind: AttributeKind;
  /** Its type in a table. */
  type: string;
  compute(context: Context): Promise<ArrayLike<number> | Matrix>;
}

export const NODE_FEATURES: readonly NodeFeature[] = [
  { name: "degree", kind: "number", type: "integer", compute: ({ view }) => degrees(view) },
  { name: "pagerank", kind: "number", type: "double", compute: ({ view, cacheBytes }) => pageRank(view, cacheBytes) },
  { name: "kcore", kind: "number", type: "integer", compute: ({ sets }) => coreNumbers(sets) },
  {
    name: "closeness",
    kind: "number",
    type: "double",
    async compute({ view, seed, progress }) {
      const { values, isExact } = closeness(await view.whole(Number.POSITIVE_INFINITY, seed), seed);
      if (!isExact) progress.notice("The graph is large, so closeness is estimated from a sample of nodes.");
      return values;
    },
  },
  { name: "clustering", kind: "number", type: "double", compute: ({ sets }) => clustering(sets) },
  { name: "community", kind: "category", type: "integer", compute: ({ view, seed }) => communities(view, seed) },
  {
    name: "deepwalk",
    kind: "vector",
    type: "float[]",
    async compute({ view, seed, cacheBytes, progress, options }) {
      await useDevice(options);
      return deepWalk(new GraphView(view.graph, view.plan, cacheBytes), seed, progress);
    },
  },
];

/** With `earlier`, they are made to agree with those that it has stored; see alignment.ts. */
export async function deriveAttributes(
  graph: Graph,
  features: readonly NodeFeature[],
  options: FeatureOptions,
  earlier?: Graph,
): Promise<DerivedAttribute[]> {
  const { seed = 0, cacheBytes = memoryFor("caches"), progress = silent } = options;
  const view = new GraphView(graph, planView(graph, options));
  const { node: type, edges } = view.plan;
  const weights = graph.schema.edges.flatMap(({ name, derived }) => (derived && edges.includes(name) ? name : []));
  const context = { view, sets: new NeighborSets(view, cacheBytes), seed, cacheBytes, progress, options };
  const computed = new Map<NodeFeature, DerivedAttribute>();
  // Communities have a size limit, and are first so that a refusal is quick.
  for (const feature of features.toSorted((a, b) => Number(b.name === "community") - Number(a.name === "community"))) {
    const { name, kind } = feature;
    progress.step(`Computing ${name}`, 0, 1);
    const values = await feature.compute(context);
    const stored = earlier && earlierValues(earlier, graph, type, name);
    if (stored && values instanceof Matrix) await rotateLike(values, graph.nodeCount(type), stored);
    if (stored && kind === "category") await renumberLike(values as Int32Array, graph.nodeCount(type), stored);
    progress.step(`Computing ${name}`, 1, 1);
    const valueFor = (node: number): AttributeValue =>
      values instanceof Matrix ? values.row(node) : kind === "category" ? String(values[node]) : values[node];
    computed.set(feature, { name, kind, valueFor, recipe: { feature: name, node: type, edges, weights, seed } });
  }
  return features.flatMap((feature) => computed.get(feature) ?? []);
}

/** Computes features of every node of a type, and writes or stores them. Returns the number of nodes. */
export async function nodeFeatures(
  graph: Graph,
  features: readonly NodeFeature[],
  options: FeatureOptions,
): Promise<number> {
  const { progress = silent, out, save } = options;
  const type = nodeType(graph.schema, planView(graph, options).node);
  const names = features.map(({ name }) => name);
  if (save) checkAttributeNames(type, names);
  const attributes = await deriveAttributes(graph, features, options, save ? graph : undefined);
  const cellOf = (value: AttributeValue): Cell =>
    value instanceof Float32Array ? JSON.stringify(Array.from(value, shortFloat)) : (value as Cell);
  async function* rows(): AsyncGenerator<Cell[][]> {
    for await (const nodes of graph.scanNodes(type.name)) {
      yield (await graph.idsOf(type.name, nodes)).map((id, at) => [
        id,
        ...attributes.map(({ valueFor }) => cellOf(valueFor(nodes[at]))),
      ]);
    }
  }
  if (out !== undefined)
    await writeAtomically(out, (draft) => writeTable(draft, [{ name: "id" }, ...features], rows()));
  if (save) await storeDerived(graph, { type, attributes }, progress);
  return graph.nodeCount(type.name);
}
