/**
 *     SERIES/last   the highest number that has been used
 *     SERIES/lock   held by a writer
 *     SERIES/vN/    a blob's files. While they are replaced, the old ones stand in as SERIES/.old-vN/.
 */
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { flush, namesIn, replaceFile, writeAtomically } from "../../core/atomic-file.js";
import { unlessMissing } from "../../core/errors.js";
import { withFileLock } from "../../core/file-lock.js";
import type { Blobs } from "../contract.js";

export class DirectoryBlobs implements Blobs {
  constructor(private readonly root: string) {}

  async series(): Promise<string[]> {
    const entries = await readdir(this.root, { withFileTypes: true }).catch(unlessMissing);
    return entries?.filter((entry) => !entry.isFile()).map((entry) => entry.name) ?? [];
  }

  async numbers(series: string): Promise<number[]> {
    const entries = await namesIn(join(this.root, series));
    return [...new Set(entries.flatMap((entry) => /^(?:\.old-)?v(\d+)$/.exec(entry)?.[1] ?? []))].map(Number);
  }

  add(series: string, write: (directory: string, number: number) => Promise<void>): Promise<number> {
    return this.locked(series, async () => {
      const counter = join(this.root, series, "last");
      const last = Number(await readFile(counter, "utf8").catch(unlessMissing)) || 0;
      const number = Math.max(last, ...(await this.numbers(series))) + 1;
      await replaceFile(counter, `${number}\n`);
      await writeAtomically(this.pathOf(series, number), (draft) => mkdir(draft).then(() => write(draft, number)));
      return number;
    });
  }

  async fetch(series: string, number: number): Promise<string> {
    const [current, old] = this.pathsOf(series, number);
    return resolve(!existsSync(current) && existsSync(old) ? old : current);
  }

  async release(): Promise<void> {}

  replace(series: string, number: number, write: (directory: string) => Promise<void>): Promise<void> {
    return this.locked(series, async () => {
      await this.tidy(series);
      const [current, old] = this.pathsOf(series, number);
      if (!existsSync(current)) return;
      try {
        await writeAtomically(current, async (draft) => {
          await mkdir(draft);
          await write(draft);
          await flush(draft);
          await rename(current, old);
        });
      } finally {
        await this.tidy(series);
      }
    });
  }

  remove(series: string, number: number): Promise<void> {
    return this.locked(series, async () => {
      await this.tidy(series);
      await rename(await this.fetch(series, number), join(this.root, series, `.removed-v${number}`));
      await this.tidy(series);
    });
  }

  async sweep(series: string): Promise<void> {
    // A directory that has nothing to sweep may be read-only.
    if ((await this.leftovers(series)).length > 0) await this.locked(series, () => this.tidy(series));
  }

  pathOf(series: string, number: number): string {
    return join(this.root, series, `v${number}`);
  }

  private pathsOf(series: string, number: number): [current: string, old: string] {
    return [this.pathOf(series, number), join(this.root, series, `.old-v${number}`)];
  }

  private async leftovers(series: string): Promise<string[]> {
    return (await readdir(join(this.root, series))).filter((entry) =>
      /^\.(draft-.*|removed-v\d+|old-v\d+)$/.test(entry),
    );
  }

  /** Under the lock, nobody else is writing. */
  private async tidy(series: string): Promise<void> {
    for (const entry of await this.leftovers(series)) {
      const path = join(this.root, series, entry);
      const current = join(this.root, series, entry.replace(/^\.old-/, ""));
      await (existsSync(current) ? rm(path, { recursive: true }) : rename(path, current));
    }
  }

  private locked<T>(series: string, work: () => Promise<T>): Promise<T> {
    return withFileLock(join(this.root, series, "lock"), work);
  }
}
