import { DuckDBStructType, type DuckDBType } from "@duckdb/node-api";
import { onDisk } from "../../core/s3/staging.js";
import { findColumn, hasColumn } from "./column-names.js";
import type { FormatFile } from "./file-contract.js";
import { unreadable } from "./files.js";
import { exactPath, identifier, literal, type Workspace } from "./workspace.js";

/** DuckDB's own column, by which it passes over whole row groups. */
const ROW_NUMBER = "file_row_number";

interface Column {
  name: string;
  sql: string;
  type: string;
  isLeaf: boolean;
}

/** A column, and then those within it. */
function within(name: string, sql: string, type: DuckDBType): Column[] {
  const inner =
    type instanceof DuckDBStructType
      ? type.entryNames.flatMap((key, at) =>
          within(`${name}.${key}`, `struct_extract(${sql}, ${literal(key)})`, type.entryTypes[at]),
        )
      : [];
  return [{ name, sql, type: String(type), isLeaf: inner.length === 0 }, ...inner];
}

export async function openParquet(workspace: Workspace, path: string): Promise<FormatFile> {
  const from = (sources: string, more: string): string => `read_parquet(${sources}, ${more})`;
  const whole = from(exactPath(onDisk(path)), "hive_partitioning = false");
  const empty = await workspace.connection.run(`from ${whole} limit 0`).catch((error: unknown) => {
    throw unreadable(path, error);
  });
  const header = empty.columnNames();
  const types = empty.columnTypes();
  const columns = header.flatMap((name, at) => within(name, identifier(name), types[at]));
  const names = columns.map(({ name }) => name);
  const find = (name: string): Column => columns[findColumn(names, name, path)];
  return {
    path,
    header,
    types: types.map(String),
    fields: columns.flatMap(({ name, isLeaf }) => (isLeaf ? [name] : [])),
    source: onDisk(path),
    from,
    text(name) {
      const { sql, type } = find(name);
      return /\]$|^STRUCT|^MAP/.test(type) ? `to_json(${sql})::varchar` : `nullif(${sql}::varchar, '')`;
    },
    typeOf: (name) => find(name).type,
    floats(name) {
      const { sql, type } = find(name);
      return /^(FLOAT|DOUBLE)\[\d*\]$/.test(type) ? `try_cast(${sql} as float[])` : undefined;
    },
    rowOf: async (ordinal) => ordinal,
    async part({ place, of }) {
      if (hasColumn(header, ROW_NUMBER)) return undefined;
      const count = await workspace.count(whole);
      const [start, end] = [place, place + 1].map((edge) => Math.floor((edge * count) / of));
      return { test: `${ROW_NUMBER} >= ${start} and ${ROW_NUMBER} < ${end}`, start };
    },
  };
}
