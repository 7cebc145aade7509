import { z } from "zod";
import { figureShape } from "../../core/shapes.js";
import type { Matrix } from "../../tensor/matrix.js";

/** A tree's nodes, the root first. A split's children are `left` and the node after it. */
export type TreeNode = { value: number } | Split;

const splitShape = z.object({
  column: z.number(),
  /** A number goes left if it is at most this. */
  threshold: figureShape.optional(),
  /** A category goes left if it is one of these. */
  categories: z.array(z.number()).optional(),
  missingLeft: z.boolean(),
  left: z.number(),
});
export type Split = z.output<typeof splitShape>;

/** A prediction is `base` plus one leaf's value from each tree. */
export const forestShape = z.object({
  base: z.number(),
  trees: z.array(z.array(z.union([z.object({ value: z.number() }), splitShape]))),
});
export type Forest = z.output<typeof forestShape>;

/** Rows go down a tree together, as many as the CPU's cache holds. */
const block = new Int32Array(1024);

/** Moves those of the block's rows that go left to the front, and returns where they end. A test of a number has no branch to mispredict. */
function partition(split: Split, { columns, values }: Matrix, start: number, end: number): number {
  const { column, threshold = 0, categories } = split;
  const missingLeft = Number(split.missingLeft);
  let lefts = start;
  for (let at = start; at < end; at++) {
    const row = block[at];
    const value = values[row * columns + column];
    block[at] = block[lefts];
    block[lefts] = row;
    const passes = categories ? Number(categories.includes(value)) : Number(value <= threshold);
    lefts += passes | (missingLeft & Number(Number.isNaN(value)));
  }
  return lefts;
}

export function addTree(tree: readonly TreeNode[], inputs: Matrix, scores: Float32Array | Float64Array): void {
  const descend = (place: number, start: number, end: number): void => {
    const node = tree[place];
    if ("value" in node) {
      for (let at = start; at < end; at++) scores[block[at]] += node.value;
      return;
    }
    const middle = partition(node, inputs, start, end);
    if (start < middle) descend(node.left, start, middle);
    if (middle < end) descend(node.left + 1, middle, end);
  };
  for (let first = 0; first < inputs.rows; first += block.length) {
    const count = Math.min(block.length, inputs.rows - first);
    for (let at = 0; at < count; at++) block[at] = first + at;
    descend(0, 0, count);
  }
}

/** NaN is a missing value. The sum is in 32 bits, as XGBoost's is, so that an imported model gives its very scores. `offset` is a column that the trees add to. */
export function predictForest({ base, trees }: Forest, inputs: Matrix, offset?: number): Float32Array {
  const scores =
    offset === undefined
      ? new Float32Array(inputs.rows).fill(base)
      : inputs.column(offset).map((margin) => margin + base);
  for (const tree of trees) addTree(tree, inputs, scores);
  return scores;
}
