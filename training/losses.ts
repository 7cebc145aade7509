import * as tf from "@tensorflow/tfjs-core";
import { mean, range, sum } from "../core/arrays.js";
import { Csr } from "../tensor/csr.js";
import { hasKernel, runKernel } from "../tensor/kernel-contract.js";
import { Matrix } from "../tensor/matrix.js";
import { edgeSoftmax, gatherRows, spmm } from "../tensor/operators.js";
import { mustBeFinite } from "./divergence.js";
import type { Pairs } from "./pairs.js";

const column = (values: Float32Array): tf.Tensor2D => tf.tensor2d(values, [values.length, 1]);

/** Σ weight · (softplus(z) − label · z), for logits [rows, 1] and labels from 0 to 1. */
export function binaryLoss(logits: tf.Tensor2D, labels: Float32Array, weights: Float32Array): tf.Scalar {
  // The gradient is written out, in a third of the operators that the engine's would take.
  return tf.customGrad((input, save) => {
    const z = input as tf.Tensor2D;
    (save as tf.GradSaveFunc)([z]);
    return {
      value: tf.sum(tf.mul(tf.sub(tf.softplus(z), tf.mul(z, column(labels))), column(weights))) as tf.Scalar,
      gradFunc: (grad: tf.Scalar, [saved]: tf.Tensor[]) =>
        tf.mul(tf.sub(tf.sigmoid(saved), column(labels)), tf.mul(column(weights), grad)),
    };
  })(logits);
}

/** Σ weight · error² / 2, for outputs [rows, 1]. */
export function squaredLoss(outputs: tf.Tensor2D, targets: Float32Array, weights: Float32Array): tf.Scalar {
  return tf.mul(tf.sum(tf.mul(tf.square(tf.sub(outputs, column(targets))), column(weights))), 0.5);
}

/** RankNet (Burges et al., 2005): Σ weight · softplus(worse − better), with a weight for each pair. */
export function pairwiseLoss(margins: tf.Tensor2D, { better, worse }: Pairs, weights: Float32Array): tf.Scalar {
  if (better.length === 0) return tf.mul(tf.sum(margins), 0);
  const gaps: tf.Tensor2D = tf.sub(gatherRows(margins, better), gatherRows(margins, worse));
  return binaryLoss(gaps, new Float32Array(better.length).fill(1), weights);
}

/** The softmax of each row. */
export function softmax(logits: tf.Tensor2D): tf.Tensor2D {
  const [rows, classes] = logits.shape;
  const offsets = range(0, rows + 1).map((row) => row * classes);
  return tf.reshape(
    edgeSoftmax(new Csr(offsets, new Int32Array(rows * classes), 1), tf.reshape(logits, [rows * classes, 1])),
    logits.shape,
  );
}

/** The softmax of one row, on the host. */
export function softmaxRow(logits: Float32Array): Float32Array {
  const most = Math.max(...logits);
  const powers = Float64Array.from(logits, (logit) => Math.exp(logit - most));
  const total = sum(powers);
  return Float32Array.from(powers, (power) => power / total);
}

/** −Σ target · log softmax(logits). A row may have several targets, of any weight, or none. */
export function softmaxLoss(logits: tf.Tensor2D, targets: Matrix): tf.Scalar {
  // The gradient is written out, since it stays exact where a target's probability underflows.
  return tf.customGrad((input, save) => {
    const probabilities = softmax(input as tf.Tensor2D);
    const wanted = targets.tensor();
    (save as tf.GradSaveFunc)([probabilities, wanted]);
    return {
      value: tf.neg(tf.sum(tf.mul(tf.log(tf.add(probabilities, 1e-30)), wanted))) as tf.Scalar,
      gradFunc: (grad: tf.Scalar, [predicted, truth]: tf.Tensor[]) =>
        tf.mul(tf.sub(tf.mul(predicted, tf.sum(truth, 1, true)), truth), grad),
    };
  })(logits);
}

/** The mean cross-entropy of logits [rows, classes] against each row's class. */
export function classLoss(logits: tf.Tensor2D, labels: Int32Array): tf.Scalar {
  const targets = new Matrix(...logits.shape);
  for (let row = 0; row < labels.length; row++) targets.values[row * targets.columns + labels[row]] = 1 / labels.length;
  return softmaxLoss(logits, targets);
}

/** [rows, columns]: 0, and `value` in the places that `csr` names. */
export function denseOf(csr: Csr, value: number): tf.Tensor2D {
  const dense = new Matrix(csr.rows, csr.columns);
  for (const [at, column] of csr.indexes.entries()) dense.values[csr.entryRows[at] * csr.columns + column] = value;
  return dense.tensor();
}

/**
 * −Σ weight · log softmax(queries · itemsᵀ) over the entries of `targets`, where each query leaves out the items that
 * `masked` names. Beyond the products and their softmax, nothing of the size [queries, items] is made.
 */
export function retrievalLoss(
  queries: tf.Tensor2D,
  items: tf.Tensor2D,
  targets: Csr,
  weights: Float32Array,
  masked: Csr,
): tf.Scalar {
  const { entryRows, indexes, columns, transposed } = targets;
  const totals = new Float32Array(targets.rows);
  for (const [at, row] of entryRows.entries()) totals[row] += weights[at];
  return tf.customGrad((left, right, save) => {
    const logits = tf.matMul<tf.Tensor2D>(left as tf.Tensor2D, right as tf.Tensor2D, false, true);
    const chances = hasKernel("MaskedSoftmax")
      ? runKernel("MaskedSoftmax", { logits }, { masked })
      : softmax(tf.add(logits, denseOf(masked, -1e4)));
    (save as tf.GradSaveFunc)([left as tf.Tensor, right as tf.Tensor, chances]);
    const places = indexes.map((item, at) => entryRows[at] * columns + item);
    const picked = gatherRows(tf.reshape(chances, [chances.size, 1]), places);
    const gradFunc = (grad: tf.Scalar, saved: tf.Tensor[]): tf.Tensor[] => {
      const [users, vectors, predicted] = saved as tf.Tensor2D[];
      const share = tf.mul<tf.Tensor2D>(column(totals), grad);
      const wanted = tf.mul<tf.Tensor2D>(column(weights), grad);
      return [
        tf.sub(tf.mul(tf.matMul(predicted, vectors), share), spmm(targets, vectors, wanted)),
        tf.sub(
          tf.matMul(predicted, tf.mul(users, share), true),
          spmm(transposed.csr, users, gatherRows(wanted, transposed.order)),
        ),
      ];
    };
    return { value: tf.neg(tf.sum(tf.mul(tf.log(tf.add(picked, 1e-30)), column(weights)))) as tf.Scalar, gradFunc };
  })(queries, items);
}

/** The mean of some steps' losses, which it disposes of. None is read before the last step, since a read would stall a GPU. */
export async function meanLoss(train: (note: (loss: tf.Scalar) => void) => Promise<void>): Promise<number> {
  const losses: tf.Scalar[] = [];
  try {
    await train((loss) => losses.push(loss));
    const values = Float32Array.from(await Promise.all(losses.map((loss) => loss.array())));
    mustBeFinite(values);
    return mean(values);
  } finally {
    tf.dispose(losses);
  }
}
