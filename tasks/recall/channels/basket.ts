/** From some items to their rows of a pair table. */
import { floats, integers } from "../../../core/slabs.js";
import type { FreshRows } from "../counts/fresh-pairs.js";
import type { PairKind, PairTable } from "../counts/pairs.js";
import { type PairRows, TERMS, type Terms } from "./pair-sums.js";

export interface Basket {
  slots: Int32Array;
  weights: Float32Array;
}

/** For the row of the item at `place` in the basket. */
type FactorsOf = (place: number, weight: number, isFresh: boolean) => Terms<number>;

/** Each item's trained row, and any of its `fresh` rows, whose weights are multiplied by `stride`. */
export function rowsOf(
  { offsets, rows, values, second = values }: PairTable,
  { slots, weights }: Basket,
  kind: PairKind,
  factorsOf: FactorsOf,
  fresh?: { rows: FreshRows; slots: Int32Array; stride(slot: number): number },
): PairRows[] {
  const spans = integers(2 * slots.length);
  const factors = floats(TERMS * slots.length);
  const parts: PairRows[] = [[rows, values, second, spans, factors]];
  // In a loop of their own, many reads of the offsets wait for memory together.
  for (let place = 0; place < slots.length; place++) {
    const slot = slots[place];
    if (slot + 1 >= offsets.length) continue;
    spans[2 * place] = offsets[slot];
    spans[2 * place + 1] = offsets[slot + 1];
  }
  for (let place = 0; place < slots.length; place++) {
    const slot = slots[place];
    factors.set(factorsOf(place, weights[place], false), TERMS * place);
    const added = fresh?.slots.includes(slot) ? fresh.rows.get(slot)?.[kind] : undefined;
    if (!added || !fresh) continue;
    const span = integers(2).fill(added.rows.length, 1);
    const own = floats(TERMS);
    own.set(factorsOf(place, weights[place] * fresh.stride(slot), true));
    parts.push([added.rows, added.values, added.second, span, own]);
  }
  return parts;
}
