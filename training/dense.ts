import type * as tf from "@tensorflow/tfjs-core";
import { affine } from "../tensor/operators.js";
import type { Parameter, Parameters } from "./parameters.js";

/** y = x·W + b. */
export class Dense {
  readonly weight: Parameter;
  readonly bias?: Parameter;

  constructor(parameters: Parameters, name: string, inputs: number, outputs: number, { bias = true } = {}) {
    this.weight = parameters.matrix(`${name}.weight`, inputs, outputs);
    if (bias) this.bias = parameters.matrix(`${name}.bias`, 1, outputs, 0);
  }

  /** `other` is added in the same pass. */
  apply(x: tf.Tensor2D, other?: tf.Tensor2D): tf.Tensor2D {
    return affine(x, this.weight.value, this.bias?.value, other);
  }
}
