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
export type RowBatches = AsyncIterable<Cell[][]> | Iterable<Cell[][]>;

/** The shortest number that reads back as the same 32-bit float. */
export function shortFloat(value: number): number {
  for (let digits = 6; ; digits++) {
    const short = Number(value.toPrecision(digits));
    if (digits === 9 || Math.fround(short) === Math.fround(value)) return short;
  }
}

/** Writes the pieces in turn, through gzip if the name says so. */
export function writeText(path: string, text: AsyncIterable<string | Buffer>): Promise<void> {
  return isGzip(path) ? pipeline(text, createGzip(), createWriteStream(path)) : pipeline(text, createWriteStream(path));
}

async function writeDelimited(path: string, columns: readonly OutputColumn[], batches: RowBatches): Promise<void> {
  const delimiter = /\.tsv(\.gz)?$/i.test(path) ? "\t" : ",";
  // Quotes keep outer spaces, and stop a spreadsheet that splits on another separator from starting a cell mid-text.
  const options = { delimiter, quoted_match: /^\s|\s$|[\r,;\t|]|^```/, cast: { string: guardFormula } };
  async function* text(): AsyncGenerator<string> {
    yield stringify([columns.map(({ name }) => name)], options);
    for await (const batch of batches) yield stringify(batch, options);
  }
  await writeText(path, text());
}

async function writeTyped(path: string, columns: readonly OutputColumn[], batches: RowBatches): Promise<void> {
  const { identifier, literal, Workspace } = await import("./workspace.js");
  await Workspace.use(async (workspace) => {
    // Numbers skip the round trip through text. Any other type is cast from text at the end.
    const staged = columns.map(({ type }) => (type === "double" || type === "integer" ? "double" : "varchar"));
    await workspace.run(`create table output (${staged.map((type, at) => `c${at} ${type}`).join(", ")})`);
    const appender = await workspace.connection.createAppender("output");
    for await (const batch of batches) {
      for (const row of batch) {
        for (let at = 0; at < row.length; at++) {
          const cell = row[at];
          if (cell === null) appender.appendNull();
          else if (typeof cell === "number" && staged[at] === "double") appender.appendDouble(cell);
          else appender.appendVarchar(String(cell));
        }
        appender.endRow();
      }
    }
    appender.closeSync();
    const values = columns.map(({ name, type = "varchar" }, at) => {
      const isNested = /\]$|^STRUCT|^MAP/.test(type);
      return `c${at}${isNested ? "::json" : ""}::${type} as ${identifier(name)}`;
    });
    const format =
      outputFormatOf(path) === "parquet" ? "parquet" : `json, compression ${isGzip(path) ? "gzip" : "none"}`;
    await workspace.run(`copy (select ${values.join(", ")} from output) to ${literal(path)} (format ${format})`);
  }, dirname(path));
}

/** Writes CSV, TSV, JSON Lines or Parquet, as the extension says. Give it a draft, to make the file appear whole. */
export function writeTable(path: string, columns: readonly OutputColumn[], batches: RowBatches): Promise<void> {
  return (outputFormatOf(path) === "csv" ? writeDelimited : writeTyped)(path, columns, batches);
}
