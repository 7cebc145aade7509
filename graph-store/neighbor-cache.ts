import { batches, countBelow } from "../core/arrays.js";
import type { Adjacency, Ahead } from "./adjacency.js";
import type { ChangeFeed } from "./changes.js";
import {
  consecutivePositions,
  type EdgeLists,
  type Lists,
  type Moments,
  momentAt,
  type OpenNodes,
} from "./edge-lists.js";
import { ListPlaces } from "./list-places.js";
import { BLOCK_EDGES } from "./part-codec.js";
import { edgeTable } from "./tables.js";
import { Watch } from "./watch.js";

export interface CacheSize {
  bytes: number;
  nodes: number;
  edges: number;
  isLive: boolean;
}

/** Some nodes' lists. One that is too long, or for which there was no room, has not been read. */
interface Fill {
  nodes: Int32Array;
  lists: EdgeLists;
  isLong: boolean[];
  isRead: boolean[];
}

const FILL_BATCH = 4096;
const LEAST_BYTES = 600;
/** Enough for every node, however the table's size is rounded. */
const BYTES_PER_PLACE = 36;
/** A list that takes more of the cache than this would keep out too many others. */
const LARGEST_SHARE = 1 / 16;
/** A request cannot wait for a longer list. This one has about as many blocks as one draw from a longer one reads. */
const LONGEST_LIVE = 32 * BLOCK_EDGES;
/** Starting afresh is not worth it for fewer outdated edges than this, unless they fill the cache. */
const MIN_WASTE = 1 << 16;

/**
 * The visible edges of nodes that have been asked for, decoded, within a budget. It fills until it is full and
 * evicts nothing: sampling meets the nodes of high degree first, and they are the ones worth keeping.
 * Positions mean what they mean in the store, so a draw is the same whether or not its node is here.
 */
export class NeighborCache {
  /**
   * These only ever gain entries, so a list stays where it is for a call that has found it. They are made at their full
   * length, since pages take no memory until they are written, and a copy would stall every request.
   */
  private readonly arena: Int32Array;
  private readonly weights?: Float64Array;
  private readonly times?: Float64Array;
  /** The reads under way. One lasting `Map` of their nodes would fill the old generation with the tables that it outgrew. */
  private filling: { nodes: Set<number>; done: Promise<void> }[] = [];
  private readonly watch: Watch;
  private used = 1;
  /** Of the arena: what lists that have since changed took. */
  private wasted = 0;

  constructor(
    private readonly adjacency: Adjacency,
    feed: ChangeFeed,
    /** A list's start is in the arena, and its length is -1 where it is too long. */
    private readonly places: ListPlaces,
    /** The most edges that it holds. */
    private readonly capacity: number,
    /** A list is read whole to be cached, and none longer than this is. */
    private readonly longest: number,
  ) {
    this.arena = new Int32Array(capacity + 1);
    if (adjacency.relation.edge.weighted) this.weights = new Float64Array(capacity + 1);
    if (adjacency.relation.edge.timed) this.times = new Float64Array(capacity + 1);
    this.watch = new Watch(feed, (changed) => {
      if (!changed) {
        this.wasted = this.used;
        this.places.clear();
      }
      if (changed?.table === edgeTable(adjacency.relation)) for (const node of changed.nodes) this.forget(node);
    });
  }

  /** Makes a cache of at most `bytes`, unless they are too few for any use. */
  static within(
    { bytes, nodes, edges, isLive }: CacheSize,
    adjacency: Adjacency,
    feed: ChangeFeed,
  ): NeighborCache | undefined {
    if (bytes < LEAST_BYTES) return undefined;
    const placeBytes = Math.min(bytes / 3, isLive ? bytes : BYTES_PER_PLACE * nodes);
    const { weighted, timed } = adjacency.relation.edge;
    const capacity = Math.min(
      Math.floor((bytes - placeBytes) / (4 + 8 * (Number(weighted) + Number(timed)))),
      isLive ? 2 ** 30 : Math.min(edges, 2 ** 30),
    );
    return new NeighborCache(
      adjacency,
      feed,
      new ListPlaces(placeBytes),
      capacity,
      isLive ? LONGEST_LIVE : Math.max(1 << 16, capacity * LARGEST_SHARE),
    );
  }

  /** Whether a new cache would do better: this one is mostly outdated, or its edge type has gained weights. */
  get isSpent(): boolean {
    const isOutdated = this.wasted > Math.max(this.used / 2, Math.min(MIN_WASTE, this.capacity / 2));
    return isOutdated || this.adjacency.relation.edge.weighted !== (this.weights !== undefined);
  }

  /** The degrees of `nodes`, if all of them are here. */
  degrees(nodes: Int32Array): Int32Array | undefined {
    const { places } = this;
    this.watch.catchUp();
    const isKnown = this.adjacency.relation.edge.ttl === undefined && nodes.every((node) => places.startOf(node) > 0);
    return isKnown ? nodes.map((node) => places.lengthOf(node)) : undefined;
  }

