/** Native versions of the stock kernels that models spend time in. Each returns undefined for a case that it leaves to the stock one. */

import * as tf from "@tensorflow/tfjs-core";
import { sum } from "../../core/arrays.js";
import { type Addon, BINARY, UNARY } from "./addon.js";
import type { KernelMemory } from "./backend.js";

type Inputs = Record<string, tf.TensorInfo>;
export type Replacement = (
  cpu: KernelMemory,
  inputs: Inputs,
  attrs: never,
) => tf.TensorInfo | tf.TensorInfo[] | undefined;

const MULTIPLY = BINARY.indexOf("Multiply");
const ONE = Float32Array.of(1);

/** The number of elements along the axes from `start` up to `end`. */
function sizeOf(shape: readonly number[], start = 0, end = shape.length): number {
  let size = 1;
  for (let axis = Math.max(0, start); axis < end; axis++) size *= shape[axis];
  return size;
}

/** For a broadcast, how many last axes to take as columns, so that each operand has all or one of the rows and of the columns. */
function columnAxes(shape: number[], a: number[], b: number[]): number | undefined {
  for (let count = shape.length; count >= 0; count--) if (fits(shape, a, count) && fits(shape, b, count)) return count;
  return undefined;
}

const rowsOf = (shape: number[], count: number): number => sizeOf(shape, 0, shape.length - count);
const columnsOf = (shape: number[], count: number): number => sizeOf(shape, shape.length - count);

function fits(shape: number[], operand: number[], count: number): boolean {
  const rows = rowsOf(operand, count);
  const columns = columnsOf(operand, count);
  return (rows === 1 || rows === rowsOf(shape, count)) && (columns === 1 || columns === columnsOf(shape, count));
}

