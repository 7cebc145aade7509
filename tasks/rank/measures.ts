/** How well scores fit labels. */
import { groupBy, mean } from "../../core/arrays.js";
import { gatherSamples, type Layout, type Samples } from "../../features/samples.js";
import { auc, sigmoid } from "../../training/metrics.js";
import type { Objective } from "./options.js";
import type { Scorer } from "./scorer.js";

export const NDCG_AT = 10;
const BATCH = 2048;

export interface Targets {
  labels: Float32Array;
  weights: Float32Array;
  groups: Int32Array;
}

/** Samples in batches that a network can hold. */
export function inBatches(layout: Layout, samples: Samples, rows = samples.numbers.rows): Samples[] {
  return Array.from({ length: Math.ceil(rows / BATCH) }, (_, batch) =>
    gatherSamples(
      layout,
      Array.from({ length: Math.min(BATCH, rows - batch * BATCH) }, (_, at) => [samples, batch * BATCH + at]),
    ),
  );
}

export async function marginsOver(scorer: Scorer, batches: readonly Samples[]): Promise<Float32Array[]> {
  const parts: Float32Array[][] = [];
  for (const batch of batches) parts.push(await scorer.margins(batch));
  return parts[0].map((_, label) => new Float32Array(parts.flatMap((part) => [...part[label]])));
}

export function weightedMean(weights: Float32Array, of: (row: number) => number, rows = weights.length): number {
  let [total, weight] = [0, 0];
  for (let row = 0; row < rows; row++) {
    total += weights[row] * of(row);
    weight += weights[row];
  }
  return total / weight;
}

export const byGroup = (groups: Int32Array): number[][] => [...groupBy(groups.keys(), (row) => groups[row]).values()];

export function aucOver(scores: Float32Array, labels: Float32Array, rows = [...scores.keys()]): number {
  const of = (isPositive: boolean): number[] =>
    rows.filter((row) => labels[row] > 0 === isPositive).map((row) => scores[row]);
  return auc(of(true), of(false));
}

/** The mean of each user's AUC, by their rows. Users who have one class only do not count. */
export function perUserAuc(scores: Float32Array, labels: Float32Array, users: Int32Array): number {
  const each = byGroup(users)
    .map((rows) => [aucOver(scores, labels, rows), rows.length])
    .filter(([value]) => !Number.isNaN(value));
  const sizes = Float32Array.from(each, ([, rows]) => rows);
  return weightedMean(sizes, (at) => each[at][0]);
}

/** A row's gain is its label, and rows with equal scores share theirs. Groups whose labels are all equal do not count. */
export function meanNdcg(scores: Float32Array, { labels, groups }: Targets): number {
  const gainBy = (rows: number[], by: Float32Array): number => {
    const sorted = rows.toSorted((a, b) => by[b] - by[a]);
    return sorted.slice(0, NDCG_AT).reduce((total, row, at) => {
      const tied = sorted.filter((other) => by[other] === by[row]);
      return total + mean(tied.map((other) => Math.max(0, labels[other]))) / Math.log2(at + 2);
    }, 0);
  };
  const mixed = byGroup(groups.subarray(0, scores.length)).filter(
    (rows) => rows.some((row) => labels[row] !== labels[rows[0]]) && rows.some((row) => labels[row] > 0),
  );
  return mean(mixed.map((rows) => gainBy(rows, scores) / gainBy(rows, labels)));
}

/** What training stops on, over the first rows: log loss, mean squared error, or 1 − NDCG. */
export function lossOf(objective: Objective, margins: Float32Array, targets: Targets): number {
  const { labels, weights } = targets;
  if (objective === "pairwise") return 1 - (meanNdcg(margins, targets) || 0);
  const loss = (row: number): number =>
    objective === "regression"
      ? (margins[row] - labels[row]) ** 2
      : -Math.log(Math.max(1e-15, sigmoid(labels[row] > 0 ? margins[row] : -margins[row])));
  return weightedMean(weights, loss, margins.length);
}
