/** The loops that every key of a stream goes through. The addon has each in C++, and a test holds it to the definition here. */

import { requireAddon } from "../core/addon.js";
import { hashWords } from "../core/text-keys.js";

export const portable = {
  /**
   * Salts each of `keys` by its field, gives it the place of its first equal among the distinct ones, and moves those, with their `fields`, to
   * the front. The last of `slots`, which are zeros and a power of two more than the keys, gets their number.
   */
  numberKeys(salts: Int32Array, keys: Int32Array, fields: Int32Array, places: Int32Array, slots: Int32Array): void {
    const mask = slots.length - 2;
    let distinct = 0;
    for (let at = 0; at < places.length; at++) {
      const low = keys[2 * at] ^ salts[2 * fields[at]];
      const high = keys[2 * at + 1] ^ salts[2 * fields[at] + 1];
      let slot = low & mask;
      while (slots[slot] !== 0 && (keys[2 * slots[slot] - 2] !== low || keys[2 * slots[slot] - 1] !== high))
        slot = (slot + 1) & mask;
      if (slots[slot] === 0) {
        keys[2 * distinct] = low;
        keys[2 * distinct + 1] = high;
        fields[distinct] = fields[at];
        slots[slot] = ++distinct;
      }
      places[at] = slots[slot] - 1;
    }
    slots[mask + 1] = distinct;
  },

  /**
   * Hashes cells, into keys that are `stride` words apart. A cell is four words: a length, and up to 12 bytes padded with zeros. It leaves out, and marks in `left`, longer
   * ones, and text that may be spelled in several ways: that which is not ASCII, or has a space or a point.
   */
  hashCells(cells: Int32Array, stride: number, keys: Int32Array, left: Int32Array): void {
    const bytes = new Uint8Array(cells.buffer, cells.byteOffset, cells.byteLength);
    for (let at = 0; at < left.length; at++) {
      left[at] = Number(cells[4 * at] >>> 0 > 12);
      for (let place = 16 * at + 4; place < 16 * at + 16; place++)
        if (bytes[place] > 0x7f || bytes[place] === 0x20 || bytes[place] === 0x2e) left[at] = 1;
      if (!left[at]) hashWords(cells, 4 * at + 1, cells[4 * at], keys, stride * at);
    }
  },

  /** Adds up, for each key, its entries' values times their rows' `byRow`; its rows; and their `marks`. */
  sumByKey(
    offsets: Int32Array,
    places: Int32Array,
    values: Float32Array,
    byRow: Float32Array,
    marks: Float32Array,
    gradients: Float32Array,
    shows: Float32Array,
    clicks: Float32Array,
  ): void {
    for (let row = 0; row < byRow.length; row++) {
      for (let at = offsets[row]; at < offsets[row + 1]; at++) {
        gradients[places[at]] += Math.fround(byRow[row] * values[at]);
        shows[places[at]]++;
        clicks[places[at]] += marks[row];
      }
    }
  },
};

const kernels = requireAddon<typeof portable>() ?? portable;

let spare = new Int32Array(0);

/** As `portable.numberKeys`. Returns the number of distinct keys. */
export function numberKeys(salts: Int32Array, keys: Int32Array, fields: Int32Array, places: Int32Array): number {
  const length = 1 + 2 ** Math.ceil(Math.log2(1.5 * places.length + 1));
  if (spare.length < length) spare = new Int32Array(length);
  const slots = spare.subarray(0, length).fill(0);
  kernels.numberKeys(salts, keys, fields, places, slots);
  return slots[length - 1];
}

export const { hashCells, sumByKey } = kernels;
