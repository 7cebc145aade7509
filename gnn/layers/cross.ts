import * as tf from "@tensorflow/tfjs-core";
import type { Parameter, Parameters } from "../../training/parameters.js";

/** The cross network of DCN (Wang et al., 2017): xₗ₊₁ = x₀·(xₗ·wₗ) + bₗ + xₗ. Each layer raises the degree by one. */
export class CrossNetwork {
  private readonly layers: { weight: Parameter; bias: Parameter }[];

  constructor(parameters: Parameters, name: string, width: number, depth: number) {
    this.layers = Array.from({ length: depth }, (_, at) => ({
      weight: parameters.matrix(`${name}.${at}.weight`, width, 1, 0.3 / Math.sqrt(width)),
      bias: parameters.matrix(`${name}.${at}.bias`, 1, width, 0),
    }));
  }

  /** [rows, width] to [rows, width]. */
  apply(first: tf.Tensor2D): tf.Tensor2D {
    return this.layers.reduce<tf.Tensor2D>(
      (x, { weight, bias }) => tf.add(tf.add(tf.mul(first, tf.matMul(x, weight.value)), bias.value), x),
      first,
    );
  }
}
