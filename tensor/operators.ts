/** The differentiable operators that graph models need beyond TensorFlow.js. Each runs on any device. */
import * as tf from "@tensorflow/tfjs-core";
import type { Csr } from "./csr.js";
import "./gradients.js";
import {
  type ActivationKind,
  type Convolution,
  type ConvolutionOptions,
  hasKernel,
  type LayerActivation,
  runKernel,
} from "./kernel-contract.js";
import * as portable from "./portable.js";

export type Reduction = "sum" | "mean" | "max" | "min";

function checkRows(what: string, tensor: tf.Tensor2D, rows: number): void {
  if (tensor.rank !== 2 || tensor.shape[0] !== rows)
    throw new TypeError(`${what} has the shape [${tensor.shape}], and needs ${rows} rows.`);
}

/** (x·weight + bias) + plus. `bias` is one row, and `plus` has the shape of the result. */
export function affine(x: tf.Tensor2D, weight: tf.Tensor2D, bias?: tf.Tensor2D, plus?: tf.Tensor2D): tf.Tensor2D {
  if (x.rank === 2 && x.shape[1] === weight.shape[0] && hasKernel("Affine"))
    return runKernel("Affine", { x, weight, bias, plus }, {});
  return portable.affine(x, weight, bias, plus);
}

/** [rows.length, width]: the chosen rows of `x`. */
export function gatherRows(x: tf.Tensor2D, rows: Int32Array, places?: () => Csr): tf.Tensor2D {
  return hasKernel("GatherRows") ? runKernel("GatherRows", { x }, { rows, places }) : portable.gatherRows(x, rows);
}

/**
 * The sparse-dense product: row r is Σ weights[entry] · x[column] over its entries. `weights` is [entries, heads], and
 * each head weighs its own share of the columns of `x`. With token weights and a table, this is an embedding bag.
 */
export function spmm(csr: Csr, x: tf.Tensor2D, weights: tf.Tensor2D): tf.Tensor2D {
  checkRows("x", x, csr.columns);
  checkRows("weights", weights, csr.entries);
  return hasKernel("Spmm") ? runKernel("Spmm", { x, weights }, { csr }) : portable.spmm(csr, x, weights);
}

/** Reduces the rows of `x` that each row of `csr` names, without gathering them first. An empty row gives 0. */
export function segmentReduce(csr: Csr, x: tf.Tensor2D, reduction: Reduction): tf.Tensor2D {
  checkRows("x", x, csr.columns);
  if (reduction === "sum" || reduction === "mean") {
    const mean = reduction === "mean";
    return hasKernel("SegmentSum") ? runKernel("SegmentSum", { x }, { csr, mean }) : portable.segmentSum(csr, x, mean);
  }
  const max = reduction === "max";
  return hasKernel("Extreme") ? runKernel("Extreme", { x }, { csr, max }) : portable.extreme(csr, x, max);
}

/** [entries, heads]: the dot product of each head's share of `targets[row]` and `sources[column]`. */
export function edgeDot(csr: Csr, targets: tf.Tensor2D, sources: tf.Tensor2D, heads = 1): tf.Tensor2D {
  checkRows("targets", targets, csr.rows);
  checkRows("sources", sources, csr.columns);
  return hasKernel("EdgeDot")
    ? runKernel("EdgeDot", { targets, sources }, { csr, heads })
    : portable.edgeDot(csr, targets, sources, heads);
}

/** The softmax of `logits`, [entries, heads], within each row. */
export function edgeSoftmax(csr: Csr, logits: tf.Tensor2D): tf.Tensor2D {
  checkRows("logits", logits, csr.entries);
  return hasKernel("EdgeSoftmax") ? runKernel("EdgeSoftmax", { logits }, { csr }) : portable.edgeSoftmax(csr, logits);
}

export interface AttentionInputs {
  /** [columns, heads × width] */
  values: tf.Tensor2D;
  /** [columns, heads] */
  sourceScores: tf.Tensor2D;
  /** [rows, heads] */
  targetScores: tf.Tensor2D;
}

/**
 * Row r is Σ softmax(LeakyReLU(sourceScores[c] + targetScores[r])) · values[c], for each head. Neither pass makes a
 * tensor of entries × width. `thin` may change the attention weights, as dropout does.
 */
export function attention(
  csr: Csr,
  { values, sourceScores, targetScores }: AttentionInputs,
  thin = (weights: tf.Tensor2D): tf.Tensor2D => weights,
): tf.Tensor2D {
  const ofSources = gatherRows(sourceScores, csr.indexes, () => csr.entriesByColumn());
  const ofTargets = gatherRows(targetScores, csr.entryRows, () => csr.entriesByRow());
  const logits = leakyRelu(tf.add(ofSources, ofTargets), 0.2);
  return spmm(csr, values, thin(edgeSoftmax(csr, logits)));
}

