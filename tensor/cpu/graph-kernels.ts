import type { TensorInfo } from "@tensorflow/tfjs-core";
import type { ConvolutionOptions, DeviceKernels, DropoutOptions, TracedConvolution } from "../kernel-contract.js";
import { type Addon, BINARY, type ConvolutionArguments, UNARY } from "./addon.js";
import type { KernelMemory } from "./backend.js";

const ACTIVATIONS = { relu: UNARY.indexOf("leakyRelu"), elu: UNARY.indexOf("elu"), none: UNARY.length };

function convolutionArguments(
  cpu: KernelMemory,
  { x, self, weight, bias, source, target, kept, trace }: TracedConvolution<TensorInfo>,
  { csr, rows, heads = 1, activation = "none" }: ConvolutionOptions,
): ConvolutionArguments {
  const optional = (tensor?: TensorInfo): Float32Array | undefined =>
    tensor?.shape[1] ? cpu.floats(tensor) : undefined;
  return [
    csr.offsets,
    csr.indexes,
    rows,
    cpu.floats(x),
    cpu.floats(self),
    cpu.floats(weight),
    cpu.floats(bias),
    optional(source),
    optional(target),
    optional(kept),
    x.shape[1],
    heads,
    weight.shape[1] / heads,
    ACTIVATIONS[activation],
    optional(trace),
  ];
}

/** Graphkin's own kernels, on the addon. */
export function graphKernels(addon: Addon): DeviceKernels<KernelMemory> {
  const convolve: DeviceKernels<KernelMemory>["Convolve"] = (cpu, inputs, options) =>
    cpu.output([options.csr.rows, inputs.weight.shape[1]], (out) =>
      addon.convolve(...convolutionArguments(cpu, inputs, options), out),
    );
  const dropout = (
    cpu: KernelMemory,
    { x }: { x: TensorInfo },
    options: DropoutOptions & { rows?: Int32Array },
  ): TensorInfo => {
    const { rows, names, key, threshold, scale } = options;
    const width = x.shape.slice(1).reduce((size, length) => size * length, 1);
    return cpu.output(rows ? [rows.length, width] : x.shape, (out) =>
      addon.dropout(cpu.floats(x), rows, names, width, key, threshold, scale, out),
    );
  };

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
    Blank: (cpu, _, { shape }) => cpu.output(shape, () => {}),
    Convolve: convolve,
    Attend: convolve,
    ConvolveGrad(cpu, inputs, options) {
      const { self, weight, bias, source, target, output, grad } = inputs;
      const outs: Float32Array[] = [];
      const learned = [self, weight, bias, source, target].filter((each) => each !== undefined);
      const outputs = learned.map(({ shape }) => cpu.output(shape, (out) => outs.push(out)));
      addon.convolveGrad(...convolutionArguments(cpu, inputs, options), cpu.floats(output), cpu.floats(grad), ...outs);
      return outputs;
    },
    ConvolveInputGrad: (cpu, inputs, options) =>
      cpu.output(inputs.x.shape, (out) =>
        addon.convolveInputGrad(
          ...convolutionArguments(cpu, inputs, options),
          cpu.floats(inputs.output),
          cpu.floats(inputs.grad),
          out,
        ),
      ),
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
    Dropout: dropout,
    GatherDropout: dropout,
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
