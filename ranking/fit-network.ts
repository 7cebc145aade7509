import * as tf from "@tensorflow/tfjs-core";
import { mean, sum } from "../core/arrays.js";
import { badInput, choices, GraphkinError } from "../core/errors.js";
import type { LearningPoint, Progress } from "../core/progress.js";
import { Random } from "../core/random.js";
import { Matrix } from "../tensor/matrix.js";
import { gatherRows } from "../tensor/operators.js";
import { Adam } from "../training/adam.js";
import { bestRound, stopEarly } from "../training/early-stopping.js";
import { binaryLoss } from "../training/losses.js";
import { drawPairs } from "../training/pairs.js";
import { countOf, type Dataset } from "./dataset.js";
import { inBatches, lossOf, marginsOver } from "./measures.js";
import { RankNetwork, type RankPlan } from "./network.js";
import type { Label, RankSettings } from "./options.js";
import type { Labelled, Piece } from "./piles.js";
import { type NetworkState, networkScorer, type ScorerState } from "./scorer.js";

export interface Fitted {
  /** The model that did not learn from the held-back rows, and the one to keep. */
  judged: ScorerState;
  final: ScorerState;
  learning: LearningPoint[];
}

const BATCH = 256;
/** A round is half an epoch, within these steps. */
const STEPS = { least: 25, most: 2000 };
const [ROUNDS, BLIND_ROUNDS, PATIENCE] = [40, 6, 4];

function batchLoss(logits: tf.Tensor2D, batch: Labelled, labels: readonly Label[], random: Random): tf.Scalar {
  const total = sum(batch.weights);
  const shares = batch.weights.map((weight) => weight / total);
  const column = (values: Float32Array): tf.Tensor2D => new Matrix(values.length, 1, values).tensor();
  const losses = labels.map(({ objective, centre, spread }, at): tf.Scalar => {
    const [own, wanted] = [tf.slice(logits, [0, at], [-1, 1]), batch.labels[at]];
    if (objective === "binary") return binaryLoss(own, wanted, shares);
    if (objective === "regression")
      return tf.mul(
        tf.sum(
          tf.mul(tf.square(tf.sub(own, column(wanted.map((value) => (value - centre) / spread)))), column(shares)),
        ),
        0.5,
      );
    const { better, worse } = drawPairs(wanted, batch.groups, random);
    if (better.length === 0) return tf.mul(tf.sum(own), 0);
    const weights = Float32Array.from(better, (row) => shares[row]);
    const whole = sum(weights);
    return binaryLoss(
      tf.sub(gatherRows(own, better), gatherRows(own, worse)),
      weights.map(() => 1),
      weights.map((weight) => weight / whole),
    );
  });
  return losses.reduce((a, b) => tf.add(a, b));
}

class Training {
  readonly network: RankNetwork;
  readonly steps: number;
  private readonly optimizer: Adam;
  private readonly batches: AsyncGenerator<Labelled, never>;
  private readonly random: Random;
  private readonly rate: number;

  constructor(
    private readonly data: Dataset,
    pieces: readonly Piece[],
    plan: RankPlan,
    { seed = 0, freeze = [], rate }: RankSettings,
    start?: NetworkState,
  ) {
    this.network = new RankNetwork(plan, data.features.layout, start?.weights ?? seed);
    const names = this.network.parameters.all.map(({ name }) => name);
    const isUnder = (name: string, prefix: string): boolean => name === prefix || name.startsWith(`${prefix}.`);
    const unknown = freeze.find((prefix) => !names.some((name) => isUnder(name, prefix)));
    if (unknown !== undefined)
      throw badInput(`The model has no weights named ${unknown} to freeze.`, choices(unknown, names));
    this.rate = rate ?? (plan.model === "lr" ? 0.03 : 0.005) / (start ? 3 : 1);
    this.optimizer = new Adam(this.network.parameters, {
      rate: this.rate,
      decay: 0.01,
      seed,
      isFrozen: (name) => freeze.some((prefix) => isUnder(name, prefix)),
    });
    this.random = new Random(seed, "batches");
    this.batches = data.piles.batches(
      pieces,
      BATCH,
      data.labels.some(({ objective }) => objective === "pairwise"),
      this.random,
    );
    const usual = Math.min(STEPS.most, Math.max(STEPS.least, countOf(data.train) / BATCH / 2));
    this.steps = Math.ceil((usual * countOf(pieces)) / countOf(data.train));
  }

