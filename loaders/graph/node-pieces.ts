/**
 * Cuts many rows into ranges of nodes, to be sorted one after another. DuckDB's own merge of runs on disk takes twice as long
 * for each row at 200M rows as at 20M.
 */
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { memoryFor } from "../../core/memory.js";
import { exactPath, literal, type Workspace } from "../tables/workspace.js";

/** What a row takes in a sort. Rows that fit in memory are quicker sorted at once. */
const ROW_BYTES = 32;
/** DuckDB keeps up to 100 files open. */
const PIECES = { rows: 2 ** 20, most: 100 };

export interface RowsByNode {
  /** A table or a subquery. Its columns must be of fixed width, since DuckDB holds some rows of every piece. */
  rows: string;
  /** About how many there are. */
  count: number;
  /** The column that has the node, and the number of nodes of its type. */
  column: string;
  nodeCount: number;
}

/** Subqueries for ascending ranges of the nodes, each good until the next. */
export async function* nodePieces(
  workspace: Workspace,
  { rows, count, column, nodeCount }: RowsByNode,
): AsyncGenerator<string> {
  if (count * ROW_BYTES <= memoryFor("tables")) return yield rows;
  const width = Math.ceil(nodeCount / Math.min(PIECES.most, Math.ceil(count / PIECES.rows)));
  const folder = workspace.freshFile("");
  await workspace.run(`copy (select *, ${column} // ${width} as piece from ${rows}) to ${literal(folder)}
    (format parquet, partition_by piece, dictionary_size_limit 0, compression uncompressed)`);
  const numbers = (await readdir(folder)).map((name) => Number(name.split("=")[1]));
  for (const number of numbers.sort((a, b) => a - b)) {
    const piece = join(folder, `piece=${number}`);
    const files = (await readdir(piece)).map((name) => exactPath(join(piece, name)));
    yield `read_parquet([${files}], hive_partitioning = false)`;
    await rm(piece, { recursive: true });
  }
}
