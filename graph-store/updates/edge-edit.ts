/** Changes to one node's edges in one direction: last write wins, blocks split and merge, and the pages stay true. */
import type { Relation } from "../../core/schema.js";
import * as tree from "../edge-tree.js";
import type { Slot, Write } from "../key-values.js";
import {
  BLOCK_EDGES,
  type ChildSummary,
  decodePart,
  encodePage,
  hasTombstones,
  LOADED,
  markTombstones,
  NO_EDGES,
  PAGE_CHILDREN,
  type Part,
} from "../part-codec.js";
import { edgeTable, headKey, partKey, tombstoneKey } from "../tables.js";
import { slotOf } from "../transaction.js";

/**
 * - `upsert` sets the edge, unless a later write or a tombstone stands against it.
 * - `delete` removes the pair's edges up to `time`, and leaves a tombstone.
 * - `purge` removes the one edge that an upsert with the same `time` would have set, or an older version of it.
 */
export interface EdgeOp {
  kind: "upsert" | "delete" | "purge";
  neighbor: number;
  time: number;
  weight: number;
}

/** What a part holds. While it is edited, that may be more or less than fits. */
type Contents = tree.Edges | ChildSummary[];

const sizeOf = (contents: Contents): number => (Array.isArray(contents) ? contents.length : contents.neighbors.length);
const capacityOf = (contents: Contents): number => (Array.isArray(contents) ? PAGE_CHILDREN : BLOCK_EDGES);
const contentsOf = (part: Part): Contents => (part.kind === "block" ? tree.unpackBlock(part) : tree.unpackPage(part));

function joined(first: Contents, second: Contents): Contents {
  if (Array.isArray(first) !== Array.isArray(second)) throw new tree.TornRead();
  if (Array.isArray(first)) return [...first, ...(second as ChildSummary[])];
  for (const name of tree.EDGE_COLUMNS) first[name] = first[name].concat((second as tree.Edges)[name]);
  return first;
}

