import * as tf from "@tensorflow/tfjs-core";
import { concatenate, range } from "../../core/arrays.js";
import type { Progress } from "../../core/progress.js";
import { keyOf, Random } from "../../core/random.js";
import { distinctOf } from "../../graph-store/hop.js";
import type { GraphView } from "../../sampling/graph-view.js";
import { Csr } from "../../tensor/csr.js";
import { Matrix } from "../../tensor/matrix.js";
import { edgeDot, gatherRows } from "../../tensor/operators.js";
import { Adam, type SharedBatch } from "../../training/adam.js";
import { rowsToRun } from "../../training/distributed/all-reduce.js";
import type { Team } from "../../training/distributed/team.js";
import { binaryLoss } from "../../training/losses.js";
import { type Parameter, Parameters } from "../../training/parameters.js";
import { fieldsOf, Run } from "../../training/run.js";
import { type Learner, Trainer } from "../../training/trainer.js";

const WIDTH = 64;
const LENGTH = 20;
const WINDOW = 4;
const NEGATIVES = 4;
const WALKS_PER_NODE = 8;
const WALKS_PER_BATCH = 256;
/** A small graph takes extra walks, to make up this many steps. */
const MIN_STEPS = 200;

/** [length][starts]: the nodes that each walk visits. A walk that meets no edge stays where it is. */
export async function randomWalks(
  view: GraphView,
  starts: Int32Array,
  length: number,
  seed: number,
): Promise<Int32Array[]> {
  const visits = [starts];
  while (visits.length < length) {
    const here = visits[visits.length - 1];
    const next = here.slice();
    // A draw depends on its node alone, so walks that meet take their next steps in separate rounds, or they would merge.
    for (let waiting = range(0, here.length), round = 0; waiting.length > 0; round++) {
      const taken = new Set<number>();
      const isFirst = Array.from(waiting, (walk) => taken.size < taken.add(here[walk]).size);
      const moving = waiting.filter((_, at) => isFirst[at]);
      const key = keyOf(seed, visits.length, round);
      const nodes = moving.map((walk) => here[walk]);
      const { offsets, values } = await view.neighbors(nodes, 1, key, -1);
      const random = new Random(key);
      for (const [at, walk] of moving.entries()) {
        if (offsets[at + 1] > offsets[at])
          next[walk] = values[offsets[at] + random.below(offsets[at + 1] - offsets[at])];
      }
      waiting = waiting.filter((_, at) => !isFirst[at]);
    }
    visits.push(next);
  }
  return visits;
}

/** Each visit paired with the next few of its walk, and with some random nodes. */
function pairsOf(
  visits: Int32Array[],
  nodeCount: number,
  random: Random,
): { centres: Int32Array; contexts: Int32Array; labels: Float32Array } {
  const walks = visits[0].length;
  const each = WINDOW + NEGATIVES;
  const centres = new Int32Array((LENGTH - WINDOW) * walks);
  const contexts = new Int32Array(centres.length * each);
  const labels = new Float32Array(contexts.length);
  // The batch shares its random nodes, so that it updates few rows.
  const noise = Int32Array.from({ length: 4 * walks }, () => random.below(nodeCount));
  for (let row = 0; row < centres.length; row++) {
    const step = Math.floor(row / walks);
    const walk = row % walks;
    centres[row] = visits[step][walk];
    for (let at = 0; at < each; at++)
      contexts[row * each + at] = at < WINDOW ? visits[step + 1 + at][walk] : noise[random.below(noise.length)];
    labels.fill(1, row * each, row * each + WINDOW);
  }
  return { centres, contexts, labels };
}

function skipGram(
  team: Team,
  table: Parameter,
  { centres, contexts, labels }: ReturnType<typeof pairsOf>,
): SharedBatch {
  const shard = team.shard(centres.length);
  const each = WINDOW + NEGATIVES;
  const [start, end] = rowsToRun(shard);
  const offsets = range(0, end - start + 1).map((row) => row * each);
  const values = concatenate([centres.subarray(start, end), contexts.subarray(start * each, end * each)]);
  const { distinct, places } = distinctOf(values);
  const pairs = new Csr(offsets, places.subarray(end - start), distinct.length);
  const weights = new Float32Array(labels.length).fill(1 / labels.length);
  return {
    shards: [shard],
    forward(pass) {
      const vectors = pass.rows(table, distinct);
      return [
        tf.reshape(edgeDot(pairs, gatherRows(vectors, places.subarray(0, pairs.rows)), vectors), [pairs.rows, each]),
      ];
    },
    loss: ([logits]) => binaryLoss(tf.reshape(logits, [labels.length, 1]), labels, weights),
  };
}

/** DeepWalk (Perozzi et al., 2014): [nodes, 64], by skip-gram with negative sampling. A node with no edges gets zeros. */
export async function deepWalk(view: GraphView, seed: number, progress: Progress, run = new Run()): Promise<Matrix> {
  const degrees = await run.team.fromLeader("degrees", () => view.totalDegrees(range(0, view.nodeCount)));
  const walkers = range(0, view.nodeCount).filter((node) => degrees[node] > 0);
  if (walkers.length === 0) return new Matrix(view.nodeCount, WIDTH);
  const parameters = new Parameters(seed);
  const table = parameters.table("vectors", view.nodeCount, WIDTH, 0.1);
  const optimizer = new Adam(parameters, { learningRate: 0.02, weightDecay: 0, seed });
  const random = new Random(seed, "deepwalk");
  const steps = Math.ceil(walkers.length / WALKS_PER_BATCH);
  const total = steps * Math.max(WALKS_PER_NODE, Math.ceil(MIN_STEPS / steps));
  const walks: { order: Int32Array } = { order: walkers };
  // A pass over a large graph is too long to go without a checkpoint, so each step counts as an epoch.
  const learner: Learner<Matrix> = {
    checkpointState: [optimizer, fieldsOf(random, "counter"), fieldsOf(walks, "order")],
    async trainEpoch(step) {
      const pass = Math.floor((step - 1) / steps);
      const offset = ((step - 1) % steps) * WALKS_PER_BATCH;
      if (offset === 0) walks.order = random.choose(walkers);
      const starts = walks.order.subarray(offset, offset + WALKS_PER_BATCH);
      const visits = await randomWalks(view, starts, LENGTH, keyOf(seed, pass, offset));
      const batch = skipGram(run.team, table, pairsOf(visits, view.nodeCount, random));
      (await optimizer.distributedStep(run.team, batch)).dispose();
      return undefined;
    },
    async state() {
      const { vectors } = await parameters.snapshot();
      for (const [node, degree] of degrees.entries()) if (degree === 0) vectors.row(node).fill(0);
      return vectors;
    },
    dispose() {
      optimizer.dispose();
      parameters.dispose();
    },
  };
  return (await new Trainer({ run, progress }).fit(learner, { stage: "deepwalk", epochs: total, label: "DeepWalk" }))
    .state;
}
