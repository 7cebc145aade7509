import * as tf from "@tensorflow/tfjs-core";
import { batches, largest, mean, range } from "../../../core/arrays.js";
import type { TrainingDataset } from "../../../gnn/training-dataset.js";
import type { Cut, Visibility } from "../../../sampling/sample-spec.js";
import { Matrix } from "../../../tensor/matrix.js";
import { ndcg } from "../../../training/metrics.js";
import type { EvalQuery, Fold } from "../split.js";
import { describedAt } from "./batches.js";
import { sliceRoots, type TowerRunner } from "./runner.js";
import type { Roots } from "./walks.js";

/** Stopping looks at this many queries, and ranks no more items than this besides theirs. */
const PROBE = { queries: 2000, items: 20_000, batch: 250 };
const K = 20;

/** `runner.embed`, with each worker doing its shard. */
export async function embedTogether(
  { run: { team } }: TrainingDataset,
  runner: TowerRunner,
  roots: Roots,
): Promise<Matrix> {
  const { start, end, count } = team.shard(roots.nodes.length);
  const local = await runner.embed(sliceRoots(roots, start, end));
  if (team.size === 1) return local;
  const whole = new Matrix(count, local.columns);
  whole.values.set(local.values, start * local.columns);
  team.sum("embeddings", whole.values);
  return whole;
}

/** Items as a cut shows them. `arrivals` has the time of each one's first event, in or out of the cut. */
export const itemRoots = (nodes: Int32Array, cut: Cut, arrivals: Float64Array): Roots => ({
  side: "item",
  nodes,
  visibility: cut,
  describedAt: cut.before === undefined ? undefined : describedAt(arrivals, nodes, cut.before),
});

/** Each query sees its user's own edges up to its moment, and everything else up to the cut. */
export const visibilityOf = (queries: readonly Pick<EvalQuery, "time">[], { before, hidden }: Cut): Visibility => ({
  hidden,
  before: before === undefined ? undefined : Float64Array.from(queries, ({ time = before }) => time),
  sharedBefore: before,
});

/** The towers' NDCG on some of a fold's queries. */
export async function probeTowers(
  data: TrainingDataset,
  runner: TowerRunner,
  { queries: all, cut }: Fold,
  { degrees, arrivals, repeat }: { degrees: Float32Array; arrivals: Float64Array; repeat?: boolean },
): Promise<number> {
  const queries = all.slice(0, PROBE.queries);
  const items = Int32Array.from(
    new Set([...largest(degrees, PROBE.items), ...queries.flatMap(({ wanted }) => [...wanted])]),
  );
  const columns = new Map(Array.from(items, (item, column) => [item, column]));
  const vectors = await embedTogether(data, runner, itemRoots(items, cut, arrivals));
  const users = await embedTogether(data, runner, {
    side: "user",
    nodes: Int32Array.from(queries, ({ user }) => user),
    histories: queries.map(({ history }) => history),
    visibility: visibilityOf(queries, cut),
  });
  const gainsOf = async ([places, first]: [Int32Array, number]): Promise<number[]> => {
    const some = queries.slice(first, first + places.length);
    const rows = users.pickRows(places);
    const scores = await Matrix.of(() => tf.matMul(rows.tensor(), vectors.tensor(), false, true));
    return some.map(({ history, wanted }, at) => {
      const row = scores.row(at);
      for (const [place, item] of repeat ? [] : history.items.entries())
        if (history.levels[place] === 1) row[columns.get(item) ?? -1] = Number.NEGATIVE_INFINITY;
      const ranked = largest(row, K).map((column) => items[column]);
      return ndcg(ranked, wanted, K);
    });
  };
  const parts = batches(range(0, queries.length), PROBE.batch);
  const gains: number[] = [];
  for await (const [, some] of data.run.team.map(([, at]) => `probing from ${at}`, parts, gainsOf)) gains.push(...some);
  return mean(gains);
}
