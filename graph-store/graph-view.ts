import { concatenate, range } from "../core/arrays.js";
import { badInput } from "../core/errors.js";
import { keyOf } from "../core/random.js";
import { directionsOf, nodeType, type Relation, relation } from "../core/schema.js";
import { Watch } from "./changes.js";
import { joinPieces, type Lists, type Piece } from "./edge-lists.js";
import type { Graph } from "./graph.js";
import { type Hop, numberHop } from "./hop.js";
import { NeighborCache } from "./neighbor-cache.js";
import { NeighborSampler, type Strategy } from "./neighbor-sampler.js";
import { NodeFilter } from "./node-filter.js";
import { tablesOf } from "./tables.js";

/** Which part of a graph a model sees. It is saved with the model. */
export interface ViewPlan {
  /** The node type that the model scores. */
  node: string;
  /** Edge types. Each is walked in both directions. */
  edges: string[];
  strategy: Strategy;
  /** A condition that neighbours of the scored type must meet. */
  where?: string;
}

export interface SampleRequest {
  /** Distinct nodes. */
  targets: Int32Array;
  /** For each hop, starting with the one next to the targets. */
  fanout: readonly number[];
  seed: number;
  /** The layer that the outermost hop feeds, where the layers below it are already computed. */
  firstLayer?: number;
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
  for (const at of reached)
    for (const { from, to } of graph.schema.edges.flatMap(directionsOf)) if (from === at) reached.add(to);
  return graph.schema.edges.filter(({ from }) => reached.has(from)).map(({ name }) => name);
}

/**
 * Several node and edge types seen as one graph. Nodes are numbered type after type, starting with the scored type,
 * whose nodes so keep their own indexes. A node's neighbours are those of all its relations together.
 */
export class GraphView {
  readonly types: string[];
  readonly relations: Relation[];
  readonly nodeCount: number;
  private readonly firsts: number[] = [0];
  private readonly samplers: NeighborSampler[];
  private readonly filter?: NodeFilter;

  constructor(
    readonly graph: Graph,
    readonly plan: ViewPlan,
    cacheBytes = 0,
    /** The moment against which edges expire. On a live graph there is none, and they expire by the clock. */
    readonly now = graph.isLive ? undefined : Date.now(),
  ) {
    this.relations = plan.edges.flatMap((name) => directionsOf(relation(graph.schema, name).edge));
    this.types = [...new Set([plan.node, ...this.relations.map(({ from }) => from)])];
    for (const [at, type] of this.types.entries()) this.firsts.push(this.firsts[at] + graph.nodeCount(type));
    this.nodeCount = this.firsts[this.types.length];
    if (this.nodeCount >= 2 ** 31)
      throw badInput(`These edge types join ${this.nodeCount} nodes.`, "Use fewer: a model sees under 2^31 nodes.");
    this.filter = plan.where === undefined ? undefined : new NodeFilter(graph, plan.node, plan.where);
    this.samplers = this.relations.map((each) => {
      const adjacency = graph.adjacency(each);
      const share = (cacheBytes * (this.storedEdges(each) + 1)) / (this.edgeCount + this.relations.length);
      const size = {
        bytes: share,
        nodes: graph.nodeCount(each.from),
        edges: this.storedEdges(each),
        isLive: graph.isLive,
      };
      return new NeighborSampler(adjacency, now, () => NeighborCache.within(size, adjacency, graph.changes));
    });
  }

  /** At least the number of (node, neighbour) pairs. */
  get edgeCount(): number {
    return this.relations.reduce((total, each) => total + this.storedEdges(each), 0);
  }

  /** The view's number for the node of `type` that has the index 0. */
  firstOf(type: string): number {
    return this.firsts[this.types.indexOf(type)];
  }

