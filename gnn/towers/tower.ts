import * as tf from "@tensorflow/tfjs-core";
import { add, columnsOf, concat, mul } from "../../tensor/arithmetic.js";
import { affine, elu } from "../../tensor/operators.js";
import { Dense } from "../../training/dense.js";
import type { Parameters } from "../../training/parameters.js";
import type { Pass } from "../../training/pass.js";
import type { Side } from "./metapaths.js";

export interface TowerShape {
  parameters: Parameters;
  /** `user` or `item`. It starts the names of the tower's weights. */
  name: Side;
  /** How many vectors it is given: the node's own, and then one for each metapath. */
  inputs: number;
  width: number;
  /** The rate that suits the amount of data. */
  dropout: number;
}

export interface TowerOutput {
  /** [roots, width]. Only its direction counts. */
  vector: tf.Tensor2D;
  /** [roots, 1]: for an item, what is added to all its scores. */
  bias?: tf.Tensor2D;
  /** [roots, inputs]: how much of each vector it took, for the console to show. */
  gates?: tf.Tensor2D;
}

/** `vectors` are each [roots, width]. `evidence` is [roots, 2 × inputs]: whether each found anything, and the log of how much. */
export type Tower = (vectors: tf.Tensor2D[], evidence: tf.Tensor2D, pass: Pass) => TowerOutput;

/** The MLP starts as a small correction to the pooled vectors. */
const CORRECTION = 0.1;

/** h = Σₚ gₚ·zₚ over the node's own vector and each metapath's, with gates g from how much each path found; then h + MLP(z, g). */
export function gatedTower({ parameters, name, inputs, width, dropout }: TowerShape): Tower {
  const gating = new Dense(parameters, `${name}.gates`, 2 * inputs, inputs);
  const hidden = new Dense(parameters, `${name}.hidden`, inputs * (width + 2), 2 * width);
  const output = parameters.matrix(`${name}.output`, 2 * width, width + 1, 0.01);
  return (vectors, evidence, pass) => {
    const gates = tf.softplus(gating.apply(evidence));
    const thinned = vectors.map((vector) => pass.dropout(vector, dropout));
    const pooled = thinned.map((vector, at) => mul(vector, columnsOf(gates, at, 1))).reduce(add);
    const units = elu(hidden.apply(concat([...thinned, evidence], 1)));
    const mixed = affine(pass.dropout(units, dropout), output.value);
    const change = mul(columnsOf(mixed, 0, width), CORRECTION);
    return { vector: add(pooled, change), bias: columnsOf(mixed, width, 1), gates };
  };
}
