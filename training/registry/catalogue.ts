/**
 * What a registry holds. A name is a series of blobs, its versions (see version-files.ts), and has two records of numbers:
 *
 *     NAME/live        the versions that have been live, in order. The last is live now.
 *     NAME/revisions   how often an erasure has replaced a version's files
 */
import { copyFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { option, perSurface } from "../../core/controls.js";
import { choices, GraphkinError, messageOf, quoted, unlessMissing } from "../../core/errors.js";
import { poll } from "../../core/waiting.js";
import type { Blobs, Storage } from "../../storage/contract.js";
import { MODEL_NAME, parseReference } from "./names.js";
import { SharedArrays } from "./shared-arrays.js";
import {
  damaged,
  extraFiles,
  type Manifest,
  parseManifest,
  readWeights,
  type StoredModel,
  verify,
  withVersion,
} from "./version-files.js";

/** In a history, this number marks a model that servers leave out. */
export const UNLOADED = 0;

export interface LoadedModel extends Manifest {
  directory: string;
  /** The versions that it is built on, the earliest first. */
  bases: Manifest[];
}

export type Revisable = StoredModel & { report: string };

export interface Version {
  name: string;
  version: number;
  /** Its path, or on Redis the command that fetches it. */
  report: string;
  /** For one that has just replaced another: how it passed the gate. */
  review?: string;
}

export interface ModelSummary {
  name: string;
  live?: number;
  versions: number[];
  /** Servers leave it out, whichever version is live. */
  unloaded?: true;
  /** How often erasures have rewritten its versions. A server then loads it again. */
  revisions?: number;
}

const parseNumbers = (bytes: Buffer | undefined): number[] => bytes?.toString().match(/\d+/g)?.map(Number) ?? [];
const formatNumbers = (numbers: number[]): Buffer => Buffer.from(numbers.map((each) => `${each}\n`).join(""));

/** Reads versions. Which of them is live is changed only by `Registry`. */
export class Catalogue {
  readonly shared: SharedArrays;
  protected readonly blobs: Blobs;

  protected constructor(protected readonly storage: Storage) {
    this.blobs = storage.blobs;
    this.shared = new SharedArrays(storage, () => this.sharedInUse());
  }

  reportOf(name: string, version: number): string {
    const directory = this.blobs.pathOf?.(name, version);
    return directory ? join(directory, "report.html") : `graphkin models show ${name}@${version} --report report.html`;
  }

  async summary(name: string): Promise<ModelSummary> {
    const history = await this.numbers(name, "live");
    const versions = (await this.blobs.numbers(name)).sort((a, b) => a - b);
    const live = history.findLast((version) => versions.includes(version));
    const [revisions = 0] = await this.numbers(name, "revisions");
    return {
      name,
      live,
      versions,
      ...(history.includes(UNLOADED) && { unloaded: true }),
      ...(revisions > 0 && { revisions }),
    };
  }

  async list(): Promise<ModelSummary[]> {
    const summaries = await Promise.all(
      (await this.blobs.series())
        .filter((name) => MODEL_NAME.test(name))
        .sort()
        .map((name) => this.summary(name)),
    );
    return summaries.filter(({ versions }) => versions.length > 0);
  }

  /** The version that a reference names: the live one, unless it has a number. */
  async resolve(reference: string): Promise<ModelSummary & { version: number }> {
    const { name, version: pinned } = parseReference(reference);
    const summary = await this.summary(name);
    const version = pinned ?? summary.live;
    if (version !== undefined && summary.versions.includes(version)) return { ...summary, version };
    if (summary.versions.length > 0)
      throw new GraphkinError(
        "not-found",
        `The model ${name} has no ${pinned === undefined ? "live version" : `version ${pinned}`}.`,
        `Its versions are: ${summary.versions.slice(-30).join(", ")}.`,
      );
    const names = (await this.list()).map((each) => each.name);
    throw new GraphkinError(
      "not-found",
      `There is no model ${quoted(name)}.`,
      names.length > 0
        ? choices(name, names)
        : perSurface({
            cli: `Save one with \`graphkin train\` or \`graphkin lookalike --name\`, or check ${option("models")}.`,
            library: "Save one with `saveModel` or `runJob`, or check `models`.",
            api: "Train one first, with a job of the kind `train`.",
            other: "Train one first, on the Jobs page.",
          }),
    );
  }

  /** A version's manifest and report, without its weights. */
  async describe(reference: string): Promise<{ manifest: Manifest; report: string }> {
    return this.reading(reference, ["manifest.json", "report.html"], async (manifest, directory) => ({
      manifest,
      report: await readFile(join(directory, "report.html"), "utf8"),
    }));
  }

  manifest(reference: string): Promise<Manifest> {
    return this.reading(reference, ["manifest.json"], async (manifest) => manifest);
  }

  load(reference: string): Promise<LoadedModel> {
    const read = async (manifest: Manifest, directory: string): Promise<LoadedModel> => {
      const state = await readWeights(manifest, directory, this.shared);
      const base = manifest.base === undefined ? undefined : await this.load(`${manifest.name}@${manifest.base}`);
      return { ...manifest, directory, bases: base ? [...base.bases, base] : [], state };
    };
    return this.reading(reference, undefined, read, true);
  }

  /**
   * Rewrites a version in place, for an erasure. `change` gets it without its bases, and returns nothing to leave it
   * as it is. A file of the task's own stays unless it has a writer.
   */
  async revise(
    reference: string,
    change: (version: LoadedModel & Revisable) => Promise<Revisable | undefined>,
  ): Promise<boolean> {
    const read = async (manifest: Manifest, directory: string): Promise<LoadedModel & Revisable> => ({
      ...manifest,
      directory,
      bases: [],
      state: await readWeights(manifest, directory, this.shared),
      report: await readFile(join(directory, "report.html"), "utf8"),
    });
    const old = await this.reading(reference, undefined, read, true);
    const { name, version, created, files, directory } = old;
    try {
      const revised = await change(old);
      if (!revised) return false;
      const { report, ...model } = revised;
      const writers = { ...model.writers };
      for (const file of extraFiles(files)) writers[file] ??= (path) => copyFileSync(join(directory, file), path);
      await withVersion(this.shared, { ...model, writers }, report, (write) =>
        this.blobs.replace(name, version, (draft) => write(draft, { name, version, created })),
      );
      await this.amend(name, "revisions", ([count = 0]) => [count + 1]);
      return true;
    } finally {
      await this.blobs.release(directory);
    }
  }

  /** Removes the half-written versions of writers that were killed. */
  async sweep(): Promise<void> {
    for (const name of await this.blobs.series()) if (MODEL_NAME.test(name)) await this.blobs.sweep(name);
  }

  close(): Promise<void> {
    return this.storage.close();
  }

  /** Refuses a version whose files, or those of one that it is built on, are not whole. */
  protected async verified(reference: string): Promise<Manifest> {
    return this.reading(reference, undefined, async (manifest, directory) => {
      await verify(manifest, directory, this.shared);
      if (manifest.base !== undefined) await this.verified(`${manifest.name}@${manifest.base}`);
      return manifest;
    });
  }

  protected async numbers(name: string, record: "live" | "revisions"): Promise<number[]> {
    return parseNumbers(await this.storage.records.read(`${name}/${record}`));
  }

  protected amend(name: string, record: "live" | "revisions", change: (numbers: number[]) => number[]): Promise<void> {
    return this.storage.records.amend(`${name}/${record}`, (bytes) => formatNumbers(change(parseNumbers(bytes))));
  }

  /** Manifests are searched and not parsed, so that a version which is damaged, or of a later release, keeps its arrays too. */
  private async sharedInUse(): Promise<string[]> {
    const digests: string[] = [];
    for (const { name, versions } of await this.list()) {
      for (const version of versions) {
        const directory = await this.blobs.fetch(name, version, ["manifest.json"]);
        const text = await readFile(join(directory, "manifest.json"), "utf8")
          .catch(unlessMissing)
          .finally(() => this.blobs.release(directory));
        for (const [, digest] of text?.matchAll(/"\$shared": "([0-9a-f]{64})"/g) ?? []) digests.push(digest);
      }
    }
    return digests;
  }

  /** An erasure may replace the files while they are read, so a failure counts once it has repeated twice with the same manifest. */
  private async reading<T>(
    reference: string,
    files: string[] | undefined,
    read: (manifest: Manifest, directory: string) => Promise<T>,
    keepsDirectory = false,
  ): Promise<T> {
    const { name, version } = await this.resolve(reference);
    const failed: string[] = [];
    const { result } = await poll(async () => {
      const directory = await this.blobs.fetch(name, version, files);
      const path = join(directory, "manifest.json");
      let text = "";
      try {
        text = await readFile(path, "utf8");
        const result = await read(
          { ...parseManifest(`Version ${version} of ${name}`, text), name, version },
          directory,
        );
        if ((await readFile(path, "utf8")) !== text) throw new Error("it changed as it was read");
        if (!keepsDirectory) await this.blobs.release(directory);
        return { result };
      } catch (error) {
        await this.blobs.release(directory);
        if (error instanceof GraphkinError) throw error;
        if (failed.filter((each) => each === text).length === 2)
          throw damaged(`Version ${version} of ${name}`, messageOf(error));
        failed.push(text);
      }
    });
    return result;
  }
}
