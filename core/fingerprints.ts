import { enlarged, largeArray, release } from "./large-arrays.js";

/**
 * A fingerprint stands for one spelling of an id, an email address or a phone number: 63 bits of its SHA-256, and a
 * lowest bit that marks it as partial. Two fingerprints match if the 63 bits agree and they are not both partial.
 */
export type Fingerprint = bigint;

export const PARTIAL = 1n;

const matches = (a: Fingerprint, b: Fingerprint): boolean => (a === b ? (a & PARTIAL) === 0n : (a ^ b) === PARTIAL);

const doubled = <T extends BigUint64Array | Int32Array>(values: T): T => enlarged(values, 2 * values.length);

/** Little-endian, as every processor that Graphkin runs on holds them. */
export const bytesOf = (values: ArrayBufferView): Uint8Array =>
  new Uint8Array(values.buffer, values.byteOffset, values.byteLength);

/** It shares their memory, where that is aligned. */
export function fingerprintsFrom(bytes: Uint8Array): BigUint64Array {
  const { buffer, byteOffset, length } = bytes.byteOffset % 8 === 0 ? bytes : new Uint8Array(bytes);
  return new BigUint64Array(buffer, byteOffset, length / 8);
}

/** An unchanging set, at 8 bytes a member. */
export class FingerprintSet {
  static readonly EMPTY = new FingerprintSet(new BigUint64Array(0));

  private readonly words: Uint32Array;

  /** `values` ascend, and none is there twice. */
  constructor(readonly values: BigUint64Array) {
    this.words = new Uint32Array(values.buffer, values.byteOffset, 2 * values.length);
  }

  /** It takes `values` over. */
  static of(values: BigUint64Array): FingerprintSet {
    values.sort();
    let size = 0;
    for (let at = 0; at < values.length; at++)
      if (size === 0 || values[at] !== values[size - 1]) values[size++] = values[at];
    return new FingerprintSet(values.slice(0, size));
  }

  static union(sets: readonly FingerprintSet[]): FingerprintSet {
    const values = new BigUint64Array(sets.reduce((total, { size }) => total + size, 0));
    let at = 0;
    for (const set of sets) {
      values.set(set.values, at);
      at += set.size;
    }
    return FingerprintSet.of(values);
  }

  get size(): number {
    return this.values.length;
  }

  /** Whether a member matches. */
  has(print: Fingerprint): boolean {
    const at = this.countBelow(print & ~PARTIAL);
    return at < this.size && matches(this.values[at], print);
  }

  /** The members from `start` up to, and not including, `end`. */
  between(start: bigint, end: bigint): FingerprintSet {
    return new FingerprintSet(this.values.subarray(this.countBelow(start), this.countBelow(end)));
  }

  /** Without the members that `other` has, whole or partial. */
  without(other: FingerprintSet): FingerprintSet {
    return new FingerprintSet(this.values.filter((print) => !other.has(print & ~PARTIAL)));
  }

  private countBelow(print: bigint): number {
    const { values, words } = this;
    // Comparing the upper halves as numbers spares a bigint at nearly every step.
    const upper = Number(print >> 32n);
    let low = 0;
    for (let high = values.length; low < high; ) {
      const middle = (low + high) >>> 1;
      const word = words[2 * middle + 1];
      if (word < upper || (word === upper && values[middle] < print)) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** Gathers the members of a set. */
export class FingerprintCollector {
  private values = new BigUint64Array(64);
  private size = 0;

  add(prints: readonly Fingerprint[]): void {
    for (const print of prints) {
      if (this.size === this.values.length) this.values = doubled(this.values);
      this.values[this.size++] = print;
    }
  }

  finish(): FingerprintSet {
    return FingerprintSet.of(this.values.subarray(0, this.size));
  }
}

const NONE = -1;

/** The fingerprints of numbered owners, and the owners of a fingerprint: a chained hash table in typed arrays. */
export class FingerprintIndex {
  private prints = new BigUint64Array(64);
  /** For each entry: its owner, or `NONE` once replaced; and the entry before it in its bucket. */
  private owners = new Int32Array(64);
  private links = new Int32Array(64);
  private buckets = new Int32Array(64).fill(NONE);
  private size = 0;
  /** Each owner's first entry. The others follow it, up to one that is not theirs. */
  private firsts = new Int32Array(64);

  set(owner: number, prints: readonly Fingerprint[]): void {
    while (owner >= this.firsts.length) this.firsts = doubled(this.firsts);
    const before = this.printsOf(owner);
    if (before.length === prints.length && before.every((print, at) => print === prints[at])) return;
    this.owners.fill(NONE, this.firsts[owner], this.firsts[owner] + before.length);
    this.firsts[owner] = this.size;
    for (const print of prints) {
      if (this.size === this.prints.length) this.grow();
      this.prints[this.size] = print;
      this.owners[this.size] = owner;
      this.link(this.size++);
    }
  }

  printsOf(owner: number): Fingerprint[] {
    const prints: Fingerprint[] = [];
    for (let at = this.firsts[owner]; at < this.size && this.owners[at] === owner; at++) prints.push(this.prints[at]);
    return prints;
  }

  /** Up to `limit` owners of a fingerprint that matches, the latest first. */
  ownersOf(print: Fingerprint, limit = Number.POSITIVE_INFINITY): number[] {
    const owners: number[] = [];
    for (let at = this.buckets[this.bucketOf(print)]; at !== NONE && owners.length < limit; at = this.links[at])
      if (this.owners[at] !== NONE && matches(this.prints[at], print)) owners.push(this.owners[at]);
    return owners;
  }

  private bucketOf(print: Fingerprint): number {
    return (Number(BigInt.asUintN(32, print)) >>> 1) & (this.buckets.length - 1);
  }

  private link(entry: number): void {
    const bucket = this.bucketOf(this.prints[entry]);
    this.links[entry] = this.buckets[bucket];
    this.buckets[bucket] = entry;
  }

  private grow(): void {
    this.prints = doubled(this.prints);
    this.owners = doubled(this.owners);
    release(this.links, this.buckets);
    this.links = largeArray(Int32Array, this.prints.length);
    this.buckets = largeArray(Int32Array, this.prints.length).fill(NONE);
    for (let entry = 0; entry < this.size; entry++) if (this.owners[entry] !== NONE) this.link(entry);
  }
}
