/** New towers, which start from what counting has already found. */
import { lengthOf } from "../../../core/arrays.js";
import { mix } from "../../../core/random.js";
import { type Relation, relation } from "../../../core/schema.js";
import type { GraphDataset } from "../../../gnn/graph-dataset.js";
import type { PathPlans } from "../../../gnn/towers/metapaths.js";
import { Towers, type TowersPlan } from "../../../gnn/towers/towers.js";
import { Matrix } from "../../../tensor/matrix.js";

const LENGTH = 0.5;
/** The columns past the width are added to others, at this weight. */
const FOLDED = 0.7;
/** A bias starts at this share of the log of the item's number of users. */
const POPULARITY = 0.35;

/** With few events for each item, the towers soon learn them by heart. */
const REGULARIZATION = {
  sparse: { events: 8, temperature: 0.12, dropout: 0.2 },
  dense: { events: 20, temperature: 0.09, dropout: 0.1 },
};

/** With times, each item has a second vector to learn them with. */
const TIMED_DROPOUT = 0.1;

/** An id is poorly learned from a few events in no order. The item's users then say more, and are worth their cost. */
export const historyOf = (eventsPerItem: number, isTimed: boolean): TowersPlan["history"] => ({
  isTimed,
  readsUsers: !isTimed && eventsPerItem < REGULARIZATION.sparse.events,
});

export function regularizationOf(eventsPerItem: number, isTimed: boolean): Pick<TowersPlan, "temperature" | "dropout"> {
  const { sparse, dense } = REGULARIZATION;
  const share = Math.max(0, Math.min(1, (eventsPerItem - sparse.events) / (dense.events - sparse.events)));
  const between = (name: keyof typeof sparse): number => sparse[name] + share * (dense[name] - sparse[name]);
  return { temperature: between("temperature"), dropout: between("dropout") + (isTimed ? TIMED_DROPOUT : 0) };
}

/** The id tables for the nodes that a dataset has. */
export function tablesOf({ view, graph }: GraphDataset, target: Relation, paths: PathPlans): TowersPlan["tables"] {
  const ends = [...paths.user, ...paths.item].map(({ names }) => relation(graph.schema, names[names.length - 1]).to);
  return [...new Set([target.to, ...ends])].map((type) => ({
    type,
    first: view.firstOf(type),
    count: graph.nodeCount(type),
  }));
}

/** Each item's embedding starts along its row of the graph filter's basis, folded to the width, and its bias from its popularity. */
export function startTowers(plan: TowersPlan, seed: number, degrees: Float32Array, basis: Matrix): Towers {
  const { width } = plan;
  if (!plan.history) return new Towers(plan, seed);
  const towers = new Towers(
    plan,
    seed,
    Uint8Array.from(degrees, (degree) => Number(degree === 0)),
  );
  const vectors = new Matrix(basis.rows, width);
  const biases = new Matrix(basis.rows, 1);
  const seen = degrees.filter((degree) => degree > 0);
  const usual = seen.reduce((total, degree) => total + Math.log(degree), 0) / seen.length;
  for (let item = 0; item < basis.rows; item++) {
    if (degrees[item] === 0) continue;
    const vector = vectors.row(item);
    for (let at = 0; at < basis.columns; at++)
      vector[at < width ? at : (mix(0, at) >>> 0) % width] +=
        basis.values[item * basis.columns + at] * (at < width ? 1 : FOLDED);
    const scale = LENGTH / (lengthOf(vector) || 1);
    for (let at = 0; at < width; at++) vector[at] *= scale;
    biases.values[item] = POPULARITY * (Math.log(degrees[item]) - usual);
  }
  towers.startFrom(vectors, biases);
  return towers;
}
