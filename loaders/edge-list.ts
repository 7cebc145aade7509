import { findColumn } from "./tables/column-names.js";
import { type IdRows, readIdTable } from "./tables/id-table.js";

/** The rows of a table of pairs, in batches, with their cells in the columns `src` and `names`. */
export async function* readPairs<Name extends string>(
  path: string,
  ...names: Name[]
): AsyncGenerator<Record<Name | "src", string>[]> {
  const cellsOf = ({ columns, rows }: IdRows): Record<Name | "src", string>[] => {
    const places = names.map((name) =>
      findColumn(
        columns.map((column) => column.name),
        name,
        path,
      ),
    );
    return rows.map(({ id, cells }) =>
      Object.fromEntries([["src", id], ...names.map((name, at) => [name, cells[places[at]] ?? ""])]),
    );
  };
  for await (const batch of readIdTable(path, { names: ["src"], knowsAny: async () => false })) yield cellsOf(batch);
}

/** A table of edges with the columns `edge`, `src` and `dst`. */
export async function readEdgeList(path: string): Promise<{ edge: string; src: string; dst: string }[]> {
  const batches = [];
  for await (const batch of readPairs(path, "dst", "edge")) batches.push(batch);
  return batches.flat();
}