  /** The rate falls within each round, so that the round ends in a settled state. Returns the mean loss. */
  async round(number: number): Promise<number> {
    const losses: tf.Scalar[] = [];
    try {
      for (let step = 0; step < this.steps; step++) {
        const { value: batch } = await this.batches.next();
        this.optimizer.rate = (this.rate * Math.min(1, 0.05 + 2 * (1 - step / this.steps))) / (1 + (number - 1) / 8);
        losses.push(
          this.optimizer.step((pass) =>
            batchLoss(this.network.apply(batch.samples, pass), batch, this.data.labels, this.random),
          ),
        );
      }
      const loss = mean(await Promise.all(losses.map(async (each) => (await each.data())[0])));
      if (Number.isFinite(loss)) return loss;
      throw new GraphkinError("bad-input", "Training diverged.", "Scale any raw numbers, or lower `rate`.");
    } finally {
      tf.dispose(losses);
    }
  }

  async state(): Promise<NetworkState> {
    return { plan: this.network.plan, weights: await this.network.parameters.snapshot() };
  }

  dispose(): void {
    this.optimizer.dispose();
    this.network.parameters.dispose();
  }
}

/** Trains until the held-back rows stop gaining, and then again on every row for the best number of rounds. */
export async function fitNetwork(
  data: Dataset,
  plan: RankPlan,
  settings: RankSettings,
  progress: Progress,
  start?: NetworkState,
): Promise<Fitted> {
  const { held, labels } = data;
  const learning: LearningPoint[] = [];
  let [rounds, judged]: [number, NetworkState | undefined] = [settings.rounds ?? BLIND_ROUNDS, undefined];
  if (held) {
    const trial = new Training(data, data.train, plan, settings, start);
    const [scorer, batches] = [networkScorer(trial.network, labels), inBatches(data.features.layout, held.samples)];
    const epoch = Math.ceil(countOf(data.train) / BATCH / trial.steps);
    const maxRounds = settings.rounds ?? Math.max(ROUNDS, 3 * epoch);
    const schedule = { minRounds: Math.min(maxRounds, start ? 1 : epoch), maxRounds, patience: PATIENCE };
    rounds = await stopEarly(schedule, async (round) => {
      const loss = await trial.round(round);
      const margins = await marginsOver(scorer, batches);
      const heldBack = sum(
        labels.map(
          ({ objective, spread }, at) =>
            lossOf(objective, margins[at], { ...held, labels: held.labels[at] }) /
            (objective === "regression" ? 2 * spread ** 2 : 1),
        ),
      );
      learning.push({ round, loss, heldBack });
      progress.learned?.(plan.model, learning[round - 1]);
      if (
        bestRound(
          learning.map((point) => -(point.heldBack ?? 0)),
          schedule.minRounds,
        ) === round
      )
        judged = await trial.state();
      progress.step(`Trying ${plan.model}`, round, maxRounds);
      return -heldBack;
    }).finally(() => trial.dispose());
    progress.step(`Trying ${plan.model}`, 1, 1);
  }
  if (judged && data.split === "file") return { judged, final: judged, learning };
  const training = new Training(data, data.all, plan, settings, start);
  try {
    for (let round = 1; round <= rounds; round++) {
      const loss = await training.round(round);
      if (!held) learning.push({ round, loss });
      progress.learned?.(`${plan.model}, on every row`, { round, loss });
      progress.step(`Training ${plan.model}`, round, rounds);
    }
    const final = await training.state();
    return { judged: judged ?? final, final, learning };
  } finally {
    training.dispose();
  }
}
