/** Delimited text as people save it: the separator and the header are found, and the rows are cleaned. */
import { pipeline } from "node:stream";
import { finished } from "node:stream/promises";
import { CsvError, type Options, parse } from "csv-parse";
import { parse as parseSync } from "csv-parse/sync";
import { badInput, quoted } from "../../core/errors.js";
import { folded } from "./column-names.js";
import { badRow, readText } from "./files.js";
import { unguardFormula } from "./formula-guard.js";

export const MAX_ROW_BYTES = 2_000_000;
const SEPARATORS = [",", "\t", ";", "|", " "];
const HEAD_ROWS = 200;
const HEAD_CHARACTERS = 1 << 18;

export interface CsvLayout {
  separator: string;
  header: string[];
  /** The row of the header, from 1; 0 where the file has none. */
  headerRow: number;
}

/** The first rows of a file, split in one way. */
export interface Reading {
  separator: string;
  rows: string[][];
}

function dialect(separator: string): Options {
  return {
    delimiter: separator,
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

/** The start of a file, split by each separator in turn. */
export async function readHead(path: string): Promise<Reading[]> {
  let text = "";
  for await (const piece of readText(path)) {
    text += piece;
    if (text.length > HEAD_CHARACTERS) break;
  }
  return SEPARATORS.map((separator) => {
    const rows: string[][] = [];
    const collect = (cells: string[]): undefined => void rows.push(cells.map(unguardFormula));
    try {
      parseSync(text, { ...dialect(separator), to: HEAD_ROWS, on_record: collect });
    } catch (error) {
      // The wrong separator, or the cut, may break a quote. The rows up to there still tell what they can.
      if (!(error instanceof CsvError)) throw error;
    }
    return { separator, rows };
  });
}

/** The readings, with the one that has `separator` first. */
export function preferring(readings: Reading[], separator: string): Reading[] {
  return readings.toSorted((a, b) => Number(b.separator === separator) - Number(a.separator === separator));
}

export function layoutAt({ separator, rows }: Reading, at: number): CsvLayout {
  return { separator, header: rows[at].slice(0, widthOf(rows[at])), headerRow: at + 1 };
}

/** The layout of a table whose column names are not known: its header is the first row as wide as its body. */
export function guessLayout(path: string, readings: Reading[]): CsvLayout {
  const scored = readings
    .filter(({ separator }) => separator !== " ")
    .map((reading) => {
      const lengths = reading.rows.filter(widthOf).map((cells) => cells.length);
      const share = (length: number): number => lengths.filter((each) => each === length).length / lengths.length;
      const usual = [...new Set(lengths)].sort((a, b) => share(b) - share(a) || b - a)[0];
      return { reading, usual, score: usual > 1 ? share(usual) : 0 };
    });
  const { reading, usual } = scored.sort((a, b) => b.score - a.score)[0];
  const filled = reading.rows.map((cells) => (cells.length >= usual ? cells.filter(Boolean).length : 0));
  const widest = Math.min(usual, Math.max(0, ...filled));
  if (!(widest > 0)) throw badInput(`${path} is empty.`, "Give it a header row and data.");
  // An unnamed first column, which some tools write for a row number, leaves the header one name short.
  return layoutAt(
    reading,
    filled.findIndex(
      (count, at) => count >= widest || (count > 1 && count === widest - 1 && reading.rows[at][0] === ""),
    ),
  );
}

/** The layout in which one row names the most of `wanted`. Rows above it are a title. */
export function findLayout(path: string, readings: Reading[], wanted: readonly string[]): CsvLayout {
  const names = new Set(wanted.map(folded));
  const guess = guessLayout(path, readings);
  let best = { layout: guess, matches: 0 };
  // Ties go to the likeliest separator: with one column wanted, any separator may show its name.
  for (const reading of preferring(readings, guess.separator)) {
    for (const [at, cells] of reading.rows.entries()) {
      const matches = new Set(cells.map(folded).filter((cell) => names.has(cell))).size;
      const isSpaced = reading.separator === " ";
      const mayBeHeader = isSpaced
        ? at === 0 && matches === names.size
        : matches === names.size || at < guess.headerRow;
      if (mayBeHeader && matches > best.matches) best = { layout: layoutAt(reading, at), matches };
    }
  }
  return best.layout;
}

/** Whether all of a file's quotes follow RFC 4180. */
function isWellQuoted(path: string, separator: string): Promise<boolean> {
  const strict = parse({ ...dialect(separator), relax_quotes: false, on_record: () => undefined });
  return finished(pipeline(readText(path), strict, () => {}).resume()).then(
    () => true,
    () => false,
  );
}

export interface CsvRecord {
  row: number;
  cells: string[];
}

export type OnBrokenRecord = (row: number, text: string, reason: string) => void;

/** The rows below the header that hold anything, each with one cell for each column. One with another number goes to `onBroken`. */
export async function* readRecords(
  path: string,
  { separator, header, headerRow }: CsvLayout,
  onBroken?: OnBrokenRecord,
): AsyncGenerator<CsvRecord[]> {
  const parser = parse(dialect(separator));
  let row = 0;
  let batch: CsvRecord[] = [];
  let isTrusted: boolean | undefined;
  try {
    for await (const cells of pipeline(readText(path), parser, () => {}) as AsyncIterable<string[]>) {
      const width = widthOf(cells);
      if (++row <= headerRow || width === 0 || (width === 1 && /^```\w*$/.test(cells[0]))) continue;
      if (cells.length < header.length || width > header.length) {
        const problem = `${quoted(cells.join(separator))} has ${width > header.length ? width : cells.length} cells, and the header has ${header.length}`;
        onBroken?.(row, cells.join(separator), `${problem}.`);
        if (onBroken) continue;
        throw badRow(
          path,
          row,
          problem,
          "Give it one cell for each column, with quotes around a cell that holds the separator.",
        );
      }
      // The lenient parser hands back a quote that a later row's quote has closed, with the rows between.
      const isSuspect = cells.some((cell) => /^"[^"]*\n/.test(cell));
      if (isSuspect) isTrusted ??= await isWellQuoted(path, separator);
      if (isSuspect && !isTrusted) {
        throw badRow(
          path,
          row,
          "a quote opens here and is not closed",
          'Close it, or write it as "" inside a quoted cell.',
        );
      }
      batch.push({ row, cells: cells.slice(0, header.length).map(unguardFormula) });
      if (batch.length < 4096) continue;
      yield batch;
      batch = [];
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const problem =
      error.code === "CSV_MAX_RECORD_SIZE"
        ? `it has over ${MAX_ROW_BYTES} bytes, or a quote that is not closed`
        : "a quote is not closed, or text follows its end";
    throw badRow(path, parser.info.records + 1, problem, 'Close the quote; inside a quoted cell, write a quote as "".');
  }
  yield batch;
}
