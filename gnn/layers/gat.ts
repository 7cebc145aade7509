import * as tf from "@tensorflow/tfjs-core";
import type { LayerActivation } from "../../tensor/kernel-contract.js";
import { convolve } from "../../tensor/operators.js";
import type { Parameter, Parameters } from "../../training/parameters.js";
import type { Pass } from "../../training/pass.js";
import { type Block, type GraphLayer, thinAttention } from "./block.js";

export interface GatOptions {
  inputs: number;
  /** Over all heads, which share it evenly. */
  outputs: number;
  heads: number;
  /** The share of attention weights that a training step drops. */
  attentionDropout: number;
  activation?: LayerActivation;
}

/**
 * GAT (Veličković et al., 2018), with the node's own features joined to its neighbours':
 * h'ᵥ = Wₛ·hᵥ + b + ‖ₖ Σᵤ αᵏᵥᵤ·Wᵏ·hᵤ, where αᵏᵥ = softmaxᵤ LeakyReLU(aᵏ·Wᵏ·hᵤ + cᵏ·Wᵏ·hᵥ).
 */
export class GatLayer implements GraphLayer {
  readonly appliesActivation = true;
  private readonly self: Parameter;
  private readonly bias: Parameter;
  private readonly values: Parameter;
  private readonly source: Parameter;
  private readonly target: Parameter;

  constructor(
    parameters: Parameters,
    name: string,
    private readonly options: GatOptions,
  ) {
    const { inputs, outputs, heads } = options;
    this.self = parameters.matrix(`${name}.own.weight`, inputs, outputs);
    this.bias = parameters.matrix(`${name}.own.bias`, 1, outputs, 0);
    this.values = parameters.matrix(`${name}.values.weight`, inputs, outputs);
    [this.source, this.target] = ["source", "target"].map((end) =>
      parameters.matrix(`${name}.${end}`, 1, outputs, Math.sqrt(6 / (heads + outputs / heads))),
    );
  }

  apply(block: Block, table: tf.Tensor2D, pass: Pass): tf.Tensor2D {
    const { heads, attentionDropout, activation } = this.options;
    const drops = pass.isTraining && attentionDropout > 0;
    const inputs = {
      x: table,
      self: this.self.value,
      weight: this.values.value,
      bias: this.bias.value,
      source: this.source.value,
      target: this.target.value,
      kept: drops ? thinAttention(block, tf.ones([block.edges.entries, heads]), attentionDropout, pass) : undefined,
    };
    return convolve(inputs, { csr: block.edges, rows: block.rows, heads, activation });
  }
}
