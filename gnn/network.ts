import * as tf from "@tensorflow/tfjs-core";

import { z } from "zod";
import type { Bags } from "../features/bags.js";

import { overlap } from "../tensor/cpu/queue.js";
import type { LayerActivation } from "../tensor/kernel-contract.js";
import { activate } from "../tensor/operators.js";
import { Dense } from "../training/dense.js";
import { type Parameter, Parameters, type Weights, weightsShape } from "../training/parameters.js";
import { embeddingBag, type Pass } from "../training/pass.js";
import { defaultExportOf } from "../training/user-code.js";
import { type Block, type GraphLayer, type GraphShape, graphShape, sourceRows, targetRows } from "./layers/block.js";
import { CrossNetwork } from "./layers/cross.js";
import { GatLayer } from "./layers/gat.js";
import { HgtLayer } from "./layers/hgt.js";
import { RgcnLayer } from "./layers/rgcn.js";
import { AGGREGATORS, SageLayer } from "./layers/sage.js";

export const NETWORKS = ["sage", "gat", "crossgat", "rgcn", "hgt"] as const;

const networkPlanShape = z.object({
  /** `linear` is GraphSAGE with no activations. */
  model: z.enum([...NETWORKS, "linear", "own"]),
  /** For `own`: the source of a module whose default export is an `OwnLayer`. */
  code: z.string().optional(),
  /** Neighbours to draw at each hop, starting next to the scored node. There is a layer for each. */
  fanout: z.array(z.number()),
  hidden: z.number(),
  /** For GraphSAGE. */
  aggregator: z.enum(AGGREGATORS),
  /** For GAT and HGT. */
  heads: z.number(),
  dropout: z.number(),
  inputDropout: z.number(),
  attentionDropout: z.number(),
  neighborsOnly: z.boolean().optional(),
  /** The width that a dense layer gives each input row before the first graph layer reads it. */
  projection: z.number().optional(),
});
export type NetworkPlan = z.output<typeof networkPlanShape>;

export const PLAIN_PLAN: NetworkPlan = {
  model: "sage",
  fanout: [15, 10],
  hidden: 64,
  aggregator: "mean",
  heads: 4,
  dropout: 0,
  inputDropout: 0,
  attentionDropout: 0,
};

/** Makes one layer of a model of your own. */
export type OwnLayer = (shape: LayerShape & { parameters: Parameters; name: string }) => GraphLayer;

interface LayerShape extends GraphShape {
  inputs: number;
  outputs: number;
}

function activationOf({ model }: NetworkPlan): LayerActivation {
  if (model === "linear") return "none";
  return model === "sage" || model === "rgcn" ? "relu" : "elu";
}

function makeLayer(plan: NetworkPlan, parameters: Parameters, name: string, shape: LayerShape): GraphLayer {
  if (plan.code !== undefined) return defaultExportOf<OwnLayer>(plan.code)({ ...shape, parameters, name });
  const options = { ...plan, ...shape, activation: activationOf(plan) };
  if (plan.model === "rgcn") return new RgcnLayer(parameters, name, options);
  if (plan.model === "hgt") return new HgtLayer(parameters, name, options);
  if (plan.model === "sage" || plan.model === "linear") return new SageLayer(parameters, name, options);
  return new GatLayer(parameters, name, options);
}

const widthsShape = z.object({
  inputs: z.number(),
  outputs: z.number(),
  /** The number of terms that get a weight of their own; 0 for none. */
  vocabulary: z.number(),
  // Only layers that tell relations apart need these.
  ...graphShape.partial().shape,
});
export type NetworkShape = z.output<typeof widthsShape>;

export const networkStateShape = z.object({
  plan: networkPlanShape,
  shape: widthsShape,
  weights: weightsShape,
});
export type NetworkState = z.output<typeof networkStateShape>;

/** What the head of a network reads of the scored nodes themselves. */
export interface TargetInputs {
  rows: () => tf.Tensor2D;
  bags?: Bags;
}

/** Graph layers and then a linear head. CrossGAT's head also reads a cross network over the node's own inputs. */
export class Network {
  readonly parameters: Parameters;
  private readonly projection?: Dense;
  private readonly layers: GraphLayer[];
  private readonly cross?: CrossNetwork;
  private readonly head: Dense;
  private readonly terms?: Parameter;

