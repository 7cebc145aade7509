import { concatenate, range } from "../../../core/arrays.js";
import type { InputGroup } from "../../../gnn/node-inputs.js";
import { deepWalk } from "../../../gnn/structure/deepwalk.js";
import type { Matrix } from "../../../tensor/matrix.js";
import { fieldsOf, joined } from "../../../training/run.js";
import { binColumns } from "../../../training/trees/bins.js";
import { Booster, type BoostOptions } from "../../../training/trees/boost.js";
import { addTree } from "../../../training/trees/forest.js";
import type { CrossValidation, Trial } from "../cross-validation.js";
import { tellingTerms, termColumns, treeColumns, treeInputs } from "../tree-inputs.js";
import { type FoldLearner, tryInEpochs } from "./epochs.js";

const TREES_PER_EPOCH = 5;
/** Of a large vocabulary, this many terms get a column each. */
const TERMS = 48;
const OPTIONS: BoostOptions = { objective: "binary", depth: 3, learningRate: 0.2, penalty: 3, minChildWeight: 1 };

async function tryForest(
  cv: CrossValidation,
  name: string,
  groups: readonly InputGroup[],
  maxEpochs: number,
  table?: Matrix,
): Promise<Trial> {
  const columns = treeColumns(groups);
  const dense = await cv.data.rows.read(cv.table);
  const shared = treeInputs(columns, dense, table?.pickRows(cv.table));
  const bags =
    !table && cv.data.inputs.groups.some(({ isOfScoredType, kind }) => isOfScoredType && kind === "topics")
      ? await cv.data.inputs.bags(cv.table)
      : undefined;
  const categorical = columns.flatMap(({ categories }, at) => (categories === undefined ? [] : [at]));
  const binned = binColumns(shared, categorical);
  const rows = range(0, dense.rows);
  const start = (fold?: number): FoldLearner => {
    // A seed weighs 1, so the least curvature of a leaf is a number of seeds.
    const weights = cv.weightsFor(fold, 2 * cv.seedsFor(fold));
    // Each fold chooses its own terms, or its held-back seeds would have had a say.
    const terms = bags ? tellingTerms(bags, cv.labels, weights, TERMS) : [];
    const marks = bags && termColumns(bags, terms);
    const inputs = marks ? treeInputs(columns, dense, marks) : shared;
    const allBinned = [...binned, ...(marks ? binColumns(marks) : [])];
    const booster = new Booster(allBinned, { labels: cv.labels, weights }, OPTIONS);
    const validation = fold === undefined ? undefined : cv.foldScores(fold, Float32Array.from(rows));
    const validationInputs = inputs.pickRows(validation ? concatenate([validation.seeds, validation.reference]) : []);
    const sums = { scores: new Float32Array(validationInputs.rows).fill(booster.forest.base) };
    return {
      checkpointState: [joined(booster, fieldsOf(sums, "scores"))],
      async trainEpoch() {
        for (let left = TREES_PER_EPOCH; left > 0; left--) addTree(booster.addTree(), validationInputs, sums.scores);
        return booster.loss;
      },
      validationScores: () => cv.ask(fold ?? 0, async () => sums.scores.slice()),
      state: async () => [{ kind: "trees", weight: 1, forest: booster.forest, columns, table, terms }],
    };
  };
  return tryInEpochs(cv, { name, minEpochs: 3, maxEpochs, patience: 2, folds: cv.folds.length, fixedEpochs: 4 }, start);
}

/** Boosted trees on a user's own numbers, categories, tokens and degrees. They find the thresholds that a line cannot. */
export function tryTrees(cv: CrossValidation): Promise<Trial> {
  const groups = cv.data.inputs.groups.filter(
    ({ isOfScoredType, origin, kind }) => isOfScoredType && origin !== "structure" && kind !== "topics",
  );
  return tryForest(cv, "trees", groups, 20);
}

/** The classic two stages: DeepWalk vectors, and then boosted trees on them and on the attributes. */
export async function tryDeepWalk(cv: CrossValidation): Promise<Trial> {
  const { data } = cv;
  const vectors = await data.once("deepwalk", () => deepWalk(data.cachedView, data.seed, data.progress, data.run));
  const groups = data.inputs.groups.filter(({ isOfScoredType }) => isOfScoredType);
  return tryForest(cv, "deepwalk", groups, 40, vectors);
}
