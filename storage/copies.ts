import { TemporaryFolder } from "../core/temporary-folder.js";

/** Temporary directories for blobs that lie on a server. */
export class Copies {
  private readonly folders = new Map<string, TemporaryFolder>();

  add(): string {
    const folder = new TemporaryFolder();
    this.folders.set(folder.path, folder);
    return folder.path;
  }

  async release(directory: string): Promise<void> {
    const folder = this.folders.get(directory);
    this.folders.delete(directory);
    await folder?.close();
  }

  async releaseAll(): Promise<void> {
    for (const directory of this.folders.keys()) await this.release(directory);
  }
}
