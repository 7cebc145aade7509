import { largeArray } from "../../core/large-arrays.js";
import { type Addon, loadAddon } from "../../tensor/cpu/addon.js";
import type { BinnedColumn } from "./bins.js";

/** The first and second derivatives of each row's loss. */
export interface Derivatives {
  gradients: Float32Array;
  curvatures: Float32Array;
}

/** A histogram has, for each column and bin, the sums of the gradients and of the curvatures. */
export const COLUMN_CELLS = 2 * 256;

/** Counts histograms, with the same bits whether or not it has the native kernel. */
export class Histograms {
  /** [rows, columns] */
  private readonly bins: Uint8Array;

  constructor(
    readonly columns: readonly BinnedColumn[],
    private readonly addon: Addon | null = loadAddon() ?? null,
  ) {
    const rows = columns[0]?.bins.length ?? 0;
    const width = columns.length;
    const all = largeArray(Uint8Array, rows * width);
    for (let first = 0; first < rows; first += 1024)
      for (const [column, { bins }] of columns.entries())
        for (let row = first, end = Math.min(rows, first + 1024); row < end; row++)
          all[row * width + column] = bins[row];
    this.bins = all;
  }

  of(rows: Int32Array, { gradients, curvatures }: Derivatives): Float64Array {
    const { bins, addon } = this;
    const width = this.columns.length;
    const histogram = new Float64Array(width * COLUMN_CELLS);
    addon?.histogram(bins, width, rows, gradients, curvatures, histogram);
    for (let at = 0; !addon && at < rows.length; at++) {
      const row = rows[at];
      for (let column = 0; column < width; column++) {
        const cell = column * COLUMN_CELLS + 2 * bins[row * width + column];
        histogram[cell] += gradients[row];
        histogram[cell + 1] += curvatures[row];
      }
    }
    return histogram;
  }
}
