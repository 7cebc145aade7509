import { range } from "../../core/arrays.js";
import { largeArray } from "../../core/large-arrays.js";
import { uniformAt } from "../../core/random.js";
import { commonTerms } from "../../features/common-terms.js";
import type { Matrix } from "../../tensor/matrix.js";

export const MISSING_BIN = 255;
/** Edges are found from about this many rows. */
const EDGE_ROWS = 100_000;

/** One column, with each row's value replaced by a byte. */
export interface BinnedColumn {
  bins: Uint8Array;
  isCategory: boolean;
  /** For numbers, the top of each bin but the last. For categories, each bin's category; the rest share one more bin. */
  edges: number[];
}

function numberEdges(sorted: Float32Array): number[] {
  const gaps: number[] = [];
  for (let at = 1; at < sorted.length; at++) if (sorted[at] !== sorted[at - 1]) gaps.push(at);
  const spacing = gaps.length < MISSING_BIN ? 0 : sorted.length / (MISSING_BIN - 1);
  const edges: number[] = [];
  for (const at of gaps) {
    if (at < (edges.length + 1) * spacing) continue;
    const middle = sorted[at - 1] / 2 + sorted[at] / 2;
    edges.push(middle < sorted[at] ? middle : sorted[at - 1]);
  }
  return edges;
}

/** Those of `inputs` that edges are found from, where these are the rows from `first` on, of `total`. */
export function edgeSample(inputs: Matrix, first = 0, total = inputs.rows): Matrix {
  if (total <= EDGE_ROWS) return inputs;
  return inputs.pickRows(range(0, inputs.rows).filter((row) => uniformAt(0, first + row) * total < EDGE_ROWS));
}

/** Cuts each column of numbers into bins of about equal counts. `categories` lists the columns that hold codes. */
export function binColumns(
  inputs: Matrix,
  categories: readonly number[] = [],
  sample = edgeSample(inputs),
): BinnedColumn[] {
  const { rows, columns, values } = inputs;
  const allBins = largeArray(Uint8Array, rows * columns);
  const binned = Array.from({ length: columns }, (_, column) => {
    const present = sample.column(column).filter((value) => !Number.isNaN(value));
    const isCategory = categories.includes(column);
    return {
      bins: allBins.subarray(column * rows, (column + 1) * rows),
      isCategory,
      edges: isCategory
        ? commonTerms(present, 1, MISSING_BIN - 1).map(([category]) => category)
        : numberEdges(present.sort()),
    };
  });
  const places = binned.map(
    ({ isCategory, edges }) => isCategory && new Map(edges.map((category, bin) => [category, bin])),
  );
  const ladders = binned.map(({ edges }) =>
    Float64Array.from({ length: 256 }, (_, at) => edges[at] ?? Number.POSITIVE_INFINITY),
  );
  // A stretch of rows stays in the cache while each column is read from it.
  for (let first = 0; first < rows; first += 1024) {
    for (const [column, { bins, edges }] of binned.entries()) {
      const ladder = ladders[column];
      const codes = places[column];
      for (let row = first, end = Math.min(rows, first + 1024); row < end; row++) {
        const value = values[row * columns + column];
        let bin = 0;
        for (let step = codes ? 0 : 128; step > 0; step >>= 1) bin += step * +(ladder[bin + step - 1] < value);
        bins[row] = Number.isNaN(value) ? MISSING_BIN : codes ? (codes.get(value) ?? edges.length) : bin;
      }
    }
  }
  return binned;
}
