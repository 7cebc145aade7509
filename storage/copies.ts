import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Temporary directories for blobs that lie on a server. */
export class Copies {
  private readonly directories = new Set<string>();

  async add(): Promise<string> {
    const directory = await mkdtemp(join(tmpdir(), "graphkin-"));
    this.directories.add(directory);
    return directory;
  }

  async release(directory: string): Promise<void> {
    this.directories.delete(directory);
    await rm(directory, { recursive: true, force: true });
  }

  async releaseAll(): Promise<void> {
    for (const directory of this.directories) await this.release(directory);
  }
}
