/** Runs a network on every node, a layer at a time, so that each edge is drawn and used once in each. */
import { isDeepStrictEqual } from "node:util";
import * as tf from "@tensorflow/tfjs-core";
import { batches } from "../core/arrays.js";
import { populate, release } from "../core/large-arrays.js";
import { readAhead } from "../core/read-ahead.js";
import type { GraphView } from "../sampling/graph-view.js";
import type { RowSource } from "../sampling/row-source.js";
import { type HopSpec, layerHops, type Sample, type SampleSpec } from "../sampling/sample-spec.js";
import { sampleHops } from "../sampling/sampler.js";
import { hasKernel, runKernel } from "../tensor/kernel-contract.js";
import { Matrix } from "../tensor/matrix.js";
import { gatherRows } from "../tensor/operators.js";
import type { Workers } from "../training/distributed/workers.js";
import { scoring } from "../training/pass.js";
import type { GraphDataset } from "./graph-dataset.js";
import type { Network } from "./network.js";
import { NodeRanges } from "./node-ranges.js";
import { OwnedRows } from "./owned-rows.js";

const BATCH = 4096;
/** A layer with more edges than this is drawn again each time. */
const MAX_KEPT_EDGES = 2 ** 18;

type Targets = Pick<NodeRanges, "countOf" | "batches">;
type Head = (targets: Int32Array, hidden: tf.Tensor2D) => Promise<tf.Tensor2D>;

/** Reads a tensor. What it returns copies that into `matrix` from row `offset`, and disposes of the tensor. */
async function copier(tensor: tf.Tensor2D, matrix: Matrix, offset: number): Promise<() => void> {
  const values = await tensor.data<"float32">();
  return () => {
    if (!tensor.isDisposed) matrix.values.set(values, offset * matrix.columns);
    tensor.dispose();
  };
}

/** Each worker computes and keeps the rows of the nodes that it owns, and asks the others for those of their neighbours. */
export class Layerwise {
  private readonly view: GraphView;
  private readonly everyone: NodeRanges;
  private readonly borrowed: tf.Tensor2D[] = [];

  constructor(
    private readonly data: GraphDataset,
    private readonly network: Network,
    private readonly inputs: RowSource,
    private readonly workers: Workers,
    /** For a graph that does not change: each layer's last samples, which validation would draw again after every epoch. */
    private readonly kept?: Sample[][],
  ) {
    this.view = data.view.snapshot();
    this.everyone = new NodeRanges(this.view, workers);
  }

  /** [count, outputs], for the first nodes of the view. `head` gets some of them, and disposes of their last layer. */
  async score(count: number, head: Head): Promise<Matrix> {
    const wanted = new NodeRanges(this.view, this.workers, count);
    const output = await this.through(wanted, head).finally(() => tf.dispose(this.borrowed));
    if (this.workers.size === 1) return output;
    const whole = new Matrix(count, output.columns);
    wanted.gather("the scores", output.values, whole.values);
    release(output.values);
    return whole;
  }

  /** [nodes, outputs], for some of the first `count`. A worker that is alone runs the last layer on just those. */
  async scoreSome(nodes: Int32Array, count: number, head: Head): Promise<Matrix> {
    if (this.workers.size > 1) return (await this.score(count, head)).pickRows(nodes);
    const wanted: Targets = { countOf: () => nodes.length, batches: (size) => batches(nodes, size) };
    return this.through(wanted, head).finally(() => tf.dispose(this.borrowed));
  }

  private async through(wanted: Targets, head: Head): Promise<Matrix> {
    const { network, everyone } = this;
    const hops = layerHops(network.plan.fanout).reverse();
    let below = await this.firstRows();
    for (let layer = 0; ; layer++) {
      const isLast = layer === hops.length - 1;
      const targets = isLast ? wanted : everyone;
      const output = isLast ? new Matrix(targets.countOf(), network.shape.outputs) : this.blank(network.plan.hidden);
      const applying = this.apply(layer, hops[layer], targets, below, output, isLast ? head : undefined);
      await Promise.all([populate(output.values), applying]).finally(() => below?.dispose());
      if (isLast) return output;
      below = new OwnedRows(everyone, output, this.data.device);
    }
  }

