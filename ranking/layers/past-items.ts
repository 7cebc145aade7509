/** Encoders of a user's past items. Each lets the items see one another, and then attends to them from the target item. */
import * as tf from "@tensorflow/tfjs-core";
import { range } from "../../core/arrays.js";
import { GatLayer } from "../../gnn/layers/gat.js";
import { Csr } from "../../tensor/csr.js";
import { Matrix } from "../../tensor/matrix.js";
import { edgeDot, edgeSoftmax, elu, gatherRows, relu, spmm } from "../../tensor/operators.js";
import { Dense } from "../../training/dense.js";
import type { Parameter, Parameters } from "../../training/parameters.js";
import type { Pass } from "../../training/pass.js";
import { Mlp } from "./mlp.js";

/** A user's past items, for each sample. */
export interface Past {
  /** Sample r has the items `offsets[r]` up to `offsets[r + 1]`, the latest first. */
  offsets: Int32Array;
  /** [items, width], and for each, how it is near the request. */
  items: tf.Tensor2D;
  nearness: Float32Array;
  /** [samples, width]: the item that each sample is about. */
  target: tf.Tensor2D;
}

const HEADS = 2;
/** The most that `length` may be, and that a value's bits may come to. */
const [POSITIONS, NEARNESSES] = [200, 8];

/** [items, items]: the pairs within a sample that share a bit of nearness. */
function pairsWithin({ offsets, nearness }: Past): Csr {
  const bounds: number[] = [0];
  const others: number[] = [];
  for (let row = 0; row + 1 < offsets.length; row++) {
    for (let item = offsets[row]; item < offsets[row + 1]; item++) {
      for (let other = offsets[row]; other < offsets[row + 1]; other++)
        if (nearness[item] & nearness[other]) others.push(other);
      bounds.push(others.length);
    }
  }
  return new Csr(new Int32Array(bounds), new Int32Array(others), nearness.length);
}

interface Mixer {
  /** [items, width] */
  apply(past: Past, pass: Pass): tf.Tensor2D;
}

/** A transformer block over the items and their positions, as in BST (Chen et al., 2019). */
class Transformer implements Mixer {
  private readonly positions: Parameter;
  private readonly parts: Dense[];

  constructor(
    parameters: Parameters,
    name: string,
    private readonly width: number,
  ) {
    this.positions = parameters.matrix(`${name}.positions`, POSITIONS, width, 0.05);
    // Softmax cancels a bias of the keys.
    this.parts = ["query", "key", "value", "inner", "outer"].map(
      (part) => new Dense(parameters, `${name}.${part}`, width, width, { bias: part !== "key" }),
    );
  }

  apply(past: Past): tf.Tensor2D {
    const [query, key, value, inner, outer] = this.parts;
    const pairs = pairsWithin(past);
    const owners = new Csr(past.offsets, range(0, past.nearness.length), 1).entryRows;
    const positions = owners.map((row, at) => Math.min(POSITIONS - 1, at - past.offsets[row]));
    const x: tf.Tensor2D = tf.add(past.items, gatherRows(this.positions.value, positions));
    const logits: tf.Tensor2D = tf.mul(
      edgeDot(pairs, query.apply(x), key.apply(x), HEADS),
      Math.sqrt(HEADS / this.width),
    );
    const mixed: tf.Tensor2D = tf.add(x, spmm(pairs, value.apply(x), edgeSoftmax(pairs, logits)));
    return tf.add(mixed, outer.apply(relu(inner.apply(mixed))));
  }
}

/** GAT over the subgraph that joins items which are near the request in the same way: by time of day, or by place. */
class SubgraphGat implements Mixer {
  private readonly ways: Parameter;
  private readonly gat: GatLayer;

  constructor(parameters: Parameters, name: string, width: number) {
    this.ways = parameters.matrix(`${name}.nearness`, NEARNESSES, width, 0.05);
    this.gat = new GatLayer(parameters, `${name}.gat`, {
      inputs: width,
      outputs: width,
      heads: HEADS,
      attentionDropout: 0,
    });
  }

  apply(past: Past, pass: Pass): tf.Tensor2D {
    const ways = Int32Array.from(past.nearness, (bits) => bits & (NEARNESSES - 1));
    const x: tf.Tensor2D = tf.add(past.items, gatherRows(this.ways.value, ways));
    return tf.add(x, elu(this.gat.apply({ edges: pairsWithin(past) }, x, pass)));
  }
}

/**
 * Σᵢ softmaxᵢ(a·mᵢ − r·log i)·[mᵢ, xᵢ·t] over the i-th latest items, where mᵢ = MLP(hᵢ, t, xᵢ ⊙ t) for an item's
 * embedding xᵢ, its mixed form hᵢ and the target t. r starts at 1.
 */
export class PastEncoder {
  readonly outputs: number;
  private readonly mixer: Mixer;
  private readonly matcher: Mlp;
  private readonly scorer: Dense;
  private readonly recency: Parameter;

  constructor(parameters: Parameters, name: string, width: number, kind: "sequence" | "nearby") {
    this.mixer = new (kind === "sequence" ? Transformer : SubgraphGat)(parameters, name, width);
    this.outputs = 2 * width + 1;
    this.recency = parameters.matrix(`${name}.recency`, 1, 1, 0);
    this.matcher = new Mlp(parameters, `${name}.match`, 3 * width, [2 * width]);
    this.scorer = new Dense(parameters, `${name}.attention`, 2 * width, 1, { bias: false });
  }

  /** [samples, outputs]; 0 for a sample with no past. */
  apply(past: Past, pass: Pass): tf.Tensor2D {
    const count = past.nearness.length;
    const bySample = new Csr(past.offsets, range(0, count), count);
    if (count === 0) return new Matrix(bySample.rows, this.outputs).tensor();
    const target = gatherRows(past.target, bySample.entryRows);
    // Embeddings start small, and their product smaller still.
    const products: tf.Tensor2D = tf.mul(tf.mul(past.items, target), 10);
    const ages = new Matrix(
      count,
      1,
      Float32Array.from(bySample.entryRows, (row, at) => Math.log1p(at - past.offsets[row])),
    );
    const matches = this.matcher.apply(tf.concat([this.mixer.apply(past, pass), target, products], 1));
    const logits: tf.Tensor2D = tf.sub(
      this.scorer.apply(matches),
      tf.mul(ages.tensor(), tf.add(this.recency.value, 1)),
    );
    return spmm(
      bySample,
      tf.concat([matches, tf.sum<tf.Tensor2D>(products, 1, true)], 1),
      edgeSoftmax(bySample, logits),
    );
  }
}
