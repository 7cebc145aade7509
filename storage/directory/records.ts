/** A record is a file. A writer holds the file `lock` in its folder; readers take no lock, so they work on a read-only mount. */
import { readFile, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { namesIn, replaceFile } from "../../core/atomic-file.js";
import { unlessMissing } from "../../core/errors.js";
import { withFileLock } from "../../core/file-lock.js";
import type { Records } from "../contract.js";

export class DirectoryRecords implements Records {
  constructor(private readonly root: string) {}

  async list(prefix: string): Promise<Map<string, string>> {
    const folder = prefix.slice(0, prefix.lastIndexOf("/") + 1);
    const stamps = new Map<string, string>();
    for (const entry of await namesIn(join(this.root, folder))) {
      const name = folder + entry;
      if (/^\.|(^|\.)lock$/.test(entry) || !name.startsWith(prefix)) continue;
      const file = await stat(join(this.root, name), { bigint: true }).catch(unlessMissing);
      if (file?.isFile()) stamps.set(name, `${file.ino} ${file.size} ${file.mtimeNs}`);
    }
    return stamps;
  }

  read(name: string): Promise<Buffer | undefined> {
    return readFile(join(this.root, name)).catch(unlessMissing);
  }

  amend(name: string, change: (before: Buffer | undefined) => Buffer | undefined): Promise<void> {
    const path = join(this.root, name);
    return withFileLock(join(dirname(path), "lock"), async () => {
      const before = await this.read(name);
      const after = change(before);
      if (after !== before) await (after ? replaceFile(path, after) : rm(path));
    });
  }
}
