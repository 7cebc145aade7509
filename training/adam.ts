import * as tf from "@tensorflow/tfjs-core";
import { badInput } from "../core/errors.js";
import { keyOf } from "../core/random.js";
import { GradientTape } from "../tensor/gradient-tape.js";
import { type AdamStep, hasKernel, runKernel } from "../tensor/kernel-contract.js";
import { Matrix } from "../tensor/matrix.js";
import * as portable from "../tensor/portable.js";
import { allReduce, averageOver, type Gradient, standIn, wholeOutput } from "./distributed/all-reduce.js";
import type { Shard, Team } from "./distributed/team.js";
import { mustBeFinite } from "./divergence.js";
import type { Parameter, Parameters } from "./parameters.js";
import { type Pass, trainingPass, type UsedRows } from "./pass.js";
import type { Resumable } from "./run.js";

export interface AdamOptions {
  learningRate: number;
  /** Each step shrinks a weight by `learningRate × weightDecay` of itself, as in AdamW. */
  weightDecay?: number;
  /** Of dropout. */
  seed?: number;
  /** A gradient well below this moves a weight by much less than `learningRate`. */
  epsilon?: number;
  /** Weights that it leaves as they are. */
  isFrozen?(name: string): boolean;
}

/** A batch of which each worker has a shard. */
export interface SharedBatch {
  /** For each output, this worker's rows. */
  shards: readonly Shard[];
  /** The model's outputs, for `rowsToRun` of each shard. */
  forward(pass: Pass): tf.Tensor2D[];
  /** From the outputs for the whole batch. */
  loss(outputs: tf.Tensor2D[]): tf.Scalar;
}

interface AdamState {
  steps: number;
  /** For each weight that learns. */
  learned: { weights: Matrix; moments: Matrix }[];
}

const BETA1 = 0.9;
const BETA2 = 0.999;
const EPSILON = 1e-8;

/** AdamW (Loshchilov and Hutter, 2019). Rows of an embedding table that a batch does not use are left as they are. */
export class Adam implements Resumable<AdamState> {
  private readonly moments = new Map<Parameter, tf.Tensor2D>();
  private steps = 0;
  learningRate: number;

  constructor(
    private readonly parameters: Parameters,
    private readonly options: AdamOptions,
  ) {
    this.learningRate = options.learningRate;
    for (const each of parameters.all.filter(({ name }) => !options.isFrozen?.(name)))
      this.moments.set(each, tf.keep(new Matrix(each.value.shape[0], 2 * each.value.shape[1]).tensor()));
  }

  /** Takes one step down `loss`. Nothing is read back from the device; the caller disposes of the loss that it gets. */
  step(loss: (pass: Pass) => tf.Scalar): tf.Scalar {
    const tape = new GradientTape();
    const used: UsedRows[] = [];
    try {
      return tf.tidy(() => {
        const value = tape.record(() => loss(this.nextPass(used)));
        const gradients = this.gradientsOf(tape, value, used, 1);
        if (gradients.length === 0)
          throw badInput("The loss depends on no weight.", "Compute it with tensors, from the model's outputs.");
        this.apply(gradients.filter(({ parameter }) => this.moments.has(parameter)));
        return value;
      });
    } finally {
      tape.dispose();
    }
  }

  /** The step that one process would take on the whole batch, up to rounding. Every worker ends with the same weights. */
  async distributedStep(team: Team, { shards, forward, loss }: SharedBatch): Promise<tf.Scalar> {
    if (team.size === 1) return this.step((pass) => loss(forward(pass)));
    const tape = new GradientTape();
    const used: UsedRows[] = [];
    let outputs: tf.Tensor2D[] = [];
    let gradients: Gradient[] = [];
    try {
      // The clones are its own to dispose of, even where an output is a weight.
      outputs = tape.record(() => forward(this.nextPass(used)).map((output) => tf.clone(output)));
      const wholes: Matrix[] = [];
      for (const [at, local] of outputs.entries())
        wholes.push(wholeOutput(team, shards[at], await local.data<"float32">(), local.shape[1]));
      const value = tape.record(() => loss(outputs.map((local, at) => standIn(team, shards[at], local, wholes[at]))));
      gradients = this.gradientsOf(tape, value, used, 1 / team.size);
      // The activations are not needed during the exchange.
      tape.dispose();
      const learned = gradients.filter(({ parameter }) => this.moments.has(parameter));
      await allReduce(team, this.parameters.all, learned, (sums) => this.apply(sums));
      return value;
    } finally {
      tape.dispose();
      tf.dispose([outputs, gradients.map(({ values }) => values)]);
    }
  }

