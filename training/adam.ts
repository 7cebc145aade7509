import * as tf from "@tensorflow/tfjs-core";
import { keyOf } from "../core/random.js";
import { type AdamStep, hasKernel, runKernel } from "../tensor/kernel-contract.js";
import * as portable from "../tensor/portable.js";
import type { Parameter, Parameters } from "./parameters.js";
import { type Pass, trainingPass } from "./pass.js";

export interface AdamOptions {
  rate: number;
  /** Each step shrinks a weight by `rate × decay` of itself, as in AdamW. */
  decay: number;
  seed: number;
  /** Weights that it leaves as they are. */
  isFrozen?(name: string): boolean;
}

const [BETA1, BETA2, EPSILON] = [0.9, 0.999, 1e-8];

/** AdamW (Loshchilov and Hutter, 2019). Rows of an embedding table that a batch does not use are left as they are. */
export class Adam {
  private readonly moments = new Map<Parameter, tf.Tensor2D>();
  private steps = 0;
  rate: number;

  constructor(
    private readonly parameters: Parameters,
    private readonly options: AdamOptions,
  ) {
    this.rate = options.rate;
    for (const each of parameters.all.filter(({ name }) => !options.isFrozen?.(name)))
      this.moments.set(each, tf.keep(tf.zeros([each.value.shape[0], 2 * each.value.shape[1]])));
  }

  /** Takes one step down `loss`. Nothing is read back from the device; the caller disposes of the loss that it gets. */
  step(loss: (pass: Pass) => tf.Scalar): tf.Scalar {
    const [{ rate }, { decay, seed }] = [this, this.options];
    const correction = Math.sqrt(1 - BETA2 ** ++this.steps);
    const step = {
      rate: (rate * correction) / (1 - BETA1 ** this.steps),
      beta1: BETA1,
      beta2: BETA2,
      epsilon: EPSILON * correction,
      decay: rate * decay,
    };
    return tf.tidy(() => {
      const targets: [Parameter, Int32Array?][] = this.parameters.all
        .filter(({ sparse }) => !sparse)
        .map((each) => [each]);
      // The engine refuses an empty list of leaves, but reads it only after the forward pass, which may so add to it.
      const leaves = [tf.zeros<tf.Rank.R2>([1, 1]), ...targets.map(([{ value }]) => value)];
      const pass = trainingPass(keyOf(seed, "dropout", this.steps), ({ table, rows, values }) => {
        targets.push([table, rows]);
        leaves.push(values);
      });
      const { value, grads } = tf.engine().gradients(() => loss(pass), leaves);
      for (const [at, [parameter, rows]] of targets.entries()) {
        if (grads[at + 1] && this.moments.has(parameter))
          this.update(parameter, grads[at + 1] as tf.Tensor2D, rows, step);
      }
      return value;
    });
  }

  dispose(): void {
    tf.dispose([...this.moments.values()]);
  }

  private update(parameter: Parameter, grad: tf.Tensor2D, rows: Int32Array | undefined, step: AdamStep): void {
    const [weights, moments] = [parameter.value, this.moments.get(parameter) as tf.Tensor2D];
    if (hasKernel("Adam")) {
      runKernel("Adam", { weights, moments, grad }, { rows, step });
      return;
    }
    const updated = portable.adam(weights, moments, grad, rows, step).map((each) => tf.keep(each));
    parameter.value = updated[0];
    this.moments.set(parameter, updated[1]);
    tf.dispose([weights, moments]);
  }
}
