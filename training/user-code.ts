/** A user's own module. Its source is saved in the version, so that a server needs no other file. */
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { z } from "zod";
import { badInput, messageOf } from "../core/errors.js";
import { TemporaryFolder } from "../core/temporary-folder.js";
import type { Extractor } from "../features/extractors/extractor.js";

export type ModulePath = `${string}.js` | `${string}.mjs`;

export const isModule = (name: string | undefined): name is ModulePath => /\.m?js$/.test(name ?? "");

/** One of `names`, or the path of a module. */
export const modelOrModule = <Name extends string>(names: readonly Name[]): z.ZodType<Name | ModulePath> =>
  z.custom<Name | ModulePath>(
    (value) => typeof value === "string" && (isModule(value) || names.includes(value as Name)),
    `expected one of ${names.join(", ")}, or the path of a .js file`,
  );

const require = createRequire(import.meta.url);
/** Node never unloads a module, so each source is loaded once. */
const loaded = new Map<string, Record<string, unknown>>();

function load(source: string): Record<string, unknown> {
  const library = pathToFileURL(join(dirname(require.resolve("#package")), "dist", "index.js")).href;
  const folder = new TemporaryFolder();
  try {
    const path = join(folder.path, "model.mjs");
    writeFileSync(
      path,
      source.replace(/\bfrom\s*(["'])graphkin\1/g, () => `from ${JSON.stringify(library)}`),
    );
    return require(path);
  } catch (error) {
    throw badInput(
      `The module cannot be loaded: ${messageOf(error).split("\n")[0]}.`,
      'Write one ES module that imports only "graphkin" and Node\'s own modules.',
    );
  } finally {
    folder.closeSync();
  }
}

export function exportsOf(source: string): Record<string, unknown> {
  loaded.set(source, loaded.get(source) ?? load(source));
  return loaded.get(source) as Record<string, unknown>;
}

export const customExtractors = (source: string | undefined): Record<string, Extractor> | undefined =>
  source === undefined ? undefined : (exportsOf(source).extractors as Record<string, Extractor>);

export function defaultExportOf<T>(source: string): T {
  const { default: found } = exportsOf(source);
  if (typeof found === "function") return found as T;
  throw badInput("The module's default export is not a function.", "See docs/own-models.md for its form.");
}
