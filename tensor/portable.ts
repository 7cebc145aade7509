/** Each operator from stock ops alone, differentiated by TensorFlow.js. Any backend runs these, and tests hold kernels to them. */
import * as tf from "@tensorflow/tfjs-core";
import { mix } from "../core/random.js";
import type { Csr } from "./csr.js";
import type { AdamStep } from "./kernel-contract.js";

const indexes = (values: Int32Array): tf.Tensor1D => tf.tensor1d(values, "int32");

/** `x`, with no gradient flowing back through it. */
const constant = (x: tf.Tensor): tf.Tensor2D =>
  tf.customGrad((input) => ({
    value: tf.clone(input as tf.Tensor2D),
    gradFunc: (grad: tf.Tensor2D) => tf.zerosLike(grad),
  }))(x);

/**
 * Gathering and summing by row are each other's gradients. The stock pair goes through UnsortedSegmentSum, which the
 * plain CPU backend computes in rows x entries steps.
 */
function scatterSum(values: tf.Tensor2D, rows: Int32Array, count: number): tf.Tensor2D {
  const summed = (x: tf.Tensor2D): tf.Tensor2D =>
    x.size === 0 || count === 0
      ? tf.zeros([count, x.shape[1]])
      : tf.scatterND(tf.tensor2d(rows, [rows.length, 1], "int32"), x, [count, x.shape[1]]);
  return tf.customGrad((x) => ({
    value: summed(x as tf.Tensor2D),
    gradFunc: (grad: tf.Tensor2D) => gatherRows(grad, rows),
  }))(values);
}

export function gatherRows(x: tf.Tensor2D, rows: Int32Array): tf.Tensor2D {
  return tf.customGrad((table) => ({
    value: tf.gather(table as tf.Tensor2D, indexes(rows)),
    gradFunc: (grad: tf.Tensor2D) => scatterSum(grad, rows, x.shape[0]),
  }))(x);
}

/** [rows, 1]: one over each row's number of entries, and 1 for a row that has none. */
export function inverseDegrees(csr: Csr): tf.Tensor2D {
  const values = new Float32Array(csr.rows);
  for (let row = 0; row < values.length; row++) values[row] = 1 / Math.max(1, csr.degree(row));
  return tf.tensor2d(values, [csr.rows, 1]);
}

export function segmentSum(csr: Csr, x: tf.Tensor2D, mean: boolean): tf.Tensor2D {
  const sums = scatterSum(gatherRows(x, csr.indexes), csr.entryRows, csr.rows);
  return mean ? tf.mul(sums, inverseDegrees(csr)) : sums;
}

export function spmm(csr: Csr, x: tf.Tensor2D, weights: tf.Tensor2D): tf.Tensor2D {
  const width = x.shape[1];
  const heads = weights.shape[1];
  const messages = tf.mul(
    tf.reshape(gatherRows(x, csr.indexes), [csr.entries, heads, width / heads]),
    tf.expandDims(weights, 2),
  );
  return scatterSum(tf.reshape(messages, [csr.entries, width]), csr.entryRows, csr.rows);
}

export function edgeDot(csr: Csr, targets: tf.Tensor2D, sources: tf.Tensor2D, heads: number): tf.Tensor2D {
  const products = tf.mul(gatherRows(targets, csr.entryRows), gatherRows(sources, csr.indexes));
  return tf.sum(tf.reshape(products, [csr.entries, heads, sources.shape[1] / heads]), 2);
}

/** For each entry, the largest of `values` in its row. Each round doubles the reach, going round within the row. */
function rowMaximum(csr: Csr, values: tf.Tensor2D): tf.Tensor2D {
  const { offsets, entryRows } = csr;
  let maximum = constant(values);
  for (let reach = 1; entryRows.some((row) => csr.degree(row) > reach); reach *= 2) {
    const others = entryRows.map((row, at) => offsets[row] + ((at - offsets[row] + reach) % csr.degree(row)));
    maximum = tf.maximum(maximum, gatherRows(maximum, others));
  }
  return constant(maximum);
}

export function edgeSoftmax(csr: Csr, logits: tf.Tensor2D): tf.Tensor2D {
  const raised: tf.Tensor2D = tf.exp(tf.sub<tf.Tensor2D>(logits, rowMaximum(csr, logits)));
  return tf.div(raised, gatherRows(scatterSum(raised, csr.entryRows, csr.rows), csr.entryRows));
}

export function extreme(csr: Csr, x: tf.Tensor2D, max: boolean): tf.Tensor2D {
  const values = gatherRows(x, csr.indexes);
  const signed: tf.Tensor2D = max ? values : tf.neg(values);
  // 1 where the entry is its row's extreme, and otherwise 0.
  const wins: tf.Tensor2D = constant(tf.add(1, tf.sign(tf.sub(signed, rowMaximum(csr, signed)))));
  const ties = constant(tf.maximum(scatterSum(wins, csr.entryRows, csr.rows), 1));
  return tf.div(scatterSum(tf.mul(values, wins), csr.entryRows, csr.rows), ties);
}

export function dropout(
  x: tf.Tensor2D,
  key: number,
  threshold: number,
  scale: number,
  names?: Int32Array,
): tf.Tensor2D {
  const mask = new Float32Array(x.size);
  const width = x.size / x.shape[0];
  for (let at = 0; at < mask.length; at++) {
    const counter = names ? Math.imul(names[Math.floor(at / width)], width) + (at % width) : at;
    mask[at] = mix(key, counter) >>> 0 < threshold ? 0 : scale;
  }
  return tf.mul(x, tf.tensor2d(mask, x.shape));
}

/** The new weights and moments. A row's two moments lie side by side. */
export function adam(
  weights: tf.Tensor2D,
  moments: tf.Tensor2D,
  grad: tf.Tensor2D,
  rows: Int32Array | undefined,
  step: AdamStep,
): [tf.Tensor2D, tf.Tensor2D] {
  const used = (all: tf.Tensor2D): tf.Tensor2D => (rows ? gatherRows(all, rows) : all);
  const replace = (all: tf.Tensor2D, part: tf.Tensor2D): tf.Tensor2D =>
    rows ? tf.add(all, scatterSum(tf.sub(part, used(all)), rows, all.shape[0])) : part;
  const [first, second] = tf.split<tf.Tensor2D>(used(moments), 2, 1);
  const m: tf.Tensor2D = tf.add(tf.mul(first, step.beta1), tf.mul(grad, 1 - step.beta1));
  const v: tf.Tensor2D = tf.add(tf.mul(second, step.beta2), tf.mul(tf.square(grad), 1 - step.beta2));
  const change = tf.div(tf.mul(m, step.rate), tf.add(tf.sqrt(tf.relu(v)), step.epsilon));
  return [
    replace(weights, tf.sub(tf.mul(used(weights), 1 - step.decay), change)),
    replace(moments, tf.concat([m, v], 1)),
  ];
}

export function affine(x: tf.Tensor2D, weight: tf.Tensor2D, bias?: tf.Tensor2D, plus?: tf.Tensor2D): tf.Tensor2D {
  let sum = tf.matMul<tf.Tensor2D>(x, weight);
  for (const term of [bias, plus]) if (term) sum = tf.add(sum, term);
  return sum;
}
