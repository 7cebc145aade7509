/**
 * Saved models, in a directory:
 *
 *     NAME/live                       the number of the live version
 *     NAME/vN/manifest.json           see `Manifest`
 *     NAME/vN/weights.safetensors     see state-file.ts
 *     NAME/vN/report.html
 *     NAME/vN/…                       any files of the task's own, such as an index
 *
 * A version never changes, and appears whole.
 */
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { writeAtomically } from "../core/atomic-file.js";
import { badInput, checkFormat, choices, GraphkinError, messageOf, quoted } from "../core/errors.js";
import { waitForLock } from "../core/file-lock.js";
import type { Schema } from "../core/schema.js";
import { readState, writeState } from "./state-file.js";

export const DEFAULT_MODELS = ".graphkin/models";
const MODEL_FORMAT = 1;
const WEIGHTS = "weights.safetensors";
const NAME = /^[\p{L}\p{N}][\p{L}\p{N}_.-]{0,99}$/u;

/** What a task gives the registry to keep. */
export interface SavedModel<State = unknown> {
  task: string;
  /** The settings that it was trained with. */
  job: object;
  schema: Schema;
  metrics: object;
  /** The fitted encoder, the sampling plan and the weights. */
  state: State;
  /** By name, the functions that write the task's own files. */
  writers?: Record<string, (path: string) => void>;
}

export interface Manifest extends Omit<SavedModel, "writers"> {
  format: number;
  name: string;
  version: number;
  created: string;
  /** The SHA-256 of the weights, and of each file of the task's own. */
  files: Record<string, string>;
}

export interface LoadedModel extends Manifest {
  directory: string;
}

export interface Version {
  name: string;
  version: number;
  directory: string;
  report: string;
}

export function checkModelName(name: string): void {
  if (!NAME.test(name))
    throw badInput(
      `${quoted(name)} cannot name a model.`,
      "Use up to 100 letters, digits, dots, dashes and underscores, starting with a letter or digit.",
    );
}

async function digestOf(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex");
}

export class Registry {
  constructor(private readonly directory: string = DEFAULT_MODELS) {}

  /** Saves the next version of `name`, and makes it live. */
  async save(name: string, { writers = {}, ...model }: SavedModel, report: string): Promise<Version> {
    checkModelName(name);
    const folder = join(this.directory, name);
    await mkdir(folder, { recursive: true });
    const lock = await waitForLock(join(folder, "lock"));
    try {
      const version = Math.max(0, ...(await this.versions(name))) + 1;
      const directory = join(folder, `v${version}`);
      await writeAtomically(directory, async (draft) => {
        await mkdir(draft);
        const state = await writeState(join(draft, WEIGHTS), model.state);
        for (const [file, write] of Object.entries(writers)) write(join(draft, file));
        const files: Manifest["files"] = {};
        for (const file of await readdir(draft)) files[file] = await digestOf(join(draft, file));
        const manifest: Manifest = {
          format: MODEL_FORMAT,
          name,
          version,
          created: new Date().toISOString(),
          files,
          ...model,
          state,
        };
        await writeFile(join(draft, "manifest.json"), `${JSON.stringify(manifest, null, 1)}\n`);
        await writeFile(join(draft, "report.html"), report);
      });
      await writeAtomically(join(folder, "live"), (draft) => writeFile(draft, `${version}\n`));
      return { name, version, directory, report: join(directory, "report.html") };
    } finally {
      lock.release();
    }
  }

  /** Loads the live version of `NAME`, or the version `NAME@3`. */
  async load(reference: string): Promise<LoadedModel> {
    const [, name, pinned] = /^(.*?)(?:@v?(\d+))?$/s.exec(reference) ?? [];
    checkModelName(name);
    const versions = await this.versions(name);
    if (versions.length === 0) {
      const names = await readdir(this.directory).catch(() => []);
      throw new GraphkinError(
        "not-found",
        `There is no model ${quoted(name)} in ${this.directory}.`,
        names.length > 0 ? choices(name, names) : "Save one with `graphkin lookalike --name`, or `graphkin train`.",
      );
    }
    const version = Number(
      pinned ?? (await readFile(join(this.directory, name, "live"), "utf8").catch(() => Math.max(...versions))),
    );
    if (!versions.includes(version))
      throw new GraphkinError(
        "not-found",
        `The model ${name} has no version ${version}.`,
        `Its versions are: ${versions.join(", ")}.`,
      );
    const directory = join(this.directory, name, `v${version}`);
    try {
      const manifest: Manifest = JSON.parse(await readFile(join(directory, "manifest.json"), "utf8"));
      checkFormat(`The model in ${directory}`, manifest.format, MODEL_FORMAT);
      for (const [file, digest] of Object.entries(manifest.files))
        if ((await digestOf(join(directory, file))) !== digest)
          throw new Error(`${file} is not the file that was saved`);
      return { ...manifest, directory, state: await readState(join(directory, WEIGHTS), manifest.state) };
    } catch (error) {
      if (error instanceof GraphkinError) throw error;
      throw new GraphkinError(
        "incompatible",
        `The model in ${directory} is damaged: ${messageOf(error)}.`,
        `Name an earlier version, as in ${name}@1, or train again.`,
      );
    }
  }

  private async versions(name: string): Promise<number[]> {
    const entries = await readdir(join(this.directory, name)).catch(() => []);
    return entries.flatMap((entry) => (/^v\d+$/.test(entry) ? [Number(entry.slice(1))] : [])).sort((a, b) => a - b);
  }
}
