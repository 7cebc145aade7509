import * as tf from "@tensorflow/tfjs-core";
import { beforeAll, describe, expect, test } from "vitest";
import { randomValues } from "../../bench/gpu/operator-cases.js";
import { CrossNetwork } from "../../gnn/layers/cross.js";
import { GatLayer } from "../../gnn/layers/gat.js";
import { SageLayer } from "../../gnn/layers/sage.js";
import { Csr } from "../../tensor/csr.js";
import { useDevice } from "../../tensor/device.js";
import { Matrix } from "../../tensor/matrix.js";
import { sigmoid } from "../../training/metrics.js";
import { Parameters } from "../../training/parameters.js";
import { scoring } from "../../training/pass.js";
import { largestGap } from "../fixtures.js";

beforeAll(() => useDevice());

// Four nodes, of which three are targets. Node 1 is isolated.
const NEIGHBORS = [[2], [], [3, 0, 1]];
const X = [
  [1, -2, 0.5],
  [0.3, 0.2, -1],
  [-1, 0.7, 2],
  [0.1, -0.4, 0.9],
];
const blockOf = (lists) => ({ edges: new Csr(Int32Array.of(0, 1, 1, 4), Int32Array.from(lists.flat()), 4) });

// The references below are the papers' formulas, in plain loops.
const times = (vector, matrix) =>
  matrix[0].map((_, column) => vector.reduce((total, value, row) => total + value * matrix[row][column], 0));
const plus = (...vectors) => vectors[0].map((_, at) => vectors.reduce((total, vector) => total + vector[at], 0));
const dot = (a, b) => a.reduce((total, value, at) => total + value * b[at], 0);
const each = (reduce) => (rows) => X[0].map((_, at) => (rows.length > 0 ? reduce(rows.map((row) => row[at])) : 0));
const total = (values) => values.reduce((a, b) => a + b);

function lstm(rows, w) {
  let [h, c] = [new Array(4).fill(0), new Array(4).fill(0)];
  for (const row of rows) {
    const gates = plus(times([...row, ...h], w["lstm.weight"]), w["lstm.bias"][0]);
    c = c.map((value, at) => sigmoid(gates[4 + at]) * value + sigmoid(gates[at]) * Math.tanh(gates[8 + at]));
    h = c.map((value, at) => sigmoid(gates[12 + at]) * Math.tanh(value));
  }
  return h;
}

const sage = (aggregator, aggregate) => [
  `GraphSAGE ${aggregator}`,
  (parameters) => new SageLayer(parameters, "l", { inputs: 3, outputs: 4, aggregator }),
  (w, own, rows) =>
    plus(times(own, w["own.weight"]), w["own.bias"][0], times(aggregate(rows, w), w["neighbors.weight"])),
];

function gat(w, own, rows) {
  const heads = [0, 2].flatMap((first) => {
    const cut = (vector) => vector.slice(first, first + 2);
    const values = rows.map((row) => cut(times(row, w["values.weight"])));
    const logits = values.map(
      (value) => dot(value, cut(w.source[0])) + dot(cut(times(own, w["values.weight"])), cut(w.target[0])),
    );
    const raised = logits.map((logit) => Math.exp(logit < 0 ? 0.2 * logit : logit));
    return plus([0, 0], ...values.map((value, at) => value.map((part) => (part * raised[at]) / total(raised))));
  });
  return plus(times(own, w["own.weight"]), w["own.bias"][0], heads);
}

/** Builds something with every weight random, biases included, and returns it with its weights as nested arrays. */
async function build(create) {
  const shapes = new Parameters(0);
  create(shapes);
  const saved = Object.fromEntries(
    shapes.all.map(({ name, value }, at) => [name, new Matrix(...value.shape, randomValues([value.shape], at)[0])]),
  );
  const parameters = new Parameters(0, saved);
  const layer = create(parameters);
  return {
    layer,
    parameters,
    w: Object.fromEntries(
      await Promise.all(parameters.all.map(async ({ name, value }) => [name.slice(2), await value.array()])),
    ),
  };
}

describe.each([
  sage(
    "mean",
    each((values) => total(values) / values.length),
  ),
  sage("sum", each(total)),
  sage(
    "min",
    each((values) => Math.min(...values)),
  ),
  sage(
    "max",
    each((values) => Math.max(...values)),
  ),
  sage("lstm", lstm),
  ["GAT", (parameters) => new GatLayer(parameters, "l", { inputs: 3, outputs: 4, heads: 2, attentionDropout: 0 }), gat],
])("%s", (name, create, reference) => {
  const expected = (w) =>
    NEIGHBORS.flatMap((list, node) =>
      reference(
        w,
        X[node],
        list.map((neighbor) => X[neighbor]),
      ),
    );

  test("is its formula, from its sources or from a larger table", async () => {
    const { layer, w } = await build(create);
    const direct = await Matrix.of(() => layer.apply(blockOf(NEIGHBORS), tf.tensor2d(X), scoring));
    const table = [[9, 9, 9], ...X.toReversed()];
    const indirect = await Matrix.of(() =>
      layer.apply({ ...blockOf(NEIGHBORS), rows: Int32Array.of(4, 3, 2, 1) }, tf.tensor2d(table), scoring),
    );
    expect([direct.rows, direct.columns]).toEqual([3, 4]);
    expect(largestGap(direct.values, expected(w))).toBeLessThan(1e-5);
    expect(indirect).toEqual(direct);
  });

  test.skipIf(name.endsWith("lstm"))("does not depend on the order of edges", async () => {
    const { layer, w } = await build(create);
    const output = await Matrix.of(() =>
      layer.apply(blockOf(NEIGHBORS.map((list) => list.toReversed())), tf.tensor2d(X), scoring),
    );
    expect(largestGap(output.values, expected(w))).toBeLessThan(1e-5);
  });

  test("has the gradients that finite differences of its formula give", async () => {
    const { layer, parameters, w } = await build(create);
    const loss = () => tf.sum(tf.square(layer.apply(blockOf(NEIGHBORS), tf.tensor2d(X), scoring)));
    const { grads } = tf.engine().gradients(
      loss,
      parameters.all.map(({ value }) => value),
    );
    for (const [at, { name: weight }] of parameters.all.entries()) {
      const slopes = w[weight.slice(2)].flatMap((row) =>
        row.map((value, column) => {
          const [above, below] = [1e-6, -1e-6, 0].map((step) => {
            row[column] = value + step;
            return dot(expected(w), expected(w));
          });
          return (above - below) / 2e-6;
        }),
      );
      expect(largestGap(await grads[at].data(), slopes)).toBeLessThan(2e-4);
    }
  });
});

test("the cross network is its formula", async () => {
  const { layer, w } = await build((parameters) => new CrossNetwork(parameters, "l", 3, 2));
  const cross = (first) =>
    [0, 1].reduce(
      (x, at) =>
        plus(
          first.map((value) => value * times(x, w[`${at}.weight`])[0]),
          w[`${at}.bias`][0],
          x,
        ),
      first,
    );
  expect(largestGap((await Matrix.of(() => layer.apply(tf.tensor2d(X)))).values, X.flatMap(cross))).toBeLessThan(1e-4);
});
