import type { Command } from "commander";
import type { Cluster, ClusterOptions } from "../platform/kubernetes/cluster.js";
import type { AddCommand } from "./context.js";
import { aligned } from "./terminal.js";
import { wholeNumber } from "./values.js";

export function withClusterOptions(command: Command): Command {
  return command
    .option("--kubeconfig <file>", "the cluster (default: KUBECONFIG, or else the account of this pod)")
    .option("--context <name>", "a context of the kubeconfig (default: its current one)")
    .option("-n, --namespace <name>", "the namespace (default: the context's)");
}

export const addJobs: AddCommand = (program, context) => {
  const jobs = withClusterOptions(program.command("jobs")).description(
    "list and cancel jobs on Kubernetes, and show their logs",
  );
  const open = async (): Promise<Cluster> =>
    (await import("../platform/kubernetes/cluster.js")).Cluster.open(jobs.opts<ClusterOptions>());
  jobs
    .command("list", { isDefault: true })
    .description("each job's state, and why it waits or has failed")
    .action(async () => {
      const cluster = await open();
      const all = await (await import("../platform/kubernetes/status.js")).listJobs(cluster);
      const rows = all.map((job) => [
        job.name,
        job.kind,
        job.state,
        job.workers,
        job.created,
        job.reason ?? job.schedule ?? "",
      ]);
      context.print(all, [
        all.length > 0
          ? aligned([["Job", "Kind", "State", "Workers", "Created", "Note"], ...rows])
          : `There are no jobs in the namespace ${cluster.namespace}.`,
      ]);
    });
  jobs
    .command("logs")
    .description("what a job's pods have printed")
    .argument("<name>", "the job, or its model")
    .option("--tail <n>", "only each pod's last lines", wholeNumber(1))
    .option("-f, --follow", "go on until the pods end")
    .action(async (name: string, options: { tail?: number; follow?: boolean }) => {
      const { jobLogs } = await import("../platform/kubernetes/logs.js");
      for await (const each of jobLogs(await open(), name, options)) context.print(each, [`${each.pod}  ${each.line}`]);
    });
  jobs
    .command("cancel")
    .description("stop a job or a schedule, and remove its objects")
    .argument("<name>", "the job, or its model")
    .action(async (name: string) => {
      const job = await (await import("../platform/kubernetes/cancel.js")).cancelJob(await open(), name);
      context.print({ cancelled: job.name }, [`Removed the ${job.kind} ${job.name}.`]);
    });
  jobs
    .command("await-ranks", { hidden: true })
    .description("in an all-reduce job's launcher: have evicted workers replaced, and wait for them all")
    .argument("<name>", "the job")
    .argument("<workers>", "how many it has", wholeNumber(1))
    .action(async (name: string, workers: number) =>
      (await import("../platform/kubernetes/ranks.js")).awaitRanks(await open(), name, workers),
    );
  jobs
    .command("quota")
    .description("the namespace's limits, and how much of each is in use")
    .action(async () => {
      const cluster = await open();
      const { formatAmount, readQuota } = await import("../platform/kubernetes/quota.js");
      const lines = await readQuota(cluster);
      const rows = lines.map(({ quota, resource, used, hard }) => [
        quota,
        resource,
        formatAmount(resource, used),
        formatAmount(resource, hard),
      ]);
      context.print(lines, [
        lines.length > 0
          ? aligned([["Quota", "Resource", "Used", "Limit"], ...rows])
          : `The namespace ${cluster.namespace} has no quota.`,
      ]);
    });
};
