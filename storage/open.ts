import { join } from "node:path";
import { closing } from "../core/closing.js";
import { serverOption } from "../core/controls.js";
import { isS3 } from "../core/paths.js";
import type { Records, Storage } from "./contract.js";
import { DirectoryBlobs } from "./directory/blobs.js";
import { DirectoryLeases } from "./directory/leases.js";
import { DirectoryRecords } from "./directory/records.js";
import { isRedis } from "./is-redis.js";

/** What shares an address is kept apart: on Redis under `PREFIX:{SPACE}:`, and in a directory by these folders. */
const SPACES = {
  models: { folder: "", option: "models" },
  // No model's name starts with an underscore.
  records: { folder: "_records", option: "store" },
  console: { folder: "_console", option: "store" },
} as const;

/** `address` is that of a store or a registry: a directory, a Redis URL, or for a registry, a folder in S3. */
export async function openStorage(address: string, space: keyof typeof SPACES): Promise<Storage> {
  const { folder, option } = SPACES[space];
  if (isS3(address)) return (await import("./s3/storage.js")).connect(address, space);
  if (isRedis(address, serverOption(option))) return (await import("./redis/storage.js")).connect(address, space);
  const root = join(address, folder);
  return {
    records: new DirectoryRecords(root),
    blobs: new DirectoryBlobs(root),
    leases: new DirectoryLeases(root),
    async close(): Promise<void> {},
  };
}

/** The records beside a graph store or a model registry. No load, rollback or compaction touches them. */
export function withRecords<T>(address: string, work: (records: Records) => Promise<T>): Promise<T> {
  return closing(openStorage(address, "records"), ({ records }) => work(records));
}
