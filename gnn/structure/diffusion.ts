import { largeArray, release } from "../../core/large-arrays.js";
import { Matrix } from "../../tensor/matrix.js";
import { setValue, valueAt } from "./spread.js";
import type { WholeGraph } from "./whole-graph.js";

/** A column for each group of start nodes, and the last for them all. */
const COLUMNS = 8;
/** Walks that are longer count as ending in the last two steps, of which a bipartite graph needs both. */
const STEPS = 20;

export interface Diffusion {
  /** [nodes, 1], from all the groups together. */
  everyone: Matrix;
  /** [watched nodes, groups] */
  watched: Matrix;
}

export interface DiffusionOptions {
  /** Up to seven, with no node in common. */
  groups: readonly Int32Array[];
  massOf(node: number): number;
  watched: Int32Array;
  /** Each is a chance that a walk starts again at a step, and gives a result of its own from the same steps. */
  restarts: readonly number[];
}

const shareOfStep = (restart: number, step: number): number =>
  step < STEPS - 1 ? restart * (1 - restart) ** step : (1 - restart) ** (STEPS - 1) / 2;

/** Personalised PageRank divided by degree, by power iteration. In those terms, a step is the mean of the neighbours. */
export async function diffuse(
  graph: WholeGraph,
  { groups, massOf, watched, restarts }: DiffusionOptions,
): Promise<Diffusion[]> {
  const { ranges, nodeCount } = graph;
  let [current, next] = [0, 1].map(() => largeArray(Int32Array, (nodeCount * COLUMNS) / 2));
  for (const [column, starts] of groups.entries()) {
    for (const node of starts) {
      const degree = graph.ownDegree(node);
      if (degree === undefined) continue;
      for (const each of [column, COLUMNS - 1])
        setValue(current, node * COLUMNS + each, massOf(node) / Math.max(1, degree));
    }
  }
  ranges.join("the start nodes", current);
  const results = restarts.map(() => ({
    everyone: new Matrix(nodeCount, 1),
    watched: new Matrix(watched.length, groups.length),
  }));
  const seen = new Float32Array(watched.length * groups.length);
  for (let step = 0; ; step++) {
    for (let row = 0; row < watched.length; row++)
      for (let column = 0; column < groups.length; column++)
        seen[row * groups.length + column] = valueAt(current, watched[row] * COLUMNS + column);
    for (const [at, result] of results.entries()) {
      const share = shareOfStep(restarts[at], step);
      const { values } = result.watched;
      for (let cell = 0; cell < seen.length; cell++) values[cell] += share * seen[cell];
      for (const { start, end } of ranges.own) addLastColumn(current, share, result.everyone.values, start, end);
    }
    if (step === STEPS) break;
    await graph.step(current, next);
    [current, next] = [next, current];
  }
  release(current, next);
  for (const { everyone } of results) ranges.join("the walks", everyone.values);
  return results;
}

function addLastColumn(words: Int32Array, share: number, totals: Float32Array, start: number, end: number): void {
  for (let node = start; node < end; node++) totals[node] += share * valueAt(words, (node + 1) * COLUMNS - 1);
}
