/** Adds a model's answers to a table of ids. The file is read more than once, so that only its nodes are in memory. */

import { badInput } from "../core/errors.js";
import { enlarged, largeArray } from "../core/large-arrays.js";
import type { Graph } from "../graph-store/graph.js";
import { folded } from "../loaders/tables/column-names.js";
import { type IdColumn, idColumnOf, nodesOfRows, readIdTable } from "../loaders/tables/id-table.js";
import type { Cell, OutputColumn } from "../loaders/tables/table-writer.js";
import type { Team } from "../training/distributed/team.js";
import { writeShared, writesRows } from "./shared-table.js";

/** The columns to add, and their cells for the rows whose ids the graph has, counted from 0. */
export interface Answers {
  columns: OutputColumn[];
  cellsAt(row: number): Cell[];
}

/** A column of the table, and the node type that its ids are of. */
export interface NodeColumn {
  type: string;
  column: IdColumn;
}

export const nodeColumnOf = (graph: Graph, type: string): NodeColumn => ({ type, column: idColumnOf(graph, type) });

const namesOf = (columns: readonly OutputColumn[]): string => columns.map(({ name }) => folded(name)).join("\n");

/** The workers take turns at looking up the ids, and so all have the same nodes, even from a store that takes updates. */
async function readNodes(
  graph: Graph,
  input: string,
  { type, column }: NodeColumn,
  team: Team,
): Promise<[Int32Array, OutputColumn[]]> {
  let nodes = new Int32Array(0);
  let size = 0;
  let header: OutputColumn[] | undefined;
  const found = team.map(
    ({ rows }) => `finding ${rows.length} ids`,
    readIdTable(input, column),
    ({ rows }) => nodesOfRows(graph, type, rows),
  );
  for await (const [{ columns }, batch] of found) {
    header ??= columns;
    if (namesOf(columns) !== namesOf(header))
      throw badInput(`The files ${input} do not all have the same columns.`, "Score them one at a time.");
    nodes = enlarged(nodes, size + batch.length);
    nodes.set(batch, size);
    size += batch.length;
  }
  return [nodes.subarray(0, size), header ?? []];
}

/** Writes the rows of `input`, in order, with their answers. `answer` gets all the known rows at once, a list for each column. */
export async function addAnswers(
  graph: Graph,
  { input, out }: { input: string; out: string },
  keys: readonly NodeColumn[],
  team: Team,
  answer: (...nodes: Int32Array[]) => Promise<Answers>,
): Promise<{ rows: number; unknown: number }> {
  const read: [Int32Array, OutputColumn[]][] = [];
  for (const key of keys) read.push(await readNodes(graph, input, key, team));
  const [[, header]] = read;
  // A list with no header would pass for each of the columns.
  if (header.length < keys.length)
    throw badInput(
      `${input} has one column.`,
      `Give it the columns ${keys.map(({ column }) => column.names[0]).join(" and ")}.`,
    );
  const lists = read.map(([nodes]) => nodes);
  const isKnown = (row: number): boolean => lists.every((nodes) => nodes[row] >= 0);
  const known = lists.map((nodes) => {
    const kept = largeArray(Int32Array, nodes.length);
    let size = 0;
    for (let row = 0; row < nodes.length; row++) if (isKnown(row)) kept[size++] = nodes[row];
    return kept.subarray(0, size);
  });
  const { columns, cellsAt } = await answer(...known);
  async function* rows(): AsyncGenerator<Cell[][]> {
    const empty = columns.map(() => null);
    let row = 0;
    let next = 0;
    for await (const batch of readIdTable(input, keys[0].column))
      yield batch.rows.map(({ cells }) => [...cells, ...(isKnown(row++) ? cellsAt(next++) : empty)]);
  }
  const added = new Set(columns.map(({ name }) => folded(name)));
  // Ids stay text, whatever the file held them as.
  const kept = header.map((column, at) => {
    if (added.has(folded(column.name))) return { ...column, name: `input_${column.name}` };
    return read.every(([, each]) => each[at].type !== undefined) ? column : { name: column.name };
  });
  if (writesRows(team, out)) await writeShared(team, out, [...kept, ...columns], rows());
  return { rows: lists[0].length, unknown: lists[0].length - known[0].length };
}