  async open(nodes: Int32Array, now: number, before?: Moments, ahead?: Ahead): Promise<OpenNodes> {
    this.watch.catchUp();
    const starts = new Int32Array(nodes.length);
    const ends = new Int32Array(nodes.length);
    const bases = new Int32Array(nodes.length);
    let absent: number[] = [];
    const look = (row: number): void => {
      bases[row] = this.places.startOf(nodes[row]);
      ends[row] = this.places.lengthOf(nodes[row]);
    };
    for (let row = 0; row < nodes.length; row++) look(row);
    for (let row = 0; row < nodes.length; row++) if (bases[row] === 0) absent.push(row);
    // A node that is known to have a long list is not tried again.
    const untried = absent.filter((row) => ends[row] === 0);
    if (untried.length > 0 && this.used <= 0.999 * this.capacity && this.places.room > 0) {
      const wanted = Int32Array.from(untried, (row) => nodes[row]);
      for (const [some] of batches(wanted, FILL_BATCH)) await this.fill(some, now);
      absent.forEach(look);
      absent = absent.filter((row) => bases[row] === 0);
    }
    const stored = await this.adjacency.open(
      Int32Array.from(absent, (row) => nodes[row]),
      now,
      before instanceof Float64Array ? Float64Array.from(absent, (row) => before[row]) : before,
      ahead,
    );
    const { ttl } = this.adjacency.relation.edge;
    for (let row = 0; this.times && row < nodes.length; row++) {
      const [first, end] = [bases[row], bases[row] + ends[row]];
      if (ttl !== undefined) starts[row] = countBelow(this.times, now - ttl + 1, first, end);
      if (before !== undefined)
        ends[row] = Math.max(starts[row], countBelow(this.times, momentAt(before, row), first, end));
    }

    for (const [at, row] of absent.entries()) ends[row] = stored.ends[at] - stored.starts[at];

    const read = async ({ offsets, values: positions }: Lists): Promise<EdgeLists> => {
      const { arena } = this;
      const values = new Int32Array(positions.length);
      for (let row = 0; row < nodes.length; row++) {
        const base = bases[row];
        if (base !== 0)
          for (let at = offsets[row]; at < offsets[row + 1]; at++) values[at] = arena[base + positions[at]];
      }
      const detail = (kept?: Float64Array): Float64Array | undefined => {
        if (!kept) return undefined;
        const column = new Float64Array(positions.length);
        for (let row = 0; row < nodes.length; row++)
          if (bases[row] !== 0)
            for (let at = offsets[row]; at < offsets[row + 1]; at++) column[at] = kept[bases[row] + positions[at]];
        return column;
      };
      const lists = { offsets, values, weights: detail(this.weights), times: detail(this.times) };
      const rest = { offsets: new Int32Array(absent.length + 1), values: [] as number[] };
      for (const [at, row] of absent.entries()) {
        for (let slot = offsets[row]; slot < offsets[row + 1]; slot++)
          rest.values.push(stored.starts[at] + positions[slot]);
        rest.offsets[at + 1] = rest.values.length;
      }
      const found = await stored.read({ offsets: rest.offsets, values: Int32Array.from(rest.values) });
      for (const [at, row] of absent.entries())
        for (const name of ["values", "weights", "times"] as const)
          lists[name]?.set(found[name]?.subarray(rest.offsets[at], rest.offsets[at + 1]) ?? [], offsets[row]);
      return lists;
    };
    return { starts, ends, read };
  }

  /** The walks of one request meet the same nodes at the same moment, and share one reading of each. */
  private async fill(wanted: Int32Array, now: number): Promise<void> {
    const nodes = new Set(wanted);
    const shared = this.filling.filter((other) => wanted.some((node) => other.nodes.has(node)));
    for (const other of shared) for (const node of other.nodes) nodes.delete(node);
    if (nodes.size > 0) {
      const done = this.watch
        .fill(
          () => this.read(Int32Array.from(nodes), now),
          (fill) => this.keep(fill),
        )
        .finally(() => {
          this.filling = this.filling.filter((other) => other.nodes !== nodes);
        });
      this.filling.push({ nodes, done });
      shared.push({ nodes, done });
    }
    await Promise.all(shared.map(({ done }) => done));
  }

  private read(nodes: Int32Array, now: number): Promise<Fill> {
    const { adjacency, longest } = this;
    return adjacency.retryTornRead(async (whole) => {
      const open = await adjacency.open(nodes, now, undefined, whole);
      const isLong = open.heads.map(({ degree }) => degree > longest);
      const isRead: boolean[] = [];
      let room = this.capacity + 1 - this.used;
      for (let row = 0; row < nodes.length; row++) {
        const degree = open.ends[row] - open.starts[row];
        isRead.push(!isLong[row] && degree <= room);
        if (isRead[row]) room -= degree;
        else open.ends[row] = open.starts[row];
      }
      const lists = await open.read(consecutivePositions(open, Number.POSITIVE_INFINITY, "first"));
      return { nodes, lists, isLong, isRead };
    });
  }

  private keep({ nodes, lists, isLong, isRead }: Fill): void {
    const { offsets, values, weights, times } = lists;
    const first = this.used;
    const end = first + values.length;
    // Calls that overlap have counted on the same room.
    if (end > this.capacity + 1) return;
    this.used = end;
    this.arena.set(values, first);
    this.weights?.set(weights ?? [], first);
    this.times?.set(times ?? [], first);
    for (const [row, node] of nodes.entries()) {
      this.forget(node);
      if (isLong[row]) this.places.set(node, 0, -1);
      if (isRead[row]) this.places.set(node, first + offsets[row], offsets[row + 1] - offsets[row]);
    }
  }

  /** A list that was too long most likely still is, and a hub changes all the time. */
  private forget(node: number): void {
    const length = this.places.lengthOf(node);
    if (length < 0) return;
    this.wasted += length;
    this.places.set(node, 0, 0);
  }
}
