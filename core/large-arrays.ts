/** Typed arrays that grow with the data. They are private memory within the budget, and mapped scratch files beyond it. */

import { randomUUID } from "node:crypto";
import { closeSync, openSync, statfsSync, unlinkSync } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { requireAddon } from "./addon.js";
import { closing } from "./closing.js";
import { GraphkinError, messageOf } from "./errors.js";
import { MACHINE_BYTES, memoryFor, roomForArrays } from "./memory.js";
import { onThread } from "./tape.js";

interface Mappings {
  /** Zeros, or undefined if they would take the total of all threads past `limit`. */
  mapMemory(bytes: number, limit: number): ArrayBuffer | undefined;
  /** Reserves the disk space first, since a write to a mapping that finds none kills the process. */
  mapScratch(descriptor: number, bytes: number): ArrayBuffer;
  mapCopy(descriptor: number, bytes: number, offset: number): ArrayBuffer;
  /** Does nothing to any other buffer. */
  unmap(buffer: ArrayBufferLike): void;
  populate(bytes: Uint8Array): void;
  mappedBytes(): [inMemory: number, inFiles: number];
}

export type ArrayKind<Values> = {
  new (length: number): Values;
  new (buffer: ArrayBuffer): Values;
  readonly BYTES_PER_ELEMENT: number;
};

const addon = requireAddon<Mappings>();

/** A smaller array is not worth a mapping, and counts among the reserved bytes. */
const SMALL_BYTES = 4 * 2 ** 20;
const LEAST_MAPPED_BYTES = 2 ** 20;
/** A cold array stays in memory while all arrays take less than this share of their part of the budget. */
const COLD = { share: 0.25, smallBytes: 2 ** 18 };

/** The file has no name by the time that it is used, so nothing is left behind, however the process ends. */
function mapScratch(mappings: Mappings, bytes: number): ArrayBuffer {
  const path = join(tmpdir(), `graphkin-${randomUUID()}`);
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "wx+", 0o600);
    unlinkSync(path);
    return mappings.mapScratch(descriptor, bytes);
  } catch (error) {
    throw new GraphkinError(
      "unavailable",
      `The job needs a scratch file of ${Math.ceil(bytes / 2 ** 20)} MB in ${tmpdir()}: ${messageOf(error)}.`,
      "Free some disk space, set TMPDIR to a directory that has more, or give the job more memory.",
    );
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/**
 * `length` zeros. Call `release` when done with them: the garbage collector also frees them, but late, and arrays that are
 * made meanwhile go to disk. The buffer cannot be transferred to another thread.
 */
export function largeArray<Values>(Kind: ArrayKind<Values>, length: number): Values {
  const bytes = length * Kind.BYTES_PER_ELEMENT;
  const limit = bytes > 1024 ? memoryFor("arrays") : Number.POSITIVE_INFINITY;
  if (!addon || bytes <= Math.min(SMALL_BYTES, limit / 8)) return new Kind(length);
  return new Kind(addon.mapMemory(bytes, roomForArrays()) ?? mapScratch(addon, bytes));
}

/**
 * A `largeArray` that is written once or in order, and costs little more in a file. It goes there sooner, and so leaves the
 * memory to busier ones. One of many, given the length of them `all`, does so unless they would all fit.
 */
export function coldArray<Values>(Kind: ArrayKind<Values>, length: number, all = length): Values {
  const bytes = length * Kind.BYTES_PER_ELEMENT;
  const room = Math.floor(COLD.share * memoryFor("arrays"));
  const limit = all * Kind.BYTES_PER_ELEMENT > room ? 0 : room;
  if (!addon || bytes <= Math.min(COLD.smallBytes, room)) return new Kind(length);
  return new Kind(addon.mapMemory(bytes, limit) ?? mapScratch(addon, bytes));
}

/** A function that copies small arrays into cold ones of `segment` places. `all` is as for `coldArray`. */
export function coldCopier<Values extends Int32Array | Float32Array>(
  Kind: ArrayKind<Values>,
  segment: number,
  all?: number,
): (values: Values) => Values {
  let room = new Kind(0);
  return (values) => {
    if (room.length < values.length) room = coldArray(Kind, Math.max(segment, values.length), all);
    const copy = room.subarray(0, values.length) as Values;
    copy.set(values);
    room = room.subarray(values.length) as Values;
    return copy;
  };
}

/** Zeros in a scratch file, for work that can do without: nothing, where they would take over half of the free disk, or of the machine's memory. */
export function spareScratch<Values>(Kind: ArrayKind<Values>, length: number): Values | undefined {
  const bytes = length * Kind.BYTES_PER_ELEMENT;
  try {
    const { bavail, bsize } = statfsSync(tmpdir());
    return addon && 2 * bytes <= Math.min(bavail * bsize, MACHINE_BYTES)
      ? new Kind(mapScratch(addon, bytes))
      : undefined;
  } catch {
    return undefined;
  }
}

/** For an array that is about to be filled: another thread has the system clear its pages, which takes as long as filling them. */
export async function populate({ buffer, byteOffset, byteLength }: ArrayBufferView): Promise<void> {
  if (addon && byteLength > SMALL_BYTES)
    await onThread<Mappings>((later) => later.populate(new Uint8Array(buffer, byteOffset, byteLength)), {
      givesWay: true,
    });
}

/** Frees what `largeArray` gave, and empties every view of it. Native work that is already on a thread reads it to its end. */
export function release(...arrays: (ArrayBufferView | undefined)[]): void {
  for (const array of arrays) if (array) addon?.unmap(array.buffer);
}

/** `values`, which this takes over, if it has at least `length` places, or else a longer copy. */
export function enlarged<Values extends ArrayBufferView & ArrayLike<unknown>>(values: Values, length: number): Values {
  if (length <= values.length) return values;
  const longer = largeArray(values.constructor as ArrayKind<Values>, Math.max(length, 2 * values.length));
  new Uint8Array(longer.buffer).set(new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
  release(values);
  return longer;
}

/**
 * Part of a file, which must have all of it. Processes share its pages, and it takes no private memory until it is changed.
 * The file may be removed, and must not be written to. Nothing, for a part too small to be worth it or out of alignment.
 */
export function mappedPart<Values>(
  Kind: ArrayKind<Values>,
  descriptor: number,
  offset: number,
  length: number,
): Values | undefined {
  const bytes = length * Kind.BYTES_PER_ELEMENT;
  if (!addon || bytes < LEAST_MAPPED_BYTES || offset % Kind.BYTES_PER_ELEMENT > 0) return undefined;
  return new Kind(addon.mapCopy(descriptor, bytes, offset));
}

/** A whole file, likewise. */
export function mappedCopyOf(path: string): Promise<Uint8Array> {
  return closing(
    open(path),
    async (file) => mappedPart(Uint8Array, file.fd, 0, (await file.stat()).size) ?? file.readFile(),
  );
}

/** The bytes that the large arrays of this process take now. */
export function largeArrayBytes(): { inMemory: number; inFiles: number } {
  const [inMemory, inFiles] = addon?.mappedBytes() ?? [0, 0];
  return { inMemory, inFiles };
}
