/** Counts pair tables, a range of items at a time. Workers take turns at the ranges. */
import { sum } from "../../../core/arrays.js";
import { largeArray, release } from "../../../core/large-arrays.js";
import { type Progress, silent } from "../../../core/progress.js";
import { SOLO, type Team } from "../../../training/distributed/team.js";
import { countedOf, countRows, type ItemLists, type PairLog } from "./pair-rows.js";
import type { PairKind, PairTable } from "./pairs.js";

/** An item keeps from `least` to `most` neighbours. A table has room for `entries`, or for `share` of a longer log's events. */
const NEIGHBORS = { most: 200, least: 20, entries: 20_000_000, share: 1 / 4 };
/** A table's offsets have 32 bits. */
const MAX_ENTRIES = 2 ** 31 - 1;
/** A range of items has about this many events to count, until there would be more than `most` passes for a worker. */
const RANGES = { events: 4_000_000, most: 16 };

/** How many neighbours each item keeps. Where there is no room for the most, it goes by the root of the item's events. */
export function neighborCounts(events: Float64Array, limits = NEIGHBORS, ceiling = MAX_ENTRIES): Uint8Array {
  const room = Math.min(ceiling, Math.max(limits.entries, limits.share * sum(events)));
  const most = Math.min(limits.most, events.length);
  const counts = new Uint8Array(events.length);
  const fits = (factor: number): boolean => {
    for (let item = 0; item < counts.length; item++)
      counts[item] = events[item] > 0 ? Math.min(most, Math.max(limits.least, factor * Math.sqrt(events[item]))) : 0;
    return sum(counts) <= room;
  };
  let factor = most;
  while (!fits(factor) && factor > 0.01) factor *= 0.9;
  return counts;
}

const emptyTable = (rows: number, entries: number): Required<PairTable> => ({
  offsets: new Int32Array(rows + 1),
  rows: largeArray(Int32Array, entries),
  values: largeArray(Float32Array, entries),
  second: largeArray(Float32Array, entries),
});

export const releaseTable = (table?: PairTable): void => release(table?.rows, table?.values, table?.second);

function filledPart({ offsets, rows, values, second }: Required<PairTable>): Required<PairTable> {
  const size = offsets[offsets.length - 1];
  return { offsets, rows: rows.subarray(0, size), values: values.subarray(0, size), second: second.subarray(0, size) };
}

/** Writes a piece from a row on, and frees it. The rows before it are written. */
function moveInto(table: Required<PairTable>, piece: Required<PairTable>, row: number): void {
  const start = table.offsets[row];
  for (let at = 1; at < piece.offsets.length; at++) table.offsets[row + at] = start + piece.offsets[at];
  for (const column of ["rows", "values", "second"] as const) table[column].set(piece[column], start);
  releaseTable(piece);
}

function pairLogOf(parts: readonly ItemLists[], degrees: Float32Array): PairLog {
  const starts = new Float64Array(degrees.length + 1);
  for (const { items } of parts) for (let at = 0; at < items.length; at++) starts[items[at] + 1]++;
  const keep = neighborCounts(starts.subarray(1));
  for (let item = 1; item < starts.length; item++) starts[item] += starts[item - 1];
  return { parts, starts, degrees, keep };
}

/** Ranges of items with about as many events to count, and as many ranges for each worker. */
function rangesOf(log: PairLog, workers: number): [start: number, end: number][] {
  const itemCount = log.keep.length;
  let total = 0;
  for (let item = 0; item < itemCount; item++) total += countedOf(log, item);
  const count = workers * Math.min(RANGES.most, Math.ceil(total / workers / RANGES.events));
  const ranges: [number, number][] = [];
  for (let start = 0, end = 1, counted = 0; end <= itemCount; end++) {
    counted += countedOf(log, end - 1);
    if (end < itemCount && !(counted > ((ranges.length + 1) * total) / count)) continue;
    ranges.push([start, end]);
    start = end;
  }
  return ranges;
}

/** A table for each of `kinds`. */
export async function countPairs(
  parts: readonly ItemLists[],
  degrees: Float32Array,
  kinds: readonly PairKind[],
  {
    team = SOLO,
    progress = silent,
    count = countRows,
  }: { team?: Team; progress?: Progress; count?: typeof countRows } = {},
): Promise<Required<PairTable>[]> {
  const log = pairLogOf(parts, degrees);
  const tables = kinds.map(() => emptyTable(degrees.length, sum(log.keep)));
  const piecesOf = async ([start, end]: [number, number]): Promise<Required<PairTable>[]> => {
    const pieces = kinds.map(() => emptyTable(end - start, sum(log.keep.subarray(start, end))));
    count(
      log,
      start,
      end,
      kinds.map((kind, at) => [kind, pieces[at]]),
    );
    return pieces.map(filledPart);
  };
  const turns = team.map(([start]) => `counting pairs from ${start}`, rangesOf(log, team.size), piecesOf);
  for await (const [[start, end], pieces] of turns) {
    for (const [kind, piece] of pieces.entries()) moveInto(tables[kind], piece, start);
    progress.step("Counting pairs", end, degrees.length);
  }
  return tables.map(filledPart);
}
