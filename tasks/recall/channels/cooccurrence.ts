/** Users who have this also have that. */

import { sum } from "../../../core/arrays.js";
import { floats } from "../../../core/slabs.js";
import type { Tape } from "../../../core/tape.js";
import { type FreshRows, walkedFrom } from "../counts/fresh-pairs.js";
import type { ItemCounts } from "../counts/item-counts.js";
import type { PairTable } from "../counts/pairs.js";
import { logged, rooted } from "../kernels.js";
import { type Basket, rowsOf } from "./basket.js";
import { type Asked, type Asker, type Channel, type ChannelScores, filled, type Scores } from "./channel.js";
import { sumPairs, sumPairTerms, type Terms } from "./pair-sums.js";
import type { SparseScores } from "./sparse-scores.js";

const MAX_BASKET = 200;
/** The graph filter ranks this many co-occurring items at a time. */
export const POOL = 150;
/** A row's head is this many of its nearest items. */
const HEAD = 64;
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

/** For some items, sums over the basket of how near each is. */
export interface Nearness {
  total: Float32Array;
  /** Where a rare item of the basket counts for more; and where a late one does. */
  rare: Float32Array;
  latest: Float32Array;
  squares: Float32Array;
  /** How many rows have the item. */
  items: Float32Array;
  /** By the linear graph filter's count; and the part of that which comes from new events. */
  linear: Float32Array;
  fresh: Float32Array;
}

export interface Neighborhood {
  basket: Basket;
  /** Two channels ask for those of one slate, so neither may change them. With a tape, they are there once it has run. */
  nearnessOf(slots: Int32Array, tape?: Tape): Nearness;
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
    const isTimed = asker.history.times !== undefined;
    const factorsOf = (place: number, weight: number, isFresh: boolean): Terms<number> => [
      weight,
      weight * this.rarityOf(basket.slots[place]),
      isTimed ? weight * RECENCIES[place] : 0,
      weight * weight,
      1,
      weight,
      isFresh ? weight : 0,
    ];
    const rows = rowsOf(this.table, basket, "cooccurrence", factorsOf, added);
    const near = sumPairs(rows);
    let known: { slots: Int32Array; nearness: Nearness } | undefined;
    const nearnessOf = (slots: Int32Array, tape?: Tape): Nearness => {
      if (known?.slots === slots) return known.nearness;
      const [total, rare, latest, squares, items, linear, fresh] = sumPairTerms(rows, slots, tape);
      known = { slots, nearness: { total, rare, latest, squares, items, linear, fresh } };
      return known.nearness;
    };
    const neighborhood = { basket, nearnessOf, near, best: near.normalize() };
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
        signals: (slots, tape) => {
          const nearness = neighborhood.nearnessOf(slots, tape);
          return () => this.signalsOf(neighborhood, nearness, slots);
        },
      };
    };
  }

  async alike(slots: Int32Array, fresh?: FreshRows): Promise<Scores> {
    const basket = { slots, weights: filled(slots, 1) };
    const added = fresh && { rows: fresh, slots, stride: () => 1 };
    const near = sumPairs(rowsOf(this.table, basket, "cooccurrence", () => [1, 0, 0, 0, 0, 0, 0], added));
    near.normalize();
    return near;
  }

  /** For some items, means over the heads of the rows of a basket's items, by their weights: of how near each is, and of whether it is there. */
  meansOf(basket: Basket, slots: Int32Array, tape: Tape): [nearness: Float32Array, share: Float32Array] {
    const total = sum(basket.weights);
    const factorsOf = (_: number, weight: number): Terms<number> => [weight / total, 0, 0, 0, weight / total, 0, 0];
    const [[rows, values, , spans, factors]] = rowsOf(this.table, basket, "cooccurrence", factorsOf);
    for (let at = 0; at < spans.length; at += 2) spans[at + 1] = Math.min(spans[at + 1], spans[at] + HEAD);
    const [nearness, , , , share] = sumPairTerms([[rows, values, values, spans, factors]], slots, tape);
    return [nearness, share];
  }

  private rarityOf(slot: number): number {
    const { degrees } = this.counts;
    return 1 / Math.sqrt(1 + (slot < degrees.length ? degrees[slot] : 0));
  }

  private signalsOf({ basket, best }: Neighborhood, nearness: Nearness, slots: Int32Array): Float32Array[] {
    const { total, rare, latest, squares, items } = nearness;
    const shares = floats(slots.length);
    for (let at = 0; best > 0 && at < shares.length; at++) shares[at] = total[at] / best;
    const rarity = basket.slots.reduce((all, slot) => all + this.rarityOf(slot), 0) / basket.slots.length;
    return [
      logged(shares, 0.02),
      shares,
      rooted(rooted(squares, best * best), 1),
      rooted(items, basket.slots.length),
      rooted(rare, best * rarity),
      rooted(latest, best),
      filled(slots, Math.log(best + 1e-3)),
    ];
  }
}