export function stockReplacements(addon: Addon): Record<string, Replacement> {
  const unary =
    (op: number): Replacement =>
    (cpu, { x }) =>
      cpu.output(x.shape, (out) => addon.unary(op, cpu.floats(x), 0, out));

  const binary =
    (op: number): Replacement =>
    (cpu, { a, b }) => {
      const shape = tf.backend_util.assertAndGetBroadcastShape(a.shape, b.shape);
      const count = columnAxes(shape, a.shape, b.shape);
      if (count === undefined) return undefined;
      const rows = rowsOf(shape, count);
      const columns = columnsOf(shape, count);
      const rowsA = rowsOf(a.shape, count);
      const columnsA = columnsOf(a.shape, count);
      const rowsB = rowsOf(b.shape, count);
      const columnsB = columnsOf(b.shape, count);
      return cpu.output(shape, (out) =>
        addon.binary(op, rows, columns, cpu.floats(a), rowsA, columnsA, cpu.floats(b), rowsB, columnsB, 0, out),
      );
    };

  /** The part of `x` from `begin`, `length` long, along one axis. */
  const cut = (cpu: KernelMemory, x: tf.TensorInfo, axis: number, begin: number, length: number): tf.TensorInfo => {
    const inner = sizeOf(x.shape, axis + 1);
    return cpu.output(x.shape.with(axis, length), (out) =>
      addon.copy(
        cpu.floats(x).subarray(begin * inner),
        x.shape[axis] * inner,
        undefined,
        sizeOf(x.shape, 0, axis),
        length * inner,
        length * inner,
        out,
      ),
    );
  };

  /** Copies `x` into `out`, whose length along `axis` is `whole`, from `begin`. */
  const paste = (
    cpu: KernelMemory,
    x: tf.TensorInfo,
    axis: number,
    begin: number,
    whole: number,
    out: Float32Array,
  ): void => {
    const inner = sizeOf(x.shape, axis + 1);
    const columns = x.shape[axis] * inner;
    addon.copy(
      cpu.floats(x),
      columns,
      undefined,
      sizeOf(x.shape, 0, axis),
      columns,
      whole * inner,
      out.subarray(begin * inner),
    );
  };

  const onlyAxis = (differs: boolean[]): number | undefined =>
    differs.filter(Boolean).length <= 1 && differs.length > 0 ? Math.max(0, differs.indexOf(true)) : undefined;

  return {
    ...Object.fromEntries(UNARY.flatMap((name, op) => (/^[A-Z]/.test(name) ? [[name, unary(op)]] : []))),
    ...Object.fromEntries(BINARY.flatMap((name, op) => (/^[A-Z]/.test(name) ? [[name, binary(op)]] : []))),

    BatchMatMul(cpu, { a, b }, { transposeA, transposeB }: tf.BatchMatMulAttrs) {
      if (a.shape.length !== 2 || b.shape.length !== 2) return undefined;
      const [m, k] = transposeA ? a.shape.toReversed() : a.shape;
      const [depth, n] = transposeB ? b.shape.toReversed() : b.shape;
      return k === depth
        ? cpu.output([m, n], (out) => addon.matmul(cpu.floats(a), cpu.floats(b), m, n, k, transposeA, transposeB, out))
        : undefined;
    },

    Sum(cpu, { x }, { axis, keepDims }: tf.SumAttrs) {
      const axes = tf.util.parseAxisParam(axis, x.shape).toSorted((a, b) => a - b);
      const first = axes[0];
      const end = axes[0] + axes.length;
      if (axes.at(-1) !== end - 1) return undefined;
      const shape = x.shape.toSpliced(first, axes.length, ...(keepDims ? axes.map(() => 1) : []));
      return cpu.output(shape, (out) =>
        addon.sum(cpu.floats(x), sizeOf(x.shape, 0, first), sizeOf(x.shape, first, end), sizeOf(x.shape, end), out),
      );
    },

    Slice(cpu, { x }, { begin, size }: tf.SliceAttrs) {
      const [starts, lengths] = tf.slice_util.parseSliceParams(x, begin, size);
      tf.slice_util.assertParamsValid(x, starts, lengths);
      const axis = onlyAxis(lengths.map((length, at) => length !== x.shape[at]));
      return axis === undefined ? undefined : cut(cpu, x, axis, starts[axis], lengths[axis]);
    },

    SplitV(cpu, { x }, { numOrSizeSplits, axis: given }: tf.SplitVAttrs) {
      const [axis] = tf.util.parseAxisParam(given, x.shape);
      const lengths = tf.backend_util.prepareSplitSize(x, numOrSizeSplits, axis);
      return lengths.map((length, at) => cut(cpu, x, axis, sum(lengths.slice(0, at)), length));
    },

    Concat(cpu, inputs, { axis: given }: tf.ConcatAttrs) {
      const parts = Object.values(inputs);
      const [axis] = tf.util.parseAxisParam(given, parts[0].shape);
      const shapes = parts.map(({ shape }) => shape);
      tf.backend_util.assertParamsConsistent(shapes, axis);
      const shape = tf.backend_util.computeOutShape(shapes, axis);
      return cpu.output(shape, (out) => {
        let begin = 0;
        for (const part of parts) {
          paste(cpu, part, axis, begin, shape[axis], out);
          begin += part.shape[axis];
        }
      });
    },

    PadV2(cpu, { x }, { paddings, constantValue }: tf.PadV2Attrs) {
      const axis = onlyAxis(paddings.map(([before, after]) => before + after > 0));
      if (axis === undefined) return undefined;
      const shape = x.shape.map((length, at) => paddings[at][0] + length + paddings[at][1]);
      return cpu.output(shape, (out) => {
        // A kernel fills it, since a queued call may still read or write this buffer.
        addon.binary(MULTIPLY, 1, out.length, Float32Array.of(constantValue), 1, 1, ONE, 1, 1, 0, out);
        paste(cpu, x, axis, paddings[axis][0], shape[axis], out);
      });
    },
  };
}
