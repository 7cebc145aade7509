import * as tf from "@tensorflow/tfjs-core";
import { z } from "zod";
import { mix } from "../../core/random.js";
import type { Block } from "../../sampling/mini-batch.js";
import type { Csr } from "../../tensor/csr.js";
import { gatherRows } from "../../tensor/operators.js";
import type { Pass } from "../../training/pass.js";

export type { Block };

/** The node types and relations that a layer will meet, with the width of each relation's edge features. */
export const graphShape = z.object({
  types: z.array(z.string()),
  relations: z.array(z.object({ name: z.string(), features: z.number() })),
});
export type GraphShape = z.output<typeof graphShape>;

export interface GraphLayer {
  /** Whether it reads the `features` of a block's relations. */
  readonly readsEdges?: boolean;
  /** Whether `apply` ends with the `activation` of its options. Otherwise a network adds that. */
  readonly appliesActivation?: boolean;
  /** `sources` is [block's sources, inputs], or a table that `block.rows` points into. Returns [targets, outputs]. */
  apply(block: Block, sources: tf.Tensor2D, pass: Pass): tf.Tensor2D;
}

/** A name for each edge, for `pass.about`: its target's node, and its place among that node's draws. */
function edgeNames({ edges: { offsets, rows, entries }, nodes }: Block): Int32Array {
  const names = new Int32Array(entries);
  for (let row = 0; row < rows; row++) {
    const first = mix(0, nodes ? nodes[row] : row) - offsets[row];
    for (let at = offsets[row]; at < offsets[row + 1]; at++) names[at] = first + at;
  }
  return names;
}

/** Dropout on attention weights, [edges, heads]. An edge is treated alike in any shard of a batch. */
export function thinAttention(block: Block, weights: tf.Tensor2D, rate: number, pass: Pass): tf.Tensor2D {
  return pass.isTraining && rate > 0 ? pass.about(edgeNames(block)).dropout(weights, rate) : weights;
}

/** The first `count` sources' rows: by default, the targets'. */
export function targetRows({ edges, rows }: Block, sources: tf.Tensor2D, count = edges.rows): tf.Tensor2D {
  return rows ? gatherRows(sources, rows.subarray(0, count)) : tf.slice(sources, [0, 0], [count, -1]);
}

export function sourceRows({ rows }: Block, sources: tf.Tensor2D): tf.Tensor2D {
  return rows ? gatherRows(sources, rows) : sources;
}

/** The edges, pointing straight at the rows of `sources`, so that an aggregation needs no gather before it. */
export function edgesInto({ edges, rows }: Block, sources: tf.Tensor2D): Csr {
  return rows ? edges.renamed(rows, sources.shape[0]) : edges;
}
