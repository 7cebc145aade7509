import * as tf from "@tensorflow/tfjs-core";
import { batches, concatenate, endOf } from "../core/arrays.js";
import type { Bags } from "../features/bags.js";
import { distinctOf } from "../graph-store/hop.js";
import type { RowSource } from "../sampling/row-source.js";
import { layerHops, type Sample, type SampleSpec, type Visibility } from "../sampling/sample-spec.js";
import { Matrix } from "../tensor/matrix.js";
import { gatherRows } from "../tensor/operators.js";
import { runPlan } from "../tensor/plan/recorder.js";
import { ALONE, type Workers } from "../training/distributed/workers.js";
import { type Pass, scoring } from "../training/pass.js";
import type { GraphDataset } from "./graph-dataset.js";
import { rowsInPlace } from "./input-columns.js";
import { sourceRows } from "./layers/block.js";
import { Layerwise } from "./layerwise.js";
import { Network, type NetworkState } from "./network.js";

const SCORE_BATCH = 512;

interface ScorerOptions {
  /** In the place of the dataset's rows. */
  inputs?: RowSource;
  workers?: Workers;
  /** For one that scores the same nodes again and again, on a graph that does not change. */
  keepsSamples?: boolean;
}

/** Runs a network on a graph, for some nodes or for them all. */
export class NetworkScorer {
  private readonly inputs: RowSource;
  private readonly workers: Workers;
  private readonly kept?: Sample[][];

  constructor(
    protected readonly data: GraphDataset,
    readonly network: Network,
    { inputs = data.rows, workers = ALONE, keepsSamples }: ScorerOptions = {},
  ) {
    this.inputs = inputs;
    this.workers = workers;
    this.kept = keepsSamples ? [] : undefined;
  }

  static restore(data: GraphDataset, { plan, shape, weights }: NetworkState, options?: ScorerOptions): NetworkScorer {
    return new NetworkScorer(data, new Network(plan, shape, weights), options);
  }

  /** Frees the network's weights. */
  dispose(): void {
    this.network.parameters.dispose();
  }

  /** [nodes, outputs]. A node's logits do not depend on the others, and equal its row of `scoreAll`. */
  async score(nodes: Int32Array): Promise<Matrix> {
    const { data, network } = this;
    const { edgeCount, nodeCount, grows } = data.view;
    // Past this many nodes, their neighbourhoods hold more rows than the whole graph does.
    const perNode = network.plan.fanout
      .slice(0, -1)
      .reduce((rows, count) => rows * (1 + Math.min(count, edgeCount / nodeCount)), 1);
    if (nodes.length * perNode > 2 * nodeCount) {
      const count = Math.max(data.count, endOf(nodes));
      if (!grows || count === data.count)
        return this.layerwise(this.kept).scoreSome(nodes, count, (targets, hidden) => this.head(targets, hidden));
    }
    const { distinct, places } = distinctOf(nodes);
    const logits = new Matrix(distinct.length, network.shape.outputs);
    await this.workers.fill("scores", logits, async (start, end) => {
      const specs = Array.from(batches(distinct.subarray(start, end), SCORE_BATCH), ([seeds, offset]) => ({
        ...this.specFor(seeds, data.seed),
        offset: start + offset,
      }));
      for await (const sample of data.loader.sample(specs))
        logits.values.set((await this.logitsOf(sample)).values, sample.spec.offset * logits.columns);
    });
    return logits.pickRows(places);
  }

  /** [count, outputs], by default for the scored type. */
  scoreAll(count = this.data.count): Promise<Matrix> {
    return this.layerwise().score(count, (targets, hidden) => this.head(targets, hidden));
  }

  /** The logits that distinct nodes would get if their own inputs were `rows`, with their neighbours' as they are. */
  async scoreAs(nodes: Int32Array, rows: Matrix, bags: Bags): Promise<Matrix> {
    const { data, network } = this;
    // The nodes may be one another's neighbours. So each gets a first copy, with the same edges and none leading from it.
    const sample = await data.loader.sampleOne(this.specFor(concatenate([nodes, nodes]), data.seed));
    const logits = await data.loader.feed(
      sample,
      ({ blocks: [first, ...rest], features }) =>
        tf.tidy(() => {
          const table = tf.concat([rows.tensor(), tf.slice(sourceRows(first, features), [nodes.length, 0])]);
          const hidden = network.embed([{ ...first, rows: undefined }, ...rest], table, scoring);
          const copies = tf.slice(hidden, [0, 0], [nodes.length, -1]);
          return network.logits(copies, { rows: () => rows.tensor(), bags }, scoring);
        }),
      this.inputs,
    );
    return Matrix.read(logits).finally(() => logits.dispose());
  }

  /** What the network needs to be sampled for some nodes. */
  specFor(seeds: Int32Array, randomSeed: number): SampleSpec {
    return { seeds, hops: layerHops(this.network.plan.fanout), randomSeed, edgeFeatures: this.network.readsEdges };
  }

  /** `compute` gets a function that gives the logits of the sample's seeds. */
  async run<T>(sample: Sample, compute: (logits: (pass: Pass) => tf.Tensor2D) => T): Promise<T> {
    const bags = await this.bags(sample.spec.seeds, sample.spec.before);
    return this.data.loader.feed(
      sample,
      ({ blocks, features }) => compute((pass) => this.network.apply(blocks, features, bags, pass)),
      this.inputs,
    );
  }

  private layerwise(kept?: Sample[][]): Layerwise {
    return new Layerwise(this.data, this.network, this.inputs, this.workers, kept);
  }

  /** In one plan, which also gathers the inputs. */
  private async logitsOf({ spec, hops }: Sample): Promise<Matrix> {
    const { data, network, inputs } = this;
    const bags = await this.bags(spec.seeds);
    const [first, ...rest] = (await Promise.all(hops.map((hop) => data.loader.blockOf(hop, spec)))).reverse();
    const source = inputs === data.rows ? data.plannedRows : rowsInPlace(inputs);
    return source.use(hops[hops.length - 1].sources, (table, rows) =>
      runPlan(() => network.apply([{ ...first, rows }, ...rest], table(), bags, scoring)),
    );
  }

  private async bags(nodes: Int32Array, before?: Visibility["before"]): Promise<Bags | undefined> {
    return this.network.shape.vocabulary > 0 ? this.data.inputs.bags(nodes, undefined, before) : undefined;
  }

  private async head(targets: Int32Array, hidden: tf.Tensor2D): Promise<tf.Tensor2D> {
    const bags = await this.bags(targets);
    const logits = (rows: () => tf.Tensor2D): tf.Tensor2D =>
      tf.tidy(() => this.network.logits(hidden, { rows, bags }, scoring));
    try {
      if (!this.network.readsTargets) return logits(() => hidden);
      return await this.inputs.use(targets, (table, rows) => logits(() => (rows ? gatherRows(table, rows) : table)));
    } finally {
      hidden.dispose();
    }
  }
}
