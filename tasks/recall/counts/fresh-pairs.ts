/**
 * What the events since training add to an item's rows of the pair tables. It is found by a walk from the item to its
 * users and on to their latest items: exact for an item with few users, and otherwise estimated from a sample of them.
 */

import type { Relation } from "../../../core/schema.js";
import { floats, integers } from "../../../core/slabs.js";
import { reversed } from "../../../gnn/towers/metapaths.js";
import type { EdgeLists } from "../../../graph-store/edge-lists.js";
import { distinctOf } from "../../../graph-store/hop.js";
import type { GraphView } from "../../../sampling/graph-view.js";
import type { Behaviors } from "../behaviors.js";
import type { Catalogue } from "../catalogue.js";
import type { Events } from "../events.js";
import { readEdges, readEvents } from "../histories.js";
import { gathered } from "../kernels.js";
import { countFreshRows, type Neighbors, type Visits } from "./fresh-rows.js";
import type { ItemCounts } from "./item-counts.js";
import type { LiveCounts } from "./live-counts.js";
import { cooccurrenceScale, type PairKind, type PairScale, type PairTable, transitionScale } from "./pairs.js";

/** One row of a table. */
export type FreshRow = Required<Omit<PairTable, "offsets">>;
type Rows = Partial<Record<PairKind, FreshRow>>;
/** By slot. */
export type FreshRows = ReadonlyMap<number, Rows>;

/** How many of a basket's items are walked from, how many users each has in each behaviour, and how many items those have. */
export const WALK = { items: 4, users: 24, history: 24 };
/** Rows are kept for a batch job, once this many have been counted with no change between, up to so many of them. */
const CACHED_ITEMS = { after: 256, most: 50_000 };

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
    const { visits, users } = await this.visitsOf(Int32Array.from(absent));
    const neighbors = await this.neighborsOf(users);
    const together = countFreshRows(visits, neighbors, false);
    const inTurn = this.behaviors.target.edge.timed ? countFreshRows(visits, neighbors, true) : undefined;
    for (const [at, slot] of absent.entries()) {
      const cooccurrence = this.scaled(together, at, slot, cooccurrenceScale);
      const transitions = inTurn && this.scaled(inTurn, at, slot, transitionScale);
      rows.set(slot, { cooccurrence, transitions });
      if (live.version === version && ++this.counted > CACHED_ITEMS.after)
        cache.set(slot, { cooccurrence: copyOf(cooccurrence), transitions: copyOf(transitions) });
    }
    return rows;
  }

  /** An event that has no time, or came late, is new with the chance that its item's growth gives. */
  private freshnessOf(slots: Int32Array, times?: Float64Array): Float32Array {
    const chances = gathered(this.live.growth.chances, slots);
    for (let at = 0; times && at < chances.length; at++) if (times[at] >= this.counts.horizon) chances[at] = 1;
    return chances;
  }

  /** Whatever the view hides. */
  private async degreesOf(step: Relation, nodes: Int32Array, drawn: EdgeLists): Promise<Int32Array> {
    return drawn.degrees ?? this.view.samplerOf(step).degrees(nodes);
  }

  /** The visits name their users by places in `users`. */
  private async visitsOf(slots: Int32Array): Promise<{ visits: Visits; users: Int32Array }> {
    const { view, behaviors } = this;
    const items = this.catalogue.itemsOf(slots);
    const drawn = await Promise.all(
      behaviors.all.map(async ({ step }) => {
        const lists = await readEdges(view, reversed(step), items, {}, WALK.users, "uniform");
        return { ...lists, degrees: await this.degreesOf(reversed(step), items, lists) };
      }),
    );
    const most = drawn.reduce((total, { values }) => total + values.length, 0);
    const starts = integers(slots.length + 1);
    const users = integers(most);
    const levels = floats(most);
    const owners = integers(most);
    const moments = new Float64Array(most);
    const strides = floats(most);
    let count = 0;
    for (let row = 0; row < slots.length; starts[++row] = count) {
      for (const [kind, { offsets, values, weights, times, degrees }] of drawn.entries()) {
        for (let at = offsets[row]; at < offsets[row + 1]; at++) {
          let seen = starts[row];
          while (seen < count && users[seen] !== values[at]) seen++;
          if (seen < count || weights?.[at] === 0) continue;
          users[count] = values[at];
          levels[count] = behaviors.all[kind].level;
          owners[count] = slots[row];
          moments[count] = times ? times[at] : Number.NaN;
          strides[count++] = degrees[row] / (offsets[row + 1] - offsets[row]);
        }
      }
    }
    const { distinct, places } = distinctOf(users.subarray(0, count));
    const freshness = this.freshnessOf(owners.subarray(0, count), moments);
    const visits: Visits = [slots, starts, places, levels.subarray(0, count), freshness, strides.subarray(0, count)];
    return { visits, users: distinct };
  }

  private async neighborsOf(users: Int32Array): Promise<Neighbors> {
    const { view, behaviors } = this;
    const { events, lists } = await readEvents(view, behaviors, users, {}, WALK.history);
    const { offsets } = events;
    const stored = await Promise.all(behaviors.all.map(({ step }, kind) => this.degreesOf(step, users, lists[kind])));
    const degrees = integers(users.length);
    for (let row = 0; row < users.length; row++) {
      let total = 0;
      let isFull = false;
      let isLong = false;
      for (let kind = 0; kind < lists.length; kind++) {
        total += stored[kind][row];
        isFull ||= lists[kind].offsets[row + 1] - lists[kind].offsets[row] === WALK.history;
        isLong ||= stored[kind][row] > WALK.history;
      }
      degrees[row] = isFull && isLong ? total : offsets[row + 1] - offsets[row];
    }
    const slots = this.catalogue.slotsOf(events.items);
    const freshness = this.freshnessOf(slots, events.times);
    return [offsets, slots, events.levels, freshness, degrees, events.times !== undefined];
  }

  /** Scales the `row`th row in place. */
  private scaled(table: Required<PairTable>, row: number, slot: number, scale: PairScale): FreshRow {
    const { growth } = this.live;
    const start = table.offsets[row];
    const end = table.offsets[row + 1];
    const rows = table.rows.subarray(start, end);
    const values = table.values.subarray(start, end);
    const second = table.second.subarray(start, end);
    const from = scale.from(growth.degreeOf(slot));
    const degrees = gathered(growth.degrees, rows);
    for (let at = 0; at < rows.length; at++) {
      const factor = from * scale.to(degrees[at]);
      values[at] *= factor;
      second[at] *= factor;
    }
    return { rows, values, second };
  }
}

/** The items of a history that are walked from: the latest, or with no times those that joined the graph last. */
export const walkedFrom = ({ times }: Events, slots: Int32Array): Int32Array =>
  times ? slots.subarray(0, WALK.items) : slots.subarray(-WALK.items);
