/**
 * What the events since training add to an item's rows of the pair tables. It is found by a walk from the item to its
 * users and on to their latest items: exact for an item with few users, and otherwise estimated from a sample of them.
 */
import { grown } from "../../../core/arrays.js";
import { floats, integers } from "../../../core/slabs.js";
import { reversed } from "../../../gnn/towers/metapaths.js";
import { distinctOf } from "../../../graph-store/hop.js";
import type { GraphView } from "../../../sampling/graph-view.js";
import type { Behaviors } from "../behaviors.js";
import type { Catalogue } from "../catalogue.js";
import type { Events, Interactions } from "../events.js";
import { readEdges, readEvents } from "../histories.js";
import { CHANCE } from "./growth.js";
import type { ItemCounts } from "./item-counts.js";
import type { LiveCounts } from "./live-counts.js";
import {
  cooccurrenceScale,
  MAX_STEPS,
  type PairKind,
  type PairScale,
  type PairTable,
  transitionScale,
  transitionWeight,
} from "./pairs.js";

/** One row of a table. */
export type FreshRow = Required<Omit<PairTable, "offsets">>;
type Rows = Partial<Record<PairKind, FreshRow>>;
/** By slot. */
export type FreshRows = ReadonlyMap<number, Rows>;

/** How many of a basket's items are walked from, how many users each has in each behaviour, and how many items those have. */
export const WALK = { items: 4, users: 24, history: 24 };
/** Rows are kept for a batch job, once this many have been counted with no change between, up to so many of them. */
const CACHED_ITEMS = { after: 256, most: 50_000 };

/** The users of some items. Those of item i end at `ends[i]`. Each stands for `strides` of the item's. */
interface Visits {
  ends: number[];
  users: number[];
  levels: number[];
  freshness: number[];
  strides: number[];
}

/** The latest events of some users, with each event's slot and its chance of being new, and each user's number of events. */
interface Neighbors extends Interactions {
  slots: Int32Array;
  freshness: Float64Array;
  degrees: Int32Array;
}

/** For each slot that a row has met: its place in the row plus 1, and the visit that met it last. Zeros between calls. */
let marks = new Int32Array(0);
/** For each place: its slot; and its two counts, the users who have it, and those whom they stand for. */
let met = new Int32Array(0);
let sums = new Float32Array(0);

const copyOf = (row: FreshRow | undefined): FreshRow | undefined =>
  row && { rows: row.rows.slice(), values: row.values.slice(), second: row.second.slice() };

export class FreshPairs {
  private readonly cache = new Map<number, Rows>();
  private version = -1;
  private counted = 0;

  constructor(
    private readonly view: GraphView,
    private readonly behaviors: Behaviors,
    private readonly catalogue: Catalogue,
    private readonly counts: ItemCounts,
    private readonly live: LiveCounts,
  ) {}

  /** Nothing, where no event is new. */
  async rowsOf(slots: Iterable<number>): Promise<FreshRows | undefined> {
    const { cache, live } = this;
    if (live.growth.totals.fresh === 0) return undefined;
    const { version } = live;
    if (version !== this.version || cache.size > CACHED_ITEMS.most) cache.clear();
    if (version !== this.version) this.counted = 0;
    this.version = version;
    const rows = new Map<number, Rows>();
    const absent: number[] = [];
    for (const slot of new Set(slots)) {
      const known = cache.get(slot);
      if (known) rows.set(slot, known);
      else absent.push(slot);
    }
    if (absent.length === 0) return rows;
    const visits = await this.visitsOf(Int32Array.from(absent));
    const { distinct, places } = distinctOf(Int32Array.from(visits.users));
    const neighbors = await this.neighborsOf(distinct);
    for (const [at, slot] of absent.entries()) {
      const count = (kind: PairKind): FreshRow => this.count(kind, slot, visits, at, places, neighbors);
      const cooccurrence = count("cooccurrence");
      const transitions = neighbors.times && count("transitions");
      rows.set(slot, { cooccurrence, transitions });
      if (live.version === version && ++this.counted > CACHED_ITEMS.after)
        cache.set(slot, { cooccurrence: copyOf(cooccurrence), transitions: copyOf(transitions) });
    }
    return rows;
  }

  /** An event that has no time, or came late, is new with the chance that its item's growth gives. */
  private freshnessOf(slot: number, times: Float64Array | undefined, at: number): number {
    const { growth } = this.live;
    return times && times[at] >= this.counts.horizon ? 1 : growth.cells[growth.rowOf(slot) + CHANCE];
  }

  private async visitsOf(slots: Int32Array): Promise<Visits> {
    const { view, behaviors } = this;
    const items = this.catalogue.itemsOf(slots);
    const drawn = await Promise.all(
      behaviors.all.map(({ step }) =>
        Promise.all([
          view.samplerOf(reversed(step)).degrees(items),
          readEdges(view, reversed(step), items, {}, WALK.users, "uniform"),
        ]),
      ),
    );
    const visits: Visits = { ends: [], users: [], levels: [], freshness: [], strides: [] };
    for (let row = 0; row < slots.length; row++) {
      const first = visits.users.length;
      for (const [kind, [degrees, { offsets, values, weights, times }]] of drawn.entries()) {
        for (let at = offsets[row]; at < offsets[row + 1]; at++) {
          if (weights?.[at] === 0 || visits.users.includes(values[at], first)) continue;
          visits.users.push(values[at]);
          visits.levels.push(behaviors.all[kind].level);
          visits.freshness.push(this.freshnessOf(slots[row], times, at));
          visits.strides.push(degrees[row] / (offsets[row + 1] - offsets[row]));
        }
      }
      visits.ends.push(visits.users.length);
    }
    return visits;
  }