  /** A row for each of this worker's nodes, in one of the CPU device's buffers: a fresh one would bring on a full collection. */
  private blank(columns: number): Matrix {
    const rows = this.everyone.countOf();
    if (!hasKernel("Blank")) return new Matrix(rows, columns);
    const tensor = runKernel("Blank", {}, { shape: [rows, columns] });
    this.borrowed.push(tensor);
    return new Matrix(rows, columns, tensor.dataSync<"float32">());
  }

  /** What the first layer reads, made in one pass. Nothing, where the inputs are as cheap to read where they lie. */
  private async firstRows(): Promise<OwnedRows | undefined> {
    const { data, network, inputs, everyone, view } = this;
    const { projection } = network.plan;
    const isAtHand = inputs !== data.rows || data.inputs.isEncoded || (this.workers.size === 1 && data.cachesAllRows);
    if (projection === undefined && isAtHand) return undefined;
    const own = this.blank(projection ?? network.shape.inputs);
    for (const [nodes, place] of everyone.batches(BATCH)) {
      const result = await inputs.use(data.view.renumber(nodes, view), (table, rows) =>
        tf.tidy(() => network.project(rows ? gatherRows(table, rows) : tf.clone(table))),
      );
      const copy = await copier(result, own, place);
      copy();
    }
    return new OwnedRows(everyone, own, data.device);
  }

  private async apply(
    layer: number,
    hop: HopSpec,
    targets: Targets,
    below: OwnedRows | undefined,
    output: Matrix,
    head?: Head,
  ): Promise<void> {
    const { data, network, view, workers } = this;
    let place = 0;
    let copyLast = (): void => {};
    const kept = targets.countOf() * hop.fanout <= MAX_KEPT_EDGES ? this.kept : undefined;
    const samples = kept ? this.keptSamples(kept, layer, targets, hop) : this.samples(targets, hop);
    try {
      for await (const [{ spec, hops }, sampleNext] of readAhead(samples)) {
        const block = await data.loader.blockOf(hops[0], spec, view);
        const sources = below ? hops[0].sources : data.view.renumber(hops[0].sources, view);
        const meanwhile = (): Promise<unknown> => {
          copyLast();
          return sampleNext();
        };
        const hidden = await (below ?? this.inputs).use(sources, (table, rows) =>
          network.overlap(() => tf.tidy(() => network.propagate(layer, { ...block, rows }, table, scoring)), meanwhile),
        );
        const result = head ? await head(data.view.renumber(spec.seeds, view), hidden) : hidden;
        copyLast = await copier(result, output, place);
        place += spec.seeds.length;
        if (!kept) data.loader.free({ spec, hops });
      }
    } finally {
      copyLast();
    }
    const turns = Array.from({ length: workers.size }, (_, rank) => Math.ceil(targets.countOf(rank) / BATCH));
    for (let turn = turns[workers.rank]; turn < Math.max(...turns); turn++) await below?.answer();
  }

  private async *keptSamples(kept: Sample[][], layer: number, targets: Targets, hop: HopSpec): AsyncGenerator<Sample> {
    const wanted = Array.from(targets.batches(BATCH), ([seeds]) => seeds);
    const known = kept[layer]?.map(({ spec }) => spec.seeds);
    if (!isDeepStrictEqual(wanted, known)) {
      kept[layer] = [];
      for await (const sample of this.samples(targets, hop)) kept[layer].push(sample);
    }
    yield* kept[layer];
  }

  private async *samples(targets: Targets, hop: HopSpec): AsyncGenerator<Sample> {
    const { data, network, view } = this;
    function* specs(): Generator<SampleSpec> {
      for (const [seeds] of targets.batches(BATCH))
        yield { seeds, hops: [hop], randomSeed: data.seed, edgeFeatures: network.readsEdges };
    }
    if (view === data.view) yield* data.loader.sample(targets.countOf() > BATCH ? specs() : [...specs()]);
    else for (const spec of specs()) yield { spec, hops: await sampleHops(view, spec) };
  }
}
