import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { request as httpsRequest } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { KubeConfig } from "@kubernetes/client-node";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { hasKubernetes, startKubernetes } from "../../../bench/services/kubernetes.js";
import { hasRedis, startRedis } from "../../../bench/services/redis.js";
import { until } from "../../../bench/services/server.js";
import { cancelJob } from "../../../platform/kubernetes/cancel.js";
import { Cluster } from "../../../platform/kubernetes/cluster.js";
import { jobLogs } from "../../../platform/kubernetes/logs.js";
import { planJob } from "../../../platform/kubernetes/plan.js";
import { readQuota } from "../../../platform/kubernetes/quota.js";
import { awaitRanks } from "../../../platform/kubernetes/ranks.js";
import { findJob, listJobs, podsOf } from "../../../platform/kubernetes/status.js";
import { submitJob } from "../../../platform/kubernetes/submit.js";
import { RedisConnection } from "../../../storage/redis/connection.js";
import { ParameterSpace } from "../../../storage/redis/parameter-space.js";
import { Registry } from "../../../training/registry/registry.js";
import { CLI, csv, failure, folder } from "../../fixtures.js";
import { serving } from "../../services.js";
import { tableOf } from "../../tasks/rank/fixtures.js";
import { log } from "../../tasks/rank/stream-fixtures.js";
import { startNode } from "./node.js";

const planes = serving("Kubernetes", hasKubernetes(), startKubernetes);
const redis = serving("Redis", hasRedis(), (root) => startRedis(root, { settings: ["requirepass hunter2"] }));
const CTR = { task: "rank", name: "ctr", samples: "train.csv", model: "lr", rounds: 2 };
const SAMPLES = csv(
  "x,label",
  ...Array.from({ length: 400 }, (_, at) => [at % 10, Number(at % 10 > 4 || at % 7 === 0)]),
);
const manifestsIn = (path) =>
  parseAllDocuments(readFileSync(new URL(path, import.meta.url), "utf8")).map((each) => each.toJS());
let node;

/** A request as the administrator, in which an unknown field is an error. */
async function request(method, path, body = undefined) {
  const config = new KubeConfig();
  config.loadFromFile(planes[0].admin);
  const options = {
    method,
    headers: { "content-type": `application/${method === "PATCH" ? "merge-patch+" : ""}json` },
  };
  await config.applyToHTTPSOptions(options);
  const url = `${config.getCurrentCluster().server}${path}${path.includes("?") ? "&" : "?"}fieldValidation=Strict`;
  const [response] = await once(httpsRequest(url, options).end(JSON.stringify(body)), "response");
  const reply = await text(response);
  if (response.statusCode >= 300) throw new Error(reply);
  return JSON.parse(reply);
}

const pathOf = (namespace, { apiVersion, kind }) =>
  `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}/namespaces/${namespace}/${kind.toLowerCase()}s`;
const make = (namespace, manifest, query = "") =>
  request("POST", pathOf(namespace, { apiVersion: "v1", ...manifest }) + query, manifest);

/** A namespace that admits only restricted pods, set up from deploy/jobs.yaml, as a user who has only its role. */
async function namespaceNamed(namespace) {
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await request("POST", "/api/v1/namespaces", { metadata: { name: namespace, labels } });
  for (const file of ["jobs.yaml", "shared-claim.yaml"])
    for (const manifest of manifestsIn(`../../../deploy/${file}`)) await make(namespace, manifest);
  await make(namespace, {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "RoleBinding",
    metadata: { name: "user" },
    roleRef: { kind: "Role", name: "graphkin-jobs" },
    subjects: [{ kind: "User", name: "user" }],
  });
  await until("the account", () => request("GET", `/api/v1/namespaces/${namespace}/serviceaccounts/default`));
  const cluster = await Cluster.open({ kubeconfig: planes[0].user, namespace });
  await until("the role", () => listJobs(cluster));
  return cluster;
}

const asAdmin = ({ namespace }) => Cluster.open({ kubeconfig: planes[0].user, context: "admin", namespace });
const submit = async (cluster, job, options = {}) =>
  submitJob(cluster, await planJob(join(folder({ "job.yaml": job }), "job.yaml"), options));
const pods = (cluster, count) =>
  until(`${count} pods`, async () => {
    const all = await podsOf(cluster);
    return all.length === count && all;
  });
const reaching = (cluster, name, check) =>
  until(`${check}`, async () => {
    const job = await findJob(cluster, name);
    return check(job) && job;
  });

