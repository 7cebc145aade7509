import { countBelow, deviation, mean } from "../core/arrays.js";

/** Where a score falls among others: the shares of them that it beats, and that it beats or equals. */
export interface Standing {
  above: number;
  atOrAbove: number;
}

export function standings(scores: ArrayLike<number>, others: ArrayLike<number>): Standing[] {
  // The others are usually far more, so they are placed among the scores, and not sorted.
  const sorted = new Float64Array(scores).sort();
  const { length } = sorted;
  const below = new Int32Array(length + 1);
  const notAbove = new Int32Array(length + 1);
  const placed = new Float64Array(others);
  for (let at = 0; at < placed.length; at++) {
    const other = placed[at];
    if (Number.isNaN(other)) continue;
    const place = countBelow(sorted, other, 0, length);
    notAbove[place]++;
    below[place < length && sorted[place] === other ? place + 1 : place]++;
  }
  for (let at = 1; at < length; at++) {
    below[at] += below[at - 1];
    notAbove[at] += notAbove[at - 1];
  }
  return Array.from(scores, (score) => {
    if (Number.isNaN(score)) return { above: 0, atOrAbove: 0 };
    const place = countBelow(sorted, score);
    return { above: below[place] / others.length, atOrAbove: notAbove[place] / others.length };
  });
}

export const midRank = ({ above, atOrAbove }: Standing): number => (above + atOrAbove) / 2;

/** The chance that a positive outscores a negative. A tie counts as half. */
export function auc(positives: ArrayLike<number>, negatives: ArrayLike<number>): number {
  return mean(standings(positives, negatives).map(midRank));
}

/** The share of positives that the top `share` of the others would take in, with ties at the cut shared evenly. */
export function recallAt(positives: readonly Standing[], share: number): number {
  const cut = 1 - share;
  return mean(
    positives.map(({ above, atOrAbove }) =>
      above >= cut ? 1 : atOrAbove <= cut ? 0 : (atOrAbove - cut) / (atOrAbove - above),
    ),
  );
}

/** The share of positives among the `k` best scores, with ties at the cut shared evenly. */
export function precisionAt(positives: ArrayLike<number>, negatives: ArrayLike<number>, k: number): number {
  const all = Float64Array.from([...Array.from(positives), ...Array.from(negatives)]);
  return (recallAt(standings(positives, all), k / all.length) * positives.length) / k;
}

/** How many standard errors an AUC lies above what chance gives (Mann and Whitney). */
export function aucSignificance(value: number, positives: number, negatives: number): number {
  return (value - 0.5) / Math.sqrt((positives + negatives + 1) / (12 * positives * negatives));
}

/** Whether paired gains, one for each example, have a mean above twice its standard error. */
export function isClearGain(gains: readonly number[]): boolean {
  return mean(gains) > (2 * deviation(gains)) / Math.sqrt(Math.max(0, gains.length - 1));
}

export const softplus = (logit: number): number => Math.max(logit, 0) + Math.log1p(Math.exp(-Math.abs(logit)));

export const sigmoid = (logit: number): number => 1 / (1 + Math.exp(-logit));

/** Normalised discounted gain of the first `k` of `ranked`, where each of `wanted` has a gain of 1. */
export function ndcg(ranked: ArrayLike<number>, wanted: ArrayLike<number>, k: number): number {
  const isWanted = new Set(Array.from(wanted));
  let gain = 0;
  let best = 0;
  for (let at = 0; at < k; at++) {
    if (isWanted.has(ranked[at])) gain += 1 / Math.log2(at + 2);
    if (at < isWanted.size) best += 1 / Math.log2(at + 2);
  }
  return gain / best;
}
