import type { AddCommand } from "./context.js";

export const addCheck: AddCommand = (program, context) => {
  program
    .command("check")
    .description("verify heads against blocks, and each direction of an edge against the other")
    .option("--repair", "mend what is wrong")
    .action(async ({ repair }: { repair?: boolean }) => {
      const { checkStore } = await import("../graph-store/check/check.js");
      const result = await checkStore(context.options.store, { repair, progress: context.progress });
      const { faults, examples } = result;
      const found = `${faults} ${faults === 1 ? "fault" : "faults"}`;
      context.print(result, [
        ...examples,
        faults === 0
          ? "The store is sound."
          : repair
            ? `Repaired ${found}.`
            : `Found ${found}. Run \`graphkin check --repair\`.`,
      ]);
      if (faults > 0 && !repair) process.exitCode = 1;
    });
};