async function leftIn({ namespace }) {
  const kinds = [
    ["v1", "Pod"],
    ["v1", "Service"],
    ["v1", "ConfigMap"],
    ["batch/v1", "Job"],
    ["batch/v1", "CronJob"],
  ];
  const lists = kinds.map(([apiVersion, kind]) => request("GET", pathOf(namespace, { apiVersion, kind })));
  return (await Promise.all(lists)).flatMap(({ kind, items }) => items.map(() => kind.replace(/List$/, "")));
}

// The node answers for logs from this process, which must not block meanwhile.
const graphkin = (cwd, args, env = { KUBECONFIG: planes[0].user }) =>
  new Promise((resolve) =>
    execFile(process.execPath, [CLI, ...args], { cwd, env }, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    ),
  );

beforeAll(async () => {
  if (hasKubernetes()) node = await startNode(request);
});
afterAll(() => node?.stop());

test("a submitted job's pod trains a model onto the claim, and `jobs` follows it to its removal", async () => {
  const cluster = await namespaceNamed("main");
  const here = folder({ "job.yaml": CTR });
  const claim = folder({ "train.csv": SAMPLES, ".graphkin/checkpoints/ctr.checkpoint": "left by another run" });
  const run = (...args) => graphkin(here, [...args, "-n", "main"]);
  expect((await run("submit", "job.yaml", "--cpu", "500m")).stdout).toContain(
    "Made the Job train-ctr in the namespace main.",
  );
  const [pod] = await pods(cluster, 1);
  expect((await failure(submit(cluster, CTR))).message).toMatch(/already has the job train-ctr, which is waiting/);
  expect((await failure(jobLogs(cluster, "ctr").next())).message).toMatch(/no pod that has started/);

  const { ended } = await node.start(pod, { claim });
  const logs = run("jobs", "logs", "ctr", "--follow");
  expect(await ended).toMatchObject({ exitCode: 0 });
  expect((await logs).stdout).toContain(`${pod.metadata.name}  Model: ctr, version 1`);
  expect(existsSync(join(claim, ".graphkin/models/ctr"))).toBe(true);
  expect((await jobLogs(cluster, "ctr", { tail: 1 }).next()).value.line).toMatch(/^Report: /);
  await reaching(cluster, "ctr", ({ state }) => state === "succeeded");
  expect((await run("jobs")).stdout).toMatch(/train-ctr +Job +succeeded +1 /);

  await submit(cluster, { ...CTR, samples: "missing.csv" });
  await (await node.start((await pods(cluster, 1))[0], { claim })).ended;
  expect((await reaching(cluster, "ctr", ({ state }) => state === "failed")).reason).toContain("missing.csv");
  expect(await podsOf(cluster)).toHaveLength(1);
  expect((await run("jobs", "cancel", "ctr")).stdout).toBe("Removed the Job train-ctr.\n");
  expect(await leftIn(cluster)).toEqual([]);
  expect((await failure(cancelJob(cluster, "ctr"))).code).toBe("not-found");
});

test("--dry-run needs no cluster, shows no password, and prints what the server takes", async () => {
  const here = folder({ "job.yaml": CTR });
  const flags = ["--store", "redis://:hunter2@redis", "--schedule", "0 3 * * *", "--gpus", "1"];
  const [dry, lost] = await Promise.all([
    graphkin(here, ["submit", "job.yaml", "--dry-run", ...flags], {}),
    graphkin(here, ["jobs", "list"], {}),
  ]);
  expect(dry.stdout + dry.stderr).not.toContain("hunter2");
  const manifests = parseAllDocuments(dry.stdout, { version: "1.1" }).map((each) => each.toJS());
  expect(manifests.map(({ kind }) => kind)).toEqual(["CronJob", "ConfigMap", "Service"]);
  for (const manifest of [...manifests, ...manifestsIn("../../../deploy/kubernetes.yaml")])
    expect((await make("default", manifest, "?dryRun=All")).kind).toBe(manifest.kind);
  expect(lost).toMatchObject({ status: 2, stderr: expect.stringContaining("No cluster is named") });
});

