/** `npm run services`: Redis, a Redis Cluster, Kafka and S3 on loopback, until Ctrl-C. `--install` only fetches what tests need. */

import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { installKafka, startKafka } from "./services/kafka.js";
import { installPrograms } from "./services/programs.js";
import { hasRedis, startCluster, startRedis, urlOf } from "./services/redis.js";
import { BUCKET, s3Environment, startS3 } from "./services/s3.js";
import { installSchemaRegistry } from "./services/schema-registry.js";
import { HOST } from "./services/server.js";

if (!hasRedis()) throw new Error("Install Redis first: on Debian, redis-server.");
await installKafka();
if (process.argv.includes("--install")) await installPrograms().then(installSchemaRegistry);
else {
  const directory = await mkdtemp(join(tmpdir(), "graphkin-services-"));
  const [single, cluster, kafka] = [
    await startRedis(directory),
    await startCluster(directory),
    await startKafka(directory),
  ];
  console.log(
    `Redis:    --store ${urlOf(single)}\nCluster:  --store ${urlOf(...cluster.slice(0, 3))}\nKafka:    --brokers ${HOST}:${kafka.port}`,
  );
  await installPrograms();
  const s3 = await startS3(directory);
  const variables = Object.entries(s3Environment(s3)).map(([name, value]) => `${name}=${value}`);
  console.log(`S3:       s3://${BUCKET}, with ${variables.join(" ")}`);
  console.log("Ctrl-C stops them, and removes their data.");
  await Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
  await Promise.all([single, ...cluster, kafka, s3].map((server) => server.stop()));
  await rm(directory, { recursive: true });
}
