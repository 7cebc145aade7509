import { Option } from "commander";
import { badInput } from "../core/errors.js";
import type { CampaignsResult } from "../tasks/lookalike/campaigns.js";
import type { LookalikeJob } from "../tasks/lookalike/job.js";
import type { CheckpointOptions } from "../training/checkpoint.js";
import { audienceOptions, once, showAudience } from "./audience-options.js";
import type { AddCommand, Context } from "./context.js";
import { exitCodeOf } from "./exit-code.js";
import { aligned } from "./terminal.js";
import { counts, names, wholeNumber } from "./values.js";
import { checkpointOptions, withWorkers, workersOption } from "./workers.js";

type Flags = Partial<LookalikeJob> & CheckpointOptions & { campaigns?: string; workers?: number };

async function showMany(context: Context, result: CampaignsResult): Promise<void> {
  const { SUMMARY_COLUMNS, summaryRow } = await import("../tasks/lookalike/campaigns.js");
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
    .option(
      "--out <path>",
      "the table to write (default: audience.csv); with --campaigns, a directory (default: audiences)",
    );
  for (const option of audienceOptions("1000")) command.addOption(option);
  command
    .option("--negatives <file>", "users who are known not to respond", once)
    .option("--value <column>", "let seeds count by this column of their file, or by this attribute")
    .option("--match <key>", "find the seeds by this key alone, such as email (default: by every id and key)")
    .option("--name <name>", "save the model under this name")
    .option(
      "--model <name>",
      "auto (the default), sage, gat, crossgat, rgcn, hgt, dual, ppr, deepwalk, or your own .js file",
    )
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
    .option("--rounds <n>", "for a network: the most epochs", wholeNumber(1))
    .option("--patience <n>", "for a network: epochs without a gain before it stops (default: 6)", wholeNumber(1))
    .option("--rate <rate>", "for a network: the learning rate (default: 0.005)", Number)
    .option("--weight-decay <decay>", "for a network: AdamW's weight decay (default: 8)", Number)
    .addOption(workersOption())
    .action(async ({ campaigns, workers, resume, orRestart, checkpoints, checkpointInterval, ...options }: Flags) => {
      const job = { ...options, seed: context.options.seed };
      const resuming = { resume, orRestart, checkpoints, checkpointInterval };
      if (campaigns !== undefined) {
        const result = await withWorkers(context, workers, async (shared) => {
          const { runCampaigns } = await import("../tasks/lookalike/campaigns.js");
          (await import("../serving/garbage-collection.js")).tuneCollectorForBatches();
          return context.withGraph((graph) => runCampaigns(graph, campaigns, job, { ...shared, ...resuming }));
        });
        return result && showMany(context, result);
      }
      const { seeds } = job;
      if (seeds === undefined)
        throw badInput("No seeds were given.", "Add --seeds seeds.csv, or --campaigns campaigns.yaml.");
      const result = await withWorkers(context, workers, async (shared) => {
        const { runLookalike } = await import("../tasks/lookalike/job.js");
        return context.withGraph((graph) => runLookalike(graph, { ...job, seeds }, { ...shared, ...resuming }));
      });
      if (result) showAudience(context, result);
    });
  for (const option of checkpointOptions()) command.addOption(option);
};
