import { close, openSync, readSync } from "node:fs";
import { requireAddon } from "../../core/addon.js";

const addon = requireAddon<{
  mapFile(descriptor: number, length: number): ArrayBuffer;
  releaseFile(mapping: ArrayBuffer): void;
}>();

const NOTHING = Buffer.alloc(0);
const SMALLEST_PAGE = 4096;

/** The start of a file, in memory: mapped, and so shared by all its readers, or without the addon, copied. */
export class FileBytes {
  bytes: Buffer = NOTHING;
  readonly descriptor: number;

  constructor(path: string) {
    this.descriptor = openSync(path, "r");
  }

  /**
   * Makes `bytes` show the file from `start` up to `end`, as well as what it showed before. The file must be that long.
   * `room` is how far to prepare for, where the file will grow.
   */
  cover(start: number, end: number, room = end): Buffer {
    const { descriptor } = this;
    if (end > this.bytes.length) {
      const wider = addon ? Buffer.from(addon.mapFile(descriptor, room)) : Buffer.allocUnsafeSlow(room);
      if (!addon) this.bytes.copy(wider, 0, 0, start);
      this.unmap();
      this.bytes = wider;
    }
    for (let at = start, count = 1; !addon && at < end && count > 0; at += count)
      count = readSync(descriptor, this.bytes, at, Math.min(end - at, 1 << 30), at);
    return this.bytes;
  }

  /**
   * Whether the mapping shows nothing written in the `length` bytes after `end`, up to which the file is covered. The rest
   * of a file's last page reads as zeros until it is written, and the page after it must not be read.
   */
  isBlankAfter(end: number, length: number): boolean {
    const isInPage = end % SMALLEST_PAGE > 0 && (end % SMALLEST_PAGE) + length <= SMALLEST_PAGE;
    if (!addon || !isInPage) return false;
    const { bytes } = this;
    for (let at = end; at < end + length; at++) if (bytes[at] !== 0) return false;
    return true;
  }

  /** Whoever lets go of a removed file last must free its blocks, which can take 100 ms. So that is left to another thread. */
  close(): void {
    this.unmap();
    close(this.descriptor, () => {});
  }

  private unmap(): void {
    if (this.bytes !== NOTHING) addon?.releaseFile(this.bytes.buffer as ArrayBuffer);
    this.bytes = NOTHING;
  }
}
