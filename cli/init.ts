import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { writeAtomically } from "../core/atomic-file.js";
import { badInput } from "../core/errors.js";
import type { AddCommand } from "./context.js";

export const addInit: AddCommand = (program, context) => {
  program
    .command("init")
    .description("look at tables, and write a graph.yaml to edit")
    .argument("<files...>", "tables of nodes and edges; quote a glob to make its files one table")
    .option("--out <file>", "where to write it", "graph.yaml")
    .option("--force", "replace that file if it exists")
    .action(async (files: string[], { out, force }: { out: string; force?: boolean }) => {
      if (existsSync(out) && !force)
        throw badInput(`${out} exists.`, "Add --force to replace it, or name another file with --out.");
      const yaml = await (await import("../loaders/graph/init.js")).guessGraphFile(files, out);
      await writeAtomically(out, (draft) => writeFile(draft, yaml));
      context.print({ file: out, yaml }, [yaml, `Wrote ${out}. Check it, then run: graphkin load ${out}`]);
    });
};
