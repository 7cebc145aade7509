import { resolve } from "node:path";
import { parse } from "yaml";
import { badInput } from "../../../core/errors.js";
import { guessGraphFile } from "../../../loaders/graph/init.js";
import { Table } from "../../../loaders/tables/table.js";
import { openTableFile } from "../../../loaders/tables/table-file.js";
import { Workspace } from "../../../loaders/tables/workspace.js";
import type { UploadedGraph } from "../spec.js";
import type { Preview } from "../uploads.js";

const [HEAD_ROWS, CELL_LENGTH, MAX_COLUMNS] = [5, 60, 2000];

function shortened(cell: string | null): string | null {
  const letters = [...(cell ?? "")];
  return letters.length > CELL_LENGTH ? `${letters.slice(0, CELL_LENGTH).join("")}…` : cell;
}

/** Reads the whole table, so that a malformed row is found now, and not by a job that has waited its turn. */
export function preview({ path }: { path: string }): Promise<Preview> {
  return Workspace.use(async (workspace) => {
    const columns = (await openTableFile(workspace, path, [])).header.filter(Boolean);
    if (columns.length > MAX_COLUMNS)
      throw badInput(`${path} has ${columns.length} columns.`, `Keep at most ${MAX_COLUMNS}.`);
    const table = await Table.open(
      workspace,
      path,
      ".",
      columns.map((name) => ({ name })),
    );
    try {
      const [[rows]] = await workspace.rows(`select count(*), count(columns(*)) from ${table.sql()}`);
      const head = await workspace.rows(
        `select left(columns(*), ${CELL_LENGTH + 1}) from ${table.sql()} limit ${HEAD_ROWS}`,
      );
      return { columns, rows: Number(rows), head: (head as Preview["head"]).map((row) => row.map(shortened)) };
    } catch (error) {
      await table.diagnose(error);
      throw error;
    }
  });
}

/** The graph that `graphkin init` would draft. `uploads` gives the id of each path. */
export async function guess({ uploads }: { uploads: Record<string, string> }): Promise<UploadedGraph> {
  const { nodes, edges } = parse(await guessGraphFile(Object.keys(uploads)));
  const withUploads = (sources: Record<string, { file?: string }>): UploadedGraph["nodes"] =>
    Object.fromEntries(
      Object.entries(sources).map(([name, { file, ...rest }]) => [
        name,
        { upload: file && uploads[resolve(file)], ...rest },
      ]),
    );
  return { nodes: withUploads(nodes), edges: withUploads(edges) };
}
