import { setImmediate } from "node:timers/promises";
import * as tf from "@tensorflow/tfjs-core";
import { beforeAll, expect, test } from "vitest";
import { operatorCases, randomValues } from "../../bench/gpu/operator-cases.js";
import { useDevice } from "../../tensor/device.js";
import { GradientTape } from "../../tensor/gradient-tape.js";

beforeAll(() => useDevice({ device: "cpu" }));

const read = (tensors) => tensors.map((tensor) => tensor && [...tensor.dataSync()]);

/** The gradients of a scalar, and the number of tensors that taking them left behind. */
function taped(compute, leaves) {
  const before = tf.memory().numTensors;
  const tape = new GradientTape();
  const gradients = tf.tidy(() => {
    const output = tape.record(() => compute(...leaves));
    return read(tape.gradients(output, leaves, tf.scalar(1)));
  });
  tape.dispose();
  return { gradients, leaked: tf.memory().numTensors - before };
}

test("every operator's gradients have the bits that TensorFlow.js's own backward pass gives", () => {
  for (const [shapes, apply] of Object.values(operatorCases({ rows: 70, columns: 30, heads: 4, share: 5 }))) {
    const inputs = randomValues(shapes).map((values, at) => tf.tensor2d(values, shapes[at]));
    const loss = (...given) => tf.sum(tf.square(apply(...given)));
    expect(taped(loss, inputs)).toEqual({ gradients: read(tf.grads(loss)(inputs)), leaked: 0 });
  }
});

test("a gradient that a kernel gives back, gives twice or keeps for itself is not freed under it", () => {
  const [a, b, unused] = [2, 3, 4].map((value) => tf.tensor2d([[value]]));
  const constant = tf.tensor2d([[7]]);
  const plus = tf.customGrad((x, y) => ({ value: tf.add(x, y), gradFunc: (grad) => [grad, grad] }));
  const fixed = tf.customGrad((x) => ({ value: tf.clone(x), gradFunc: () => constant }));
  const loss = (x, y) => tf.sum(tf.add(tf.mul(plus(tf.square(x), plus(x, y)), 10), fixed(tf.neg(y))));
  for (const _ of [1, 2]) expect(taped(loss, [a, b, unused])).toEqual({ gradients: [[50], [3], undefined], leaked: 0 });
});

test("a pass can be read between two recordings, and what runs meanwhile is not recorded", async () => {
  const x = tf.tensor2d([[3]]);
  const tape = new GradientTape();
  const square = tape.record(() => tf.square(x));
  await setImmediate();
  const constant = tf.mul(x, 2);
  const loss = tape.record(() => tf.sum(tf.mul(square, constant)));
  expect(read(tape.gradients(loss, [x], tf.scalar(0.5)))).toEqual([[18]]);
  tape.dispose();
});

test("a gradient of the wrong shape is refused, with its input's name", () => {
  const wrong = tf.customGrad((x) => ({ value: tf.sum(x), gradFunc: (grad) => grad }));
  expect(() => taped(wrong, [tf.tensor2d([[1, 2]])])).toThrow(/input 0 must be floats of the shape \[1,2\]/);
});
