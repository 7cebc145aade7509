/**
 * A record is an object: 16 random bytes, by which a writer knows its own write, and then the value. An empty object is
 * a record that was removed, since few servers can delete on a condition.
 */
import { randomBytes } from "node:crypto";
import type { S3Client } from "../../core/s3/client.js";
import { poll } from "../../core/waiting.js";
import type { Records } from "../contract.js";

const MARK_BYTES = 16;

const valueIn = (bytes?: Buffer): Buffer | undefined => (bytes?.length ? bytes.subarray(MARK_BYTES) : undefined);

export class S3Records implements Records {
  constructor(
    private readonly client: S3Client,
    /** It ends in a slash. */
    private readonly root: string,
    private readonly beforeWriting: () => Promise<void>,
  ) {}

  async list(prefix: string): Promise<Map<string, string>> {
    const objects = await this.client.list(this.root + prefix, true);
    return new Map(objects.filter(({ size }) => size > 0).map(({ url, tag }) => [url.slice(this.root.length), tag]));
  }

  async read(name: string): Promise<Buffer | undefined> {
    return valueIn((await this.client.read(this.root + name))?.bytes);
  }

  async amend(name: string, change: (before: Buffer | undefined) => Buffer | undefined): Promise<void> {
    let sent: Buffer | undefined;
    await poll(async () => {
      const found = await this.client.read(this.root + name);
      // A write whose reply was lost is sent again, and then fails its own condition.
      if (sent && found?.bytes.equals(sent)) return true;
      const before = valueIn(found?.bytes);
      const after = change(before);
      if (after === before) return true;
      await this.beforeWriting();
      sent = Buffer.concat(after ? [randomBytes(MARK_BYTES), after] : []);
      return this.client.swap(this.root + name, found?.tag, sent);
    }, 5);
  }
}
