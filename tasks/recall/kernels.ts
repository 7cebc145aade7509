/** The vector arithmetic of one request: in native/, or where the addon was not built, the same in plain loops. */
import { requireAddon } from "../../core/addon.js";
import { select } from "../../core/selection.js";
import { floats, integers } from "../../core/slabs.js";
import type { Matrix } from "../../tensor/matrix.js";

type Floats = Float32Array;

/** As the blend's saved form has them. */
export interface BlendWeights {
  usual: Floats;
  low: Floats;
  high: Floats;
  linear: Floats;
  bias: number;
  hidden?: { weights: Matrix; biases: Floats; outputs: Floats };
}

/** Each writes to its last argument, which starts as zeros. native/kernels.h describes them. */
export interface RecallKernels {
  /** The places that are left over get -1. */
  bestPlaces(values: Floats, out: Int32Array): void;
  weightedRows(values: Floats, rows: Int32Array, weights: Floats, out: Floats): void;
  bandProducts(query: Floats, values: Floats, rows: Int32Array, scales: Floats, ends: Int32Array, out: Floats): void;
  applyBlend(
    columns: Floats,
    usual: Floats,
    low: Floats,
    high: Floats,
    linear: Floats,
    bias: number,
    weights: Floats,
    biases: Floats,
    outputs: Floats,
    out: Floats,
  ): void;
}

export const portableKernels: RecallKernels = {
  bestPlaces: (values, out) => out.fill(-1).set(select(values, out.length)),
  weightedRows(values, rows, weights, out) {
    for (const [at, row] of rows.entries())
      for (let column = 0; column < out.length; column++)
        out[column] += weights[at] * values[row * out.length + column];
  },
  bandProducts(query, values, rows, scales, ends, out) {
    for (const [at, row] of rows.entries()) {
      for (let band = 0, column = 0, total = 0; band < ends.length; band++) {
        for (; column < ends[band]; column++) total += query[column] * values[row * query.length + column];
        out[band * rows.length + at] = scales[at] * total;
      }
    }
  },
  applyBlend(columns, usual, low, high, linear, bias, weights, biases, outputs, out) {
    const units = new Float64Array(biases.length);
    for (let at = 0; at < out.length; at++) {
      let score = bias;
      units.set(biases);
      for (let signal = 0; signal < linear.length; signal++) {
        const given = columns[signal * out.length + at];
        const x = Number.isNaN(given) ? usual[signal] : Math.max(low[signal], Math.min(high[signal], given));
        score += x * linear[signal];
        for (let unit = 0; unit < units.length; unit++) units[unit] += x * weights[signal * units.length + unit];
      }
      out[at] = units.reduce((total, value, unit) => total + Math.max(0, value) * outputs[unit], score);
    }
  },
};

let chosen: RecallKernels | undefined;

function kernels(): RecallKernels {
  chosen ??= requireAddon<RecallKernels>() ?? portableKernels;
  return chosen;
}

/** As `largest`. */
export function bestPlaces(values: Floats, count: number): Int32Array {
  const out = integers(Math.min(count, values.length));
  kernels().bestPlaces(values, out);
  return out[out.length - 1] === -1 ? out.subarray(0, out.indexOf(-1)) : out;
}

/** The sum of some rows, each times its weight. */
export function weightedRows({ values, columns }: Matrix, rows: Int32Array, weights: Floats): Floats {
  const out = floats(columns);
  kernels().weightedRows(values, rows, weights, out);
  return out;
}

/** [ends, rows]: each row's scale times its product with `query`, over the columns before each of `ends`. */
export function bandProducts(
  query: Floats,
  { values }: Matrix,
  rows: Int32Array,
  scales: Floats,
  ends: Int32Array,
): Floats {
  const out = floats(ends.length * rows.length);
  kernels().bandProducts(query, values, rows, scales, ends, out);
  return out;
}

const NONE = new Float32Array(0);

/** The log odds of `count` candidates. `columns` is [signals, count]. */
export function applyBlend(
  { usual, low, high, linear, bias, hidden }: BlendWeights,
  columns: Floats,
  count: number,
): Floats {
  const out = floats(count);
  const { weights, biases = NONE, outputs = NONE } = hidden ?? {};
  kernels().applyBlend(columns, usual, low, high, linear, bias, weights?.values ?? NONE, biases, outputs, out);
  return out;
}
