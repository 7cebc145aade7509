/** Closeness to the seeds: the log of personalised PageRank per edge. */
import { concatenate, sum } from "../../../core/arrays.js";
import { release } from "../../../core/large-arrays.js";
import { type Diffusion, diffuse } from "../../../gnn/structure/diffusion.js";
import { pushPageRank } from "../../../gnn/structure/personalized-pagerank.js";
import { WHOLE_FANOUT } from "../../../gnn/structure/whole-graph.js";
import { Matrix } from "../../../tensor/matrix.js";
import type { CrossValidation, Trial } from "../cross-validation.js";
import { without } from "../examples.js";

/** The chance that a walk starts again: it takes about ten steps, or three. */
const RESTARTS = [0.1, 0.3];
/** In units of an average user's closeness: what is added before the logarithm, and how exact the push is. */
const FLOOR = 0.02;
const PRECISION = 0.02;
/** This bounds the work of a push, whatever the size of the graph. */
const MIN_TOLERANCE = 1e-8;

const edgesOf = ({ data }: CrossValidation): number => Math.max(1, data.view.edgeCount);

/** PageRank is linear in its seeds. So a column for each fold gives every fold the sum of the others. */
function groupsOf({ data, folds, allSeeds }: CrossValidation): Int32Array[] {
  const rest = without(allSeeds, concatenate(folds), data.count);
  return rest.length > 0 ? [...folds, rest] : folds;
}

/** The ranks are in units of an average user's, and those of the cross-validation's table are watched. */
function trialOf(cv: CrossValidation, { everyone, watched }: Diffusion): Trial {
  const { folds, allSeeds, weightOf } = cv;
  const { rows, columns, values } = watched;
  return {
    folds: folds.map((seeds, fold) => {
      const share = 1 - sum(Array.from(seeds, weightOf)) / allSeeds.length;
      const scores = new Float32Array(rows);
      for (let row = 0; row < rows; row++) {
        let total = 0;
        for (let column = 0; column < columns; column++) if (column !== fold) total += values[row * columns + column];
        scores[row] = Math.log(total / share + FLOOR);
      }
      return cv.foldScores(fold, scores);
    }),
    learning: [],
    finish: async () => [{ kind: "closeness", weight: 1, table: everyone, floor: FLOOR }],
  };
}

const massesOf =
  (cv: CrossValidation) =>
  (node: number): number =>
    (edgesOf(cv) * cv.weightOf(node)) / cv.allSeeds.length;

/** One walk over the whole graph, which the workers share, serves both lengths. */
const walks = new WeakMap<CrossValidation, Diffusion[]>();

async function tryWalks(cv: CrossValidation, length: number): Promise<Trial> {
  const options = { groups: groupsOf(cv), massOf: massesOf(cv), watched: cv.table, restarts: RESTARTS };
  const found = walks.get(cv) ?? (await diffuse(await cv.data.wholeGraph(), options));
  walks.set(cv, found);
  return trialOf(cv, found[length]);
}

export const tryCloseness = (cv: CrossValidation): Promise<Trial> => tryWalks(cv, 0);

/** By short walks, for seeds that lie in many small groups. */
export const tryNearness = (cv: CrossValidation): Promise<Trial> => tryWalks(cv, 1);

/** By a local push, for a model that needs nothing else of the whole graph. */
export async function tryPush(cv: CrossValidation): Promise<Trial> {
  const { data } = cv;
  const ranks = await pushPageRank(data.cachedView, groupsOf(cv), massesOf(cv), {
    restart: RESTARTS[0],
    tolerance: Math.max(PRECISION, MIN_TOLERANCE * edgesOf(cv)),
    fanout: WHOLE_FANOUT,
    seed: data.seed,
  });
  const everyone = new Matrix(ranks.rows, 1);
  for (let node = 0, cell = 0; node < ranks.rows; node++)
    for (let column = 0; column < ranks.columns; column++) everyone.values[node] += ranks.values[cell++];
  const watched = ranks.pickRows(cv.table);
  release(ranks.values);
  return trialOf(cv, { everyone, watched });
}
