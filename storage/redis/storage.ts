import type { Storage } from "../contract.js";
import { RedisBlobs } from "./blobs.js";
import { RedisConnection } from "./connection.js";
import { RedisLeases } from "./leases.js";
import { RedisRecords } from "./records.js";

export async function connect(url: string, space: string): Promise<Storage> {
  const connection = await RedisConnection.connect(url);
  const stem = `${connection.address.prefix}:{${space}}`;
  const blobs = new RedisBlobs(connection, stem);
  return {
    records: new RedisRecords(connection, stem),
    blobs,
    leases: new RedisLeases(connection, `${stem}:_lease`),
    close(): Promise<void> {
      connection.close();
      return blobs.releaseAll();
    },
  };
}
