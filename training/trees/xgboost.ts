/** Reads what XGBoost's `save_model("model.json")` writes. */
import { z } from "zod";
import { readConfig } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import type { Forest, TreeNode } from "./forest.js";

export interface ImportedForest {
  forest: Forest;
  objective: "binary" | "regression" | "pairwise";
  /** Empty where it was trained on an array. */
  names: string[];
  width: number;
}

const OBJECTIVES: Record<string, ImportedForest["objective"]> = {
  "binary:logistic": "binary",
  "reg:logistic": "binary",
  "reg:squarederror": "regression",
  "reg:absoluteerror": "regression",
  "reg:pseudohubererror": "regression",
  "rank:pairwise": "pairwise",
  "rank:ndcg": "pairwise",
  "rank:map": "pairwise",
};

const numbers = z.array(z.number());
const treeShape = z.object({
  left_children: numbers,
  right_children: numbers,
  split_indices: numbers,
  split_conditions: z.array(z.number().catch(0)),
  default_left: z.array(z.coerce.boolean()),
  categories: numbers.default([]),
  categories_nodes: numbers.default([]),
  categories_segments: numbers.default([]),
  categories_sizes: numbers.default([]),
});
const fileShape = z.object({
  learner: z.object({
    feature_names: z.array(z.string()).default([]),
    objective: z.object({ name: z.enum(Object.keys(OBJECTIVES)) }),
    learner_model_param: z.object({
      base_score: z.string(),
      num_feature: z.coerce.number().int().min(1).max(100_000),
      num_target: z.literal("1").optional(),
    }),
    gradient_booster: z.object({
      name: z.literal("gbtree"),
      model: z.object({
        trees: z.array(treeShape),
        cats: z.object({ enc: z.array(z.unknown()).max(0, "train on the categories' whole-number codes") }).optional(),
      }),
    }),
  }),
});

/** XGBoost goes left below a 32-bit threshold, and Graphkin up to one. */
function justBelow(threshold: number): number {
  const float = Float32Array.of(threshold);
  if (float[0] === 0) return -(2 ** -149);
  new Int32Array(float.buffer)[0] -= Math.sign(float[0]);
  return float[0];
}

function treeOf(given: z.output<typeof treeShape>, width: number, path: string): TreeNode[] {
  const [tree, order]: [TreeNode[], number[]] = [[], [0]];
  for (const node of order) {
    const [left, right, column] = [given.left_children[node], given.right_children[node], given.split_indices[node]];
    if (left === undefined || order.length > given.left_children.length || (left >= 0 && !(column < width)))
      throw badInput(`${path} has a damaged tree.`, "Save the model again.");
    if (left < 0) {
      tree.push({ value: Math.fround(given.split_conditions[node]) });
      continue;
    }
    const set = given.categories_nodes.indexOf(node);
    const start = given.categories_segments[set];
    const [missingLeft, next] = [given.default_left[node], order.length];
    // XGBoost sends a set's members to the right.
    order.push(...(set < 0 ? [left, right] : [right, left]));
    tree.push(
      set < 0
        ? { column, threshold: justBelow(given.split_conditions[node]), missingLeft, left: next }
        : {
            column,
            categories: given.categories.slice(start, start + given.categories_sizes[set]),
            missingLeft: !missingLeft,
            left: next,
          },
    );
  }
  return tree;
}

export async function importXgboost(path: string): Promise<ImportedForest> {
  // A categorical split has NaN for its threshold, which JSON lacks.
  const { learner } = await readConfig(path, fileShape, (text) =>
    JSON.parse(text.replace(/(?<=[[,])NaN(?=[\],])/g, "0")),
  );
  const { base_score, num_feature: width } = learner.learner_model_param;
  const [objective, start] = [
    OBJECTIVES[learner.objective.name],
    Math.fround(Number(base_score.replace(/[[\]]/g, ""))),
  ];
  const trees = learner.gradient_booster.model.trees.map((tree) => treeOf(tree, width, path));
  const base = objective === "binary" ? Math.log(start / (1 - start)) : start;
  return { forest: { base, trees }, objective, names: learner.feature_names, width };
}
