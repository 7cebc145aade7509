import { badInput } from "../core/errors.js";
import type { TeamOptions } from "../tasks/resuming.js";
import type { TrainOptions, TrainResult } from "../tasks/train-options.js";
import { launchedWorkers } from "../training/distributed/mpi.js";
import type { AddCommand, Context } from "./context.js";
import { duration, wholeNumber } from "./values.js";
import { checkpointOptions, endWithLauncher, runCopies, withWorkers, workersOption } from "./workers.js";

function show(context: Context, result: TrainResult): void {
  context.print(result, [
    result.verdict,
    result.review,
    `Model: ${result.name}, version ${result.version}`,
    `Report: ${result.report}`,
  ]);
}

async function isStream(file: string): Promise<boolean> {
  const { task, settings } = await (await import("../tasks/train.js")).readJob(file);
  return (await import("../tasks/rank/stream/job.js")).isStreamJob(task, settings);
}

/** A stream outlives the generation that it began on, and must not keep that on the disk. */
async function runStream(context: Context, file: string, options: TrainOptions): Promise<TrainResult> {
  const { runJob } = await import("../tasks/train.js");
  const graph = await (await import("../graph-store/graph.js")).openAnyGraph(context.options.store);
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closing ??= graph.close();
    return closing;
  };
  return runJob(graph, file, { ...options, onGraphLeft: close }).finally(close);
}

async function train(context: Context, file: string, workers: number, flags: TrainOptions): Promise<void> {
  const { seed, params, store } = context.options;
  const options: TrainOptions = {
    ...flags,
    seed,
    params,
    onRound: (round) =>
      context.print(round, [
        `${round.outcome === "promoted" ? `Version ${round.version} is live.` : "The live version stays."} ${round.verdict}`,
      ]),
  };
  // Before the modules load, so that an early SIGTERM also ends it cleanly.
  const following = flags.follow && workers === 1 ? context.stopSignal() : undefined;
  const isShared = workers > 1 || launchedWorkers() > 1;
  // Without a parameter store, the workers are MPI's, and they say whatever is wrong with the job.
  if ((!isShared || params !== undefined) && (await isStream(file))) {
    if (workers > 1) return runCopies(context, workers);
    endWithLauncher();
    const signal = following ?? context.stopSignal();
    return show(context, await runStream(context, file, { ...context.job, ...options, signal }));
  }
  if (flags.follow) {
    if (isShared)
      throw badInput(
        "--follow takes several workers only for a stream, with --params.",
        "Add that, or run one process.",
      );
    const { followJob } = await import("../tasks/follow.js");
    return followJob(file, { ...context.job, ...options, store, signal: following });
  }
  if (workers === 1 && (flags.interval !== undefined || flags.keep !== undefined))
    throw badInput("--interval and --keep are for continuous training.", "Add --follow.");
  const run = async (shared: TeamOptions): Promise<TrainResult> => {
    const { runJob } = await import("../tasks/train.js");
    return context.withAnyGraph((graph) => runJob(graph, file, { ...options, ...shared }));
  };
  const result = await withWorkers(context, workers, run, { takesSteps: true });
  if (result) show(context, result);
}

export const addTrain: AddCommand = (program, context) => {
  const command = program
    .command("train")
    .description("run a job.yaml, and save a model version with its report")
    .argument("<job.yaml>", "the job")
    .option("--follow", "go on learning from new edges or samples, from the live version, until SIGTERM")
    .option("--interval <time>", "with --follow or a stream: how often to try a new version (default: 10m)", duration)
    .option("--keep <n>", "with --follow or a stream: how many of its versions to keep (default: 10)", wholeNumber(2))
    .option("--no-gate", "make the version live even if it is clearly worse than the live one or the baseline")
    .addOption(workersOption())
    .action((file: string, { workers = 1, ...flags }: TrainOptions & { workers?: number }) =>
      train(context, file, workers, flags),
    );
  for (const option of checkpointOptions()) command.addOption(option);
};
