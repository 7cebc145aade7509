import * as tf from "@tensorflow/tfjs-core";
import { add, columnsOf, concat, mul } from "../../tensor/arithmetic.js";
import { Csr } from "../../tensor/csr.js";
import { Matrix } from "../../tensor/matrix.js";
import { affine, edgeDot, edgeSoftmax, segmentReduce, spmm } from "../../tensor/operators.js";
import { Dense } from "../../training/dense.js";
import type { Parameter, Parameters } from "../../training/parameters.js";
import type { PathBlocks, PathHop } from "./metapath-attention.js";

/** Each root's events before the moment that it stands for, the latest first. */
export interface HistoryHop extends PathHop {
  weights: Float32Array;
  /** The weight of each event's behaviour. */
  levels: Float32Array;
  times?: Float64Array;
}

/** Of an event: its log weight and log level; −log(1 + the events since); whether it is the last; and −log(1 + minutes before the last). */
const FACTS = 5;
const HEADS = 2;
/** What the facts start by counting for: in the pooled vector, and in each head. */
const PRIORS = new Matrix(
  FACTS,
  1 + HEADS,
  Float32Array.from(
    [
      [0.1, 0.1, 0.1],
      [0.5, 0.5, 0.5],
      [0.5, 1, 1.5],
      [0, 0, 0],
      [0, 0, 0],
    ].flat(),
  ),
);
const MAX_MINUTES = 1e7;
/** W starts as a small correction. */
const OUTPUT_SCALE = 0.3;

/** `ends` gives, for each source, its row in a table of `rows` rows. */
export function historyBlocks(hop: HistoryHop, ends: Int32Array, rows: number): PathBlocks {
  const { offsets, indexes, sources, weights, levels, times } = hop;
  const edges = new Csr(offsets, indexes, sources.length).renamed(ends, rows);
  const facts = new Matrix(edges.entries, FACTS);
  const { values } = facts;
  const counts = new Float32Array(edges.rows);
  for (let row = 0; row < counts.length; row++) {
    const first = offsets[row];
    counts[row] = offsets[row + 1] - first;
    for (let at = first, cell = at * FACTS; at < offsets[row + 1]; at++, cell += FACTS) {
      if (weights[at] !== 1) values[cell] = Math.log(weights[at]);
      if (levels[at] !== 1) values[cell + 1] = Math.log(levels[at]);
      if (!times) continue;
      values[cell + 2] = -Math.log(1 + at - first);
      values[cell + 3] = Number(at === first);
      values[cell + 4] = -Math.log(1 + Math.min(MAX_MINUTES, (times[first] - times[at]) / 60_000)) / 5;
    }
  }
  return { hops: [{ edges, facts }], counts };
}

/**
 * A user's history as one vector. Every event's vector hₑ is pooled by its facts fₑ: p = Σₑ softmaxₑ(b·fₑ)·hₑ.
 * With times, the last event l also attends to those before it, in each head: a = Σₑ softmaxₑ((Q·hₗ)·hₑ + c·fₑ)·hₑ,
 * and the result is p + a + 0.3·W·[hₗ, a]. A root holds only its own past, so this is causal attention at one position.
 */
export class HistoryAttention {
  private readonly facts: Parameter;
  private readonly order?: { query: Dense; output: Dense };

  constructor(parameters: Parameters, name: string, width: number, isTimed: boolean) {
    this.facts = parameters.matrix(`${name}.facts`, FACTS, 1 + HEADS, 0);
    if (isTimed)
      this.order = {
        query: new Dense(parameters, `${name}.query`, width, width),
        output: new Dense(parameters, `${name}.output`, 2 * width, width, { bias: false }),
      };
  }

  /** `table` holds the items. Returns [roots, width]; 0 for a root with no events. `kept` is given the weights, [edges, 1]. */
  apply(
    { hops: [{ edges, facts }] }: PathBlocks,
    table: tf.Tensor2D,
    _?: tf.Tensor2D,
    kept?: tf.Tensor2D[],
  ): tf.Tensor2D {
    const width = table.shape[1];
    if (!facts || edges.entries === 0) return tf.zeros([edges.rows, width]);
    const scales = add(this.facts.value, PRIORS.tensor());
    const known = facts.tensor();
    const shares = edgeSoftmax(edges, affine(known, columnsOf(scales, 0, 1)));
    const pooled = spmm(edges, table, shares);
    if (kept) kept[0] = shares;
    if (!this.order) return pooled;

    const heads = width % HEADS === 0 ? HEADS : 1;
    const last = segmentReduce(edges.firstEntries(), table, "sum");
    const likeness = edgeDot(edges, this.order.query.apply(last), table, heads);
    const weights = edgeSoftmax(edges, affine(known, columnsOf(scales, 1, heads), undefined, likeness));
    const attended = spmm(edges, table, weights);
    if (kept) kept[0] = tf.mul(tf.add(shares, tf.mul(tf.sum(weights, 1, true), 1 / heads)), 0.5);
    const correction = this.order.output.apply(concat([last, attended], 1));
    return add(add(pooled, attended), mul(correction, OUTPUT_SCALE));
  }
}
