/** Sums over some rows of pair tables, by item: in ../native/pair-sums.cc, or where the addon was not built, in plain loops. */
import { requireAddon } from "../../../core/addon.js";
import { floats, integers } from "../../../core/slabs.js";
import { nowOrOn, type Tape } from "../../../core/tape.js";
import { placesOf } from "./places.js";
import { SparseScores, SparseSum } from "./sparse-scores.js";

/** An entry has a `value` and a `second`. Each sum takes one term of it, times its row's factor for that sum. */
export type Terms<T> = [value: T, value2: T, value3: T, square: T, one: T, second: T, second2: T];
export const TERMS = 7;

/** Rows of one table. Each has its start and its end in `spans`, and `TERMS` of `factors`. */
export type PairRows = readonly [
  slots: Int32Array,
  values: Float32Array,
  second: Float32Array,
  spans: Int32Array,
  factors: Float32Array,
];

/** Outputs start as zeros. */
interface PairKernels {
  /** The first sum, for each slot that it is above 0 for, in the order in which they are met. Returns how many. */
  sumPairs(parts: readonly PairRows[], slots: Int32Array, totals: Float32Array): number;
  /** `out` is [TERMS, wanted], which are distinct. */
  sumPairTerms(parts: readonly PairRows[], wanted: Int32Array, out: Float32Array): void;
}

const sum = new SparseSum();

export const portablePairKernels: PairKernels = {
  sumPairs(parts, slots, totals) {
    for (const [others, values, , spans, factors] of parts)
      for (let row = 0; 2 * row < spans.length; row++)
        for (let at = spans[2 * row]; at < spans[2 * row + 1]; at++)
          sum.add(others[at], factors[TERMS * row] * values[at]);
    const found = sum.take();
    slots.set(found.slots);
    totals.set(found.values);
    return found.slots.length;
  },
  sumPairTerms(parts, wanted, out) {
    const places = placesOf(wanted);
    for (const [others, values, second, spans, factors] of parts) {
      for (let row = 0; 2 * row < spans.length; row++) {
        for (let at = spans[2 * row]; at < spans[2 * row + 1]; at++) {
          if (!places[others[at]]) continue;
          const terms = [values[at], values[at], values[at], values[at] ** 2, 1, second[at], second[at]];
          for (let term = 0; term < TERMS; term++)
            out[term * wanted.length + places[others[at]] - 1] += factors[TERMS * row + term] * terms[term];
        }
      }
    }
  },
};

const kernels = requireAddon<PairKernels>() ?? portablePairKernels;

/** The first sum, for every item. */
export function sumPairs(parts: readonly PairRows[]): SparseScores {
  let entries = 0;
  for (const [, , , spans] of parts) for (let at = 0; at < spans.length; at += 2) entries += spans[at + 1] - spans[at];
  const slots = integers(entries);
  const totals = floats(entries);
  const count = kernels.sumPairs(parts, slots, totals);
  return new SparseScores(slots.subarray(0, count), totals.subarray(0, count));
}

/** Every sum, for some items. With a tape, they are there once it has run. */
export function sumPairTerms(parts: readonly PairRows[], slots: Int32Array, tape?: Tape): Terms<Float32Array> {
  const { length } = slots;
  const out = floats(TERMS * length);
  nowOrOn(tape, kernels, (each) => each.sumPairTerms(parts, slots, out));
  const columns: Float32Array[] = [];
  for (let term = 0; term < TERMS; term++) columns.push(out.subarray(term * length, (term + 1) * length));
  return columns as Terms<Float32Array>;
}
