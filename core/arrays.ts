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

/** Marks `members` among `count` indexes. */
export function maskOf(count: number, members: Iterable<number>): Uint8Array {
  const mask = new Uint8Array(count);
  for (const member of members) mask[member] = 1;
  return mask;
}
