/** Takes some keys out of what has been exported. */
import { range } from "../../core/arrays.js";
import type { Changes } from "./contract.js";
import { USED } from "./entry.js";
import { KeyTable } from "./key-table.js";

/** The places in `keys` of those that are not among `dropped`. */
function placesLeft(keys: Int32Array, dropped: Int32Array): Int32Array {
  const table = new KeyTable(2);
  table.reserve(dropped.length / 2);
  for (let at = 0; at < dropped.length; at += 2) table.claim(dropped[at], dropped[at + 1], USED);
  const found = table.findAll(keys);
  return range(0, found.length).filter((place) => found[place] < 0);
}

/** A column that the model does not read is empty, and stays so. */
function pick<T extends Int32Array | Float32Array>(values: T, count: number, places: Int32Array): T {
  const width = values.length / Math.max(1, count);
  const picked = values.slice(0, places.length * width) as T;
  for (const [at, place] of places.entries())
    for (let cell = 0; cell < width; cell++) picked[at * width + cell] = values[place * width + cell];
  return picked;
}

export const withoutKeys = (keys: Int32Array, dropped: Int32Array): Int32Array =>
  pick(keys, keys.length / 2, placesLeft(keys, dropped));

/** Returns whether it had any of them. */
export function forgetChanges(changes: Changes, dropped: Int32Array): boolean {
  const { keys } = changes.rows;
  const count = keys.length / 2;
  const places = placesLeft(keys, dropped);
  const removed = withoutKeys(changes.removed, dropped);
  if (places.length === count && removed.length === changes.removed.length) return false;
  changes.removed = removed;
  const columns = Object.entries(changes.rows).map(([name, values]) => [name, pick(values, count, places)]);
  changes.rows = Object.fromEntries(columns);
  return true;
}
