/** From some items to those that a pair table puts near them. */
import type { FreshRows } from "../counts/fresh-pairs.js";
import type { PairKind, PairTable } from "../counts/pairs.js";
import { type SparseScores, SparseSum, withPlaces } from "./sparse-scores.js";

export interface Basket {
  slots: Int32Array;
  weights: Float32Array;
}

/** The part of a table that one of a basket's items has. */
export interface PairRow {
  table: PairTable;
  start: number;
  end: number;
  /** In the basket. */
  place: number;
  weight: number;
  isFresh: boolean;
}

const sum = new SparseSum();

/** Each item's trained row, and any of its `fresh` rows, whose weights are multiplied by `stride`. */
export function rowsOf(
  table: PairTable,
  { slots, weights }: Basket,
  kind: PairKind,
  fresh?: { rows: FreshRows; slots: Int32Array; stride(slot: number): number },
): PairRow[] {
  const rows: PairRow[] = [];
  for (const [place, slot] of slots.entries()) {
    const weight = weights[place];
    if (slot + 1 < table.offsets.length)
      rows.push({ table, start: table.offsets[slot], end: table.offsets[slot + 1], place, weight, isFresh: false });
    const added = fresh?.slots.includes(slot) ? fresh.rows.get(slot)?.[kind] : undefined;
    if (added && fresh)
      rows.push({
        table: added,
        start: 0,
        end: added.rows.length,
        place,
        weight: weight * fresh.stride(slot),
        isFresh: true,
      });
  }
  return rows;
}

export function sumRows(rows: readonly PairRow[]): SparseScores {
  for (const { table, start, end, weight } of rows) {
    const { rows: slots, values } = table;
    for (let at = start; at < end; at++) sum.add(slots[at], weight * values[at]);
  }
  return sum.take();
}

/** Calls `visit` for each entry of `rows` that is about one of `slots`, with its place among those. */
export function visitPairs(
  rows: readonly PairRow[],
  slots: Int32Array,
  visit: (place: number, row: PairRow, value: number, second: number) => void,
): void {
  withPlaces(slots, (places) => {
    for (const row of rows) {
      const { rows: others, values, second = values } = row.table;
      for (let at = row.start; at < row.end; at++) {
        const other = others[at];
        if (other < places.length && places[other] > 0) visit(places[other] - 1, row, values[at], second[at]);
      }
    }
  });
}
