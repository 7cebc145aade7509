import type { V1PersistentVolumeClaim, V1Secret } from "@kubernetes/client-node";
import { closingOnFailure } from "../../core/closing.js";
import { option, perSurface } from "../../core/controls.js";
import { badInput, hasCode } from "../../core/errors.js";
import { removeJob } from "./cancel.js";
import type { Cluster } from "./cluster.js";
import { manifestsOf } from "./manifests.js";
import { JOB_LABEL, MPI_JOB } from "./names.js";
import type { Plan } from "./plan.js";
import { checkQuota } from "./quota.js";
import { listJobs } from "./status.js";

export interface Submitted {
  name: string;
  kind: string;
  namespace: string;
  notices: string[];
}

async function checkClaim(cluster: Cluster, { claim, workers, layout }: Plan): Promise<void> {
  const found = await cluster.read<V1PersistentVolumeClaim>({ apiVersion: "v1", kind: "PersistentVolumeClaim" }, claim);
  if (!found)
    throw badInput(
      `The namespace ${cluster.namespace} has no volume claim ${claim}, for the job's files and checkpoints.`,
      `Make it, as deploy/jobs.yaml does, or name another with ${option("claim")}.`,
    );
  const isShared = workers > 1 && layout !== "local";
  if (!found.spec?.accessModes?.some((mode) => mode.startsWith(isShared ? "ReadWriteMany" : "ReadWrite")))
    throw badInput(
      `The volume claim ${claim} cannot be written by ${isShared ? "pods on several nodes" : "a pod"}.`,
      `Name a ReadWriteMany claim with ${option("claim")}.`,
    );
}

async function checkSecret(cluster: Cluster, { secret, secretKeys }: Plan): Promise<void> {
  if (!secretKeys) return;
  let found: V1Secret | undefined;
  try {
    found = await cluster.read<V1Secret>({ apiVersion: "v1", kind: "Secret" }, secret);
  } catch (error) {
    // Submitting needs no right to read secrets. A pod that lacks a key then waits, and `jobs list` says why.
    if (hasCode(error, "forbidden")) return;
    throw error;
  }
  const missing = secretKeys.filter((key) => found?.data?.[key] === undefined);
  if (found && missing.length === 0) return;
  throw badInput(
    `The namespace ${cluster.namespace} has no secret ${secret}${missing.length > 0 ? ` with ${missing.join(" and ")}` : ""}.`,
    missing.includes("GRAPHKIN_STORE")
      ? `Workers need a store on Redis: add it there, or give ${option("store")} a redis:// URL.`
      : `Passwords reach pods only from a secret: make it, or name another with ${option("secret")}.`,
  );
}

/** Makes all of a job's objects, or none. It replaces a job of the same model that has ended. */
export async function submitJob(cluster: Cluster, plan: Plan): Promise<Submitted> {
  if (plan.layout === "mpi" && !(await cluster.listIfKnown(MPI_JOB, JOB_LABEL)))
    throw badInput(
      `All-reduce runs as an MPIJob (${MPI_JOB.apiVersion}), which this cluster does not know.`,
      "Install Kubeflow's MPI Operator, or use one worker.",
    );
  await checkClaim(cluster, plan);
  await checkSecret(cluster, plan);
  const earlier = (await listJobs(cluster)).find(({ name }) => name === plan.name);
  if (earlier && earlier.state !== "succeeded" && earlier.state !== "failed")
    throw badInput(
      `The model ${plan.model} already has the job ${plan.name}, which is ${earlier.state}.`,
      perSurface({
        cli: `Wait for it, or run \`graphkin jobs cancel ${plan.name}\`.`,
        other: "Wait for it, or call `cancelJob`.",
      }),
    );
  const notices = await checkQuota(cluster, plan);
  if (earlier) await removeJob(cluster, earlier);

  const [workload, ...others] = manifestsOf(plan);
  // The workload could start on another's ConfigMap of the same name.
  for (const manifest of others) await cluster.create(manifest, { dryRun: true });
  const { apiVersion, kind, metadata } = await cluster.create(workload);
  // They go when the workload does, whoever removes it.
  const ownerReferences = [{ apiVersion, kind, name: plan.name, uid: metadata.uid ?? "" }];
  await closingOnFailure({ close: () => cluster.remove(workload, plan.name) }, async () => {
    for (const manifest of others)
      await cluster.create({ ...manifest, metadata: { ...manifest.metadata, ownerReferences } });
  });
  return { name: plan.name, kind, namespace: cluster.namespace, notices };
}
