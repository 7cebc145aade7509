/** The rows of delimited text as people save it, or of a sheet, cleaned. */
import { pipeline, Readable } from "node:stream";
import { CsvError, parse } from "csv-parse";
import { quoted } from "../../core/errors.js";
import { MAX_ROW_BYTES, parserOptions, widthOf } from "./csv-head.js";
import type { CsvLayout } from "./csv-layout.js";
import { hasPlainQuotes, isWellQuoted } from "./csv-quotes.js";
import { badRow, readText } from "./files.js";
import { unguardFormula } from "./formula-guard.js";
import { isComment } from "./header-row.js";

const BATCH_ROWS = 4096;

export interface NumberedRow<Cell = string | null> {
  /** As a spreadsheet numbers it. */
  row: number;
  cells: Cell[];
}

export type OnBrokenRecord = (row: number, text: string, reason: string) => void;

export interface RecordOptions {
  /** Takes the records that would otherwise be errors. */
  onBroken?: OnBrokenRecord;
  /** Hears of each row that leaves off its last cells. With `onBroken`, such a row is broken instead. */
  onShort?(row: number): void;
}

/** Files that were joined end to end repeat their header. But a row `a,b` under the header `a,b` may be data. */
export const mayRepeatHeader = ({ header, headerRow }: CsvLayout): boolean =>
  headerRow > 0 && header.length > 1 && header.some((name) => name.length > 1 && !/^\d+$/.test(name));

/** Every row, from the first. `isCut` says of the last that no line break ends it. */
async function* rawRows(path: string, layout: CsvLayout): AsyncGenerator<{ rows: string[][]; isCut?: boolean }> {
  if (layout.sheet) {
    const { rows } = layout.sheet;
    for (let at = 0; at < rows.length; at += BATCH_ROWS) yield { rows: rows.slice(at, at + BATCH_ROWS) };
    return;
  }
  const isPlain = await hasPlainQuotes(path, layout);
  const parser = parse({ ...parserOptions(layout.separator), quote: isPlain ? false : '"' });
  let isCut = false;
  async function* text(): AsyncGenerator<string> {
    for await (const piece of readText(path, layout.encoding)) {
      if (piece !== "") isCut = !/[\r\n]/.test(piece[piece.length - 1]);
      yield piece;
    }
  }
  let rows: string[][] = [];
  let isTrusted: boolean | undefined;
  let row = 0;
  try {
    for await (const cells of pipeline(Readable.from(text()), parser, () => {}) as AsyncIterable<string[]>) {
      row++;
      // The lenient parser hands back a quote that a later row's quote has closed, with the rows between.
      const isSuspect = cells.some((cell) => /^"[^"]*\n/.test(cell));
      if (isSuspect) isTrusted ??= await isWellQuoted(path, layout);
      if (isSuspect && !isTrusted)
        throw badRow(
          path,
          row,
          "a quote opens here and is not closed",
          'Close it, or write it as "" inside a quoted cell.',
        );
      if (rows.length === BATCH_ROWS) {
        yield { rows };
        rows = [];
      }
      rows.push(cells);
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const problem =
      error.code === "CSV_MAX_RECORD_SIZE"
        ? `it has over ${MAX_ROW_BYTES} bytes, or a quote that is not closed`
        : "a quote is not closed, or text follows its end";
    throw badRow(path, parser.info.records + 1, problem, 'Close the quote; inside a quoted cell, write a quote as "".');
  }
  yield { rows, isCut };
}

/** The rows below the header that hold anything, each with one cell for each column. */
export async function* readRecords(
  path: string,
  layout: CsvLayout,
  { onBroken, onShort }: RecordOptions = {},
): AsyncGenerator<NumberedRow<string>[]> {
  const { separator, header, headerRow, skip } = layout;
  const expected = `${headerRow > 0 ? "the header has" : "the table has"} ${header.length}`;
  const mayRepeat = mayRepeatHeader(layout);
  const isHeaderAgain = (cells: string[]): boolean =>
    mayRepeat && header.every((name, at) => cells[at] === name || cells[at] === `\ufeff${name}`);
  let hasSpacedIds = false;
  /** What to do about a row that is short, or nothing if it only leaves off empty cells. */
  const remedyForShort = (cells: string[], row: number, isCut: boolean): string | undefined => {
    if (isCut)
      return "The file seems to be cut short. Copy it again or, if that row is whole, end it with a line break.";
    if (cells.length === 1 && !hasSpacedIds && /[\s,;|]/.test(cells[0]))
      return "Remove it if it is a note, or else give it one cell for each column.";
    if (onBroken) return "Give it one cell for each column.";
    onShort?.(row);
  };
  let row = 0;
  for await (const { rows, isCut = false } of rawRows(path, layout)) {
    const batch: NumberedRow<string>[] = [];
    for (const raw of rows) {
      const cells = separator === " " && raw.length !== header.length ? raw.filter(Boolean) : raw;
      const width = widthOf(cells);
      if (++row <= skip || width === 0 || (width === 1 && /^```\w*$/.test(cells[0])) || isHeaderAgain(cells)) continue;
      const isLong = width > header.length;
      const mayBeComment = separator === " " || (cells.length === 1 && header.length > 1);
      if (mayBeComment && isComment(cells, separator)) continue;
      if (isLong || cells.length < header.length) {
        const remedy = isLong
          ? "Give it one cell for each column, with quotes around a cell that holds the separator."
          : remedyForShort(cells, row, isCut && raw === rows.at(-1));
        if (remedy) {
          const text = cells.join(separator || ",");
          const problem = `${quoted(text)} has ${isLong ? width : cells.length} cells, and ${expected}`;
          if (!onBroken) throw badRow(path, row, problem, remedy);
          onBroken(row, text, `${problem}.`);
          continue;
        }
      } else hasSpacedIds ||= cells[0].includes(" ");
      batch.push({ row, cells: header.map((_, at) => unguardFormula(cells[at] ?? "")) });
    }
    yield batch;
  }
}
