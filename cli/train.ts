import type { AddCommand } from "./context.js";

export const addTrain: AddCommand = (program, context) => {
  program
    .command("train")
    .description("run a job.yaml, and save a model version with its report")
    .argument("<job.yaml>", "the job")
    .action(async (file: string) => {
      const { runJob } = await import("../jobs/train.js");
      const result = await context.withGraph((graph) =>
        runJob(graph, file, { ...context.job, seed: context.options.seed }),
      );
      context.print(result, [
        result.verdict,
        `Model: ${result.name}, version ${result.version}`,
        `Report: ${result.report}`,
      ]);
    });
};
