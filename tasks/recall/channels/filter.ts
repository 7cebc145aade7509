/**
 * GF-CF (Shen et al., 2021): a linear graph filter plus a share of an ideal low-pass one,
 * s = r·(NᵀN + α·D^-½ V Vᵀ D^½), where N is the normalised user–item matrix and V its top singular vectors.
 * It ranks the items that co-occur with the user's, so its cost does not grow with the catalogue.
 *
 * V has room for a few hundred tastes, and a large catalogue has thousands. A second hop through the co-occurring items
 * smooths as V does, at any size, so the blend gets that too.
 */

import { lengthOf, sum } from "../../../core/arrays.js";
import { floats, integers } from "../../../core/slabs.js";
import type { Tape } from "../../../core/tape.js";
import type { Matrix } from "../../../tensor/matrix.js";
import { PARTS } from "../counts/basis.js";
import type { ItemCounts } from "../counts/item-counts.js";
import { bandProducts, gathered, rooted, weightedRows } from "../kernels.js";
import { type Asked, type Channel, type ChannelScores, filled, type Screen } from "./channel.js";
import { type CooccurrenceChannel, type Neighborhood, POOL } from "./cooccurrence.js";
import { bestOf } from "./sparse-scores.js";

const LOW_PASS = 0.3;
/** The blend also sees the filter cut off at these shares of its rank. */
const BANDS = [1 / 16, 1 / 4, 1];
/** The second hop leads from this many of the nearest items. */
const RELAYS = 40;

interface Parts {
  linear: Float32Array;
  /** The part of that which comes from new events. */
  fresh: Float32Array;
  bands: Float32Array[];
}

export class FilterChannel implements Channel {
  readonly signals = [
    { name: "filter", prior: 1 },
    { name: "filter.linear", isFree: true },
    ...BANDS.map((_, at) => ({ name: `filter.band${at}`, isFree: true })),
    { name: "filter.reach", isFree: true },
    { name: "filter.best", isFree: true },
    { name: "filter.second", isFree: true },
    { name: "filter.relays", isFree: true },
  ];
  /** For each item, how much of it the basis holds, beside what its number of users would give; or 0 until it is asked for. */
  private readonly reach: Float32Array;
  /** The columns of the basis at which the bands end. */
  private readonly ends: Int32Array;

  constructor(
    private readonly basis: Matrix,
    private readonly counts: ItemCounts,
    private readonly cooccurrence: CooccurrenceChannel,
  ) {
    this.reach = new Float32Array(counts.degrees.length);
    const parts = basis.columns % PARTS === 0 ? PARTS : 1;
    this.ends = Int32Array.from(BANDS, (share) => (Math.ceil(share * parts) * basis.columns) / parts);
  }

  async ask(asked: Asked): Promise<(row: number) => ChannelScores> {
    return (row) => this.scoresOf(this.cooccurrence.neighborhoodOf(asked.askers[row], asked.fresh));
  }

  private scoresOf(neighborhood: Neighborhood): ChannelScores {
    const { near } = neighborhood;
    const query = this.queryOf(neighborhood);
    const pool = near.top(POOL);
    const first = this.partsOf(neighborhood, query, pool);
    const relays = {
      slots: pool.subarray(0, RELAYS),
      weights: neighborhood.nearnessOf(pool).total.subarray(0, RELAYS),
    };
    // The basis knows nothing of new events. They get the ratio of smooth to linear that the trained ones have.
    const trained = sum(first.linear) - sum(first.fresh);
    const ratios = first.bands.map((band) => (trained > 1e-9 ? Math.max(0, sum(band)) / trained : 1));
    const pooled = joined(first, ratios);
    let best = 0;
    for (let at = 0; at < pooled.length; at++) best = Math.max(best, pooled[at]);
    const of = (slots: Int32Array): Float32Array => joined(this.partsOf(neighborhood, query, slots), ratios);
    const ranked = (slots: Int32Array, count: number): Int32Array => bestOf(slots, of(slots), count);
    const top = (count: number): Int32Array =>
      count <= POOL ? bestOf(pool, pooled, count) : ranked(near.top(count), count);
    /** The whole pool, since its order leaves out the second hop. Where too few of it are allowed, the best of the first depth that has enough. */
    const candidates = async (count: number, screen: Screen): Promise<Int32Array> => {
      const few = screen.among && near.top(count, screen.among);
      if (few && few.length < count) return ranked(await screen.allowed(few), count);
      for (let depth = Math.max(POOL, screen.depthFor(count)); ; depth *= 3) {
        const found = depth === POOL ? top(depth) : near.top(depth);
        const allowed = await screen.allowed(found);
        if (allowed.length < count && found.length === depth) continue;
        return depth === POOL ? allowed : ranked(allowed, count);
      }
    };
    const signals: ChannelScores["signals"] = (slots, tape) => {
      const parts = this.partsOf(neighborhood, query, slots, tape);
      const second = this.cooccurrence.meansOf(relays, slots, tape);
      return () => [
        ...[joined(parts, ratios), parts.linear, ...parts.bands].map((values) => rooted(values, best)),
        this.reachOf(slots),
        filled(slots, Math.log(best + 1e-4)),
        ...second.map((values) => rooted(values, 1)),
      ];
    };
    return { of, top, candidates, signals };
  }

  private reachOf(slots: Int32Array): Float32Array {
    const { reach, basis } = this;
    const { degrees } = this.counts;
    const found = gathered(reach, slots, Number.NaN);
    for (let at = 0; at < slots.length; at++) {
      if (found[at] !== 0) continue;
      const slot = slots[at];
      reach[slot] = degrees[slot] > 0 ? Math.log(1e-9 + lengthOf(basis.row(slot)) ** 2 / degrees[slot]) : Number.NaN;
      found[at] = reach[slot];
    }
    return found;
  }

  private queryOf({ basket }: Neighborhood): Float32Array {
    const { degrees } = this.counts;
    const rows = integers(basket.slots.length);
    const weights = floats(rows.length);
    for (let at = 0; at < rows.length; at++) {
      const slot = basket.slots[at];
      if (!(slot < degrees.length && degrees[slot] > 0)) continue;
      rows[at] = slot;
      weights[at] = basket.weights[at] / Math.sqrt(degrees[slot]);
    }
    return weightedRows(this.basis, rows, weights);
  }

  private partsOf({ nearnessOf }: Neighborhood, query: Float32Array, slots: Int32Array, tape?: Tape): Parts {
    const { degrees } = this.counts;
    const { length } = slots;
    const { linear, fresh } = nearnessOf(slots, tape);
    const trained = integers(length);
    for (let at = 0; at < length; at++) if (slots[at] < degrees.length) trained[at] = slots[at];
    const scales = rooted(gathered(degrees, slots, 0, tape), 1, tape);
    const products = bandProducts(query, this.basis, trained, scales, this.ends, tape);
    return { linear, fresh, bands: BANDS.map((_, band) => products.subarray(band * length, (band + 1) * length)) };
  }
}

function addScaled(totals: Float32Array, amounts: Float32Array, factor: number): void {
  for (let at = 0; at < totals.length; at++) totals[at] += factor * amounts[at];
}

/** The filter's scores. The bands gain their shares of the new events. */
function joined({ linear, fresh, bands }: Parts, ratios: readonly number[]): Float32Array {
  for (let at = 0; at < bands.length; at++) addScaled(bands[at], fresh, ratios[at]);
  const whole = bands[bands.length - 1];
  const scores = floats(linear.length);
  for (let place = 0; place < scores.length; place++) scores[place] = linear[place] + LOW_PASS * whole[place];
  return scores;
}
