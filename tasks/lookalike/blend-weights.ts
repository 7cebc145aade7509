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
const MAX_STEP = 0.5;
/** More reference users than this add time and no precision. */
const MAX_REFERENCE = 1500;
/** A weight below this is not worth the time that its part takes to score. */
const MIN_WEIGHT = 0.02;
/** The fallback's weight where the others surely show nothing. */
const FALLBACK_WEIGHT = 0.3;

/** The loss about the weights so far, to second order. */
interface Quadratic {
  gradient: Float64Array;
  /** [weights, weights] */
  hessian: Float64Array;
}

/** `inputs` has a row for each held-back user, the seeds first. */
function quadraticAt(
  weights: readonly number[],
  inputs: Float64Array,
  rowWeights: Float64Array,
  seeds: number,
): Quadratic {
  const width = weights.length;
  const gradient = new Float64Array(width);
  const hessian = new Float64Array(width * width);
  for (let row = 0, start = 0; row < rowWeights.length; row++, start += width) {
    let logit = 0;
    for (let at = 0; at < width; at++) logit += weights[at] * inputs[start + at];
    const chance = sigmoid(logit);
    for (let at = 0; at < width; at++) {
      const input = rowWeights[row] * inputs[start + at];
      gradient[at] += input * (chance - (row < seeds ? 1 : 0));
      for (let other = 0; other < width; other++)
        hessian[at * width + other] += input * chance * (1 - chance) * inputs[start + other];
    }
  }
  return { gradient, hessian };
}

/** The change that minimises a quadratic and the priors' pull, by coordinate descent. The last weight is the bias. */
function newtonStep({ gradient, hessian }: Quadratic, weights: readonly number[], priors: readonly number[]): number[] {
  const width = weights.length;
  const step = weights.map(() => 0);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (let at = 0; at < width; at++) {
      const isBias = at === priors.length;
      let slope = gradient[at] + (isBias ? step[at] : PRIOR_STRENGTH * (weights[at] + step[at] - priors[at]));
      for (let other = 0; other < width; other++) slope += hessian[at * width + other] * step[other];
      const best = step[at] - slope / (hessian[at * width + at] + (isBias ? 1 : PRIOR_STRENGTH));
      step[at] = Math.min(MAX_STEP, Math.max(-MAX_STEP, isBias ? best : Math.max(-weights[at], best)));
    }
  }
  return step;
}

/**
 * Logistic regression on held-back scores, by projected Newton steps. No weight is negative, and few seeds leave the
 * weights near `priors`.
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
  const width = priors.length + 1;
  const inputs = new Float64Array(rows * width).fill(1);
  for (const [at, column] of given.entries())
    for (let row = 0; row < rows; row++) inputs[row * width + at] = column[row] - centres[at];
  const seedWeights = weightsOf(candidates[0]);
  const rowWeights = new Float64Array(rows).fill(sum(seedWeights) / (rows - seeds));
  rowWeights.set(seedWeights);
  const weights = [...priors, 0];
  for (let round = 0, moved = 1; round < SWEEPS && moved > 0.005; round++) {
    const step = newtonStep(quadraticAt(weights, inputs, rowWeights, seeds), weights, priors);
    for (const [at, change] of step.entries()) weights[at] += change;
    moved = Math.max(...step.map(Math.abs));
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
