import * as tf from "@tensorflow/tfjs-core";
import { mean, sum } from "../../../core/arrays.js";
import type { LearningPoint } from "../../../core/progress.js";
import { Random } from "../../../core/random.js";
import { readAhead } from "../../../core/read-ahead.js";
import { nodeType } from "../../../core/schema.js";
import { Towers, type TowersState } from "../../../gnn/towers/towers.js";
import type { TrainingDataset } from "../../../gnn/training-dataset.js";
import type { Cut } from "../../../sampling/sample-spec.js";
import { overlap } from "../../../tensor/cpu/queue.js";
import { Adam, type SharedBatch } from "../../../training/adam.js";
import { rowsToRun } from "../../../training/distributed/all-reduce.js";
import { SOLO, type Team } from "../../../training/distributed/team.js";
import { mustBeFinite } from "../../../training/divergence.js";
import { fieldsOf, type Resumable } from "../../../training/run.js";
import { scheduleOf } from "../../../training/settings.js";
import { Trainer } from "../../../training/trainer.js";
import type { Behaviors } from "../behaviors.js";
import type { RecallSettings } from "../options.js";
import { type RecallBatch, RecallBatches, type TowerEvents } from "./batches.js";
import { budgetOf } from "./budget.js";
import { type LossWeights, Objective } from "./objective.js";
import { sliceRoots, TowerRunner } from "./runner.js";

const CHECKPOINT_STEPS = 200;
/** The most steps that a worker takes between two averages. */
const LOCAL_STEPS = 200;
const FIXED_EPOCHS = 4;
const COLD_SHARE = { described: 0.2, blank: 0.01 };
/**
 * The learning rate falls in a line to the last share of it, and catching up starts at a share of it. With no order to
 * learn, the towers start near a good answer, which a high rate would only shake them out of.
 */
const RATE = { ordered: 0.006, memorizing: 0.005, unordered: 0.0035, last: 0.1, catchUp: 0.6 };
const WEIGHT_DECAY = 0.1;
/** Some attention weights have no gradient but rounding error, which Adam's usual epsilon would turn into steps. */
const EPSILON = 1e-6;

export interface FittedTowers {
  state: TowersState;
  learning: LearningPoint[];
  lossWeights: LossWeights;
  steps: number;
  /** One past the best, where there was one: a run whose rate falls to its end gains from that. */
  rounds: number;
  memorizes: boolean;
}

/** The steps from `start` up to `end`, of a run of `total` that begins at `share` of the learning rate. */
interface Stretch {
  start: number;
  end: number;
  total: number;
  share: number;
}

export interface TowerJob {
  data: TrainingDataset;
  /** Its name in a checkpoint, and in the learning curve. */
  name: string;
  settings: RecallSettings;
  behaviors: Behaviors;
}

/** Trains one pair of towers on some events. */
export class TowerTrainer {
  readonly runner: TowerRunner;
  private readonly objective: Objective;
  private readonly optimizer: Adam;
  private readonly random: Random;
  private readonly batches: RecallBatches;
  private readonly checkpointState: Resumable[];

  /** It takes over `towers`. With `focus`, half of the steps are about those users, or with times about the latest events. */
  constructor(
    private readonly job: TowerJob,
    towers: Towers,
    train: TowerEvents,
    cut: Cut,
    focus?: Int32Array,
  ) {
    const { data, name, settings, behaviors } = job;
    const { parameters, plan } = towers;
    this.runner = new TowerRunner(data, towers);
    this.objective = new Objective(
      parameters,
      plan.width,
      name === "dnn" ? { ...settings, reconstruction: false } : settings,
    );
    const decay = settings.weightDecay ?? WEIGHT_DECAY;
    this.optimizer = new Adam(parameters, { learningRate: 0, weightDecay: decay, epsilon: EPSILON, seed: data.seed });
    this.random = new Random(data.seed, name, train.count);
    this.checkpointState = [this.optimizer, fieldsOf(this.random, "counter")];
    const isDescribed = data.inputs.encoder.width > 0 || plan.paths.user.some(({ names }) => names[0] !== plan.target);
    const hasAttributes = nodeType(data.graph.schema, behaviors.target.to).attributes.length > 0;
    this.batches = new RecallBatches(train, cut, {
      behaviors,
      focus,
      items: plan.history?.readsUsers ? "sparse" : hasAttributes ? "described" : "blank",
      users: settings.batch,
      repeat: settings.repeat === true,
      coldShare: isDescribed ? COLD_SHARE.described : COLD_SHARE.blank,
    });
  }

  /** Trains until `evaluate` stops gaining, and returns the best weights. */
  async fit(evaluate?: () => Promise<number>): Promise<FittedTowers> {
    const { data, name, settings } = this.job;
    const { steps, schedule: usual, memorizes } = budgetOf(this.batches);
    const schedule = scheduleOf(settings, usual);
    const total = evaluate ? schedule.maxEpochs : Math.min(schedule.maxEpochs, FIXED_EPOCHS);
    const { state, learning, epoch } = await new Trainer(data).fit(
      {
        checkpointState: this.checkpointState,
        trainEpoch: (round) =>
          this.train({ start: (round - 1) * steps, end: round * steps, total: total * steps, share: 1 }),
        evaluate,
        state: async () => ({ state: await this.runner.towers.state(), lossWeights: await this.objective.weights() }),
        dispose: () => this.dispose(),
      },
      { stage: name, epochs: evaluate ? schedule : total, curve: name, label: `Training ${name}` },
    );
    return { ...state, learning, steps: epoch * steps, rounds: Math.min(epoch + 1, learning.length), memorizes };
  }