/** `convolve` before its activation, an operator at a time. */
function convolveInSteps(inputs: Convolution<tf.Tensor2D>, { csr, rows, heads = 1 }: ConvolutionOptions): tf.Tensor2D {
  const { x, self, weight, bias, source, target, kept } = inputs;
  const targets = rows ? gatherRows(x, rows.subarray(0, csr.rows)) : tf.slice(x, [0, 0], [csr.rows, -1]);
  if (!source || !target) {
    const means = segmentReduce(rows ? csr.renamed(rows, x.shape[0]) : csr, x, "mean");
    return affine(targets, self, bias, affine(means, weight));
  }
  // Where entries seldom share a source, each gets its own. The backward pass then needs no transposed matrix, which
  // takes the host longer than the extra arithmetic takes a GPU.
  const isUnshared = rows !== undefined && csr.entries <= 2 * csr.columns;
  const edges = isUnshared ? csr.entriesByRow() : csr;
  const sources = rows ? gatherRows(x, isUnshared ? csr.renamed(rows, x.shape[0]).indexes : rows) : x;
  const scorer = (end: tf.Tensor2D): tf.Tensor2D => tf.sum(tf.reshape(tf.mul(weight, end), [x.shape[1], heads, -1]), 2);
  const values = affine(sources, weight);
  const sourceScores = affine(sources, scorer(source));
  const targetScores = affine(targets, scorer(target));
  const attended = attention(
    edges,
    { values, sourceScores, targetScores },
    kept && ((weights) => tf.mul(weights, kept)),
  );
  return affine(targets, self, bias, attended);
}

/**
 * A layer of GraphSAGE or GAT: row r is activation(x[r]·self + bias + Σ α·x[column]·weight), over its entries. α is one over
 * their number; or for each head's share of the outputs, `attention` by the scores x·weight·source and x·weight·target.
 */
export function convolve(inputs: Convolution<tf.Tensor2D>, options: ConvolutionOptions): tf.Tensor2D {
  const { csr, rows, heads = 1 } = options;
  if (!rows) checkRows("x", inputs.x, csr.columns);
  if (!hasKernel("Convolve")) return activate(convolveInSteps(inputs, options), options.activation);
  const name = inputs.source ? "Attend" : "Convolve";
  if (!tf.engine().isTapeOn()) return runKernel(name, inputs, options);
  const blank = (...shape: number[]): tf.Tensor2D => runKernel("Blank", {}, { shape });
  const traced = inputs.source
    ? { trace: blank(csr.entries, 4 * Math.ceil(heads / 4)), kept: inputs.kept ?? blank(0, 0) }
    : { trace: blank(csr.rows, inputs.x.shape[1]) };
  return runKernel(name, { ...inputs, ...traced }, options);
}

/**
 * Zeroes a share `rate` of `x` and scales up the rest. The same key drops the same elements on every device. With
 * `names`, one for each row, a row loses the same elements whichever rows are beside it. With `rows`, it first gathers those.
 */
export function dropout(
  table: tf.Tensor2D,
  rate: number,
  key: number,
  names?: Int32Array,
  rows?: Int32Array,
): tf.Tensor2D {
  const options = { names, key: key >>> 0, threshold: Math.floor(rate * 2 ** 32), scale: 1 / (1 - rate) };
  const drops = rate > 0 && table.size > 0;
  if (drops && rows && hasKernel("GatherDropout"))
    return runKernel("GatherDropout", { x: table }, { ...options, rows });
  const x = rows ? gatherRows(table, rows) : table;
  if (!drops || x.size === 0) return x;
  return hasKernel("Dropout")
    ? runKernel("Dropout", { x }, options)
    : portable.dropout(x, options.key, options.threshold, options.scale, names);
}

/** The stock activations take up to three passes over their gradient; this kernel takes one. */
function activation(x: tf.Tensor2D, kind: ActivationKind, alpha: number): tf.Tensor2D | undefined {
  return hasKernel("Activation") ? runKernel("Activation", { x }, { kind, alpha }) : undefined;
}

export const relu = (x: tf.Tensor2D): tf.Tensor2D => activation(x, "leakyRelu", 0) ?? tf.relu(x);
export const leakyRelu = (x: tf.Tensor2D, alpha: number): tf.Tensor2D =>
  activation(x, "leakyRelu", alpha) ?? tf.leakyRelu(x, alpha);
export const elu = (x: tf.Tensor2D): tf.Tensor2D => activation(x, "elu", 0) ?? tf.elu(x);

export function activate(x: tf.Tensor2D, kind: LayerActivation = "none"): tf.Tensor2D {
  if (kind === "none") return x;
  return kind === "relu" ? relu(x) : elu(x);
}