/** The number of places, of `count` in order, that come before (time, neighbour) or are it. */
function countUpTo(
  count: number,
  timeAt: (at: number) => number,
  neighborAt: (at: number) => number,
  time: number,
  neighbor: number,
): number {
  let low = 0;
  for (let high = count; low < high; ) {
    const middle = (low + high) >>> 1;
    if ((timeAt(middle) - time || neighborAt(middle) - neighbor) <= 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class EdgeEdit {
  private readonly table: string;
  private readonly timed: boolean;
  private readonly slots: Slot[] = [];
  private parts?: Map<number, Slot>;
  private nextPart = 0;
  private isChanged = false;
  private added = 0;

  constructor(
    private readonly relation: Relation,
    private readonly node: number,
  ) {
    this.table = edgeTable(relation);
    this.timed = relation.edge.timed;
  }

  /** The job that applies `ops`, in any order. */
  *apply(ops: EdgeOp[], arrived: number): Generator<Slot[], Write> {
    const head = slotOf(this.table, headKey(this.node));
    this.slots.push(head);
    yield [head];
    const wasMarked = hasTombstones(head.before);
    const isMarked = wasMarked || ops.some(({ kind }) => kind === "delete");
    const open = isMarked ? yield* this.passTombstones(ops, arrived) : ops;
    // In this order, a long run of new edges is appended rather than inserted.
    if (open.length > 1) open.sort((a, b) => (this.timed ? a.time - b.time : 0) || a.neighbor - b.neighbor);
    const root = head.before ? decodePart(head.before) : NO_EDGES;
    if (root.kind === "page") this.nextPart = root.nextPart;
    let contents = root.kind === "block" ? this.editBlock(tree.unpackBlock(root), open) : yield* this.edit(root, open);
    if (this.isChanged || isMarked !== wasMarked) {
      while (Array.isArray(contents) && contents.length === 1) contents = yield* this.take(contents[0]);
      while (sizeOf(contents) > capacityOf(contents)) contents = this.store(contents, []);
      if (sizeOf(contents) === 0) contents = tree.noEdges();
      const bytes = Array.isArray(contents)
        ? encodePage(contents, this.timed, this.nextPart)
        : tree.packBlock(contents, this.timed);
      head.after = isMarked ? markTombstones(bytes) : sizeOf(contents) > 0 ? bytes : undefined;
    }
    return { slots: this.slots, tally: this.added === 0 ? undefined : { name: this.table, change: this.added } };
  }

  /** Raises the tombstones of deletes, and returns the ops that are left to do. */
  private *passTombstones(ops: EdgeOp[], arrived: number): Generator<Slot[], EdgeOp[]> {
    const slots = new Map(ops.map(({ neighbor }) => [neighbor, slotOf(this.table, tombstoneKey(this.node, neighbor))]));
    for (const slot of slots.values()) this.slots.push(slot);
    yield [...slots.values()];
    const isCovered = ({ neighbor, time }: EdgeOp): boolean => {
      const bytes = slots.get(neighbor)?.after;
      return bytes !== undefined && time <= tree.decodeTombstone(neighbor, bytes).time;
    };
    for (const op of ops)
      if (op.kind === "delete" && !isCovered(op))
        (slots.get(op.neighbor) as Slot).after = tree.encodeTombstone({ ...op, arrived });
    return ops.filter((op) => op.kind !== "upsert" || !isCovered(op));
  }

  private editBlock(edges: tree.Edges, ops: readonly EdgeOp[]): tree.Edges {
    const { neighbors, weights, times, versions } = edges;
    const { timed } = this;
    const remove = (at: number): void => {
      this.count(neighbors[at], -1);
      for (const name of tree.EDGE_COLUMNS) edges[name].splice(at, 1);
    };
    for (const { kind, neighbor, time, weight } of ops) {
      if (timed && kind === "delete") {
        for (let at = neighbors.length - 1; at >= 0; at--)
          if (neighbors[at] === neighbor && times[at] <= time) remove(at);
        continue;
      }
      const [ownTime, version] = timed ? [time, LOADED] : [0, time];
      const after = countUpTo(
        neighbors.length,
        (each) => times[each],
        (each) => neighbors[each],
        ownTime,
        neighbor,
      );
      const at = after - 1;
      const isThere = at >= 0 && neighbors[at] === neighbor && times[at] === ownTime;
      if (kind !== "upsert") {
        if (isThere && versions[at] <= version) remove(at);
      } else if (!isThere) {
        this.count(neighbor, 1);
        neighbors.splice(after, 0, neighbor);
        weights.splice(after, 0, weight);
        times.splice(after, 0, ownTime);
        versions.splice(after, 0, version);
      } else if (version > versions[at] || (version === versions[at] && weight > weights[at])) {
        this.isChanged = true;
        weights[at] = weight;
        versions[at] = version;
      }
    }
    return edges;
  }

  /** Each edge is counted at one of its ends. */
  private count(neighbor: number, change: number): void {
    const { backwards, edge } = this.relation;
    this.isChanged = true;
    if (!backwards && (!edge.undirected || this.node <= neighbor)) this.added += change;
  }

  private *edit(part: Part, ops: readonly EdgeOp[]): Generator<Slot[], Contents> {
    if (part.kind === "block") return this.editBlock(tree.unpackBlock(part), ops);
    const children = tree.unpackPage(part);
    const routes = new Map<number, EdgeOp[]>();
    for (const op of ops) {
      const last = countUpTo(
        children.length,
        (at) => children[at].firstTime,
        (at) => children[at].firstNeighbor,
        this.timed ? op.time : 0,
        op.neighbor,
      );
      // A pair's events may be anywhere in time.
      const isSweep = this.timed && op.kind === "delete";
      for (let at = isSweep ? 0 : Math.max(0, last - 1); at < Math.max(1, last); at++)
        routes.get(at)?.push(op) ?? routes.set(at, [op]);
    }
    yield [...routes.keys()].map((at) => this.slotFor(children[at].part));
    const edited = new Map<number, Contents>();
    for (const [at, own] of routes) {
      const wasChanged = this.isChanged;
      this.isChanged = false;
      const contents = yield* this.edit(tree.childOf(part, at, this.slotFor(children[at].part).before), own);
      if (this.isChanged) edited.set(at, contents);
      this.isChanged ||= wasChanged;
    }
    const result: ChildSummary[] = [];
    for (let at = 0; at < children.length; at++) {
      let contents = edited.get(at);
      if (!contents) {
        result.push(children[at]);
        continue;
      }
      const numbers = [children[at].part];
      while (sizeOf(contents) > 0 && sizeOf(contents) < capacityOf(contents) / 4 && at + 1 < children.length) {
        numbers.push(children[++at].part);
        contents = joined(contents, edited.get(at) ?? (yield* this.take(children[at])));
      }
      for (const summary of this.store(contents, numbers)) result.push(summary);
    }
    return result;
  }

  private slotFor(part: number): Slot {
    this.parts ??= new Map();
    const slot = this.parts.get(part) ?? slotOf(this.table, partKey(this.node, part));
    if (!this.parts.has(part)) this.slots.push(slot);
    this.parts.set(part, slot);
    return slot;
  }

  /** Removes a part, and returns what it held. */
  private *take({ part }: ChildSummary): Generator<Slot[], Contents> {
    if (!this.parts?.has(part)) yield [this.slotFor(part)];
    const slot = this.slotFor(part);
    if (!slot.after) throw new tree.TornRead();
    const contents = contentsOf(decodePart(slot.after));
    slot.after = undefined;
    return contents;
  }

  /** Writes contents as few even parts, under `numbers` and then new ones. The numbers left over are freed. */
  private store(contents: Contents, numbers: number[]): ChildSummary[] {
    const size = sizeOf(contents);
    const count = Math.ceil(size / capacityOf(contents));
    for (const part of numbers.slice(count)) this.slotFor(part).after = undefined;
    return Array.from({ length: count }, (_, at) => {
      const [part, start, end] = [
        numbers[at] ?? this.nextPart++,
        Math.floor((at * size) / count),
        Math.floor(((at + 1) * size) / count),
      ];
      const piece = Array.isArray(contents) ? contents.slice(start, end) : tree.sliceEdges(contents, start, end);
      this.slotFor(part).after = Array.isArray(piece)
        ? encodePage(piece, this.timed)
        : tree.packBlock(piece, this.timed);
      return Array.isArray(piece) ? tree.summarizePage(part, piece) : tree.summarizeBlock(part, piece, end - start);
    });
  }
}

/** Ops on edges, gathered by relation and node. */
export class EdgeOps {
  private readonly byRelation = new Map<string, { relation: Relation; ops: Map<number, EdgeOp[]> }>();

  /** Adds an op on the list of `node` alone. */
  addAt(relation: Relation, node: number, op: EdgeOp): void {
    const entry = this.byRelation.get(relation.name) ?? { relation, ops: new Map<number, EdgeOp[]>() };
    this.byRelation.set(relation.name, entry);
    entry.ops.get(node)?.push(op) ?? entry.ops.set(node, [op]);
  }

  /** Adds an op at both ends. `directions` are those of the edge type. */
  add(directions: readonly Relation[], kind: EdgeOp["kind"], src: number, dst: number, time: number, weight = 1): void {
    this.addAt(directions[0], src, { kind, neighbor: dst, time, weight });
    if (directions.length > 1 || src !== dst)
      this.addAt(directions[directions.length - 1], dst, { kind, neighbor: src, time, weight });
  }

  /** For each table, the nodes that have ops, in order. */
  get touched(): [table: string, nodes: Int32Array][] {
    return [...this.byRelation.values()].map(({ relation, ops }) => [
      edgeTable(relation),
      Int32Array.from(ops.keys()).sort(),
    ]);
  }

  jobs(arrived: number): (() => Generator<Slot[], Write>)[] {
    return [...this.byRelation.values()].flatMap(({ relation, ops }) =>
      Array.from(
        Int32Array.from(ops.keys()).sort(),
        (node) => () => new EdgeEdit(relation, node).apply(ops.get(node) ?? [], arrived),
      ),
    );
  }
}
