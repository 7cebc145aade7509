/**
 * Products and arithmetic whose operands or results are over the device's limit for one buffer. Such a matrix lies in
 * shards of rows, and the ordinary kernels run on parts that fit. Any other operation on it is refused.
 */
import * as tf from "@tensorflow/tfjs-core";
import { Csr } from "../csr.js";
import { type Contract, GPU_BACKEND, registeredName, runKernel } from "../kernel-contract.js";
import * as portable from "../portable.js";
import type { GpuBackend, Span } from "./backend.js";
import { product as wholeProduct } from "./product.js";

type Inputs = Record<string, tf.Tensor2D>;
/** It returns nothing where the ordinary kernel will do. */
type Splitter = (gpu: GpuBackend, inputs: Inputs, options: never) => tf.TensorInfo | undefined;

const lengthOf = ([start, end]: Span): number => end - start;

function halves([start, end]: Span): Span[] {
  const middle = start + Math.ceil((end - start) / 2);
  return [
    [start, middle],
    [middle, end],
  ];
}

/** A copy of some rows and columns of a matrix of any size. */
function part(gpu: GpuBackend, x: tf.Tensor2D, rows: Span, columns: Span = [0, x.shape[1]]): tf.Tensor2D {
  const code = `let row = index / uniforms.width + uniforms.top; if (row < 0 || row >= uniforms.count) { return; }
    result[index] = x[row * uniforms.stride + uniforms.left + index % uniforms.width];`;
  let output: number[] | tf.TensorInfo = [lengthOf(rows), lengthOf(columns)];
  for (const { tensor, first } of gpu.shardsOf(x)) {
    const [count, stride] = tensor.shape;
    if (first >= rows[1] || first + count <= rows[0]) continue;
    const integers = { width: lengthOf(columns), top: rows[0] - first, left: columns[0], count, stride };
    output = gpu.run({ key: "part", code, inputs: { x: tensor }, integers }, output);
  }
  return tf.engine().makeTensorFromTensorInfo(output as tf.TensorInfo) as tf.Tensor2D;
}

const matMul: Splitter = (gpu, { a, b }, { transposeA, transposeB }: tf.BatchMatMulAttrs) => {
  const [height, depth] = transposeA ? a.shape.toReversed() : a.shape;
  const [ownDepth, width] = transposeB ? b.shape.toReversed() : b.shape;
  // The stock kernel also refuses shapes that do not match.
  if (a.rank !== 2 || b.rank !== 2 || a.dtype !== "float32" || depth === 0 || depth !== ownDepth) return undefined;
  if (gpu.fits(a.size, b.size, height * width)) {
    const right = transposeB ? tf.transpose(b) : b;
    const result = wholeProduct(gpu, { a, b: right, transposeA });
    if (transposeB) right.dispose();
    return result;
  }
  // The spans are of the result's rows, of its columns, and of the sum. The longest is halved until both operands fit.
  const product = (spans: Span[]): tf.Tensor2D =>
    tf.tidy(() => {
      const [i, j, k] = spans;
      const lengths = spans.map(lengthOf);
      if (gpu.fits(lengths[0] * lengths[2], lengths[1] * lengths[2])) {
        const left = transposeA ? part(gpu, a, k, i) : part(gpu, a, i, k);
        const right = transposeB ? part(gpu, b, j, k) : part(gpu, b, k, j);
        return tf.matMul(left, right, transposeA, transposeB);
      }
      const axis = lengths.indexOf(Math.max(...lengths));
      const [first, second] = halves(spans[axis]).map((half) => product(spans.with(axis, half)));
      return axis === 2 ? tf.add(first, second) : tf.concat([first, second], axis);
    });
  return gpu.fromRows(height, width, (rows) => product([rows, [0, width], [0, depth]]));
};

const affine: Splitter = (gpu, { x, weight, bias, plus }) => {
  const [height, depth, width] = [x.shape[0], ...weight.shape];
  const hasWholeTerms = (!bias || bias.size === width) && (!plus || plus.size === height * width);
  if (depth > 0 && hasWholeTerms && gpu.fits(x.size, weight.size, height * width)) return undefined;
  return tf.tidy(() => portable.affine(x, weight, bias, plus));
};

