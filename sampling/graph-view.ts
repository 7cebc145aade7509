import { z } from "zod";
import { range } from "../core/arrays.js";
import { badInput, GraphkinError } from "../core/errors.js";
import { enlarged, largeArray } from "../core/large-arrays.js";
import { keyOf } from "../core/random.js";
import { directionsOf, findNamed, MAX_NODES, nodeType, type Relation, relation, relationsOf } from "../core/schema.js";
import {
  type EdgeLists,
  joinPieces,
  type Lists,
  type Moments,
  momentAt,
  type Piece,
} from "../graph-store/edge-lists.js";
import type { Graph } from "../graph-store/graph.js";
import { NeighborCache } from "../graph-store/neighbor-cache.js";
import { type Draw, excluding, NeighborSampler, STRATEGIES } from "../graph-store/neighbor-sampler.js";
import { NodeFilter } from "../graph-store/node-filter.js";
import { tablesOf } from "../graph-store/tables.js";
import { Watch } from "../graph-store/watch.js";
import { CacheBudget } from "./cache-budget.js";
import { type EdgeMask, hides } from "./edge-mask.js";
import type { Cut, HopSpec, SampleSpec } from "./sample-spec.js";

/** What 32-bit offsets can count. */
const MAX_ENTRIES = 2 ** 31 - 1;

/** Which part of a graph a model sees. It is saved with the model. */
export const viewPlanShape = z.object({
  /** The node type that the model scores. */
  node: z.string(),
  /** Edge types. Each is walked in both directions. */
  edges: z.array(z.string()),
  strategy: z.enum(STRATEGIES),
  /** A condition that neighbours of the scored type must meet. */
  where: z.string().optional(),
});
export type ViewPlan = z.output<typeof viewPlanShape>;

/** One relation's edges for those of a batch's nodes that it starts at. The neighbours are numbered as in the view. */
export interface Drawn extends Piece {
  relation: Relation;
}

type DrawSpec = Omit<SampleSpec, "seeds" | "hops">;

/** The neighbours of each of `count` nodes, relation after relation. */
export function joinDrawn(count: number, drawn: readonly Drawn[]): Lists {
  if (drawn.length === 1 && drawn[0].rows.length === count) return drawn[0].lists;
  return joinPieces(
    count,
    drawn.map(({ rows, lists: { offsets, values } }) => ({ rows, lists: { offsets, values } })),
  );
}

/** The nodes of one type among a batch: their places in the batch, and their indexes within the type. */
export interface TypedNodes {
  type: string;
  rows: Int32Array;
  nodes: Int32Array;
}

/** The edge types from which something can reach nodes of `type`. */
export function connectedEdges(graph: Graph, type: string): string[] {
  const reached = new Set([nodeType(graph.schema, type).name]);
  for (const at of reached) for (const { to } of relationsOf(graph.schema, at)) reached.add(to);
  return graph.schema.edges.filter(({ from }) => reached.has(from)).map(({ name }) => name);
}

const storedEdges = ({ counts }: Graph, relations: readonly Relation[]): number =>
  relations.reduce((total, { edge }) => total + counts.edges[edge.name] * (edge.undirected ? 2 : 1), 0);

/** Its cache has a part of `bytes` that goes by its edges, among those of `rivals`. */
function cachedSampler(
  graph: Graph,
  step: Relation,
  moment: number | "live",
  bytes: number,
  rivals: readonly Relation[],
): NeighborSampler {
  const adjacency = graph.adjacency(step);
  const isLive = moment === "live";
  return new NeighborSampler(adjacency, isLive ? undefined : moment, () => {
    const edges = storedEdges(graph, [step]);
    const part = (bytes * (edges + 1)) / (storedEdges(graph, rivals) + rivals.length);
    const size = { bytes: part, nodes: graph.nodeCount(step.from), edges, isLive };
    return NeighborCache.within(size, adjacency, graph.changes);
  });
}

