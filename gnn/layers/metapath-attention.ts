import * as tf from "@tensorflow/tfjs-core";
import type { Hop } from "../../graph-store/hop.js";
import { add, mul } from "../../tensor/arithmetic.js";
import { Csr } from "../../tensor/csr.js";
import { Matrix } from "../../tensor/matrix.js";
import { affine, edgeDot, edgeSoftmax, segmentReduce, spmm } from "../../tensor/operators.js";
import type { Parameter, Parameters } from "../../training/parameters.js";

/** One step of a walk along a metapath. */
export interface PathHop extends Hop {
  weights?: ArrayLike<number>;
  /** Whether each target's edges come with the most recent first. */
  isByTime: boolean;
}

/** A walk as the layer reads it. */
export interface PathBlocks {
  /** The hop next to the roots comes first. `facts` and `barred` are left out where they would be all zeros. */
  hops: { edges: Csr; facts?: Matrix; barred?: Matrix }[];
  /** For each root, how many of its neighbours lead anywhere. */
  counts: Float32Array;
}

function factsOf({ offsets, indexes, weights, isByTime }: PathHop): Matrix | undefined {
  if (!weights && !isByTime) return undefined;
  const facts = new Matrix(indexes.length, 2);
  for (let row = 0; row + 1 < offsets.length; row++) {
    for (let at = offsets[row]; at < offsets[row + 1]; at++) {
      if (weights) facts.values[2 * at] = Math.log(weights[at] + 1e-3);
      if (isByTime) facts.values[2 * at + 1] = -Math.log1p(at - offsets[row]);
    }
  }
  return facts;
}

/** `ends` gives, for each source of the last hop, its row in a table of `rows` rows. */
export function pathBlocks(walked: readonly PathHop[], ends: Int32Array, rows: number): PathBlocks {
  const hops: PathBlocks["hops"] = [];
  let counts: Float32Array | undefined;
  for (const hop of walked.toReversed()) {
    const { offsets, indexes } = hop;
    const edges = new Csr(offsets, indexes, hop.sources.length);
    const reached = new Float32Array(edges.rows);
    let barred: Matrix | undefined;
    for (let row = 0; row < reached.length; row++) {
      reached[row] = edges.degree(row);
      for (let at = offsets[row]; counts && at < offsets[row + 1]; at++) {
        // A friend who has no items must not water down those who have.
        if (counts[indexes[at]] > 0) continue;
        barred ??= new Matrix(edges.entries, 1);
        barred.values[at] = -100;
        reached[row]--;
      }
    }
    hops.unshift({ edges: counts ? edges : edges.renamed(ends, rows), facts: factsOf(hop), barred });
    counts = reached;
  }
  return { hops, counts: counts ?? new Float32Array(0) };
}

/**
 * Attention along one metapath, from its far end inwards: hᵥ = Σᵤ softmaxᵤ((a + d ⊙ cᵥ)·hᵤ + b·fᵥᵤ)·hᵤ.
 * fᵥᵤ is the edge's log weight and recency. cᵥ is the mean of the hᵤ, plus the root's context on the last step.
 */
export class MetapathAttention {
  private readonly hops: { query: Parameter; focus: Parameter; facts: Parameter }[];

  constructor(parameters: Parameters, name: string, width: number, length: number) {
    this.hops = Array.from({ length }, (_, at) => ({
      query: parameters.matrix(`${name}.${at}.query`, 1, width, 0),
      focus: parameters.matrix(`${name}.${at}.focus`, 1, width, 0),
      facts: parameters.matrix(`${name}.${at}.facts`, 2, 1, 0),
    }));
  }

  /**
   * `table` holds the nodes at the far end, and `context` is [roots, width]. Returns [roots, width]; 0 where the path
   * leads nowhere. `kept` is given the weights, [edges, 1], of each hop that has edges.
   */
  apply({ hops }: PathBlocks, table: tf.Tensor2D, context?: tf.Tensor2D, kept?: tf.Tensor2D[]): tf.Tensor2D {
    return hops.reduceRight((sources, { edges, facts, barred }, at) => {
      const { query, focus, facts: scale } = this.hops[at];
      if (edges.entries === 0) return tf.zeros([edges.rows, table.shape[1]]);
      const mean = segmentReduce(edges, sources, "mean");
      const queries = add(mul(at === 0 && context ? add(mean, context) : mean, focus.value), query.value);
      const prior = facts ? affine(facts.tensor(), scale.value, undefined, barred?.tensor()) : barred?.tensor();
      const likeness = edgeDot(edges, queries, sources);
      const weights = edgeSoftmax(edges, prior ? add(likeness, prior) : likeness);
      if (kept) kept[at] = weights;
      return spmm(edges, sources, weights);
    }, table);
  }
}
