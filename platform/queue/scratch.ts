/** Temporary directories in `--data`, as `scratch/ID/`. Each has a lock beside it, so those of a killed process can be told. */
import { randomBytes } from "node:crypto";
import { mkdir, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { namesIn } from "../../core/atomic-file.js";
import { DirectoryLeases } from "../../storage/directory/leases.js";
import { withLease } from "../../storage/leases.js";

export class Scratch {
  private readonly root: string;
  private readonly leases: DirectoryLeases;

  constructor(data: string) {
    this.root = resolve(data, "scratch");
    this.leases = new DirectoryLeases(this.root);
  }

  use<T>(work: (directory: string) => Promise<T>): Promise<T> {
    const id = randomBytes(8).toString("hex");
    return withLease(this.leases, id, async () => {
      await mkdir(join(this.root, id));
      return work(join(this.root, id)).finally(() => this.remove(id));
    });
  }

  async sweep(): Promise<void> {
    for (const id of await namesIn(this.root))
      if (/^[0-9a-f]{16}$/.test(id) && !(await this.leases.isHeld(id))) await this.remove(id);
  }

  private async remove(id: string): Promise<void> {
    for (const name of [id, `${id}.lock`])
      await rm(join(this.root, name), { recursive: true, force: true, maxRetries: 5 });
  }
}
