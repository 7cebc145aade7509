/** The backward pass of each device kernel. Importing this file registers them. */
import * as tf from "@tensorflow/tfjs-core";
// The core package has no gradients for its own kernels; this one registers them.
import "@tensorflow/tfjs-layers";
import { Csr } from "./csr.js";
import { defineGradient, runKernel } from "./kernel-contract.js";
import { inverseDegrees } from "./portable.js";

defineGradient("Affine", { inputs: ["x", "weight"], output: false }, (grad, [x, weight]) => ({
  x: () => tf.matMul(grad, weight, false, true),
  weight: () => tf.matMul(x, grad, true, false),
  bias: () => tf.sum(grad, 0, true),
  plus: () => tf.clone(grad),
}));

for (const [name, more] of [
  ["Convolve", []],
  ["Attend", ["source", "target", "kept"]],
] as const) {
  defineGradient(
    name,
    { inputs: ["x", "self", "weight", "bias", "trace", ...more], output: true },
    (grad, saved, options) => {
      const [x, self, weight, bias, trace, source, target, kept] = saved.slice(0, -1);
      const inputs = { x, self, weight, bias, trace, source, target, kept, output: saved[saved.length - 1], grad };
      const [ofSelf, ofWeight, ofBias, ofSource, ofTarget] = runKernel("ConvolveGrad", inputs, options);
      return {
        x: () => runKernel("ConvolveInputGrad", inputs, options),
        self: () => ofSelf,
        weight: () => ofWeight,
        bias: () => ofBias,
        source: () => ofSource,
        target: () => ofTarget,
      };
    },
  );
}

// Given the transposed matrix, each of these products is its own gradient.
defineGradient("SegmentSum", { inputs: [], output: false }, (grad, _, { csr, mean }) => ({
  x: () =>
    runKernel(
      "SegmentSum",
      { x: mean ? tf.mul(grad, inverseDegrees(csr)) : grad },
      { csr: csr.transposed.csr, mean: false },
    ),
}));

defineGradient("Spmm", { inputs: ["x", "weights"], output: false }, (grad, [x, weights], { csr }) => ({
  x: () => runKernel("Spmm", { x: grad, weights }, csr.transposed),
  weights: () => runKernel("EdgeDot", { targets: grad, sources: x }, { csr, heads: weights.shape[1] }),
}));

/** Each row's gradient is the sum of those of its copies. */
const ofCopies = (grad: tf.Tensor2D, rows: Int32Array, x: tf.Tensor2D, places?: () => Csr): tf.Tensor2D =>
  runKernel(
    "SegmentSum",
    { x: grad },
    { csr: places?.() ?? Csr.picking(rows, x.shape[0]).transposed.csr, mean: false },
  );

defineGradient("GatherRows", { inputs: ["x"], output: false }, (grad, [x], { rows, places }) => ({
  x: () => ofCopies(grad, rows, x, places),
}));

defineGradient("GatherDropout", { inputs: ["x"], output: false }, (grad, [x], { rows, ...options }) => ({
  x: () => ofCopies(runKernel("Dropout", { x: grad }, options), rows, x),
}));

defineGradient("EdgeDot", { inputs: ["targets", "sources"], output: false }, (grad, [targets, sources], { csr }) => ({
  targets: () => runKernel("Spmm", { x: sources, weights: grad }, { csr }),
  sources: () => runKernel("Spmm", { x: targets, weights: grad }, csr.transposed),
}));

defineGradient("EdgeSoftmax", { inputs: [], output: true }, (grad, [weights], { csr }) => ({
  logits: () => runKernel("EdgeSoftmaxGrad", { weights, grad }, { csr }),
}));

// Sources that tie for an extreme share its gradient. A row with no entries divides by 0, and is never read.
defineGradient("Extreme", { inputs: ["x"], output: true }, (grad, [x, output], { csr }) => ({
  x: () => {
    const amounts: tf.Tensor2D = tf.div(grad, runKernel("MatchSum", { own: output, other: x }, { csr }));
    return runKernel("MatchSum", { own: x, other: output, amounts }, { csr: csr.transposed.csr });
  },
}));

defineGradient("Dropout", { inputs: [], output: false }, (grad, _, options) => ({
  x: () => runKernel("Dropout", { x: grad }, options),
}));

defineGradient("Activation", { inputs: [], output: true }, (grad, [output], options) => ({
  x: () => runKernel("ActivationGrad", { grad, output }, options),
}));
