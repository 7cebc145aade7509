/**
 * Counter-based random numbers: a draw is a hash of a key and a counter, so it does not depend on what was drawn
 * before it, or on which thread draws it. Stored models rely on these exact bits.
 */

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
    // The same draws, where a table of every place costs less than a map of those that have moved.
    if (length <= 32 * chosen.length) {
      const all = new Int32Array(length);
      for (let at = 0; at < length; at++) all[at] = at;
      for (let at = 0; at < chosen.length; at++) {
        const other = at + this.below(length - at);
        chosen[at] = all[other];
        all[other] = all[at];
      }
      return chosen;
    }
    const moved = new Map<number, number>();
    for (let at = 0; at < chosen.length; at++) {
      const other = at + this.below(length - at);
      chosen[at] = moved.get(other) ?? other;
      moved.set(other, moved.get(at) ?? at);
    }
    return chosen;
  }

  /** The same, of `items`. */
  choose(items: ArrayLike<number>, count = items.length): Int32Array {
    const chosen = this.places(items.length, count);
    for (let at = 0; at < chosen.length; at++) chosen[at] = items[chosen[at]];
    return chosen;
  }
}
