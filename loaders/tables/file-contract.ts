import { isGzip } from "./files.js";

/** One file, as DuckDB reads it. */
export interface TableFile {
  path: string;
  header: string[];
  /** Each column's DuckDB type, where the format records one. */
  types?: string[];
  /** For delimited text only. */
  separator?: string;
  /** What DuckDB opens: the file, or its tidy copy. */
  source: string;
  /** A FROM clause over `sources`, a list of files that are laid out as this one is. */
  from(sources: string): string;
  /** The SQL for a column's cells: text, or null where empty. A list is JSON text. */
  text(name: string): string;
  /** The SQL for a column that the file holds as lists of numbers, if it does. */
  floats?(name: string): string | undefined;
  /** The row that holds the `ordinal`th record, from 1. */
  rowOf(ordinal: number): Promise<number>;
  /** Reads the whole file with care, and throws an error that names the row which DuckDB could not read. */
  diagnose(): Promise<void>;
}

export const compressionOf = (path: string): string => `compression = '${isGzip(path) ? "gzip" : "uncompressed"}'`;
