/**
 * A log is a file of frames, each of which is one transaction. Numbers are little-endian.
 *
 *     frame     u32 length of the body; u32 CRC-32 of the body; u32 CRC-32 of those eight bytes; the body
 *     body      sections
 *     section   u16 length of a table's name; u32 length of its records; the name; the records (unsorted.ts)
 *
 * A header's CRC starts from that of the header before, and the first from that of the file's name. So nothing passes
 * for a frame but one that was written for that place: what a killed writer leaves is ignored, and then written over.
 * A section with no name seals the log, and holds the name of the next.
 */
import { randomBytes } from "node:crypto";
import { closeSync, fstatSync, openSync, readSync, writevSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { flushEntry } from "../../core/atomic-file.js";
import { unlessMissing } from "../../core/errors.js";
import { FileBytes } from "./file-bytes.js";
import { Unsorted } from "./unsorted.js";

const HEADER = 12;
const LEAST_ROOM = 1 << 16;

export const LOG_NAME = /^\d{10}-[0-9a-f]{8}\.log$/;

export type Section = readonly [table: string, records: Buffer];

/** Makes an empty log, whose name sorts after that of `previous`. */
export function createLog(directory: string, previous = "0"): string {
  const number = Number.parseInt(previous, 10) + 1;
  const name = `${String(number).padStart(10, "0")}-${randomBytes(4).toString("hex")}.log`;
  closeSync(openSync(join(directory, name), "wx"));
  return name;
}

/** Writes every byte of `pieces`. A disk that fills up takes some of them before it refuses the rest. */
export function writeAll(descriptor: number, pieces: readonly Buffer[], position: number): number {
  let end = position;
  for (let left = pieces.filter(({ length }) => length > 0); left.length > 0; ) {
    let count = writevSync(descriptor, left, end);
    end += count;
    left = left.flatMap((piece) => {
      const taken = Math.min(count, piece.length);
      count -= taken;
      return taken < piece.length ? [piece.subarray(taken)] : [];
    });
  }
  return end;
}

export class LogFile {
  readonly tables = new Map<string, Unsorted>();
  /** Where the frames that have been read end. */
  end = 0;
  /** Once it is sealed, the name of the next log. */
  next?: string;
  private readonly file: FileBytes;
  private readonly header = Buffer.alloc(HEADER);
  private writing?: number;
  private chain: number;
  private flushed = 0;

  constructor(
    private readonly directory: string,
    readonly name: string,
  ) {
    this.file = new FileBytes(join(directory, name));
    this.chain = crc32(name);
  }

  /** Takes in the frames that have been added. Where there are none, it seldom needs a system call. */
  catchUp(): void {
    if (this.file.isBlankAfter(this.end, HEADER)) return;
    const { header } = this;
    const { descriptor } = this.file;
    while (this.next === undefined && readSync(descriptor, header, 0, HEADER, this.end) === HEADER) {
      if (crc32(header.subarray(0, 8), this.chain) !== header.readUInt32LE(8)) return;
      const end = this.end + HEADER + header.readUInt32LE(0);
      if (fstatSync(descriptor).size < end) return;
      if (crc32(this.cover(end).subarray(this.end + HEADER, end)) !== header.readUInt32LE(4)) return;
      this.accept(end);
    }
  }

  /** The caller holds the write lock, and has caught up. */
  append(sections: readonly Section[]): void {
    const body = sections.flatMap(([table, records]) => {
      const head = Buffer.allocUnsafe(6 + Buffer.byteLength(table));
      head.writeUInt16LE(head.length - 6);
      head.writeUInt32LE(records.length, 2);
      head.write(table, 6);
      return [head, records];
    });
    const { header } = this;
    header.writeUInt32LE(body.reduce((length, piece) => length + piece.length, 0));
    header.writeUInt32LE(
      body.reduce((crc, piece) => crc32(piece, crc), 0),
      4,
    );
    header.writeUInt32LE(crc32(header.subarray(0, 8), this.chain), 8);
    this.writing ??= openSync(join(this.directory, this.name), "r+");
    const end = writeAll(this.writing, [header, ...body], this.end);
    this.cover(end);
    this.accept(end);
  }

  seal(): void {
    this.append([["", Buffer.from(createLog(this.directory, this.name))]]);
  }

  /** Returns once the frames that have been read would outlive a power cut. */
  async flush(): Promise<void> {
    const { end } = this;
    if (this.flushed >= end) return;
    // A log that is gone has been merged into runs, which were flushed first.
    const handle = await open(join(this.directory, this.name), "r").catch(unlessMissing);
    await handle?.datasync().finally(() => handle.close());
    if (this.flushed === 0) await flushEntry(this.directory);
    this.flushed = Math.max(this.flushed, end);
  }

  close(): void {
    if (this.writing !== undefined) closeSync(this.writing);
    this.file.close();
  }

  private cover(end: number): Buffer {
    return this.file.cover(this.end, end, Math.min(2 ** 32 - 1, Math.max(LEAST_ROOM, 4 * end)));
  }

  private accept(end: number): void {
    const { bytes } = this.file;
    for (let at = this.end + HEADER; at < end; ) {
      const start = at + 6 + bytes.readUInt16LE(at);
      const table = bytes.toString("utf8", at + 6, start);
      at = start + bytes.readUInt32LE(at + 2);
      if (table === "") this.next = bytes.toString("utf8", start, at);
      else {
        const records = this.tables.get(table) ?? new Unsorted(this.file);
        this.tables.set(table, records);
        records.add(start, at);
      }
    }
    this.chain = this.header.readUInt32LE(8);
    this.end = end;
  }
}
