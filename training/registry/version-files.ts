/**
 * The files of a model version:
 *
 *     manifest.json         see `Manifest`
 *     weights.safetensors   see state-file.ts
 *     report.html
 *     …                     any files of the task's own, such as an index
 */

import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { checkFormat, GraphkinError } from "../../core/errors.js";
import { localWorkers } from "../../core/memory.js";
import type { Schema } from "../../core/schema.js";
import { digestOfBytes, digestOfFile } from "./digests.js";
import { offersOfFormat1 } from "./offers.js";
import { SHARED_BYTES, type SharedArrays } from "./shared-arrays.js";

/** Format 1 has no `taskFormat` or `offers`, and all that it holds is in its task's first. */
const MODEL_FORMAT = 2;
const WEIGHTS = "weights.safetensors";

/** What a task gives the registry to keep. */
export interface SavedModel<State = unknown> {
  task: string;
  /** The settings that it was trained with. */
  job: object;
  schema: Schema;
  metrics: object;
  /** The fitted encoder, the sampling plan and the weights. */
  state: State;
  /** The version of the same name that it is a change to. It cannot be loaded without that one. */
  base?: number;
  /** By name, the functions that write the task's own files. */
  writers?: Record<string, (path: string) => void>;
}

export interface StoredModel extends SavedModel {
  /** The number of the task's format; see saved-format.ts. */
  taskFormat: number;
  /** What a scene may ask of it; see saved-format.ts. */
  offers?: string[];
}

export interface Manifest extends Omit<StoredModel, "writers"> {
  format: number;
  name: string;
  version: number;
  created: string;
  /** The SHA-256 of the weights, and of each file of the task's own. */
  files: Record<string, string>;
  /** The digests of its arrays that are in shared-arrays.ts. The state names each by `{"$shared": DIGEST}`. */
  shared?: string[];
}

type Label = Pick<Manifest, "name" | "version" | "created">;

// It brings in TensorFlow.js, which listing and promoting can do without.
const stateFile = (): Promise<typeof import("./state-file.js")> => import("./state-file.js");

export const extraFiles = (files: Manifest["files"]): string[] => Object.keys(files).filter((file) => file !== WEIGHTS);

/** Has `publish` write a version's directory, while its large byte arrays are held among the shared ones. */
export async function withVersion<T>(
  arrays: SharedArrays,
  model: StoredModel,
  report: string,
  publish: (write: (directory: string, label: Label) => Promise<void>) => Promise<T>,
): Promise<T> {
  const { withPartsReplaced } = await stateFile();
  const marks = new Map<Uint8Array, { $shared: string }>();
  const state = withPartsReplaced(model.state, (part) => {
    if (!(part instanceof Uint8Array) || part.length < SHARED_BYTES) return undefined;
    marks.set(part, marks.get(part) ?? { $shared: "" });
    return marks.get(part);
  });
  const large = new Map<string, Uint8Array>();
  for (const [bytes, mark] of marks) {
    mark.$shared = await digestOfBytes(bytes);
    large.set(mark.$shared, bytes);
  }
  const shared = large.size > 0 ? [...large.keys()] : undefined;
  return arrays.holding(large, () =>
    publish((directory, label) => writeVersion(directory, { ...label, shared }, { ...model, state }, report)),
  );
}

async function writeVersion(
  directory: string,
  label: Label & Pick<Manifest, "shared">,
  { task, taskFormat, offers, job, schema, metrics, state, base, writers = {} }: StoredModel,
  report: string,
): Promise<void> {
  const rest = await (await stateFile()).writeState(join(directory, WEIGHTS), state);
  for (const [file, write] of Object.entries(writers)) write(join(directory, file));
  const files: Manifest["files"] = {};
  for (const file of await readdir(directory)) files[file] = await digestOfFile(join(directory, file));
  const model = { task, taskFormat, offers, job, schema, metrics, base, state: rest };
  const manifest: Manifest = { format: MODEL_FORMAT, ...label, files, ...model };
  await writeFile(join(directory, "manifest.json"), `${JSON.stringify(manifest, null, 1)}\n`);
  await writeFile(join(directory, "report.html"), report);
}

/** `what` names the version in a refusal. */
export function parseManifest(what: string, text: string): Manifest {
  const manifest: Manifest = JSON.parse(text);
  if (manifest.format === 1) return { ...manifest, taskFormat: 1, offers: offersOfFormat1(manifest) };
  checkFormat(what, manifest.format, MODEL_FORMAT);
  return manifest;
}

export const damaged = (what: string, fault: string): GraphkinError =>
  new GraphkinError("incompatible", `${what} is damaged: ${fault}.`, "Use another version, or train again.");

/** Returns the version's shared arrays, by digest. */
export async function verify(
  { files, shared = [] }: Manifest,
  directory: string,
  arrays: SharedArrays,
): Promise<Map<unknown, Uint8Array>> {
  for (const [file, digest] of Object.entries(files))
    if ((await digestOfFile(join(directory, file))) !== digest)
      throw new Error(`${file} is not the file that was saved`);
  const found = new Map<unknown, Uint8Array>();
  for (const digest of shared) found.set(digest, await arrays.read(digest));
  return found;
}

/** The version's state, with its arrays in their places. */
export async function readWeights(manifest: Manifest, directory: string, arrays: SharedArrays): Promise<unknown> {
  const shared = await verify(manifest, directory, arrays);
  const { readState, withPartsReplaced } = await stateFile();
  // The workers on a machine share one copy. A process alone is faster with its own, which is in huge pages.
  const state = await readState(join(directory, WEIGHTS), manifest.state, localWorkers() > 1);
  if (manifest.format === 1)
    return withPartsReplaced(state, (await import("../../features/node-plan-1.js")).upgradedInputs);
  return shared.size === 0
    ? state
    : withPartsReplaced(state, (part) => ("$shared" in part ? shared.get(part.$shared) : undefined));
}
