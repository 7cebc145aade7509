import { TemporaryFolder } from "../core/temporary-folder.js";

/** What blobs that lie on a server have in common: their files are written and read in temporary directories. */
export abstract class RemoteBlobs {
  private readonly copies = new Map<string, TemporaryFolder>();

  async add(series: string, write: (directory: string, number: number) => Promise<void>): Promise<number> {
    const number = await this.takeNumber(series);
    await TemporaryFolder.use(async (directory) => {
      await write(directory, number);
      await this.publish(series, number, directory, false);
    });
    return number;
  }

  replace(series: string, number: number, write: (directory: string) => Promise<void>): Promise<void> {
    return TemporaryFolder.use(async (directory) => {
      await write(directory);
      await this.publish(series, number, directory, true);
    });
  }

  async release(directory: string): Promise<void> {
    const folder = this.copies.get(directory);
    this.copies.delete(directory);
    await folder?.close();
  }

  async releaseAll(): Promise<void> {
    for (const directory of this.copies.keys()) await this.release(directory);
  }

  /** An empty directory, which stays until it is released. */
  protected addCopy(): string {
    const folder = new TemporaryFolder();
    this.copies.set(folder.path, folder);
    return folder.path;
  }

  protected abstract takeNumber(series: string): Promise<number>;

  /** Makes the files in `directory` a blob's. A replacement of one that has been removed does nothing. */
  protected abstract publish(series: string, number: number, directory: string, isReplacement: boolean): Promise<void>;
}
