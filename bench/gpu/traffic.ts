/** Counts what would make any GPU slow, on whichever GPU there is: uploads, bind groups and forward passes. It prints the counts. */
import * as tf from "@tensorflow/tfjs-core";
import { range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { Network, PLAIN_PLAN } from "../../gnn/network.js";
import { ChangeFeed } from "../../graph-store/changes.js";
import { Watch } from "../../graph-store/watch.js";
import { FeatureCache, type RowWriter } from "../../sampling/row-source.js";
import { useDevice } from "../../tensor/device.js";
import { Matrix } from "../../tensor/matrix.js";
import { gatherRows } from "../../tensor/operators.js";
import { Adam } from "../../training/adam.js";
import type { Mpi } from "../../training/distributed/mpi.js";
import { Team } from "../../training/distributed/team.js";
import { randomCsr, randomValues, relativeGap } from "./operator-cases.js";

const device = await useDevice({ device: "gpu" });
const backend = tf.backend();
const write = backend.write.bind(backend);
let written: tf.backend_util.BackendValues[] = [];
backend.write = (values, shape, dtype) => {
  if (values) written.push(values);
  return write(values, shape, dtype);
};

/** One step of a small GAT. */
async function step(team: Team): Promise<{ passes: number; weights: Float32Array[]; leaked: number }> {
  const held = backend.numDataIds();
  const random = new Random("blocks");
  const blocks = [{ edges: randomCsr(20, 50, 3, random) }, { edges: randomCsr(6, 20, 3, random) }];
  const plan = { ...PLAIN_PLAN, model: "gat", hidden: 4, heads: 2 } as const;
  const network = new Network(plan, { inputs: 3, outputs: 1, vocabulary: 0 }, 1);
  // With so large an epsilon, a step is in proportion to the gradient.
  const optimizer = new Adam(network.parameters, { learningRate: 10, epsilon: 100 });
  const table = tf.tensor2d(randomValues([[50, 3]])[0], [50, 3]);
  let passes = 0;
  const loss = await optimizer.distributedStep(team, {
    shards: [{ start: 0, end: 6, count: 6 }],
    forward(pass) {
      passes++;
      return [network.apply(blocks, table, undefined, pass)];
    },
    loss: ([logits]) => tf.sum(tf.square(logits)),
  });
  const weights = Object.values(await network.parameters.snapshot()).map(({ values }) => values);
  tf.dispose([loss, table]);
  optimizer.dispose();
  network.parameters.dispose();
  return { passes, weights, leaked: backend.numDataIds() - held };
}

/** The first of two workers, whose peer has no rows, and so nothing to add. */
class TeamOfTwo extends Team {
  override gather<T>(_: string, value: T): T[] {
    return [value];
  }

  override sum(): void {}
}

/** The numbers that go to the device once one node of a thousand has changed, and the rows that are then read. */
async function staleRow(): Promise<{ numbers: number; rows: number[] }> {
  const feed = new ChangeFeed();
  let version = 0;
  const writer: RowWriter = {
    width: 2,
    view: { grows: true, watch: (forget) => new Watch(feed, (changed) => forget(changed?.nodes)) },
    async write(nodes, into, slots) {
      for (const [at, slot] of slots.entries()) into.row(slot).set([nodes[at], version]);
    },
  };
  const cache = new FeatureCache(writer, 1000, 1e6, device);
  const read = async (nodes: Int32Array): Promise<Matrix> =>
    await cache.use(nodes, (table, rows) => Matrix.of(() => (rows ? gatherRows(table, rows) : tf.clone(table))));
  await read(range(0, 1000));
  version++;
  feed.add([["attributes:node", Int32Array.of(7)]]);
  written = [];
  const { values } = await read(range(0, 1000));
  const floats = written.filter((each) => each instanceof Float32Array);
  return { numbers: floats.reduce((total, { length }) => total + length, 0), rows: [...values.subarray(12, 18)] };
}

/** The bind groups that a step makes when it is like those before it. */
async function laterGroups(): Promise<number> {
  const card: GPUDevice = Reflect.get(backend, "device");
  const create = card.createBindGroup.bind(card);
  let made = 0;
  for (let left = 2; left > 0; left--) await step(new Team());
  card.createBindGroup = (group) => {
    made++;
    return create(group);
  };
  await step(new Team());
  return made;
}

const alone = await step(new Team());
const indexes = written.filter((each) => each instanceof Int32Array);
const shared = await step(new TeamOfTwo({} as Mpi, { rank: 0, size: 2 }));
const counts = {
  indexUploads: indexes.length,
  repeatedIndexUploads: indexes.length - new Set(indexes).size,
  forwardPasses: shared.passes,
  gapToOneWorker: relativeGap(shared.weights, alone.weights),
  leaked: alone.leaked + shared.leaked,
  laterGroups: await laterGroups(),
  staleRow: await staleRow(),
};
process.stdout.write(`${JSON.stringify(counts)}\n`, () => process.exit());
