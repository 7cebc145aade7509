import { badInput } from "../core/errors.js";
import type { Adjacency, OpenHeads } from "./adjacency.js";
import { consecutivePositions, type EdgeLists } from "./edge-lists.js";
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
  /** Says which neighbours may be drawn. */
  accept?: (neighbors: Int32Array) => Promise<Uint8Array>;
  /** Says which edges may not be drawn. */
  exclude?: (node: number, neighbor: number) => boolean;
}

export interface Visibility {
  /** The moment against which edges expire. */
  now: number;
  /** Only edges whose time is strictly before this. Edges with no time count as older than any time. */
  before?: number;
}

/** Draws edges of one relation, without replacement. With a cache, it may leave out their weights and times. */
export class NeighborSampler {
  constructor(
    private readonly adjacency: Adjacency,
    private readonly visibility: Visibility,
    private readonly cache?: NeighborCache,
  ) {}

  async degrees(nodes: Int32Array): Promise<Int32Array> {
    const known = this.cache?.degrees(nodes);
    if (known) return known;
    const { starts, ends } = await this.openHeads(nodes);
    return ends.map((end, row) => end - starts[row]);
  }

  async draw(nodes: Int32Array, draw: Draw): Promise<EdgeLists> {
    const { name, timed } = this.adjacency.relation.edge;
    if (draw.strategy === "recent" && !timed) {
      throw badInput(
        `Edges of type ${name} have no time, so none is the most recent.`,
        `Give edges.${name} a \`time:\` column, or use another strategy.`,
      );
    }
    return draw.accept || draw.exclude
      ? this.drawFiltered(nodes, draw)
      : this.drawFirst(nodes, draw, draw.fanout, false);
  }

  private openHeads(nodes: Int32Array): Promise<OpenHeads> {
    return this.adjacency.open(nodes, this.visibility.now, this.visibility.before);
  }

  /** A strategy puts each node's edges in an order. This gives the first `count` of that order. */
  private async drawFirst(
    nodes: Int32Array,
    { strategy, key, fanout }: Draw,
    count: number,
    filtered: boolean,
  ): Promise<EdgeLists> {
    if (this.adjacency.relation.edge.weighted && (strategy === "weighted" || strategy === "top")) {
      const open = await this.openHeads(nodes);
      return raceEdges(this.adjacency, open, count, strategy === "top" ? undefined : key);
    }
    const open = await (this.cache?.open(nodes) ?? this.openHeads(nodes));
    if (strategy === "recent") return open.read(consecutivePositions(open, count, "last"));
    if (strategy === "top") return open.read(consecutivePositions(open, count, "first"));
    return open.read(uniformPositions(nodes, open, count, key, filtered && Number.isFinite(fanout)));
  }

  /** Takes the first edges that pass. A node with too few tries again with more, and in the end with all it has. */
  private async drawFiltered(nodes: Int32Array, draw: Draw): Promise<EdgeLists> {
    const kept = new Array<{ lists: EdgeLists; slots: number[] }>(nodes.length);
    let rows = Array.from(nodes.keys());
    for (let count = 2 * draw.fanout; rows.length > 0; count *= 8) {
      const lists = await this.drawFirst(
        Int32Array.from(rows, (row) => nodes[row]),
        draw,
        count,
        true,
      );
      const accepted = await draw.accept?.(lists.values);
      rows = rows.filter((row, at) => {
        const slots: number[] = [];
        for (let slot = lists.offsets[at]; slot < lists.offsets[at + 1] && slots.length < draw.fanout; slot++) {
          if (accepted?.[slot] !== 0 && !draw.exclude?.(nodes[row], lists.values[slot])) slots.push(slot);
        }
        kept[row] = { lists, slots };
        return slots.length < draw.fanout && lists.offsets[at + 1] - lists.offsets[at] === count;
      });
    }
    const offsets = new Int32Array(nodes.length + 1);
    for (const [row, { slots }] of kept.entries()) offsets[row + 1] = offsets[row] + slots.length;
    const gather = <T extends Int32Array | Float64Array>(into: T, column: keyof EdgeLists): T => {
      let at = 0;
      for (const { lists, slots } of kept) for (const slot of slots) into[at++] = lists[column]?.[slot] ?? 0;
      return into;
    };
    const total = offsets[nodes.length];
    return {
      offsets,
      values: gather(new Int32Array(total), "values"),
      weights: kept[0]?.lists.weights && gather(new Float64Array(total), "weights"),
      times: kept[0]?.lists.times && gather(new Float64Array(total), "times"),
    };
  }
}
