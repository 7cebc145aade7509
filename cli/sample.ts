import { Option } from "commander";
import type { SampleOptions } from "../graph-store/queries.js";
import type { AddCommand } from "./context.js";
import { counts, names } from "./values.js";

export const addSample: AddCommand = (program, context) => {
  program
    .command("sample")
    .description("draw a subgraph around a node")
    .argument("<node>", "such as user:42")
    .option("--path <types>", "edge types to walk in turn, such as friend,listen", names)
    .option("--fanout <counts>", "edges to draw for each node at each hop, such as 15,10 (default: 10)", counts)
    .addOption(
      new Option("--strategy <name>", "how edges are chosen (default: uniform)").choices([
        "uniform",
        "weighted",
        "top",
        "recent",
      ]),
    )
    .addOption(new Option("--weighted", "the same as --strategy weighted").implies({ strategy: "weighted" }))
    .option("--before <time>", "only edges strictly before this time")
    .option("--where <condition>", "only neighbours that meet this condition")
    .option("--exclude <file>", "edges that are never drawn: a table with the columns edge, src and dst")
    .action(async (node: string, { exclude, ...options }: Omit<SampleOptions, "exclude"> & { exclude?: string }) => {
      const { sampleSubgraph } = await import("../graph-store/queries.js");
      const edges =
        exclude === undefined ? undefined : await (await import("../loaders/edge-list.js")).readEdgeList(exclude);
      context.print(
        await context.withGraph((graph) =>
          sampleSubgraph(graph, node, { ...options, exclude: edges, seed: context.options.seed }),
        ),
      );
    });
};
