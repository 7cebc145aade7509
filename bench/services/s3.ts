/** SeaweedFS, which speaks S3's API, with one bucket and one key. */
import { existsSync } from "node:fs";
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { S3 } from "@aws-sdk/client-s3";
import { programPath } from "./programs.js";
import { freePort, HOST, Server, until } from "./server.js";

export const BUCKET = "graphkin";
const KEY = { accessKey: "local", secretKey: "local-secret" };

export const hasS3 = (): boolean => existsSync(programPath("weed"));

/** What points AWS's client at the server, and nowhere else. */
export const s3Environment = ({ port }: Server): Record<string, string> => ({
  AWS_ENDPOINT_URL: `http://${HOST}:${port}`,
  AWS_ACCESS_KEY_ID: KEY.accessKey,
  AWS_SECRET_ACCESS_KEY: KEY.secretKey,
  AWS_EC2_METADATA_DISABLED: "true",
});

export async function startS3(parent: string): Promise<Server> {
  const directory = await mkdtemp(join(parent, "s3-"));
  const identities = [{ name: "local", credentials: [KEY], actions: ["Admin", "Read", "Write", "List"] }];
  await writeFile(join(directory, "s3.json"), JSON.stringify({ identities }));
  const port = await freePort();
  const flags = [`ip=${HOST}`, `dir=${directory}`, "s3", `s3.port=${port}`, "s3.config=s3.json", "s3.port.iceberg=0"];
  flags.push("master.telemetry=false", "master.volumeSizeLimitMB=256", "master.raftHashicorp", "volume.max=100");
  flags.push("s3.localSocket=s3.sock", "filer.localSocket=filer.sock", `s3.port.grpc=${await freePort()}`);
  for (const part of ["master", "volume", "filer"])
    flags.push(`${part}.port=${await freePort()}`, `${part}.port.grpc=${await freePort()}`);
  const server = await new Server(port, directory, [
    programPath("weed"),
    "server",
    ...flags.map((flag) => `-${flag}`),
  ]).start();
  const credentials = { accessKeyId: KEY.accessKey, secretAccessKey: KEY.secretKey };
  const client = new S3({ endpoint: `http://${HOST}:${port}`, region: "us-east-1", credentials });
  await until("a bucket", () => client.createBucket({ Bucket: BUCKET }));
  await until("a first write", () => client.putObject({ Bucket: BUCKET, Key: "ready", Body: "ready" }));
  client.destroy();
  return server;
}
