/**
 * Counts pair tables, an item at a time. A pass over the log finds the events of a range of items, and each event then
 * leads to its user's other items. Workers take turns at the ranges.
 */
import { largest, sum } from "../../../core/arrays.js";
import { largeArray, release } from "../../../core/large-arrays.js";
import { type Progress, silent } from "../../../core/progress.js";
import { SOLO, type Team } from "../../../training/distributed/team.js";
import {
  cooccurrenceScale,
  MAX_STEPS,
  type PairScale,
  type PairTable,
  transitionScale,
  transitionWeight,
} from "./pairs.js";

/** Some users' items, each user's with the latest first. Without `levels`, all are 1. */
export interface ItemLists {
  offsets: Int32Array;
  items: Int32Array;
  levels?: Float32Array;
}

/** An item keeps from `least` to `most` neighbours. A table has room for `entries`, or for `share` of a longer log's events. */
const NEIGHBORS = { most: 200, least: 20, entries: 20_000_000, share: 1 / 4 };
/** An item's list is counted from no more of its events than this, and of their users' items. That keeps the cost linear. */
const MAX_EVENTS = 1000;
const MAX_ITEMS = 200;
/** A range of items has about this many events to count, until there would be more than `most` passes for a worker. */
const RANGES = { events: 4_000_000, most: 16 };
/** An event is found as its part of the log, its user's start and end there, and its own place. */
const FOUND = 4;

/** Two sums for each item that lies near one item, beside the scale of that item. */
class PairSums {
  private readonly cells: Float32Array;
  private readonly touched: Int32Array;
  private readonly values: Float32Array;
  private count = 0;

  constructor(
    private readonly degrees: Float32Array,
    private readonly scale: PairScale,
  ) {
    this.cells = largeArray(Float32Array, 3 * degrees.length);
    this.touched = new Int32Array(degrees.length + 1);
    this.values = new Float32Array(degrees.length);
    for (let item = 0; item < degrees.length; item++) this.cells[3 * item + 2] = scale.to(degrees[item]);
  }

  add(item: number, first: number, second: number): void {
    if (!(first > 1e-30)) return;
    const { cells } = this;
    const total = cells[3 * item];
    // With no branch, which would be mispredicted half the time.
    this.touched[this.count] = item;
    this.count += +(total === 0);
    cells[3 * item] = total + first;
    cells[3 * item + 1] += second;
  }

  /** Writes the `keep` nearest to `item` as a row of `table`. The sums start again. */
  take(item: number, keep: number, table: Required<PairTable>, row: number): void {
    const { cells, touched, values, count } = this;
    const factor = this.scale.from(this.degrees[item]);
    for (let at = 0; at < count; at++) values[at] = cells[3 * touched[at]] * (factor * cells[3 * touched[at] + 2]);
    let end = table.offsets[row];
    for (const at of largest(values.subarray(0, count), keep)) {
      const other = touched[at];
      table.rows[end] = other;
      table.values[end] = values[at];
      table.second[end++] = cells[3 * other + 1] * (factor * cells[3 * other + 2]);
    }
    table.offsets[row + 1] = end;
    for (let at = 0; at < count; at++) {
      cells[3 * touched[at]] = 0;
      cells[3 * touched[at] + 1] = 0;
    }
    this.count = 0;
  }

  release(): void {
    release(this.cells);
  }
}

export interface PairCounting {
  scale: PairScale;
  /** Adds the pairs of one event, which stands for `stride` of its item's. Its user's events run from `start` up to `end`. */
  count(lists: ItemLists, start: number, end: number, event: number, stride: number, sums: PairSums): void;
}

/**
 * Σ over the users of both of 1 / √(their number of items), over the geometric mean of the two items' numbers of users.
 * The second count has 1 / (their number of items), which makes it the linear graph filter. Events must be distinct.
 */
export const COOCCURRENCE: PairCounting = {
  scale: cooccurrenceScale,
  count({ items, levels }, start, end, event, stride, sums) {
    const step = Math.ceil((end - start) / MAX_ITEMS);
    const share = 1 / Math.sqrt(end - start);
    const own = stride * step * share * (levels ? Math.fround(Math.sqrt(levels[event])) : 1);
    for (let at = start + (items[event] % step); at < end; at += step) {
      const amount = levels ? own * Math.fround(Math.sqrt(levels[at])) : own;
      if (at !== event) sums.add(items[at], amount, amount * share);
    }
  },
};

/** Σ `transitionWeight` over the times that the two were near each other in a history. The second count is of later items alone. */
export const TRANSITIONS: PairCounting = {
  scale: transitionScale,
  count({ items, levels }, start, end, event, stride, sums) {
    const last = Math.min(end - 1, event + MAX_STEPS);
    for (let at = Math.max(start, event - MAX_STEPS); at <= last; at++) {
      if (items[at] === items[event]) continue;
      const amount = stride * transitionWeight(event - at) * (levels ? Math.sqrt(levels[event] * levels[at]) : 1);
      sums.add(items[at], amount, at < event ? amount : 0);
    }
  },
};