  private async neighborsOf(users: Int32Array): Promise<Neighbors> {
    const { view, behaviors } = this;
    const { events, lists } = await readEvents(view, behaviors, users, {}, WALK.history);
    const { offsets } = events;
    const degrees = integers(users.length);
    const long: number[] = [];
    for (let row = 0; row < users.length; row++) {
      degrees[row] = offsets[row + 1] - offsets[row];
      if (lists.some((list) => list.offsets[row + 1] - list.offsets[row] === WALK.history)) long.push(row);
    }
    if (long.length > 0) {
      const some = Int32Array.from(long, (row) => users[row]);
      const stored = await Promise.all(behaviors.all.map(({ step }) => view.samplerOf(step).degrees(some)));
      for (const [at, row] of long.entries())
        if (stored.some((each) => each[at] > WALK.history))
          degrees[row] = stored.reduce((total, each) => total + each[at], 0);
    }
    const slots = this.catalogue.slotsOf(events.items);
    const freshness = new Float64Array(slots.length);
    for (let at = 0; at < slots.length; at++) freshness[at] = this.freshnessOf(slots[at], events.times, at);
    return { ...events, slots, freshness, degrees };
  }

  /** The row of the `item`th of those that were walked from. `places` are those of the visits' users among `neighbors`. */
  private count(
    kind: PairKind,
    slot: number,
    visits: Visits,
    item: number,
    places: Int32Array,
    { offsets, slots, freshness, levels, times, degrees }: Neighbors,
  ): FreshRow {
    const isOrdered = kind === "transitions";
    const first = item > 0 ? visits.ends[item - 1] : 0;
    const most = (visits.ends[item] - first) * WALK.history * this.behaviors.all.length;
    met = grown(met, most);
    sums = grown(sums, 4 * most);
    const found = met;
    const totals = sums;
    let seen = marks;
    let count = 0;
    for (let visit = first; visit < visits.ends[item]; visit++) {
      const start = offsets[places[visit]];
      const end = offsets[places[visit] + 1];
      let own = start;
      while (isOrdered && own < end && slots[own] !== slot) own++;
      if (own === end) continue;
      const degree = degrees[places[visit]];
      const spread = 1 / Math.sqrt(degree);
      const stale = 1 - visits.freshness[visit];
      const level = visits.levels[visit];
      // With times, the items that were not read are old. Without, they are like those that were.
      const stride = visits.strides[visit] * (times ? 1 : degree / (end - start));
      for (let at = start; at < end; at++) {
        const other = slots[at];
        if (2 * other >= seen.length) seen = marks = grown(seen, 2 * other + 2);
        // A repeated item counts once, by its latest event.
        if (other === slot || seen[2 * other + 1] === visit + 1) continue;
        seen[2 * other + 1] = visit + 1;
        const isNew = 1 - stale * (1 - freshness[at]);
        if (isNew === 0 || (isOrdered && Math.abs(own - at) > MAX_STEPS)) continue;
        if (seen[2 * other] === 0) {
          found[count] = other;
          seen[2 * other] = ++count;
        }
        const cell = 4 * (seen[2 * other] - 1);
        const share = isOrdered ? transitionWeight(own - at) : spread;
        const amount = isNew * share * Math.sqrt(level * levels[at]);
        totals[cell] += amount;
        totals[cell + 1] += isOrdered ? (at < own ? amount : 0) : amount * share;
        totals[cell + 2]++;
        totals[cell + 3] += stride;
      }
    }
    for (let visit = first; visit < visits.ends[item]; visit++) {
      for (let at = offsets[places[visit]]; at < offsets[places[visit] + 1]; at++) {
        if (2 * slots[at] >= seen.length) continue;
        seen[2 * slots[at]] = 0;
        seen[2 * slots[at] + 1] = 0;
      }
    }
    return this.scaled(isOrdered ? transitionScale : cooccurrenceScale, slot, count);
  }

  /** Takes the first `count` of `met` and their `sums`. */
  private scaled(scale: PairScale, slot: number, count: number): FreshRow {
    const { growth } = this.live;
    const rows = integers(count);
    const values = floats(count);
    const second = floats(count);
    const found = met;
    const totals = sums;
    const from = scale.from(growth.degreeOf(slot));
    const degrees = growth.degreesOf(found, count);
    for (let at = 0; at < count; at++) {
      const users = totals[4 * at + 2];
      // A pair that was met once may be chance, so the first user stands for no others.
      const stride = users === 1 ? 1 : 1 + (totals[4 * at + 3] / users - 1) * (1 - 1 / users);
      const factor = stride * from * scale.to(degrees[at]);
      rows[at] = found[at];
      values[at] = totals[4 * at] * factor;
      second[at] = totals[4 * at + 1] * factor;
    }
    totals.fill(0, 0, 4 * count);
    return { rows, values, second };
  }
}

/** The items of a history that are walked from: the latest, or with no times those that joined the graph last. */
export const walkedFrom = ({ times }: Events, slots: Int32Array): Int32Array =>
  times ? slots.subarray(0, WALK.items) : slots.subarray(-WALK.items);
