/** Finds the files of a table, on a disk or in S3. */
import { stat } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import picomatch from "picomatch";
import { glob } from "tinyglobby";
import { badInput } from "../../core/errors.js";
import { isS3, pathWithin, splitS3 } from "../../core/paths.js";
import { s3 } from "../../core/s3/staging.js";

/** What Spark and Hadoop leave beside a table's parts. */
const MARKER = /(^|\/)_(SUCCESS$|(common_)?metadata$|(started|committed)_\d+$|temporary\/)/;
const TABLE_LOGS = ["_delta_log/*", ".hoodie/*", "metadata/*.metadata.json"];

/** The parts of a table that is a folder, from its files' sizes by name. As in Hive, a name that starts with `_` or `.` is not one. */
function partsIn(folder: string, sizes: Map<string, number>): string[] {
  const isLog = picomatch(TABLE_LOGS);
  if ([...sizes.keys()].some((file) => isLog(file)))
    throw badInput(
      `${folder} is a Delta Lake, Hudi or Iceberg table, whose files also hold rows that have been deleted.`,
      "Export its current rows as Parquet.",
    );
  const isHidden = (file: string): boolean => file.split("/").some((name) => /^(\.|_[^=]*$)/.test(name));
  const parts = [...sizes].filter(([file, size]) => size > 0 && !isHidden(file));
  if (parts.length === 0) throw badInput(`The folder ${folder} holds no data.`, "Check the path.");
  return parts.map(([file]) => pathWithin(folder, file));
}

async function onADisk(pattern: string, base: string): Promise<string[]> {
  const path = pathWithin(base, pattern);
  const found = await stat(path).catch(() => undefined);
  if (found?.isFile()) return [path];
  if (found?.isDirectory()) {
    const sizes = new Map<string, number>();
    for (const file of await glob(["**", ...TABLE_LOGS], { cwd: path }))
      sizes.set(file, (await stat(join(path, file))).size);
    return partsIn(path, sizes);
  }
  if (found) throw badInput(`${path} is not a regular file.`, "Name a file, or a pattern such as parts/*.csv.");
  const files = await glob(pattern, { cwd: base, absolute: isAbsolute(pattern), expandDirectories: false });
  return files.filter((file) => !MARKER.test(file)).map((file) => pathWithin(base, file));
}

async function inS3(url: string): Promise<string[]> {
  const client = await s3();
  const { bucket, key } = splitS3(url);
  const root = `s3://${bucket}/`;
  const { isGlob, base } = picomatch.scan(key);
  if (isGlob) {
    const matches = picomatch(key);
    const keys = (await client.list(root + base)).map((each) => each.url.slice(root.length));
    return keys.filter((each) => each === key || (matches(each) && !MARKER.test(each))).map((each) => root + each);
  }
  if (/[^/]$/.test(key) && (await client.head(url))) return [url];
  const folder = pathWithin(url, "./");
  const objects = await client.list(folder);
  const sizes = new Map(objects.map((each) => [each.url.slice(folder.length), each.size]));
  return objects.length > 0 ? partsIn(url, sizes) : [];
}

/** The files that a path, a folder or a glob names, relative to `base`, in the order of their names. */
export async function findFiles(pattern: string, base = "."): Promise<string[]> {
  const path = pathWithin(base, pattern);
  const files = await (isS3(path) ? inS3(path) : onADisk(pattern, base));
  return files.sort(new Intl.Collator("en", { numeric: true }).compare);
}

/** The same, where there must be some. */
export async function listFiles(pattern: string, base = "."): Promise<string[]> {
  const files = await findFiles(pattern, base);
  if (files.length === 0) throw badInput(`There is no file ${pathWithin(base, pattern)}.`, "Check the path.");
  return files;
}

/** The size and age of a file that `listFiles` has named. */
export async function statOf(path: string): Promise<{ size: number; mtimeMs: number }> {
  return isS3(path) ? ((await (await s3()).head(path)) ?? { size: 0, mtimeMs: 0 }) : stat(path);
}