  constructor(
    readonly plan: NetworkPlan,
    readonly shape: NetworkShape,
    start: number | Weights,
  ) {
    const parameters = typeof start === "number" ? new Parameters(start) : new Parameters(0, start);
    this.parameters = parameters;
    const { types = [], relations = [] } = shape;
    if (plan.projection !== undefined)
      this.projection = new Dense(parameters, "projection", shape.inputs, plan.projection, { bias: false });
    this.layers = plan.fanout.map((_, at) => {
      const inputs = at === 0 ? (plan.projection ?? shape.inputs) : plan.hidden;
      return makeLayer(plan, parameters, `layer${at}`, { inputs, outputs: plan.hidden, types, relations });
    });
    if (plan.model === "crossgat") this.cross = new CrossNetwork(parameters, "cross", shape.inputs, 2);
    this.head = new Dense(parameters, "head", plan.hidden + (this.cross ? shape.inputs : 0), shape.outputs);
    if (shape.vocabulary > 0) this.terms = parameters.table("terms", shape.vocabulary, shape.outputs, 0);
  }

  get readsEdges(): boolean {
    return this.layers.some((layer) => layer.readsEdges);
  }

  /** Whether `logits` asks for the scored nodes' own input rows. */
  get readsTargets(): boolean {
    return this.cross !== undefined;
  }

  /** Gives what `compute` does, and does `meanwhile` while its kernels run. */
  overlap<T>(compute: () => T, meanwhile: () => unknown): Promise<T> {
    return overlap(compute, meanwhile, this.plan.code !== undefined);
  }

  /** One layer, with its activation: [block's targets, hidden]. */
  layer(at: number, block: Block, sources: tf.Tensor2D, pass: Pass): tf.Tensor2D {
    if (at > 0 || !this.projection) return this.propagate(at, block, sources, pass);
    return this.propagate(at, { ...block, rows: undefined }, this.project(sourceRows(block, sources)), pass);
  }

  /** What the first layer makes of input rows before it looks at any edge. */
  project(rows: tf.Tensor2D): tf.Tensor2D {
    return this.projection?.apply(rows) ?? rows;
  }

  /** The rest of a layer. The first one's `sources` have been through `project`. */
  propagate(at: number, block: Block, sources: tf.Tensor2D, pass: Pass): tf.Tensor2D {
    const { model, inputDropout, dropout } = this.plan;
    const thins = at === 0 && inputDropout > 0 && pass.isTraining;
    const output = thins
      ? this.layers[at].apply({ ...block, rows: undefined }, pass.dropout(sources, inputDropout, block.rows), pass)
      : this.layers[at].apply(block, sources, pass);
    if (model === "linear") return output;
    return pass.dropout(
      this.layers[at].appliesActivation ? output : activate(output, activationOf(this.plan)),
      dropout,
    );
  }

  /** Every layer in turn: [targets of the last block, hidden]. */
  embed(blocks: Block[], table: tf.Tensor2D, pass: Pass): tf.Tensor2D {
    return blocks.reduce((sources, block, at) => this.layer(at, block, sources, pass), table);
  }

  /** [nodes, outputs], from the last layer's output. */
  logits(hidden: tf.Tensor2D, { rows, bags }: TargetInputs, pass: Pass): tf.Tensor2D {
    const joined = this.cross
      ? tf.concat([hidden, this.cross.apply(pass.dropout(rows(), this.plan.inputDropout))], 1)
      : hidden;
    const logits = this.head.apply(joined);
    return this.terms && bags && bags.csr.entries > 0 ? tf.add(logits, embeddingBag(pass, this.terms, bags)) : logits;
  }

  /** The whole network, for the targets of the last block. `table` holds the inputs of the first block's sources. */
  apply(blocks: Block[], table: tf.Tensor2D, bags: Bags | undefined, given: Pass): tf.Tensor2D {
    // Every layer's nodes are the first of the first block's.
    const pass = blocks[0].nodes ? given.about(blocks[0].nodes) : given;
    const hidden = this.embed(blocks, table, pass);
    return this.logits(hidden, { rows: () => targetRows(blocks[0], table, hidden.shape[0]), bags }, pass);
  }

  async state(): Promise<NetworkState> {
    return { plan: this.plan, shape: this.shape, weights: await this.parameters.snapshot() };
  }
}
