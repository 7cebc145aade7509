import { range } from "../core/arrays.js";
import { fileKey } from "../core/controls.js";
import { badInput } from "../core/errors.js";
import type { Relation } from "../core/schema.js";
import type { Adjacency } from "./adjacency.js";
import {
  consecutivePositions,
  type EdgeLists,
  joinPieces,
  type Moments,
  type OpenNodes,
  type Piece,
} from "./edge-lists.js";
import { degreesInPlace, drawInPlace, type Order } from "./mapped-draw.js";
import type { NeighborCache } from "./neighbor-cache.js";
import { uniformPositions } from "./uniform-draw.js";
import { raceEdges } from "./weighted-draw.js";

export const STRATEGIES = ["uniform", "weighted", "top", "recent"] as const;
export type Strategy = (typeof STRATEGIES)[number];

export interface Draw {
  /** The most edges for one node; `Infinity` takes them all. */
  fanout: number;
  strategy: Strategy;
  /** Names the random stream. With the node and the stored edges, it decides the draw. */
  key: number;
  /** Only edges whose time is strictly before this. Edges with no time count as older than any time. */
  before?: Moments;
  /** Says which neighbours may be drawn. */
  accept?: (neighbors: Int32Array, edges: EdgeLists) => Promise<Uint8Array>;
  /** Says which edges may not be drawn. */
  exclude?: (node: number, neighbor: number) => boolean;
}

/** The `exclude` of a draw along `step` that leaves out the edges for which `isHidden(src, dst)` holds. */
export function excluding(step: Relation, isHidden: (src: number, dst: number) => boolean): Draw["exclude"] {
  if (step.edge.undirected) return (node, neighbor) => isHidden(node, neighbor) || isHidden(neighbor, node);
  return step.backwards ? (node, neighbor) => isHidden(neighbor, node) : isHidden;
}

/** A strategy puts each node's edges in an order. A uniform one that a filter will thin must be random to its end. */
export function orderOf({ edge }: Relation, strategy: Strategy, isThinned: boolean): Order {
  if (strategy === "recent" && !edge.timed) {
    throw badInput(
      `Edges of type ${edge.name} have no time, so none is the most recent.`,
      `Load edges.${edge.name} with ${fileKey("time", "Time column")}, or use another strategy.`,
    );
  }
  if (strategy === "recent") return "last";
  if (strategy === "top") return edge.weighted ? "heaviest" : "first";
  if (strategy === "weighted" && edge.weighted) return "weighted";
  return isThinned ? "shuffled" : "uniform";
}

function withDegrees({ starts, ends }: OpenNodes, lists: EdgeLists): EdgeLists {
  return { ...lists, degrees: ends.map((end, row) => end - starts[row]) };
}

/**
 * Draws edges of one relation, without replacement. Edges expire against `moment`, or else by the clock. A store that
 * is read in place needs no cache, and gets none.
 */
export class NeighborSampler {
  private held?: NeighborCache;

  constructor(
    readonly adjacency: Adjacency,
    private readonly moment?: number,
    private readonly makeCache: () => NeighborCache | undefined = () => undefined,
  ) {
    if (!adjacency.inPlace) this.held = makeCache();
  }

  private get now(): number {
    return this.moment ?? Date.now();
  }

  private get cache(): NeighborCache | undefined {
    if (this.held?.isSpent) this.held = this.makeCache();
    return this.held;
  }

  async degrees(nodes: Int32Array, before?: Moments): Promise<Int32Array> {
    if (this.adjacency.inPlace) return degreesInPlace(this.adjacency, nodes, this.now, before);
    const known = before === undefined && this.cache?.degrees(nodes);
    return known || this.adjacency.degrees(nodes, this.now, before);
  }

  async draw(nodes: Int32Array, draw: Draw): Promise<EdgeLists> {
    if (draw.accept || draw.exclude) return this.drawFiltered(nodes, draw);
    return this.adjacency.withoutNewcomers(await this.drawFirst(nodes, draw, draw.fanout, false));
  }

  /** The first `count` of each node's edges, in the order of the strategy. */
  private async drawFirst(
    nodes: Int32Array,
    { strategy, key, fanout, before }: Draw,
    count: number,
    filtered: boolean,
  ): Promise<EdgeLists> {
    const { adjacency, cache, now } = this;
    const order = orderOf(adjacency.relation, strategy, filtered && Number.isFinite(fanout));
    if (adjacency.inPlace) return drawInPlace(adjacency, nodes, now, before, { order, key, count });
    return adjacency.retryTornRead(async (whole) => {
      if (order === "weighted" || order === "heaviest") {
        const open = await adjacency.open(nodes, now, before, whole);
        return withDegrees(open, await raceEdges(adjacency, open, count, order === "heaviest" ? undefined : key));
      }
      const from = order === "first" || order === "last" ? order : key;
      const ahead = whole ?? (Number.isFinite(count) ? { count, from } : "whole");
      const open = await (cache?.open(nodes, now, before, ahead) ?? adjacency.open(nodes, now, before, ahead));
      const positions =
        typeof from === "string"
          ? consecutivePositions(open, count, from)
          : uniformPositions(nodes, open, count, key, order === "shuffled");
      return withDegrees(open, await open.read(positions));
    });
  }

  /** Takes the first edges that pass. A node with too few tries again with more, and in the end with all it has. */
  private async drawFiltered(nodes: Int32Array, draw: Draw): Promise<EdgeLists> {
    const { fanout, exclude, before } = draw;
    const pieces: Piece[] = [];
    let rows = range(0, nodes.length);
    for (let count = 2 * fanout; rows.length > 0 || pieces.length === 0; count *= 8) {
      const own = rows.map((row) => nodes[row]);
      const moments = before instanceof Float64Array ? Float64Array.from(rows, (row) => before[row]) : before;
      const drawn = await this.drawFirst(own, { ...draw, before: moments }, count, true);
      const lists = this.adjacency.withoutNewcomers(drawn);
      const { offsets, values } = lists;
      const kept = (await draw.accept?.(values, lists)) ?? new Uint8Array(values.length).fill(1);
      pieces.push({ rows, lists, kept });
      rows = rows.filter((_, at) => {
        let taken = 0;
        for (let slot = offsets[at]; slot < offsets[at + 1]; slot++) {
          if (kept[slot] === 0) continue;
          if (taken === fanout || exclude?.(own[at], values[slot])) kept[slot] = 0;
          else taken++;
        }
        const triesAgain = taken < fanout && drawn.offsets[at + 1] - drawn.offsets[at] === count;
        if (triesAgain) kept.fill(0, offsets[at], offsets[at + 1]);
        return triesAgain;
      });
    }
    return joinPieces(nodes.length, pieces);
  }
}
