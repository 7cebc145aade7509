/**
 * Counter-based random numbers: a draw is a hash of a key and a counter, so it does not depend on what was drawn
 * before it, or on which thread draws it. Stored models rely on these exact bits.
 */

import { range } from "./arrays.js";

function scramble(value: number): number {
  let x = Math.imul(value ^ (value >>> 16), 0x21f0aaad);
  x = Math.imul(x ^ (x >>> 15), 0x735a2d97);
  return x ^ (x >>> 15);
}

/** 32 random bits, as a signed integer. They also serve as the key of a further stream. */
export function mix(key: number, counter: number): number {
  return scramble((scramble(counter ^ 0x9e3779b9) + key) | 0);
}

/** The key of the stream that a seed and some labels name. */
export function keyOf(...parts: readonly (number | string)[]): number {
  let key = 0;
  for (const part of parts) {
    if (typeof part === "number") key = mix(mix(key, part | 0), Math.floor(part / 2 ** 32) | 0);
    else for (let at = 0; at <= part.length; at++) key = mix(key, at < part.length ? part.charCodeAt(at) : -1);
  }
  return key;
}

/** A number in the open interval (0, 1). */
export function uniformAt(key: number, counter: number): number {
  return ((mix(key, counter) >>> 0) + 0.5) / 2 ** 32;
}

/** Each place holds itself. A shuffle swaps within it and then puts it back, so its cost follows the number of steps. */
const identity = range(0, 1 << 16);

/**
 * The first `count` steps of a Fisher-Yates shuffle of the whole numbers below `length`. From `first` on, `steps` has the
 * place that each step swaps with, and gets the number that it draws.
 */
export function shuffle(steps: Int32Array, first: number, count: number, length: number): void {
  let table: Int32Array | undefined = length <= identity.length ? identity : undefined;
  // Where many are drawn, a table of every place costs less than a map of those that have moved.
  if (length <= 32 * count) table ??= range(0, length);
  const moved = table ? undefined : new Map<number, number>();
  for (let at = 0; at < count; at++) {
    const other = steps[first + at];
    steps[first + at] = table ? table[other] : (moved?.get(other) ?? other);
    if (table) table[other] = table[at];
    else moved?.set(other, moved.get(at) ?? at);
  }
  // A place at or beyond `count` was overwritten only after its own value was drawn.
  for (let at = 0; table === identity && at < count; at++) {
    identity[steps[first + at]] = steps[first + at];
    identity[at] = at;
  }
}

/** Successive draws from one stream. */
export class Random {
  private readonly key: number;
  /** How many draws it has made. A checkpoint keeps this. */
  counter = 0;

  constructor(...parts: readonly (number | string)[]) {
    this.key = keyOf(...parts);
  }

  uniform(): number {
    return uniformAt(this.key, this.counter++);
  }

  /** A whole number from 0 up to, and not including, `limit`. */
  below(limit: number): number {
    return Math.floor(this.uniform() * limit);
  }

  normal(): number {
    return Math.sqrt(-2 * Math.log(this.uniform())) * Math.cos(2 * Math.PI * this.uniform());
  }

  /** Up to `count` of the whole numbers below `length`, in random order and without replacement. The cost follows `count`. */
  places(length: number, count: number): Int32Array {
    const chosen = new Int32Array(Math.min(count, length));
    for (let at = 0; at < chosen.length; at++) chosen[at] = at + this.below(length - at);
    shuffle(chosen, 0, chosen.length, length);
    return chosen;
  }

  /** The same, of `items`. */
  choose(items: ArrayLike<number>, count = items.length): Int32Array {
    const chosen = this.places(items.length, count);
    for (let at = 0; at < chosen.length; at++) chosen[at] = items[chosen[at]];
    return chosen;
  }
}
