import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { parse } from "csv-parse";
import { badInput } from "../../../core/errors.js";
import { openGraph } from "../../../graph-store/graph.js";
import { unguardFormula } from "../../../loaders/tables/formula-guard.js";
import { type Cell, writeTable } from "../../../loaders/tables/table-writer.js";
import type { Place } from "../site.js";

const BATCH = 4096;
const PLAIN_COLUMNS = ["id", "score", "rank"];

type Row = Record<string, string>;

async function* batchesOf(path: string): AsyncGenerator<Row[]> {
  const batch: Row[] = [];
  for await (const row of pipeline(createReadStream(path), parse({ columns: true }), () => {}))
    if (batch.push(row) === BATCH) yield batch.splice(0);
  yield batch;
}

/** Writes the best `top` users of a ranking of everyone, without those who have left the graph since. */
export async function cut(
  order: { ranking: string; out: string; node: string; top: number; columns?: string[] },
  { store }: Place,
): Promise<number> {
  const columns = [...new Set(order.columns ?? PLAIN_COLUMNS)];
  const keys = columns.includes("id") ? [] : columns.filter((name) => !PLAIN_COLUMNS.includes(name));
  const isReachable = (row: Row): boolean => keys.length === 0 || keys.some((key) => row[key] !== "");
  const graph = await openGraph(store);
  let rank = 0;
  async function* rows(): AsyncGenerator<Cell[][]> {
    for await (const batch of batchesOf(order.ranking)) {
      const nodes = await graph.indexesOf(
        order.node,
        batch.map(({ id }) => unguardFormula(id)),
      );
      const kept = batch.filter((row, at) => nodes[at] >= 0 && isReachable(row)).slice(0, order.top - rank);
      yield kept.map((row) => {
        rank++;
        return columns.map((name) => (name === "rank" ? rank : unguardFormula(row[name])));
      });
      if (rank === order.top) return;
    }
  }
  await writeTable(
    order.out,
    columns.map((name) => ({ name })),
    rows(),
  ).finally(() => graph.close());
  if (rank === 0) throw badInput("Nobody in this audience is in the graph and can be reached.", "Build it again.");
  return rank;
}
