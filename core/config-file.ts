import { readFile } from "node:fs/promises";
import { type Document, isNode, LineCounter, parseDocument } from "yaml";
import { z } from "zod";
import { badInput, choices, messageOf, quoted } from "./errors.js";
import { bring, onDisk } from "./s3/staging.js";

/** A name as files and the wire spell it: `sampleWhere` is `sample_where`. */
export const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

export const camelCase = (key: string): string => key.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());

/** An object whose unknown keys are errors that name the nearest known key. */
export function strictKeys<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `unknown key ${quoted(issue.keys[0])}. ${choices(issue.keys[0], Object.keys(shape))}`
        : undefined,
  });
}

/** Checks `value`. An error starts with what `locate` says about the place of the first wrong key. */
export function checkShape<T>(shape: z.ZodType<T>, value: unknown, locate: (path: PropertyKey[]) => string): T {
  // Parsing with the options below is several times slower, and only a failure needs them.
  const quick = shape.safeParse(value);
  if (quick.success) return quick.data;
  const result = shape.safeParse(value, {
    error: (issue) => (issue.input === undefined ? "this key is missing" : undefined),
  });
  if (result.success) return result.data;
  // A misspelt key is also a missing one, and its spelling is the more useful thing to hear about.
  const issue = result.error.issues.find((each) => each.code === "unrecognized_keys") ?? result.error.issues[0];
  const place = locate(issue.code === "unrecognized_keys" ? [...issue.path, issue.keys[0]] : issue.path);
  const reason = (issue.code === "invalid_key" ? issue.issues[0] : issue).message.replace(/\.$/, "");
  throw badInput(
    `${place}: ${[issue.path.join("."), reason].filter(Boolean).join(": ")}.`,
    "Correct it and run again.",
  );
}

function offsetOf(document: Document, path: PropertyKey[]): number {
  const node = document.getIn(path, true);
  if (isNode(node) && node.range) return node.range[0];
  return path.length > 0 ? offsetOf(document, path.slice(0, -1)) : 0;
}

const refusalOf =
  (path: string) =>
  (error: unknown): never => {
    throw badInput(`${path} cannot be read: ${messageOf(error)}.`, "Check the path, and the file's format.");
  };

/** A file that a user has named. */
export async function readText(path: string): Promise<string> {
  await bring([path]);
  return readFile(onDisk(path), "utf8").catch(refusalOf(path));
}

/** Reads a YAML (or JSON) file of the given shape. `parse` is for a file that is too large for YAML's parser. */
export async function readConfig<T>(path: string, shape: z.ZodType<T>, parse?: (text: string) => unknown): Promise<T> {
  const text = await readText(path);
  if (parse) return checkShape(shape, await Promise.resolve(text).then(parse).catch(refusalOf(path)), () => path);
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true });
  const place = (offset: number): string => `${path}, line ${Math.max(1, lineCounter.linePos(offset).line)}`;
  const [error] = document.errors;
  if (error) throw badInput(`${place(error.pos[0])}: ${error.message}.`, "Correct the YAML there.");
  return checkShape(shape, document.toJS() ?? {}, (keys) => place(offsetOf(document, keys)));
}
