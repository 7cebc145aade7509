import type * as tf from "@tensorflow/tfjs-core";
import { relu } from "../../tensor/operators.js";
import { Dense } from "../../training/dense.js";
import type { Parameters } from "../../training/parameters.js";

/** Dense layers, each followed by ReLU. */
export class Mlp {
  readonly outputs: number;
  private readonly layers: Dense[];

  constructor(parameters: Parameters, name: string, inputs: number, widths: readonly number[]) {
    this.layers = widths.map((width, at) => new Dense(parameters, `${name}.${at}`, widths[at - 1] ?? inputs, width));
    this.outputs = widths.at(-1) ?? inputs;
  }

  apply(x: tf.Tensor2D): tf.Tensor2D {
    return this.layers.reduce((hidden, layer) => relu(layer.apply(hidden)), x);
  }
}
