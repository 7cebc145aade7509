import { join } from "node:path";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { hasKafka, startKafka } from "../bench/services/kafka.js";
import { hasRedis, startCluster, startRedis, urlOf } from "../bench/services/redis.js";
import { BUCKET, hasS3, s3Environment, startS3 } from "../bench/services/s3.js";
import { closeGraphs, folder, needs, ROOT } from "./fixtures.js";

/** Starts servers for the enclosing suite, whose tests are skipped where they are not installed. */
export function serving(what, isThere, start) {
  const servers = [];
  beforeAll(async () => void (isThere && servers.push(...[await start(ROOT)].flat())));
  beforeEach((context) => needs(context, isThere, `${what}; see docs/operations.md`));
  afterAll(async () => {
    await closeGraphs();
    await Promise.all(servers.map((server) => server.stop()));
  });
  return servers;
}

export const servingKafka = (options) =>
  serving("Kafka", hasKafka(), async (root) => startKafka(root, await options?.()));

let stores = 0;

/** A function that gives a new, empty folder in S3. This process and its children use that server. */
export function servingS3() {
  serving("SeaweedFS", hasS3(), async (root) => {
    const server = await startS3(root);
    Object.assign(process.env, s3Environment(server));
    return server;
  });
  return () => `s3://${BUCKET}/folder${stores++}`;
}

/** A function that gives the address of a new, empty store of this kind. */
export function storesOf(kind) {
  if (kind === "embedded" || kind === "lmdb") return () => join(folder(), "store");
  if (kind === "s3") return servingS3();
  const flavour = kind === "cluster" ? "redis" : kind;
  const servers = serving(flavour, hasRedis(flavour), (root) =>
    kind === "cluster" ? startCluster(root) : startRedis(root, { flavour }),
  );
  return () => `${urlOf(servers[0])}?prefix=store${stores++}`;
}
