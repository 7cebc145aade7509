/**
 * A hash table with linear probing. A slot is the key's two words and then its entry, so that a look-up costs one cache
 * miss. An entry's second word is never 0, and marks the slot as used.
 */
import { loadAddon } from "../../tensor/cpu/addon.js";
import * as entry from "./entry.js";

const { FLAGS } = entry;
const addon = loadAddon();
const KEY_WORDS = 2;
const MAX_LOAD = 0.6;
const FIRST_SLOTS = 1 << 12;

export interface KeyTableState {
  words: Int32Array;
  size: number;
}

export class KeyTable {
  words: Int32Array;
  /** The same memory. Both are replaced when the table grows. */
  floats: Float32Array;
  size = 0;
  private readonly stride: number;
  private slots: number;

  constructor(entryWords: number, saved?: KeyTableState) {
    this.stride = KEY_WORDS + entryWords;
    this.words = saved?.words ?? new Int32Array(FIRST_SLOTS * this.stride);
    this.floats = new Float32Array(this.words.buffer);
    this.size = saved?.size ?? 0;
    this.slots = this.words.length / this.stride;
  }

  /** How many keys fit into `bytes`. */
  capacityOf(bytes: number): number {
    return Math.floor((MAX_LOAD * Math.min(bytes, 2 ** 32)) / (4 * this.stride));
  }

  /** Where the key's entry is, or would be put. It is there if its FLAGS are not 0. */
  find(low: number, high: number): number {
    const { words, stride } = this;
    let at = this.home(low);
    while (words[at + FLAGS] !== 0 && (words[at - 2] !== low || words[at - 1] !== high)) {
      at += stride;
      if (at >= words.length) at = KEY_WORDS;
    }
    return at;
  }

  /** The entries' places for a batch of keys, with −1 for those that it lacks. `picks` gets the word `picked` of each, or 0. */
  findAll(keys: Int32Array, picked = 0, picks = new Int32Array(keys.length / 2)): Int32Array {
    const places = new Int32Array(keys.length / 2);
    if (addon) addon.findKeys(this.words, this.stride, picked, keys, places, picks);
    else
      for (let key = 0; key < places.length; key++) {
        const at = this.find(keys[2 * key], keys[2 * key + 1]);
        places[key] = this.words[at + FLAGS] === 0 ? -1 : at;
        picks[key] = this.words[at + picked];
      }
    return places;
  }

  /** Adds a key that it lacks, and returns its place. */
  claim(low: number, high: number, flags: number): number {
    const at = this.find(low, high);
    this.words[at - 2] = low;
    this.words[at - 1] = high;
    this.words[at + FLAGS] = flags;
    this.size++;
    return at;
  }

  /** Grows, by halves of `most`, until `more` keys fit. */
  reserve(more: number, most = 2 ** 40): void {
    const { words: old, stride } = this;
    if (this.size + more <= MAX_LOAD * this.slots) return;
    let capacity = Math.max(most, this.size + more);
    while (capacity / 2 >= this.size + more) capacity /= 2;
    this.slots = Math.ceil(capacity / MAX_LOAD);
    this.words = new Int32Array(this.slots * stride);
    // In pages of the usual size, each look-up would also miss the processor's table of pages.
    addon?.wantHugePages(this.words);
    this.floats = new Float32Array(this.words.buffer);
    for (let from = 0, { words } = this; from < old.length; from += stride) {
      if (old[from + KEY_WORDS + FLAGS] === 0) continue;
      const to = this.find(old[from], old[from + 1]) - KEY_WORDS;
      for (let word = 0; word < stride; word++) words[to + word] = old[from + word];
    }
  }

  visit(each: (at: number) => void): void {
    const { words, stride } = this;
    for (let at = KEY_WORDS; at < words.length; at += stride) if (words[at + FLAGS] !== 0) each(at);
  }

  /** Removes the entries that `goes` picks, and moves the others back over the gaps. It sees each once. */
  removeWhere(goes: (at: number) => boolean): void {
    const { words, stride } = this;
    // From a free slot on, no run of used slots is entered in its middle.
    let at = KEY_WORDS;
    while (words[at + FLAGS] !== 0) at += stride;
    for (
      let left = this.slots, hasGap = false;
      left > 0;
      left--, at = at + stride < words.length ? at + stride : KEY_WORDS
    ) {
      const flags = words[at + FLAGS];
      if (flags === 0) hasGap = false;
      else if (goes(at)) {
        hasGap = true;
        this.size--;
        words.fill(0, at - KEY_WORDS, at - KEY_WORDS + stride);
      } else if (hasGap) {
        const to = this.find(words[at - 2], words[at - 1]);
        if (to === at) continue;
        words.copyWithin(to - KEY_WORDS, at - KEY_WORDS, at - KEY_WORDS + stride);
        words.fill(0, at - KEY_WORDS, at - KEY_WORDS + stride);
      }
    }
  }

  private home(low: number): number {
    return KEY_WORDS + (((low >>> 0) * 2 ** -32 * this.slots) | 0) * this.stride;
  }
}
