/**
 *     index/SERIES.last     a record: the highest number that has been used
 *     index/SERIES/N        a record: the ID of a whole blob. Writing it is what makes the blob appear.
 *     files/SERIES/ID/NAME  its files. Their writer holds the lease SERIES/ID.
 */
import { randomUUID } from "node:crypto";
import { readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { GraphkinError } from "../../core/errors.js";
import type { S3Client } from "../../core/s3/client.js";
import { inBatches } from "../../core/s3/staging.js";
import type { Blobs, Leases, Records } from "../contract.js";
import { withLease } from "../leases.js";
import { RemoteBlobs } from "../remote-blobs.js";

export class S3Blobs extends RemoteBlobs implements Blobs {
  constructor(
    private readonly client: S3Client,
    private readonly files: string,
    private readonly index: Records,
    private readonly writers: Leases,
  ) {
    super();
  }

  async series(): Promise<string[]> {
    return [...(await this.index.list("")).keys()].map((name) => name.slice(0, -".last".length));
  }

  async numbers(series: string): Promise<number[]> {
    return [...(await this.index.list(`${series}/`)).keys()].map((name) => Number(basename(name)));
  }

  async fetch(series: string, number: number, files?: readonly string[]): Promise<string> {
    const directory = this.addCopy();
    const id = await this.idOf(series, number);
    const objects = id ? await this.client.list(`${this.files}${series}/${id}/`, true) : [];
    const wanted = objects.filter(({ url }) => files?.includes(basename(url)) ?? true);
    const copying = inBatches(wanted, ({ url }) => this.client.download(url, join(directory, basename(url))));
    await Promise.allSettled([copying]);
    if ((await this.idOf(series, number)) === id) return copying.then(() => directory);
    // It was replaced or removed meanwhile.
    await this.release(directory);
    return this.fetch(series, number, files);
  }

  override async replace(series: string, number: number, write: (directory: string) => Promise<void>): Promise<void> {
    await super.replace(series, number, write);
    await this.sweep(series);
  }

  async remove(series: string, number: number): Promise<void> {
    const id = await this.idOf(series, number);
    await this.index.amend(`${series}/${number}`, () => undefined);
    if (id) await this.removeFiles(series, id);
  }

  async sweep(series: string): Promise<void> {
    const objects = await this.client.list(`${this.files}${series}/`);
    const unused = new Set(objects.map(({ url }) => basename(dirname(url))));
    // A writer lists its blob before it lets go, so the leases are read first.
    await inBatches([...unused], async (id) => (await this.writers.isHeld(`${series}/${id}`)) && unused.delete(id));
    await inBatches(await this.numbers(series), async (number) =>
      unused.delete((await this.idOf(series, number)) ?? ""),
    );
    for (const id of unused) await this.removeFiles(series, id);
  }

  private async idOf(series: string, number: number): Promise<string | undefined> {
    return (await this.index.read(`${series}/${number}`))?.toString();
  }

  private async removeFiles(series: string, id: string): Promise<void> {
    await inBatches(await this.client.list(`${this.files}${series}/${id}/`), ({ url }) => this.client.remove(url));
  }

  protected async takeNumber(series: string): Promise<number> {
    let number = 0;
    await this.index.amend(`${series}.last`, (last) => {
      number = Number(last ?? 0) + 1;
      return Buffer.from(String(number));
    });
    return number;
  }

  protected async publish(series: string, number: number, directory: string, isReplacement: boolean): Promise<void> {
    const id = randomUUID();
    await withLease(this.writers, `${series}/${id}`, async (lease) => {
      const upload = (name: string): Promise<void> =>
        this.client.upload(join(directory, name), `${this.files}${series}/${id}/${name}`);
      await inBatches(await readdir(directory), upload);
      if (lease.isLost)
        throw new GraphkinError("unavailable", `S3 was out of reach while ${series} was saved.`, "Try again.");
      await this.index.amend(`${series}/${number}`, (before) => (isReplacement && !before ? before : Buffer.from(id)));
    });
  }
}