/**
 * Several node and edge types seen as one graph. Nodes are numbered type after type, starting with the scored type,
 * whose nodes so keep their own indexes.
 *
 * A view has the nodes that the graph has when it is made, numbered from 0 with no gaps. One that `grows` also has those
 * that come later: its types lie far apart, so that no number ever changes, and its numbers cannot index an array.
 */
export class GraphView {
  readonly graph: Graph;
  readonly types: string[];
  readonly relations: Relation[];
  /** Where each type's numbers start, and where the last one's end. */
  private firsts: number[] = [0];
  private readonly samplers: NeighborSampler[];
  private readonly filter?: NodeFilter;

  constructor(
    source: Graph,
    readonly plan: ViewPlan,
    /** For neighbours: its own bytes, or its part of a budget. */
    cache: number | CacheBudget = 0,
    /** The moment against which edges expire. With `live`, they expire by the clock, and the view grows. */
    private readonly moment: number | "live" = Date.now(),
    readonly cut: Cut = {},
  ) {
    const graph = this.grows ? source : source.snapshot();
    this.graph = graph;
    this.relations = plan.edges.flatMap((name) => directionsOf(relation(graph.schema, name).edge));
    this.types = [...new Set([plan.node, ...this.relations.map(({ from }) => from)])];
    if (this.nodeCount > MAX_NODES)
      throw badInput(`These edge types join ${this.nodeCount} nodes.`, "Use fewer: a model sees under 2^31 nodes.");
    const gap = this.grows ? Math.floor((MAX_NODES - this.nodeCount) / this.types.length) : 0;
    for (const [at, type] of this.types.entries()) this.firsts.push(this.firsts[at] + graph.nodeCount(type) + gap);
    this.filter = plan.where === undefined ? undefined : new NodeFilter(graph, plan.node, plan.where);
    const cacheBytes = typeof cache === "number" ? cache : cache.bytesFor("neighbors");
    const shared = this.grows && cache instanceof CacheBudget ? cache : undefined;
    // Other models may come to read the relations that this one does not.
    const rivals = shared ? relationsOf(graph.schema) : this.relations;
    this.samplers = this.relations.map((each) => {
      const make = (): NeighborSampler => cachedSampler(graph, each, moment, cacheBytes, rivals);
      return shared?.liveSampler(graph, each.name, make) ?? make();
    });
  }

  /** A view that grows with a live graph. Of any other graph, it is a view like the rest. */
  static following(graph: Graph, plan: ViewPlan): GraphView {
    return new GraphView(graph, plan, 0, graph.isLive ? "live" : Date.now());
  }

  get grows(): boolean {
    return this.moment === "live";
  }

  /** The time against which edges expire. */
  get now(): number {
    return this.moment === "live" ? Date.now() : this.moment;
  }

  get nodeCount(): number {
    return this.types.reduce((total, type) => total + this.graph.nodeCount(type), 0);
  }

  /** The same view, keeping neighbours within a budget. */
  withCache(budget: CacheBudget): GraphView {
    return this.copy(budget, this.cut);
  }

  /** The same nodes, with this cut in the place of its own. */
  withCut(cut: Cut): GraphView {
    return this.copy(0, cut);
  }

  /** The times as of which some rows of a batch are read: their own or the cut's, whichever is earlier. */
  timesOf(rows: Int32Array, before?: Moments): Float64Array | undefined {
    const limit = this.cut.before ?? Number.POSITIVE_INFINITY;
    if (before === undefined && this.cut.before === undefined) return undefined;
    const times = new Float64Array(rows.length);
    for (let at = 0; at < rows.length; at++) times[at] = Math.min(limit, momentAt(before ?? limit, rows[at]));
    return times;
  }

  /** The view as it is now, with no gaps. */
  snapshot(): GraphView {
    return this.grows ? new GraphView(this.graph, this.plan, 0, Date.now(), this.cut) : this;
  }

