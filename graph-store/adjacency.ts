import { endOf, range } from "../core/arrays.js";
import type { Relation } from "../core/schema.js";
import { retry } from "../core/waiting.js";
import type { InPlace } from "../storage/lsm/mapped-table.js";
import { type EdgeLists, joinPieces, type Lists, type Moments, momentAt, type OpenNodes } from "./edge-lists.js";
import { childOf, type Family, familiesOf, TornRead } from "./edge-tree.js";
import type { Expiries } from "./expiries.js";
import type { DrawPlan, KeyValues } from "./key-values.js";
import { childStart, decodePart, NO_EDGES, type Page, type Part, valuesAt } from "./part-codec.js";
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

/** What to read together with the heads: the edges of one draw, or all of each node's. */
export type Ahead = Pick<DrawPlan, "count" | "from"> | "whole";

const TRIES = 4;

function withFamily(part: Part, family: Page["family"]): Part {
  if (part.kind === "page") part.family = family;
  return part;
}

const headOf = ({ head, parts }: Partial<Family>): Part => (head ? withFamily(decodePart(head), parts) : NO_EDGES);

/** One direction of one edge type. Each method costs one batched read for each level of the deepest tree. */
export class Adjacency {
  readonly table: string;

  constructor(
    private readonly records: KeyValues,
    readonly relation: Relation,
    /** How many nodes of the far type the reader knows. A writer may since have added edges to others. */
    private readonly known: () => number = () => Number.POSITIVE_INFINITY,
    private readonly expiries?: Expiries,
    readonly readsAttributes = false,
  ) {
    this.table = edgeTable(relation);
  }

  /** Where native code can draw from it, which leaves out attributes. */
  get inPlace(): InPlace | undefined {
    return this.readsAttributes ? undefined : this.records.inPlace;
  }

  /** `times` has that of each node's oldest edge that has not expired, or NaN; it is empty where no edge expires. */
  noteOldest(nodes: Int32Array, times: Float64Array): void {
    const { ttl = 0 } = this.relation.edge;
    for (let row = 0; row < times.length; row++)
      if (!Number.isNaN(times[row])) this.expiries?.note(this.table, nodes[row], times[row] + ttl);
  }

  /** The same, with each edge's attributes in the lists that it reads, where its type has any. */
  withAttributes(): Adjacency {
    const { records, relation, known, expiries } = this;
    return new Adjacency(records, relation, known, expiries, Boolean(relation.edge.attributes?.length));
  }

  /**
   * Reads heads, and finds the edges that have not expired by `now` and whose time is strictly before `before`.
   * Reading what was not read `ahead` throws `TornRead` if a writer has come between.
   */
  async open(nodes: Int32Array, now: number, before?: Moments, ahead?: Ahead): Promise<OpenHeads> {
    const { timed, ttl } = this.relation.edge;
    const oldest = ttl === undefined ? undefined : now - ttl + 1;
    const heads =
      typeof ahead === "object" && this.records.draw
        ? (await this.records.draw(this.table, nodes, { ...ahead, oldest, before: timed ? before : undefined })).map(
            headOf,
          )
        : await this.heads(nodes, ahead === "whole");
    const noteExpiry = (row: number, time: number): void =>
      this.expiries?.note(this.table, nodes[row], time + (ttl ?? 0));
    const starts =
      oldest === undefined ? new Int32Array(nodes.length) : await this.countBefore(nodes, heads, oldest, noteExpiry);
    const ends =
      timed && before !== undefined
        ? (await this.countBefore(nodes, heads, before)).map((end, row) => Math.max(end, starts[row]))
        : Int32Array.from(heads, (head) => head.degree);
    return { nodes, heads, starts, ends, read: (positions) => this.read(nodes, heads, positions) };
  }

  /** How many edges `open` finds for each node. */
  async degrees(nodes: Int32Array, now: number, before?: Moments): Promise<Int32Array> {
    const { starts, ends } = await this.retryTornRead((whole) => this.open(nodes, now, before, whole));
    return ends.map((end, row) => end - starts[row]);
  }

  /** Tries `read` until no writer comes between. The last try reads whole nodes, which none can disturb. */
  retryTornRead<T>(read: (whole?: Ahead) => Promise<T>): Promise<T> {
    return retry((attempt) => read(attempt === TRIES ? "whole" : undefined), {
      when: (error, attempt) => error instanceof TornRead && attempt < TRIES,
    });
  }

  /** `lists` without the neighbours that are newer than the reader. */
  withoutNewcomers(lists: EdgeLists): EdgeLists {
    const known = this.known();
    const { offsets, values } = lists;
    if (endOf(values) <= known) return lists;
    const kept = Uint8Array.from(values, (neighbor) => Number(neighbor < known));
    return joinPieces(offsets.length - 1, [{ rows: range(0, offsets.length - 1), lists, kept }]);
  }

  async children(wanted: readonly ChildOf[]): Promise<Part[]> {
    if (wanted.length === 0) return [];
    const held = wanted.map(({ page, child }) => page.family?.get(page.parts.at(child)));
    const keys = wanted.flatMap(({ node, page, child }, at) => (held[at] ? [] : [partKey(node, page.parts.at(child))]));
    const fetched = keys.length > 0 ? await this.records.get(this.table, keys) : [];
    let next = 0;
    return wanted.map(({ page, child }, at) =>
      withFamily(childOf(page, child, held[at] ?? fetched[next++]), page.family),
    );
  }

  async families(first: number, end: number): Promise<Family[]> {
    return familiesOf(await this.records.range(this.table, first, end));
  }

  private async heads(nodes: Int32Array, isWhole: boolean): Promise<Part[]> {
    const heads = (await this.records.get(this.table, Array.from(nodes, headKey))).map((bytes) =>
      bytes ? decodePart(bytes) : NO_EDGES,
    );
    if (!isWhole) return heads;
    const paged = heads.flatMap(({ kind }, row) => (kind === "page" ? [row] : []));
    const families = await Promise.all(paged.map((row) => this.families(nodes[row], nodes[row] + 1)));
    for (const [at, row] of paged.entries()) heads[row] = headOf(families[at][0] ?? {});
    return heads;
  }

  /** `onNext` hears the time of each node's first edge that is not before its moment. */
  private async countBefore(
    nodes: Int32Array,
    heads: Part[],
    moments: Moments,
    onNext?: (row: number, time: number) => void,
  ): Promise<Int32Array> {
    const counts = new Int32Array(nodes.length);
    let rows = heads.map((_, row) => row);
    for (let parts = heads; parts.length > 0; ) {
      const wanted: (ChildOf & { row: number })[] = [];
      for (const [at, part] of parts.entries()) {
        const row = rows[at];
        const time = momentAt(moments, row);
        if (part.kind === "block") {
          const count = part.times?.countBelow(time) ?? 0;
          counts[row] += count;
          if (part.times && count < part.degree) onNext?.(row, part.times.at(count));
          continue;
        }
        const child = part.lastTimes?.countBelow(time) ?? 0;
        counts[row] += childStart(part, child);
        if (!part.firstTimes || child === part.ends.length) continue;
        if (part.firstTimes.at(child) < time) wanted.push({ row, node: nodes[row], page: part, child });
        else onNext?.(row, part.firstTimes.at(child));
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
    const attributes = this.readsAttributes ? new Array<Buffer | undefined>(positions.length) : undefined;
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
            if (attributes) attributes[slot] = valuesAt(part, index);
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
    return { offsets, values, weights, times, ...(attributes && { attributes }) };
  }
}
