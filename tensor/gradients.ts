/** The backward pass of each device kernel. Importing this file registers them. */
import * as tf from "@tensorflow/tfjs-core";
// The core package has no gradients for its own kernels; this one registers them.
import "@tensorflow/tfjs-layers";
import { Csr, type Transposed } from "./csr.js";
import { defineGradient, runKernel } from "./kernel-contract.js";
import { inverseDegrees } from "./portable.js";

defineGradient("Affine", { inputs: ["x", "weight"], output: false }, (grad, [x, weight]) => ({
  x: () => tf.matMul(grad, weight, false, true),
  weight: () => tf.matMul(x, grad, true, false),
  bias: () => tf.sum(grad, 0, true),
  plus: () => tf.clone(grad),
}));

const ATTENDED = ["x", "weight", "scorer", "targetScores", "kept"] as const;

/** For each source, an edge and a head: the row of that head's sum at the edge's target, and that of the head's scorer. */
function pullsOnSources(edges: Csr, heads: number): Transposed {
  const { csr: bySource, order: entries } = edges.transposed;
  const indexes = new Int32Array(2 * heads * edges.entries);
  const order = new Int32Array(indexes.length);
  for (let at = 0, to = 0; at < entries.length; at++) {
    for (let each = 0; each < 2 * heads; each++, to++) {
      indexes[to] = each < heads ? each * edges.rows + bySource.indexes[at] : heads * edges.rows + each - heads;
      order[to] = 2 * heads * entries[at] + each;
    }
  }
  const offsets = bySource.offsets.map((offset) => 2 * heads * offset);
  return { csr: new Csr(offsets, indexes, heads * (edges.rows + 1)), order };
}

defineGradient(
  "Attend",
  { inputs: [...ATTENDED], output: false },
  (grad, [x, weight, scorer, targetScores, kept], { csr }) => {
    const inputs = { x, weight, scorer, targetScores, kept, grad };
    const [ofWeight, ofScorer, ofTargets, edgeWeights, ofScores] = runKernel("AttendGrad", inputs, { csr });
    return {
      weight: () => ofWeight,
      scorer: () => ofScorer,
      targetScores: () => ofTargets,
      // Each head's gradient is taken back through its weights once for a target, and not for each of the many more sources.
      x() {
        const heads = scorer.shape[1];
        const weights = tf.split<tf.Tensor2D>(weight, heads, 1);
        const ofSums = tf.split<tf.Tensor2D>(grad, heads, 1).map((own, at) => tf.matMul(own, weights[at], false, true));
        // A product has a native kernel, and a transposition has none.
        const scorers = tf.matMul(tf.eye(heads), scorer, false, true);
        const rows = tf.concat([...ofSums, scorers]) as tf.Tensor2D;
        const amounts = tf.reshape<tf.Rank.R2>(tf.concat([edgeWeights, ofScores], 1), [2 * heads * csr.entries, 1]);
        return runKernel("Spmm", { x: rows, weights: amounts }, pullsOnSources(csr, heads));
      },
    };
  },
);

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

defineGradient("GatherRows", { inputs: ["x"], output: false }, (grad, [x], { rows }) => ({
  x: () => runKernel("SegmentSum", { x: grad }, { csr: Csr.picking(rows, x.shape[0]).transposed.csr, mean: false }),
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
