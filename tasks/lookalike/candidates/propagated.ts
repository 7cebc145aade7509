/** Logistic regression on a user's inputs and terms, their friends' mean inputs, and their friends' friends'. */

import * as tf from "@tensorflow/tfjs-core";
import { batches, range } from "../../../core/arrays.js";
import type { NodeEncoder } from "../../../features/node-encoder.js";
import type { GraphDataset } from "../../../gnn/graph-dataset.js";
import { edgesInto, targetRows } from "../../../gnn/layers/block.js";
import { type NetworkPlan, type NetworkState, PLAIN_PLAN } from "../../../gnn/network.js";
import type { TrainingDataset } from "../../../gnn/training-dataset.js";
import { layerHops } from "../../../sampling/sample-spec.js";
import { Matrix } from "../../../tensor/matrix.js";
import { segmentReduce } from "../../../tensor/operators.js";
import type { LogisticFit } from "../../../training/logistic.js";
import type { CrossValidation, Trial } from "../cross-validation.js";
import type { PartState } from "../format.js";
import { tryLinear } from "./linear.js";
import type { ColumnRun } from "./relevance.js";

const PLAN: NetworkPlan = { ...PLAIN_PLAN, model: "linear", fanout: [64, 64], hidden: 2 };
/** Each hop keeps this share of a node's own value, which gives a user with few friends something to stand on. */
const STAY = 0.3;
const MAX_BATCH = 2048;
/** The input cells that a batch should reach at most. */
const BATCH_CELLS = 2 ** 24;

/** Writes the rows of `result` from `first` on: x, Px and P²x, where P moves 1 − STAY of the way to the mean of the neighbours. */
async function propagate(data: GraphDataset, nodes: Int32Array, result: Matrix, first: number): Promise<void> {
  const hops = layerHops(PLAN.fanout);
  const { edgeCount, nodeCount } = data.view;
  // A batch's two hops may reach every node, or so many for each of its own.
  const reach = (1 + Math.min(PLAN.fanout[0], edgeCount / nodeCount)) * PLAN.fanout[1];
  const affordable = BATCH_CELLS / data.inputs.width;
  const size = nodeCount <= affordable ? MAX_BATCH : Math.min(MAX_BATCH, Math.ceil(affordable / reach));
  const specs = Array.from(batches(nodes, size), ([seeds, offset]) => ({ seeds, hops, randomSeed: data.seed, offset }));
  const move = (self: tf.Tensor2D, neighbors: tf.Tensor2D): tf.Tensor2D =>
    tf.add(tf.mul(self, STAY), tf.mul(neighbors, 1 - STAY));
  for await (const sample of data.loader.sample(specs)) {
    const { seeds, offset } = sample.spec;
    const stacked = await data.loader.feed(sample, ({ blocks: [outer, inner], features: table }) =>
      tf.tidy(() => {
        const once = move(targetRows(outer, table), segmentReduce(edgesInto(outer, table), table, "mean"));
        const self = targetRows(inner, once);
        return tf.concat(
          [targetRows(outer, table, seeds.length), self, move(self, segmentReduce(inner.edges, once, "mean"))],
          1,
        );
      }),
    );
    result.values.set(await stacked.data<"float32">(), (first + offset) * result.columns);
    stacked.dispose();
  }
}

async function propagated(data: TrainingDataset, nodes: Int32Array): Promise<Matrix> {
  const rows = new Matrix(nodes.length, 3 * data.inputs.width);
  await data.run.team.fill("the propagated inputs", rows, (start, end) =>
    propagate(data, nodes.subarray(start, end), rows, start),
  );
  return rows;
}

/** The same function as a two-layer linear GraphSAGE, over a projection, so that scoring everyone moves three numbers along each edge. */
function asNetwork({ dense, bias }: Omit<LogisticFit, "logits">, inputs: number): NetworkState {
  // A node's weighed inputs as it counts them, as its neighbours do, and as theirs do.
  const projection = new Matrix(3, inputs, dense).transposed();
  const matrix = (rows: number, ...values: number[]): Matrix =>
    new Matrix(rows, values.length / rows, Float32Array.from(values));
  const weights = {
    "projection.weight": projection,
    // The first column is what a node keeps, and the second what it offers to its neighbours.
    "layer0.own.weight": matrix(3, 1, 0, STAY, 0, STAY * STAY, STAY),
    "layer0.own.bias": matrix(1, 0, 0),
    "layer0.neighbors.weight": matrix(3, 0, 0, 1 - STAY, 0, (1 - STAY) * STAY, 1 - STAY),
    "layer1.own.weight": matrix(2, 1, 0, 0, 0),
    "layer1.own.bias": matrix(1, 0, 0),
    "layer1.neighbors.weight": matrix(2, 0, 0, 1 - STAY, 0),
    "head.weight": matrix(2, 1, 0),
    "head.bias": matrix(1, bias),
  };
  return { plan: { ...PLAN, projection: 3 }, shape: { inputs, outputs: 1, vocabulary: 0 }, weights };
}

/** P²x, as a linear GraphSAGE. */
export function smoothingNetwork(width: number): NetworkState {
  const zero = new Matrix(1, width);
  const weights: NetworkState["weights"] = { "head.weight": Matrix.diagonal(width), "head.bias": zero };
  for (const layer of ["layer0", "layer1"]) {
    weights[`${layer}.own.weight`] = Matrix.diagonal(width, STAY);
    weights[`${layer}.own.bias`] = zero;
    weights[`${layer}.neighbors.weight`] = Matrix.diagonal(width, 1 - STAY);
  }
  return { plan: { ...PLAN, hidden: width }, shape: { inputs: width, outputs: width, vocabulary: 0 }, weights };
}

/** For each attribute of the scored type, where a bag has those of its terms that the dense columns blur or leave out. */
function blurredTerms({ groups }: NodeEncoder): ColumnRun[] {
  let end = 0;
  return groups.map(({ kind, width, marksMissing, ids: count = 0 }) => {
    const blurred = kind === "topics" ? count : Math.max(0, count - width + Number(marksMissing));
    end += count;
    return { start: end - blurred, width: blurred };
  });
}

export async function tryPropagated(cv: CrossValidation): Promise<Trial> {
  const { inputs } = cv.data;
  const { width, groups } = inputs;
  const terms = blurredTerms(inputs.encoder);
  // A lone number would otherwise count for as much as a whole vector, and a friend's number matters less than one's own.
  const runs = [0, 1, 2].flatMap((hops) =>
    groups.map((group, at) => ({
      ...group,
      start: hops * width + group.start,
      spread: group.kind !== "number" ? 1 : hops === 0 ? 0.6 : 0.25,
      isDirect: hops === 0 && group.origin !== "structure",
      terms: hops === 0 ? terms[at] : undefined,
    })),
  );
  const bags = inputs.encoder.vocabulary > 0 ? await inputs.bags(cv.table) : undefined;
  const { data, table } = cv;
  // On a small graph the table has most users, and so each campaign would compute much the same rows.
  const dense =
    2 * table.length >= data.count
      ? (await data.once("propagated", () => propagated(data, range(0, data.count)))).pickRows(table)
      : await propagated(data, table);
  const { folds, learning, fit } = await tryLinear(cv, "propagated", dense, runs, bags);
  const parts: PartState[] = [{ kind: "network", weight: 1, network: asNetwork(fit, width) }];
  if (bags) parts.push({ kind: "own", weight: 1, dense: new Float32Array(0), terms: fit.sparse, bias: 0 });
  return { folds, learning, finish: async () => parts };
}
