/** Reads labels as they are written, before anything is known of their kind. */

import { z } from "zod";
import { fileKey } from "../../core/controls.js";
import { badInput, quoted } from "../../core/errors.js";
import type { Progress } from "../../core/progress.js";
import type { Graph } from "../../graph-store/graph.js";
import type { CellFormats } from "../../loaders/cell-values.js";
import { findColumn } from "../../loaders/tables/column-names.js";
import { badRow } from "../../loaders/tables/files.js";
import { idColumnOf, nodesOfRows, readIdTable } from "../../loaders/tables/id-table.js";

/** The path of a table with the columns `id` and `label`, or the label of each id. */
export const labelsShape = z.union(
  [z.string().min(1), z.record(z.string(), z.union([z.string(), z.number(), z.array(z.string())]))],
  "expected the path of a table with the columns id and label",
);

export interface LabelRow {
  node: number;
  id: string;
  text: string;
  path: string;
  row: number;
}

export interface LabelFile {
  /** Absent where the labels were given in memory. */
  pattern?: string;
  /** Those that have a label, and a node in the graph. */
  rows: LabelRow[];
}

export async function readLabelFile(
  graph: Graph,
  type: string,
  labels: z.output<typeof labelsShape>,
  { missing = [], progress }: CellFormats & { progress: Progress },
): Promise<LabelFile> {
  const found: LabelRow[] = [];
  const pattern = typeof labels === "string" ? labels : undefined;
  const source = pattern ?? "the labels";
  let unknown = 0;
  const add = (rows: Omit<LabelRow, "node">[], nodes: Int32Array): void => {
    for (const [at, row] of rows.entries()) {
      if (nodes[at] < 0) unknown++;
      else if (!["", "[]", ...missing].includes(row.text)) found.push({ ...row, node: nodes[at] });
    }
  };
  if (pattern === undefined) {
    const textOf = (label: unknown): string => (Array.isArray(label) ? JSON.stringify(label) : String(label));
    const rows = Object.entries(labels).map(([id, label], at) => ({
      id,
      text: textOf(label),
      path: source,
      row: at + 1,
    }));
    add(rows, await graph.indexesOf(type, Object.keys(labels)));
  } else {
    for await (const { columns, rows } of readIdTable(pattern, idColumnOf(graph, type))) {
      const header = columns.map(({ name }) => name);
      const column = findColumn(header, "label", pattern);
      const labelled = rows.map(({ cells, ...row }) => ({ ...row, text: (cells[column] ?? "").trim().normalize() }));
      add(labelled, await nodesOfRows(graph, type, rows));
    }
  }
  if (found.length === 0)
    throw badInput(
      `No ${type} in the graph has a label in ${source}.`,
      `List ids as the graph has them, and check ${fileKey("node", "Node type")}.`,
    );
  if (unknown > 0) progress.notice(`${unknown} ids in ${source} are not in the graph.`);
  return { pattern, rows: found };
}

/** The number that each label spells, by the rules for any column of numbers. */
export async function numbersOf({ pattern, rows }: LabelFile, options: CellFormats): Promise<(text: string) => number> {
  const odd = rows.find(({ text }) => !Number.isFinite(Number(text)));
  if (pattern === undefined && odd)
    throw badRow(odd.path, odd.row, `${quoted(odd.text)} is not a number`, "Give a number, or leave the id out.");
  if (pattern === undefined) return Number;
  const { readCellValues } = await import("../../loaders/cell-values.js");
  const texts = new Set(rows.map(({ text }) => text));
  const numbers = await readCellValues(pattern, { column: "label", kind: "number" }, texts, options, "job.yaml");
  return (text) => numbers.get(text) as number;
}
