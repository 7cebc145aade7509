/**
 * Under `s3://BUCKET/PREFIX/SPACE/` are `records/`, `leases/`, and the blobs' `index/`, `files/` and `writers/`.
 * `PREFIX/format` has the layout's version.
 */
import { badInput, checkFormat } from "../../core/errors.js";
import { pathWithin } from "../../core/paths.js";
import { s3 } from "../../core/s3/staging.js";
import type { Storage } from "../contract.js";
import { S3Blobs } from "./blobs.js";
import { RecordLeases } from "./leases.js";
import { S3Records } from "./records.js";

const FORMAT = 1;

export async function connect(url: string, space: string): Promise<Storage> {
  const client = await s3();
  const marker = pathWithin(url, "format");
  const found = await client.read(marker);
  if (found) checkFormat(`The registry in ${url}`, Number(found.bytes), FORMAT);
  let isChecked = found !== undefined;
  // A server that ignores a write's condition would lose changes without a word.
  const beforeWriting = async (): Promise<void> => {
    if (isChecked) return;
    const version = Buffer.from(`${FORMAT}\n`);
    await client.swap(marker, undefined, version);
    if ((await client.swap(marker, undefined, version)) || (await client.swap(marker, '"0"', version))) {
      await client.remove(marker);
      throw badInput(`The server of ${url} ignores conditional writes.`, "Keep models in a directory, or on Redis.");
    }
    isChecked = true;
  };
  const folder = (name: string): string => pathWithin(url, `${space}/${name}/`);
  const records = (name: string): S3Records => new S3Records(client, folder(name), beforeWriting);
  const leases = (name: string): RecordLeases => new RecordLeases(records(name), () => client.now());
  const blobs = new S3Blobs(client, folder("files"), records("index"), leases("writers"));
  return {
    records: records("records"),
    blobs,
    leases: leases("leases"),
    close: () => blobs.releaseAll(),
  };
}
