/**
 * The vector arithmetic of one request: in native/, or where the addon was not built, the same in plain loops. With a tape,
 * a result is there once that has run.
 */
import { requireAddon } from "../../core/addon.js";
import { floats } from "../../core/slabs.js";
import { nowOrOn, type Tape } from "../../core/tape.js";
import type { Matrix } from "../../tensor/matrix.js";

type Floats = Float32Array;

/** Each writes to its last argument, which starts as zeros. native/kernels.h describes them. */
export interface RecallKernels {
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
  logs(values: Floats, offset: number, out: Floats): void;
  signedRoots(values: Floats, factor: number, out: Floats): void;
  gatherValues(table: Floats, places: Int32Array, absent: number, out: Floats): void;
}

export const portableKernels: RecallKernels = {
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
  logs(values, offset, out) {
    for (let at = 0; at < out.length; at++) out[at] = Math.log(values[at] + offset);
  },
  signedRoots(values, factor, out) {
    for (let at = 0; at < out.length; at++) out[at] = factor * Math.sign(values[at]) * Math.sqrt(Math.abs(values[at]));
  },
  gatherValues(table, places, absent, out) {
    for (let at = 0; at < out.length; at++) out[at] = table[places[at]] ?? absent;
  },
};

export const kernels = requireAddon<RecallKernels>() ?? portableKernels;

/** The sum of some rows, each times its weight. */
export function weightedRows({ values, columns }: Matrix, rows: Int32Array, weights: Floats): Floats {
  const out = floats(columns);
  kernels.weightedRows(values, rows, weights, out);
  return out;
}

/** [ends, rows]: each row's scale times its product with `query`, over the columns before each of `ends`. */
export function bandProducts(
  query: Floats,
  { values }: Matrix,
  rows: Int32Array,
  scales: Floats,
  ends: Int32Array,
  tape?: Tape,
): Floats {
  const out = floats(ends.length * rows.length);
  nowOrOn(tape, kernels, (each) => each.bandProducts(query, values, rows, scales, ends, out));
  return out;
}

/** A table's values at some places, or `absent` past its end. */
export function gathered(table: Floats, places: Int32Array, absent = 0, tape?: Tape): Floats {
  const out = floats(places.length);
  nowOrOn(tape, kernels, (each) => each.gatherValues(table, places, absent, out));
  return out;
}

/** The log of each value plus `offset`. */
export function logged(values: Floats, offset: number): Floats {
  const out = floats(values.length);
  kernels.logs(values, offset, out);
  return out;
}

/** The signed square root of each value's ratio to `scale`, which spreads out the many small ones. */
export function rooted(values: Floats, scale: number, tape?: Tape): Floats {
  const out = floats(values.length);
  nowOrOn(tape, kernels, (each) => each.signedRoots(values, scale > 0 ? 1 / Math.sqrt(scale) : 0, out));
  return out;
}
