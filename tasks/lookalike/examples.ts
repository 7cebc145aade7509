import { concatenate, maskOf, sum } from "../../core/arrays.js";
import { largeArray } from "../../core/large-arrays.js";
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

/** Targets for a binary loss. The positives come first, share half the weight in these proportions, and all sum to 1. */
export function balanced(positives: Float64Array, others: number): { labels: Float32Array; weights: Float32Array } {
  const total = sum(positives);
  const weights = new Float32Array(positives.length + others).fill(0.5 / others);
  weights.set(positives.map((weight) => (0.5 * weight) / total));
  return { labels: new Float32Array(weights.length).fill(1, 0, positives.length), weights };
}

export function without(nodes: Int32Array, removed: Int32Array, count: number): Int32Array {
  const isRemoved = maskOf(count, removed);
  const kept = largeArray(Int32Array, nodes.length);
  let size = 0;
  for (let at = 0; at < nodes.length; at++) if (!isRemoved[nodes[at]]) kept[size++] = nodes[at];
  return kept.subarray(0, size);
}
