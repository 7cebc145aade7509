/**
 * A stream's models, over pulled rows. With weights w, embeddings v and values x, a margin is
 *
 *     lr    start + Σ wᵢxᵢ
 *     fm    that, plus Σᵢ<ⱼ ⟨vᵢ, vⱼ⟩xᵢxⱼ (Rendle, 2010), which for a user and an item is matrix factorisation
 *     dnn   that of lr, plus a network over each feature's summed embeddings and counts
 */
import { mix } from "../../core/random.js";
import type { Gradients, SparsePlan, SparseRows } from "../../training/sparse/contract.js";
import { sumByKey } from "../../training/sparse/key-kernels.js";
import { DeepLayers } from "./deep-layers.js";
import type { KeyedRows } from "./keyed-rows.js";

export interface StreamPlan {
  /** The run's, which tells its parameters from another's. */
  id: string;
  model: "lr" | "fm" | "dnn";
  sparse: SparsePlan;
  hidden: number[];
  /** How many features there are, with the bias. */
  fields: number;
  start: number;
  /** The share of the first samples that were clicks. */
  clickRate: number;
  seed: number;
}

export interface Forward {
  margins: Float32Array;
  /** The gradients of the pulled rows, from those of the margins. `marks` has a 1 for each row that counts as a click. */
  backward(slopes: Float32Array, marks: Float32Array): Promise<Gradients>;
}

const SPREAD = 0.1;

export class StreamNetwork {
  private readonly layers?: DeepLayers;

  constructor(private readonly plan: StreamPlan) {
    if (plan.model === "dnn") this.layers = new DeepLayers(plan);
  }

  /** What to pull for some rows. */
  keysOf({ keys }: KeyedRows): Int32Array {
    if (!this.layers) return keys;
    const all = new Int32Array(keys.length + this.layers.keys.length);
    all.set(keys);
    all.set(this.layers.keys, keys.length);
    return all;
  }

  async forward(rows: KeyedRows, pulled: SparseRows): Promise<Forward> {
    const { model, start } = this.plan;
    const margins = linear(rows, pulled.weights, start);
    const vectors = this.embeddings(rows, pulled);
    const deeper = this.layers
      ? await this.layers.forward(rows, pulled, vectors, margins)
      : model === "fm"
        ? pairs(rows, vectors, this.plan.sparse.width, margins)
        : undefined;
    return {
      margins,
      backward: async (slopes, marks) => {
        const zeros = ({ length }: Float32Array = pulled.weights): Float32Array => new Float32Array(length);
        const [weights, shows, clicks, ofVectors] = [zeros(), zeros(), zeros(), zeros(pulled.vectors)];
        sumByKey(rows.offsets, rows.places, rows.values, slopes, marks, weights, shows, clicks);
        await deeper?.(slopes, ofVectors);
        const dense = weights.length - rows.fields.length;
        return {
          weights,
          shows: shows.fill(rows.count, rows.fields.length),
          clicks,
          vectors: ofVectors,
          dense,
          samples: rows.count,
        };
      },
    };
  }

  dispose(): void {
    this.layers?.dispose();
  }

  /** What was learned, plus the random start of the numbers that each key has. */
  private embeddings({ keys }: KeyedRows, { vectors, widths }: SparseRows): Float32Array {
    const { sparse, seed, fields, model } = this.plan;
    const all = vectors.slice(0, (keys.length / 2) * sparse.width);
    // In a factorisation machine, every pair of features adds its noise.
    const scale = (model === "fm" ? SPREAD / Math.sqrt(fields / 3) : SPREAD) / 2 ** 31;
    for (let key = 0; key * sparse.width < all.length; key++) {
      const own = keys[2 * key] ^ Math.imul(keys[2 * key + 1], 0x9e3779b1) ^ seed;
      for (let at = 0; at < widths[key]; at++) all[key * sparse.width + at] += scale * mix(own, at);
    }
    return all;
  }
}

function linear({ count, offsets, places, values }: KeyedRows, weights: Float32Array, start: number): Float32Array {
  const margins = new Float32Array(count);
  for (let row = 0; row < count; row++) {
    let total = start;
    for (let at = offsets[row], end = offsets[row + 1]; at < end; at++) total += weights[places[at]] * values[at];
    margins[row] = total;
  }
  return margins;
}

/** Adds ½(‖Σ vx‖² − Σ‖vx‖²) to `margins`, and returns the backward pass. */
function pairs(
  { count, offsets, places, values }: KeyedRows,
  vectors: Float32Array,
  width: number,
  margins: Float32Array,
): (slopes: Float32Array, gradients: Float32Array) => void {
  const sums = new Float64Array(count * width);
  for (let row = 0; row < count; row++) {
    let total = 0;
    for (let at = offsets[row]; at < offsets[row + 1]; at++) {
      for (let cell = 0; cell < width; cell++) {
        const term = vectors[places[at] * width + cell] * values[at];
        total += term * sums[row * width + cell];
        sums[row * width + cell] += term;
      }
    }
    margins[row] += total;
  }
  return (slopes, gradients) => {
    for (let row = 0; row < count; row++)
      for (let at = offsets[row]; at < offsets[row + 1]; at++)
        for (let cell = 0, first = places[at] * width; cell < width; cell++)
          gradients[first + cell] +=
            slopes[row] * values[at] * (sums[row * width + cell] - vectors[first + cell] * values[at]);
  };
}
