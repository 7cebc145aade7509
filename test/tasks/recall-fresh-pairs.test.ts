import { expect, test } from "vitest";
import { countFreshRows } from "../../tasks/recall/counts/fresh-rows.js";
import { MAX_STEPS } from "../../tasks/recall/counts/pairs.js";

/** The items that one user's new events, the latest first, put in the transitions of item 0. */
function transitionsOf(items) {
  const [one, ones] = [Float32Array.of(1), Float32Array.from(items, () => 1)];
  const visits = [Int32Array.of(0), Int32Array.of(0, 1), Int32Array.of(0), one, one, one];
  const events = [Int32Array.of(0, items.length), Int32Array.from(items), ones, ones, Int32Array.of(9), true];
  const { rows, offsets } = countFreshRows(visits, events, true);
  return [...rows.subarray(0, offsets[1])];
}

test("as in training, a repeated item is where its latest event is, even if an earlier one lies nearer", () => {
  const between = Array.from({ length: MAX_STEPS }, (_, at) => 2 + at);
  expect(transitionsOf([...between, 0, 1])).toEqual([...between, 1]);
  expect(transitionsOf([1, ...between, 0, 1])).toEqual(between);
});
