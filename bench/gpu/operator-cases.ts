/** Every operator on random inputs. The tests run these on the CPU, and check.ts on a GPU, where there may be no test runner. */
import * as tf from "@tensorflow/tfjs-core";
import { Random } from "../../core/random.js";
import { registerCpu } from "../../tensor/cpu/register.js";
import { Csr } from "../../tensor/csr.js";
import type { ConvolutionOptions } from "../../tensor/kernel-contract.js";
import * as operators from "../../tensor/operators.js";
import { Adam } from "../../training/adam.js";
import { binaryLoss, classLoss } from "../../training/losses.js";
import { Parameters } from "../../training/parameters.js";

type Shape = [rows: number, columns: number];
export type OperatorCase = [shapes: Shape[], apply: (...inputs: tf.Tensor2D[]) => tf.Tensor];

export interface Sizes {
  rows: number;
  columns: number;
  heads: number;
  share: number;
  /** The most entries in a row. */
  most?: number;
  seed?: number;
}

export const usePortable = (): Promise<boolean> => tf.setBackend(registerCpu(undefined));

/** Some rows are empty, and a row may name a column twice. */
export function randomCsr(rows: number, columns: number, most: number, random: Random): Csr {
  const offsets = new Int32Array(rows + 1);
  for (let row = 0; row < rows; row++) offsets[row + 1] = offsets[row] + random.below(most + 1);
  return new Csr(
    offsets,
    Int32Array.from({ length: offsets[rows] }, () => random.below(columns)),
    columns,
  );
}

/** Each operator, with the shapes of its inputs, for one size of problem. */
export function operatorCases({
  rows,
  columns,
  heads,
  share,
  most = 5,
  seed = 0,
}: Sizes): Record<string, OperatorCase> {
  const random = new Random(seed);
  const csr = randomCsr(rows, columns, most, random);
  const width = heads * share;
  const [sources, targets, edges]: Shape[] = [
    [columns, width],
    [rows, width],
    [csr.entries, heads],
  ];
  const labels = Int32Array.from({ length: rows }, () => random.below(width));
  const inputs = share + 1;
  // A block's targets are the first of its sources.
  const block = new Csr(csr.offsets, csr.indexes, Math.max(rows, columns));
  const picks = Int32Array.from({ length: block.columns }, () => random.below(block.columns));
  const layer: Shape[] = [
    [block.columns, inputs],
    [inputs, width],
    [inputs, width],
    [1, width],
    [1, width],
    [1, width],
  ];
  const convolving =
    (options: Omit<ConvolutionOptions, "csr">, dropped = 0): OperatorCase[1] =>
    (x, self, weight, bias, source, target) => {
      const kept = dropped > 0 ? operators.dropout(tf.ones(edges), dropped, 5) : undefined;
      return operators.convolve({ x, self, weight, bias, source, target, kept }, { csr: block, ...options });
    };
  return {
    ...Object.fromEntries(
      (["sum", "mean", "max", "min"] as const).map((kind): [string, OperatorCase] => [
        kind,
        [[sources], (x) => operators.segmentReduce(csr, x, kind)],
      ]),
    ),
    gather: [[sources], (x) => operators.gatherRows(x, csr.indexes)],
    spmm: [[sources, edges], (x, weights) => operators.spmm(csr, x, weights)],
    edgeDot: [[targets, sources], (a, b) => operators.edgeDot(csr, a, b, heads)],
    edgeSoftmax: [[edges], (logits) => operators.edgeSoftmax(csr, logits)],
    attention: [
      [sources, [columns, heads], [rows, heads]],
      (values, sourceScores, targetScores) => operators.attention(csr, { values, sourceScores, targetScores }),
    ],
    "convolve, by the mean": [layer.slice(0, 4), convolving({ rows: picks })],
    "convolve, by the mean, with ELU": [layer.slice(0, 4), convolving({ activation: "elu" })],
    "convolve, by attention": [layer, convolving({ heads })],
    "convolve, by thinned attention, with ELU": [layer, convolving({ heads, rows: picks, activation: "elu" }, 0.3)],
    affine: [[targets, [width, columns], [1, columns], [rows, columns]], operators.affine],
    dropout: [[targets], (x) => operators.dropout(x, 0.3, -77)],
    "dropout, of some rows": [[sources], (x) => operators.dropout(x, 0.3, 9, undefined, csr.indexes)],
    "dropout, of some named rows": [[sources], (x) => operators.dropout(x, 0.3, 9, csr.entryRows, csr.indexes)],
    relu: [[targets], operators.relu],
    elu: [[targets], operators.elu],
    matMul: [[targets, [width, columns]], (a, b) => tf.matMul(a, b)],
    matMulTransposed: [[[width, rows], sources], (a, b) => tf.matMul(a, b, true, true)],
    arithmetic: [
      [targets, [1, width], [rows, 1]],
      (x, a, b) => tf.div(tf.mul(tf.sub(tf.add(x, a), b), b), tf.add(tf.square(a), 1)),
    ],
    curves: [
      [targets],
      (x) => tf.add(tf.mul(tf.tanh(x), tf.sigmoid(tf.neg(x))), tf.log(tf.sqrt(tf.add(tf.exp(x), tf.softplus(x))))),
    ],
    sums: [[targets], (x) => tf.add(tf.mul(tf.sum(x, 0, true), tf.sum(x, 1, true)), tf.sum(x))],
    cuts: [
      [targets, targets],
      (a, b) => tf.slice(tf.concat(tf.split(tf.concat([a, b], 1), 2, 1).toReversed()), [1, 0]),
    ],
    binaryLoss: [
      [[rows, 1]],
      (z) =>
        binaryLoss(
          z,
          Float32Array.from(labels, (label) => label % 2),
          new Float32Array(rows).fill(0.5),
        ),
    ],
    classLoss: [[targets], (z) => classLoss(z, labels)],
  };
}

