import { dirname, resolve } from "node:path";
import type { z } from "zod";
import { camelCase, snakeCase } from "../core/config-file.js";
import { pathWithin } from "../core/paths.js";
import { isFolder } from "../features/extractors/sentence.js";
import { isTableName, type ListFile } from "../loaders/people/id-list.js";
import { isModule } from "../training/user-code.js";

const LIST_KEYS = ["seeds", "negatives", "exclude", "impressions"];
/** The settings that name files for a job to read. */
export const INPUT_KEYS = [...LIST_KEYS, "labels", "valid", "samples", "import", "extractors"];
const PATH_KEYS = [...INPUT_KEYS, "unmatched", "out", "tensorboard"];

/** The library's settings as a YAML file spells them. */
export function inYaml(settings: z.ZodRawShape): z.ZodRawShape {
  return Object.fromEntries(Object.entries(settings).map(([name, shape]) => [snakeCase(name), shape]));
}

/** Settings that were read from the file `path`, as the library takes them, with their paths relative to that file. */
export function fromYaml(values: object, path: string): Record<string, unknown> {
  const within = (file: string): string => pathWithin(dirname(path), file);
  const withFolders = (value: unknown): unknown => {
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map(withFolders);
    const { type, model } = value as Record<string, unknown>;
    if (type === "sentence" && isFolder(String(model))) return { ...value, model: resolve(within(String(model))) };
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, withFolders(inner)]));
  };
  const located = (name: string, value: unknown): unknown => {
    if (name === "features" || name === "node_features") return withFolders(value);
    if (typeof value === "string")
      return PATH_KEYS.includes(name) || (name === "model" && isModule(value)) ? within(value) : value;
    if (!LIST_KEYS.includes(name)) return value;
    if (!Array.isArray(value)) return { ...(value as ListFile), file: within((value as ListFile).file) };
    return value.map((entry: string | ListFile) => {
      if (typeof entry !== "string") return located(name, entry);
      return name === "exclude" && isTableName(entry) ? { file: within(entry) } : entry;
    });
  };
  const entries = Object.entries(values).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries.map(([name, value]) => [camelCase(name), located(name, value)]));
}
