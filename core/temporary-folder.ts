/** A folder for a piece of work. It may hold users' data, so if its process is killed, the next process to make one removes it. */
import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { closing } from "./closing.js";
import { type FileLock, lockIfFree } from "./file-lock.js";

const PREFIX = "graphkin-temporary-";
/** A folder is made before its lock is taken. */
const GRACE = 60_000;
const WHOLE = { recursive: true, force: true };

let isSwept = false;

function removeAbandoned(): void {
  isSwept = true;
  for (const name of readdirSync(tmpdir()).filter((each) => each.startsWith(PREFIX))) {
    const path = join(tmpdir(), name);
    try {
      const lock = statSync(path).mtimeMs < Date.now() - GRACE && lockIfFree(join(path, "lock"), "exclusive");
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
  constructor(parent = tmpdir()) {
    this.root = mkdtempSync(join(parent, PREFIX));
    this.lock = lockIfFree(join(this.root, "lock"), "exclusive");
    this.path = join(this.root, "files");
    mkdirSync(this.path);
    if (!isSwept && parent === tmpdir()) removeAbandoned();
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
