import { Option } from "commander";
import type { RecallJob } from "../tasks/recall/table.js";
import { type AddCommand, wroteLine } from "./context.js";
import { wholeNumber } from "./values.js";
import { withWorkers, workersOption } from "./workers.js";

export const addRecall: AddCommand = (program, context) => {
  program
    .command("recall")
    .description("put forward items for users, from a saved recall model")
    .argument("<name>", "the model; NAME@3 is its third version")
    .option("--users <file>", "the users to recommend to")
    .option("--items <file>", "find the items that are most like these instead")
    .addOption(
      new Option("--embeddings <side>", "write every user's or item's embedding instead").choices(["user", "item"]),
    )
    .option("--top <n>", "items for each (default: 20)", wholeNumber(1))
    .option("--where <condition>", "which items may be chosen")
    .option("--exclude <file>", "items that may not be chosen")
    .option("--channel <name>", "one channel alone, such as gnn, transitions or trending")
    .option("--out <file>", "the table to write", "recs.csv")
    .addOption(workersOption())
    .action(async (name: string, { workers, ...job }: RecallJob & { workers?: number }) => {
      const result = await withWorkers(context, workers, async (options) => {
        const { recallTable } = await import("../tasks/recall/table.js");
        (await import("../serving/garbage-collection.js")).tuneCollectorForBatches();
        return context.withGraph((graph) => recallTable(graph, name, job, options));
      });
      if (result) context.print(result, [wroteLine(result)]);
    });
};
