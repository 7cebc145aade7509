import { largeArray, release } from "./large-arrays.js";

const DIGIT_BITS = 11;
const DIGITS = 1 << DIGIT_BITS;

/**
 * Sorts `items` in place by their `scores`, the highest first. Equals keep their order. It is a radix sort: a comparison
 * would copy every item to the heap, and miss the processor's cache for each score.
 */
export function sortByScore(items: Int32Array, scores: Float32Array): Int32Array {
  const { length } = items;
  const bits = new Int32Array(scores.buffer, scores.byteOffset, scores.length);
  const spare = [0, 1, 2].map(() => largeArray(Int32Array, length));
  let from: Int32Array[] = [spare[0], spare[1]];
  let to: Int32Array[] = [spare[2], items];
  from[1].set(items);
  for (let at = 0; at < length; at++) {
    // Zero has two spellings. As unsigned numbers, these keys fall as the scores rise.
    const key = scores[items[at]] === 0 ? 0 : bits[items[at]];
    from[0][at] = key < 0 ? key : ~key & 0x7fffffff;
  }
  // An odd number of passes ends in `items`.
  for (let shift = 0; shift < 32; shift += DIGIT_BITS) {
    deal(from, to, shift);
    [from, to] = [to, from];
  }
  release(...spare);
  return items;
}

function deal([keys, items]: Int32Array[], [dealtKeys, dealtItems]: Int32Array[], shift: number): void {
  const starts = new Int32Array(DIGITS + 1);
  for (let at = 0; at < keys.length; at++) starts[((keys[at] >>> shift) & (DIGITS - 1)) + 1]++;
  for (let digit = 1; digit < DIGITS; digit++) starts[digit] += starts[digit - 1];
  for (let at = 0; at < keys.length; at++) {
    const place = starts[(keys[at] >>> shift) & (DIGITS - 1)]++;
    dealtKeys[place] = keys[at];
    dealtItems[place] = items[at];
  }
}
