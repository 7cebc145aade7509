import { stat } from "node:fs/promises";
import { badInput } from "../core/errors.js";
import { isS3, splitS3 } from "../core/paths.js";
import { s3 } from "../core/s3/staging.js";
import { isLibsvm, outputFormatOf } from "../loaders/tables/files.js";

/** Refuses, before any work is done, an output that cannot be written or that would destroy an input. */
export async function checkOutput(path: string, inputs: readonly unknown[] = [], isEncoded = false): Promise<void> {
  outputFormatOf(path);
  if (/\.html?$/i.test(path) || (!isEncoded && isLibsvm(path)))
    throw badInput(`${path} is not the name of a table.`, "End it in .csv, .tsv, .jsonl or .parquet.");
  const lost = (): Error => badInput(`${path} is also an input, which would be lost.`, "Write to another file.");
  if (isS3(path)) {
    if (inputs.includes(path)) throw lost();
    if (!/[^/]$/.test(splitS3(path).key)) throw badInput(`${path} is a folder.`, "Name a file to write.");
    return (await s3()).checkWritable(path);
  }
  const identify = (file: string) => stat(file).catch(() => undefined);
  const existing = await identify(path);
  if (existing && !existing.isFile()) throw badInput(`${path} is not a regular file.`, "Name a file to write.");
  for (const input of inputs) {
    const other = typeof input === "string" ? await identify(input) : undefined;
    if (existing && other?.ino === existing.ino && other.dev === existing.dev) throw lost();
  }
}

/** `audience.csv.gz` with the ending `.html` is `audience.html`. */
export function sibling(path: string, ending: (extension: string) => string): string {
  const extension = /(\.[^./\\]+)?(\.gz)?$/i.exec(path)?.[0] ?? "";
  return path.slice(0, path.length - extension.length) + ending(extension);
}
