import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { glob } from "tinyglobby";
import { badInput, type GraphkinError, messageOf, systemCode } from "../../core/errors.js";

export type TableFormat = "csv" | "jsonl" | "parquet";

export const isGzip = (path: string): boolean => /\.gz$/i.test(path);
export const isLibsvm = (path: string): boolean => /\.(lib)?svm(\.gz)?$/i.test(path);

/** The format that a file's name announces. Any other name is delimited text. */
export function formatOf(path: string): TableFormat {
  const extension = /\.(\w+)(?:\.gz)?$/i.exec(path)?.[1].toLowerCase() ?? "";
  if (["xlsx", "xls", "ods", "numbers", "zip"].includes(extension)) {
    throw badInput(`${path} is a .${extension} file.`, "Use CSV (UTF-8), TSV, JSON Lines or Parquet.");
  }
  if (["jsonl", "ndjson", "json"].includes(extension)) return "jsonl";
  return ["parquet", "pq"].includes(extension) ? "parquet" : "csv";
}

/** The files that a path or a glob names, relative to `base`, in the order of their names. */
export async function expandFiles(pattern: string, base = "."): Promise<string[]> {
  const within = (path: string): string => (isAbsolute(path) ? path : join(base, path));
  const found = await stat(within(pattern)).catch(() => undefined);
  if (found?.isFile()) return [within(pattern)];
  if (found)
    throw badInput(`${within(pattern)} is not a regular file.`, "Name a file, or a pattern such as parts/*.csv.");
  const files = await glob(pattern, { cwd: base, absolute: isAbsolute(pattern), expandDirectories: false });
  if (files.length === 0) throw badInput(`There is no file ${within(pattern)}.`, "Check the path.");
  return files.sort(new Intl.Collator("en", { numeric: true }).compare).map(within);
}

export function readBytes(path: string, chunkBytes = 1 << 16): Readable {
  const file = createReadStream(path, { highWaterMark: chunkBytes });
  // The pipeline passes an error on to the stream that is returned.
  return isGzip(path) ? pipeline(file, createGunzip({ chunkSize: chunkBytes }), () => {}) : file;
}

export function unreadable(path: string, error: unknown): GraphkinError {
  if (systemCode(error) === "ERR_ENCODING_INVALID_ENCODED_DATA") {
    return badInput(`${path} is not UTF-8 text.`, "Save it as UTF-8 (in a spreadsheet, as CSV UTF-8).");
  }
  return badInput(
    `${path} cannot be read: ${messageOf(error).split("\n")[0]}.`,
    "Check that the file is whole, and of the kind that its name says.",
  );
}

/** A file's text, in pieces. */
export async function* readText(path: string): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  try {
    for await (const bytes of readBytes(path)) yield decoder.decode(bytes, { stream: true });
    yield decoder.decode();
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** Says where in a file something is wrong. Rows are numbered as a spreadsheet shows them, from 1. */
export function badRow(path: string, row: number, problem: string, remedy: string): GraphkinError {
  return badInput(`${path}, row ${row}: ${problem}.`, remedy);
}

/** The lines that hold anything. */
export async function* numberedLines(path: string): AsyncGenerator<[line: string, row: number]> {
  let row = 0;
  for await (const line of createInterface({
    input: Readable.from(readText(path)),
    crlfDelay: Number.POSITIVE_INFINITY,
  })) {
    row++;
    if (line.trim() !== "") yield [line, row];
  }
}
