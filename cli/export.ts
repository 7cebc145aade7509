import { Option } from "commander";
import type { ExportFormat } from "../loaders/graph/export.js";
import type { AddCommand } from "./context.js";

export const addExport: AddCommand = (program, context) => {
  program
    .command("export")
    .description("write the graph as tables with a graph.yaml, or as GEXF or GraphML")
    .argument("<dir>", "a new or empty directory")
    .addOption(
      new Option("--format <name>", "the format")
        .choices(["csv", "jsonl", "parquet", "gexf", "graphml"])
        .default("csv"),
    )
    .action(async (directory: string, { format }: { format: ExportFormat }) => {
      const { exportGraph } = await import("../loaders/graph/export.js");
      const file = await context.withGraph((graph) =>
        exportGraph(graph, directory, { format, progress: context.progress }),
      );
      context.print({ file }, [`Wrote ${file}`]);
    });
};
