import { concatenate, pick, range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { Network, type NetworkPlan } from "../../gnn/network.js";
import { NetworkLearner, type TrainingBatch } from "../../gnn/network-learner.js";
import type { TrainingDataset } from "../../gnn/training-dataset.js";
import type { RowSource } from "../../sampling/row-source.js";
import { binaryLoss } from "../../training/losses.js";
import type { TrainerSettings } from "../../training/settings.js";
import { balanced, drawNegatives, type Examples } from "./examples.js";
import type { SeedWeights } from "./seed-weights.js";

export const NEGATIVE_DRAWS = ["random", "low-scorers"] as const;
type NegativeDraw = (typeof NEGATIVE_DRAWS)[number];

const STEPS_PER_EPOCH = 5;
/** A third of a batch is seeds. */
const BATCH = 384;

export interface NetworkSettings extends TrainerSettings {
  drawNegatives?: NegativeDraw;
}

/** Trains one network to tell seeds from users drawn afresh at every step, an epoch at a time. */
export class SeedLearner extends NetworkLearner {
  private readonly counts: { seeds: number; negatives: number };
  private order: Int32Array = new Int32Array(0);

  constructor(
    data: TrainingDataset,
    plan: NetworkPlan,
    private readonly settings: NetworkSettings,
    seed: number,
    frozen?: { rows: RowSource; width: number },
  ) {
    const shape = { ...data.networkShape(1), ...(frozen && { inputs: frozen.width, vocabulary: 0 }) };
    const { batch = BATCH, rate: learningRate = 0.005, weightDecay = 8 } = settings;
    super(data, new Network(plan, shape, seed), {
      learningRate,
      weightDecay,
      seed,
      stream: "batches",
      inputs: frozen?.rows,
    });
    this.counts = { seeds: Math.floor(batch / 3), negatives: batch - Math.floor(batch / 3) };
  }

  /** Returns the epoch's mean loss. */
  async trainEpoch(examples: Examples, weightOf: SeedWeights): Promise<number> {
    const isRandom = this.steps === 0 || this.settings.drawNegatives !== "low-scorers";
    const pool = isRandom ? examples : { ...examples, unlabelled: await this.lowScorers(examples.unlabelled) };
    const work = Array.from({ length: STEPS_PER_EPOCH }, (): TrainingBatch => {
      const seeds = this.random.choose(pool.seeds, this.counts.seeds);
      const negatives = drawNegatives(pool, this.counts.negatives, this.random);
      const { labels, weights } = balanced(Float64Array.from(seeds, weightOf), negatives.length);
      const nodes = concatenate([seeds, negatives]);
      // Seeds share neighbours, and cost less than others do. Mixed, they give each worker's shard as much work.
      if (this.order.length !== nodes.length) this.order = new Random("shards").places(nodes.length, nodes.length);
      const { order } = this;
      return {
        targets: order.map((at) => nodes[at]),
        loss: (logits) => binaryLoss(logits, pick(labels, order), pick(weights, order)),
      };
    });
    return this.train(work);
  }

  /** A fresh draw of unlabelled users, less the quarter that looks most like the seeds. */
  private async lowScorers(unlabelled: Int32Array): Promise<Int32Array> {
    const drawn = this.random.choose(unlabelled, STEPS_PER_EPOCH * this.counts.negatives);
    const scores = (await this.score(drawn)).values;
    const ascending = range(0, drawn.length).sort((a, b) => scores[a] - scores[b]);
    return ascending.subarray(0, Math.ceil(0.75 * drawn.length)).map((at) => drawn[at]);
  }
}
