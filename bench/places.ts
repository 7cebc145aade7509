import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";

export const ROOT = dirname(createRequire(import.meta.url).resolve("#package"));
/** The script of the `graphkin` command. */
export const COMMAND = join(ROOT, "dist/cli/main.js");
/** Generated data, stores and models, which later runs reuse. It is safe to delete. */
export const WORK = resolve(process.env.GRAPHKIN_WORK ?? join(ROOT, ".graphkin", "bench"));

/** Programs that were fetched for benchmarks and tests. */
export const CACHE = join(homedir(), ".cache", "graphkin");

/** A path within the public data sets, which are not part of the repository. See docs/quality.md. */
export function dataPath(...parts: string[]): string {
  return resolve(process.env.GRAPHKIN_DATA ?? join(ROOT, "..", "shared", "data"), ...parts);
}

export function hasData(): boolean {
  if (existsSync(dataPath())) return true;
  console.error(
    `There are no data sets in ${dataPath()}, so their figures are left out. GRAPHKIN_DATA names another place.`,
  );
  return false;
}
