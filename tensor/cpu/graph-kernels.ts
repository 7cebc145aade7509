import type { TensorInfo } from "@tensorflow/tfjs-core";
import type { Csr } from "../csr.js";
import type { Attention, DeviceKernels } from "../kernel-contract.js";
import { type Addon, type AttentionArguments, BINARY, UNARY } from "./addon.js";
import type { KernelMemory } from "./backend.js";

function attentionArguments(
  cpu: KernelMemory,
  { x, weight, scorer, targetScores, kept }: Attention<TensorInfo>,
  { offsets, indexes }: Csr,
): AttentionArguments {
  const [inputs, heads] = scorer.shape;
  return [
    offsets,
    indexes,
    cpu.floats(x),
    cpu.floats(weight),
    cpu.floats(scorer),
    cpu.floats(targetScores),
    kept?.shape[0] ? cpu.floats(kept) : undefined,
    inputs,
    heads,
    weight.shape[1] / heads,
  ];
}

/** Graphkin's own kernels, on the addon. */
export function graphKernels(addon: Addon): DeviceKernels<KernelMemory> {
  return {
    Affine(cpu, { x, weight, bias, plus }) {
      const [m, k] = x.shape;
      const n = weight.shape[1];
      return cpu.output([m, n], (out) =>
        addon.affine(
          cpu.floats(x),
          cpu.floats(weight),
          bias && cpu.floats(bias),
          plus && cpu.floats(plus),
          m,
          n,
          k,
          out,
        ),
      );
    },
    Attend: (cpu, inputs, { csr }) =>
      cpu.output([csr.rows, inputs.weight.shape[1]], (out) =>
        addon.attend(...attentionArguments(cpu, inputs, csr), out),
      ),
    AttendGrad(cpu, inputs, { csr }) {
      const { weight, scorer, targetScores, grad } = inputs;
      const edges = [csr.entries, scorer.shape[1]];
      const outs: Float32Array[] = [];
      const outputs = [weight.shape, scorer.shape, targetScores.shape, edges, edges].map((shape) =>
        cpu.output(shape, (out) => outs.push(out)),
      );
      addon.attendGrad(...attentionArguments(cpu, inputs, csr), cpu.floats(grad), ...outs);
      return outputs;
    },
    SegmentSum: (cpu, { x }, { csr, mean }) =>
      cpu.output([csr.rows, x.shape[1]], (out) =>
        addon.spmm(csr.offsets, csr.indexes, undefined, undefined, cpu.floats(x), x.shape[1], 1, mean, out),
      ),
    Spmm: (cpu, { x, weights }, { csr, order }) =>
      cpu.output([csr.rows, x.shape[1]], (out) =>
        addon.spmm(
          csr.offsets,
          csr.indexes,
          cpu.floats(weights),
          order,
          cpu.floats(x),
          x.shape[1],
          weights.shape[1],
          false,
          out,
        ),
      ),
    GatherRows: (cpu, { x }, { rows }) =>
      cpu.output([rows.length, x.shape[1]], (out) =>
        addon.copy(cpu.floats(x), x.shape[1], rows, rows.length, x.shape[1], x.shape[1], out),
      ),
    EdgeDot: (cpu, { targets, sources }, { csr, heads }) =>
      cpu.output([csr.entries, heads], (out) =>
        addon.edgeDot(csr.offsets, csr.indexes, cpu.floats(targets), cpu.floats(sources), sources.shape[1], heads, out),
      ),
    EdgeSoftmax: (cpu, { logits }, { csr }) =>
      cpu.output(logits.shape, (out) =>
        addon.edgeSoftmax(csr.offsets, csr.indexes, cpu.floats(logits), logits.shape[1], out),
      ),
    EdgeSoftmaxGrad: (cpu, { weights, grad }, { csr }) =>
      cpu.output(grad.shape, (out) =>
        addon.edgeSoftmaxGrad(csr.offsets, csr.indexes, cpu.floats(weights), cpu.floats(grad), grad.shape[1], out),
      ),
    MaskedSoftmax: (cpu, { logits }, { masked }) =>
      cpu.output(logits.shape, (out) =>
        addon.maskedSoftmax(masked.offsets, masked.indexes, cpu.floats(logits), logits.shape[1], out),
      ),
    Extreme: (cpu, { x }, { csr, max }) =>
      cpu.output([csr.rows, x.shape[1]], (out) =>
        addon.extreme(csr.offsets, csr.indexes, cpu.floats(x), x.shape[1], max, out),
      ),
    MatchSum: (cpu, { own, other, amounts }, { csr }) =>
      cpu.output(own.shape, (out) =>
        addon.matchSum(
          csr.offsets,
          csr.indexes,
          cpu.floats(own),
          cpu.floats(other),
          amounts && cpu.floats(amounts),
          own.shape[1],
          out,
        ),
      ),
    Dropout: (cpu, { x }, { names, key, threshold, scale }) =>
      cpu.output(x.shape, (out) => addon.dropout(cpu.floats(x), names, key, threshold, scale, out)),
    Activation: (cpu, { x }, { kind, alpha }) =>
      cpu.output(x.shape, (out) => addon.unary(UNARY.indexOf(kind), cpu.floats(x), alpha, out)),
    ActivationGrad: (cpu, { grad, output }, { kind, alpha }) =>
      cpu.output(grad.shape, (out) =>
        addon.binary(
          BINARY.indexOf(kind),
          1,
          out.length,
          cpu.floats(grad),
          1,
          out.length,
          cpu.floats(output),
          1,
          out.length,
          alpha,
          out,
        ),
      ),
    Adam: (cpu, { weights, moments, grad }, { rows, step }) => {
      addon.adam(
        cpu.floats(grad),
        rows,
        grad.shape[1],
        step.rate,
        step.beta1,
        step.beta2,
        step.epsilon,
        step.decay,
        cpu.floats(weights),
        cpu.floats(moments),
      );
      return [];
    },
  };
}