test("a job past the quota is refused, and one that must wait says why", async () => {
  const cluster = await namespaceNamed("quota");
  const hard = { "requests.cpu": "2500m", "limits.memory": "10G", "requests.nvidia.com/gpu": "0" };
  await make("quota", { kind: "ResourceQuota", metadata: { name: "team" }, spec: { hard } });
  await make("quota", {
    kind: "ResourceQuota",
    metadata: { name: "other" },
    spec: { hard: { pods: "0" }, scopes: ["BestEffort"] },
  });
  expect((await failure(submit(cluster, CTR, { cpu: 3 }))).message).toMatch(
    /needs 3 of requests.cpu, and the quota team allows 2.5/,
  );
  expect((await failure(submit(cluster, CTR, { gpus: 1 }))).message).toMatch(/needs 1 of requests.nvidia.com\/gpu/);
  expect(await leftIn(cluster)).toEqual([]);

  await until(
    "the quota",
    async () => (await request("GET", "/api/v1/namespaces/quota/resourcequotas/team")).status.used,
  );
  expect((await submit(cluster, CTR)).notices).toEqual([]);
  await pods(cluster, 1);
  expect(await readQuota(cluster)).toEqual([
    { quota: "team", resource: "limits.memory", used: 2 ** 32, hard: 1e10 },
    { quota: "team", resource: "requests.cpu", used: 2, hard: 2.5 },
    { quota: "team", resource: "requests.nvidia.com/gpu", used: 0, hard: 0 },
  ]);
  expect((await submit(cluster, { ...CTR, name: "Late.v2" })).notices).toEqual([
    expect.stringContaining("has 0.5 free of 2.5"),
  ]);
  const waiting = await reaching(cluster, "Late.v2", ({ reason }) => reason);
  expect(waiting).toMatchObject({ state: "waiting", reason: expect.stringContaining("exceeded quota") });
});

