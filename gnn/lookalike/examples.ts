import { concatenate, maskOf } from "../../core/arrays.js";
import type { Random } from "../../core/random.js";

/** What a lookalike model learns from. The three lists have no node in common. */
export interface Examples {
  seeds: Int32Array;
  /** Everyone else who meets the filter. They are not negatives: the audience is among them. */
  unlabelled: Int32Array;
  /** Users who are known not to respond. */
  negatives: Int32Array;
}

/** Up to `count` users to set against the seeds. Known negatives make up half, where there are enough. */
export function drawNegatives({ unlabelled, negatives }: Examples, count: number, random: Random): Int32Array {
  const known = random.choose(negatives, Math.ceil(count / 2));
  return concatenate([known, random.choose(unlabelled, count - known.length)]);
}

/** Targets for a binary loss in which the positives, who come first, weigh as much as the others, and all sum to 1. */
export function balanced(positives: number, others: number): { labels: Float32Array; weights: Float32Array } {
  return {
    labels: new Float32Array(positives + others).fill(1, 0, positives),
    weights: new Float32Array(positives + others).fill(0.5 / others).fill(0.5 / positives, 0, positives),
  };
}

export function without(nodes: Int32Array, removed: Int32Array, count: number): Int32Array {
  const isRemoved = maskOf(count, removed);
  return nodes.filter((node) => !isRemoved[node]);
}
