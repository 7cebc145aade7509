import { dirname, isAbsolute, join } from "node:path";
import type { z } from "zod";
import { snakeCase } from "../core/config-file.js";
import { isModule } from "../training/user-code.js";

const PATH_KEYS = [
  "seeds",
  "negatives",
  "exclude",
  "labels",
  "valid",
  "out",
  "samples",
  "import",
  "extractors",
  "tensorboard",
];

/** The library's settings as a YAML file spells them. */
export function inYaml(settings: z.ZodRawShape): z.ZodRawShape {
  return Object.fromEntries(Object.entries(settings).map(([name, shape]) => [snakeCase(name), shape]));
}

/** Settings that were read from the file `path`, as the library takes them, with their paths relative to that file. */
export function fromYaml(values: object, path: string): Record<string, unknown> {
  const entries = Object.entries(values).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    entries.map(([name, value]) => [
      name.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase()),
      typeof value === "string" &&
      (PATH_KEYS.includes(name) || (name === "model" && isModule(value))) &&
      !isAbsolute(value)
        ? join(dirname(path), value)
        : value,
    ]),
  );
}
