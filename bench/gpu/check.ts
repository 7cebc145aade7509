/** Compares every operator, gradient and layer on the GPU with the CPU's. It prints the gaps, and fails if one is wide. */
import * as tf from "@tensorflow/tfjs-core";
import { range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { AGGREGATORS } from "../../gnn/layers/sage.js";
import { Network, type NetworkPlan, PLAIN_PLAN } from "../../gnn/network.js";
import type { TypedBlock } from "../../sampling/mini-batch.js";
import type { Csr } from "../../tensor/csr.js";
import { useDevice } from "../../tensor/device.js";
import { Matrix } from "../../tensor/matrix.js";
import { affine, segmentReduce } from "../../tensor/operators.js";
import { Adam } from "../../training/adam.js";
import { binaryLoss } from "../../training/losses.js";
import { adamSteps, evaluate, operatorCases, randomCsr, randomValues, relativeGap } from "./operator-cases.js";

const TOLERANCE = 1e-3;

function blockOf(edges: Csr): TypedBlock {
  const features = new Matrix(edges.entries, 2, randomValues([[edges.entries, 2]])[0]);
  const nodes = range(0, edges.columns);
  return {
    edges,
    relations: [{ name: "edge", edges, features }],
    byType: () => [{ type: "node", rows: nodes, nodes }],
  };
}

/** Trains on batches whose shapes differ, and returns the losses. `afterStep` runs before anything is read back. */
async function train(plan: NetworkPlan, steps: number, afterStep: () => void = () => {}): Promise<Float32Array[]> {
  const random = new Random("batches");
  const network = new Network(
    plan,
    { inputs: 6, outputs: 1, vocabulary: 9, types: ["node"], relations: [{ name: "edge", features: 2 }] },
    1,
  );
  const optimizer = new Adam(network.parameters, { learningRate: 0.01, weightDecay: 0.1, seed: 2 });
  const table = tf.tensor2d(randomValues([[400, 6]])[0], [400, 6]);
  const losses: tf.Scalar[] = [];
  for (let step = 0; step < steps; step++) {
    const [targets, middle, sources] = [10 + random.below(10), 60 + random.below(40), 200 + random.below(99)];
    const rows = Int32Array.from({ length: sources }, () => random.below(400));
    const blocks = [
      { ...blockOf(randomCsr(middle, sources, 3, random)), rows },
      blockOf(randomCsr(targets, middle, 3, random)),
    ];
    const csr = randomCsr(targets, 9, 2, random);
    const bags = { csr, weights: new Matrix(csr.entries, 1, new Float32Array(csr.entries).fill(0.5)) };
    const labels = Float32Array.from({ length: targets }, () => random.below(2));
    losses.push(
      optimizer.step((pass) =>
        binaryLoss(
          network.apply(blocks, table, bags, pass),
          labels,
          labels.map(() => 1 / targets),
        ),
      ),
    );
    afterStep();
  }
  const { values } = await Matrix.of(() => tf.concat(losses.map((loss) => tf.reshape<tf.Rank.R2>(loss, [1, 1]))));
  tf.dispose([table, ...losses]);
  optimizer.dispose();
  network.parameters.dispose();
  return [values];
}

async function withSmallBuffers<T>(work: () => Promise<T>): Promise<T> {
  const backend = tf.backend();
  const limit = Reflect.get(backend, "maxTensorBytes");
  Reflect.set(backend, "maxTensorBytes", 4096);
  return work().finally(() => Reflect.set(backend, "maxTensorBytes", limit));
}

const weights = (shape: [number, number]): tf.Tensor2D => tf.tensor2d(randomValues([shape], 3)[0], shape);

/** A step of subspace iteration, on a graph with more entries than a buffer holds. */
async function smoothed(): Promise<Float32Array[]> {
  const csr = randomCsr(150, 150, 20, new Random("graph"));
  const { values } = await Matrix.of(() => {
    const x = weights([150, 8]);
    const next: tf.Tensor2D = tf.add(segmentReduce(csr, tf.mul(x, weights([150, 1])), "sum"), tf.mul(x, 0.5));
    return tf.matMul(next, tf.matMul(x, next, true));
  });
  return [values];
}

async function largeAffine(): Promise<Float32Array[]> {
  const { values } = await Matrix.of(() =>
    affine(weights([150, 9]), weights([9, 8]), weights([1, 8]), weights([150, 8])),
  );
  return [values];
}

const base = { ...PLAIN_PLAN, hidden: 8, heads: 2, dropout: 0.2, inputDropout: 0.2, attentionDropout: 0.2 };
const sizes = {
  small: { rows: 37, columns: 53, heads: 3, share: 5 },
  wide: { rows: 300, columns: 70, heads: 4, share: 32 },
  empty: { rows: 3, columns: 2, heads: 2, share: 1, most: 0 },
};
const checks: [string, () => Promise<Float32Array[]>][] = [
  ...Object.entries(sizes).flatMap(([size, each]) =>
    Object.entries(operatorCases(each)).map(([name, operator]): (typeof checks)[number] => [
      `${name}, ${size}`,
      () => evaluate(operator),
    ]),
  ),
  ...Object.entries(operatorCases({ rows: 70, columns: 45, heads: 1, share: 33 }))
    .filter(([name]) => /^(sum|mean|spmm|matMul.*)$/.test(name))
    .map(([name, [shapes, apply]]): (typeof checks)[number] => [
      `${name}, past the buffer limit`,
      // The weights of a sparse product have a gradient of their own kind, which is not split.
      () =>
        withSmallBuffers(() =>
          evaluate(name === "spmm" ? [[shapes[0]], (x) => apply(x, weights(shapes[1]))] : [shapes, apply]),
        ),
    ]),
  ["affine, with a sum in parts", () => evaluate(operatorCases({ rows: 6, columns: 5, heads: 1, share: 999 }).affine)],
  ["affine, past the buffer limit", () => withSmallBuffers(largeAffine)],
  ["subspace iteration, past the buffer limit", () => withSmallBuffers(smoothed)],
  ["adam", adamSteps],
  ["adam, with moments past the buffer limit", () => withSmallBuffers(() => adamSteps(40))],
  ["adam, with a table past the buffer limit", () => withSmallBuffers(() => adamSteps(201))],
  ...AGGREGATORS.map((aggregator): (typeof checks)[number] => [
    `sage, ${aggregator}`,
    () => train({ ...base, aggregator }, 4),
  ]),
  ...(["crossgat", "rgcn", "hgt"] as const).map((model): (typeof checks)[number] => [
    model,
    () => train({ ...base, model }, 4),
  ]),
];

await useDevice({ device: "cpu" });
const expected: Float32Array[][] = [];
for (const [, check] of checks) expected.push(await check());

const device = await useDevice({ device: "gpu" });
const gaps: Record<string, number> = {};
for (const [at, [name, check]] of checks.entries()) gaps[name] = relativeGap(await check(), expected[at]);

const backend = tf.backend();
const read = backend.read.bind(backend);
let reads = 0;
backend.read = (dataId) => {
  reads++;
  return read(dataId);
};
const pooled: number[] = [];
let readsInSteps = 0;
await train({ ...base, model: "crossgat" }, 24, () => {
  readsInSteps = reads;
  pooled.push(Reflect.get(backend, "pool").count);
});

const result = { device: device.description, gaps, readsInSteps, bufferGrowth: pooled[23] / pooled[11] };
for (const [name, gap] of Object.entries(gaps))
  if (!(gap < TOLERANCE)) console.error(`${name} differs from the CPU's by ${gap}.`);
const holds = readsInSteps === 0 && Object.values(gaps).every((gap) => gap < TOLERANCE);
process.stdout.write(`${JSON.stringify(result)}\n`, () => process.exit(holds ? 0 : 1));
