import { endOf } from "./arrays.js";
import { integers } from "./slabs.js";

/** A set of indexes that never changes, by open addressing. It is made and read several times as fast as a `Set`. */
export class IndexSet {
  readonly size: number;
  /** Each member plus 1. */
  private readonly cells: Int32Array;
  private readonly shift: number;

  /** Negative `members` are left out. */
  constructor(members: Int32Array) {
    // A small set is kept sparse, so that a miss seldom meets a member.
    const shift = Math.clz32(Math.max(255, 2 * Math.min(members.length, endOf(members))));
    const cells = integers(2 ** (32 - shift));
    const mask = cells.length - 1;
    let size = 0;
    for (let at = 0; at < members.length; at++) {
      const marked = members[at] + 1;
      let cell = Math.imul(marked, 0x9e3779b1) >>> shift;
      while (cells[cell] !== marked && cells[cell] !== 0) cell = (cell + 1) & mask;
      if (marked <= 0 || cells[cell] !== 0) continue;
      cells[cell] = marked;
      size++;
    }
    this.size = size;
    this.cells = cells;
    this.shift = shift;
  }

  has(index: number): boolean {
    const { cells } = this;
    for (let cell = Math.imul(index + 1, 0x9e3779b1) >>> this.shift; ; cell = (cell + 1) & (cells.length - 1)) {
      if (cells[cell] === 0) return false;
      if (cells[cell] === index + 1) return true;
    }
  }
}
