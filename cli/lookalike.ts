import { Option } from "commander";
import { badInput } from "../core/errors.js";
import type { CampaignsResult } from "../jobs/campaigns.js";
import type { LookalikeJob, LookalikeResult } from "../jobs/lookalike.js";
import type { CheckpointOptions } from "../training/checkpoint.js";
import type { AddCommand, Context } from "./context.js";
import { exitCodeOf } from "./exit-code.js";
import { aligned } from "./terminal.js";
import { counts, names, wholeNumber } from "./values.js";
import { checkpointOptions, withWorkers, workersOption } from "./workers.js";

type Flags = Partial<LookalikeJob> & CheckpointOptions & { campaigns?: string; workers?: number };

function showOne(context: Context, result: LookalikeResult): void {
  const { seeds, control, saved } = result;
  // Whoever reads only JSON, or only the warnings, must still hear that the audience is not to be trusted.
  if (result.signal !== "found" && !process.stdout.isTTY) context.progress.notice(result.verdict);
  context.print(result, [
    `${seeds.matched} of ${seeds.given} seeds matched.`,
    result.verdict,
    `Audience: ${result.audience} (${result.rows} users)`,
    control && `Control group: ${control.file} (${control.rows} users)`,
    `Report: ${result.report}`,
    saved && `Model: ${saved.name}, version ${saved.version}`,
  ]);
}

async function showMany(context: Context, result: CampaignsResult): Promise<void> {
  const { SUMMARY_COLUMNS, summaryRow } = await import("../jobs/campaigns.js");
  context.print(result, [
    aligned([SUMMARY_COLUMNS, ...result.campaigns.map(summaryRow)]),
    `Summary: ${result.summary}`,
  ]);
  const codes = result.campaigns.flatMap(({ error }) => (error ? [exitCodeOf(error.code)] : []));
  if (codes.length > 0) process.exitCode = Math.min(...codes);
}

export const addLookalike: AddCommand = (program, context) => {
  const command = program
    .command("lookalike")
    .description("find the users who are most like some seed users")
    .option("--seeds <file>", "the seed users")
    .addOption(
      new Option("--campaigns <file>", "run many campaigns; the other options are their defaults").conflicts([
        "seeds",
        "name",
      ]),
    )
    .option("--top <n|all>", "the size of the audience (default: 1000)", (text) =>
      text === "all" ? text : wholeNumber(1)(text),
    )
    .option(
      "--out <path>",
      "the table to write (default: audience.csv); with --campaigns, a directory (default: audiences)",
    )
    .option("--where <condition>", "who may be chosen, such as 'age >= 18'")
    .option("--exclude <file>", "users who may not be chosen")
    .option("--negatives <file>", "users who are known not to respond")
    .option("--holdout <share>", "keep a stable control group out, such as 10%")
    .option("--match <key>", "find the listed users by a key, such as email, plain or SHA-256")
    .option("--columns <names>", "the columns to write, among id, score, rank and the keys", names)
    .addOption(new Option("--hash <name>", "hash the keys that are written").choices(["sha256"]))
    .option("--explain", "add what drove each user's score")
    .option("--name <name>", "save the model under this name")
    .option("--model <name>", "auto (the default), sage, gat, crossgat, dual, ppr, deepwalk, or your own .js file")
    .option("--node <type>", "the node type to score (default: user, or else the first)")
    .option("--edges <types>", "the edge types to use (default: all that lead to it)", names)
    .option("--weighted", "draw neighbours in proportion to their edges' weights")
    .option("--sample-where <condition>", "which users may be drawn as neighbours")
    .option("--fanout <counts>", "for a network: neighbours to draw at each hop (default: 25,10)", counts)
    .option("--hidden <n>", "for a network: its width (default: 64)", wholeNumber(1))
    .option("--heads <n>", "for GAT: attention heads (default: 4)", wholeNumber(1))
    .option("--aggregator <name>", "for GraphSAGE: mean (the default), sum, min, max or lstm")
    .option("--draw-negatives <how>", "for a network: random (the default), or low-scorers")
    .option("--batch <n>", "for a network: users in a step, over all workers (default: 384)", wholeNumber(3))
    .addOption(workersOption())
    .action(({ campaigns, workers, resume, orRestart, checkpoints, checkpointInterval, ...options }: Flags) => {
      const [job, resuming] = [
        { ...options, seed: context.options.seed },
        { resume, orRestart, checkpoints, checkpointInterval },
      ];
      if (campaigns !== undefined)
        return withWorkers(
          context,
          workers,
          async (shared) => {
            const { runCampaigns } = await import("../jobs/campaigns.js");
            return context.withGraph((graph) => runCampaigns(graph, campaigns, job, { ...shared, ...resuming }));
          },
          (result) => showMany(context, result),
        );
      const { seeds } = job;
      if (seeds === undefined)
        throw badInput("No seeds were given.", "Add --seeds seeds.csv, or --campaigns campaigns.yaml.");
      return withWorkers(
        context,
        workers,
        async (shared) => {
          const { runLookalike } = await import("../jobs/lookalike.js");
          return context.withGraph((graph) => runLookalike(graph, { ...job, seeds }, { ...shared, ...resuming }));
        },
        (result) => showOne(context, result),
      );
    });
  for (const option of checkpointOptions()) command.addOption(option);
};
