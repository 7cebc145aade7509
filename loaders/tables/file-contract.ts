import { isGzip } from "./files.js";

/** One `of` some equal parts. */
export interface Share {
  place: number;
  of: number;
}

/** One file, as DuckDB reads it. */
export interface TableFile {
  path: string;
  header: string[];
  /** Each column's DuckDB type, where the format records one. */
  types?: string[];
  /** The names that can be read: the header, with a nested column as its leaves, such as `user.id`. */
  fields: string[];
  /** For delimited text and workbooks only. The sheet is named where there are several. */
  grid?: { separator: string; hasHeader: boolean; sheet?: string };
  /** What DuckDB opens: the file, or its tidy copy. */
  source: string;
  /** A FROM clause over `sources`, a list of files that are laid out as this one is. */
  from(sources: string): string;
  /** The SQL for a column's cells: text, or null where empty. A list is JSON text. */
  text(name: string): string;
  /** As `text`, with a whole number spelled as one whatever its type, so long as the type has kept all of its digits. */
  id(name: string): string;
  /** A column's DuckDB type. */
  typeOf(name: string): string;
  /** The SQL for a column that the file holds as lists of numbers, if it does. */
  floats?(name: string): string | undefined;
  /** The row that holds the `ordinal`th record, from 1. */
  rowOf(ordinal: number): Promise<number>;
  /** For a format that can skip rows: the SQL test for a share of them, and how many come before it. */
  part?(share: Share): Promise<{ test: string; start: number } | undefined>;
  /** Reads the whole file with care, and throws an error that names the row which DuckDB could not read. */
  diagnose?(): Promise<void>;
}

/** What the reader of one format gives. `from` takes further options for DuckDB's function. */
export type FormatFile = Omit<TableFile, "id" | "from" | "typeOf"> & {
  from(sources: string, more: string): string;
  typeOf?(name: string): string;
};

/** From here on, a floating-point type no longer holds every whole number. */
export const INEXACT_FROM: Record<string, number> = { FLOAT: 2 ** 24, DOUBLE: 2 ** 53 };

export const compressionOf = (path: string): string => `compression = '${isGzip(path) ? "gzip" : "uncompressed"}'`;
