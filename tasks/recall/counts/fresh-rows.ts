/** Counts the new pairs that walks from some items met: in ../native/fresh-rows.cc, or without the addon, in plain loops. */
import { requireAddon } from "../../../core/addon.js";
import { floats, integers } from "../../../core/slabs.js";
import { MAX_STEPS, type PairTable, STEP_WEIGHTS } from "./pairs.js";

/** The users of some items. Those of item i start at `offsets[i]`. Each stands for `strides` of the item's. */
export type Visits = readonly [
  items: Int32Array,
  offsets: Int32Array,
  /** Rows of the `Neighbors`. */
  users: Int32Array,
  levels: Float32Array,
  /** The chance that the user's event with the item is new. */
  freshness: Float32Array,
  strides: Float32Array,
];

/** The latest events of some users, with each event's chance of being new, and each user's number of events. */
export type Neighbors = readonly [
  offsets: Int32Array,
  slots: Int32Array,
  levels: Float32Array,
  freshness: Float32Array,
  degrees: Int32Array,
  isTimed: boolean,
];

/** It has room for every event of every visit. */
type Out = readonly [offsets: Int32Array, rows: Int32Array, values: Float32Array, second: Float32Array];

/** With `steps`, the weights from `MAX_STEPS` events earlier to as many later, it counts transitions. Nothing is scaled. */
type CountFreshRows = (visits: Visits, neighbors: Neighbors, steps: Float64Array | undefined, out: Out) => void;

export const countFreshRowsPortably: CountFreshRows = (visits, neighbors, steps, [ends, rows, values, second]) => {
  const [items, starts, users, visitLevels, visitFreshness, strides] = visits;
  const [offsets, slots, levels, freshness, degrees, isTimed] = neighbors;
  for (const [row, item] of items.entries()) {
    const pairs = new Map<number, { value: number; second: number; users: number; standFor: number }>();
    for (let visit = starts[row]; visit < starts[row + 1]; visit++) {
      const start = offsets[users[visit]];
      const theirs = slots.subarray(start, offsets[users[visit] + 1]);
      const own = theirs.indexOf(item);
      if (steps && own < 0) continue;
      const degree = degrees[users[visit]];
      // With times, the items that were not read are old. Without, they are like those that were.
      const stride = strides[visit] * (isTimed ? 1 : degree / theirs.length);
      for (const [at, other] of theirs.entries()) {
        // A repeated item counts once, by its latest event.
        if (other === item || theirs.indexOf(other) < at) continue;
        const isNew = 1 - (1 - visitFreshness[visit]) * (1 - freshness[start + at]);
        if (isNew === 0 || (steps && Math.abs(own - at) > MAX_STEPS)) continue;
        const share = steps ? steps[MAX_STEPS + own - at] : 1 / Math.sqrt(degree);
        const amount = isNew * share * Math.sqrt(visitLevels[visit] * levels[start + at]);
        const pair = pairs.get(other) ?? { value: 0, second: 0, users: 0, standFor: 0 };
        pairs.set(other, pair);
        pair.value += amount;
        pair.second += amount * (steps ? Number(at < own) : share);
        pair.users++;
        pair.standFor += stride;
      }
    }
    let end = ends[row];
    for (const [other, pair] of pairs) {
      // A pair that was met once may be chance, so the first user stands for no others.
      const stride = 1 + (pair.standFor / pair.users - 1) * (1 - 1 / pair.users);
      rows[end] = other;
      values[end] = stride * pair.value;
      second[end++] = stride * pair.second;
    }
    ends[row + 1] = end;
  }
};

const count = requireAddon<{ countFreshRows: CountFreshRows }>()?.countFreshRows ?? countFreshRowsPortably;

/** A row for each item of the visits. */
export function countFreshRows(visits: Visits, neighbors: Neighbors, isOrdered: boolean): Required<PairTable> {
  const [items, , users] = visits;
  const [starts] = neighbors;
  const most = users.reduce((total, user) => total + starts[user + 1] - starts[user], 0);
  const offsets = integers(items.length + 1);
  const rows = integers(most);
  const values = floats(most);
  const second = floats(most);
  count(visits, neighbors, isOrdered ? STEP_WEIGHTS : undefined, [offsets, rows, values, second]);
  return { offsets, rows, values, second };
}
