/**
 * The rows of pair tables for a range of items. A pass over the log finds those items' events, and each event then leads to
 * its user's other items. ../native/pair-rows.cc does the same, several times as fast.
 */
import { requireAddon } from "../../../core/addon.js";
import { largest, pick } from "../../../core/arrays.js";
import { largeArray, release } from "../../../core/large-arrays.js";
import { SparseSum } from "../channels/sparse-scores.js";
import {
  cooccurrenceScale,
  MAX_STEPS,
  type PairKind,
  type PairTable,
  STEP_WEIGHTS,
  transitionScale,
  transitionWeight,
} from "./pairs.js";

/** Some users' items, each user's with the latest first. Without `levels`, all are 1. */
export interface ItemLists {
  offsets: Int32Array;
  items: Int32Array;
  levels?: Float32Array;
}

export interface PairLog {
  parts: readonly ItemLists[];
  /** Where each item's events would start, if the log were in the order of the items. */
  starts: Float64Array;
  degrees: Float32Array;
  /** How many neighbours each item keeps. */
  keep: Uint8Array;
}

/** Fills a table of each kind with the rows of the items from `start` up to `end`. */
type CountRows = (log: PairLog, start: number, end: number, tables: [PairKind, Required<PairTable>][]) => void;

/** An item's list is counted from no more of its events than this, and of their users' items. That keeps the cost linear. */
const MAX_EVENTS = 1000;
const MAX_ITEMS = 200;

const SCALES = { cooccurrence: cooccurrenceScale, transitions: transitionScale };

/** How many of an item's events are counted. */
export const countedOf = ({ starts }: PairLog, item: number): number =>
  Math.min(MAX_EVENTS, starts[item + 1] - starts[item]);

/** Each of them stands for this many. */
const strideOf = ({ starts }: PairLog, item: number): number =>
  Math.max(1, (starts[item + 1] - starts[item]) / MAX_EVENTS);

/** Adds the pairs of one of a user's events. */
type AddPairs = (lists: ItemLists, user: number, event: number, stride: number, sums: SparseSum[]) => void;

const ADD_PAIRS: Record<PairKind, AddPairs> = {
  /**
   * Σ over the users of both of 1 / √(their number of items), over the geometric mean of the two items' numbers of users.
   * The second count has 1 / (their number of items), which makes it the linear graph filter. Events must be distinct.
   */
  cooccurrence({ offsets, items, levels }, user, event, stride, [first, second]) {
    const end = offsets[user + 1];
    const degree = end - offsets[user];
    const step = Math.ceil(degree / MAX_ITEMS);
    const share = 1 / Math.sqrt(degree);
    const own = stride * step * share * (levels ? Math.fround(Math.sqrt(levels[event])) : 1);
    for (let at = offsets[user] + (items[event] % step); at < end; at += step) {
      if (at === event) continue;
      const amount = levels ? own * Math.fround(Math.sqrt(levels[at])) : own;
      first.add(items[at], amount);
      second.add(items[at], amount * share);
    }
  },
  /** Σ `transitionWeight` over the times that the two were near each other in a history. The second count is of later items alone. */
  transitions({ offsets, items, levels }, user, event, stride, [first, second]) {
    const end = Math.min(offsets[user + 1], event + MAX_STEPS + 1);
    for (let at = Math.max(offsets[user], event - MAX_STEPS); at < end; at++) {
      if (items[at] === items[event]) continue;
      const amount = stride * transitionWeight(event - at) * (levels ? Math.sqrt(levels[event] * levels[at]) : 1);
      first.add(items[at], amount);
      if (at < event) second.add(items[at], amount);
    }
  },
};

/** For each item of the range, where its counted events start among those of the range. */
function firstsOf(log: PairLog, start: number, end: number): Int32Array {
  const firsts = new Int32Array(end - start + 1);
  for (let item = start; item < end; item++) firsts[item - start + 1] = firsts[item - start] + countedOf(log, item);
  return firsts;
}

/** An even sample of each item's events, each as its part, its user and its place. */
function findEvents(log: PairLog, start: number, end: number, firsts: Int32Array): Int32Array {
  const found = largeArray(Int32Array, 3 * firsts[end - start]);
  const next = firsts.slice();
  const seen = log.starts.slice(start, end);
  const wanted = seen.slice();
  for (const [part, { offsets, items }] of log.parts.entries()) {
    for (let at = 0, user = 0; at < items.length; at++) {
      const row = items[at] - start;
      if (row < 0 || row >= end - start || ++seen[row] <= wanted[row] || next[row] === firsts[row + 1]) continue;
      while (offsets[user + 1] <= at) user++;
      found.set([part, user, at], 3 * next[row]++);
      wanted[row] += strideOf(log, items[at]);
    }
  }
  return found;
}

export const countRowsPortably: CountRows = (log, start, end, tables) => {
  const { parts, degrees, keep } = log;
  const firsts = firstsOf(log, start, end);
  const found = findEvents(log, start, end, firsts);
  const sums = [new SparseSum(), new SparseSum()];
  for (const [kind, table] of tables) {
    const scales = degrees.map(SCALES[kind].to);
    for (let item = start, row = 0; item < end; item++, row++) {
      for (let at = 3 * firsts[row]; at < 3 * firsts[row + 1]; at += 3)
        ADD_PAIRS[kind](parts[found[at]], found[at + 1], found[at + 2], strideOf(log, item), sums);
      const { slots, values } = sums[0].take();
      const factor = SCALES[kind].from(degrees[item]);
      for (let at = 0; at < slots.length; at++) values[at] *= factor * scales[slots[at]];
      const best = largest(values, keep[item]);
      const rows = best.map((at) => slots[at]);
      const second = sums[1].take().of(rows);
      for (let at = 0; at < rows.length; at++) second[at] *= factor * scales[rows[at]];
      table.rows.set(rows, table.offsets[row]);
      table.values.set(pick(values, best), table.offsets[row]);
      table.second.set(second, table.offsets[row]);
      table.offsets[row + 1] = table.offsets[row] + rows.length;
    }
  }
  release(found);
};

const addon = requireAddon<{ countPairRows(...given: unknown[]): void }>();

export const countRows: CountRows = (log, start, end, tables) => {
  if (!addon) return countRowsPortably(log, start, end, tables);
  const { parts, starts, degrees, keep } = log;
  const found = largeArray(Int32Array, 4 * firstsOf(log, start, end)[end - start]);
  addon.countPairRows(
    parts.map(({ offsets, items, levels }) => [offsets, items, levels]),
    ...[keep, starts, start, end - start, MAX_EVENTS, MAX_ITEMS, MAX_STEPS],
    STEP_WEIGHTS,
    tables.map(([kind, { offsets, rows, values, second }]) => [
      kind === "transitions",
      Float64Array.from(degrees.subarray(start, end), SCALES[kind].from),
      ...[degrees.map(SCALES[kind].to), offsets, rows, values, second],
    ]),
    found,
  );
  release(found);
};
