/**
 *     NAME/live   the history, one number on each line
 *     NAME/last   the highest number that has been used
 *     NAME/vN/    a version's files
 */
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { writeAtomically } from "../../core/atomic-file.js";
import { unlessMissing } from "../../core/errors.js";
import { waitForLock } from "../../core/file-lock.js";
import { formatHistory, parseHistory, type Shelf } from "./shelf.js";

export class DirectoryShelf implements Shelf {
  constructor(readonly name: string) {}

  async names(): Promise<string[]> {
    const entries = await readdir(this.name, { withFileTypes: true }).catch(unlessMissing);
    return entries?.filter((entry) => !entry.isFile()).map(({ name }) => name) ?? [];
  }

  async versions(name: string): Promise<number[]> {
    const entries = await readdir(join(this.name, name)).catch(unlessMissing);
    return entries?.flatMap((entry) => (/^v\d+$/.test(entry) ? [Number(entry.slice(1))] : [])) ?? [];
  }

  add(name: string, write: (directory: string, version: number) => Promise<void>): Promise<number> {
    return this.locked(name, async () => {
      const version = Math.max(0, ...(await this.numbers(name, "last")), ...(await this.versions(name))) + 1;
      await this.setNumbers(name, "last", [version]);
      await writeAtomically(await this.fetch(name, version), (draft) => mkdir(draft).then(() => write(draft, version)));
      return version;
    });
  }

  async fetch(name: string, version: number): Promise<string> {
    return join(this.name, name, `v${version}`);
  }

  async remove(name: string, version: number): Promise<void> {
    const hidden = join(this.name, name, `.removed-v${version}`);
    await rename(await this.fetch(name, version), hidden);
    await rm(hidden, { recursive: true });
  }

  history(name: string): Promise<number[]> {
    return this.numbers(name, "live");
  }

  amendHistory(name: string, change: (history: number[]) => number[]): Promise<void> {
    return this.locked(name, async () => this.setNumbers(name, "live", change(await this.history(name))));
  }

  reportOf(name: string, version: number): string {
    return join(this.name, name, `v${version}`, "report.html");
  }

  async close(): Promise<void> {}

  private async numbers(name: string, file: string): Promise<number[]> {
    return parseHistory((await readFile(join(this.name, name, file), "utf8").catch(unlessMissing)) ?? null);
  }

  private setNumbers(name: string, file: string, numbers: number[]): Promise<void> {
    return writeAtomically(join(this.name, name, file), (draft) => writeFile(draft, formatHistory(numbers)));
  }

  private async locked<T>(name: string, work: () => Promise<T>): Promise<T> {
    await mkdir(join(this.name, name), { recursive: true });
    const lock = await waitForLock(join(this.name, name, "lock"));
    return work().finally(() => lock.release());
  }
}
