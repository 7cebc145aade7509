import { setImmediate } from "node:timers/promises";
import { largeArray } from "../core/large-arrays.js";
import { hashBytes } from "../storage/lsm/record.js";

const LINE_BREAK = 10;
/** Other work gets a turn after this many ids. */
const BUILD_BATCH = 65_536;

/** Where the id that has the byte `from` ends. `Buffer.indexOf` goes wrong past 2 GiB. */
export const lineEnd = (ids: Uint8Array, from: number): number =>
  Uint8Array.prototype.indexOf.call(ids, LINE_BREAK, from) + 1;

/** Finds an id's place in a packed list: an open-addressed table of 16 bytes an id, where a `Map` would take 80. */
export class IdIndex {
  /** Where each id starts, and where the last ends. */
  private readonly starts: Float64Array;
  /** Places, plus 1. */
  private readonly slots: Int32Array;

  private constructor(
    private readonly bytes: Buffer,
    count: number,
  ) {
    this.starts = largeArray(Float64Array, count + 1);
    this.slots = largeArray(Int32Array, 2 * count + 1);
  }

  static async of(ids: Uint8Array, count: number): Promise<IdIndex> {
    const index = new IdIndex(Buffer.from(ids.buffer, ids.byteOffset, ids.length), count);
    const { starts, slots } = index;
    for (let place = 0; place < count; place++) {
      if (place % BUILD_BATCH === BUILD_BATCH - 1) await setImmediate();
      starts[place + 1] = lineEnd(ids, starts[place]);
      slots[index.slotOf(ids, starts[place], starts[place + 1])] = place + 1;
    }
    return index;
  }

  /** The place of one packed id, or -1. */
  placeOf(id: Uint8Array): number {
    return this.slots[this.slotOf(id, 0, id.length)] - 1;
  }

  /** The slot that has the id, or else the free one where it belongs. */
  private slotOf(source: Uint8Array, start: number, end: number): number {
    const { bytes, starts, slots } = this;
    let slot = hashBytes(source, start, end) % slots.length;
    while (slots[slot] > 0 && bytes.compare(source, start, end, starts[slots[slot] - 1], starts[slots[slot]]) !== 0)
      slot = (slot + 1) % slots.length;
    return slot;
  }
}
