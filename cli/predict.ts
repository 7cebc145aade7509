import { type AddCommand, wroteLine } from "./context.js";
import { withWorkers, workersOption } from "./workers.js";

export const addPredict: AddCommand = (program, context) => {
  program
    .command("predict")
    .description("add a saved model's score or label to each row of a table")
    .argument("<name>", "the model; NAME@3 is its third version")
    .requiredOption(
      "--input <file>",
      "a table of samples; for nodes, a table with a column id, or one id on each line; for links, the columns src and dst",
    )
    .option("--out <file>", "the table to write; with {part} in its name, each worker writes a part", "predictions.csv")
    .addOption(workersOption())
    .action(async (name: string, { workers, ...files }: { input: string; out: string; workers?: number }) => {
      const result = await withWorkers(context, workers, async (options) => {
        const { predictTable } = await import("../tasks/predict.js");
        return context.withAnyGraph((graph) => predictTable(graph, name, files, options));
      });
      if (result) context.print(result, [wroteLine(result)]);
    });
};
