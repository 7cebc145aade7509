import { groupBy } from "../../core/arrays.js";
import { messageOf } from "../../core/errors.js";
import { onDisk } from "../../core/s3/staging.js";
import { findColumn, folded } from "./column-names.js";
import { compressionOf, type FormatFile } from "./file-contract.js";
import { badRow, isUtf8, numberedLines, readText, unreadable } from "./files.js";
import { writeText } from "./table-writer.js";
import { exactPath, literal, type Workspace } from "./workspace.js";

/** Objects within objects are opened to this depth. */
const MAX_DEPTH = 4;
/** An object with more keys is a map, whose keys are data. */
const MAX_NESTED_KEYS = 200;

/** A key, after those that lead to it, with the JSON types of its values. */
interface JsonKey {
  path: string[];
  kinds: string[];
}

const pointerTo = (path: string[]): string =>
  literal(path.map((key) => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`).join(""));

async function keysOf(workspace: Workspace, objects: string, path: string[] = []): Promise<JsonKey[]> {
  const inner = path.length === 0 ? objects : `(select json_extract(json, ${pointerTo(path)}) as json from ${objects})`;
  const rows = await workspace.rows(
    `select key, list(distinct json_type(value)) from (
       select unnest(json_keys(json)) as key, unnest(json_extract(json, '$.*')) as value, generate_subscripts(json_keys(json), 1) as place
       from ${inner}) group by key order by min(place), key`,
  );
  if (path.length > 0 && rows.length > MAX_NESTED_KEYS) return [];
  const keys: JsonKey[] = [];
  for (const [name, seen] of rows) {
    const key = { path: [...path, String(name)], kinds: (seen as string[]).filter((kind) => kind !== "NULL") };
    keys.push(key);
    if (key.kinds.includes("OBJECT") && key.path.length < MAX_DEPTH)
      keys.push(...(await keysOf(workspace, objects, key.path)));
  }
  return keys;
}

function typeFor(kinds: string[]): string {
  if (kinds.every((kind) => kind.endsWith("BIGINT"))) return kinds.includes("BIGINT") ? "BIGINT" : "UBIGINT";
  if (kinds.every((kind) => kind.endsWith("BIGINT") || kind === "DOUBLE")) return "DOUBLE";
  if (kinds.every((kind) => kind === "ARRAY" || kind === "OBJECT")) return "JSON";
  return kinds.every((kind) => kind === "BOOLEAN") ? "BOOLEAN" : "VARCHAR";
}

async function diagnose(path: string, encoding?: string): Promise<void> {
  for await (const [line, row] of numberedLines(path, encoding)) {
    try {
      JSON.parse(line);
    } catch (error) {
      throw badRow(path, row, `it is not JSON (${messageOf(error)})`, "Write one whole JSON object on each line.");
    }
  }
}

export async function openJsonLines(workspace: Workspace, path: string, encoding?: string): Promise<FormatFile> {
  const source = isUtf8(encoding) ? onDisk(path) : workspace.freshFile(".jsonl");
  if (!isUtf8(encoding)) await writeText(source, readText(path, encoding));
  const from = (sources: string, more: string): string =>
    `read_json_objects(${sources}, format = 'auto', ${compressionOf(source)}, ${more})`;
  const keys = await keysOf(workspace, from(exactPath(source), "hive_partitioning = false")).catch(
    async (error: unknown) => {
      await diagnose(path, encoding);
      throw unreadable(path, error);
    },
  );
  const nameOf = (key: JsonKey): string => key.path.join(".");
  const columns = [...groupBy(keys, (key) => folded(nameOf(key))).values()];
  const names = columns.map(([first]) => nameOf(first));
  const header = columns.flatMap((each) => each.find((key) => key.path.length === 1)?.path ?? []);
  const parents = new Set(keys.map((key) => folded(key.path.slice(0, -1).join("."))));
  const keysFor = (name: string): JsonKey[] => (keys.length === 0 ? [] : columns[findColumn(names, name, path)]);
  const typeOf = (name: string): string => typeFor(keysFor(name).flatMap(({ kinds }) => kinds));
  const text = (name: string): string => {
    const cells = keysFor(name)
      .toSorted((a, b) => Number(nameOf(b) === name) - Number(nameOf(a) === name))
      .map((key) => `json_extract_string(json, ${pointerTo(key.path)})`);
    return cells.length === 0 ? "null::varchar" : `nullif(coalesce(${cells.join(", ")}), '')`;
  };
  const rowOf = async (ordinal: number): Promise<number> => {
    let seen = 0;
    for await (const [line, row] of numberedLines(source)) {
      if (!/^\s*\{.*\}\s*$/.test(line)) break;
      if (++seen === ordinal) return row;
    }
    return ordinal;
  };
  const fields = names.filter((name) => !parents.has(folded(name)));
  return { path, header, types: header.map(typeOf), fields, source, from, text, typeOf, rowOf };
}