export function randomValues(shapes: Shape[], seed = 1): Float32Array[] {
  const random = new Random(seed, "values");
  return shapes.map(([rows, columns]) => Float32Array.from({ length: rows * columns }, () => random.normal()));
}

/** The output, and then the gradient of each input for a random mix of the outputs. */
export async function evaluate([shapes, apply]: OperatorCase, values = randomValues(shapes)): Promise<Float32Array[]> {
  const tensors = tf.tidy(() => {
    const inputs = shapes.map((shape, at) => tf.tensor2d(values[at], shape));
    const output = apply(...inputs);
    const mix = tf.tensor(randomValues([[output.size, 1]], 2)[0], output.shape);
    return [output, ...tf.grads((...given) => apply(...(given as tf.Tensor2D[])))(inputs, mix)];
  });
  const results: Float32Array[] = [];
  for (const tensor of tensors) results.push((await tensor.data<"float32">()).slice());
  tf.dispose(tensors);
  return results;
}

/** A dense weight and an embedding table after three steps. */
export async function adamSteps(tableRows = 6): Promise<Float32Array[]> {
  const parameters = new Parameters(3);
  const [dense, table] = [parameters.matrix("dense", 19, 3), parameters.table("table", tableRows, 19, 1)];
  const optimizer = new Adam(parameters, { learningRate: 0.1, weightDecay: 0.5, seed: 0 });
  for (const rows of [
    [4, 1],
    [1, tableRows - 1, Math.floor(0.6 * tableRows), 0],
    [4, 1],
  ]) {
    optimizer
      .step((pass) => tf.sum(tf.square(tf.matMul(pass.rows(table, Int32Array.from(rows)), dense.value))))
      .dispose();
    await parameters.snapshot();
  }
  const weights = await parameters.snapshot();
  optimizer.dispose();
  parameters.dispose();
  return [weights.dense.values, weights.table.values];
}

/** The largest gap between two lists of arrays, relative to each array's size. NaN anywhere gives NaN. */
export function relativeGap(actual: ArrayLike<number>[], expected: ArrayLike<number>[]): number {
  const gaps = expected.map((given, at) => {
    const values = Array.from(given);
    const scale = values.reduce((largest, value) => Math.max(largest, Math.abs(value)), 1);
    return actual[at].length === values.length
      ? values.reduce((largest, value, place) => Math.max(largest, Math.abs(value - actual[at][place]) / scale), 0)
      : 1;
  });
  return Math.max(...gaps);
}
