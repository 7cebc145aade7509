/** A lookalike model is a weighted sum of parts, each of which gives every user a logit. */

import { range } from "../../core/arrays.js";
import { release } from "../../core/large-arrays.js";
import type { Bags } from "../../features/bags.js";
import type { GraphDataset } from "../../gnn/graph-dataset.js";
import type { NetworkState } from "../../gnn/network.js";
import { NetworkScorer } from "../../gnn/network-scorer.js";
import { Matrix } from "../../tensor/matrix.js";
import { ALONE, type Workers } from "../../training/distributed/workers.js";
import { predictForest } from "../../training/trees/forest.js";
import type { PartState } from "./format.js";
import { termColumns, treeInputs } from "./tree-inputs.js";

/** Inputs to use in the place of some users' own. */
export interface FeatureOverrides {
  rows: Matrix;
  bags: Bags;
}

export interface PartScorer {
  score(nodes: Int32Array, overrides?: FeatureOverrides): Promise<Float32Array>;
  /** For a part that reads neighbours, which the workers then score together. Any other reads a user's own row alone. */
  scoreAll?(): Promise<Float32Array>;
  dispose?(): void;
}

type BagReader = (nodes: Int32Array) => Promise<Bags>;

const BATCH = 8192;

function networkPart(data: GraphDataset, workers: Workers, state: NetworkState, table?: Matrix): PartScorer {
  const frozen = table && data.frozenRows(table);
  const scorer = NetworkScorer.restore(data, state, { inputs: frozen, workers });
  return {
    score: async (nodes, overrides) =>
      (await (overrides && !table ? scorer.scoreAs(nodes, overrides.rows, overrides.bags) : scorer.score(nodes)))
        .values,
    scoreAll: async () => (await scorer.scoreAll()).values,
    dispose() {
      scorer.dispose();
      frozen?.dispose();
    },
  };
}

function openPart(data: GraphDataset, state: PartState, workers: Workers, bagsOf: BagReader): PartScorer {
  if (state.kind === "network") return networkPart(data, workers, state.network, state.table);
  const score: PartScorer["score"] = async (nodes, overrides) => {
    if (state.kind === "constant") return new Float32Array(nodes.length).fill(1);
    if (state.kind === "closeness")
      return (await data.idMapping.read(state.table, nodes)).values.map((value) => Math.log(value + state.floor));
    const readsRows = state.kind === "trees" || state.dense.length > 0;
    const rows = overrides?.rows ?? (readsRows ? await data.rows.read(nodes) : new Matrix(0, 0));
    const bags = state.terms.length > 0 ? (overrides?.bags ?? (await bagsOf(nodes))) : undefined;
    if (state.kind === "trees") {
      const extra = state.table
        ? await data.idMapping.read(state.table, nodes)
        : bags && termColumns(bags, state.terms);
      return predictForest(state.forest, treeInputs(state.columns, rows, extra));
    }
    return Float32Array.from(nodes, (_, row) => {
      let total = state.bias;
      for (let at = 0; at < state.dense.length; at++) total += state.dense[at] * rows.values[row * rows.columns + at];
      if (bags)
        for (let at = bags.csr.offsets[row]; at < bags.csr.offsets[row + 1]; at++)
          total += state.terms[bags.csr.indexes[at]] * bags.weights.values[at];
      return total;
    });
  };
  return { score };
}

/** The weighted sum of some parts. */
export class Blend {
  private readonly parts: PartScorer[];

  constructor(
    private readonly data: GraphDataset,
    readonly states: PartState[],
    private readonly workers = ALONE,
  ) {
    // The parts take turns at one batch.
    const read = new WeakMap<Int32Array, Promise<Bags>>();
    const bagsOf: BagReader = (nodes) => {
      const bags = read.get(nodes) ?? data.inputs.bags(nodes);
      read.set(nodes, bags);
      return bags;
    };
    this.parts = states.map((state) => openPart(data, state, workers, bagsOf));
  }

  async score(nodes: Int32Array, overrides?: FeatureOverrides): Promise<Float32Array> {
    if (overrides) return this.sum(nodes.length, (part) => part.score(nodes, overrides));
    const nodesAt = (start: number, end: number): Int32Array => nodes.subarray(start, end);
    return this.inBatches(nodes.length, (part) => part.score(nodes), nodesAt);
  }

  scoreAll(): Promise<Float32Array> {
    return this.inBatches(this.data.count, (part) => part.scoreAll?.(), range);
  }

  dispose(): void {
    for (const part of this.parts) part.dispose?.();
  }

  /** The networks score all the users first. The other parts then take turns at each batch, and so share its cached rows. */
  private async inBatches(
    count: number,
    scoreNetwork: (part: PartScorer) => Promise<Float32Array> | undefined,
    nodesAt: (start: number, end: number) => Int32Array,
  ): Promise<Float32Array> {
    const known = new Map<PartScorer, Float32Array | undefined>();
    for (const part of this.parts) if (part.scoreAll) known.set(part, await scoreNetwork(part));
    const totals = new Matrix(count, 1);
    await this.workers.fill("scores", totals, async (first, last) => {
      for (let start = first; start < last; start += BATCH) {
        const end = Math.min(last, start + BATCH);
        const nodes = nodesAt(start, end);
        const sums = await this.sum(nodes.length, (part) => known.get(part)?.subarray(start, end) ?? part.score(nodes));
        totals.values.set(sums, start);
      }
    });
    release(...known.values());
    return totals.values;
  }

  private async sum(
    count: number,
    score: (part: PartScorer) => Float32Array | Promise<Float32Array>,
  ): Promise<Float32Array> {
    const totals = new Float32Array(count);
    for (const [at, part] of this.parts.entries()) {
      const scores = await score(part);
      const { weight } = this.states[at];
      for (let row = 0; row < count; row++) totals[row] += weight * scores[row];
    }
    return totals;
  }
}
