import { quoted } from "../../core/errors.js";

/** A column read as one kind of value. Its parts are SQL over a table's columns. */
export interface Field {
  value: string;
  /** The raw cell, for messages. */
  cell: string;
  checks: Check[];
  /** The size of a value, where that is large. */
  bytes?: number;
}

export interface Check {
  /** True for a row that is wrong. */
  fails: string;
  describe(text: string): [problem: string, remedy: string];
}

/** A check whose problem quotes the cell, as in: age is "n/a", which is not a number. `fault` follows the comma. */
export function cellCheck(fails: string, subject: string, fault: string, remedy: string): Check {
  return { fails, describe: (text) => [`${subject} is ${quoted(text)}, ${fault}`, remedy] };
}

export const matches = (cell: string, pattern: string): string =>
  `regexp_full_match(${cell}, '${pattern.replaceAll("'", "''")}')`;
