import * as tf from "@tensorflow/tfjs-core";
import fc from "fast-check";
import { Matrix as Dense, solve } from "ml-matrix";
import { beforeAll, describe, expect, test } from "vitest";
import { mean } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { stackBags } from "../../features/bags.js";
import { useDevice } from "../../tensor/device.js";
import { Matrix } from "../../tensor/matrix.js";
import { Adam } from "../../training/adam.js";
import { bestEpoch, shouldStop } from "../../training/early-stopping.js";
import { fitLogistic } from "../../training/logistic.js";
import { auc, precisionAt, sigmoid } from "../../training/metrics.js";
import { Parameters } from "../../training/parameters.js";
import { binColumns } from "../../training/trees/bins.js";
import { Booster } from "../../training/trees/boost.js";
import { predictForest } from "../../training/trees/forest.js";
import { largestGap } from "../fixtures.js";

beforeAll(() => useDevice());

const matrixOf = (rows) => new Matrix(rows.length, rows[0].length, Float32Array.from(rows.flat()));

test("AUC equals a count over all pairs", () => {
  const scores = fc.array(fc.nat(6), { minLength: 1 });
  fc.assert(
    fc.property(
      scores,
      scores,
      (a, b) => Math.abs(auc(a, b) - mean(a.flatMap((x) => b.map((y) => (1 + Math.sign(x - y)) / 2)))) < 1e-12,
    ),
  );
});

test("precision shares a tie at the cut evenly", () => {
  expect(precisionAt([9, 5, 1], [5, 5, 5, 0], 3)).toBeCloseTo((1 + 2 / 4) / 3, 12);
});

test("early stopping waits out its patience, and ignores a lucky start", () => {
  const scores = [0.99, 0.5, 0.7, 0.6, 0.7, 0.9];
  const schedule = { minEpochs: 2, maxEpochs: 9, patience: 2 };
  expect([1, 2, 3, 4, 5].map((rounds) => !shouldStop(schedule, scores.slice(0, rounds)))).toEqual([
    true,
    true,
    true,
    true,
    false,
  ]);
  expect(bestEpoch(scores.slice(0, 5), 2)).toBe(3);
});

test("Adam follows the published formula, and leaves unused rows of a table alone", async () => {
  const parameters = new Parameters(0, { table: matrixOf([[1], [2]]) });
  const table = parameters.table("table", 2, 1, 0);
  const optimizer = new Adam(parameters, { learningRate: 0.1, weightDecay: 0.2, seed: 0 });
  let [w, m, v] = [2, 0, 0];
  for (let t = 1; t <= 5; t++) {
    optimizer.step((pass) => tf.sum(tf.square(pass.rows(table, Int32Array.of(1))))).dispose();
    [m, v] = [0.9 * m + 0.1 * 2 * w, 0.999 * v + 0.001 * 4 * w * w];
    w = w * (1 - 0.1 * 0.2) - (0.1 * m) / (1 - 0.9 ** t) / (Math.sqrt(v / (1 - 0.999 ** t)) + 1e-8);
  }
  expect(largestGap((await parameters.snapshot()).table.values, [1, w])).toBeLessThan(1e-5);
});

test("logistic regression reaches the optimum that Newton's method finds", async () => {
  const random = new Random(1);
  const rows = Array.from({ length: 300 }, () => [random.normal(), random.normal(), random.below(2), 1]);
  const labels = Float32Array.from(rows, ([a, b, c]) => Number(random.uniform() < sigmoid(a - 2 * b + c)));
  const problems = [0.01, 0.3].map((penalty, skip) => ({
    penalty,
    scales: skip === 0 ? undefined : Float32Array.of(0.5, 1, 3),
    weights: Float32Array.from(rows, (_, at) => (at % 5 === skip ? 0 : 1 / 240)),
  }));
  const sparse = stackBags(
    rows.map((row) => (row[2] ? { ids: [0], values: [1] } : { ids: [], values: [] })),
    1,
  );
  const fits = await fitLogistic({ dense: matrixOf(rows.map((row) => row.slice(0, 2))), sparse }, labels, problems);
  for (const [at, { penalty, weights, scales = [1, 1, 1] }] of problems.entries()) {
    const penalties = Array.from(scales, (scale) => penalty / scale ** 2);
    const [x, ridge, w] = [new Dense(rows), Dense.diag([...penalties, 0]), Dense.zeros(4, 1)];
    for (let step = 0; step < 15; step++) {
      const p = x.mmul(w).to1DArray().map(sigmoid);
      const gradient = x
        .transpose()
        .mmul(Dense.columnVector(p.map((each, row) => weights[row] * (each - labels[row]))))
        .add(ridge.mmul(w));
      w.sub(
        solve(
          x
            .transpose()
            .mmul(x.clone().mulColumnVector(p.map((each, row) => weights[row] * each * (1 - each))))
            .add(ridge),
          gradient,
        ),
      );
    }
    expect(largestGap([...fits[at].dense, ...fits[at].sparse, fits[at].bias], w.to1DArray())).toBeLessThan(0.04);
  }
});

