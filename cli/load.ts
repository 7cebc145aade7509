import type { AddCommand } from "./context.js";

const listed = (counts: Record<string, number>): string =>
  Object.entries(counts)
    .map(([name, count]) => `${count.toLocaleString("en")} ${name}`)
    .join(", ") || "none";

export const addLoad: AddCommand = (program, context) => {
  program
    .command("load")
    .description("replace the stored graph with the one that a graph.yaml describes")
    .argument("[graph.yaml]", "the description", "graph.yaml")
    .action(async (file: string) => {
      const { store } = context.options;
      const result = await (await import("../loaders/graph/load.js")).loadGraph(file, {
        store,
        progress: context.progress,
      });
      context.print(result, [
        `Loaded into ${store}.`,
        `Nodes: ${listed(result.nodes)}`,
        `Edges: ${listed(result.edges)}`,
      ]);
    });
};
