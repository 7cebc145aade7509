import { mean, sum } from "../../core/arrays.js";
import { aucSignificance, sigmoid } from "../../training/metrics.js";
import { type FoldScores, validationAuc, weightsOf } from "./cross-validation.js";
import { effectiveSize } from "./seed-weights.js";

/** Held-back scores, by candidate and then by fold. */
type Candidates = readonly (readonly FoldScores[])[];

export interface BlendWeights {
  weights: number[];
  bias: number;
}

/** How many seeds' worth of evidence it takes to pull a weight one unit away from its prior. */
const PRIOR_STRENGTH = 10;
const SWEEPS = 25;
/** More reference users than this add time and no precision. */
const MAX_REFERENCE = 1500;
/** A weight below this is not worth the time that its part takes to score. */
const MIN_WEIGHT = 0.02;
/** The fallback's weight where the others surely show nothing. */
const FALLBACK_WEIGHT = 0.3;

/** Held-back users, the seeds first, and the blend's scores for them so far. */
class BlendedRows {
  private readonly chances: Float64Array;

  constructor(
    private readonly seeds: number,
    private readonly weights: Float64Array,
    private readonly logits: Float64Array,
  ) {
    this.chances = logits.map(sigmoid);
  }

  /** Newton's step on the weight of `column`. It is given the prior's gradient and curvature. */
  stepFor(column: Float64Array, priorGradient: number, priorCurvature: number): number {
    const { seeds, weights, chances } = this;
    let gradient = priorGradient;
    let curvature = priorCurvature;
    for (let row = 0; row < column.length; row++) {
      const predicted = chances[row];
      gradient += weights[row] * (predicted - (row < seeds ? 1 : 0)) * column[row];
      curvature += weights[row] * predicted * (1 - predicted) * column[row] ** 2;
    }
    return -gradient / curvature;
  }

  add(column: Float64Array, weight: number): void {
    const { logits, chances } = this;
    for (let row = 0; row < column.length; row++) {
      logits[row] += weight * column[row];
      chances[row] = sigmoid(logits[row]);
    }
  }
}

/**
 * Logistic regression on held-back scores, by Newton steps on one weight at a time.
 * No weight is negative, and few seeds leave the weights near `priors`.
 */
export function fitBlend(candidates: Candidates, priors: readonly number[]): BlendWeights {
  const folds = candidates[0].length;
  const seeds = candidates[0].reduce((count, fold) => count + fold.seeds.length, 0);
  if (seeds === 0) return { weights: [...priors], bias: 0 };
  // Each fold scores all the reference users, and here gives its score for a share of them.
  const given = candidates.map((ofCandidate) => [
    ...ofCandidate.flatMap((fold) => [...fold.seeds]),
    ...Array.from(
      ofCandidate[0].reference.subarray(0, MAX_REFERENCE),
      (_, at) => ofCandidate[at % folds].reference[at],
    ),
  ]);
  const rows = given[0].length;
  const centres = given.map((column) => (mean(column.slice(0, seeds)) + mean(column.slice(seeds))) / 2);
  const columns = [
    ...given.map((column, at) => Float64Array.from(column, (score) => score - centres[at])),
    new Float64Array(rows).fill(1),
  ];
  const seedWeights = weightsOf(candidates[0]);
  const rowWeights = new Float64Array(rows).fill(sum(seedWeights) / (rows - seeds));
  rowWeights.set(seedWeights);
  const weights = [...priors, 0];
  const logits = Float64Array.from({ length: rows }, (_, row) =>
    priors.reduce((total, prior, at) => total + prior * columns[at][row], 0),
  );
  const blend = new BlendedRows(seeds, rowWeights, logits);
  for (let sweep = 0, moved = 1; sweep < SWEEPS && moved > 0.005; sweep++) {
    moved = 0;
    for (const [at, column] of columns.entries()) {
      const isBias = at === priors.length;
      const step = isBias
        ? blend.stepFor(column, 0, 1)
        : blend.stepFor(column, PRIOR_STRENGTH * (weights[at] - priors[at]), PRIOR_STRENGTH);
      const newton = Math.max(-0.5, Math.min(0.5, step));
      const change = isBias ? newton : Math.max(-weights[at], newton);
      weights[at] += change;
      if (change !== 0) blend.add(column, change);
      moved = Math.max(moved, Math.abs(change));
    }
  }
  return {
    weights: weights.slice(0, -1),
    bias: centres.reduce((total, centre, at) => total - weights[at] * centre, weights[priors.length]),
  };
}

function blended(candidates: Candidates, fold: number, blend: BlendWeights): FoldScores {
  const mix = (side: "seeds" | "reference"): Float32Array => {
    const totals = new Float64Array(candidates[0][fold][side].length).fill(blend.bias);
    for (const [at, weight] of blend.weights.entries()) {
      const scores = candidates[at][fold][side];
      for (let row = 0; row < totals.length; row++) totals[row] += weight * scores[row];
    }
    return new Float32Array(totals);
  };
  return { ...candidates[0][fold], seeds: mix("seeds"), reference: mix("reference") };
}

/**
 * The weights of candidates that were learned from the seeds, one for each of `priors`, and of a last one that was not.
 * That fallback counts as far as the others may have learned only noise, which would rank users worse than by chance as
 * often as better.
 */
export function weighCandidates(candidates: Candidates, priors: readonly number[]): BlendWeights {
  const learned = candidates.slice(0, priors.length);
  const fitted = fitBlend(learned, priors);
  const folds = learned[0].map((_, fold) => blended(learned, fold, fitted));
  let doubt = 0;
  if (folds.length > 0) {
    const errors = aucSignificance(validationAuc(folds), effectiveSize(weightsOf(folds)), folds[0].reference.length);
    // The weights were fitted to these very scores, which is worth about one standard error.
    doubt = sigmoid((1 - Math.max(0, errors) ** 2) / 2);
  }
  const kept = (weight: number): number => (weight < MIN_WEIGHT ? 0 : weight);
  // Where nothing helps, the weights all fall to 0, and users would tie. The usual blend is the better guess.
  const isLost = Math.max(...fitted.weights) < 5 * MIN_WEIGHT;
  const weights = isLost ? priors.map((prior) => prior / 10) : fitted.weights.map(kept);
  return { weights: [...weights, kept(FALLBACK_WEIGHT * doubt)], bias: fitted.bias };
}

/** Each fold's blended scores, with weights that were fitted on the other folds, so that they do not flatter. */
export function blendOutOfFold(candidates: Candidates, priors: readonly number[]): FoldScores[] {
  return candidates[0].map((_, fold) => {
    const others = candidates.map((ofCandidate) => ofCandidate.toSpliced(fold, 1));
    return blended(candidates, fold, weighCandidates(others, priors));
  });
}
