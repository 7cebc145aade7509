/** Opens a file of any format. Folders above it such as `dt=2026-01-05`, as Hive and Spark write them, are columns too. */

import { dirname, sep } from "node:path";
import { isDynamicPattern } from "tinyglobby";
import { badInput } from "../../core/errors.js";
import { bring } from "../../core/s3/staging.js";
import { folded, hasColumn } from "./column-names.js";
import { openGrid } from "./csv-file.js";
import type { Dialect } from "./dialect.js";
import { type FormatFile, INEXACT_FROM, type TableFile } from "./file-contract.js";
import { formatOf, isLibsvm } from "./files.js";
import { openJsonLines } from "./json-file.js";
import { openLibsvm } from "./libsvm.js";
import { listFiles } from "./listing.js";
import { openParquet } from "./parquet-file.js";
import { literal, type Workspace } from "./workspace.js";

const PATH_COLUMN = "graphkin_path";

export const partitionsOf = (path: string): string[] =>
  dirname(path)
    .split(sep)
    .flatMap((folder) => /^([\p{L}\p{N}_ -]+)=/u.exec(folder)?.[1] ?? []);

function openFormat(workspace: Workspace, path: string, wanted: string[], dialect: Dialect): Promise<FormatFile> {
  if (isLibsvm(path)) return openLibsvm(path);
  const format = formatOf(path);
  if (format === "parquet") return openParquet(workspace, path);
  if (format !== "jsonl") return openGrid(workspace, path, wanted, dialect);
  return workspace.once([path, dialect.encoding], () => openJsonLines(workspace, path, dialect.encoding));
}

function idText(text: string, type = ""): string {
  const whole = `regexp_replace(${text}, '\\.0+$', '')`;
  if (type in INEXACT_FROM) return `if(abs(${text}::double) < ${INEXACT_FROM[type]}, ${whole}, ${text})`;
  return type.startsWith("DECIMAL") ? whole : text;
}

/** Opens a file that has the columns `wanted`. With none wanted, the header is guessed. */
export async function openTableFile(
  workspace: Workspace,
  path: string,
  wanted: readonly string[],
  dialect: Dialect = {},
): Promise<TableFile> {
  const partitions = partitionsOf(path);
  const inFile = wanted.filter((name) => !hasColumn(partitions, name));
  const file = await openFormat(workspace, path, inFile, dialect);
  if (file.header.length === 0 && wanted.length === 0) throw badInput(`${path} is empty.`, "Give it some rows.");
  const partitionOf = (name: string): string | undefined =>
    partitions.findLast((each) => folded(each) === folded(name) && !hasColumn(file.header, name));
  const text = (name: string): string => {
    const partition = partitionOf(name);
    if (partition === undefined) return file.text(name);
    const place = file.source === path ? PATH_COLUMN : literal(path);
    const value = `regexp_extract(${place}, ${literal(`(?:^|.*/)${partition}=([^/]*)/`)}, 1)`;
    return `nullif(nullif(url_decode(replace(${value}, '+', '%2B')), '__HIVE_DEFAULT_PARTITION__'), '')`;
  };
  const typeOf = (name: string): string => (partitionOf(name) ? undefined : file.typeOf?.(name)) ?? "VARCHAR";
  wanted.forEach(text);
  const more = `hive_partitioning = false${partitions.length > 0 ? `, filename = '${PATH_COLUMN}'` : ""}`;
  return {
    ...file,
    from: (sources) => file.from(sources, more),
    text,
    typeOf,
    id: (name) => idText(text(name), typeOf(name)),
    floats: (name) => (partitionOf(name) ? undefined : file.floats?.(name)),
  };
}

/**
 * The first file of a table, for its columns. The partitions that `pattern` leaves open are among its `fields`, and for
 * a folder in its `header` too.
 */
export async function firstTableFile(
  workspace: Workspace,
  pattern: string,
  wanted: readonly string[],
  { base, ...dialect }: Dialect & { base?: string } = {},
): Promise<TableFile> {
  const [path] = await listFiles(pattern, base);
  await bring([path]);
  const file = await openTableFile(workspace, path, wanted, dialect);
  const isFixed = (name: string): boolean =>
    pattern.split(sep).some((part) => part.startsWith(`${name}=`) && !isDynamicPattern(part));
  const open = partitionsOf(path).filter((name) => !isFixed(name) && !hasColumn(file.header, name));
  const header = isDynamicPattern(pattern) ? file.header : [...file.header, ...open];
  return { ...file, header, fields: [...file.fields, ...open] };
}
