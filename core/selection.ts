/**
 * Takes the best of many values, in order. They are dealt into buckets by size, and only the buckets that are wanted are
 * sorted. A heap or a quicksort would spend most of its time on branches that no CPU can predict.
 */

import { requireAddon } from "./addon.js";
import { integers } from "./slabs.js";

const MAX_BUCKETS = 1024;
/** A run of up to this many is sorted by insertion. */
const SHORT_RUN = 16;
const LEAST_ROOM = 8192;
/** Infinities are dealt as this, whose differences are finite. */
const HUGE = 1e300;

let keys = new Float64Array(0);
let positions = new Int32Array(0);
let dealtKeys = new Float64Array(0);
let dealtPositions = new Int32Array(0);
let buckets = new Int32Array(0);
const starts = new Int32Array(MAX_BUCKETS + 1);

/** Values that are equal keep their order. */
function insertionSort(start: number, end: number): void {
  const sorted = keys;
  const places = positions;
  for (let at = start + 1; at < end; at++) {
    const key = sorted[at];
    if (key <= sorted[at - 1]) continue;
    const position = places[at];
    let to = at;
    for (; to > start && sorted[to - 1] < key; to--) {
      sorted[to] = sorted[to - 1];
      places[to] = places[to - 1];
    }
    sorted[to] = key;
    places[to] = position;
  }
}

/** Sorts the run from `start` up to `end`, as far as `wanted` at least. Returns how far; what lay beyond is lost. */
function sortFirst(start: number, end: number, wanted: number): number {
  const values = keys;
  let high = values[start];
  let low = high;
  for (let at = start + 1; at < end; at++) {
    if (values[at] > high) high = values[at];
    if (values[at] < low) low = values[at];
  }
  high = Math.min(high, HUGE);
  const count = Math.min(end - start, MAX_BUCKETS);
  const scale = (count - 1) / (high - Math.max(low, -HUGE));
  if (end - start <= SHORT_RUN || !(scale > 0 && scale < Number.POSITIVE_INFINITY)) {
    insertionSort(start, end);
    return end;
  }
  const bucketOf = buckets;
  starts.fill(0, 0, count + 1);
  for (let at = start; at < end; at++) {
    const depth = (high - values[at]) * scale;
    const bucket = depth < 0 ? 0 : depth < count ? depth | 0 : count - 1;
    bucketOf[at] = bucket;
    starts[bucket + 1]++;
  }
  const long: number[] = [];
  let used = 0;
  starts[0] = start;
  for (; used < count && starts[used] < wanted; used++) {
    if (starts[used + 1] > SHORT_RUN) long.push(starts[used], starts[used] + starts[used + 1]);
    starts[used + 1] += starts[used];
  }
  let kept = starts[used];
  const places = positions;
  const newKeys = dealtKeys;
  const newPlaces = dealtPositions;
  for (let at = start; at < end; at++) {
    if (bucketOf[at] >= used) continue;
    const to = starts[bucketOf[at]]++;
    newKeys[to] = values[at];
    newPlaces[to] = places[at];
  }
  for (let at = start; at < kept; at++) {
    values[at] = newKeys[at];
    places[at] = newPlaces[at];
  }
  for (let at = 0; at < long.length; at += 2) {
    const sortedTo = sortFirst(long[at], long[at + 1], wanted);
    if (long[at + 1] === kept) kept = sortedTo;
  }
  insertionSort(start, kept);
  return kept;
}

/** native/selection.cc. The places that are left over get -1. */
let addon: { bestPlaces(values: Float32Array, out: Int32Array): void } | false | undefined;

/** As `largest`, but the result is a view that the next call may overwrite. */
export function select(values: ArrayLike<number>, count: number): Int32Array {
  const { length } = values;
  addon ??= requireAddon() ?? false;
  // Of a longer list, most values fall to one comparison below, where native code would deal them all.
  if (addon && values instanceof Float32Array && length <= Math.max(LEAST_ROOM, 256 * count)) {
    const out = integers(Math.min(count, length));
    addon.bestPlaces(values, out);
    return out.at(-1) === -1 ? out.subarray(0, out.indexOf(-1)) : out;
  }
  const room = Math.min(length, Math.max(LEAST_ROOM, 2 * count));
  if (keys.length < room) {
    keys = new Float64Array(Math.max(room, LEAST_ROOM));
    dealtKeys = new Float64Array(keys.length);
    positions = new Int32Array(keys.length);
    dealtPositions = new Int32Array(keys.length);
    buckets = new Int32Array(keys.length);
  }
  const found = keys;
  const places = positions;
  let size = 0;
  let least = Number.NEGATIVE_INFINITY;
  for (let at = 0; at < length && count > 0; ) {
    for (; at < length && size < room; at++) {
      const value = values[at];
      if (!(value > least)) continue;
      found[size] = value;
      places[size++] = at;
    }
    if (size > 0) size = Math.min(count, sortFirst(0, size, count));
    if (size === count) least = found[size - 1];
  }
  return places.subarray(0, size);
}
