import { badInput } from "../core/errors.js";
import type { AddCommand } from "./context.js";
import { duration, wholeNumber } from "./values.js";

export const addTrain: AddCommand = (program, context) => {
  program
    .command("train")
    .description("run a job.yaml, and save a model version with its report")
    .argument("<job.yaml>", "the job")
    .option("--follow", "go on learning from new edges, from the live version, until SIGTERM")
    .option("--interval <time>", "with --follow: how often to try a new version (default: 10m)", duration)
    .option("--keep <n>", "with --follow: how many of its versions to keep (default: 10)", wholeNumber(2))
    .action(async (file: string, { follow, ...following }: { follow?: boolean; interval?: number; keep?: number }) => {
      const options = { ...context.job, seed: context.options.seed };
      if (follow) {
        return (await import("../jobs/follow.js")).followJob(file, {
          ...options,
          ...following,
          store: context.options.store,
          signal: context.stopSignal(),
          onRound: (round) =>
            context.print(round, [
              `${round.version ? `Version ${round.version} is live.` : "The live version stays."} ${round.verdict}`,
            ]),
        });
      }
      if (Object.keys(following).length > 0)
        throw badInput("--interval and --keep are for continuous training.", "Add --follow.");
      const { runJob } = await import("../jobs/train.js");
      const result = await context.withAnyGraph((graph) => runJob(graph, file, options));
      context.print(result, [
        result.verdict,
        `Model: ${result.name}, version ${result.version}`,
        `Report: ${result.report}`,
      ]);
    });
};
