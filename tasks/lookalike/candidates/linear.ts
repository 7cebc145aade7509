import { mean, sum } from "../../../core/arrays.js";
import type { LearningPoint } from "../../../core/progress.js";
import type { Bags } from "../../../features/bags.js";
import type { Matrix } from "../../../tensor/matrix.js";
import { type Design, fitLogistic, type LogisticFit } from "../../../training/logistic.js";
import { softplus } from "../../../training/metrics.js";
import { type CrossValidation, type FoldScores, meanOverSeeds, validationAuc } from "../cross-validation.js";
import { type ColumnRun, RunRelevance, termScales } from "./relevance.js";

/** Columns that are scaled together, and the standard deviation that they have together afterwards. */
export interface ScaledRun extends ColumnRun {
  spread: number;
  /** Whether it is an attribute or a degree of the user's own. */
  isDirect: boolean;
  /** The terms of the same attribute that have no dense column to themselves. */
  terms?: ColumnRun;
}

export interface LinearTrial {
  folds: FoldScores[];
  learning: LearningPoint[];
  /** The fit on every seed, for the columns as they were given. */
  fit: Omit<LogisticFit, "logits">;
}

/** A penalty is one of these over the number of seeds. The first stands unless the second does better on held-back seeds. */
const STRENGTHS = [1, 0.1];

/** Centres and scales `dense` in place. Columns in no run become 0. */
function standardize(dense: Matrix, runs: readonly ScaledRun[]): { centre: Float32Array; scales: Float32Array } {
  const { rows, columns, values } = dense;
  const centre = dense.centre();
  const squares = new Float64Array(columns);
  for (let row = 0; row < rows; row++)
    for (let at = 0; at < columns; at++) squares[at] += (values[row * columns + at] - centre[at]) ** 2;
  const scales = new Float32Array(columns);
  for (const { start, width, spread } of runs) {
    const variance = sum(squares.subarray(start, start + width)) / rows;
    scales.fill(variance > 1e-8 ? spread / Math.sqrt(variance) : 0, start, start + width);
  }
  for (let row = 0; row < rows; row++)
    for (let at = 0; at < columns; at++)
      values[row * columns + at] = (values[row * columns + at] - centre[at]) * scales[at];
  return { centre, scales };
}

/** For each of `folds`, how far to trust each column and each term. */
function trustFor(
  cv: CrossValidation,
  folds: readonly (number | undefined)[],
  { dense, sparse }: Design,
  runs: readonly ScaledRun[],
): Float32Array[] {
  const others = cv.weightsFor(undefined, 2).map((weight, row) => weight * (1 - cv.labels[row]));
  const relevance = new RunRelevance(dense, runs, others);
  return folds.map((fold) => {
    const seeds = cv.weightsFor(fold, 2).map((weight, row) => weight * cv.labels[row]);
    const factors = relevance.scalesFor(seeds);
    const scales = new Float32Array(dense.columns + (sparse?.csr.columns ?? 0));
    const least = new Float32Array(sparse?.csr.columns ?? 0);
    for (const [at, { start, width, isDirect, terms }] of runs.entries()) {
      // What comes from the graph is there several times over, and each copy shows the same evidence.
      const doubted = Math.min(1, factors[at]);
      scales.fill(isDirect ? factors[at] : doubted, start, start + width);
      if (terms) least.fill(doubted, terms.start, terms.start + terms.width);
    }
    if (sparse) scales.set(termScales(sparse, { seeds, others }, least), dense.columns);
    return scales;
  });
}

function validationLoss(folds: readonly FoldScores[]): number {
  const losses = folds.map((fold) => {
    const ofSeeds = fold.seeds.map((logit) => softplus(-logit));
    return meanOverSeeds([fold], ofSeeds) + mean(fold.reference.map(softplus));
  });
  return mean(losses);
}

/** Logistic regression on the cross-validation's table: every fold, and the final model, in one solve. */
export async function tryLinear(
  cv: CrossValidation,
  name: string,
  dense: Matrix,
  runs: readonly ScaledRun[],
  sparse?: Bags,
): Promise<LinearTrial> {
  const { centre, scales } = standardize(dense, runs);
  const folds = [...cv.folds.keys(), undefined];
  const trust = trustFor(cv, folds, { dense, sparse }, runs);
  const solve = async (strength: number, curve: string): Promise<LinearTrial> => {
    const learning: LearningPoint[] = [];
    const validationScores = (column: (fold: number) => Float32Array): FoldScores[] =>
      cv.folds.map((_, fold) => cv.foldScores(fold, column(fold)));
    let steps = 0;
    const problems = folds.map((fold, at) => ({
      scales: trust[at],
      weights: cv.weightsFor(fold, 1),
      penalty: strength / cv.seedsFor(fold),
    }));
    const fits = await fitLogistic({ dense, sparse }, cv.labels, problems, (logits, losses) => {
      const round = steps++;
      if (round > 2 && round % 4 !== 0) return;
      learning.push({
        round,
        loss: mean(losses),
        heldBack: cv.folds.length > 0 ? validationAuc(validationScores((fold) => logits.column(fold))) : undefined,
      });
      cv.data.progress.learned?.(curve, learning[learning.length - 1]);
    });
    const final = fits[fits.length - 1];
    const weights = final.dense.map((weight, at) => weight * scales[at]);
    const bias = weights.reduce((total, weight, at) => total - weight * centre[at], final.bias);
    return {
      folds: validationScores((fold) => fits[fold].logits),
      learning,
      fit: { dense: weights, sparse: final.sparse, bias },
    };
  };
  const firm = await solve(STRENGTHS[0], name);
  // Scores that are too timid show as a loss that falls when they are stretched. Only then can a weaker penalty help.
  const stretched = firm.folds.map(({ seeds, reference, weights }) => ({
    weights,
    seeds: seeds.map((logit) => 1.3 * logit),
    reference: reference.map((logit) => 1.3 * logit),
  }));
  if (cv.seedsFor() < 50 || !(validationLoss(stretched) < validationLoss(firm.folds))) return firm;
  const loose = await solve(STRENGTHS[1], `${name}, with a weaker penalty`);
  return validationAuc(loose.folds) > validationAuc(firm.folds) ? loose : firm;
}
