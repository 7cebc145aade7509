/** A network of the user's own, trained by their own loop. Its module's source is saved with it, so any server can load it. */

import * as tf from "@tensorflow/tfjs-core";
import { z } from "zod";
import { batches } from "../../core/arrays.js";
import { closingOnFailure } from "../../core/closing.js";
import { checkShape, readText, strictKeys } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import { type LearningPoint, learningShape } from "../../core/progress.js";
import { GraphDataset, graphDatasetShape, type RuntimeOptions, splitRuntime } from "../../gnn/graph-dataset.js";
import type { GraphShape } from "../../gnn/layers/block.js";
import { viewSettings } from "../../gnn/network-options.js";
import { TrainingDataset } from "../../gnn/training-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import type { DataLoader } from "../../sampling/data-loader.js";
import type { MiniBatch } from "../../sampling/mini-batch.js";
import type { HopSpec, SampleSpec } from "../../sampling/sample-spec.js";
import { Matrix } from "../../tensor/matrix.js";
import { Parameters, type Weights, weightsShape } from "../../training/parameters.js";
import { type Pass, scoring } from "../../training/pass.js";
import type { SavedModel } from "../../training/registry/registry.js";
import type { Fitted } from "../../training/trainer.js";
import { defaultExportOf, isModule } from "../../training/user-code.js";
import type { Embedder } from "../embedder.js";
import { askByIds, type NodeScorer } from "../node-scorer.js";

export interface CustomNetwork {
  hops: readonly HopSpec[];
  edgeFeatures?: boolean;
  /** [seeds, outputs] */
  apply(batch: MiniBatch, pass: Pass): tf.Tensor2D;
  /** [seeds, 1]: what is served. By default, the first output. */
  score?(outputs: tf.Tensor2D): tf.Tensor2D;
}

/** The default export of the module. `inputs` is the width of a node's row. */
export type MakeNetwork = (shape: GraphShape & { parameters: Parameters; inputs: number }) => CustomNetwork;

export const customSettings = {
  ...viewSettings,
  model: z.string().refine(isModule, "expected the path of a .js file"),
  /** Adds each node's degrees and spectral position to its row. They come from the whole graph, whatever a spec hides. */
  structure: z.boolean().optional(),
};
export type CustomSettings = z.output<z.ZodObject<typeof customSettings>>;

export const customFormat = {
  job: z.looseObject({}),
  metrics: z.object({ learning: learningShape, epoch: z.int().optional() }),
  state: z.object({ graph: graphDatasetShape, code: z.string(), weights: weightsShape }),
};
export type SavedCustom = { [Part in keyof typeof customFormat]: z.output<(typeof customFormat)[Part]> };

const SCORE_BATCH = 512;

export class CustomModel {
  readonly parameters: Parameters;
  private readonly network: CustomNetwork;
  evaluation: { learning: LearningPoint[]; epoch?: number } = { learning: [] };

  /** It takes over `data`, and closes it with itself. */
  private constructor(
    readonly data: GraphDataset,
    readonly code: string,
    private readonly job: object,
    weights?: Weights,
  ) {
    const { inputs, types, relations } = data.networkShape(1);
    this.parameters = new Parameters(data.seed, weights);
    this.network = defaultExportOf<MakeNetwork>(code)({ parameters: this.parameters, inputs, types, relations });
    if (!Array.isArray(this.network?.hops) || typeof this.network.apply !== "function")
      throw badInput("The module's function must return `hops` and `apply`.", "See docs/training-api.md for its form.");
  }

  /** Fits the graph's encoders, and makes the module's network with fresh weights. Close it when you are done. */
  static async create(graph: Graph, options: CustomSettings & RuntimeOptions): Promise<CustomModel> {
    const [runtime, given] = splitRuntime(options);
    const { model, ...job } = checkShape(strictKeys(customSettings), given, () => "The model");
    const code = await readText(model);
    const fitting = TrainingDataset.fit(graph.snapshot(), { ...job, ...runtime }, job.structure ? "all" : "attributes");
    return closingOnFailure(fitting, (data) => new CustomModel(data, code, job));
  }

  static async restore(
    graph: Graph,
    { job, metrics, state }: SavedCustom,
    options: RuntimeOptions,
  ): Promise<CustomModel> {
    return closingOnFailure(GraphDataset.restore(graph, state.graph, options), (data) =>
      Object.assign(new CustomModel(data, state.code, job, state.weights), { evaluation: metrics }),
    );
  }

  get loader(): DataLoader {
    return this.data.loader;
  }

  /** The seeds for some ids, by default of the scored type. An id that the graph lacks is an error. */
  async nodesOf(ids: readonly string[], type = this.data.type): Promise<Int32Array> {
    const { graph, view } = this.data;
    const indexes = await graph.indexesOf(type, ids);
    if (indexes.includes(-1)) await graph.indexOf(type, ids[indexes.indexOf(-1)]);
    const first = view.firstOf(type);
    return indexes.map((index) => first + index);
  }

  /** What the network needs to be sampled for some seeds. */
  specFor(seeds: Int32Array, randomSeed: number): SampleSpec {
    return { seeds, hops: this.network.hops, randomSeed, edgeFeatures: this.network.edgeFeatures };
  }

  apply(batch: MiniBatch, pass: Pass): tf.Tensor2D {
    const outputs = this.network.apply(batch, pass);
    const { length } = batch.spec.seeds;
    if (outputs?.rank === 2 && outputs.shape[0] === length) return outputs;
    throw badInput(
      `For ${length} seeds, the module's \`apply\` gave the shape [${outputs?.shape}].`,
      "Return a row for each seed: apply a layer to every block.",
    );
  }

  /** Takes the weights that a `Trainer` chose, and its learning curve. */
  keep({ state, learning, epoch }: Fitted<Weights>): void {
    this.parameters.load(state);
    this.evaluation = { learning, epoch };
  }

  async predict(nodes: Int32Array): Promise<number[]> {
    return [...(await this.outputs(nodes, (outputs) => this.network.score?.(outputs) ?? outputs)).column(0)];
  }

  /** Each id's score, or null for one that the graph does not have. */
  score(ids: readonly string[]): Promise<(number | null)[]> {
    return askByIds(this.data.graph, this.data.type, ids, (nodes) => this.predict(nodes));
  }

  get nodeScorer(): NodeScorer {
    return { type: this.data.type, column: { name: "score", type: "double" }, score: (nodes) => this.predict(nodes) };
  }

  get embedder(): Embedder {
    return { types: [this.data.type], embed: (_type, nodes) => this.outputs(nodes, (outputs) => outputs) };
  }

  async saved(): Promise<SavedModel<SavedCustom["state"]>> {
    const { data, code, job, evaluation } = this;
    const state = { graph: await data.state(), code, weights: await this.parameters.snapshot() };
    return { task: "custom", job, schema: data.graph.schema, metrics: evaluation, state };
  }

  close(): Promise<void> {
    this.parameters.dispose();
    return this.data.close();
  }

  private async outputs(nodes: Int32Array, finish: (outputs: tf.Tensor2D) => tf.Tensor2D): Promise<Matrix> {
    let all: Matrix | undefined;
    let filled = 0;
    const specs = Array.from(batches(nodes, SCORE_BATCH), ([seeds]) => this.specFor(seeds, this.data.seed));
    for await (const batch of this.loader.batches(specs)) {
      const { columns, values } = await Matrix.of(() => tf.clone(finish(this.apply(batch, scoring))));
      all ??= new Matrix(nodes.length, columns);
      all.values.set(values, filled);
      filled += values.length;
    }
    return all ?? new Matrix(0, 1);
  }
}
