import { floats, integers } from "../core/slabs.js";
import { nowOrOn, type Tape } from "../core/tape.js";
import { type Addon, loadAddon } from "./cpu/addon.js";
import type { Matrix } from "./matrix.js";

let addon: Addon | false | undefined;

/**
 * The dot product of `query` with each of some rows of a matrix, on the host, for the few hundred rows of one request. With
 * a tape, they are there once it has run.
 */
export function rowProducts(
  query: Float32Array,
  { values, columns }: Matrix,
  rows: Int32Array,
  tape?: Tape,
): Float32Array {
  const products = floats(rows.length);
  addon ??= loadAddon() ?? false;
  if (addon && rows.length > 0)
    nowOrOn(tape, addon, (native) =>
      native.edgeDot(integers(2).fill(rows.length, 1), rows, query, values, columns, 1, products),
    );
  for (let at = 0; !addon && at < rows.length; at++)
    for (let column = 0; column < columns; column++)
      products[at] += query[column] * values[rows[at] * columns + column];
  return products;
}
