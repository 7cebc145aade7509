import { GraphkinError } from "../core/errors.js";
import type { Relation } from "../core/schema.js";
import type { EdgeLists, Lists, OpenNodes } from "./edge-lists.js";
import type { KeyValues } from "./key-values.js";
import { childStart, decodePart, NO_EDGES, type Page, type Part } from "./part-codec.js";
import { edgeTable, headKey, partKey } from "./tables.js";

/** A child of a page, as a walk down the tree asks for it. */
export interface ChildOf {
  node: number;
  page: Page;
  child: number;
}

/** Nodes with their heads read. */
export interface OpenHeads extends OpenNodes {
  nodes: Int32Array;
  heads: Part[];
}

/** The part that holds some wanted positions. `slots` say which, and `start` is the position of its first edge. */
interface Visit {
  node: number;
  start: number;
  slots: number[];
}

/** One direction of one edge type. Each method costs one batched read for each level of the deepest tree. */
export class Adjacency {
  private readonly table: string;

  constructor(
    private readonly records: KeyValues,
    readonly relation: Relation,
  ) {
    this.table = edgeTable(relation);
  }

  /** Reads heads, and finds the edges that have not expired by `now` and whose time is strictly before `before`. */
  async open(nodes: Int32Array, now: number, before?: number): Promise<OpenHeads> {
    const records = await this.records.get(this.table, Array.from(nodes, headKey));
    const heads = records.map((bytes) => (bytes ? decodePart(bytes) : NO_EDGES));
    const { timed, ttl } = this.relation.edge;
    const oldest = ttl === undefined ? undefined : now - ttl + 1;
    const starts = oldest === undefined ? new Int32Array(nodes.length) : await this.countBefore(nodes, heads, oldest);
    const ends =
      timed && before !== undefined
        ? await this.countBefore(nodes, heads, Math.max(before, oldest ?? before))
        : Int32Array.from(heads, (head) => head.degree);
    return { nodes, heads, starts, ends, read: (positions) => this.read(nodes, heads, positions) };
  }

  async children(wanted: readonly ChildOf[]): Promise<Part[]> {
    if (wanted.length === 0) return [];
    const keys = wanted.map(({ node, page, child }) => partKey(node, page.parts.at(child)));
    return (await this.records.get(this.table, keys)).map((bytes) => {
      if (bytes) return decodePart(bytes);
      throw new GraphkinError(
        "incompatible",
        `A block of ${this.relation.name} edges is missing from the store.`,
        "Load the graph again.",
      );
    });
  }

  private async countBefore(nodes: Int32Array, heads: Part[], time: number): Promise<Int32Array> {
    const counts = new Int32Array(nodes.length);
    let rows = heads.map((_, row) => row);
    for (let parts = heads; parts.length > 0; ) {
      const wanted: (ChildOf & { row: number })[] = [];
      for (const [at, part] of parts.entries()) {
        const row = rows[at];
        if (part.kind === "block") {
          counts[row] += part.times?.countBelow(time) ?? 0;
          continue;
        }
        const child = part.lastTimes?.countBelow(time) ?? 0;
        counts[row] += childStart(part, child);
        const straddles = child < part.ends.length && (part.firstTimes?.at(child) ?? time) < time;
        if (straddles) wanted.push({ row, node: nodes[row], page: part, child });
      }
      rows = wanted.map(({ row }) => row);
      parts = await this.children(wanted);
    }
    return counts;
  }

  private async read(nodes: Int32Array, heads: Part[], { offsets, values: positions }: Lists): Promise<EdgeLists> {
    const { weighted, timed } = this.relation.edge;
    const values = new Int32Array(positions.length);
    const weights = weighted ? new Float64Array(positions.length) : undefined;
    const times = timed ? new Float64Array(positions.length) : undefined;
    let visits: Visit[] = heads.map((_, row) => {
      const slots: number[] = [];
      for (let slot = offsets[row]; slot < offsets[row + 1]; slot++) slots.push(slot);
      return { node: nodes[row], start: 0, slots };
    });
    for (let parts = heads; parts.length > 0; ) {
      const wanted: (ChildOf & Visit)[] = [];
      for (const [at, part] of parts.entries()) {
        const { node, start, slots } = visits[at];
        if (part.kind === "block") {
          for (const slot of slots) {
            const index = positions[slot] - start;
            values[slot] = part.neighbors.at(index);
            if (weights) weights[slot] = part.weights?.at(index) ?? 1;
            if (times && part.times) times[slot] = part.times.at(index);
          }
          continue;
        }
        const byChild = new Map<number, number[]>();
        for (const slot of slots) {
          const child = part.ends.countBelow(positions[slot] - start + 1);
          if (!byChild.get(child)?.push(slot)) byChild.set(child, [slot]);
        }
        for (const [child, inside] of byChild) {
          wanted.push({ node, page: part, child, start: start + childStart(part, child), slots: inside });
        }
      }
      visits = wanted;
      parts = await this.children(wanted);
    }
    return { offsets, values, weights, times };
  }
}
