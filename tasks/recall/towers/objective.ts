import * as tf from "@tensorflow/tfjs-core";
import { sum } from "../../../core/arrays.js";
import type { Random } from "../../../core/random.js";
import { unit } from "../../../tensor/arithmetic.js";
import type { Csr } from "../../../tensor/csr.js";
import { Matrix } from "../../../tensor/matrix.js";
import { gatherRows } from "../../../tensor/operators.js";
import { Dense } from "../../../training/dense.js";
import { classLoss, denseOf, retrievalLoss } from "../../../training/losses.js";
import type { Parameter, Parameters } from "../../../training/parameters.js";
import type { RecallSettings } from "../options.js";
import type { RecallBatch } from "./batches.js";

export const LOSSES = ["edges", "users", "items"] as const;
export type LossWeights = Partial<Record<(typeof LOSSES)[number], number>>;

const MAX_PAIRS = 128;
const PAIR_TEMPERATURE = 0.2;

/** Σ w·cross-entropy over the batch's items. The logits lose the log of each item's chance to be there, or popular items would be pushed down. */
function edgeLoss(users: tf.Tensor2D, items: tf.Tensor2D, batch: RecallBatch, kind: RecallSettings["loss"]): tf.Scalar {
  const { targets, known, strengths, logChances } = batch;
  const total = sum(strengths) || 1;
  const weights = strengths.map((strength) => strength / total);
  const corrections = new Matrix(...items.shape);
  for (const [row, chance] of logChances.entries()) corrections.values[(row + 1) * corrections.columns - 1] = -chance;
  const corrected: tf.Tensor2D = tf.add(items, corrections.tensor());
  if (kind !== "binary") return retrievalLoss(users, corrected, targets, weights, known);
  const logits: tf.Tensor2D = tf.add(tf.matMul(users, corrected, false, true), denseOf(known, -50));
  // Nearly every pair is a negative, so a score of 0 stands for the odds of a random one.
  const catalogue = sum(logChances.map((chance) => Math.exp(-chance)));
  const odds = tf.sub<tf.Tensor2D>(logits, Math.log(catalogue * (targets.rows / targets.entries)));
  const places = targets.indexes.map((column, at) => targets.entryRows[at] * targets.columns + column);
  const wanted = gatherRows(tf.reshape(odds, [odds.size, 1]), places);
  const others = tf.sub(tf.sum(tf.softplus(odds)), tf.sum(tf.softplus(wanted)));
  return tf.add(
    tf.sum(tf.mul(tf.softplus(tf.neg(wanted)), new Matrix(weights.length, 1, weights).tensor())),
    tf.div(others, targets.entries),
  );
}

/** Pairs of columns that share a row of `groups`. No column is in two pairs. */
function pairsIn(groups: Csr, random: Random): [Int32Array, Int32Array] {
  const [firsts, seconds, used]: [number[], number[], Set<number>] = [[], [], new Set()];
  for (let row = 0; row < groups.rows && firsts.length < MAX_PAIRS; row++) {
    if (groups.degree(row) < 2) continue;
    const [first, second] = random.choose(groups.row(row), 2);
    if (first === second || used.has(first) || used.has(second)) continue;
    used.add(first).add(second);
    firsts.push(first);
    seconds.push(second);
  }
  return [Int32Array.from(firsts), Int32Array.from(seconds)];
}

/**
 * The edge loss, and reconstruction losses that pull together users who share an item and items that share a user.
 * They are summed as Σ exp(−s)·loss + s, where each s is learned (Kendall, Gal and Cipolla, 2018).
 */
export class Objective {
  private readonly heads: Dense[];
  private readonly uncertainty?: Parameter;

  constructor(
    parameters: Parameters,
    width: number,
    private readonly settings: Pick<RecallSettings, "loss" | "reconstruction" | "lossWeights">,
  ) {
    // Each has a projection of its own, so that it shapes the embeddings without dictating their angles.
    this.heads = !settings.reconstruction
      ? []
      : LOSSES.slice(1).map((name) => new Dense(parameters, `loss.${name}`, width + 1, width));
    if (settings.lossWeights !== "fixed" && this.heads.length > 0)
      this.uncertainty = parameters.matrix("loss.uncertainty", 1, LOSSES.length, 0);
  }

  /** The loss to descend, and the edge loss alone. */
  apply(
    users: tf.Tensor2D,
    items: tf.Tensor2D,
    batch: RecallBatch,
    random: Random,
  ): [total: tf.Scalar, edges: tf.Scalar] {
    const edges = edgeLoss(users, items, batch, this.settings.loss);
    const pulls = this.heads.map((head, at) => {
      const pairs = pairsIn(at === 0 ? batch.targets.transposed.csr : batch.targets, random);
      if (pairs[0].length < 2) return undefined;
      const [firsts, seconds] = pairs.map((rows) => unit(head.apply(gatherRows(at === 0 ? users : items, rows))));
      return classLoss(
        tf.mul(tf.matMul(firsts, seconds, false, true), 1 / PAIR_TEMPERATURE),
        pairs[0].map((_, row) => row),
      );
    });
    const logs = this.uncertainty && tf.split(this.uncertainty.value, LOSSES.length, 1).map((each) => tf.sum(each));
    const terms = [edges, ...pulls].flatMap((loss, at) => {
      if (!loss) return [];
      return [logs ? tf.add<tf.Scalar>(tf.mul(loss, tf.exp(tf.neg(logs[at]))), logs[at]) : loss];
    });
    return [terms.reduce((a, b) => tf.add(a, b)), edges];
  }

  async weights(): Promise<LossWeights> {
    const logs = await this.uncertainty?.value.data();
    return Object.fromEntries(
      LOSSES.slice(0, 1 + this.heads.length).map((name, at) => [name, Math.exp(-(logs?.[at] ?? 0))]),
    );
  }
}
