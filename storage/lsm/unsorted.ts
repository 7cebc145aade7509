/**
 * One table's records in the order in which they were written, as a transaction and the log hold them. Each is its home
 * and its length, as little-endian u32, and then the record (record.ts). A later one replaces an earlier of its key.
 */
import { grown } from "../../core/arrays.js";
import type { Segment } from "./cursor.js";
import {
  compareRecords,
  compareSuffix,
  copyBytes,
  HOMES,
  hashBytes,
  MAX_SUFFIX,
  type Place,
  type RecordReader,
  valueStart,
} from "./record.js";

const PREFIX = 8;
const LEAST = 16;

const spread = (home: number): number => Math.imul(home, 0x9e3779b1);
const powerAbove = (count: number): number => Math.max(LEAST, 2 ** Math.ceil(Math.log2(count)));

/** Finds records in some stretches of a buffer. Each index is made only when it is first needed. */
export class Unsorted {
  /** The starts and ends of the stretches that are not yet in `pairs`. */
  private stretches: number[] = [];
  /** Each record's start and home. */
  private pairs = new Uint32Array(2 * LEAST);
  private count = 0;
  /** Open addressing by key: a hash and a start. */
  private slots = new Uint32Array(2 * LEAST);
  private hashed = 0;
  /** Chains by home: each holds a record's number plus 1. */
  private heads = new Uint32Array(0);
  private links = new Uint32Array(0);
  private linked = 0;

  constructor(private readonly holder: { readonly bytes: Buffer }) {}

  add(start: number, end: number): void {
    const { stretches } = this;
    if (stretches[stretches.length - 1] === start) stretches[stretches.length - 1] = end;
    else stretches.push(start, end);
  }

  /** Undefined where there is no record. */
  get<T>({ home, key, skip }: Place, read: RecordReader<T>, at = 0): T | undefined {
    if (this.stretches.length > 0 || this.hashed < this.count) this.hash();
    const { bytes } = this.holder;
    const hash = hashBytes(key, skip, key.length, spread(home));
    const start = this.slots[this.slotOf(hash, home, key, skip, key.length) + 1];
    return start === 0 ? undefined : read(bytes, start, start + bytes.readUInt32LE(start - 4), at);
  }

  /** The buffer, and the index by key of every record so far. storage/native/table.h reads them too. */
  index(): { bytes: Buffer; slots: Uint32Array } {
    if (this.stretches.length > 0 || this.hashed < this.count) this.hash();
    return { bytes: this.holder.bytes, slots: this.slots };
  }

  /** The latest record of each key from a place up to a home, in order. */
  sorted(from: Place, endHome: number): Segment {
    const { bytes } = this.holder;
    const pairs = this.select(from, endHome);
    // As 64-bit numbers, the pairs sort by home and then by age.
    new BigUint64Array(pairs.buffer, 0, pairs.length / 2).sort();
    let count = 0;
    for (let first = 0, end = 0; first < pairs.length; first = end) {
      const home = pairs[first + 1];
      while (end < pairs.length && pairs[end + 1] === home) end += 2;
      if (end - first > 2) sortBySuffix(bytes, pairs, first, end);
      for (let at = first; at < end; at += 2) {
        if (at + 2 < end && compareRecords(bytes, pairs[at], bytes, pairs[at + 2]) === 0) continue;
        pairs[2 * count] = pairs[at];
        pairs[2 * count++ + 1] = home;
      }
    }
    return { bytes, pairs, first: 0, count, isRun: false };
  }

  private select({ home: firstHome, key, skip }: Place, endHome: number): Uint32Array {
    this.list();
    const { pairs, count } = this;
    if (firstHome === 0 && skip === key.length && endHome >= HOMES) return pairs.slice(0, 2 * count);
    const { bytes } = this.holder;
    const found: number[] = [];
    const offer = (start: number, home: number): void => {
      if (home > firstHome || compareSuffix(bytes, start, key, skip, key.length) >= 0) found.push(start, home);
    };
    if (endHome - firstHome > count) {
      for (let at = 0; at < 2 * count; at += 2)
        if (pairs[at + 1] >= firstHome && pairs[at + 1] < endHome) offer(pairs[at], pairs[at + 1]);
    } else {
      this.link();
      const { heads, links } = this;
      for (let home = firstHome; home < endHome; home++)
        for (let next = heads[this.chainOf(home)]; next !== 0; next = links[next - 1])
          if (pairs[2 * next - 1] === home) offer(pairs[2 * next - 2], home);
    }
    return Uint32Array.from(found);
  }

  private list(): void {
    const { stretches } = this;
    const { bytes } = this.holder;
    for (let at = 0; at < stretches.length; at += 2) {
      for (let start = stretches[at] + PREFIX; start < stretches[at + 1]; ) {
        if (2 * this.count + 2 > this.pairs.length) this.pairs = grown(this.pairs, 2 * this.count + 2);
        this.pairs[2 * this.count] = start;
        this.pairs[2 * this.count++ + 1] = bytes.readUInt32LE(start - PREFIX);
        start += bytes.readUInt32LE(start - 4) + PREFIX;
      }
    }
    this.stretches = [];
  }

