import { floats } from "../core/slabs.js";
import { type Addon, loadAddon } from "./cpu/addon.js";
import type { Matrix } from "./matrix.js";

let addon: Addon | false | undefined;

/** The dot product of `query` with each of some rows of a matrix. It works on the host, at once, for the few hundred rows of one request. */
export function rowProducts(query: Float32Array, { values, columns }: Matrix, rows: Int32Array): Float32Array {
  const products = floats(rows.length);
  addon ??= loadAddon() ?? false;
  if (addon && rows.length > 0) addon.edgeDot(Int32Array.of(0, rows.length), rows, query, values, columns, 1, products);
  for (let at = 0; !addon && at < rows.length; at++)
    for (let column = 0; column < columns; column++)
      products[at] += query[column] * values[rows[at] * columns + column];
  return products;
}
