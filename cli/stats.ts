import type { AddCommand } from "./context.js";

export const addStats: AddCommand = (program, context) => {
  program
    .command("stats")
    .description("count the nodes, edges and bytes of the stored graph")
    .action(async () => context.print(await context.withGraph((graph) => graph.stats())));
};
