import type { EmbedJob } from "../tasks/embed.js";
import { type AddCommand, wroteLine } from "./context.js";
import { withWorkers, workersOption } from "./workers.js";

export const addEmbed: AddCommand = (program, context) => {
  program
    .command("embed")
    .description("write each node's embedding, from a saved graph model")
    .argument("<name>", "the model; NAME@3 is its third version")
    .option("--out <file>", "the table to write", "embeddings.csv")
    .option(
      "--input <file>",
      "a table with a column id, or one id on each line (default: every node that no rule keeps out)",
    )
    .option("--node <type>", "the node type, for a model that embeds two (default: the target edge's source)")
    .addOption(workersOption())
    .action(async (name: string, { workers, ...job }: EmbedJob & { workers?: number }) => {
      const result = await withWorkers(context, workers, async (options) => {
        const { embedTable } = await import("../tasks/embed.js");
        return context.withGraph((graph) => embedTable(graph, name, job, options));
      });
      if (result)
        context.print(result, [
          wroteLine(result, `rows of ${result.width} numbers`),
          result.unknown > 0 && `${result.unknown} of the ids are not in the graph, and have no embedding.`,
          result.withheld > 0 && `The suppression list and the model's rules kept out ${result.withheld} more.`,
        ]);
    });
};
