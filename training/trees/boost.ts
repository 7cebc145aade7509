import { countBelow, range } from "../../core/arrays.js";
import { type Shard, SOLO, type Team } from "../distributed/team.js";
import { sigmoid, softplus } from "../metrics.js";
import type { Pairs } from "../pairs.js";
import type { Resumable } from "../run.js";
import type { BinnedColumn } from "./bins.js";
import type { Forest, TreeNode } from "./forest.js";
import { type GrowOptions, growTree } from "./grow.js";
import { Histograms } from "./histogram.js";

export interface BoostOptions extends GrowOptions {
  objective: "binary" | "regression" | "pairwise";
}

interface BoosterState {
  trees: Forest["trees"];
  scores: Float64Array;
}

export interface Targets {
  labels: Float32Array;
  /** A row of weight 0 takes no part. */
  weights: Float32Array;
  /** For the pairwise objective: new pairs for each tree. */
  pairs?(): Pairs;
}

function lossOf(objective: BoostOptions["objective"], scores: Float64Array, { labels, weights }: Targets): number {
  let total = 0;
  let weight = 0;
  for (let row = 0; row < scores.length; row++) {
    const score = scores[row];
    if (weights[row] === 0) continue;
    total +=
      weights[row] * (objective === "binary" ? softplus(score) - labels[row] * score : (score - labels[row]) ** 2 / 2);
    weight += weights[row];
  }
  return total / weight;
}

/** Gradient-boosted trees on histograms (Friedman, 2001; Chen and Guestrin, 2016), a tree at a time. */
export class Booster implements Resumable<BoosterState> {
  readonly forest: Forest;
  private readonly histograms: Histograms;
  private readonly shard: Shard;
  /** Those of the shard that take part, counted from its start. */
  private readonly rows: Int32Array;
  private pairLoss = 0;
  private readonly scores: Float64Array;
  private readonly derivatives: { gradients: Float32Array; curvatures: Float32Array };

  constructor(
    columns: readonly BinnedColumn[],
    private readonly targets: Targets,
    private readonly options: BoostOptions,
    /** A forest to go on from, and its score for each row. */
    start?: { forest: Forest; scores: Float32Array },
    /** Each worker's `columns` have its shard of the rows. The targets and scores, a few numbers a row, are of them all. */
    private readonly team: Team = SOLO,
  ) {
    this.histograms = new Histograms(columns);
    const { labels, weights } = targets;
    const counted = range(0, labels.length).filter((row) => weights[row] > 0);
    this.shard = team.shard(labels.length);
    const { start: first, end } = this.shard;
    this.rows = counted.subarray(countBelow(counted, first), countBelow(counted, end)).map((row) => row - first);
    const total = (of: (row: number) => number): number =>
      counted.reduce((sum, row) => sum + weights[row] * of(row), 0);
    const average = total((row) => labels[row]) / total(() => 1);
    const base = { binary: Math.log((average + 1e-9) / (1 - average + 1e-9)), regression: average, pairwise: 0 };
    this.forest = { base: start?.forest.base ?? base[options.objective], trees: [...(start?.forest.trees ?? [])] };
    this.scores = start ? new Float64Array(start.scores) : new Float64Array(labels.length).fill(this.forest.base);
    this.derivatives = { gradients: new Float32Array(labels.length), curvatures: new Float32Array(labels.length) };
  }

  get loss(): number {
    if (this.targets.pairs) return this.pairLoss;
    return lossOf(this.options.objective, this.scores, this.targets);
  }

  save(): BoosterState {
    return { trees: this.forest.trees, scores: this.scores };
  }

  restore({ trees, scores }: BoosterState): void {
    this.forest.trees = trees;
    this.scores.set(scores);
  }

  addTree(): TreeNode[] {
    const { rows, scores, derivatives, targets } = this;
    const { start, end, count } = this.shard;
    if (targets.pairs) this.derivePairs(targets.pairs());
    else this.deriveRows();
    const own = {
      gradients: derivatives.gradients.subarray(start, end),
      curvatures: derivatives.curvatures.subarray(start, end),
    };
    const tree = growTree(this.histograms, rows, own, scores.subarray(start, end), this.options, this.team);
    this.team.joinShards("the trees' scores", { values: scores, rows: count });
    this.forest.trees.push(tree);
    return tree;
  }

  private deriveRows(): void {
    const { rows, scores, shard } = this;
    const { labels, weights } = this.targets;
    const { gradients, curvatures } = this.derivatives;
    const isBinary = this.options.objective === "binary";
    for (let at = 0; at < rows.length; at++) {
      const row = shard.start + rows[at];
      const predicted = isBinary ? sigmoid(scores[row]) : scores[row];
      gradients[row] = weights[row] * (predicted - labels[row]);
      curvatures[row] = weights[row] * (isBinary ? predicted * (1 - predicted) : 1);
    }
  }

  /** RankNet's loss: softplus(worse − better). */
  private derivePairs({ better, worse }: Pairs): void {
    const gradients = this.derivatives.gradients.fill(0);
    const curvatures = this.derivatives.curvatures.fill(0);
    this.pairLoss = 0;
    for (let at = 0; at < better.length; at++) {
      const weight = this.targets.weights[better[at]];
      const wrong = sigmoid(this.scores[worse[at]] - this.scores[better[at]]);
      gradients[better[at]] -= weight * wrong;
      gradients[worse[at]] += weight * wrong;
      curvatures[better[at]] += 2 * weight * wrong * (1 - wrong);
      curvatures[worse[at]] += 2 * weight * wrong * (1 - wrong);
      this.pairLoss -= Math.log(1 - wrong + 1e-12) / better.length;
    }
  }
}
