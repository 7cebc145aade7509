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

export const matches = (cell: string, pattern: string): string =>
  `regexp_full_match(${cell}, '${pattern.replaceAll("'", "''")}')`;
