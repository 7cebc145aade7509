import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { perSurface } from "../../core/controls.js";
import { badInput, GraphkinError, messageOf, systemCode } from "../../core/errors.js";
import { bring, onDisk } from "../../core/s3/staging.js";
import { listFiles } from "./listing.js";

export type TableFormat = "csv" | "xlsx" | "jsonl" | "parquet";

export const isGzip = (path: string): boolean => /\.gz$/i.test(path);
export const isLibsvm = (path: string): boolean => /\.(lib)?svm(\.gz)?$/i.test(path);
export const isUtf8 = (encoding?: string): boolean => new TextDecoder(encoding).encoding === "utf-8";

/** The format that a file's name announces. Any other name is delimited text. */
export function formatOf(path: string): TableFormat {
  const extension = /\.(\w+)(?:\.gz)?$/i.exec(path)?.[1].toLowerCase() ?? "";
  if (["xls", "xlsb", "ods", "numbers", "zip", "orc", "avro"].includes(extension)) {
    throw badInput(`${path} is a .${extension} file.`, "Use CSV, TSV, JSON Lines, Parquet or .xlsx.");
  }
  if (["xlsx", "xlsm"].includes(extension)) return "xlsx";
  if (["jsonl", "ndjson", "json"].includes(extension)) return "jsonl";
  return ["parquet", "pq"].includes(extension) ? "parquet" : "csv";
}

/** Whether a file is rows of cells that are all text: delimited text, or a workbook. */
export const isGrid = (path: string): boolean => ["csv", "xlsx"].includes(formatOf(path));

/** Whether a file's bytes are lines of delimited text, with nothing to unpack. */
export const isDelimitedText = (path: string): boolean => formatOf(path) === "csv" && !isGzip(path) && !isLibsvm(path);

export function outputFormatOf(path: string): Exclude<TableFormat, "xlsx"> {
  const format = formatOf(path);
  if (format !== "xlsx") return format;
  throw badInput(`${path} cannot be written as a workbook.`, "Use CSV, which spreadsheets open.");
}

/** The files that a path, a folder or a glob names, as `listFiles` gives them, ready to be read. */
export async function expandFiles(pattern: string): Promise<string[]> {
  const paths = await listFiles(pattern);
  await bring(paths);
  return paths;
}

export function readBytes(path: string, chunkBytes = 1 << 16): Readable {
  const file = createReadStream(onDisk(path), { highWaterMark: chunkBytes });
  // The pipeline passes an error on to the stream that is returned.
  return isGzip(path) ? pipeline(file, createGunzip({ chunkSize: chunkBytes }), () => {}) : file;
}

const NAME_ENCODING = perSurface({
  cli: "A table in graph.yaml or a job may instead have an `encoding:`, such as windows-1252, which `init` and `apply` take as an option.",
  console: "On the Load page, you may instead choose its “Encoding”.",
  other: "A table of a graph or a job, or a file of updates, may instead have an `encoding`, such as windows-1252.",
});

export function unreadable(path: string, error: unknown, encoding = "UTF-8"): GraphkinError {
  if (error instanceof GraphkinError) return error;
  if (systemCode(error) === "ERR_ENCODING_INVALID_ENCODED_DATA") {
    return badInput(
      `${path} is not ${encoding} text.`,
      `Save it as UTF-8 (in a spreadsheet, as CSV UTF-8). ${NAME_ENCODING}`,
    );
  }
  return badInput(
    `${path} cannot be read: ${messageOf(error).split("\n")[0]}.`,
    "Check that the file is whole, and of the kind that its name says.",
  );
}

/** A file's text, in pieces. */
export async function* readText(path: string, encoding?: string): AsyncGenerator<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  try {
    for await (const bytes of readBytes(path)) yield decoder.decode(bytes, { stream: true });
    yield decoder.decode();
  } catch (error) {
    throw unreadable(path, error, encoding);
  }
}

/** Says where in a file something is wrong. Rows are numbered as a spreadsheet shows them, from 1. */
export function badRow(path: string, row: number, problem: string, remedy: string): GraphkinError {
  return badInput(`${path}, row ${row}: ${problem}.`, remedy);
}

/** The lines that hold anything. */
export async function* numberedLines(path: string, encoding?: string): AsyncGenerator<[line: string, row: number]> {
  let row = 0;
  for await (const line of createInterface({
    input: Readable.from(readText(path, encoding)),
    crlfDelay: Number.POSITIVE_INFINITY,
  })) {
    row++;
    if (line.trim() !== "") yield [line, row];
  }
}
