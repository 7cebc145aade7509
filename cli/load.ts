import { Option } from "commander";
import { badInput } from "../core/errors.js";
import type { Replaced } from "../graph-store/generations/replace.js";
import type { LoadOptions } from "../tasks/reload.js";
import type { AddCommand } from "./context.js";
import { countLines, withThrottle } from "./replacing.js";
import { names } from "./values.js";
import { withWorkers, workersOption } from "./workers.js";

type Flags = LoadOptions & { rollback?: boolean; workers?: number };

export const addLoad: AddCommand = (program, context) => {
  withThrottle(program.command("load"))
    .description("replace the stored graph with the one that a graph.yaml, or a backup, describes")
    .argument("[graph.yaml]", "the description, or its directory (default: graph.yaml)")
    .option("--as-of <time>", "the time of the snapshot in the files; later updates are carried over")
    .option("--only <types>", "replace these node and edge types, and keep the rest", names)
    .option("--dry-run", "show how the counts would change")
    .option("--force", "go ahead even if the graph is over 20% smaller, or lacks what live models read")
    .addOption(new Option("--rollback", "return to the graph that the last load replaced").conflicts(["asOf", "only"]))
    .addOption(workersOption().conflicts("rollback"))
    .action(async (file: string | undefined, { rollback, workers, ...given }: Flags) => {
      if (rollback && file !== undefined) throw badInput("A rollback reads no file.", `Drop ${file}, or --rollback.`);
      const { store, models } = context.options;
      const result = await withWorkers(context, workers, async ({ team, progress }): Promise<Replaced> => {
        const { loadGraph, rollBack } = await import("../tasks/reload.js");
        const options = { ...given, store, models, progress };
        if (!rollback) return loadGraph(file ?? "graph.yaml", { ...options, team });
        if (team) throw badInput("One process rolls back.", "Run it without mpirun.");
        return rollBack(store, options);
      });
      if (result)
        context.print(result, [
          given.dryRun
            ? "Nothing was changed. The counts would be:"
            : `${rollback ? "Rolled back" : "Loaded into"} ${result.store}.`,
          ...countLines(result),
        ]);
    });
};
