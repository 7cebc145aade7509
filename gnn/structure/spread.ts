/**
 * One step of a whole-graph iteration: out[v] = Σ source[u] / (degree + regulariser) + keep · source[v], over v's neighbours.
 *
 * A step reads a row for every edge, so its cost is the size of a row. Values are therefore kept as bfloat16, two to a
 * 32-bit word with the earlier column in the low half, and summed as float32.
 */
import { requireAddon } from "../../core/addon.js";

/** For the nodes from `first` on, whose lists `offsets` and `indexes` are. A row has 4, 8, 16 or 32 words. */
type Spread = (
  offsets: Int32Array,
  indexes: Int32Array,
  first: number,
  source: Int32Array,
  words: number,
  regulariser: number,
  keep: number,
  out: Int32Array,
) => void;

const HIGH = 0xffff0000 | 0;
const floats = new Float32Array(2);
const bits = new Int32Array(floats.buffer);

/** The word that has the upper halves of two floats' bits, rounded. */
export const wordOf = (first: number, second: number): number => ((first + 0x8000) >>> 16) | ((second + 0x8000) & HIGH);

/** The value at a place, where each word counts as two. */
export function valueAt(words: Int32Array, place: number): number {
  const word = words[Math.floor(place / 2)];
  bits[0] = place % 2 === 0 ? word << 16 : word & HIGH;
  return floats[0];
}

export function setValue(words: Int32Array, place: number, value: number): void {
  const even = place - (place % 2);
  const other = valueAt(words, place === even ? even + 1 : even);
  floats.fill(other)[place - even] = value;
  words[even / 2] = wordOf(bits[0], bits[1]);
}

/** It gives the very bits that the native function does. */
export const portableSpread: Spread = (offsets, indexes, first, source, words, regulariser, keep, out) => {
  const { fround } = Math;
  const width = 2 * words;
  const sums = new Float32Array(width);
  const sumBits = new Int32Array(sums.buffer);
  for (let row = 0; row + 1 < offsets.length; row++) {
    sums.fill(0);
    for (let entry = offsets[row]; entry < offsets[row + 1]; entry++)
      for (let at = 0; at < width; at++) sums[at] += valueAt(source, indexes[entry] * width + at);
    const degree = offsets[row + 1] - offsets[row];
    const factor = degree > 0 ? fround(1 / fround(degree + fround(regulariser))) : 0;
    for (let at = 0; at < width; at++)
      sums[at] = fround(sums[at] * factor) + fround(valueAt(source, (first + row) * width + at) * fround(keep));
    for (let at = 0; at < words; at++) out[row * words + at] = wordOf(sumBits[2 * at], sumBits[2 * at + 1]);
  }
};

export const spread: Spread = requireAddon<{ spread: Spread }>()?.spread ?? portableSpread;