  /** Has `forget` told, when the watch is asked, of the view's nodes that changed; or of nothing, where all may have. */
  watch(forget: (nodes?: Int32Array) => void): Watch {
    const { graph } = this;
    const types = new Map(this.types.flatMap((type) => tablesOf(graph.schema, type).map((table) => [table, type])));
    return new Watch(graph.changes, (changed) => {
      const type = changed && types.get(changed.table);
      if (!changed) forget();
      else if (type)
        forget(changed.nodes.filter((node) => node < graph.nodeCount(type)).map((node) => this.firstOf(type) + node));
    });
  }

  samplerOf({ name }: Relation): NeighborSampler {
    return this.samplers[this.relations.findIndex((each) => each.name === name)];
  }

  byType(nodes: Int32Array): TypedNodes[] {
    const all = range(0, nodes.length);
    if (this.types.length === 1) return [{ type: this.types[0], rows: all, nodes }];
    return this.types.map((type, at) => {
      const rows = all.filter((row) => nodes[row] >= this.firsts[at] && nodes[row] < this.firsts[at + 1]);
      return { type, rows, nodes: rows.map((row) => nodes[row] - this.firsts[at]) };
    });
  }

  /** For nodes of one type, their degrees in each relation that starts at it. */
  async degrees(type: string, nodes: Int32Array): Promise<Int32Array[]> {
    const degrees: Int32Array[] = [];
    for (const [at, { from }] of this.relations.entries())
      if (from === type) degrees.push(await this.samplers[at].degrees(nodes));
    return degrees;
  }

  /** Each node's degree over all relations. */
  async totalDegrees(nodes: Int32Array): Promise<Int32Array> {
    const totals = new Int32Array(nodes.length);
    for (const { type, rows, nodes: own } of this.byType(nodes)) {
      for (const degrees of await this.degrees(type, own))
        for (let at = 0; at < rows.length; at++) totals[rows[at]] += degrees[at];
    }
    return totals;
  }

  /** Draws up to `fanout` neighbours in each relation. The draw depends only on the seed, the layer and the node. */
  async neighbors(nodes: Int32Array, fanout: number, seed: number, layer: number): Promise<Lists> {
    const typed = this.byType(nodes);
    const pieces: Piece[] = [];
    for (const [at, { name, from, to }] of this.relations.entries()) {
      const { rows, nodes: own } = typed[this.types.indexOf(from)];
      const accept = to === this.plan.node ? this.filter?.accept : undefined;
      const lists = await this.samplers[at].draw(own, {
        fanout,
        strategy: this.plan.strategy,
        key: keyOf(seed, layer, name),
        accept,
      });
      if (this.relations.length === 1) return lists;
      const first = this.firstOf(to);
      pieces.push({ rows, lists: { offsets: lists.offsets, values: lists.values.map((node) => first + node) } });
    }
    return joinPieces(nodes.length, pieces);
  }

  /**
   * The hops that a network needs for some targets, first layer first.
   * Each hop's sources start with its targets, and are the targets of the hop before it.
   */
  async sample({ targets, fanout, seed, firstLayer = 0 }: SampleRequest): Promise<Hop[]> {
    const hops: Hop[] = [];
    let nodes = targets;
    for (const [depth, count] of fanout.entries()) {
      hops.unshift(numberHop(nodes, await this.neighbors(nodes, count, seed, firstLayer + fanout.length - 1 - depth)));
      nodes = hops[0].sources;
    }
    return hops;
  }

  /** Every node's neighbours, with at most `fanout` in each relation. */
  async whole(fanout: number, seed: number): Promise<Lists> {
    const offsets = new Int32Array(this.nodeCount + 1);
    const parts: Int32Array[] = [];
    for (let start = 0; start < this.nodeCount; start += 4096) {
      const lists = await this.neighbors(range(start, Math.min(start + 4096, this.nodeCount)), fanout, seed, -1);
      for (let row = 1; row < lists.offsets.length; row++) offsets[start + row] = offsets[start] + lists.offsets[row];
      parts.push(lists.values);
    }
    return { offsets, values: concatenate(parts) };
  }

  private storedEdges({ edge }: Relation): number {
    return this.graph.counts.edges[edge.name] * (edge.undirected ? 2 : 1);
  }
}