  /** Gives every worker the mean of the first `count` workers' weights and moments. */
  async average(team: Team, count: number): Promise<void> {
    const { learned } = await this.save();
    for (const { weights, moments } of learned) {
      averageOver(team, count, weights.values);
      averageOver(team, count, moments.values);
    }
    const [steps] = team.gather("the steps taken", this.steps);
    this.restore({ steps, learned });
  }

  /** On the CPU, the matrices are the tensors' own memory. */
  async save(): Promise<AdamState> {
    const read = async (tensor: tf.Tensor2D): Promise<Matrix> =>
      new Matrix(...tensor.shape, await tensor.data<"float32">());
    const learned: AdamState["learned"] = [];
    for (const [{ value }, moments] of this.moments)
      learned.push({ weights: await read(value), moments: await read(moments) });
    for (const { weights } of learned) mustBeFinite(weights.values);
    return { steps: this.steps, learned };
  }

  restore({ steps, learned }: AdamState): void {
    this.steps = steps;
    for (const [at, parameter] of [...this.moments.keys()].entries())
      this.replace(parameter, learned[at].weights.tensor(), learned[at].moments.tensor());
  }

  dispose(): void {
    tf.dispose([...this.moments.values()]);
  }

  /** It adds to `used` the rows that it reads of embedding tables. */
  private nextPass(used: UsedRows[]): Pass {
    return trainingPass(keyOf(this.options.seed ?? 0, "dropout", this.steps + 1), (rows) => used.push(rows));
  }

  /** Those of `scale` times the loss, for the weights that it depends on. */
  private gradientsOf(tape: GradientTape, loss: tf.Scalar, used: readonly UsedRows[], scale: number): Gradient[] {
    const dense = this.parameters.all.filter(({ sparse }) => !sparse);
    const leaves: Gradient[] = [
      ...dense.map((parameter) => ({ parameter, values: parameter.value })),
      ...used.map(({ table, rows, values }) => ({ parameter: table, rows, values })),
    ];
    const weights = tf.tensor(new Float32Array(loss.size).fill(scale), loss.shape);
    const found = tape.gradients(
      loss,
      leaves.map(({ values }) => values),
      weights,
    );
    weights.dispose();
    return leaves.flatMap((leaf, at) => (found[at] ? [{ ...leaf, values: found[at] }] : []));
  }

  private apply(gradients: readonly Gradient[]): void {
    const correction = Math.sqrt(1 - BETA2 ** ++this.steps);
    const step: AdamStep = {
      rate: (this.learningRate * correction) / (1 - BETA1 ** this.steps),
      beta1: BETA1,
      beta2: BETA2,
      epsilon: (this.options.epsilon ?? EPSILON) * correction,
      decay: this.learningRate * (this.options.weightDecay ?? 0),
    };
    for (const { parameter, rows, values: grad } of gradients) {
      const weights = parameter.value;
      const moments = this.moments.get(parameter) as tf.Tensor2D;
      if (hasKernel("Adam")) runKernel("Adam", { weights, moments, grad }, { rows, step });
      else this.replace(parameter, ...portable.adam(weights, moments, grad, rows, step));
    }
  }

  private replace(parameter: Parameter, weights: tf.Tensor2D, moments: tf.Tensor2D): void {
    tf.dispose([parameter.value, this.moments.get(parameter)]);
    parameter.value = tf.keep(weights);
    this.moments.set(parameter, tf.keep(moments));
  }
}
