/** What the commands that write a whole graph share. */
import type { Command } from "commander";
import type { Replaced } from "../graph-store/generations/replace.js";
import { aligned } from "./terminal.js";
import { bytes } from "./values.js";

export const withThrottle = (command: Command): Command =>
  command.option("--throttle <size>", "the most to write in a second, such as 20MB", bytes);

const grouped = (count: number | undefined): string => count?.toLocaleString("en") ?? "none";

/** The counts, beside those from before where there were any. */
export function countLines({ before, ...after }: Replaced): string[] {
  const kinds = ["nodes", "edges"] as const;
  const listed = (counts: Record<string, number>): string =>
    Object.entries(counts)
      .map(([name, count]) => `${grouped(count)} ${name}`)
      .join(", ") || "none";
  if (!before) return [`Nodes: ${listed(after.nodes)}`, `Edges: ${listed(after.edges)}`];
  const rows = kinds.flatMap((kind) =>
    Object.keys({ ...after[kind], ...before[kind] }).map((name) => {
      const change = (after[kind][name] ?? 0) - (before[kind][name] ?? 0);
      return [
        `${name} ${kind}`,
        grouped(before[kind][name]),
        grouped(after[kind][name]),
        `${change > 0 ? "+" : ""}${grouped(change)}`,
      ];
    }),
  );
  return [aligned([["", "Before", "After", "Change"], ...rows])];
}
