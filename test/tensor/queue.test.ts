import { setImmediate } from "node:timers/promises";
import * as tf from "@tensorflow/tfjs-core";
import { describe, expect, test } from "vitest";
import { evaluate, operatorCases, randomValues } from "../../bench/gpu/operator-cases.js";
import { readAhead } from "../../core/read-ahead.js";
import { loadAddon } from "../../tensor/cpu/addon.js";
import { overlap } from "../../tensor/cpu/queue.js";
import { useDevice } from "../../tensor/device.js";
import { gatherRows } from "../../tensor/operators.js";

const cases = operatorCases({ rows: 700, columns: 130, heads: 4, share: 10 });

describe.runIf(loadAddon()).each([1, 3, 6])("with %i threads", (threads) => {
  test("every operator and its gradients have the same bits when queued, whatever runs meanwhile", async () => {
    await useDevice({ device: "cpu", threads });
    for (const [shapes, apply] of Object.values(cases)) {
      const inputs = randomValues(shapes).map((values, at) => tf.tensor2d(values, shapes[at]));
      const compute = () => tf.tidy(() => tf.grads((...given) => tf.sum(tf.square(apply(...given))))(inputs));
      const read = (tensors) => tensors.map((tensor) => tensor.dataSync().slice());
      const expected = read(compute());
      for (const meanwhile of [setImmediate, () => evaluate(cases.arithmetic), () => overlap(compute, setImmediate)])
        expect(read(await overlap(compute, meanwhile))).toEqual(expected);
    }
  });

  test("a long chain that is handed over in parts, and reuses its buffers, has the same bits", async () => {
    await useDevice({ device: "cpu", threads });
    const x = tf.tensor2d(randomValues([[300, 64]])[0], [300, 64]);
    const link = (rows) =>
      tf.pad(
        tf.slice(tf.add(tf.mul(rows, 0.5), x), [0, 1]),
        [
          [0, 0],
          [0, 1],
        ],
        3,
      );
    const chain = (rows) => Array.from({ length: 60 }).reduce((last) => tf.tidy(() => link(last)), rows);
    const compute = () => tf.tidy(() => [chain(x), tf.grad((rows) => tf.sum(tf.square(chain(rows))))(x)]);
    const expected = compute().map((tensor) => tensor.arraySync());
    expect(expected[0][0].at(-1)).toBe(3);
    expect((await overlap(compute, setImmediate)).map((tensor) => tensor.arraySync())).toEqual(expected);
  });

  test("a queued kernel's failure goes to its own caller, and leaves the device usable", async () => {
    await useDevice({ device: "cpu", threads });
    const x = tf.tensor2d([[1], [2]]);
    let sum: number | undefined;
    const failing = overlap(
      () => gatherRows(x, Int32Array.of(2)),
      () => {
        sum = tf.sum(x).dataSync()[0];
      },
    );
    await expect(failing).rejects.toThrow(/out of range/);
    expect(sum).toBe(3);
    expect(await (await overlap(() => tf.neg(x), setImmediate)).array()).toEqual([[-1], [-2]]);
  });
});

test("an item that is read ahead comes in its turn, and so does a failure", async () => {
  async function* items() {
    yield* [1, 2];
    throw new Error("No third.");
  }
  const seen = [];
  const read = async () => {
    for await (const [item, fetchNext] of readAhead(items())) {
      await fetchNext();
      await fetchNext();
      seen.push(item);
    }
  };
  await expect(read()).rejects.toThrow("No third.");
  expect(seen).toEqual([1, 2]);
});
