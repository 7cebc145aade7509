/**
 * What the events since training add to an item's rows of the pair tables. It is found by a walk from the item to its
 * users and on to their latest items: exact for an item with few users, and otherwise estimated from a sample of them.
 */
import { LRUCache } from "lru-cache";
import { concatenate } from "../../../core/arrays.js";
import { reversed } from "../../../gnn/towers/metapaths.js";
import type { GraphView } from "../../../sampling/graph-view.js";
import type { Behaviors } from "../behaviors.js";
import type { Catalogue } from "../catalogue.js";
import { SparseSum } from "../channels/sparse-scores.js";
import type { Events } from "../events.js";
import { readEdges, readHistories } from "../histories.js";
import type { ItemCounts } from "./item-counts.js";
import { degreeNow, type LiveCounts } from "./live-counts.js";
import {
  cooccurrenceScale,
  MAX_STEPS,
  type PairKind,
  type PairTable,
  transitionScale,
  transitionWeight,
} from "./pairs.js";

/** For each slot, tables of one row. */
export type FreshRows = ReadonlyMap<number, Record<PairKind, Required<PairTable>>>;

/** How many of a basket's items are walked from, how many users each has in each behaviour, and how many items those have. */
export const WALK = { items: 4, users: 24, history: 24 };
const CACHED_ITEMS = 50_000;

interface Neighbor {
  events: Events;
  slots: Int32Array;
  /** The share of each event that is new. */
  freshness: Float32Array;
  degree: number;
}

/** One of an item's users, who stands for `stride` of them. */
interface Visit {
  user: number;
  level: number;
  freshness: number;
  stride: number;
}

export class FreshPairs {
  private readonly cache = new LRUCache<number, Record<PairKind, Required<PairTable>>>({ max: CACHED_ITEMS });
  private version = -1;
  private readonly sums = Array.from({ length: 4 }, () => new SparseSum());

  constructor(
    private readonly view: GraphView,
    private readonly behaviors: Behaviors,
    private readonly catalogue: Catalogue,
    private readonly counts: ItemCounts,
    private readonly live: LiveCounts,
  ) {}

  /** Nothing, where no event is new. */
  async rowsOf(slots: Int32Array): Promise<FreshRows | undefined> {
    const { cache, live } = this;
    if (live.totals.fresh === 0) return undefined;
    const { version } = live;
    if (version !== this.version) cache.clear();
    this.version = version;
    const rows = new Map([...new Set(slots)].map((slot) => [slot, cache.get(slot)]));
    const absent = Int32Array.from(rows.keys()).filter((slot) => !rows.get(slot));
    if (absent.length === 0) return rows as FreshRows;
    const visits = await this.visitsOf(absent);
    const neighbors = await this.neighborsOf(Int32Array.from(new Set(visits.flat().map(({ user }) => user))));
    for (const [at, slot] of absent.entries()) {
      const pair = (kind: PairKind): Required<PairTable> => this.count(kind, slot, visits[at], neighbors);
      const found = { cooccurrence: pair("cooccurrence"), transitions: pair("transitions") };
      rows.set(slot, found);
      if (live.version === version) cache.set(slot, found);
    }
    return rows as FreshRows;
  }

  /** An event that has no time, or came late, is new with the chance that its item's growth gives. */
  private freshnessOf(slot: number, time = Number.NEGATIVE_INFINITY): number {
    if (time >= this.counts.horizon) return 1;
    const growth = this.live.growth.get(slot);
    if (!growth?.undated) return 0;
    return growth.undated / (degreeNow(this.counts, this.live, slot) - growth.fresh + growth.undated);
  }

