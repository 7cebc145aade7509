/** The learned blend: from each candidate's signals to the log odds that the user takes it. */

import * as tf from "@tensorflow/tfjs-core";
import { z } from "zod";
import { grown } from "../../../core/arrays.js";
import { float32Shape } from "../../../core/shapes.js";
import { floats } from "../../../core/slabs.js";
import { Matrix, matrixShape } from "../../../tensor/matrix.js";
import { kernels } from "../kernels.js";
import { CHANNELS } from "../options.js";

/** f(x) = x·linear + bias + relu(x·weights + biases)·outputs. */
export const blendShape = z.object({
  /** Those that it asks for candidates and signals. */
  channels: z.array(z.enum(CHANNELS)),
  signals: z.array(z.string()),
  /** For each signal: what stands in where it is missing, and the range that it is held to. */
  usual: float32Shape,
  low: float32Shape,
  high: float32Shape,
  linear: float32Shape,
  bias: z.number(),
  hidden: z.object({ weights: matrixShape, biases: float32Shape, outputs: float32Shape }).optional(),
});
export type Blend = z.output<typeof blendShape>;

/** Each signal's column for some candidates. */
export type Signals = ReadonlyMap<string, Float32Array>;

export function linearBlend(channels: Blend["channels"], weights: Record<string, number>, bias: number): Blend {
  const signals = Object.keys(weights);
  const filled = (value: number): Float32Array => new Float32Array(signals.length).fill(value);
  return {
    channels,
    signals,
    usual: filled(0),
    low: filled(Number.NEGATIVE_INFINITY),
    high: filled(Number.POSITIVE_INFINITY),
    linear: Float32Array.from(Object.values(weights)),
    bias,
  };
}

/** [all their candidates, the blend's signals] */
export function inputsOf(
  { signals: names, usual, low, high }: Pick<Blend, "signals" | "usual" | "low" | "high">,
  slates: readonly { signals: Signals; slots: Int32Array }[],
): Matrix {
  const inputs = new Matrix(
    slates.reduce((rows, { slots }) => rows + slots.length, 0),
    names.length,
  );
  const { values, columns } = inputs;
  let start = 0;
  for (const { signals, slots } of slates) {
    for (let column = 0; column < columns; column++) {
      const given = signals.get(names[column]);
      const fallback = usual[column];
      const least = low[column];
      const most = high[column];
      for (let row = 0, cell = start + column; row < slots.length; row++, cell += columns) {
        const value = given ? given[row] : fallback;
        values[cell] = value < least ? least : value > most ? most : Number.isNaN(value) ? fallback : value;
      }
    }
    start += slots.length * columns;
  }
  return inputs;
}

export const rowOf = (values: Float32Array): tf.Tensor2D => tf.tensor2d(values, [1, values.length]);
export const columnOf = (values: Float32Array): tf.Tensor2D => tf.tensor2d(values, [values.length, 1]);

const NONE = new Float32Array(0);
let columns = new Float32Array(0);

/** The log odds of a slate's candidates. */
export function blendScores(blend: Blend, { signals, slots }: { signals: Signals; slots: Int32Array }): Float32Array {
  const { length } = slots;
  const { usual, low, high, linear, bias, hidden } = blend;
  const { weights, biases = NONE, outputs = NONE } = hidden ?? {};
  columns = grown(columns, blend.signals.length * length);
  for (const [at, name] of blend.signals.entries()) {
    const given = signals.get(name);
    if (given) columns.set(given, at * length);
    else columns.fill(Number.NaN, at * length, (at + 1) * length);
  }
  const inputs = columns.subarray(0, blend.signals.length * length);
  const scores = floats(length);
  kernels.applyBlend(inputs, usual, low, high, linear, bias, weights?.values ?? NONE, biases, outputs, scores);
  return scores;
}

/** The mean of two blends that read the same signals. */
export function meanBlend(a: Blend, b: Blend): Blend {
  const joined = (first: Float32Array, second: Float32Array): Float32Array => Float32Array.of(...first, ...second);
  const linear = a.linear.map((weight, at) => (weight + b.linear[at]) / 2);
  const both = { ...a, linear, bias: (a.bias + b.bias) / 2 };
  if (!a.hidden || !b.hidden) return both;
  const weights = new Matrix(a.signals.length, a.hidden.biases.length + b.hidden.biases.length);
  for (let row = 0; row < weights.rows; row++)
    weights.row(row).set(joined(a.hidden.weights.row(row), b.hidden.weights.row(row)));
  const outputs = joined(a.hidden.outputs, b.hidden.outputs).map((output) => output / 2);
  return { ...both, hidden: { weights, biases: joined(a.hidden.biases, b.hidden.biases), outputs } };
}

/** The blend whose log odds are `slope` times these, plus `shift`. */
export function rescaled(blend: Blend, { slope, shift }: { slope: number; shift: number }): Blend {
  const { linear, bias, hidden } = blend;
  return {
    ...blend,
    linear: linear.map((weight) => slope * weight),
    bias: slope * bias + shift,
    hidden: hidden && { ...hidden, outputs: hidden.outputs.map((output) => slope * output) },
  };
}
