import { requireAddon } from "../../core/addon.js";

/** The orders match the enums in native/kernels.h. */
export const UNARY = [
  "leakyRelu",
  "elu",
  "Sigmoid",
  "Tanh",
  "Exp",
  "Log",
  "Softplus",
  "Neg",
  "Square",
  "Sqrt",
] as const;
export const BINARY = ["Add", "Sub", "Multiply", "RealDiv", "leakyRelu", "elu"] as const;

type Floats = Float32Array;
type Sparse = [offsets: Int32Array, indexes: Int32Array];
export type ConvolutionArguments = [
  ...Sparse,
  rows: Int32Array | undefined,
  x: Floats,
  self: Floats,
  weight: Floats,
  bias: Floats,
  source: Floats | undefined,
  target: Floats | undefined,
  kept: Floats | undefined,
  inputs: number,
  heads: number,
  share: number,
  activation: number,
  trace: Floats | undefined,
];
type Operand = [values: Floats, rows: number, columns: number];

/** The functions of native/addon.cc. Each writes to its last argument, and throws on a wrong shape or index. */
export interface Addon {
  /** Those that this CPU runs. The last is the fastest, and is used unless another is set. */
  instructionSets(): string[];
  setInstructionSet(index: number): void;
  setThreads(count: number): void;
  /** Gives the system the free pages in the middle of the C heap, which glibc would keep. */
  releaseMemory(): void;
  matmul(
    a: Floats,
    b: Floats,
    m: number,
    n: number,
    k: number,
    transposeA: boolean,
    transposeB: boolean,
    out: Floats,
  ): void;
  affine(
    x: Floats,
    weight: Floats,
    bias: Floats | undefined,
    plus: Floats | undefined,
    m: number,
    n: number,
    k: number,
    out: Floats,
  ): void;
  /** It also writes to `trace`. */
  convolve(...args: [...ConvolutionArguments, out: Floats]): void;
  /** It writes to its last three or five arguments, which are the outputs of the kernel `ConvolveGrad`. */
  convolveGrad(...args: [...ConvolutionArguments, output: Floats, grad: Floats, ...outs: Floats[]]): void;
  convolveInputGrad(...args: [...ConvolutionArguments, output: Floats, grad: Floats, out: Floats]): void;
  spmm(
    ...args: [
      ...Sparse,
      weights: Floats | undefined,
      order: Int32Array | undefined,
      x: Floats,
      width: number,
      heads: number,
      mean: boolean,
      out: Floats,
    ]
  ): void;
  edgeDot(...args: [...Sparse, targets: Floats, sources: Floats, width: number, heads: number, out: Floats]): void;
  edgeSoftmax(...args: [...Sparse, logits: Floats, heads: number, out: Floats]): void;
  edgeSoftmaxGrad(...args: [...Sparse, weights: Floats, grad: Floats, heads: number, out: Floats]): void;
  maskedSoftmax(...args: [...Sparse, logits: Floats, columns: number, out: Floats]): void;
  extreme(...args: [...Sparse, x: Floats, width: number, max: boolean, out: Floats]): void;
  matchSum(
    ...args: [...Sparse, own: Floats, other: Floats, amounts: Floats | undefined, width: number, out: Floats]
  ): void;
  unary(op: number, x: Floats, alpha: number, out: Floats): void;
  binary(
    ...args: [op: number, rows: number, columns: number, ...a: Operand, ...b: Operand, alpha: number, out: Floats]
  ): void;
  sum(x: Floats, outer: number, middle: number, inner: number, out: Floats): void;
  copy(
    from: Floats,
    fromStride: number,
    picks: Int32Array | undefined,
    rows: number,
    columns: number,
    toStride: number,
    to: Floats,
  ): void;
  /** Adds to `out`, [columns, 256, 2], the gradients and curvatures of `rows` by their bins. */
  histogram(
    bins: Uint8Array,
    columns: number,
    rows: Int32Array,
    gradients: Floats,
    curvatures: Floats,
    out: Float64Array,
  ): void;
  /** native/keys.cc and lines.cc describe these. */
  findKeys(
    words: Int32Array,
    stride: number,
    picked: number,
    keys: Int32Array,
    places: Int32Array,
    picks: Int32Array,
  ): void;
  stepFtrl(
    ...args: [
      places: Int32Array,
      gradients: Floats,
      shows: Floats,
      clicks: Floats,
      now: number,
      fading: number,
      admit: number,
      lazy: number,
      rate: number,
      l1: number,
      l2: number,
      words: Int32Array,
    ]
  ): void;
  hashLines(
    bytes: Uint8Array,
    separator: number,
    roles: Int32Array,
    width: number,
    count: number,
    keys: Int32Array,
    numbers: Float64Array,
    labels: Floats,
    ends: Int32Array,
    points: Int32Array,
  ): void;
  wantHugePages(words: Int32Array): void;
  dropout(
    x: Floats,
    picks: Int32Array | undefined,
    names: Int32Array | undefined,
    width: number,
    key: number,
    threshold: number,
    scale: number,
    out: Floats,
  ): void;
  adam(
    grad: Floats,
    picks: Int32Array | undefined,
    width: number,
    rate: number,
    beta1: number,
    beta2: number,
    epsilon: number,
    decay: number,
    weights: Floats,
    moments: Floats,
  ): void;
}

/** The kernels, or undefined where the addon was not built. */
export const loadAddon = (): Addon | undefined => requireAddon<Addon>();