  private async visitsOf(slots: Int32Array): Promise<Visit[][]> {
    const items = this.catalogue.itemsOf(slots);
    const visits = Array.from(slots, () => new Map<number, Visit>());
    for (const { step, level } of this.behaviors.all) {
      const back = reversed(step);
      const [degrees, { offsets, values, weights, times }] = await Promise.all([
        this.view.samplerOf(back).degrees(items),
        readEdges(this.view, back, items, {}, WALK.users, "uniform"),
      ]);
      for (const [row, slot] of slots.entries()) {
        const stride = degrees[row] / (offsets[row + 1] - offsets[row]);
        for (let at = offsets[row]; at < offsets[row + 1]; at++)
          if (weights?.[at] !== 0 && !visits[row].has(values[at]))
            visits[row].set(values[at], {
              user: values[at],
              level,
              stride,
              freshness: this.freshnessOf(slot, times?.[at]),
            });
      }
    }
    return visits.map((each) => [...each.values()]);
  }

  private async neighborsOf(users: Int32Array): Promise<Map<number, Neighbor>> {
    const { view, behaviors } = this;
    const [histories, ...degrees] = await Promise.all([
      readHistories(view, behaviors, users, {}, WALK.history),
      ...behaviors.all.map(({ step }) => view.samplerOf(step).degrees(users)),
    ]);
    return new Map(
      histories.map(({ events }, row) => {
        const slots = this.catalogue.slotsOf(events.items);
        const freshness = new Float32Array(slots.length);
        for (let at = 0; at < slots.length; at++) freshness[at] = this.freshnessOf(slots[at], events.times?.[at]);
        const isWhole = degrees.every((each) => each[row] <= WALK.history);
        const degree = isWhole ? slots.length : degrees.reduce((total, each) => total + each[row], 0);
        return [users[row], { events, slots, freshness, degree }];
      }),
    );
  }

  private count(kind: PairKind, slot: number, visits: Visit[], neighbors: Map<number, Neighbor>): Required<PairTable> {
    const [first, second, hits, strides] = this.sums;
    for (const visit of visits) {
      const { events, slots, freshness, degree } = neighbors.get(visit.user) as Neighbor;
      const place = slots.indexOf(slot);
      if (kind === "transitions" && (place < 0 || !events.times)) continue;
      // With times, the items that were not read are old. Without, they are like those that were.
      const unread = events.times ? 1 : degree / slots.length;
      for (let at = 0; at < slots.length; at++) {
        const isNew = 1 - (1 - visit.freshness) * (1 - freshness[at]);
        if (isNew === 0 || slots[at] === slot || slots.indexOf(slots[at]) < at) continue;
        if (kind === "transitions" && Math.abs(place - at) > MAX_STEPS) continue;
        const share = kind === "transitions" ? transitionWeight(place - at) : 1 / Math.sqrt(degree);
        const amount = isNew * share * Math.sqrt(visit.level * events.levels[at]);
        first.add(slots[at], amount);
        second.add(slots[at], kind === "transitions" ? amount * Number(at < place) : amount * share);
        hits.add(slots[at], 1);
        strides.add(slots[at], visit.stride * unread);
      }
    }
    const { slots: rows, values } = first.take();
    const [others, met, stood] = [second, hits, strides].map((sum) => sum.take().of(rows));
    const scale = kind === "transitions" ? transitionScale : cooccurrenceScale;
    const degree = degreeNow(this.counts, this.live, slot);
    for (let at = 0; at < rows.length; at++) {
      // A pair that was met once may be chance, so the first user stands for no others.
      const stride = 1 + (stood[at] / met[at] - 1) * (1 - 1 / met[at]);
      const factor = stride * scale.from(degree) * scale.to(degreeNow(this.counts, this.live, rows[at]));
      values[at] *= factor;
      others[at] *= factor;
    }
    return { offsets: Int32Array.of(0, rows.length), rows, values, second: others };
  }
}

/** The items of a history that are walked from: the latest, or with no times those that joined the graph last. */
export const walkedFrom = ({ times }: Events, slots: Int32Array): Int32Array =>
  times ? slots.subarray(0, WALK.items) : concatenate([slots.subarray(-WALK.items)]);
