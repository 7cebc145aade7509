import * as tf from "@tensorflow/tfjs-core";
import { projectedAttention } from "../../tensor/operators.js";
import { Dense } from "../../training/dense.js";
import type { Parameter, Parameters } from "../../training/parameters.js";
import type { Pass } from "../../training/pass.js";
import { type Block, type GraphLayer, targetRows, thinAttention } from "./block.js";

export interface GatOptions {
  inputs: number;
  /** Over all heads, which share it evenly. */
  outputs: number;
  heads: number;
  /** The share of attention weights that a training step drops. */
  attentionDropout: number;
}

/**
 * GAT (Veličković et al., 2018), with the node's own features joined to its neighbours':
 * h'ᵥ = Wₛ·hᵥ + b + ‖ₖ Σᵤ αᵏᵥᵤ·Wᵏ·hᵤ, where αᵏᵥ = softmaxᵤ LeakyReLU(aᵏ·Wᵏ·hᵤ + cᵏ·Wᵏ·hᵥ).
 */
export class GatLayer implements GraphLayer {
  private readonly self: Dense;
  private readonly values: Dense;
  private readonly source: Parameter;
  private readonly target: Parameter;

  constructor(
    parameters: Parameters,
    name: string,
    private readonly options: GatOptions,
  ) {
    const { inputs, outputs, heads } = options;
    this.self = new Dense(parameters, `${name}.own`, inputs, outputs);
    this.values = new Dense(parameters, `${name}.values`, inputs, outputs, { bias: false });
    [this.source, this.target] = ["source", "target"].map((end) =>
      parameters.matrix(`${name}.${end}`, 1, outputs, Math.sqrt(6 / (heads + outputs / heads))),
    );
  }

  apply(block: Block, table: tf.Tensor2D, pass: Pass): tf.Tensor2D {
    const { heads, attentionDropout } = this.options;
    const targets = targetRows(block, table);
    const drops = pass.isTraining && attentionDropout > 0;
    const inputs = {
      x: table,
      weight: this.values.weight.value,
      scorer: this.scorer(this.source),
      targetScores: tf.matMul<tf.Tensor2D>(targets, this.scorer(this.target)),
      kept: drops ? thinAttention(block, tf.ones([block.edges.entries, heads]), attentionDropout, pass) : undefined,
    };
    return this.self.applyAdding(targets, projectedAttention(block.edges, inputs, block.rows));
  }

  /** [inputs, heads]: aᵏ·Wᵏ, multiplied out first, so that no score needs a projected row. */
  private scorer({ value }: Parameter): tf.Tensor2D {
    const { inputs, outputs, heads } = this.options;
    return tf.sum(tf.reshape(tf.mul(this.values.weight.value, value), [inputs, heads, outputs / heads]), 2);
  }
}
