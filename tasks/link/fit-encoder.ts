/** Trains the network that embeds nodes: an edge's destination should be nearer to its source than other nodes are. */
import * as tf from "@tensorflow/tfjs-core";
import { concatenate } from "../../core/arrays.js";
import type { Relation } from "../../core/schema.js";
import { Network, type NetworkPlan, type NetworkState } from "../../gnn/network.js";
import { NetworkLearner, type TrainingBatch } from "../../gnn/network-learner.js";
import { NetworkScorer } from "../../gnn/network-scorer.js";
import type { TrainingDataset } from "../../gnn/training-dataset.js";
import { distinctOf } from "../../graph-store/hop.js";
import { Matrix } from "../../tensor/matrix.js";
import { gatherRows } from "../../tensor/operators.js";
import { softmaxLoss } from "../../training/losses.js";
import { scheduleOf, type TrainerSettings } from "../../training/settings.js";
import { type Fitted, Trainer } from "../../training/trainer.js";
import { measure } from "./evaluation.js";
import type { Contests, Ends } from "./negatives.js";
import { inView, similarities } from "./signals.js";
import { type Pairs, pairsAt, type Split } from "./split.js";

const SCHEDULE = { minEpochs: 2, maxEpochs: 40, patience: 3 };
const STEPS = { least: 10, most: 30 };
const TEMPERATURE = 0.2;
/** Each source is set against this many of its batch's destinations, and of random ones. */
const RIVALS = { inBatch: 128, random: 64 };

export interface LinkProblem {
  plan: NetworkPlan;
  target: Relation;
  split: Split;
  ends: Ends;
  /** The validation edges, with their negatives. */
  contests: Contests;
}

const unit = (vectors: tf.Tensor2D): tf.Tensor2D =>
  tf.mul(vectors, tf.rsqrt(tf.add(tf.sum(tf.mul(vectors, vectors), 1, true), 1e-12)));

/** A sampled softmax over cosines, for pairs that are numbered as in the view. */
function contrast({ sources, destinations }: Pairs, strangers: Int32Array): TrainingBatch {
  const rivals = distinctOf(concatenate([destinations.subarray(0, RIVALS.inBatch), strangers])).distinct;
  const { distinct: targets, places } = distinctOf(concatenate([sources, destinations, rivals]));
  const columns = new Map(Array.from(rivals, (node, column) => [node, 1 + column]));
  return {
    targets,
    loss(outputs) {
      const wanted = new Matrix(sources.length, 1 + rivals.length);
      const barred = new Matrix(sources.length, 1 + rivals.length);
      for (const [row, source] of sources.entries()) {
        wanted.row(row)[0] = 1 / sources.length;
        // A node is no rival of itself.
        for (const node of [source, destinations[row]])
          if (columns.has(node)) barred.row(row)[columns.get(node) as number] = -100;
      }
      const vectors = unit(outputs);
      const from = gatherRows(vectors, places.subarray(0, sources.length));
      const to = gatherRows(vectors, places.subarray(sources.length, 2 * sources.length));
      const others = gatherRows(vectors, places.subarray(2 * sources.length));
      const cosines = tf.concat([tf.sum(tf.mul(from, to), 1, true), tf.matMul(from, others, false, true)], 1);
      return softmaxLoss(tf.add(tf.mul(cosines, 1 / TEMPERATURE), barred.tensor()), wanted);
    },
  };
}

/** `data` has the cut of the training edges, and `later` that of the validation edges. */
export function fitEncoder(
  data: TrainingDataset,
  later: TrainingDataset,
  { plan, target, split, ends, contests }: LinkProblem,
  settings: TrainerSettings,
): Promise<Fitted<NetworkState>> {
  const { edges } = split.train;
  const rows = edges.sources.length;
  // A batch hides its own edges, so a large one would leave a small graph bare.
  const { batch = Math.min(1024, Math.ceil(rows / 10)), rate: learningRate = 0.005, weightDecay = 1 } = settings;
  const network = new Network(plan, data.networkShape(plan.hidden), data.seed);
  const learner = new NetworkLearner(data, network, { learningRate, weightDecay, stream: "link batches" });
  const { random } = learner;
  const encoder = new NetworkScorer(later, network, { workers: data.run.team });
  const validating = { data: later, target, isSymmetric: split.isSymmetric, encoder };
  const steps = Math.max(STEPS.least, Math.min(STEPS.most, Math.ceil(rows / batch)));
  function* epoch(): Generator<TrainingBatch> {
    for (let step = 0; step < steps; step++) {
      const pairs = pairsAt(edges, random.places(rows, batch));
      const drawn = random.choose(ends.destinations, RIVALS.random);
      const strangers = inView({ data, target }, { sources: drawn, destinations: drawn }).destinations;
      const hidden = split.by === "random" ? split.hide(pairs) : undefined;
      yield { ...contrast(inView({ data, target }, pairs), strangers), hidden };
    }
  }
  const evaluate = async (): Promise<number> => measure(await similarities(validating, contests), contests).auc;
  return new Trainer(data).fit(learner.with({ trainEpoch: () => learner.train(epoch()), evaluate }), {
    stage: "links",
    epochs: scheduleOf(settings, SCHEDULE),
    curve: plan.model,
    label: `Training ${plan.model}`,
  });
}
