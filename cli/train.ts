import { badInput } from "../core/errors.js";
import type { TrainOptions } from "../jobs/train-options.js";
import type { AddCommand } from "./context.js";
import { duration, wholeNumber } from "./values.js";
import { runCopies } from "./workers.js";

export const addTrain: AddCommand = (program, context) => {
  program
    .command("train")
    .description("run a job.yaml, and save a model version with its report")
    .argument("<job.yaml>", "the job")
    .option("--follow", "go on learning from new edges or samples, from the live version, until SIGTERM")
    .option("--interval <time>", "with --follow or a stream: how often to try a new version (default: 10m)", duration)
    .option("--keep <n>", "with --follow or a stream: how many of its versions to keep (default: 10)", wholeNumber(2))
    .option("--resume", "go on from the last checkpoint, if there is one")
    .option("--checkpoints <dir>", "where checkpoints are kept (default: beside the models)")
    .option("--checkpoint-interval <time>", "how often to write one (default: 1m)", duration)
    .option("--workers <n>", "share the work among this many processes", wholeNumber(1, 256))
    .action(async (file: string, { workers = 1, ...flags }: TrainOptions & { workers?: number }) => {
      const { seed, params, store } = context.options;
      const options: TrainOptions = {
        ...context.job,
        ...flags,
        seed,
        params,
        onRound: (round) =>
          context.print(round, [
            `${round.version ? `Version ${round.version} is live.` : "The live version stays."} ${round.verdict}`,
          ]),
      };
      const { readJob, runJob } = await import("../jobs/train.js");
      const { task, settings } = await readJob(file);
      if ((await import("../jobs/stream.js")).isStreamJob(task, settings)) {
        if (workers > 1 && params === undefined)
          throw badInput("Workers that learn from a stream share a parameter store.", "Add --params redis://…");
        if (workers > 1) return runCopies(context, workers);
        options.signal = context.stopSignal();
      } else if (flags.follow) {
        const { followJob } = await import("../jobs/follow.js");
        return followJob(file, { ...options, store, signal: context.stopSignal() });
      } else if (flags.interval !== undefined || flags.keep !== undefined)
        throw badInput("--interval and --keep are for continuous training.", "Add --follow.");
      const result = await context.withAnyGraph((graph) => runJob(graph, file, options));
      context.print(result, [
        result.verdict,
        `Model: ${result.name}, version ${result.version}`,
        `Report: ${result.report}`,
      ]);
    });
};
