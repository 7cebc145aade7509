/**
 * The kernels that a device may register with TensorFlow.js beyond the stock ones. gradients.ts builds each backward
 * pass from the same kernels. A device that lacks one gets the portable definition.
 */
import * as tf from "@tensorflow/tfjs-core";
import type { Csr } from "./csr.js";

export type ActivationKind = "leakyRelu" | "elu";

/** The step size and epsilon come corrected for bias. */
export interface AdamStep {
  rate: number;
  beta1: number;
  beta2: number;
  epsilon: number;
  decay: number;
}

export type LayerActivation = "relu" | "elu" | "none";

/** The tensors of `convolve` in operators.ts. */
export interface Convolution<T> {
  /** [columns, inputs] */
  x: T;
  /** [inputs, outputs]: for a target's own row, and for its sources'. */
  self: T;
  weight: T;
  /** [1, outputs] */
  bias: T;
  /** [1, outputs]: attention's vectors, for the two ends of an edge. Without them, the sources count equally. */
  source?: T;
  target?: T;
  /** [entries, heads]: what dropout multiplies each attention weight by. It has no gradient. */
  kept?: T;
}

export interface ConvolutionOptions {
  /** [targets, sources]. The targets are the first of the sources. */
  csr: Csr;
  /** With these, column c stands for `x[rows[c]]`. */
  rows?: Int32Array;
  heads?: number;
  activation?: LayerActivation;
}

/**
 * A tensor with no columns counts as absent. The forward pass fills `trace` for the backward ones: with each target's mean,
 * or with each entry's attention weights, in a multiple of 4 columns.
 */
export type TracedConvolution<T> = Convolution<T> & { trace?: T };

export interface DropoutOptions {
  names?: Int32Array;
  key: number;
  threshold: number;
  scale: number;
}

/** For each kernel: its tensors, and then its other arguments. */
export interface Contract<T> {
  /** (x·weight + bias) + plus, with the bits of those three steps. */
  Affine: [{ x: T; weight: T; bias?: T; plus?: T }, Record<string, never>];
  /** A tensor of any values, for another kernel to fill. */
  Blank: [Record<string, never>, { shape: number[] }];
  /** By the mean, and by attention. They have a name each, since a name fixes which tensors are saved for the gradient. */
  Convolve: [TracedConvolution<T>, ConvolutionOptions];
  Attend: [TracedConvolution<T>, ConvolutionOptions];
  /** The gradients of `self`, `weight` and `bias`, and of any `source` and `target`. */
  ConvolveGrad: [TracedConvolution<T> & { output: T; grad: T }, ConvolutionOptions];
  /** That of `x`, which a first layer seldom needs. */
  ConvolveInputGrad: [TracedConvolution<T> & { output: T; grad: T }, ConvolutionOptions];
  /** Writes `values` over some distinct rows of `table`, in place, and returns no tensor. */
  PutRows: [{ table: T; values: T }, { rows: Int32Array }];
  /** Row r is the sum or mean of `x[column]` over its entries. */
  SegmentSum: [{ x: T }, { csr: Csr; mean: boolean }];
  /** Row r is the sum of `weights[order[entry], head] * x[column]` over its entries. */
  Spmm: [{ x: T; weights: T }, { csr: Csr; order?: Int32Array }];
  /** `places` spares the gradient a sort: for each row of `x`, where it is in `rows`. */
  GatherRows: [{ x: T }, { rows: Int32Array; places?: () => Csr }];
  /** [entries, heads]: the dot product of each head's share of `targets[row]` and `sources[column]`. */
  EdgeDot: [{ targets: T; sources: T }, { csr: Csr; heads: number }];
  EdgeSoftmax: [{ logits: T }, { csr: Csr }];
  EdgeSoftmaxGrad: [{ weights: T; grad: T }, { csr: Csr }];
  /** The softmax of each row, without the places that `masked` names. It has no gradient. */
  MaskedSoftmax: [{ logits: T }, { masked: Csr }];
  Extreme: [{ x: T }, { csr: Csr; max: boolean }];
  /** Row r is the sum of `amounts[column]`, or of 1, in the places where `other[column]` equals `own[r]`. */
  MatchSum: [{ own: T; other: T; amounts?: T }, { csr: Csr }];
  /** Drops element i where `mix(key, i)`, unsigned, is below the threshold, and scales the others. */
  Dropout: [{ x: T }, DropoutOptions];
  /** `GatherRows` and then `Dropout`, in one pass. */
  GatherDropout: [{ x: T }, DropoutOptions & { rows: Int32Array }];
  Activation: [{ x: T }, { kind: ActivationKind; alpha: number }];
  ActivationGrad: [{ grad: T; output: T }, { kind: ActivationKind; alpha: number }];
  /** Changes `weights` and `moments` in place, and returns no tensor. */
  Adam: [{ weights: T; moments: T; grad: T }, { rows?: Int32Array; step: AdamStep }];
}

export type KernelName = keyof Contract<never>;

export type DeviceKernels<Backend> = {
  [Name in KernelName]?: (
    backend: Backend,
    inputs: Contract<tf.TensorInfo>[Name][0],
    options: Contract<never>[Name][1],
  ) => tf.TensorInfo | tf.TensorInfo[];
};

/** A name that was joined anew would be hashed anew, for every kernel that runs. */
const names: Record<string, string> = {};
const registered = new Map<string, Set<string>>();

export function registeredName(name: string): string {
  names[name] ??= `Graphkin${name}`;
  return names[name];
}

export function registerKernels<Backend>(backendName: string, kernels: DeviceKernels<Backend>): void {
  registered.set(backendName, new Set(Object.keys(kernels)));
  for (const [name, kernel] of Object.entries(kernels)) {
    const kernelFunc: tf.KernelFunc = ({ backend, inputs, attrs }) =>
      kernel(backend as Backend, inputs as never, attrs as never);
    tf.registerKernel({ kernelName: registeredName(name), backendName, kernelFunc });
  }
}

export const hasKernel = (name: KernelName): boolean => registered.get(tf.getBackend())?.has(name) ?? false;

export function runKernel<Name extends KernelName>(
  name: Name,
  inputs: Contract<tf.Tensor2D>[Name][0],
  options: Contract<never>[Name][1],
): Name extends "ConvolveGrad" ? tf.Tensor2D[] : tf.Tensor2D {
  const all = inputs as tf.NamedTensorMap;
  const given: tf.NamedTensorMap = {};
  for (const key in all) if (all[key]) given[key] = all[key];
  return tf.engine().runKernel(registeredName(name), given, options as unknown as tf.NamedAttrMap) as never;
}

/** Gives a kernel its gradient: for each input, a function that is called only if that input's gradient is needed. */
export function defineGradient<Name extends KernelName>(
  name: Name,
  saved: { inputs: (keyof Contract<never>[Name][0] & string)[]; output: boolean },
  gradient: (
    grad: tf.Tensor2D,
    saved: tf.Tensor2D[],
    options: Contract<never>[Name][1],
  ) => Record<string, () => tf.Tensor2D>,
): void {
  tf.registerGradient({
    kernelName: registeredName(name),
    inputsToSave: saved.inputs,
    outputsToSave: [saved.output],
    gradFunc: (grad, tensors, attrs) => gradient(grad as tf.Tensor2D, tensors as tf.Tensor2D[], attrs as never),
  });
}

/** The name of the WebGPU backend, for code that must not load it. */
export const GPU_BACKEND = "graphkin-gpu";