/** How many neighbours each item keeps. Where there is no room for the most, it goes by the root of the item's events. */
export function neighborCounts(events: Float64Array, limits = NEIGHBORS): Uint8Array {
  const room = Math.max(limits.entries, limits.share * sum(events));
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

class PairCounter {
  readonly keep: Uint8Array;
  /** Where each item's events would start, if the log were in the order of the items. */
  private readonly starts: Float64Array;
  private readonly sums: PairSums[];
  /** It keeps the reads that only warm the cache from being optimised away. */
  private warmed = 0;

  constructor(
    private readonly log: readonly ItemLists[],
    degrees: Float32Array,
    private readonly kinds: readonly PairCounting[],
  ) {
    const starts = new Float64Array(degrees.length + 1);
    for (const { items } of log) for (let at = 0; at < items.length; at++) starts[items[at] + 1]++;
    this.keep = neighborCounts(starts.subarray(1));
    for (let item = 1; item < starts.length; item++) starts[item] += starts[item - 1];
    this.starts = starts;
    this.sums = kinds.map(({ scale }) => new PairSums(degrees, scale));
  }

  /** Ranges of items with about as many events to count, and as many ranges for each worker. */
  ranges(workers: number): [start: number, end: number][] {
    const itemCount = this.keep.length;
    let total = 0;
    for (let item = 0; item < itemCount; item++) total += this.countedOf(item);
    const count = workers * Math.min(RANGES.most, Math.ceil(total / workers / RANGES.events));
    const ranges: [number, number][] = [];
    for (let start = 0, end = 1, counted = 0; end <= itemCount; end++) {
      counted += this.countedOf(end - 1);
      if (end < itemCount && !(counted > ((ranges.length + 1) * total) / count)) continue;
      ranges.push([start, end]);
      start = end;
    }
    return ranges;
  }

  /** The rows of a range of items, for each kind. */
  count(start: number, end: number): Required<PairTable>[] {
    const { log, kinds, sums, keep } = this;
    const { found, firsts, lasts } = this.find(start, end);
    const pieces = kinds.map(() => emptyTable(end - start, sum(keep.subarray(start, end))));
    for (let item = start; item < end; item++) {
      const stride = this.strideOf(item);
      const first = firsts[item - start];
      const last = lasts[item - start];
      // Each user's items are far from the last one's. Read here, with nothing between them, they are fetched all at once.
      for (let at = first; at < last; at += FOUND) {
        const { items } = log[found[at]];
        this.warmed ^= items[found[at + 1]] ^ items[found[at + 2] - 1] ^ items[found[at + 3]];
      }
      for (const [kind, { count }] of kinds.entries()) {
        for (let at = first; at < last; at += FOUND)
          count(log[found[at]], found[at + 1], found[at + 2], found[at + 3], stride, sums[kind]);
        sums[kind].take(item, keep[item], pieces[kind], item - start);
      }
    }
    release(found);
    return pieces.map(filledPart);
  }

  release(): void {
    for (const sums of this.sums) sums.release();
  }

  private countedOf(item: number): number {
    return Math.min(MAX_EVENTS, this.starts[item + 1] - this.starts[item]);
  }

  private strideOf(item: number): number {
    return Math.max(1, (this.starts[item + 1] - this.starts[item]) / MAX_EVENTS);
  }

  /** An even sample of each item's events. Those of the range's first item are in `found` from `firsts[0]` up to `lasts[0]`. */
  private find(start: number, end: number): { found: Int32Array; firsts: Int32Array; lasts: Int32Array } {
    const firsts = new Int32Array(end - start + 1);
    // For each item: the place of its next event, and that of the next to be taken; its stride; and where that one goes.
    const cursors = new Float64Array(4 * (end - start));
    for (let item = start, row = 0; item < end; item++, row++) {
      firsts[row + 1] = firsts[row] + FOUND * this.countedOf(item);
      cursors.set([this.starts[item], this.starts[item], this.strideOf(item), firsts[row]], 4 * row);
    }
    const found = largeArray(Int32Array, firsts[end - start]);
    for (const [part, { offsets, items }] of this.log.entries()) {
      for (let at = 0, user = 0; at < items.length; at++) {
        const row = items[at] - start;
        if (row >>> 0 >= end - start || cursors[4 * row]++ !== Math.floor(cursors[4 * row + 1])) continue;
        const place = cursors[4 * row + 3];
        if (place === firsts[row + 1]) continue;
        while (offsets[user + 1] <= at) user++;
        found[place] = part;
        found[place + 1] = offsets[user];
        found[place + 2] = offsets[user + 1];
        found[place + 3] = at;
        cursors[4 * row + 1] += cursors[4 * row + 2];
        cursors[4 * row + 3] += FOUND;
      }
    }
    return { found, firsts, lasts: firsts.subarray(1).map((_, row) => cursors[4 * row + 3]) };
  }
}

/** A table for each of `kinds`. */
export async function countPairs(
  log: readonly ItemLists[],
  degrees: Float32Array,
  kinds: readonly PairCounting[],
  { team = SOLO, progress = silent }: { team?: Team; progress?: Progress } = {},
): Promise<Required<PairTable>[]> {
  const counter = new PairCounter(log, degrees, kinds);
  const tables = kinds.map(() => emptyTable(degrees.length, sum(counter.keep)));
  const turns = team.map(
    ([start]) => `counting pairs from ${start}`,
    counter.ranges(team.size),
    async ([start, end]) => counter.count(start, end),
  );
  for await (const [[start, end], pieces] of turns) {
    for (const [kind, piece] of pieces.entries()) moveInto(tables[kind], piece, start);
    progress.step("Counting pairs", end, degrees.length);
  }
  counter.release();
  return tables.map(filledPart);
}