const arithmetic =
  (operation: (a: tf.Tensor, b: tf.Tensor) => tf.Tensor): Splitter =>
  (gpu, { a, b }) => {
    const shape = gpu.fits(a.size, b.size) ? [] : tf.backend_util.assertAndGetBroadcastShape(a.shape, b.shape);
    if (shape.length !== 2) return undefined;
    const rowsOf = (x: tf.Tensor2D, rows: Span): tf.Tensor =>
      x.rank === 2 && x.shape[0] === shape[0] ? part(gpu, x, rows) : x;
    return gpu.fromRows(shape[0], shape[1], (rows) => operation(rowsOf(a, rows), rowsOf(b, rows)) as tf.Tensor2D);
  };

/** Of the entries in a span, those in some rows and columns, and the place that each had. */
function someEntries({ offsets, indexes }: Csr, rows: Span, columns: Span, entries: Span): [Csr, Int32Array] {
  const starts = new Int32Array(lengthOf(rows) + 1);
  const places = new Int32Array(lengthOf(entries));
  let count = 0;
  for (let row = rows[0]; row < rows[1]; row++) {
    for (let at = Math.max(offsets[row], entries[0]); at < Math.min(offsets[row + 1], entries[1]); at++)
      if (indexes[at] >= columns[0] && indexes[at] < columns[1]) places[count++] = at;
    starts[row - rows[0] + 1] = count;
  }
  const kept = places.subarray(0, count);
  const renamed = kept.map((at) => indexes[at] - columns[0]);
  return [new Csr(starts, renamed, lengthOf(columns)), kept];
}

type SparseOptions = Partial<Contract<never>["SegmentSum"][1]> & Contract<never>["Spmm"][1];

const sparseProduct: Splitter = (gpu, { x, weights }, { csr, order, mean }: SparseOptions) => {
  const width = x.shape[1];
  if (gpu.fits(x.size, csr.rows * width, csr.entries)) return undefined;
  const sum = (rows: Span, columns: Span, entries: Span): tf.Tensor2D =>
    tf.tidy(() => {
      if (!gpu.fits(lengthOf(entries))) return tf.addN(halves(entries).map((half) => sum(rows, columns, half)));
      if (!gpu.fits(lengthOf(columns) * width)) return tf.addN(halves(columns).map((half) => sum(rows, half, entries)));
      const [some, places] = someEntries(csr, rows, columns, entries);
      if (some.entries === 0) return tf.zeros([some.rows, width]);
      const sources = part(gpu, x, columns);
      return weights
        ? runKernel(
            "Spmm",
            { x: sources, weights },
            { csr: some, order: order ? places.map((at) => order[at]) : places },
          )
        : runKernel("SegmentSum", { x: sources }, { csr: some, mean: false });
    });
  return gpu.fromRows(csr.rows, width, (rows) => {
    const total = sum(rows, [0, csr.columns], [csr.offsets[rows[0]], csr.offsets[rows[1]]]);
    return mean ? tf.mul(total, part(gpu, portable.inverseDegrees(csr), rows)) : total;
  });
};

const SPLITTERS: Record<string, Splitter> = {
  BatchMatMul: matMul,
  [registeredName("Affine")]: affine,
  Add: arithmetic(tf.add),
  Sub: arithmetic(tf.sub),
  Multiply: arithmetic(tf.mul),
  RealDiv: arithmetic(tf.div),
  [registeredName("SegmentSum")]: sparseProduct,
  [registeredName("Spmm")]: sparseProduct,
};

/** Puts the splitters in front of the GPU's kernels, which are registered already. */
export function splitLargeOperations(): void {
  for (const [name, split] of Object.entries(SPLITTERS)) {
    const kernel = tf.getKernel(name, GPU_BACKEND);
    const whole = kernel.kernelFunc;
    kernel.kernelFunc = (call) =>
      split(call.backend as GpuBackend, call.inputs as Inputs, call.attrs as never) ?? whole(call);
  }
}