  /** This view's numbers for nodes of another that has the same plan. */
  renumber(nodes: Int32Array, from: GraphView): Int32Array {
    if (from === this) return nodes;
    const numbers = new Int32Array(nodes.length);
    for (const { type, rows, nodes: local } of from.byType(nodes)) {
      const first = this.firstOf(type);
      for (let at = 0; at < rows.length; at++) numbers[rows[at]] = first + local[at];
    }
    return numbers;
  }

  /** At least the number of (node, neighbour) pairs. */
  get edgeCount(): number {
    return storedEdges(this.graph, this.relations);
  }

  /** The view's number for the node of `type` that has the index 0. */
  firstOf(type: string): number {
    return this.firsts[this.types.indexOf(type)];
  }

  /** Where the numbers of a type end. */
  endOf(type: string): number {
    const end = this.firsts[this.types.indexOf(type) + 1];
    if (this.types.length === 1 || this.graph.counts.nodes[type] <= end - this.firstOf(type)) return end;
    throw new GraphkinError("failed", `The type ${type} has outgrown the model's numbering.`, "Load the model again.");
  }

  /** The relations of a hop: the one that it names, or else all. */
  stepsOf(only: string | undefined): Relation[] {
    return only === undefined ? this.relations : [findNamed("relation", this.relations, only)];
  }

  /** Those of the cut's masks, and of `more`, that bear on a relation. */
  masksOf(step: Relation, more: readonly EdgeMask[] = []): EdgeMask[] {
    return [...(this.cut.hidden ?? []), ...more].filter(({ edge }) => edge === step.edge.name);
  }

  has(node: number): boolean {
    return node >= 0 && node < this.firsts[this.types.length];
  }

  /** Has `forget` told, when the watch is asked, of the view's nodes that changed; or of nothing, where all may have. */
  watch(forget: (nodes?: Int32Array) => void, tablesFor = (type: string) => tablesOf(this.graph.schema, type)): Watch {
    const { graph } = this;
    const types = new Map(this.types.flatMap((type) => tablesFor(type).map((table) => [table, type])));
    return new Watch(graph.changes, (changed) => {
      const type = changed && types.get(changed.table);
      if (!changed) forget();
      if (!type) return;
      const count = graph.nodeCount(type);
      const first = this.firstOf(type);
      forget(changed.nodes.filter((node) => node < count).map((node) => first + node));
    });
  }

  /** It knows nothing of the cut. */
  samplerOf({ name }: Relation): NeighborSampler {
    return this.samplers[this.relations.findIndex((each) => each.name === name)];
  }

  byType(nodes: Int32Array): TypedNodes[] {
    if (this.types.length === 1) return [{ type: this.types[0], rows: range(0, nodes.length), nodes }];
    const scratch = new Int32Array(nodes.length);
    return this.types.map((type, at) => {
      const first = this.firsts[at];
      const end = this.endOf(type);
      let count = 0;
      for (let row = 0; row < nodes.length; row++) if (nodes[row] >= first && nodes[row] < end) scratch[count++] = row;
      const rows = scratch.slice(0, count);
      const local = new Int32Array(count);
      for (let each = 0; each < count; each++) local[each] = nodes[rows[each]] - first;
      return { type, rows, nodes: local };
    });
  }

  /** For nodes of one type, their degrees in each relation that starts at it. */
  async degrees(type: string, nodes: Int32Array): Promise<Int32Array[]> {
    const degrees: Int32Array[] = [];
    const { before } = this.cut;
    for (const step of this.relations.filter(({ from }) => from === type)) {
      const sampler = this.samplerOf(step);
      const exclude = this.excludeOf(step);
      if (exclude) {
        const all = { fanout: Number.POSITIVE_INFINITY, strategy: "uniform", key: 0 } as const;
        const { offsets } = await sampler.draw(nodes, { ...all, before, exclude });
        degrees.push(nodes.map((_, row) => offsets[row + 1] - offsets[row]));
      } else degrees.push(await sampler.degrees(nodes, before));
    }
    return degrees;
  }

