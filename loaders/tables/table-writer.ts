import { createWriteStream } from "node:fs";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { stringify } from "csv-stringify/sync";
import { isGzip, outputFormatOf } from "./files.js";
import { guardFormula } from "./formula-guard.js";

export interface OutputColumn {
  name: string;
  /** Its DuckDB type in JSON Lines and Parquet; text by default. */
  type?: string;
}

export type Cell = string | number | null;
/** Some rows, or what `encodeRows` made of them. */
export type RowBatch = Cell[][] | Uint8Array;
export type RowBatches = AsyncIterable<RowBatch> | Iterable<RowBatch>;

/** Where rows are staged for DuckDB, text is always quoted, and this stands for null. */
const NULL = "N";
const LEAST_BUFFER = 2 ** 22;

/** The shortest number that reads back as the same 32-bit float. */
export function shortFloat(value: number): number {
  for (let digits = 6; ; digits++) {
    const short = Number(value.toPrecision(digits));
    if (digits === 9 || Math.fround(short) === Math.fround(value)) return short;
  }
}

/** Writes the pieces in turn, through gzip if the name says so. */
export function writeText(path: string, text: AsyncIterable<string | Uint8Array>): Promise<void> {
  return isGzip(path) ? pipeline(text, createGzip(), createWriteStream(path)) : pipeline(text, createWriteStream(path));
}

function delimitedText(path: string, rows: Cell[][]): string {
  const delimiter = /\.tsv(\.gz)?$/i.test(path) ? "\t" : ",";
  // Quotes keep outer spaces, and stop a spreadsheet that splits on another separator from starting a cell mid-text.
  return stringify(rows, { delimiter, quoted_match: /^\s|\s$|[\r,;\t|]|^```/, cast: { string: guardFormula } });
}

const stagedCell = (cell: Cell): string | number =>
  cell === null ? NULL : typeof cell === "number" ? cell : `"${String(cell).replaceAll('"', '""')}"`;

const stagedText = (rows: Cell[][]): string => rows.map((row) => `${row.map(stagedCell).join(",")}\n`).join("");

/** Most of the work of writing rows to `path`, for a worker that sends them to the one that writes. */
export function encodeRows(path: string, rows: Cell[][]): Uint8Array {
  return new TextEncoder().encode(outputFormatOf(path) === "csv" ? delimitedText(path, rows) : stagedText(rows));
}

async function* encoded(path: string, batches: RowBatches): AsyncGenerator<Uint8Array> {
  for await (const batch of batches) yield batch instanceof Uint8Array ? batch : encodeRows(path, batch);
}

function writeDelimited(path: string, columns: readonly OutputColumn[], batches: RowBatches): Promise<void> {
  async function* text(): AsyncGenerator<Uint8Array> {
    yield encodeRows(path, [columns.map(({ name }) => name)]);
    yield* encoded(path, batches);
  }
  return writeText(path, text());
}

/** The rows wait in a file, and not in DuckDB's memory. */
async function writeTyped(path: string, columns: readonly OutputColumn[], batches: RowBatches): Promise<void> {
  const { exactPath, identifier, literal, Workspace } = await import("./workspace.js");
  await Workspace.use(async (workspace) => {
    const staged = workspace.freshFile(".csv");
    let longest = LEAST_BUFFER;
    async function* text(): AsyncGenerator<Uint8Array> {
      for await (const bytes of encoded(path, batches)) {
        longest = Math.max(longest, bytes.length);
        yield bytes;
      }
    }
    await writeText(staged, text());
    const kinds = columns.map(
      ({ type }, at) => `c${at}: '${type === "double" || type === "integer" ? "double" : "varchar"}'`,
    );
    const rows = `read_csv(${exactPath(staged)}, columns = {${kinds.join(", ")}}, auto_detect = false, header = false,
      delim = ',', quote = '"', escape = '"', new_line = '\\n', nullstr = '${NULL}', allow_quoted_nulls = false,
      parallel = false, hive_partitioning = false, max_line_size = ${longest}, buffer_size = ${longest + 1})`;
    const values = columns.map(({ name, type = "varchar" }, at) => {
      const isNested = /\]$|^STRUCT|^MAP/.test(type);
      return `c${at}${isNested ? "::json" : ""}::${type} as ${identifier(name)}`;
    });
    const format =
      outputFormatOf(path) === "parquet" ? "parquet" : `json, compression ${isGzip(path) ? "gzip" : "none"}`;
    await workspace.run(`copy (select ${values.join(", ")} from ${rows}) to ${literal(path)} (format ${format})`);
  }, dirname(path));
}

/** Writes CSV, TSV, JSON Lines or Parquet, as the extension says. Give it a draft, to make the file appear whole. */
export function writeTable(path: string, columns: readonly OutputColumn[], batches: RowBatches): Promise<void> {
  return (outputFormatOf(path) === "csv" ? writeDelimited : writeTyped)(path, columns, batches);
}
