import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as tf from "@tensorflow/tfjs-core";
import { range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { TrainingDataset } from "../../gnn/training-dataset.js";
import { openGraph } from "../../graph-store/graph.js";
import { Csr } from "../../tensor/csr.js";
import { Matrix } from "../../tensor/matrix.js";
import { segmentReduce } from "../../tensor/operators.js";
import { graphkin } from "../command.js";

export const SETTINGS = { fanout: [15, 10], hidden: 128, heads: 4, batch: 512, classes: 4, rate: 0.003 };
const [MAX_TRAIN, TEST] = [50_000, 4000];

export type ArrayName = "offsets" | "neighbors" | "labels" | "train" | "test";

/** What one side measured. Seconds are wall-clock. */
export interface Measured {
  firstEpoch: number;
  epoch: number;
  accuracy: number;
  /** The most memory other than mapped files, at the end of an epoch. */
  privateMiB: number;
  scoring?: number;
  sampling?: number;
  /** PyG's fastest settings. */
  settings?: string;
  /** Graphkin's memory after 1,000 steps, over that after the first epoch. */
  growth?: number;
}

export async function readArray(directory: string, name: ArrayName): Promise<Int32Array> {
  return new Int32Array(new Uint8Array(await readFile(join(directory, `${name}.i32`))).buffer);
}

/**
 * Loads a graph, and writes the same edges and encoded features as flat files for PyG. The labels are synthetic: the
 * largest of four random projections of a node's features plus its neighbours' mean.
 */
export async function prepareWorkload(description: string, directory: string): Promise<void> {
  await mkdir(directory, { recursive: true });
  await graphkin("load", description, "--store", join(directory, "store"));
  const graph = await openGraph(join(directory, "store"));
  const data = await TrainingDataset.fit(graph, { cacheBytes: 0 }, "attributes");
  const { offsets, values } = await data.view.whole(Number.POSITIVE_INFINITY, 0);
  const features = await data.rows.read(range(0, data.count));
  const random = new Random("workload");
  const directions = new Matrix(
    features.columns,
    SETTINGS.classes,
    Float32Array.from({ length: features.columns * SETTINGS.classes }, () => random.normal()),
  );
  const scores = await Matrix.of(() => {
    const own = tf.matMul<tf.Tensor2D>(features.tensor(), directions.tensor());
    const both = tf.add(own, segmentReduce(new Csr(offsets, values, data.count), own, "mean"));
    return tf.sub(both, tf.mul(tf.sum(both, 0), 1 / data.count));
  });
  const chosen = random.choose(range(0, data.count), TEST + MAX_TRAIN);
  const arrays: Record<ArrayName, Int32Array> = {
    offsets,
    neighbors: values,
    labels: scores.argmax(),
    test: chosen.subarray(0, TEST),
    train: chosen.subarray(TEST),
  };
  for (const [name, array] of Object.entries(arrays)) await writeFile(join(directory, `${name}.i32`), array);
  await writeFile(join(directory, "features.f32"), features.values);
  await writeFile(join(directory, "settings.json"), JSON.stringify(SETTINGS));
  await data.close();
  await graph.close();
}
