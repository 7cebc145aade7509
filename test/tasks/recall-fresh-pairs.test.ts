import { expect, test } from "vitest";
import { FreshPairs } from "../../tasks/recall/counts/fresh-pairs.js";
import { GrowthTable } from "../../tasks/recall/counts/growth.js";
import { MAX_STEPS } from "../../tasks/recall/counts/pairs.js";

/** The items that one user's new events, the latest first, put in the transitions of item 0. */
function transitionsOf(items) {
  const growth = new GrowthTable(new Float32Array(100).fill(1));
  const pairs = new FreshPairs(undefined, { all: [{}, {}, {}] }, undefined, undefined, { growth });
  const ones = items.map(() => 1);
  const visits = { ends: [1], levels: [1], freshness: [1], strides: [1] };
  const events = { offsets: [0, items.length], slots: items, freshness: ones, levels: ones, times: ones, degrees: [9] };
  return [...pairs.count("transitions", 0, visits, 0, [0], events).rows];
}

test("as in training, a repeated item is where its latest event is, even if an earlier one lies nearer", () => {
  const between = Array.from({ length: MAX_STEPS }, (_, at) => 2 + at);
  expect(transitionsOf([...between, 0, 1])).toEqual([...between, 1]);
  expect(transitionsOf([1, ...between, 0, 1])).toEqual(between);
});
