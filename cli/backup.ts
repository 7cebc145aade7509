import type { AddCommand } from "./context.js";
import { countLines, withThrottle } from "./replacing.js";

export const addBackup: AddCommand = (program, context) => {
  withThrottle(program.command("backup"))
    .description("take a snapshot that `load` restores")
    .argument("<dir>", "a new or empty directory")
    .action(async (directory: string, options: { throttle?: number }) => {
      const { backUp } = await import("../loaders/graph/load.js");
      const result = await backUp(directory, { ...options, store: context.options.store, progress: context.progress });
      context.print(result, [`Wrote ${directory}. To restore it: graphkin load ${directory}`, ...countLines(result)]);
    });
};