describe("boosted trees", () => {
  function boost(rows, labels, { trees = 1, categories = [], ...options }) {
    const settings = {
      objective: "regression",
      depth: 1,
      learningRate: 1,
      penalty: 0,
      minChildWeight: 1e-3,
      ...options,
    };
    const booster = new Booster(
      binColumns(matrixOf(rows), categories),
      { labels: Float32Array.from(labels), weights: new Float32Array(rows.length).fill(1) },
      settings,
    );
    for (let tree = 0; tree < trees; tree++) booster.addTree();
    const forest = JSON.parse(JSON.stringify(booster.forest));
    return { loss: booster.loss, predict: (inputs) => predictForest(forest, matrixOf(inputs)) };
  }

  test("a stump has the least squared error of any split, wherever missing values go", () => {
    const cell = fc.oneof(fc.nat(9), fc.nat(9), fc.constant(Number.NaN));
    fc.assert(
      fc.property(fc.array(fc.tuple(cell, cell, fc.nat(20)), { minLength: 2, maxLength: 30 }), (table) => {
        const squares = (part) =>
          part.reduce((total, row) => total + (row[2] - mean(part.map((each) => each[2]))) ** 2, 0);
        const errors = [0, 1].flatMap((column) =>
          Array.from({ length: 22 }, (_, choice) => {
            const isLeft = (row) => (Number.isNaN(row[column]) ? choice % 2 === 0 : row[column] < choice >> 1);
            return squares(table.filter(isLeft)) + squares(table.filter((row) => !isLeft(row)));
          }),
        );
        const inputs = table.map((row) => row.slice(0, 2));
        const predicted = boost(
          inputs,
          table.map((row) => row[2]),
          {},
        ).predict(inputs);
        expect(table.reduce((total, row, at) => total + (row[2] - predicted[at]) ** 2, 0)).toBeCloseTo(
          Math.min(...errors),
          2,
        );
      }),
      { numRuns: 300 },
    );
  });

  test("one split separates categories that no threshold could", () => {
    const rows = Array.from({ length: 60 }, (_, at) => [at % 6]);
    expect([
      ...boost(
        rows,
        rows.map(([code]) => code % 2),
        { categories: [0] },
      ).predict([[0], [1], [2], [5]]),
    ]).toEqual([0, 1, 0, 1]);
  });

  test("a leaf is a Newton step, shrunk by the penalty and the rate", () => {
    const { predict } = boost([[0], [0], [1], [1]], [0, 0, 1, 1], {
      objective: "binary",
      learningRate: 0.5,
      penalty: 1.5,
    });
    expect(largestGap(predict([[0], [1]]), [-0.25, 0.25])).toBeLessThan(1e-6);
  });

  test("deep trees learn an interaction, and the saved forest gives the training loss", () => {
    const random = new Random(3);
    const rows = Array.from({ length: 4000 }, () => [random.normal(), random.normal(), random.normal()]);
    const labels = rows.map(([a, b]) => Number(a > 0.3 !== b > -0.3));
    const { predict, loss } = boost(rows.slice(0, 3000), labels.slice(0, 3000), {
      objective: "binary",
      depth: 4,
      trees: 30,
      learningRate: 0.3,
      penalty: 1,
    });
    const logits = [...predict(rows)];
    expect(
      mean(logits.slice(3000).map((logit, at) => Number(Number(logit > 0) === labels[3000 + at]))),
    ).toBeGreaterThan(0.98);
    expect(mean(logits.slice(0, 3000).map((logit, at) => -Math.log(sigmoid(labels[at] ? logit : -logit))))).toBeCloseTo(
      loss,
      5,
    );
  });
});

test("rows that go down a tree together end where each would alone", () => {
  const split = fc.record({ column: fc.nat(2), missingLeft: fc.boolean(), limit: fc.nat(3), isCategory: fc.boolean() });
  fc.assert(
    fc.property(fc.array(split, { maxLength: 12 }), fc.constantFrom(0, 1, 7, 2500), (splits, count) => {
      const tree = Array.from({ length: 2 * splits.length + 1 }, (_, at) => {
        if (at >= splits.length) return { value: at };
        const { column, missingLeft, limit, isCategory } = splits[at];
        return {
          column,
          missingLeft,
          left: 2 * at + 1,
          ...(isCategory ? { categories: [limit, 4] } : { threshold: limit }),
        };
      });
      const random = new Random(count);
      const inputs = new Matrix(count, 3);
      inputs.values.set(inputs.values.map(() => [0, 1, 2, 3, 4, Number.NaN][Math.floor(6 * random.uniform())]));
      const leafOf = (row, node = tree[0]) => {
        if ("value" in node) return node.value;
        const value = row[node.column];
        const passes = node.categories ? node.categories.includes(value) : value <= node.threshold;
        return leafOf(row, tree[node.left + ((Number.isNaN(value) ? node.missingLeft : passes) ? 0 : 1)]);
      };
      const expected = Float32Array.from({ length: count }, (_, row) => 1 + leafOf(inputs.row(row)));
      expect(predictForest({ base: 1, trees: [tree] }, inputs)).toEqual(expected);
    }),
    { seed: 1, numRuns: 60 },
  );
});
