/** From some items to those that a pair table puts near them. */
import { grown } from "../../../core/arrays.js";
import { integers } from "../../../core/slabs.js";
import type { FreshRows } from "../counts/fresh-pairs.js";
import type { PairKind, PairTable } from "../counts/pairs.js";
import { placesOf } from "./places.js";
import { type SparseScores, SparseSum } from "./sparse-scores.js";

export interface Basket {
  slots: Int32Array;
  weights: Float32Array;
}

/** The part of a table that one of a basket's items has. */
export interface PairRow {
  table: Omit<PairTable, "offsets">;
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
  for (let place = 0; place < slots.length; place++) {
    const slot = slots[place];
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
  for (const { table, start, end, weight } of rows) sum.addRun(table.rows, table.values, start, end, weight);
  return sum.take();
}

/** The entries of some rows that are about some slots. Those of row r end at `ends[r]`. */
export interface Hits {
  ends: Int32Array;
  /** For each: its index in its row's table, and its slot's place. */
  entries: Int32Array;
  places: Int32Array;
}

let entries = new Int32Array(0);
let found = new Int32Array(0);
let last: { rows: readonly PairRow[]; slots: Int32Array; hits: Hits } | undefined;

/** They hold until the next call for other rows or slots. Two channels read those of one slate. */
export function hitsOf(rows: readonly PairRow[], slots: Int32Array): Hits {
  if (last?.rows === rows && last.slots === slots) return last.hits;
  const most = rows.reduce((total, { start, end }) => total + end - start, 1);
  entries = grown(entries, most);
  found = grown(found, most);
  const hits = { ends: integers(rows.length), entries, places: found };
  const table = placesOf(slots);
  for (let row = 0, count = 0; row < rows.length; row++) {
    const { entries, places } = hits;
    const { start, end } = rows[row];
    const others = rows[row].table.rows;
    for (let at = start; at < end; at++) {
      const place = others[at] < table.length ? table[others[at]] : 0;
      // With no branch, since there is no telling which are hits.
      entries[count] = at;
      places[count] = place - 1;
      count += (0 - place) >>> 31;
    }
    hits.ends[row] = count;
  }
  last = { rows, slots, hits };
  return hits;
}
