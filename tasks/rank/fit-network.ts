import * as tf from "@tensorflow/tfjs-core";
import { pick, range, sum } from "../../core/arrays.js";
import { badInput, choices } from "../../core/errors.js";
import type { LearningPoint, Progress } from "../../core/progress.js";
import { Random } from "../../core/random.js";
import type { Samples } from "../../features/samples.js";
import { DenseStore } from "../../ranking/dense-store.js";
import { RankNetwork, type RankPlan } from "../../ranking/network.js";
import { Adam } from "../../training/adam.js";
import { rowsToRun } from "../../training/distributed/all-reduce.js";
import { binaryLoss, meanLoss, pairwiseLoss, squaredLoss } from "../../training/losses.js";
import { drawPairs } from "../../training/pairs.js";
import { fieldsOf, type Resumable } from "../../training/run.js";
import { scheduleOf } from "../../training/settings.js";
import { type Fitted as FitResult, type Learner, Trainer } from "../../training/trainer.js";
import { Batches } from "./batches.js";
import { countOf, type Dataset } from "./dataset.js";
import type { NetworkState } from "./format.js";
import { inBatches, lossOf, marginsOver } from "./measures.js";
import type { Label, RankSettings } from "./options.js";
import { networkScorer, type ScorerState } from "./scorer.js";
import { type Labelled, rowsOf, type SpillBlock, samplesOf, targetsOf } from "./spill-file.js";

export interface Fitted<State = ScorerState> {
  /** The model that did not learn from the validation rows, and the one to keep. Checkpoints have these names. */
  judged: State;
  final: State;
  learning: LearningPoint[];
}

type Learned = Pick<NetworkState, "weights">;

const BATCH = 256;
/** An epoch is half a pass over the rows, within these steps. */
const STEPS = { least: 25, most: 2000 };
const EPOCHS = 40;
const FIXED_EPOCHS = 6;
const PATIENCE = 4;

function sharesOf(weights: Float32Array): Float32Array {
  const total = sum(weights);
  return weights.map((weight) => weight / total);
}

function batchLoss(
  logits: tf.Tensor2D,
  batch: Omit<Labelled, "samples">,
  labels: readonly Label[],
  random: Random,
): tf.Scalar {
  const shares = sharesOf(batch.weights);
  const losses = labels.map(({ objective, centre, spread }, at): tf.Scalar => {
    const margins = tf.slice(logits, [0, at], [-1, 1]);
    const wanted = batch.labels[at];
    if (objective === "binary") return binaryLoss(margins, wanted, shares);
    if (objective === "regression") {
      const standardized = wanted.map((value) => (value - centre) / spread);
      return squaredLoss(margins, standardized, shares);
    }
    const pairs = drawPairs(wanted, batch.groups, random);
    return pairwiseLoss(margins, pairs, sharesOf(pick(shares, pairs.better)));
  });
  return losses.reduce((a, b) => tf.add(a, b));
}

class RankLearner implements Learner<Learned> {
  evaluate?: () => Promise<number>;
  readonly network: RankNetwork<Samples>;
  readonly steps: number;
  readonly batch: number;
  readonly checkpointState: Resumable[];
  private readonly optimizer: Adam;
  private readonly batches: Batches;
  private readonly random: Random;
  private readonly learningRate: number;

  constructor(
    private readonly data: Dataset,
    blocks: readonly SpillBlock[],
    plan: RankPlan,
    { seed = 0, freeze = [], rate, weightDecay = 0.01, batch = BATCH }: RankSettings,
    start?: NetworkState,
  ) {
    this.network = new RankNetwork(plan, new DenseStore(data.layout), start?.weights ?? seed);
    const names = this.network.parameters.all.map(({ name }) => name);
    const isUnder = (name: string, prefix: string): boolean => name === prefix || name.startsWith(`${prefix}.`);
    const unknown = freeze.find((prefix) => !names.some((name) => isUnder(name, prefix)));
    if (unknown !== undefined)
      throw badInput(`The model has no weights named ${unknown} to freeze.`, choices(unknown, names));
    this.learningRate = rate ?? (plan.model === "lr" ? 0.03 : 0.005) / (start ? 3 : 1);
    const isPairwise = data.labels.some(({ objective }) => objective === "pairwise");
    // A difference of two scores does not depend on their bias.
    const isIdleBias = (name: string): boolean =>
      /^(wide|head)\.(\d+\.)?bias$/.test(name) && data.labels.every(({ objective }) => objective === "pairwise");
    this.optimizer = new Adam(this.network.parameters, {
      learningRate: this.learningRate,
      weightDecay,
      // What shifts a whole group's scores has no gradient but rounding error, which must not turn into steps.
      epsilon: isPairwise ? 1e-6 : undefined,
      seed,
      isFrozen: (name) => isIdleBias(name) || freeze.some((prefix) => isUnder(name, prefix)),
    });
    this.random = new Random(seed, "batches");
    this.batches = new Batches(data.spill, blocks, isPairwise, this.random);
    this.checkpointState = [this.optimizer, fieldsOf(this.random, "counter"), fieldsOf(this.batches, "position")];
    this.batch = batch;
    const usual = Math.min(STEPS.most, Math.max(STEPS.least, countOf(data.train) / batch / 2));
    this.steps = Math.ceil((usual * countOf(blocks)) / countOf(data.train));
  }