  /** Each node's degree over all relations. */
  async totalDegrees(nodes: Int32Array): Promise<Int32Array> {
    const totals = new Int32Array(nodes.length);
    for (const { type, rows, nodes: local } of this.byType(nodes)) {
      for (const degrees of await this.degrees(type, local))
        for (let at = 0; at < rows.length; at++) totals[rows[at]] += degrees[at];
    }
    return totals;
  }

  /** One hop's edges. `before` has a time for all of `nodes`, or for each. */
  async draw(nodes: Int32Array, hop: HopSpec, spec: DrawSpec): Promise<Drawn[]> {
    const typed = this.byType(nodes);
    const drawn: Drawn[] = [];
    for (const step of this.stepsOf(hop.relation)) {
      const { rows, nodes: local } = typed[this.types.indexOf(step.from)];
      const lists = await this.drawAlong(step, local, hop, spec, rows);
      const first = this.firstOf(step.to);
      if (first > 0) for (let at = 0; at < lists.values.length; at++) lists.values[at] += first;
      drawn.push({ relation: step, rows, lists });
    }
    return drawn;
  }

  /** The same for one relation, from indexes within a type and to them. `rows` are the nodes' places in `before`. */
  drawAlong(
    step: Relation,
    nodes: Int32Array,
    { fanout, strategy = this.plan.strategy, stream = 0 }: HopSpec,
    { randomSeed, before, hidden, edgeFeatures }: DrawSpec,
    rows?: Int32Array,
  ): Promise<EdgeLists> {
    // The cache keeps no attributes.
    const sampler =
      edgeFeatures && step.edge.attributes?.length
        ? new NeighborSampler(this.graph.adjacency(step).withAttributes(), this.now)
        : this.samplerOf(step);
    return sampler.draw(nodes, {
      fanout,
      strategy,
      key: keyOf(randomSeed, stream, step.name),
      before: step.edge.timed ? this.timesOf(rows ?? range(0, nodes.length), before) : undefined,
      accept: step.to === this.plan.node ? this.filter?.accept : undefined,
      exclude: this.excludeOf(step, hidden),
    });
  }

  /** Up to `fanout` neighbours in each relation, all together. */
  async neighbors(nodes: Int32Array, fanout: number, randomSeed: number, stream: number): Promise<Lists> {
    return joinDrawn(nodes.length, await this.draw(nodes, { fanout, stream }, { randomSeed }));
  }

  /** Every node's neighbours in one list, with at most `fanout` in each relation. */
  async whole(fanout: number, seed: number): Promise<Lists> {
    const offsets = largeArray(Int32Array, this.nodeCount + 1);
    let values = largeArray(Int32Array, Math.min(this.edgeCount, fanout * this.nodeCount, MAX_ENTRIES));
    for (let start = 0; start < this.nodeCount; start += 4096) {
      const lists = await this.neighbors(range(start, Math.min(start + 4096, this.nodeCount)), fanout, seed, -1);
      const end = offsets[start] + lists.values.length;
      if (end > MAX_ENTRIES)
        throw badInput(
          `This needs every edge in one list, which holds up to ${MAX_ENTRIES} directions of edges.`,
          "Use fewer edge types.",
        );
      values = enlarged(values, end);
      values.set(lists.values, offsets[start]);
      for (let row = 1; row < lists.offsets.length; row++) offsets[start + row] = offsets[start] + lists.offsets[row];
    }
    return { offsets, values: values.subarray(0, offsets[this.nodeCount]) };
  }

  private copy(cache: number | CacheBudget, cut: Cut): GraphView {
    const view = new GraphView(this.graph, this.plan, cache, this.moment, cut);
    // The graph may have grown since this one was numbered.
    view.firsts = this.firsts;
    return view;
  }

  private excludeOf(step: Relation, more?: readonly EdgeMask[]): Draw["exclude"] {
    const masks = this.masksOf(step, more);
    return masks.length > 0 ? excluding(step, (src, dst) => masks.some((mask) => hides(mask, src, dst))) : undefined;
  }
}
