import * as tf from "@tensorflow/tfjs-core";
import { mix } from "../../core/random.js";
import type { Hop } from "../../graph-store/hop.js";
import { Csr } from "../../tensor/csr.js";
import { gatherRows } from "../../tensor/operators.js";
import type { Pass } from "../../training/pass.js";

/** A sampled hop as a layer reads it. The targets are the first of the sources. */
export interface Block {
  /** [targets, sources] */
  edges: Csr;
  /** Each source's row, where the layer is given a larger table rather than just its sources. */
  rows?: Int32Array;
  /** Each source's node. Dropout goes by it, so that a node is treated alike in any shard of a batch. */
  nodes?: Int32Array;
}

export interface GraphLayer {
  /** `sources` is [block's sources, inputs], or a table that `block.rows` points into. Returns [targets, outputs]. */
  apply(block: Block, sources: tf.Tensor2D, pass: Pass): tf.Tensor2D;
}

export function blockOf({ offsets, indexes, sources }: Hop, rows?: Int32Array): Block {
  return { edges: new Csr(offsets, indexes, sources.length), rows, nodes: sources };
}

/** A name for each edge, for `pass.about`: its target's node, and its place among that node's draws. */
export function edgeNames({ edges: { offsets, rows, entries }, nodes }: Block): Int32Array {
  const names = new Int32Array(entries);
  for (let row = 0; row < rows; row++) {
    const first = mix(0, nodes ? nodes[row] : row) - offsets[row];
    for (let at = offsets[row]; at < offsets[row + 1]; at++) names[at] = first + at;
  }
  return names;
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
