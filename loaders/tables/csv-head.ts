/** The first rows of delimited text or of a workbook, in each way that they might be meant. */
import { CsvError, type Options } from "csv-parse";
import { parse } from "csv-parse/sync";
import { findNamed } from "../../core/schema.js";
import type { Dialect } from "./dialect.js";
import { formatOf, readText } from "./files.js";
import { unguardFormula } from "./formula-guard.js";
import { readWorkbook, type Sheet } from "./workbook.js";

export const MAX_ROW_BYTES = 2_000_000;
/** Of two that fit a file equally well, the earlier is likelier. U+0001 is Hive's. */
export const SEPARATORS = ["\u0001", "\t", "::", ",", ";", "|", " "];
const HEAD_ROWS = 200;
const HEAD_CHARACTERS = 1 << 18;

/** What it takes to split a file into cells. */
export interface Splitting {
  /** Empty for a sheet. */
  separator: string;
  encoding?: string;
  sheet?: Sheet;
}

/** The first rows of a file, split in one way. */
export interface Reading extends Splitting {
  rows: string[][];
}

export function parserOptions(separator: string): Options {
  return {
    delimiter: separator === " " ? [" ", "\t"] : separator,
    record_delimiter: ["\r\n", "\n", "\r"],
    // Drops the spaces around a cell, and keeps those inside its quotes.
    trim: true,
    relax_quotes: true,
    relax_column_count: true,
    max_record_size: MAX_ROW_BYTES,
  };
}

/** The number of cells up to the last one that has a value. */
export function widthOf(cells: readonly string[]): number {
  return cells.findLastIndex((cell) => cell !== "") + 1;
}

function splitHead(text: string, separator: string): string[][] {
  const rows: string[][] = [];
  const collect = (cells: string[]): undefined =>
    void rows.push((separator === " " ? cells.filter(Boolean) : cells).map(unguardFormula));
  // The wrong separator, the cut, or a plain quote in a cell may stop the parser. The rest is then read as it stands.
  for (const quote of ['"', false]) {
    try {
      parse(text, { ...parserOptions(separator), quote, from: rows.length + 1, to: HEAD_ROWS, on_record: collect });
      break;
    } catch (error) {
      if (!(error instanceof CsvError)) throw error;
    }
  }
  return rows;
}

/** A reading for each separator that the text has, or for each sheet. */
export async function readHead(path: string, { separator, encoding, sheet }: Dialect = {}): Promise<Reading[]> {
  if (formatOf(path) === "xlsx") {
    const all = await readWorkbook(path);
    const sheets = sheet === undefined ? all : [findNamed(`sheet in ${path} named`, all, sheet)];
    return sheets.map((each) => ({ separator: "", sheet: each, rows: each.rows.slice(0, HEAD_ROWS) }));
  }
  let text = "";
  for await (const piece of readText(path, encoding)) {
    text += piece;
    if (text.length > HEAD_CHARACTERS) break;
  }
  const separators = separator ? [separator] : SEPARATORS.filter((each) => each === "," || text.includes(each));
  return separators.map((each) => ({ separator: each, encoding, rows: splitHead(text, each) }));
}
