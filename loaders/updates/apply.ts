import { closing } from "../../core/closing.js";
import { checkShape } from "../../core/config-file.js";
import { option } from "../../core/controls.js";
import { badInput, GraphkinError } from "../../core/errors.js";
import { type Progress, silent } from "../../core/progress.js";
import type { Outcome, Update } from "../../graph-store/updates/update.js";
import type { GraphWriter } from "../../graph-store/updates/writer.js";
import { openWriter } from "../erasure/remember.js";
import { dialectKeys } from "../tables/dialect.js";
import { expandFiles, numberedLines } from "../tables/files.js";
import { type UpdateInput, UpdateParser } from "./parser.js";
import { parseJson } from "./values.js";

export interface ApplyResult extends Outcome {
  /** Dropped by a source's `where`. */
  filtered: number;
}

export interface ApplyOptions {
  store?: string;
  /** Of files that are not UTF-8. */
  encoding?: string;
  progress?: Progress;
}

const BATCH = 20_000;

/** An update's place, and a function that reads it. */
type Item = [place: string, read: () => unknown];

/** A file has an update on each line, or is one JSON array of them. */
async function* itemsIn(path: string, encoding?: string): AsyncGenerator<Item> {
  const lines: string[] = [];
  let isArray: boolean | undefined;
  for await (const [line, row] of numberedLines(path, encoding)) {
    isArray ??= line.trimStart().startsWith("[");
    if (isArray) lines.push(line);
    else yield [`${path}, row ${row}`, () => parseJson(line)];
  }
  if (!isArray) return;
  let all: unknown[];
  try {
    all = parseJson(lines.join("\n")) as unknown[];
  } catch (error) {
    throw badInput(
      `${path}: ${(error as GraphkinError).problem}`,
      "Write one update on each line, or one array of them.",
    );
  }
  for (const [at, update] of all.entries()) yield [`${path}, update ${at + 1}`, () => update];
}

async function* itemsOf(updates: string | readonly UpdateInput[], encoding?: string): AsyncGenerator<Item> {
  if (typeof updates !== "string")
    for (const [at, update] of updates.entries()) yield [`Update ${at + 1}`, () => update];
  else for (const path of await expandFiles(updates)) yield* itemsIn(path, encoding);
}

/** Applies updates through a writer that is open. All are checked first, so a bad one changes nothing. */
export async function applyWith(
  writer: GraphWriter,
  updates: string | readonly UpdateInput[],
  { progress = silent, encoding }: Omit<ApplyOptions, "store"> = {},
): Promise<ApplyResult> {
  const parser = new UpdateParser(await writer.onLive(async ({ meta }) => meta));
  async function* parsed(): AsyncGenerator<Update[]> {
    for await (const [place, read] of itemsOf(updates, encoding)) {
      try {
        yield parser.parse(read());
      } catch (error) {
        if (!(error instanceof GraphkinError)) throw error;
        throw new GraphkinError(
          error.code,
          `${place}: ${error.problem.replace(/^The update: /, "")}`,
          `${error.remedy} Nothing was applied.`,
        );
      }
    }
  }
  let total = 0;
  for await (const _ of parsed()) total++;
  const result: ApplyResult = { applied: 0, stale: 0, erased: 0, filtered: 0 };
  let batch: Update[] = [];
  let done = 0;
  for await (const some of parsed()) {
    if (some.length === 0) result.filtered++;
    batch.push(...some);
    if ((++done < total && batch.length < BATCH) || batch.length === 0) continue;
    for (const [name, count] of Object.entries(await writer.writeDurably(batch)))
      result[name as keyof Outcome] += count;
    batch = [];
    progress.step("Applying updates", done, total);
  }
  return result;
}

/** Applies updates, given as objects or as the path of a JSON Lines file. They are durable when it returns. */
export async function applyUpdates(
  updates: string | readonly UpdateInput[],
  { store, ...options }: ApplyOptions = {},
): Promise<ApplyResult> {
  checkShape(dialectKeys.encoding, options.encoding, () => option("encoding"));
  return closing(openWriter(store), (writer) => applyWith(writer, updates, options));
}