  private hash(): void {
    this.list();
    if (4 * this.count > this.slots.length) this.widenSlots();
    const { pairs, slots, count } = this;
    const { bytes } = this.holder;
    for (let at = this.hashed; at < count; at++) {
      const start = pairs[2 * at];
      const home = pairs[2 * at + 1];
      const end = valueStart(bytes, start);
      const hash = hashBytes(bytes, start + 2, end, spread(home));
      const slot = this.slotOf(hash, home, bytes, start + 2, end);
      slots[slot] = hash;
      slots[slot + 1] = start;
    }
    this.hashed = count;
  }

  private widenSlots(): void {
    const old = this.slots;
    const slots = new Uint32Array(2 * powerAbove(3 * this.count));
    const mask = slots.length - 2;
    for (let at = 0; at < old.length; at += 2) {
      if (old[at + 1] === 0) continue;
      let slot = (old[at] << 1) & mask;
      while (slots[slot + 1] !== 0) slot = (slot + 2) & mask;
      slots[slot] = old[at];
      slots[slot + 1] = old[at + 1];
    }
    this.slots = slots;
  }

  /** The slot that has a key, or the empty one that would take it. */
  private slotOf(hash: number, home: number, key: Uint8Array, from: number, to: number): number {
    const { slots } = this;
    const { bytes } = this.holder;
    const mask = slots.length - 2;
    for (let slot = (hash << 1) & mask; ; slot = (slot + 2) & mask) {
      const start = slots[slot + 1];
      if (start === 0) return slot;
      if (slots[slot] !== hash || bytes.readUInt32LE(start - PREFIX) !== home) continue;
      if (compareSuffix(bytes, start, key, from, to) === 0) return slot;
    }
  }

  private chainOf(home: number): number {
    return spread(home) >>> (Math.clz32(this.heads.length) + 1);
  }

  private link(): void {
    if (this.count > this.links.length) {
      this.heads = new Uint32Array(powerAbove(2 * this.count));
      this.links = new Uint32Array(this.heads.length);
      this.linked = 0;
    }
    for (; this.linked < this.count; this.linked++) {
      const chain = this.chainOf(this.pairs[2 * this.linked + 1]);
      this.links[this.linked] = this.heads[chain];
      this.heads[chain] = this.linked + 1;
    }
  }
}

/** Sorts the records of one home, which are in order of age, and keeps that order among those of one key. */
function sortBySuffix(bytes: Buffer, pairs: Uint32Array, first: number, end: number): void {
  let at = first + 2;
  while (at < end && compareRecords(bytes, pairs[at - 2], bytes, pairs[at]) <= 0) at += 2;
  if (at === end) return;
  const starts: number[] = [];
  for (at = first; at < end; at += 2) starts.push(pairs[at]);
  starts.sort((a, b) => compareRecords(bytes, a, bytes, b));
  for (const [place, start] of starts.entries()) pairs[first + 2 * place] = start;
}

/** Records that are yet to be written to a file. */
export class Staged {
  bytes = Buffer.allocUnsafeSlow(1024);
  length = 0;
  private index?: Unsorted;
  private indexed = 0;

  get records(): Unsorted {
    this.index ??= new Unsorted(this);
    if (this.indexed < this.length) this.index.add(this.indexed, this.length);
    this.indexed = this.length;
    return this.index;
  }

  /** With no value, it adds a deletion. Returns where the record starts. */
  put(place: Place, value: Buffer | undefined): number {
    const length = value?.length ?? 0;
    const offset = this.prepare(place, length);
    if (value) copyBytes(value, 0, length, this.bytes, offset);
    return this.accept(offset + length, !value);
  }

  /** Writes the next record up to its value, and returns where that goes in `bytes`. It is added only by `accept`. */
  prepare({ home, key, skip }: Place, room: number): number {
    const suffix = key.length - skip;
    if (suffix < 0 || suffix > MAX_SUFFIX) throw new RangeError(`A key cannot have ${key.length} bytes.`);
    const start = this.length + PREFIX;
    const offset = start + 2 + suffix;
    if (offset + room > this.bytes.length) {
      const wider = Buffer.allocUnsafeSlow(2 * (offset + room));
      this.bytes.copy(wider, 0, 0, this.length);
      this.bytes = wider;
    }
    const { bytes } = this;
    bytes.writeUInt32LE(home, start - PREFIX);
    bytes.writeUInt16LE(2 * suffix, start);
    for (let at = 0; at < suffix; at++) bytes[start + 2 + at] = key[skip + at];
    return offset;
  }

  accept(end: number, isDeletion = false): number {
    const start = this.length + PREFIX;
    this.bytes.writeUInt32LE(end - start, start - 4);
    if (isDeletion) this.bytes[start] |= 1;
    this.length = end;
    return start;
  }

  /** Empties it, and keeps its room. */
  clear(): void {
    this.index = undefined;
    this.indexed = 0;
    this.length = 0;
  }
}
