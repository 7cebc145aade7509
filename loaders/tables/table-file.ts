import { GraphkinError, messageOf } from "../../core/errors.js";
import { findColumn, folded } from "./column-names.js";
import { findLayout, MAX_ROW_BYTES, readHead, readRecords } from "./csv-records.js";
import { isRegular, writeTidyCopy } from "./csv-tidy.js";
import { compressionOf, type TableFile } from "./file-contract.js";
import { badRow, formatOf, isLibsvm, numberedLines, unreadable } from "./files.js";
import { openLibsvm } from "./libsvm.js";
import { exactPath, identifier, literal, type Workspace } from "./workspace.js";

async function openCsv(workspace: Workspace, path: string, wanted: readonly string[]): Promise<TableFile> {
  const layout = findLayout(path, await readHead(path), wanted);
  const { header, headerRow } = layout;
  const text = (name: string): string => `c${findColumn(header, name, `${path}, row ${headerRow}`)}`;
  wanted.forEach(text);
  const [{ csvSources, onBrokenRecord }, key] = [workspace, JSON.stringify([path, layout])];
  const source = csvSources.get(key) ?? ((await isRegular(path, layout)) ? path : workspace.freshFile(".csv"));
  if (source !== path && !csvSources.has(key)) await writeTidyCopy(path, layout, source, onBrokenRecord);
  csvSources.set(key, source);
  const options = `auto_detect = false, header = true, quote = '"', escape = '"', hive_partitioning = false, ${onBrokenRecord ? "store_rejects = true," : ""}
    delim = ${literal(source === path ? layout.separator : ",")}, ${compressionOf(source)}, max_line_size = ${MAX_ROW_BYTES},
    columns = {${header.map((_, at) => `c${at}: 'VARCHAR'`).join(", ")}}`;
  const rowOf = async (ordinal: number): Promise<number> => {
    let before = 0;
    for await (const batch of readRecords(path, layout, onBrokenRecord)) {
      if (ordinal <= before + batch.length) return batch[ordinal - before - 1].row;
      before += batch.length;
    }
    return ordinal + headerRow;
  };
  return {
    path,
    header,
    separator: layout.separator,
    source,
    // In a table of one column, DuckDB takes a blank line for a row.
    from: (sources) => `(from read_csv(${sources}, ${options}) ${header.length === 1 ? "where c0 is not null" : ""})`,
    text,
    rowOf,
    diagnose: async () => void (await rowOf(Number.POSITIVE_INFINITY)),
  };
}

async function diagnoseJsonLines(path: string): Promise<void> {
  for await (const [line, row] of numberedLines(path)) {
    try {
      JSON.parse(line);
    } catch (error) {
      throw badRow(path, row, `it is not JSON (${messageOf(error)})`, "Write one whole JSON object on each line.");
    }
  }
}

async function openJsonLines(workspace: Workspace, path: string): Promise<TableFile> {
  const from = (sources: string): string =>
    `read_json_objects(${sources}, format = 'auto', hive_partitioning = false, ${compressionOf(path)})`;
  const found = await workspace
    .rows(`select key, list(distinct json_type(value)) from (
             select unnest(json_keys(json)) as key, unnest(json_extract(json, '$.*')) as value, generate_subscripts(json_keys(json), 1) as place
             from ${from(exactPath(path))}) group by key order by min(place), key`)
    .catch(async (error: unknown) => {
      await diagnoseJsonLines(path);
      throw unreadable(path, error);
    });
  const keys = found.map(([key]) => String(key));
  const isFirstSpelling = (key: string, at: number): boolean =>
    keys.findIndex((each) => folded(each) === folded(key)) === at;
  const header = keys.filter(isFirstSpelling);
  const types = found
    .filter((_, at) => isFirstSpelling(keys[at], at))
    .map(([, seen]) => {
      const kinds = (seen as string[]).filter((kind) => kind !== "NULL");
      if (kinds.every((kind) => kind.endsWith("BIGINT"))) return kinds.includes("BIGINT") ? "BIGINT" : "UBIGINT";
      if (kinds.every((kind) => kind.endsWith("BIGINT") || kind === "DOUBLE")) return "DOUBLE";
      if (kinds.every((kind) => kind === "ARRAY" || kind === "OBJECT")) return "JSON";
      return kinds.join() === "BOOLEAN" ? "BOOLEAN" : "VARCHAR";
    });
  const text = (name: string): string => {
    if (header.length === 0) return "null::varchar";
    findColumn(header, name, path);
    const spellings = keys
      .filter((key) => folded(key) === folded(name))
      .sort((a, b) => Number(b === name) - Number(a === name));
    const pointers = spellings.map((key) => literal(`/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`));
    return `nullif(coalesce(${pointers.map((pointer) => `json_extract_string(json, ${pointer})`).join(", ")}), '')`;
  };
  const rowOf = async (ordinal: number): Promise<number> => {
    let seen = 0;
    for await (const [line, row] of numberedLines(path)) {
      if (!/^\s*\{.*\}\s*$/.test(line)) break;
      if (++seen === ordinal) return row;
    }
    return ordinal;
  };
  return { path, header, types, source: path, from, text, rowOf, diagnose: async () => {} };
}

async function openParquet(workspace: Workspace, path: string): Promise<TableFile> {
  const from = (sources: string): string => `read_parquet(${sources}, hive_partitioning = false)`;
  const columns = await workspace.rows(`describe from ${from(exactPath(path))}`).catch((error: unknown) => {
    throw unreadable(path, error);
  });
  const [header, types] = [0, 1].map((at) => columns.map((column) => String(column[at])));
  const find = (name: string): [sql: string, type: string] => {
    const at = findColumn(header, name, path);
    return [identifier(header[at]), types[at]];
  };
  return {
    path,
    header,
    types,
    source: path,
    from,
    text(name) {
      const [column, type] = find(name);
      return /\]$|^STRUCT|^MAP/.test(type) ? `to_json(${column})::varchar` : `nullif(${column}::varchar, '')`;
    },
    floats(name) {
      const [column, type] = find(name);
      return /^(FLOAT|DOUBLE)\[\d*\]$/.test(type) ? `try_cast(${column} as float[])` : undefined;
    },
    rowOf: async (ordinal) => ordinal,
    diagnose: async () => {},
  };
}

/** Opens a file that has the columns `wanted`. With none wanted, the header is guessed. */
export async function openTableFile(workspace: Workspace, path: string, wanted: readonly string[]): Promise<TableFile> {
  if (isLibsvm(path)) return openLibsvm(path);
  const format = formatOf(path);
  if (format === "csv") return openCsv(workspace, path, wanted);
  const file = await (format === "jsonl" ? openJsonLines : openParquet)(workspace, path);
  if (file.header.length === 0 && wanted.length === 0)
    throw new GraphkinError("bad-input", `${path} is empty.`, "Give it some rows.");
  wanted.forEach(file.text);
  return file;
}
