/** An .xlsx workbook as rows of text, which are then read as a CSV's are. */

import { readFile, stat } from "node:fs/promises";
import { badInput } from "../../core/errors.js";
import { onDisk } from "../../core/s3/staging.js";
import { unreadable } from "./files.js";

/** A workbook is read into memory, where it takes about 40 times its size. */
const MAX_WORKBOOK_BYTES = 30_000_000;

export interface Sheet {
  name: string;
  rows: string[][];
}

/** A spreadsheet keeps 15 digits. A longer number is spelled as it shows there, so that it cannot pass for an id. */
function numberText(stored: string): string {
  const number = Number(stored);
  return Math.abs(number) >= 1e15 ? number.toExponential().toUpperCase() : String(number);
}

function cellText(cell: unknown): string {
  if (!(cell instanceof Date)) return String(cell ?? "");
  return cell.toISOString().replace(/T00:00:00\.000Z$|\.000(?=Z)/, "");
}

const ERROR_TYPE = /(<(?:\w+:)?c\s[^<>]*?\bt=["'])e(?=["'])/g;
/** A cell with a formula and no result. One of the type `str` has the empty text for its result. */
const UNCALCULATED =
  /<(?:\w+:)?c\s(?![^<>]*\bt="str")([^<>]*)>\s*<(?:\w+:)?f\b[^<>]*(?:\/>|>[^<]*<\/[\w:]+>)\s*(?:<(?:\w+:)?v\s*(?:\/>|><\/[\w:]+>)\s*)?<\/(?:\w+:)?c>/;

/** The reader takes a formula that failed, or has no result, for an empty cell. So an error is handed to it as text. */
function withErrorsAsText(path: string, sheet: Uint8Array): Buffer<ArrayBuffer> {
  const xml = Buffer.from(sheet.buffer, sheet.byteOffset, sheet.length).toString("latin1");
  const cell = UNCALCULATED.exec(xml)?.[1];
  if (cell === undefined) return Buffer.from(xml.replace(ERROR_TYPE, "$1str"), "latin1");
  throw badInput(
    `${path}: the formula in ${/\br="([A-Z]+\d+)"/.exec(cell)?.[1] ?? "a cell"} has never been calculated.`,
    "Open the workbook in a spreadsheet, and save it.",
  );
}

async function sheetsOf(path: string): Promise<Sheet[]> {
  const [{ default: readSheets }, { unzipSync, zipSync }] = await Promise.all([
    import("read-excel-file/node"),
    import("fflate"),
  ]);
  const parts = unzipSync(await readFile(onDisk(path)), { filter: ({ name }) => /\.(xml|rels)$/i.test(name) });
  for (const name of Object.keys(parts))
    if (/worksheets\/[^/]+\.xml$/i.test(name)) parts[name] = withErrorsAsText(path, parts[name]);
  const sheets = await readSheets(Buffer.from(zipSync(parts, { level: 0 }).buffer), { parseNumber: numberText });
  return sheets.map(({ sheet, data }) => ({ name: sheet, rows: data.map((cells) => cells.map(cellText)) }));
}

export async function readWorkbook(path: string): Promise<Sheet[]> {
  if ((await stat(onDisk(path))).size > MAX_WORKBOOK_BYTES)
    throw badInput(`${path} has over ${MAX_WORKBOOK_BYTES / 1e6} MB, the limit for a workbook.`, "Save it as CSV.");
  return sheetsOf(path).catch((error: unknown) => {
    throw unreadable(path, error);
  });
}
