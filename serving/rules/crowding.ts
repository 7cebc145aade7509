/** The two ways in which `diversity` counts items as alike. */
import { dot, lengthOf } from "../../core/arrays.js";
import type { Crowding, Item } from "./arrange.js";

/** Items are alike if they share a group. One may be in several, or in none. */
export function byGroups<T>(groupsOf: (item: T) => readonly unknown[]): Crowding<T> {
  const counts = new Map<unknown, number>();
  return {
    of: (item) => groupsOf(item).reduce<number>((most, group) => Math.max(most, counts.get(group) ?? 0), 0),
    add(item) {
      for (const group of new Set(groupsOf(item))) counts.set(group, (counts.get(group) ?? 0) + 1);
    },
  };
}

/** The mean cosine over all pairs of these unit vectors: (‖Σv‖² − n) / (n² − n). */
function meanCosine(units: readonly Float32Array[]): number {
  const { length } = units;
  if (length < 2) return 0;
  const total = new Float32Array(units[0].length);
  for (const unit of units) for (let at = 0; at < unit.length; at++) total[at] += unit[at];
  return (dot(total, total) - length) / (length * length - length);
}

/**
 * Items are alike if their cosine is at least halfway from the mean among `vectors` to 1. A fixed threshold would not
 * do: how close a user's candidates lie differs from model to model. An item with no vector is like no other.
 */
export function byLikeness<T extends Item>(vectors: ReadonlyMap<string, Float32Array | undefined>): Crowding<T> {
  const entries = new Map<string, { unit: Float32Array; alike: number; compared: number }>();
  for (const [id, vector] of vectors) {
    const length = vector ? lengthOf(vector) : 0;
    if (vector && length > 0) entries.set(id, { unit: vector.map((value) => value / length), alike: 0, compared: 0 });
  }
  const threshold = (1 + meanCosine(Array.from(entries.values(), ({ unit }) => unit))) / 2;
  const chosen: Float32Array[] = [];
  return {
    of({ id }) {
      const entry = entries.get(id);
      if (!entry) return 0;
      while (entry.compared < chosen.length) if (dot(entry.unit, chosen[entry.compared++]) >= threshold) entry.alike++;
      return entry.alike;
    },
    add({ id }) {
      const entry = entries.get(id);
      if (entry) chosen.push(entry.unit);
    },
  };
}
