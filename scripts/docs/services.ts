import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { Stream } from "../../bench/live/stream.js";
import { ROOT } from "../../bench/places.js";
import { startKafka } from "../../bench/services/kafka.js";
import { startKubernetes } from "../../bench/services/kubernetes.js";
import { s3Environment, startS3 } from "../../bench/services/s3.js";
import { HOST } from "../../bench/services/server.js";
import { Cluster } from "../../platform/kubernetes/cluster.js";
import type { Services } from "./reader.js";

/** The topics that pages read. */
const TOPICS = ["updates", "watches"];

/** A Kafka, a Kubernetes and an S3, set up as the pages say. */
export function servicesIn(directory: string): Services {
  const started: { stop(): Promise<void> }[] = [];
  const kafka = async (): Promise<string> => {
    const server = await startKafka(directory);
    started.push(server);
    for (const topic of TOPICS) await (await new Stream(server, topic).create(1)).close();
    return `${HOST}:${server.port}`;
  };
  const kubernetes = async (): Promise<string> => {
    const plane = await startKubernetes(directory);
    started.push(plane);
    const cluster = await Cluster.open({ kubeconfig: plane.admin });
    for (const document of parseAllDocuments(await readFile(join(ROOT, "deploy/jobs.yaml"), "utf8")))
      await cluster.create(document.toJS());
    return plane.admin;
  };
  const s3 = async (): Promise<Record<string, string>> => {
    const server = await startS3(directory);
    started.push(server);
    return s3Environment(server);
  };
  let variables: ReturnType<typeof s3> | undefined;
  let [brokers, kubeconfig]: (Promise<string> | undefined)[] = [];
  return {
    brokers: () => (brokers ??= kafka()),
    kubeconfig: () => (kubeconfig ??= kubernetes()),
    s3: () => (variables ??= s3()),
    stop: () => Promise.all(started.map((each) => each.stop())),
  };
}
