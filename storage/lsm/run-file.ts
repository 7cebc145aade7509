/**
 * One file of a run: sorted records, never changed once it is written. Numbers are little-endian u32.
 *
 *     records     see record.ts; then zeros, up to a multiple of four bytes
 *     pairs       each record's start and home; then the end of the last, and 0
 *     directory   for each slot, and one more: the number of records in the slots before it
 *
 * The homes from the file's first to its last are divided evenly among the slots, of which there is one for every two
 * records. So a read touches a slot, a few pairs that lie together, and only the record that it wants. The manifest has
 * the number of records, the first and last home, and the file's length and CRC-32.
 */
import { fstatSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { damagedStore } from "../../core/errors.js";
import type { Segment } from "./cursor.js";
import { FileBytes } from "./file-bytes.js";
import type { FileInfo } from "./manifest.js";
import { compareSuffix, type Place, type RecordReader } from "./record.js";

type Extent = Pick<FileInfo, "firstHome" | "lastHome" | "count">;

export const slotCount = (count: number): number => Math.ceil(count / 2);

/** A home's slot is its distance from the first home times this, rounded down. */
export const slotsPerHome = ({ firstHome, lastHome, count }: Extent): number =>
  slotCount(count) / (lastHome - firstHome + 1);

const NONE = new Uint32Array(0);

/** It is opened when it is first read, which fails with ENOENT if a merge has removed it since. */
export class RunFile {
  private file?: FileBytes;
  private bytes: Buffer = Buffer.alloc(0);
  private readonly scale: number;
  private pairs: Uint32Array = NONE;
  private slots: Uint32Array = NONE;

  constructor(
    private readonly directory: string,
    readonly info: FileInfo,
  ) {
    this.scale = slotsPerHome(info);
  }

  /** Undefined where there is no record. The home must be within the file's. */
  get<T>(place: Place, read: RecordReader<T>, at: number): T | undefined {
    const pair = 2 * this.seek(place);
    const { pairs, bytes } = this;
    const { home, key, skip } = place;
    if (pairs[pair + 1] !== home || pair === 2 * this.info.count) return undefined;
    if (compareSuffix(bytes, pairs[pair], key, skip, key.length) !== 0) return undefined;
    return read(bytes, pairs[pair], pairs[pair + 2], at);
  }

  /** The number of records in the slots before a home's. */
  slotStart(home: number): number {
    this.open();
    return this.slots[Math.floor((home - this.info.firstHome) * this.scale)];
  }

  /** Where the first record of a home starts, if it is among the next few from `first`; or else 0. */
  startNear(first: number, home: number): number {
    const { pairs } = this;
    for (let at = 2 * first; at < 2 * first + 8 && at < pairs.length; at += 2)
      if (pairs[at + 1] === home) return pairs[at];
    return 0;
  }

  byteAt(start: number): number {
    return this.bytes[start];
  }

  /** Its records from a place on. */
  from(place: Place): Segment {
    this.open();
    const first = place.home < this.info.firstHome ? 0 : this.seek(place);
    return { bytes: this.bytes, pairs: this.pairs, first, count: this.info.count, isRun: true };
  }

  mapped(): Buffer {
    this.open();
    return this.bytes;
  }

  verify(): void {
    this.open();
    if (crc32(this.bytes) !== this.info.crc)
      throw damagedStore(this.directory, `${this.info.name} does not match its checksum`);
  }

  close(): void {
    this.file?.close();
    this.file = undefined;
    this.pairs = NONE;
  }

  /** The number of records before a place. */
  private seek({ home, key, skip }: Place): number {
    this.open();
    const { pairs, slots } = this;
    const slot = Math.floor((home - this.info.firstHome) * this.scale);
    let low = slots[slot];
    for (let high = slots[slot + 1]; low < high; ) {
      const middle = (low + high) >>> 1;
      const order = pairs[2 * middle + 1] - home || compareSuffix(this.bytes, pairs[2 * middle], key, skip, key.length);
      if (order === 0) return middle;
      if (order < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private open(): void {
    if (this.pairs !== NONE) return;
    const { name, bytes: length, count } = this.info;
    this.file ??= new FileBytes(join(this.directory, name));
    if (fstatSync(this.file.descriptor).size !== length)
      throw damagedStore(this.directory, `${name} has been cut short or added to`);
    this.bytes = this.file.cover(0, length);
    const { buffer } = this.bytes;
    const slots = slotCount(count) + 1;
    this.slots = new Uint32Array(buffer, length - 4 * slots, slots);
    this.pairs = new Uint32Array(buffer, length - 4 * slots - 8 * (count + 1), 2 * (count + 1));
  }
}

const AHEAD = 64;
const LEAST_AHEAD = 4;
const ahead = { files: new Uint32Array(AHEAD), homes: new Uint32Array(AHEAD), steps: new Uint32Array(AHEAD) };

/** The files of one run. */
export class Run {
  constructor(readonly files: readonly RunFile[]) {}

  /** Looks for each place that has nothing `found` yet. */
  fill<T>(places: readonly Place[], found: (T | undefined)[], read: RecordReader<T>): void {
    for (let first = 0; first < places.length; first += AHEAD) {
      const end = Math.min(places.length, first + AHEAD);
      if (end - first >= LEAST_AHEAD) this.warm(places, found, first, end);
      for (let at = first; at < end; at++) if (found[at] === undefined) found[at] = this.get(places[at], read, at);
    }
  }

  /** A read waits for memory three times in a row. Taking each step for many keys at once lets those waits overlap. */
  private warm(places: readonly Place[], found: readonly unknown[], first: number, end: number): void {
    const { files } = this;
    let count = 0;
    for (let at = first; at < end; at++) {
      const { home } = places[at];
      const file = found[at] === undefined ? this.firstReaching(home) : files.length;
      if (file === files.length || files[file].info.firstHome > home) continue;
      ahead.files[count] = file;
      ahead.homes[count++] = home;
    }
    const { homes, steps } = ahead;
    for (let at = 0; at < count; at++) steps[at] = files[ahead.files[at]].slotStart(homes[at]);
    for (let at = 0; at < count; at++) steps[at] = files[ahead.files[at]].startNear(steps[at], homes[at]);
    for (let at = 0; at < count; at++) steps[at] = files[ahead.files[at]].byteAt(steps[at]);
  }

  private get<T>(place: Place, read: RecordReader<T>, at: number): T | undefined {
    const { files } = this;
    // A home with many records can lie across several files.
    for (
      let next = this.firstReaching(place.home);
      next < files.length && files[next].info.firstHome <= place.home;
      next++
    ) {
      const found = files[next].get(place, read, at);
      if (found !== undefined) return found;
    }
    return undefined;
  }

  *from(place: Place, endHome: number): Generator<Segment> {
    const { files } = this;
    for (let at = this.firstReaching(place.home); at < files.length && files[at].info.firstHome < endHome; at++)
      yield files[at].from(place);
  }

  private firstReaching(home: number): number {
    let low = 0;
    for (let high = this.files.length; low < high; ) {
      const middle = (low + high) >>> 1;
      if (this.files[middle].info.lastHome < home) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
