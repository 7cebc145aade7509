import { setImmediate } from "node:timers/promises";
import * as tf from "@tensorflow/tfjs-core";
import { range } from "../core/arrays.js";
import { Csr } from "../tensor/csr.js";
import type { Device } from "../tensor/device.js";
import type { Matrix } from "../tensor/matrix.js";
import { gatherRows } from "../tensor/operators.js";
import type { CacheBudget } from "./cache-budget.js";
import type { GraphView } from "./graph-view.js";
import { samplesInPlace } from "./mapped-hop.js";
import type { MiniBatch, TypedBlock } from "./mini-batch.js";
import type { RowSource } from "./row-source.js";
import type { RelationEdges, Sample, SampledHop, SampleSpec } from "./sample-spec.js";
import { sampleHops } from "./sampler.js";
import { SamplerThread } from "./sampler-thread.js";

const BATCHES_AHEAD = 3;

/** Where a batch's numbers come from. */
export interface BatchInputs {
  rows: RowSource;
  /** The places in `nodes` of those that have changed since their time, and their rows as of then. */
  pastRows(nodes: Int32Array, times: Float64Array): Promise<{ places: Int32Array; rows: Matrix }>;
  edgeRows(edges: RelationEdges): Promise<Matrix | undefined>;
}

/** Turns specs into samples, and samples into mini-batches: for training, batch scoring and serving alike. */
export class DataLoader {
  private thread?: SamplerThread;
  private cached?: GraphView;

  constructor(
    private readonly view: GraphView,
    private readonly inputs: BatchInputs,
    private readonly budget: CacheBudget,
    private readonly device: Pick<Device, "name">,
  ) {}

  /** The view with a cache, for work on this thread that comes back to the same nodes. */
  get cachedView(): GraphView {
    this.cached ??= this.view.withCache(this.budget);
    return this.cached;
  }

  /** Samples on this thread. */
  async sampleOne<Spec extends SampleSpec>(spec: Spec): Promise<Sample<Spec>> {
    return { spec, hops: await sampleHops(this.cachedView, spec) };
  }

  /**
   * Each spec's sample, in order. A thread draws the next few while the caller computes, so `specs` is read ahead. But
   * on the CPU, a store that is read in place is sampled between steps, by the kernels' own threads.
   */
  async *sample<Spec extends SampleSpec>(specs: Iterable<Spec>): AsyncGenerator<Sample<Spec>> {
    // One batch is not worth starting a thread for, and a thread would not know the nodes that came after it.
    if (this.view.grows || (Array.isArray(specs) && specs.length < 2)) {
      for (const spec of specs) yield this.sampleOne(spec);
      return;
    }
    const ahead: Promise<Sample<Spec>>[] = [];
    for (const spec of specs) {
      if (this.device.name === "cpu" && samplesInPlace(this.view, spec)) {
        yield* ahead.splice(0);
        // Signals and timers get their turn, as they do while a thread is awaited.
        await setImmediate();
        yield this.sampleOne(spec);
        continue;
      }
      this.thread ??= new SamplerThread(this.view, this.budget.bytesFor("thread"));
      const sample = this.thread.sample(spec).then((hops) => ({ spec, hops }));
      // A caller that stops early never awaits the batches ahead.
      sample.catch(() => {});
      if (ahead.push(sample) > BATCHES_AHEAD) yield* ahead.splice(0, 1);
    }
    yield* ahead;
  }

  /**
   * Frees a sample that nothing will read again, where its arrays are its own. Left to the garbage collector, an epoch's
   * samples bring on a full collection every few steps.
   */
  free({ spec, hops }: Sample): void {
    // Node 20 cannot.
    if (samplesInPlace(this.view, spec))
      for (const { indexes } of hops) (indexes.buffer as { transfer?(bytes: number): unknown }).transfer?.(0);
  }

  /** Each spec's mini-batch, in order. Its `features` are freed when the next is asked for. */
  async *batches<Spec extends SampleSpec>(specs: Iterable<Spec>): AsyncGenerator<MiniBatch<Spec>> {
    for await (const sample of this.sample(specs)) {
      const batch = await this.feed(sample, ({ spec, blocks: [first, ...rest], features }) => ({
        spec,
        blocks: [{ ...first, rows: undefined }, ...rest],
        features: first.rows ? gatherRows(features, first.rows) : tf.clone(features),
      }));
      try {
        yield batch;
      } finally {
        batch.features.dispose();
      }
    }
  }

  /**
   * Runs `compute` on a mini-batch whose features are read where they lie, with no copy. `source` is held until it has
   * finished, so it must not wait for another batch.
   */
  async feed<Spec extends SampleSpec, T>(
    { spec, hops }: Sample<Spec>,
    compute: (batch: MiniBatch<Spec>) => T,
    source: RowSource = this.inputs.rows,
  ): Promise<T> {
    const [first, ...rest] = (await Promise.all(hops.map((hop) => this.blockOf(hop, spec)))).reverse();
    const run = (features: tf.Tensor2D, rows?: Int32Array): T =>
      compute({ spec, blocks: [{ ...first, rows }, ...rest], features });
    const { sources, before } = hops[hops.length - 1];
    const times = typeof before === "number" ? new Float64Array(sources.length).fill(before) : before;
    const past = times && source === this.inputs.rows ? await this.inputs.pastRows(sources, times) : undefined;
    if (!past?.places.length) return source.use(sources, run);
    const rows = range(0, sources.length);
    for (const [at, place] of past.places.entries()) rows[place] = sources.length + at;
    const features = await source.use(sources, (table, today) =>
      tf.tidy(() => tf.concat([today ? gatherRows(table, today) : table, past.rows.tensor()])),
    );
    try {
      return await run(features, rows);
    } finally {
      features.dispose();
    }
  }

  /** `view` is the one whose numbers the hop has. */
  async blockOf(
    { sources, offsets, indexes, relations }: SampledHop,
    { edgeFeatures }: SampleSpec,
    view = this.view,
  ): Promise<TypedBlock> {
    const features = edgeFeatures ? await Promise.all(relations.map((each) => this.inputs.edgeRows(each))) : [];
    return {
      edges: new Csr(offsets, indexes, sources.length),
      relations: relations.map((each, at) => ({
        ...each,
        edges: new Csr(each.offsets, each.indexes, sources.length),
        features: features[at],
      })),
      nodes: sources,
      byType: () => view.byType(sources),
    };
  }

  async close(): Promise<void> {
    await this.thread?.close();
  }
}
