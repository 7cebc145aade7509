/**
 * A `RankNetwork` whose every parameter is in a parameter store. The weights of its dense layers are cut into the
 * embeddings of keys of their own, so that they are shared, stepped, checkpointed and exported as the others are.
 * The store holds what was learned, which is added to a random start.
 */
import * as tf from "@tensorflow/tfjs-core";
import { z } from "zod";
import { concatenate, sum } from "../core/arrays.js";
import { mix } from "../core/random.js";
import { keysOf } from "../core/text-keys.js";
import { sumByKey } from "../features/key-kernels.js";
import type { KeyedRows } from "../features/keyed-rows.js";
import { Csr } from "../tensor/csr.js";
import { GradientTape } from "../tensor/gradient-tape.js";
import { Matrix } from "../tensor/matrix.js";
import { scoring } from "../training/pass.js";
import { type Gradients, type SparseRows, sparsePlanShape } from "../training/sparse/contract.js";
import { COUNTS, type KeyedBatch, KeyedStore } from "./keyed-store.js";
import { RankNetwork } from "./network.js";
import { addPairs, linearMargins } from "./shallow-step.js";

export const streamPlanShape = z.object({
  /** The run's, which tells its parameters from another's. */
  id: z.string(),
  model: z.enum(["lr", "fm", "dnn"]),
  sparse: sparsePlanShape,
  hidden: z.array(z.int()),
  /** How many features there are, with the bias. */
  fields: z.int(),
  start: z.number(),
  /** The share of the first samples that were clicks. */
  clickRate: z.number(),
  seed: z.int(),
});
export type StreamPlan = z.output<typeof streamPlanShape>;

export interface Loss {
  /** By each margin. */
  gradients(margins: Float32Array): Float32Array;
  /** 1 for each sample that counts as a click. */
  clicks: Float32Array;
}

/** A step's margins, and the loss's gradients by them. Those of the embeddings and the layers it writes to `vectors`. */
interface Step {
  margins: Float32Array;
  byMargin: Float32Array;
}

const SPREAD = 0.1;

export class KeyedNetwork {
  private readonly network: RankNetwork<KeyedBatch>;
  private readonly starts: tf.Tensor2D[];
  private readonly layerKeys: Int32Array;

  constructor(private readonly plan: StreamPlan) {
    const { model, hidden, sparse, start, fields, seed } = plan;
    const shape = { hidden, embedding: sparse.width, experts: 0, encoded: [], starts: [start] };
    const kind = model === "dnn" ? "wide_deep" : model;
    this.network = new RankNetwork({ model: kind, ...shape }, new KeyedStore(fields), seed);
    this.starts = this.network.parameters.all.map(({ value }) => value);
    const count = Math.ceil(sum(this.starts.map(({ size }) => size)) / Math.max(1, sparse.width));
    this.layerKeys = keysOf(Array.from({ length: count }, (_, at) => `layer ${at}`));
  }

  /** What to pull for some rows: their keys, and then the layers'. */
  keysOf({ keys }: KeyedRows): Int32Array {
    return this.layerKeys.length === 0 ? keys : concatenate([keys, this.layerKeys]);
  }

  async margins(rows: KeyedRows, pulled: SparseRows): Promise<Float32Array> {
    if (this.plan.model !== "dnn") return this.shallow(rows, pulled).margins;
    return (await Matrix.of(() => this.apply(rows, pulled, this.leaves(rows, pulled)))).values;
  }

  async differentiate(
    rows: KeyedRows,
    pulled: SparseRows,
    loss: Loss,
  ): Promise<{ margins: Float32Array; gradients: Gradients }> {
    const keys = rows.fields.length;
    const [weights, shows, clicks] = [0, 1, 2].map(() => new Float32Array(pulled.weights.length));
    const vectors = new Float32Array(pulled.vectors.length);
    const gradients = { weights, shows, clicks, vectors, dense: weights.length - keys, samples: rows.count };
    shows.fill(rows.count, keys);
    const { margins, byMargin } =
      this.plan.model === "dnn"
        ? await this.deepStep(rows, pulled, loss, vectors)
        : this.shallowStep(rows, pulled, loss, vectors);
    sumByKey(rows.offsets, rows.places, rows.values, byMargin, loss.clicks, weights, shows, clicks);
    return { margins, gradients };
  }

