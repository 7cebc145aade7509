import { select } from "./selection.js";

/** The whole numbers from `start` up to, and not including, `end`. */
export function range(start: number, end: number): Int32Array {
  const values = new Int32Array(Math.max(0, end - start));
  for (let at = 0; at < values.length; at++) values[at] = start + at;
  return values;
}

/** Views of `values`, `size` at a time, each with its offset. */
export function* batches(values: Int32Array, size: number): Generator<[batch: Int32Array, offset: number]> {
  for (let at = 0; at < values.length; at += size) yield [values.subarray(at, at + size), at];
}

/** One more than the largest of some indexes, or 0 for none. */
export function endOf(indexes: Int32Array): number {
  let end = 0;
  for (let at = 0; at < indexes.length; at++) if (indexes[at] >= end) end = indexes[at] + 1;
  return end;
}

export function concatenate(parts: readonly ArrayLike<number>[]): Int32Array {
  const whole = new Int32Array(parts.reduce((total, part) => total + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

export function pick(values: ArrayLike<number>, indexes: ArrayLike<number>): Float32Array {
  const picked = new Float32Array(indexes.length);
  for (let at = 0; at < picked.length; at++) picked[at] = values[indexes[at]];
  return picked;
}

export function sum(values: ArrayLike<number>): number {
  let total = 0;
  for (let at = 0; at < values.length; at++) total += values[at];
  return total;
}

export function mean(values: ArrayLike<number>): number {
  return sum(values) / values.length;
}

/** The standard deviation of these values themselves. */
export function deviation(values: ArrayLike<number>): number {
  const centre = mean(values);
  return Math.sqrt(mean(Float64Array.from(values, (value) => (value - centre) ** 2)));
}

export function dot(a: Float32Array | Float64Array, b: Float32Array | Float64Array): number {
  let total = 0;
  for (let at = 0; at < a.length; at++) total += a[at] * b[at];
  return total;
}

/** The Euclidean norm. */
export const lengthOf = (vector: Float32Array): number => Math.sqrt(dot(vector, vector));

/** Marks `members` among `count` indexes. */
export function maskOf(count: number, members: Iterable<number>): Uint8Array {
  const mask = new Uint8Array(count);
  for (const member of members) mask[member] = 1;
  return mask;
}

/** The number of values below `value`, in the ascending run from `start` up to `end`. */
export function countBelow(sorted: ArrayLike<number>, value: number, start = 0, end = sorted.length): number {
  if (end <= start) return 0;
  let place = start;
  // The steps have no branch, which would be guessed wrong half the time.
  for (let left = end - start; left > 1; left -= left >>> 1)
    place += (left >>> 1) & -Number(sorted[place + (left >>> 1) - 1] < value);
  return place - start + Number(sorted[place] < value);
}

/** The positions of the `count` largest values, largest first. Of equals, the earlier comes first. */
export function largest(values: ArrayLike<number>, count: number): Int32Array {
  return select(values, count).slice();
}

/** `values` if it has at least `length` places, or else a longer copy. Growing a place at a time takes linear time. */
export function grown<Values extends Uint8Array | Uint32Array | Int32Array | Float32Array | Float64Array>(
  values: Values,
  length: number,
): Values {
  if (length <= values.length) return values;
  const Kind = values.constructor as new (length: number) => Values;
  const longer = new Kind(Math.max(length, Math.ceil(1.5 * values.length)));
  longer.set(values);
  return longer;
}

/** `Map.groupBy`, which Node 20 lacks. Groups, and the items in each, are in the order in which they came. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    groups.get(key)?.push(item) ?? groups.set(key, [item]);
  }
  return groups;
}
