/** DuckDB keeps a vector of 2,048 values for each term of a query, and a table may have 1,000 columns. */

import { groupBy } from "../../core/arrays.js";

/** From this many columns that are read alike, one expression reads them all. */
const LEAST_SHARED = 16;
/** A shorter expression has too few terms to matter. */
const LEAST_LENGTH = 100;

/** SQL over the column tN, as SQL over `cell`. */
export const overCell = (sql: string, column: number): string =>
  sql.replace(new RegExp(`\\bt${column}\\b`, "g"), "cell");

/**
 * A query for `values`, as f0, f1 and so on, and for the columns `others`. Value N is SQL over the column tN of `rows`,
 * a FROM clause with any WHERE.
 */
export function wideSelect(values: readonly string[], others: readonly string[], rows: string): string {
  const groups = groupBy(values.keys(), (at) => overCell(values[at], at));
  const inner = [...others];
  const outer = values.map((_, at) => `f${at}`);
  for (const [shared, places] of groups) {
    if (places.length < LEAST_SHARED || shared.length < LEAST_LENGTH) {
      inner.push(...places.map((at) => `${values[at]} as f${at}`));
      continue;
    }
    const list = `list_${places[0]}`;
    inner.push(`list_transform([${places.map((at) => `t${at}`)}], lambda cell: ${shared}) as ${list}`);
    for (const [index, at] of places.entries()) outer[at] = `${list}[${index + 1}] as f${at}`;
  }
  return `(select ${[...outer, ...others]} from (select ${inner} from ${rows}))`;
}
