import { InvalidArgumentError } from "commander";
import type { ClusterOptions } from "../platform/kubernetes/cluster.js";
import type { SubmitOptions } from "../platform/kubernetes/plan.js";
import type { AddCommand } from "./context.js";
import { withClusterOptions } from "./jobs.js";
import { duration, wholeNumber } from "./values.js";

function cores(text: string): number {
  const [, amount, thousandths] = /^(\d+(?:\.\d+)?)(m?)$/.exec(text.trim()) ?? [];
  if (!amount) throw new InvalidArgumentError("Give a number of cores, such as 4, 0.5 or 500m.");
  return Number(amount) / (thousandths ? 1000 : 1);
}

export const addSubmit: AddCommand = (program, context) => {
  withClusterOptions(program.command("submit"))
    .description("run a job.yaml on Kubernetes")
    .argument("<job.yaml>", "the job; its paths start at the root of the volume claim")
    .option("--image <name>", "an image built from Graphkin's Dockerfile (default: graphkin:VERSION)")
    .option("--claim <name>", "the volume claim with the job's files, which also takes checkpoints (default: graphkin)")
    .option("--secret <name>", "the secret with passwords, and addresses that are not given here (default: graphkin)")
    .option("--workers <n>", "by all-reduce or, for a stream, through --params (default: 1)", wholeNumber(1, 1000))
    .option("--cpu <cores>", "for each worker (default: 2)", cores)
    .option("--gpus <n>", "for each worker (default: 1 with --device gpu or cuda)", wholeNumber(0))
    .option("--schedule <cron>", 'run it again and again, at times in UTC such as "0 3 * * *"')
    .option("--follow", "train until the job is cancelled, as `train --follow` does")
    .option("--interval <time>", "with --follow or a stream: how often to try a new version", duration)
    .option("--keep <n>", "with --follow or a stream: how many of its versions to keep", wholeNumber(2))
    .option("--dry-run", "print the manifests, and contact no cluster")
    .action(async (file: string, flags: SubmitOptions & ClusterOptions & { dryRun?: boolean }) => {
      // Where these two are left at their defaults, the secret decides.
      const [store, models] = (["store", "models"] as const).map((key) =>
        program.getOptionValueSource(key) === "default" ? undefined : context.options[key],
      );
      const { params, seed, memory } = context.options;
      const { planJob } = await import("../platform/kubernetes/plan.js");
      const plan = await planJob(file, { ...context.runtime, ...flags, store, models, params, seed, memory });
      if (plan.layout === "local")
        context.progress.notice(`A CronJob cannot start an MPIJob, so the ${plan.workers} workers share one pod.`);
      if (flags.dryRun) {
        const { manifestsOf } = await import("../platform/kubernetes/manifests.js");
        const { stringify } = await import("yaml");
        const manifests = manifestsOf(plan, flags.namespace);
        // kubectl reads YAML 1.1, in which a bare `no` or `on` is not text.
        const texts = manifests.map((each) =>
          stringify(each, { aliasDuplicateObjects: false, lineWidth: 0, version: "1.1" }),
        );
        return context.print(manifests, [texts.join("---\n").trimEnd()]);
      }
      const { Cluster } = await import("../platform/kubernetes/cluster.js");
      const { submitJob } = await import("../platform/kubernetes/submit.js");
      const result = await submitJob(await Cluster.open(flags), plan);
      for (const notice of result.notices) context.progress.notice(notice);
      const registry =
        plan.variables.GRAPHKIN_MODELS ??
        `GRAPHKIN_MODELS of the secret ${plan.secret}, or else .graphkin/models on the claim ${plan.claim}`;
      context.print(result, [
        `Made the ${result.kind} ${result.name} in the namespace ${result.namespace}.`,
        `Models go to: ${registry}`,
        `Watch it with \`graphkin jobs list\` and \`graphkin jobs logs ${plan.model}\`.`,
      ]);
    });
};
