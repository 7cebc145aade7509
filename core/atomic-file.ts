import { randomBytes } from "node:crypto";
import { mkdir, open, readdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { closing } from "./closing.js";
import { systemCode, unlessMissing } from "./errors.js";
import { isS3, pathWithin } from "./paths.js";
import { s3, send, stagingPath } from "./s3/staging.js";

/** Flushes a file, or a directory and everything in it, to the disk. */
export async function flush(path: string): Promise<void> {
  if ((await stat(path)).isDirectory()) for (const name of await readdir(path)) await flush(join(path, name));
  await flushEntry(path);
}

/** Flushes one file, or a directory's own list of names. */
export async function flushEntry(path: string): Promise<void> {
  await closing(open(path, "r"), (handle) => handle.sync());
}

/** Whether there is nothing at `path`, or only an empty directory. */
export async function isVacant(path: string): Promise<boolean> {
  if (isS3(path)) return (await (await s3()).list(pathWithin(path, "./"))).length === 0;
  return readdir(path).then(
    (names) => names.length === 0,
    (error: unknown) => systemCode(error) === "ENOENT",
  );
}

/** Files or directories that are written under hidden names, and take their real names together. */
export class Drafts {
  private readonly targets = new Map<string, string>();

  /** Where to write what will become `path`. The name keeps its extension. */
  async add(path: string): Promise<string> {
    const name = `.draft-${randomBytes(6).toString("hex")}-${basename(path)}`;
    const draft = isS3(path) ? stagingPath(path) : join(dirname(path), name);
    await mkdir(dirname(draft), { recursive: true });
    this.targets.set(draft, path);
    return draft;
  }

  /** Runs `write`. What it adds appears only if it succeeds, and each file appears whole. */
  static async publish<T>(write: (drafts: Drafts) => Promise<T>): Promise<T> {
    const drafts = new Drafts();
    try {
      const result = await write(drafts);
      for (const draft of drafts.targets.keys()) await flush(draft);
      for (const [draft, path] of drafts.targets) {
        if (isS3(path)) await send(draft, path);
        else await rename(draft, path).then(() => flushEntry(dirname(path)));
      }
      return result;
    } finally {
      for (const draft of drafts.targets.keys()) await rm(draft, { recursive: true, force: true });
    }
  }
}

/** Writes one file or directory so that it appears whole or not at all. */
export function writeAtomically<T>(path: string, write: (draft: string) => Promise<T>): Promise<T> {
  return Drafts.publish(async (drafts) => write(await drafts.add(path)));
}

export const replaceFile = (path: string, content: string | Uint8Array): Promise<void> =>
  writeAtomically(path, (draft) => writeFile(draft, content));

/** A directory that is not there has none. */
export const namesIn = async (directory: string): Promise<string[]> =>
  (await readdir(directory).catch(unlessMissing)) ?? [];

/** Removes what a killed writer left of `name`, or of anything. Nobody may be writing it. */
export async function removeDrafts(directory: string, name?: string): Promise<void> {
  for (const entry of await namesIn(directory)) {
    const target = /^\.draft-\w+-(.*)$/.exec(entry)?.[1];
    if (target !== undefined && target === (name ?? target))
      await rm(join(directory, entry), { recursive: true, force: true });
  }
}
