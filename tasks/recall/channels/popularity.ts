import { concatenate, countBelow, largest } from "../../../core/arrays.js";
import { select } from "../../../core/selection.js";
import { floats, integers } from "../../../core/slabs.js";
import type { Catalogue } from "../catalogue.js";
import { FRESH, type GrowthTable, KEPT, RECENT } from "../counts/growth.js";
import type { Decayed } from "../counts/item-counts.js";
import { gathered, logged } from "../kernels.js";
import type { Among, Channel, ChannelScores, Signal } from "./channel.js";
import { bestOf } from "./sparse-scores.js";

const SIGNALS = {
  popularity: [{ name: "popularity", prior: 0.1 }],
  // The other channels know an item's popularity as it was in training, where nothing has risen yet. So the weight of a
  // rise cannot be learned, and is nearly that of a prior in Bayes' rule.
  trending: [
    { name: "trending", prior: 0.2 },
    { name: "trending.rise", prior: 0.7, least: 0.68 },
  ],
} satisfies Record<string, Signal[]>;
/** Added to both counts of a rise, so that a few events are not one. */
const CHANCE = 5;

/** What is left of an event after `later` more, and the mean of that over those later events. */
function decay(later: number, halfLife = Number.POSITIVE_INFINITY): { left: number; mean: number } {
  const exponent = (Math.LN2 * later) / halfLife;
  return { left: Math.exp(-exponent), mean: exponent > 0 ? -Math.expm1(-exponent) / exponent : 1 };
}

/** What an event counts for. They come in three layers, each fading the ones before. */
interface Weights {
  trained: number;
  later: number;
  recent: number;
}

/**
 * The items that may be among the best. With `weights`, no other scored above `bound`; so with other weights, none scores
 * above that times the most that any weight has risen by. An update so costs a look at these, not at the catalogue.
 */
interface Shortlist {
  /** In ascending order. */
  slots: Int32Array;
  weights: Weights;
  bound: number;
  /** It has heard of the changes up to this position of the growth table. */
  position: number;
  /** The size of the catalogue then, and the best of it. */
  itemCount: number;
  best: Int32Array;
}

/** The bound of a shortlist that has every item. */
const WHOLE = -1;
const LEAST_LIST = 128;

/** Items by a decayed count of their users, and then by their slots. It ranks the whole catalogue, so it can fill any list. */
export class PopularityChannel implements Channel {
  readonly signals: Signal[];
  /** The first rows by their counts in training. */
  private order: Int32Array = new Int32Array(0);
  /** By the length of their `best`: for all items, and for those of each filter. */
  private readonly shortlists = new WeakMap<object, Map<number, Shortlist>>();
  private readonly scores: ChannelScores = {
    top: (count, among) => this.top(count, among),
    of: (slots) => this.scoresOf(slots, gathered(this.decayed.counts, slots), this.weights, floats(slots.length)),
    signals: (slots, tape) => {
      const counts = gathered(this.decayed.counts, slots, 0, tape);
      return () => this.signalsOf(slots, counts);
    },
  };

  constructor(
    name: keyof typeof SIGNALS,
    private readonly decayed: Decayed,
    private readonly catalogue: Catalogue,
    private readonly growth: GrowthTable,
  ) {
    this.signals = SIGNALS[name];
  }

  async ask(): Promise<() => ChannelScores> {
    return () => this.scores;
  }

  private get weights(): Weights {
    const { fresh, recent } = this.growth.totals;
    const last = decay(recent, this.decayed.halfLife);
    const middle = decay(fresh - recent, this.decayed.halfLife);
    // Where the trained counts have all but faded, they still order the items that have no others.
    return { trained: Math.max(1e-20, last.left * middle.left), later: last.left * middle.mean, recent: last.mean };
  }

  /** `counts` are the slots' in training. */
  private scoresOf<Scores extends Float32Array | Float64Array>(
    slots: Int32Array,
    counts: Float32Array,
    { trained, later, recent }: Weights,
    scores: Scores,
  ): Scores {
    const { growth } = this;
    const { cells } = growth;
    const rows = integers(slots.length);
    for (let at = 0; at < slots.length; at++) rows[at] = growth.rowOf(slots[at]);
    for (let at = 0; at < slots.length; at++) {
      const row = rows[at];
      const latest = cells[row + RECENT];
      scores[at] = trained * counts[at] * cells[row + KEPT] + (cells[row + FRESH] - latest) * later + latest * recent;
    }
    return scores;
  }

