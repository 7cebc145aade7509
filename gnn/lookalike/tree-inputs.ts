import { Matrix } from "../../tensor/matrix.js";
import type { InputGroup } from "../node-inputs.js";

/** One column for trees, read from a user's dense row. */
export interface TreeColumn {
  start: number;
  /** For a category, the number of one-hot columns, which become one code. */
  categories?: number;
  /** The column that marks a missing value. */
  missing?: number;
}

export function treeColumns(groups: readonly InputGroup[]): TreeColumn[] {
  return groups.flatMap(({ kind, start, width, marksMissing }): TreeColumn[] => {
    const filled = width - Number(marksMissing);
    const missing = marksMissing ? start + filled : undefined;
    if (kind === "category") return [{ start, categories: filled, missing }];
    return Array.from({ length: filled }, (_, at) => ({ start: start + at, missing }));
  });
}

/** The columns, with NaN for a missing value, followed by those of `extra`. */
export function treeInputs(columns: readonly TreeColumn[], rows: Matrix, extra?: Matrix): Matrix {
  const inputs = new Matrix(rows.rows, columns.length + (extra?.columns ?? 0));
  for (let row = 0; row < rows.rows; row++) {
    const [from, to] = [rows.row(row), inputs.row(row)];
    for (let at = 0; at < columns.length; at++) {
      const { start, categories, missing } = columns[at];
      if (missing !== undefined && from[missing] > 0.5) to[at] = Number.NaN;
      else
        to[at] =
          categories === undefined
            ? from[start]
            : from.subarray(start, start + categories).findIndex((value) => value > 0.5);
    }
    if (extra) to.set(extra.row(row), columns.length);
  }
  return inputs;
}
