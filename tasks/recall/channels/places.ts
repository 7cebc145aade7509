import { endOf, grown } from "../../../core/arrays.js";
import { integers } from "../../../core/slabs.js";

/** For each slot, its place plus 1 in `marked`, and 0 for every other slot. */
let table = new Int32Array(0);
let marked: Int32Array = new Int32Array(0);

function unmark(): void {
  const cells = table;
  const slots = marked;
  for (let at = 0; at < slots.length; at++) cells[slots[at]] = 0;
}

function reserve(slots: Int32Array): Int32Array {
  table = grown(table, endOf(slots));
  return table;
}

/**
 * A table with the place, plus 1, of each of `slots`, which must never change. Slots past its end have none. It holds until
 * the next call in this file, and costs nothing for the same array again: each channel in turn asks for one slate's.
 */
export function placesOf(slots: Int32Array): Int32Array {
  if (slots === marked) return table;
  unmark();
  const cells = reserve(slots);
  for (let at = 0; at < slots.length; at++) cells[slots[at]] = at + 1;
  marked = slots;
  return cells;
}

/** The distinct slots of some lists, in order of appearance, and the lists as places among them. */
export function numbered(lists: readonly Int32Array[]): { slots: Int32Array; places: Int32Array[] } {
  unmark();
  const slots = integers(lists.reduce((total, { length }) => total + length, 0));
  let count = 0;
  const places = lists.map((list) => {
    const cells = reserve(list);
    const own = integers(list.length);
    // With no branch on the table, so that many reads of it wait for memory together.
    for (let at = 0; at < list.length; at++) {
      const slot = list[at];
      const known = cells[slot];
      const isNew = (known - 1) >>> 31;
      slots[count] = slot;
      count += isNew;
      cells[slot] = known | (count & -isNew);
      own[at] = cells[slot] - 1;
    }
    return own;
  });
  marked = slots.subarray(0, count);
  return { slots: marked, places };
}
