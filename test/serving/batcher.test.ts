import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Batcher } from "../../serving/batcher.js";

/** A batcher of at most 4 inputs, whose batches end only when they are told to. */
function held() {
  const batches = [];
  const run = (inputs) =>
    new Promise((resolve, reject) => batches.push({ inputs, end: () => resolve(inputs.map((x) => -x)), reject }));
  const batcher = new Batcher(run, { most: 4, sizeOf: () => 1 }, () => {});
  const add = (...inputs) => inputs.map((input) => batcher.add("key", input, () => input === 99));
  const started = async () => {
    for (let turn = 0; turn < 3; turn++) await setImmediate();
    return batches.map(({ inputs }) => inputs);
  };
  return { batches, add, started };
}

test("a second batch runs beside the first once it is half full, and never a third", async () => {
  const { batches, add, started } = held();
  const answers = add(1);
  expect(await started()).toEqual([[1]]);
  answers.push(...add(2));
  expect(await started()).toEqual([[1]]);
  answers.push(...add(3));
  expect(await started()).toEqual([[1], [2, 3]]);
  answers.push(...add(4, 5, 6, 7, 8));
  expect(await started()).toHaveLength(2);
  batches[1].end();
  expect((await started())[2]).toEqual([4, 5, 6, 7]);
  batches[2].end();
  expect(await started()).toHaveLength(3);
  batches[0].end();
  expect((await started())[3]).toEqual([8]);
  batches[3].end();
  expect(await Promise.all(answers)).toEqual([-1, -2, -3, -4, -5, -6, -7, -8]);
});

test("a failed batch fails its own calls alone, and a cancelled call is in no batch", async () => {
  const { batches, add, started } = held();
  const first = Promise.allSettled(add(1));
  await started();
  const second = Promise.allSettled(add(2, 99));
  expect(await started()).toEqual([[1], [2]]);
  batches[0].reject(new Error("lost"));
  batches[1].end();
  expect(await first).toMatchObject([{ reason: { message: "lost" } }]);
  expect(await second).toMatchObject([{ value: -2 }, { reason: { code: "cancelled" } }]);
});
