import { resolve } from "node:path";
import { readHead } from "../../tables/csv-head.js";
import { type Dialect, dialectOf } from "../../tables/dialect.js";
import { expandFiles, formatOf } from "../../tables/files.js";
import { Table } from "../../tables/table.js";
import { firstTableFile } from "../../tables/table-file.js";
import type { Workspace } from "../../tables/workspace.js";
import { type ColumnGuess, despiteStrays, guessColumn } from "../guess-columns.js";
import { tableName, typeName } from "./names.js";

const SAMPLE_ROWS = 2000;

/** A file, a folder or a glob, and what is known of its layout. */
export interface GivenTable extends Dialect {
  file: string;
}

/** A table, with what its first rows suggest. */
export interface TableSample {
  file: string;
  /** What a source must say for the table to be read as it was here. */
  dialect: Dialect;
  name: string;
  columns: ColumnGuess[];
  /** Whether the columns are named 1, 2 and so on. */
  isPositional: boolean;
  table: Table;
}

/** The SQL for a column of the sample's table. */
export const cellOf = ({ columns }: TableSample, column: ColumnGuess): string => `t${columns.indexOf(column)}`;

/** Every column of a table, and the dialect that reads it so again. */
export async function openWhole(
  workspace: Workspace,
  { file, header, separator, encoding, sheet }: GivenTable,
): Promise<{ table: Table; dialect: Dialect }> {
  const first = await firstTableFile(workspace, file, [], { header, separator, encoding, sheet });
  const { grid } = first;
  const format = formatOf(first.path);
  const isPositional = grid?.hasHeader === false;
  // A header shows a load which separator is right, but spaces and colons also occur within cells.
  const isWorthSaying = isPositional || grid?.separator === " " || grid?.separator === "::";
  const dialect = dialectOf({
    header: grid && (header ?? (isPositional ? false : undefined)),
    separator: format === "csv" ? (separator ?? (isWorthSaying ? grid?.separator : undefined)) : undefined,
    encoding: format === "csv" || format === "jsonl" ? encoding : undefined,
    sheet: grid?.sheet,
  });
  const columns = first.fields.filter(Boolean).map((name) => ({ name, isId: true }));
  return { table: await Table.open(workspace, file, ".", columns, dialect), dialect };
}

export async function sampleOf(workspace: Workspace, given: GivenTable): Promise<TableSample> {
  const { table, dialect } = await openWhole(workspace, given);
  const rows = await table.rows(`from ${table.sql()} limit ${SAMPLE_ROWS}`);
  const cellsAt = (at: number) => rows.map((row) => row[at] as string | null);
  const columns = table.columns.map(({ name }, at) => despiteStrays(guessColumn(name, cellsAt(at))));
  const sheetName = typeName(dialect.sheet ?? "").replace(/^(sheet|tabelle|feuil|hoja)$/, "");
  const name = sheetName || tableName(resolve(given.file));
  return { file: given.file, dialect, name, columns, isPositional: dialect.header === false, table };
}

/** Each sheet of a workbook that has a table on it is a table of its own. */
export async function sheetsOf(given: GivenTable): Promise<GivenTable[]> {
  const [path, ...others] = await expandFiles(given.file);
  if (others.length > 0 || given.sheet !== undefined || formatOf(path) !== "xlsx") return [given];
  const tables = (await readHead(path)).filter(
    ({ rows }) => rows.filter((cells) => cells.filter(Boolean).length > 1).length > 1,
  );
  return tables.length > 1 ? tables.map(({ sheet }) => ({ ...given, sheet: sheet?.name })) : [given];
}
