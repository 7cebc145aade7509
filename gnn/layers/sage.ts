import type * as tf from "@tensorflow/tfjs-core";
import type { Csr } from "../../tensor/csr.js";
import type { LayerActivation } from "../../tensor/kernel-contract.js";
import { activate, convolve, segmentReduce } from "../../tensor/operators.js";
import { Dense } from "../../training/dense.js";
import type { Parameters } from "../../training/parameters.js";
import { type Block, edgesInto, type GraphLayer, targetRows } from "./block.js";
import { LstmAggregator } from "./lstm-aggregator.js";

export const AGGREGATORS = ["mean", "sum", "min", "max", "lstm"] as const;
export type Aggregator = (typeof AGGREGATORS)[number];

export interface SageOptions {
  inputs: number;
  outputs: number;
  aggregator: Aggregator;
  /** Leaves out Wₛ, so that the layer judges a node by its neighbours alone. */
  neighborsOnly?: boolean;
  activation?: LayerActivation;
}

/** GraphSAGE (Hamilton et al., 2017): h'ᵥ = Wₛ·hᵥ + Wₙ·aggregate{hᵤ : u → v} + b. */
export class SageLayer implements GraphLayer {
  readonly appliesActivation = true;
  private readonly activation?: LayerActivation;
  private readonly isMean: boolean;
  private readonly self?: Dense;
  private readonly neighbors: Dense;
  private readonly aggregate: (edges: Csr, sources: tf.Tensor2D) => tf.Tensor2D;

  constructor(
    parameters: Parameters,
    name: string,
    { inputs, outputs, aggregator, neighborsOnly = false, activation }: SageOptions,
  ) {
    this.activation = activation;
    this.isMean = aggregator === "mean";
    if (!neighborsOnly) this.self = new Dense(parameters, `${name}.own`, inputs, outputs);
    this.neighbors = new Dense(parameters, `${name}.neighbors`, aggregator === "lstm" ? outputs : inputs, outputs, {
      bias: neighborsOnly,
    });
    if (aggregator === "lstm") {
      const lstm = new LstmAggregator(parameters, `${name}.lstm`, inputs, outputs);
      this.aggregate = (edges, sources) => lstm.apply(edges, sources);
    } else this.aggregate = (edges, sources) => segmentReduce(edges, sources, aggregator);
  }

  apply(block: Block, sources: tf.Tensor2D): tf.Tensor2D {
    const { self, activation } = this;
    if (this.isMean && self?.bias) {
      const inputs = {
        x: sources,
        self: self.weight.value,
        weight: this.neighbors.weight.value,
        bias: self.bias.value,
      };
      return convolve(inputs, { csr: block.edges, rows: block.rows, activation });
    }
    const neighbors = this.neighbors.apply(this.aggregate(edgesInto(block, sources), sources));
    return activate(self ? self.apply(targetRows(block, sources), neighbors) : neighbors, activation);
  }
}