test("a job that lacks its claim, its secret or a right, or that the server refuses, makes nothing", async () => {
  const cluster = await namespaceNamed("refusals");
  const admin = await asAdmin(cluster);
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  await make("refusals", { kind: "PersistentVolumeClaim", metadata: { name: "disk" }, spec });
  const refusal = async (...args) => (await failure(submit(...args))).message;
  expect(await refusal(cluster, CTR, { claim: "none" })).toMatch(/has no volume claim none/);
  expect(await refusal(admin, CTR, { models: "redis://:hunter2@redis" })).toMatch(
    /no secret graphkin with GRAPHKIN_REDIS_PASSWORD/,
  );
  expect(await refusal(cluster, CTR, { schedule: "61 * * * *" })).toMatch(/Kubernetes refused: .*spec.schedule/);
  expect(await refusal(cluster, CTR, { workers: 2 })).toMatch(/Install Kubeflow's MPI Operator/);
  expect(await refusal(await Cluster.open({ kubeconfig: planes[0].user }), CTR)).toMatch(/forbidden.*graphkin-jobs/);
  await make("refusals", { kind: "ResourceQuota", metadata: { name: "team" }, spec: { hard: { services: "0" } } });
  expect(await refusal(cluster, CTR, { claim: "disk" })).toMatch(/quota/);
  expect(await leftIn(cluster)).toEqual([]);
});

test("a schedule is listed once, and its runs go with it", async () => {
  const cluster = await namespaceNamed("nightly");
  await submit(cluster, { ...CTR, name: "n".repeat(100) }, { schedule: "0 3 1 1 *" });
  const [{ name, state }] = await listJobs(cluster);
  expect(state).toBe("scheduled");
  // A run is overdue once the last one is over a year ago.
  await request("PATCH", `/apis/batch/v1/namespaces/nightly/cronjobs/${name}/status`, {
    status: { lastScheduleTime: new Date(Date.now() - 367 * 864e5) },
  });
  await pods(cluster, 1);
  expect(await listJobs(cluster)).toMatchObject([{ kind: "CronJob", state: "waiting", schedule: "0 3 1 1 *" }]);
  await cancelJob(cluster, name);
  expect(await leftIn(cluster)).toEqual([]);
});

test("a stream's pods share its files through Redis, whose password they get from the secret alone", async () => {
  const cluster = await namespaceNamed("stream");
  await make("stream", {
    kind: "Secret",
    metadata: { name: "graphkin" },
    stringData: { GRAPHKIN_REDIS_PASSWORD: "hunter2" },
  });
  const address = "redis://:hunter2@redis:6379";
  await submit(
    cluster,
    { task: "rank", name: "ctr", stream: true, samples: "day-*.csv" },
    { workers: 2, params: address, models: address, claim: "graphkin-shared" },
  );
  const both = await pods(cluster, 2);
  expect(JSON.stringify(both)).not.toContain("hunter2");
  const claim = folder(Object.fromEntries([1, 2, 3].map((seed) => [`day-${seed}.csv`, tableOf(log(2000, { seed }))])));
  const hosts = { "redis:6379": `127.0.0.1:${redis[0].port}` };
  const runs = await Promise.all(both.map((pod) => node.start(pod, { claim, hosts })));
  for (const { exitCode, log } of await Promise.all(runs.map(({ ended }) => ended))) expect(exitCode, log).toBe(0);
  const local = `redis://:hunter2@${hosts["redis:6379"]}`;
  expect((await Registry.use(local, (registry) => registry.summary("ctr"))).live).toBeGreaterThan(0);
  const connection = await RedisConnection.connect(local);
  const learned = await new ParameterSpace(connection, "ctr").tables
    .get("meta", "clock")
    .then(([clock = 0]) => clock)
    .finally(() => connection.close());
  expect(learned).toBe("6000");
  await reaching(cluster, "ctr", ({ state }) => state === "succeeded");
});

test("an all-reduce is an MPIJob, whose launcher's command trains one version on two ranks", async () => {
  const cluster = await namespaceNamed("mpi");
  const definition = parse(readFileSync(new URL("mpi-job-crd.yaml", import.meta.url), "utf8"));
  await request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition);
  const mpiJobs = "/apis/kubeflow.org/v2beta1/namespaces/mpi/mpijobs";
  await until("the definition", () => request("GET", mpiJobs));
  expect((await failure(submit(cluster, CTR, { workers: 2 }))).message).toMatch(/ReadWriteMany/);
  await submit(cluster, CTR, { workers: 2, cpu: 1, claim: "graphkin-shared" });
  expect(await listJobs(cluster)).toMatchObject([{ kind: "MPIJob", state: "waiting", workers: 2 }]);

  const { Launcher, Worker } = (await request("GET", `${mpiJobs}/train-ctr`)).spec.mpiReplicaSpecs;
  for (const { template } of [Launcher, Worker])
    await make("mpi", { kind: "Pod", metadata: { name: "trial" }, spec: template.spec }, "?dryRun=All");
  const claim = folder({ "train.csv": SAMPLES });
  // With no operator there is no host file, so the ranks start here.
  const env = {
    OMPI_ALLOW_RUN_AS_ROOT: "1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1",
    OMPI_MCA_rmaps_base_oversubscribe: "1",
  };
  const run = await node.execute("mpi", Launcher.template.spec, { claim, env });
  expect(await run.ended, run.log).toBe(0);
  expect(run.log.match(/Model: ctr, version \d/g)).toEqual(["Model: ctr, version 1"]);

  // What the operator does at an eviction, by its source: it marks the job as failed, and makes only a missing pod again.
  const podAt = (name) => `/api/v1/namespaces/mpi/pods/${name}`;
  const makePod = async (name, { template }, status) => {
    await make("mpi", { kind: "Pod", metadata: { name, ...template.metadata }, spec: template.spec });
    await request("PATCH", `${podAt(name)}/status`, { status });
  };
  const ready = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
  await makePod("rank-0", Worker, ready);
  await makePod("rank-1", Worker, { phase: "Failed", reason: "Evicted" });
  const evicted = { type: "Failed", status: "True", reason: "MPIJobEvicted" };
  await request("PATCH", `${mpiJobs}/train-ctr`, { status: { conditions: [evicted] } });
  expect((await findJob(cluster, "ctr")).state).toBe("running");
  const { serviceAccountName, initContainers } = Launcher.template.spec;
  const { status } = await request("POST", `/api/v1/namespaces/mpi/serviceaccounts/${serviceAccountName}/token`, {
    spec: {},
  });
  const config = {
    ...JSON.parse(readFileSync(planes[0].user, "utf8")),
    users: [{ name: "user", user: { token: status.token } }],
  };
  const step = graphkin(claim, [...initContainers[0].command.slice(1), "-n", "mpi"], {
    KUBECONFIG: join(folder({ config }), "config"),
  });
  expect((await pods(cluster, 1))[0].metadata.name).toBe("rank-0");
  await makePod("rank-1", Worker, ready);
  expect(await step).toMatchObject({ status: 0, stderr: "" });
  const terminated = { exitCode: 2, message: "error: It was refused.\nmpirun has more to say." };
  await makePod("launcher", Launcher, {
    phase: "Failed",
    containerStatuses: [{ name: "train", state: { terminated } }],
  });
  expect((await failure(awaitRanks(cluster, "train-ctr", 2))).message).toMatch(/would not mend. It was refused.$/);
  for (const name of ["rank-0", "rank-1", "launcher"]) await request("DELETE", podAt(name));

  await request("PATCH", `${mpiJobs}/train-ctr`, { status: { conditions: [{ type: "Succeeded", status: "True" }] } });
  expect((await cancelJob(cluster, "ctr")).state).toBe("succeeded");
  expect([await listJobs(cluster), await leftIn(cluster)]).toEqual([[], []]);
});
