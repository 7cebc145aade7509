/**
 * The embedded store, a directory:
 *
 *     meta.json             the pointer; see store.ts
 *     load.lock, flip.lock  held by the one load that may run
 *     g-NAME/data.mdb       a generation: one LMDB file, with a sub-database for each table
 *     g-NAME/readers        every reader holds a shared lock on it, so that no load removes the generation
 */
import { randomBytes } from "node:crypto";
import { mkdir, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { flush, writeAtomically } from "../core/atomic-file.js";
import { unlessMissing } from "../core/errors.js";
import { type FileLock, lockIfFree, waitForLock } from "../core/file-lock.js";
import type { BulkWriter, Engine, Entry, KeyValues, Lock, LockName } from "./key-values.js";
import { LmdbFile, LmdbGeneration } from "./lmdb-generation.js";

const GENERATION = /^g-[0-9a-f]{16}$/;

export class LmdbEngine implements Engine {
  constructor(readonly name: string) {}

  readPointer(): Promise<string | undefined> {
    return readFile(join(this.name, "meta.json"), "utf8").catch(unlessMissing);
  }

  writePointer(text: string): Promise<void> {
    return writeAtomically(join(this.name, "meta.json"), (draft) => writeFile(draft, text));
  }

  async lock(name: LockName, onWait?: () => void): Promise<Lock> {
    await mkdir(this.name, { recursive: true });
    return waitForLock(join(this.name, `${name}.lock`), onWait);
  }

  async isFlipping(): Promise<boolean> {
    try {
      const lock = lockIfFree(join(this.name, "flip.lock"), "shared");
      lock?.release();
      return !lock;
    } catch (error) {
      return unlessMissing(error) ?? false;
    }
  }

  async epoch(): Promise<string> {
    return "";
  }

  async create(fill: (writer: BulkWriter) => Promise<void>): Promise<string> {
    const generation = `g-${randomBytes(8).toString("hex")}`;
    const folder = join(this.name, generation);
    const scratch = join(folder, "scratch");
    await mkdir(scratch, { recursive: true });
    await writeFile(join(folder, "readers"), "");
    // LMDB maps its lock file, and a mapped write to a full disk is a bus error. So claim the room first.
    await writeFile(join(folder, "data.mdb-lock"), Buffer.alloc(16_384));
    await writeFile(join(scratch, "room"), Buffer.alloc(65_536));
    await rm(join(scratch, "room"));
    const file = new LmdbFile(join(folder, "data.mdb"), { noSync: true });
    const append = async (name: string, entries: readonly Entry[]): Promise<void> => {
      const table = file.table(name);
      table.transactionSync(() => {
        for (const { key, value } of entries) {
          // The declared type is void, but a key that is out of order gives false.
          const isAppended: unknown = table.putSync(key, value, { append: true });
          if (isAppended === false) table.putSync(key, value);
        }
      });
    };
    await fill({ scratch, append }).finally(() => file.root.close());
    await rm(scratch, { recursive: true });
    await flush(folder);
    return generation;
  }

  async attach(generation: string, role: "reader" | "writer"): Promise<KeyValues | undefined> {
    const path = join(this.name, generation, "data.mdb");
    let pin: FileLock | undefined;
    try {
      pin = lockIfFree(join(this.name, generation, "readers"), "shared");
      // The lock may have been won on a file that a sweep had just removed.
      await stat(path);
    } catch (error) {
      pin?.release();
      return unlessMissing(error);
    }
    if (!pin) return undefined;
    const file = new LmdbFile(path, {});
    // The snapshot of a reader that was killed would keep every later page from being reused.
    if (role === "writer") file.root.readerCheck();
    return new LmdbGeneration(generation, file, pin);
  }

  async sweep(keep: readonly string[]): Promise<void> {
    for (const name of await readdir(this.name)) {
      const path = join(this.name, name);
      if (/^\.draft-\w+-meta\.json$/.test(name)) await rm(path);
      if (!GENERATION.test(name) || keep.includes(name)) continue;
      const hasReaders = (await readdir(path)).includes("readers");
      const lock = hasReaders ? lockIfFree(join(path, "readers"), "exclusive") : undefined;
      if (lock || !hasReaders) await rm(path, { recursive: true }).finally(() => lock?.release());
    }
  }

  async close(): Promise<void> {}
}