  /** The rate falls within each epoch, so that it ends in a settled state. Returns the mean loss. */
  trainEpoch(epoch: number): Promise<number> {
    return meanLoss(async (note) => {
      for (let step = 0; step < this.steps; step++) {
        this.optimizer.learningRate =
          (this.learningRate * Math.min(1, 0.05 + 2 * (1 - step / this.steps))) / (1 + (epoch - 1) / 8);
        note(await this.step());
      }
    });
  }

  private async step(): Promise<tf.Scalar> {
    const { run, layout, labels } = this.data;
    const picks = await this.batches.next(this.batch);
    const shard = run.team.shard(picks.length);
    const rows = rowsToRun(shard);
    const samples = samplesOf(layout, picks.slice(...rows));
    return this.optimizer.distributedStep(run.team, {
      shards: [shard],
      forward: (pass) => [this.network.apply(samples, pass.about(range(...rows)))],
      loss: ([logits]) => batchLoss(logits, targetsOf(labels.length, picks), labels, this.random),
    });
  }

  async state(): Promise<Learned> {
    return { weights: await this.network.parameters.snapshot() };
  }

  dispose(): void {
    this.optimizer.dispose();
    this.network.parameters.dispose();
  }
}

/** Returns a function that gives the network's loss on the held-back rows, of which each worker scores its shard. */
function validationLoss(
  { run: { team }, layout, labels }: Dataset,
  validation: Labelled,
  network: RankNetwork<Samples>,
): () => Promise<number> {
  const { start, end, count } = team.shard(validation.weights.length);
  const own = team.size === 1 ? validation.samples : samplesOf(layout, rowsOf(validation).slice(start, end));
  const batches = inBatches(layout, own);
  return async () => {
    const local = end > start ? await marginsOver(networkScorer(network, labels), batches) : [];
    return sum(
      labels.map(({ objective, spread }, at) => {
        const margins = new Float32Array(count);
        margins.set(local[at] ?? [], start);
        team.sum("held-back margins", margins);
        const loss = lossOf(objective, margins, { ...validation, labels: validation.labels[at] });
        return loss / (objective === "regression" ? 2 * spread ** 2 : 1);
      }),
    );
  };
}

/** Trains until the held-back rows stop gaining, and then again on every row for the best number of epochs. */
export async function fitNetwork(
  data: Dataset,
  plan: RankPlan,
  settings: RankSettings,
  progress: Progress,
  start?: NetworkState,
): Promise<Fitted> {
  const { validation, run } = data;
  const trainer = new Trainer({ run, progress });
  const { model } = plan;
  const stateOf = ({ state }: FitResult<Learned>): NetworkState => ({ kind: "network", plan, weights: state.weights });
  let tried: FitResult<Learned> | undefined;
  if (validation) {
    const trial = new RankLearner(data, data.train, plan, settings, start);
    const pass = Math.ceil(countOf(data.train) / trial.batch / trial.steps);
    const usual = { minEpochs: start ? 1 : pass, maxEpochs: Math.max(EPOCHS, 3 * pass), patience: PATIENCE };
    const epochs = scheduleOf(settings, usual);
    trial.evaluate = validationLoss(data, validation, trial.network);
    tried = await trainer.fit(trial, { stage: "trying", epochs, isLoss: true, curve: model, label: `Trying ${model}` });
    if (data.split === "file") return { judged: stateOf(tried), final: stateOf(tried), learning: tried.learning };
  }
  const final = await trainer.fit(new RankLearner(data, data.all, plan, settings, start), {
    stage: "training",
    epochs: tried?.epoch ?? settings.rounds ?? FIXED_EPOCHS,
    curve: `${model}, on every row`,
    label: `Training ${model}`,
  });
  const evaluated = tried ?? final;
  return { judged: stateOf(evaluated), final: stateOf(final), learning: evaluated.learning };
}