  private ranksOf(slots: Int32Array, weights: Weights): Float64Array {
    return this.scoresOf(slots, gathered(this.decayed.counts, slots), weights, new Float64Array(slots.length));
  }

  private signalsOf(slots: Int32Array, counts: Float32Array): Float32Array[] {
    const scores = this.scoresOf(slots, counts, this.weights, floats(slots.length));
    if (this.signals.length === 1) return [logged(scores, 1)];
    if (this.growth.size === 0) return [logged(scores, 1), floats(slots.length)];
    const rises = floats(slots.length);
    for (let at = 0; at < rises.length; at++) rises[at] = (scores[at] + CHANCE) / (counts[at] + CHANCE);
    return [logged(scores, 1), logged(rises, 0)];
  }

  private top(count: number, among?: Among): Int32Array {
    const length = Math.max(LEAST_LIST, 2 ** Math.ceil(Math.log2(count)));
    const key = among?.slots ?? this;
    const lists = this.shortlists.get(key) ?? new Map<number, Shortlist>();
    let list = lists.get(length);
    if (!list || !this.renew(list, length, among)) {
      list = this.shortlist(length, among);
      this.shortlists.set(key, lists.set(length, list));
    }
    return list.best.subarray(0, count);
  }

  /** Brings a shortlist up to date. Returns whether it is sure to have the best `length`. */
  private renew(list: Shortlist, length: number, among?: Among): boolean {
    const { growth } = this;
    const { bound, weights: old } = list;
    if (bound <= 0 && list.itemCount !== this.catalogue.count) return false;
    if (list.position === growth.position) return true;
    const changed = growth.changedSince(list.position);
    if (!changed) return false;
    const open = Int32Array.from(changed).filter((slot) => !among || among.mask[slot] === 1);
    const ranks = this.ranksOf(open, old);
    const risen = open.filter((slot, at) => ranks[at] > bound && list.slots[countBelow(list.slots, slot)] !== slot);
    if (risen.length > 0) list.slots = concatenate([list.slots, [...new Set(risen)]]).sort();
    const { weights } = this;
    const best = bestOf(list.slots, this.ranksOf(list.slots, weights), length);
    // A weight that has faded to 0, and stays there, has not risen.
    const rise = Math.max(weights.trained / old.trained, weights.later / old.later || 0, weights.recent / old.recent);
    const [least] = this.ranksOf(best.subarray(-1), weights);
    if (list.slots.length > 8 * length || (bound !== WHOLE && !(least > bound * rise * (1 + 1e-9)))) return false;
    list.best = best;
    list.position = growth.position;
    return true;
  }

  private shortlist(length: number, among?: Among): Shortlist {
    const { growth, weights } = this;
    const size = 2 * length;
    const contenders = among?.slots ?? this.contenders(size);
    const ranks = this.ranksOf(contenders, weights);
    const bound = contenders.length < size ? WHOLE : ranks[select(ranks, size)[size - 1]];
    const kept: number[] = [];
    for (let at = 0; at < ranks.length; at++) if (ranks[at] >= bound) kept.push(contenders[at]);
    const slots = Int32Array.from(kept).sort();
    const best = bestOf(slots, this.ranksOf(slots, weights), length);
    return { slots, weights, bound, best, position: growth.position, itemCount: this.catalogue.count };
  }

  /** The items whose counts have changed, and the first `size` of the others. */
  private contenders(size: number): Int32Array {
    const { growth, catalogue } = this;
    const { counts } = this.decayed;
    const others = new Int32Array(size);
    let count = 0;
    for (let at = 0; at < counts.length && count < size; at++) {
      if (at === this.order.length) this.order = largest(counts, Math.max(4 * at, 2 * size));
      if (!growth.has(this.order[at])) others[count++] = this.order[at];
    }
    if (count === size) return concatenate([growth.slots(), others]);
    const newcomers = catalogue.slotsOf(catalogue.newcomers()).filter((slot) => !growth.has(slot));
    return concatenate([growth.slots(), others.subarray(0, count), newcomers]);
  }
}
