import { grown } from "../../../core/arrays.js";
import { select } from "../../../core/selection.js";
import { floats, integers } from "../../../core/slabs.js";
import { placesOf } from "./places.js";

/** The `count` of `slots` that have the largest `values`, the best first. */
export function bestOf(slots: Int32Array, values: Float32Array | Float64Array, count: number): Int32Array {
  const places = select(values, count);
  const best = integers(places.length);
  for (let at = 0; at < best.length; at++) best[at] = slots[places[at]];
  return best;
}

/** Scores for a few items, and 0 for the rest. */
export class SparseScores {
  private best?: Int32Array;

  constructor(
    readonly slots: Int32Array,
    readonly values: Float32Array,
  ) {}

  /** Where a longer list will be wanted next, `least` is its length, so that the scores are sorted once. */
  top(count: number, among?: { mask: Uint8Array }, least = 0): Int32Array {
    if (among) return this.within(among.mask).top(count);
    if (!this.best || this.best.length < Math.min(count, this.slots.length))
      this.best = bestOf(this.slots, this.values, Math.max(count, least));
    return this.best.subarray(0, count);
  }

  /** `wanted` are distinct. */
  of(wanted: Int32Array): Float32Array {
    const { slots, values } = this;
    const found = floats(wanted.length);
    const places = placesOf(wanted);
    for (let at = 0; at < slots.length; at++) {
      const place = slots[at] < places.length ? places[slots[at]] : 0;
      if (place > 0) found[place - 1] = values[at];
    }
    return found;
  }

  /** Divides the scores by the best of them, and returns that. */
  normalize(): number {
    const { values } = this;
    let best = 0;
    for (let at = 0; at < values.length; at++) if (values[at] > best) best = values[at];
    for (let at = 0; at < values.length; at++) values[at] /= best;
    return best;
  }

  private within(mask: Uint8Array): SparseScores {
    const slots = integers(this.slots.length);
    const values = floats(slots.length);
    let count = 0;
    for (let at = 0; at < slots.length; at++) {
      const slot = this.slots[at];
      if (slot >= mask.length || mask[slot] === 0) continue;
      slots[count] = slot;
      values[count++] = this.values[at];
    }
    return new SparseScores(slots.subarray(0, count), values.subarray(0, count));
  }
}

/** Less than this would be lost in a total of 0, which stands for an item that has not been touched. */
const LEAST_AMOUNT = 1e-30;

/** Adds up scores by item, in time that follows the items touched rather than the catalogue. */
export class SparseSum {
  private totals = new Float32Array(0);
  private touched = new Int32Array(0);
  private count = 0;

  add(slot: number, amount: number): void {
    if (!(amount > LEAST_AMOUNT)) return;
    if (slot >= this.totals.length) this.reserve(slot);
    if (this.totals[slot] === 0) this.touched[this.count++] = slot;
    this.totals[slot] += amount;
  }

  /** The totals, in the order in which they were first touched. The sum starts again. */
  take(): SparseScores {
    const { totals, touched } = this;
    const slots = integers(this.count);
    const values = floats(slots.length);
    for (let at = 0; at < slots.length; at++) {
      const slot = touched[at];
      slots[at] = slot;
      values[at] = totals[slot];
      totals[slot] = 0;
    }
    this.count = 0;
    return new SparseScores(slots, values);
  }

  private reserve(slot: number): void {
    this.totals = grown(this.totals, slot + 1);
    this.touched = grown(this.touched, this.totals.length);
  }
}
