import * as tf from "@tensorflow/tfjs-core";
import { Matrix as Dense, EigenvalueDecomposition } from "ml-matrix";
import { describe, expect, test } from "vitest";
import { evaluate, operatorCases, randomValues, relativeGap, usePortable } from "../../bench/gpu/operator-cases.js";
import { Csr } from "../../tensor/csr.js";
import { useDevice } from "../../tensor/device.js";
import { Matrix } from "../../tensor/matrix.js";
import { edgeSoftmax, segmentReduce } from "../../tensor/operators.js";
import { topEigenvectors } from "../../tensor/subspace.js";
import { largestGap } from "../fixtures.js";

describe.each([
  ["portable", usePortable],
  ["cpu", () => useDevice({ device: "cpu" })],
])("%s", (_, use) => {
  const cases = operatorCases({ rows: 4, columns: 3, heads: 2, share: 2, most: 3, seed: 4 });

  test.each(Object.keys(cases))("the gradients of %s match finite differences", async (name) => {
    await use();
    const values = randomValues(cases[name][0]);
    const [output, ...gradients] = await evaluate(cases[name], values);
    const [mix] = randomValues([[output.length, 1]], 2);
    const moved = async (input, at, step) => {
      const [result] = await evaluate(
        cases[name],
        values.with(input, values[input].with(at, values[input][at] + step)),
      );
      return result.reduce((total, value, place) => total + value * mix[place], 0);
    };
    const slopes = values.map(() => []);
    for (const [input, own] of values.entries())
      for (const at of own.keys())
        slopes[input].push(((await moved(input, at, 2e-3)) - (await moved(input, at, -2e-3))) / 4e-3);
    expect(relativeGap(gradients, slopes)).toBeLessThan(3e-3);
  });

  const csr = new Csr(Int32Array.of(0, 2, 2, 3), Int32Array.of(0, 2, 1), 3);

  test.each([
    ["sum", [4, 0, -5]],
    ["mean", [2, 0, -5]],
    ["max", [3, 0, -5]],
    ["min", [1, 0, -5]],
  ])("a segment's %s is worked out by hand, and is 0 where it is empty", async (kind, expected) => {
    await use();
    expect([...(await Matrix.of(() => segmentReduce(csr, tf.tensor2d([[1], [-5], [3]]), kind))).values]).toEqual(
      expected,
    );
  });

  test("a softmax of huge logits is finite", async () => {
    await use();
    expect(
      largestGap((await Matrix.of(() => edgeSoftmax(csr, tf.tensor2d([[1000], [1001], [-1000]])))).values, [
        1 / (1 + Math.E),
        Math.E / (1 + Math.E),
        1,
      ]),
    ).toBeLessThan(1e-6);
  });
});

test("subspace iteration finds the eigenvalues of a full decomposition", async () => {
  await useDevice({ device: "cpu" });
  const factor = Dense.from1DArray(40, 40, randomValues([[40, 40]])[0]).mulRowVector(
    Array.from({ length: 40 }, (_, at) => 0.8 ** at),
  );
  const square = factor.mmul(factor.transpose());
  const expected = new EigenvalueDecomposition(square, { assumeSymmetric: true }).realEigenvalues.toReversed();
  const { values, vectors } = await topEigenvectors((x) => tf.matMul(tf.tensor2d(square.to2DArray()), x), {
    size: 40,
    count: 8,
    rounds: 8,
    seed: 0,
  });
  expect(relativeGap([values.slice(0, 4)], [expected.slice(0, 4)])).toBeLessThan(1e-3);
  const first = Dense.columnVector([...vectors.column(0)]);
  expect(largestGap(square.mmul(first).div(values[0]).to1DArray(), first.to1DArray())).toBeLessThan(1e-3);
});
