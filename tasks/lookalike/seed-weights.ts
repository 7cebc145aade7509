/**
 * How much each seed counts. A classifier whose positives are weighted by their value learns log(P(seed) · E[value]), and so
 * ranks users by expected value. But values have long tails, and a few large ones would be all that it learned from. So a
 * weight is a power of the value: the highest, up to 1, that keeps half of the effective sample size (Kish, 1965).
 */
import { mean, sum } from "../../core/arrays.js";

const MIN_EFFECTIVE_SHARE = 0.5;
/** As a share of the median value. A seed of no value still shows who responds. */
const MIN_VALUE = 0.01;

/** Each seed's value, a finite number, by node. A seed that has none counts as a typical one. */
export type SeedValues = ReadonlyMap<number, number>;

/** A node's weight. Over the seeds, the mean is 1. */
export type SeedWeights = (node: number) => number;

/** How many equal weights would give a mean as steady as these do. */
export const effectiveSize = (weights: ArrayLike<number>): number =>
  sum(weights) ** 2 / sum(new Float64Array(weights).map((weight) => weight ** 2));

function tempered(values: Float64Array): Float64Array {
  const logs = values.map(Math.log);
  const top = logs.reduce((a, b) => Math.max(a, b));
  for (let power = 1; ; power *= 0.95) {
    const weights = logs.map((log) => Math.exp(power * (log - top)));
    if (effectiveSize(weights) >= MIN_EFFECTIVE_SHARE * weights.length) return weights;
  }
}

export function seedWeights(seeds: Int32Array, values: SeedValues = new Map()): SeedWeights {
  const given = Float64Array.from(seeds, (node) => values.get(node) ?? Number.NaN);
  const positive = given.filter((value) => value > 0).sort();
  if (positive.length === 0) return () => 1;
  const median = positive[positive.length >> 1];
  const weights = tempered(
    given.map((value) => (Number.isNaN(value) ? median : Math.max(value, MIN_VALUE * median, Number.MIN_VALUE))),
  );
  const average = mean(weights);
  const byNode = new Map(Array.from(seeds, (node, at) => [node, weights[at] / average]));
  return (node) => byNode.get(node) ?? 1;
}
