import { writeAtomically } from "../../core/atomic-file.js";
import { option } from "../../core/controls.js";
import { badInput } from "../../core/errors.js";
import { memoryFor } from "../../core/memory.js";
import { silent } from "../../core/progress.js";
import { type EdgeType, findNamed } from "../../core/schema.js";
import { planView } from "../../gnn/graph-dataset.js";
import { NeighborSets } from "../../gnn/structure/neighbor-sets.js";
import { friendsOfFriends, type PairFeature, type Tie, tiesOf } from "../../gnn/structure/ties.js";
import { type Derivation, storeDerived } from "../../graph-store/generations/derived.js";
import type { Graph } from "../../graph-store/graph.js";
import { allEdges, parseNode } from "../../graph-store/queries.js";
import { readPairs } from "../../loaders/edge-list.js";
import { nodesOfRows } from "../../loaders/tables/id-table.js";
import { type Cell, writeTable } from "../../loaders/tables/table-writer.js";
import { GraphView } from "../../sampling/graph-view.js";
import type { FeatureOptions } from "./node-features.js";

/** Some pairs, and the nodes of their two ends: -1 where the graph lacks one. */
interface Pairs {
  src: string[];
  dst: string[];
  firsts: Int32Array;
  seconds: Int32Array;
}

async function* edgesOf(graph: Graph, edge: EdgeType): AsyncGenerator<Pairs> {
  for await (const batch of allEdges(graph, edge)) {
    const src = batch.map((each) => each.src);
    const dst = batch.map((each) => each.dst);
    yield { src, dst, firsts: await graph.indexesOf(edge.from, src), seconds: await graph.indexesOf(edge.from, dst) };
  }
}

async function* pairsIn(graph: Graph, type: string, path: string): AsyncGenerator<Pairs> {
  for await (const { src, dst } of readPairs(path)) {
    const ids = { src: src.map(({ id }) => id), dst: dst.map(({ id }) => id) };
    yield { ...ids, firsts: await nodesOfRows(graph, type, src), seconds: await nodesOfRows(graph, type, dst) };
  }
}

/** Ties are measured over the named edge types; by default, over those within the node type, if it has any. */
function setsFor(graph: Graph, options: FeatureOptions): { sets: NeighborSets; within: EdgeType[] } {
  const plan = planView(graph, options);
  const within = plan.edges
    .map((name) => findNamed("edge type", graph.schema.edges, name))
    .filter(({ from, to }) => from === plan.node && to === plan.node);
  const edges = options.edges || within.length === 0 ? plan.edges : within.map(({ name }) => name);
  const view = new GraphView(graph, { ...plan, edges });
  return { sets: new NeighborSets(view, options.cacheBytes ?? memoryFor("caches")), within };
}

/** For the one edge type within the node type. */
export function deriveWeights(graph: Graph, feature: PairFeature, options: FeatureOptions): Derivation {
  const { sets, within } = setsFor(graph, options);
  const { node, edges } = sets.view.plan;
  return {
    edge: within[0],
    weigh: async (nodes, neighbors) => (await tiesOf(sets, nodes, neighbors)).map((tie) => tie[feature]),
    recipe: { feature, node, edges, weights: [] },
  };
}

/** Computes features of the pairs in a table with the columns `src` and `dst`, or else of every edge. Returns their number. */
export async function pairFeatures(
  graph: Graph,
  features: readonly PairFeature[],
  options: FeatureOptions & { pairs?: string },
): Promise<number> {
  const { out, save, pairs, progress = silent } = options;
  const { sets, within } = setsFor(graph, options);
  const type = sets.view.plan.node;
  const [edge] = within;
  if ((save || pairs === undefined) && within.length !== 1)
    throw badInput(
      `${within.length} edge types join one ${type} to another.`,
      `Name one with ${option("edges")}, or list pairs with ${option("pairs")}.`,
    );
  if (save && (features.length !== 1 || pairs !== undefined))
    throw badInput(
      "An edge holds one weight, and only edges hold one.",
      `Save one feature, such as tie_strength, without ${option("pairs")}.`,
    );
  let count = 0;
  async function* rows(): AsyncGenerator<Cell[][]> {
    const all = pairs === undefined ? edgesOf(graph, edge) : pairsIn(graph, type, pairs);
    for await (const { src, dst, firsts, seconds } of all) {
      const isKnown = (_: unknown, at: number): boolean => firsts[at] >= 0 && seconds[at] >= 0;
      const ties = (await tiesOf(sets, firsts.filter(isKnown), seconds.filter(isKnown))).reverse();
      count += src.length;
      yield src.map((id, at) => {
        const tie = isKnown(id, at) ? ties.pop() : undefined;
        return [id, dst[at], ...features.map((name) => tie?.[name] ?? null)];
      });
    }
  }
  const columns = [
    { name: "src" },
    { name: "dst" },
    ...features.map((name) => ({ name, type: name === "common_neighbors" ? "integer" : "double" })),
  ];
  if (out !== undefined) await writeAtomically(out, (draft) => writeTable(draft, columns, rows()));
  if (!save) return count;
  await storeDerived(graph, deriveWeights(graph, features[0], options), progress);
  return graph.counts.edges[edge.name];
}

export interface Suggestion extends Tie {
  id: string;
}

/** Friends of friends of `node` (`user:42`) who are not yet its friends, by common neighbours and then tie strength. */
export async function suggestFriends(
  graph: Graph,
  node: string,
  { top = 10, edges }: { top?: number; edges?: string[] } = {},
): Promise<Suggestion[]> {
  const { type, id } = parseNode(graph, node);
  const { sets } = setsFor(graph, { node: type, edges });
  const found = await friendsOfFriends(sets, await graph.indexOf(type, id), graph.nodeCount(type), top);
  const nodes = Int32Array.from(found, (each) => each.node);
  const ids = await graph.idsOf(type, nodes);
  return found.map(({ tie }, at) => ({ id: ids[at], ...tie }));
}