  dispose(): void {
    tf.dispose(this.starts);
  }

  private shallow(
    rows: KeyedRows,
    pulled: SparseRows,
  ): { margins: Float32Array; backward?: ReturnType<typeof addPairs> } {
    const margins = linearMargins(rows, pulled.weights, this.plan.start);
    if (this.plan.model === "lr") return { margins };
    return { margins, backward: addPairs(rows, this.embeddings(rows, pulled), margins) };
  }

  private shallowStep(rows: KeyedRows, pulled: SparseRows, loss: Loss, vectors: Float32Array): Step {
    const { margins, backward } = this.shallow(rows, pulled);
    const byMargin = loss.gradients(margins);
    backward?.(byMargin, vectors);
    return { margins, byMargin };
  }

  private async deepStep(rows: KeyedRows, pulled: SparseRows, loss: Loss, vectors: Float32Array): Promise<Step> {
    const leaves = tf.tidy(() => this.leaves(rows, pulled));
    const tape = new GradientTape();
    let output: tf.Tensor2D | undefined;
    let margins: Float32Array;
    let byMargin: Float32Array;
    let grads: tf.Tensor2D[];
    try {
      output = tape.record(() => this.apply(rows, pulled, leaves));
      margins = (await output.data<"float32">()).slice();
      byMargin = loss.gradients(margins).slice();
      const slopes = new Matrix(rows.count, 1, byMargin).tensor();
      grads = tape.gradients(output, leaves, slopes) as tf.Tensor2D[];
      slopes.dispose();
    } finally {
      tape.dispose();
      tf.dispose([output, leaves]);
    }
    const [byEmbedding, ...byLayer] = await Promise.all(grads.map((each) => each.data<"float32">()));
    const keys = rows.fields.length;
    const { width } = this.plan.sparse;
    for (let key = 0; key < keys; key++)
      for (let at = 0; at < width; at++) vectors[key * width + at] = byEmbedding[key * (width + COUNTS) + at];
    let end = keys * width;
    for (const values of byLayer) {
      vectors.set(values, end);
      end += values.length;
    }
    tf.dispose(grads);
    return { margins, byMargin };
  }

  private apply(rows: KeyedRows, pulled: SparseRows, [embeddings, ...layers]: tf.Tensor2D[]): tf.Tensor2D {
    const keys = rows.fields.length;
    const weights = new Matrix(keys, 1, pulled.weights.subarray(0, keys)).tensor();
    for (const [at, parameter] of this.network.parameters.all.entries()) parameter.value = layers[at];
    return this.network.apply({ rows, bags: new Csr(rows.offsets, rows.places, keys), weights, embeddings }, scoring);
  }

  /** The keys' embeddings, and then each layer's weights. */
  private leaves(rows: KeyedRows, pulled: SparseRows): tf.Tensor2D[] {
    let end = rows.fields.length * this.plan.sparse.width;
    const layers = this.starts.map((start): tf.Tensor2D => {
      end += start.size;
      return tf.add(start, tf.tensor2d(pulled.vectors.slice(end - start.size, end), start.shape));
    });
    return [this.embeddings(rows, pulled).tensor(), ...layers];
  }

  private embeddings({ keys, fields }: KeyedRows, { vectors, widths, shows, clicks }: SparseRows): Matrix {
    const { sparse, seed, model, clickRate } = this.plan;
    const { width } = sparse;
    const embeddings = new Matrix(fields.length, model === "dnn" ? width + COUNTS : width);
    const { columns, values } = embeddings;
    // In a factorisation machine, every pair of features adds its noise.
    const scale = (model === "fm" ? SPREAD / Math.sqrt(this.plan.fields / 3) : SPREAD) / 2 ** 31;
    for (let key = 0; key < fields.length; key++) {
      const bits = keys[2 * key] ^ Math.imul(keys[2 * key + 1], 0x9e3779b1) ^ seed;
      for (let at = 0; at < widths[key]; at++)
        values[key * columns + at] = vectors[key * width + at] + scale * mix(bits, at);
      if (columns === width) continue;
      values[key * columns + width] = Math.log1p(shows[key]) / 10;
      values[key * columns + width + 1] = Math.log((clicks[key] + 1) / (clickRate * shows[key] + 1));
    }
    return embeddings;
  }
}
