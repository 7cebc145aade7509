import type * as tf from "@tensorflow/tfjs-core";
import { keyOf, Random } from "../core/random.js";
import { readAhead } from "../core/read-ahead.js";
import type { RowSource } from "../sampling/row-source.js";
import type { SampleSpec, Visibility } from "../sampling/sample-spec.js";
import { Adam } from "../training/adam.js";
import { rowsToRun } from "../training/distributed/all-reduce.js";
import type { Shard, Team } from "../training/distributed/team.js";
import { meanLoss } from "../training/losses.js";
import type { Pass } from "../training/pass.js";
import { fieldsOf, type Resumable } from "../training/run.js";
import { shrinkHeap } from "../training/shrink-heap.js";
import type { Learner } from "../training/trainer.js";
import type { Network, NetworkState } from "./network.js";
import { NetworkScorer } from "./network-scorer.js";
import type { TrainingDataset } from "./training-dataset.js";

const STEPS_BETWEEN_SHRINKS = 256;

export interface TrainingBatch extends Pick<Visibility, "hidden"> {
  /** Numbered as in the view. */
  targets: Int32Array;
  loss(logits: tf.Tensor2D): tf.Scalar;
}

export interface LearnerOptions {
  learningRate: number;
  weightDecay: number;
  /** Of the draws and of dropout; by default, the dataset's. */
  seed?: number;
  /** The name of the stream of `random`. */
  stream: string;
  /** In the place of the dataset's rows. */
  inputs?: RowSource;
}

/** Trains a network, and scores with it as it learns. The run's workers share both. A task adds its batches and its metric. */
export class NetworkLearner extends NetworkScorer {
  /** How many steps it has taken. */
  steps = 0;
  /** For drawing batches. */
  readonly random: Random;
  readonly checkpointState: Resumable[];
  private readonly optimizer: Adam;
  private readonly seed: number;
  private readonly team: Team;

  /** It takes over `network`. */
  constructor(data: TrainingDataset, network: Network, { seed = data.seed, stream, inputs, ...rates }: LearnerOptions) {
    super(data, network, { inputs, workers: data.run.team, keepsSamples: true });
    this.team = data.run.team;
    this.seed = seed;
    this.random = new Random(seed, stream);
    this.optimizer = new Adam(network.parameters, { ...rates, seed });
    this.checkpointState = [this.optimizer, fieldsOf(this.random, "counter"), fieldsOf(this, "steps")];
  }

  /** What the `Trainer` drives. */
  with(task: Pick<Learner<NetworkState>, "trainEpoch" | "evaluate">): Learner<NetworkState> {
    const { checkpointState, network } = this;
    return { ...task, checkpointState, state: () => network.state(), dispose: () => this.dispose() };
  }

  /** Takes a step for each batch, and returns their mean loss. Each step draws its neighbours afresh. */
  train(work: Iterable<TrainingBatch>): Promise<number> {
    return meanLoss(async (note) => {
      for await (const [sample, sampleNext] of readAhead(this.data.loader.sample(this.specs(work)))) {
        const { loss, shard } = sample.spec;
        const step = (logits: (pass: Pass) => tf.Tensor2D): Promise<tf.Scalar> =>
          this.optimizer.distributedStep(this.team, {
            shards: [shard],
            forward: (pass) => [logits(pass)],
            loss: ([whole]) => loss(whole),
          });
        const value = await this.run(sample, (logits) => this.network.overlap(() => step(logits), sampleNext));
        note(value);
        this.data.loader.free(sample);
        if (this.steps % STEPS_BETWEEN_SHRINKS === 0) await shrinkHeap();
      }
    });
  }

  override dispose(): void {
    this.optimizer.dispose();
    super.dispose();
  }

  private *specs(work: Iterable<TrainingBatch>): Generator<TrainingBatch & SampleSpec & { shard: Shard }> {
    for (const batch of work) {
      const shard = this.team.shard(batch.targets.length);
      const rows = rowsToRun(shard);
      yield {
        ...batch,
        ...this.specFor(batch.targets.subarray(...rows), keyOf(this.seed, "step", this.steps++)),
        shard,
      };
    }
  }
}
