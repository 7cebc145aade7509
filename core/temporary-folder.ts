/** A folder for a piece of work. It may hold users' data, so if its process is killed, the next process to make one removes it. */
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { closing } from "./closing.js";
import { type FileLock, lockIfFree } from "./file-lock.js";

const PREFIX = "graphkin-temporary-";
/** A folder is made before its lock is taken, and its files after. */
const GRACE = 60_000;
const WHOLE = { recursive: true, force: true };

let isSwept = false;

/** Removes the folders of killed processes. */
export function removeAbandoned(parent: string): void {
  for (const name of existsSync(parent) ? readdirSync(parent) : []) {
    if (!name.startsWith(PREFIX)) continue;
    const path = join(parent, name);
    try {
      const isMade = existsSync(join(path, "files")) || statSync(path).mtimeMs < Date.now() - GRACE;
      const lock = isMade && lockIfFree(join(path, "lock"), "exclusive");
      if (!lock) continue;
      rmSync(path, WHOLE);
      lock.release();
    } catch {
      // It is another user's, or another process has just removed it.
    }
  }
}

export class TemporaryFolder {
  readonly path: string;
  private readonly root: string;
  private readonly lock?: FileLock;

  /** Whoever names a `parent` removes what a killed process has left there. */
  constructor(parent?: string) {
    if (parent) mkdirSync(parent, { recursive: true });
    this.root = mkdtempSync(join(parent ?? tmpdir(), PREFIX));
    this.lock = lockIfFree(join(this.root, "lock"), "exclusive");
    this.path = join(this.root, "files");
    mkdirSync(this.path);
    if (!parent && !isSwept) removeAbandoned(tmpdir());
    isSwept ||= !parent;
  }

  static use<T>(work: (path: string) => Promise<T>, parent?: string): Promise<T> {
    return closing(new TemporaryFolder(parent), ({ path }) => work(path));
  }

  close(): Promise<void> {
    return rm(this.root, WHOLE).finally(() => this.lock?.release());
  }

  closeSync(): void {
    rmSync(this.root, WHOLE);
    this.lock?.release();
  }
}