  /** Trains new towers for a number of rounds that validation has found. */
  retrain(rounds: number): Promise<TowersState> {
    return this.catchUp(rounds * budgetOf(this.batches).steps, 1);
  }

  /** Takes some more steps, from a share of the learning rate. */
  async catchUp(steps: number, share = RATE.catchUp): Promise<TowersState> {
    const { data, name } = this.job;
    const length = CHECKPOINT_STEPS;
    const { state } = await new Trainer(data).fit(
      {
        checkpointState: this.checkpointState,
        trainEpoch: (round) =>
          this.train({ start: (round - 1) * length, end: Math.min(steps, round * length), total: steps, share }),
        state: () => this.runner.towers.state(),
        dispose: () => this.dispose(),
      },
      {
        stage: `${name} on later events`,
        epochs: Math.ceil(steps / length),
        label: `Training ${name} on later events`,
      },
    );
    return state;
  }

  /** Returns the mean edge loss. */
  private train(stretch: Stretch): Promise<number> {
    const { data, settings } = this.job;
    const { team } = data.run;
    if (team.size > 1 && settings.batch === undefined) return this.takeLocalSteps(stretch);
    return this.takeSteps(stretch, team, this.random);
  }

  /**
   * A step of the default batch is over sooner than workers can exchange its gradients. So on a long log some of them
   * divide the steps, and average their weights now and then (local SGD; Stich, 2019). On a short one, the first takes all.
   */
  private async takeLocalSteps({ start, end, total, share }: Stretch): Promise<number> {
    const { seed, run } = this.job.data;
    const { team } = run;
    const workers = Math.min(team.size, budgetOf(this.batches).workers);
    let losses = 0;
    for (let first = start; first < end; first += workers * LOCAL_STEPS) {
      const last = Math.min(end, first + workers * LOCAL_STEPS);
      // Their mean moves as one step on all their batches would, which bears a higher rate.
      const own = {
        start: first / workers,
        end: last / workers,
        total: total / workers,
        share: share * Math.sqrt(workers),
      };
      const random = team.isLeader ? this.random : new Random(seed, this.random.counter, team.rank);
      const loss = team.rank < workers ? await this.takeSteps(own, SOLO, random) : 0;
      const reports = await team.meet("the towers' steps", { loss, counter: this.random.counter });
      this.random.counter = reports[0].counter;
      losses += (sum(reports.map((each) => each.loss)) / workers) * (last - first);
      await this.optimizer.average(team, workers);
    }
    return losses / (end - start);
  }

  /** The workers of `team` share each step. */
  private async takeSteps({ start, end, total, share }: Stretch, team: Team, random: Random): Promise<number> {
    const { batches, optimizer, runner } = this;
    const kind = budgetOf(batches).memorizes ? "memorizing" : batches.isOrdered ? "ordered" : "unordered";
    const rate = this.job.settings.rate ?? RATE[kind];
    // Each worker embeds its shard of the users and of the items. Every user is still scored against every item.
    function* sharded(): Generator<
      Pick<RecallBatch, "seed"> & { roots: RecallBatch["roots"][number][]; whole: RecallBatch }
    > {
      for (let step = start; step < end; step++) {
        const whole = batches.next(random);
        const roots = whole.roots.map((all) => sliceRoots(all, ...rowsToRun(team.shard(all.nodes.length))));
        yield { roots, seed: whole.seed, whole };
      }
    }
    const hasUserCode = runner.towers.plan.module !== undefined;
    const losses: tf.Scalar[] = [];
    try {
      for await (const [[{ whole }, walked], walkNext] of readAhead(runner.walkAll(sharded()))) {
        const done = (start + losses.length) / total;
        optimizer.learningRate = share * rate * (1 - (1 - RATE.last) * done);
        const step = (forward: SharedBatch["forward"]): Promise<tf.Scalar> =>
          optimizer.distributedStep(team, {
            shards: whole.roots.map(({ nodes }) => team.shard(nodes.length)),
            forward,
            loss: ([users, items]) => {
              const [all, edges] = this.objective.apply(users, items, whole, new Random(whole.seed));
              losses.push(tf.keep(tf.clone(edges)));
              return all;
            },
          });
        const loss = await runner.feed(walked, (embed) => overlap(() => step(embed), walkNext, hasUserCode));
        loss.dispose();
      }
      const values = await Promise.all(losses.map(async (loss) => (await loss.data())[0]));
      mustBeFinite(Float32Array.from(values));
      return mean(values);
    } finally {
      tf.dispose(losses);
    }
  }

  private dispose(): void {
    this.optimizer.dispose();
    this.runner.towers.parameters.dispose();
  }
}

/** Trained towers, to go on with on these events. */
export const resumed = ({ plan, weights }: TowersState, { arrivals }: TowerEvents): Towers =>
  new Towers(plan, weights, plan.history && Uint8Array.from(arrivals, (time) => Number(!Number.isFinite(time))));
