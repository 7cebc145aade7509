/** Users who have this also have that. */

import { floats } from "../../../core/slabs.js";
import { type FreshRows, walkedFrom } from "../counts/fresh-pairs.js";
import type { ItemCounts } from "../counts/item-counts.js";
import type { PairTable } from "../counts/pairs.js";
import { type Basket, hitsOf, type PairRow, rowsOf, sumRows } from "./basket.js";
import {
  type Asked,
  type Asker,
  type Channel,
  type ChannelScores,
  filled,
  logged,
  rooted,
  type Scores,
} from "./channel.js";
import type { SparseScores } from "./sparse-scores.js";

const MAX_BASKET = 200;
/** The graph filter ranks this many co-occurring items at a time. */
export const POOL = 150;
/** In a basket, an item counts for its edge's weight to this power. */
const WEIGHT_POWER = 0.2;
/** The few items that are walked from stand for at most this many times as many. */
const MAX_STRIDE = 8;
/** For the signal of the latest items, each counts for this much of the one after it. */
const RECENCY = 0.7;
const RECENCIES = Float32Array.from({ length: MAX_BASKET }, (_, at) => RECENCY ** at);

/** A user with no history starts from their friends' items. */
function basketOf({ history, slots, friends }: Asker): Basket {
  if (slots.length === 0 && friends) {
    const theirs = friends.top(MAX_BASKET);
    return { slots: theirs, weights: friends.of(theirs) };
  }
  const weights = floats(Math.min(slots.length, MAX_BASKET));
  for (let at = 0; at < weights.length; at++) {
    const weight = history.weights[at];
    weights[at] = (weight === 1 ? 1 : weight ** WEIGHT_POWER) * Math.sqrt(history.levels[at]);
  }
  return { slots: slots.subarray(0, MAX_BASKET), weights };
}

export interface Neighborhood {
  basket: Basket;
  rows: PairRow[];
  /** The best has the score 1. It counts even if it is gone, or scores would depend on whether the process had seen it go. */
  near: SparseScores;
  /** What they were divided by. */
  best: number;
}

export class CooccurrenceChannel implements Channel {
  readonly signals = [
    { name: "cooccurrence", prior: 0.3 },
    { name: "cooccurrence.share", prior: 0.5 },
    { name: "cooccurrence.peaks", isFree: true },
    { name: "cooccurrence.items", isFree: true },
    { name: "cooccurrence.rare", isFree: true },
    { name: "cooccurrence.latest" },
    { name: "cooccurrence.best", isFree: true },
  ];
  /** The graph filter asks next for the same user's. */
  private last?: { asker: Asker; neighborhood: Neighborhood };

  constructor(
    private readonly table: PairTable,
    private readonly counts: ItemCounts,
  ) {}

  neighborhoodOf(asker: Asker, fresh?: FreshRows): Neighborhood {
    if (this.last?.asker === asker) return this.last.neighborhood;
    const basket = basketOf(asker);
    const walked = walkedFrom(asker.history, asker.slots.subarray(0, MAX_BASKET));
    const stride = Math.min(MAX_STRIDE, basket.slots.length / walked.length);
    const added = fresh && {
      rows: fresh,
      slots: walked,
      stride: (slot: number) => (this.counts.degrees[slot] > 0 ? stride : 1),
    };
    const rows = rowsOf(this.table, basket, "cooccurrence", added);
    const near = sumRows(rows);
    const neighborhood = { basket, rows, near, best: near.normalize() };
    this.last = { asker, neighborhood };
    return neighborhood;
  }

  async ask(asked: Asked): Promise<(row: number) => ChannelScores> {
    return (row) => {
      const { askers, fresh } = asked;
      const neighborhood = this.neighborhoodOf(askers[row], fresh);
      const { near } = neighborhood;
      return {
        top: (count, among) => near.top(count, among, POOL),
        of: (slots) => near.of(slots),
        signals: (slots) => this.signalsOf(neighborhood, askers[row].history.times !== undefined, slots),
      };
    };
  }

  async alike(slots: Int32Array, fresh?: FreshRows): Promise<Scores> {
    const basket = { slots, weights: filled(slots, 1) };
    const near = sumRows(rowsOf(this.table, basket, "cooccurrence", fresh && { rows: fresh, slots, stride: () => 1 }));
    near.normalize();
    return near;
  }

  private signalsOf({ basket, rows, best }: Neighborhood, isTimed: boolean, slots: Int32Array): Float32Array[] {
    const { degrees } = this.counts;
    const shares = floats(slots.length);
    const squares = floats(slots.length);
    const items = floats(slots.length);
    const rare = floats(slots.length);
    const latest = floats(slots.length);
    const rarityOf = (slot: number): number => 1 / Math.sqrt(1 + (slot < degrees.length ? degrees[slot] : 0));
    const { ends, entries, places } = hitsOf(rows, slots);
    for (let row = 0, hit = 0; row < rows.length; row++) {
      const { table, weight, place: from } = rows[row];
      const { values } = table;
      const factor = weight / best;
      const rarity = rarityOf(basket.slots[from]);
      const recency = isTimed ? RECENCIES[from] : 0;
      for (const end = ends[row]; hit < end; hit++) {
        const place = places[hit];
        const amount = factor * values[entries[hit]];
        shares[place] += amount;
        squares[place] += amount * amount;
        items[place]++;
        rare[place] += amount * rarity;
        latest[place] += amount * recency;
      }
    }
    return [
      logged(shares, 0.02),
      shares,
      rooted(rooted(squares, 1), 1),
      rooted(items, basket.slots.length),
      rooted(rare, basket.slots.reduce((total, slot) => total + rarityOf(slot), 0) / basket.slots.length),
      rooted(latest, 1),
      filled(slots, Math.log(best + 1e-3)),
    ];
  }
}
