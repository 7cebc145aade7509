import { Option } from "commander";
import { replaceFile } from "../core/atomic-file.js";
import { FORMATS } from "../core/estimate.js";
import { giveWay } from "../core/thread.js";
import type { AttachJob } from "../tasks/lookalike/audience/attach-rules.js";
import { splitReference } from "../training/registry/names.js";
import type { ChangeOptions, ModelSummary, Registry } from "../training/registry/registry.js";
import type { ShadowResults } from "../training/registry/shadows.js";
import { ruleOptions } from "./audience-options.js";
import type { AddCommand } from "./context.js";
import { aligned } from "./terminal.js";
import { percentage, wholeNumber } from "./values.js";

const STOPPED = "even if it breaks the scenes of servers that have stopped";

const expectOption = (): Option =>
  new Option("--expect <n>", "change nothing unless this version is live now (0 for none)").argParser(wholeNumber(0));

function shadowLines(name: string, results: ShadowResults): (string | undefined)[] {
  const { version, share, started, requests, errors, skipped, last_error: lastError, latency, agreement } = results;
  const times = ({ p50, p99 }: ShadowResults["latency"]["live"]): string => `${p50 ?? "-"} ms, p99 ${p99 ?? "-"} ms`;
  const rows = [
    ["Requests", `${requests}, and ${skipped} left out under load`],
    ["Errors", errors],
    ["Median latency", times(latency.shadow)],
    ["That of the live version", times(latency.live)],
    ...agreement.map(({ name, title, value }) => [
      title,
      FORMATS[name === "difference" ? "amount" : "share"].format(value),
    ]),
  ];
  return [
    `Version ${version} of ${name} has shadowed ${FORMATS.share.format(share)} of requests since ${started}.`,
    requests > 0 ? aligned(rows) : "No server has repeated one yet.",
    lastError && `The latest error: ${lastError}`,
  ];
}

export const addModels: AddCommand = (program, context) => {
  const models = program.command("models").description("list, show, promote, roll back and remove saved models");
  const using = async <T>(work: (registry: Registry) => Promise<T>): Promise<T> =>
    (await import("../training/registry/registry.js")).Registry.use(context.options.models, work);
  const changeLive = async (change: (registry: Registry) => Promise<ModelSummary>): Promise<void> => {
    // It checks all of a version's files, often on a machine that is serving.
    giveWay();
    const summary = await using(change);
    context.print(summary, [`Version ${summary.live} of ${summary.name} is live.`]);
  };
  models
    .command("list", { isDefault: true })
    .description("each model's live version, and its others")
    .action(async () => {
      const all = await using((registry) => registry.list());
      const rows = all.map(({ name, live, versions }) => [
        name,
        live ?? "none",
        `${versions.length > 10 ? "..., " : ""}${versions.slice(-10).join(", ")}`,
      ]);
      context.print(all, [all.length > 0 ? aligned([["Model", "Live", "Versions"], ...rows]) : "There are no models."]);
    });
  models
    .command("show")
    .description("a version's job and metrics")
    .argument("<name>", "the model; NAME@3 is its third version")
    .option("--report <file>", "also write its report there")
    .action(async (reference: string, options: { report?: string }) => {
      const { manifest, report } = await using((registry) => registry.describe(reference));
      const review = (await using((registry) => registry.reviews.of(manifest.name)))[manifest.version];
      if (options.report !== undefined) await replaceFile(options.report, report);
      const { name, version, task, created, job, metrics } = manifest;
      const { verdict } = (await import("../tasks/tasks.js")).taskNamed(task);
      context.print({ name, version, task, created, job, metrics, review }, [
        `${name}, version ${version}: ${task}, trained ${created}`,
        `Job: ${JSON.stringify(job)}`,
        verdict({ evaluation: metrics }),
        review && `${review.isRefused ? "It was refused. " : ""}${review.text}`,
      ]);
    });
  models
    .command("promote")
    .description("make a version live, even one that the gate refused")
    .argument("<name>", "NAME@3; without a number, the latest")
    .argument("[version]", "the number, given apart")
    .addOption(expectOption())
    .option("--force", STOPPED)
    .action((name: string, version: string | undefined, options: ChangeOptions) =>
      changeLive((registry) => registry.promote(version ? `${name}@${version}` : name, options)),
    );
  models
    .command("rollback")
    .description("return to the version that was live before")
    .argument("<name>", "the model")
    .addOption(expectOption())
    .option("--force", STOPPED)
    .action((name: string, options: ChangeOptions) => changeLive((registry) => registry.rollback(name, options)));
  models
    .command("shadow")
    .description("have a version score a share of real requests behind the reply, or show how it has done")
    .argument("<name>", "NAME@3; without a number, the latest")
    .option("--share <percent>", "start, with this share of requests, such as 10%", percentage)
    .addOption(new Option("--stop", "end it").conflicts("share"))
    .action(async (reference: string, { share, stop }: { share?: number; stop?: boolean }) => {
      const { name } = splitReference(reference);
      const results = await using(async (registry) => {
        if (stop || share !== undefined) await registry.shadow(reference, share ?? 0);
        else await registry.resolve(reference);
        return registry.shadows.results(name);
      });
      context.print(results ?? {}, results ? shadowLines(name, results) : [`${name} has no shadow.`]);
    });
  const attach = models
    .command("attach")
    .description(
      "give a lookalike version that was saved without its rules the exclusions and control group that it had",
    )
    .argument("<name>", "the model; NAME@3 is its third version")
    .option("--none", "it had neither")
    .action(async (reference: string, job: AttachJob) => {
      const { attachRules } = await import("../tasks/lookalike/audience/attach-rules.js");
      const attached = await context.withGraph((graph) => attachRules(graph, reference, job, context.job));
      context.print(attached, [`Version ${attached.version} of ${attached.name} has its rules, and gives audiences.`]);
    });
  for (const option of ruleOptions()) attach.addOption(option);
  models
    .command("rm")
    .description("remove a version, or every version of a model")
    .argument("<name>", "NAME@3, or NAME")
    .argument("[version]", "the number, given apart")
    .addOption(expectOption())
    .option("--force", `even the live version, and ${STOPPED}`)
    .action(async (name: string, version: string | undefined, { force, expect }: ChangeOptions) => {
      const removed = await using((registry) => registry.remove(version ? `${name}@${version}` : name, force, expect));
      context.print({ removed }, [`Removed ${removed.length === 1 ? "version" : "versions"} ${removed.join(", ")}.`]);
    });
};
