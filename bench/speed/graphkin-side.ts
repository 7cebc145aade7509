/** Graphkin's side of the speed benchmark, in a process of its own. It prints a `Measured`. */
import { join } from "node:path";
import { parseArgs } from "node:util";
import { batches, mean } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { Network, PLAIN_PLAN } from "../../gnn/network.js";
import { NetworkLearner, type TrainingBatch } from "../../gnn/network-learner.js";
import { TrainingDataset } from "../../gnn/training-dataset.js";
import { openGraph } from "../../graph-store/graph.js";
import type { DeviceName } from "../../tensor/device.js";
import { classLoss } from "../../training/losses.js";
import { median, seconds } from "../figures.js";
import { privateMiB } from "../proc.js";
import { type Measured, readArray, SETTINGS } from "./workload.js";

const text = { type: "string" } as const;
const { values: given } = parseArgs({
  options: {
    directory: text,
    model: text,
    device: text,
    threads: text,
    epochs: text,
    cache: text,
    extras: { type: "boolean" },
    growth: { type: "boolean" },
  },
});
const directory = given.directory ?? ".";
const [labels, train, test] = await Promise.all(
  (["labels", "train", "test"] as const).map((name) => readArray(directory, name)),
);

const graph = await openGraph(join(directory, "store"));
const data = await TrainingDataset.fit(
  graph,
  {
    device: given.device as DeviceName,
    threads: Number(given.threads),
    cacheBytes: given.cache ? Number(given.cache) : undefined,
  },
  "attributes",
);
const plan = { ...PLAIN_PLAN, ...SETTINGS, model: given.model as "sage" | "gat" };
const network = new Network(plan, { ...data.networkShape(SETTINGS.classes), vocabulary: 0 }, 0);
const learner = new NetworkLearner(data, network, { learningRate: SETTINGS.rate, weightDecay: 0, stream: "" });
const random = new Random("epochs");
const steps = Math.ceil(train.length / SETTINGS.batch);

function* epoch(): Generator<TrainingBatch> {
  for (const [targets] of batches(random.choose(train), SETTINGS.batch))
    yield {
      targets,
      loss: (logits) =>
        classLoss(
          logits,
          targets.map((node) => labels[node]),
        ),
    };
}

const epochs: number[] = [];
const sizes: number[] = [];
for (let left = Number(given.epochs); left > 0; left--) {
  epochs.push(await seconds(() => learner.train(epoch())));
  sizes.push(privateMiB(process));
}
const settled = process.memoryUsage.rss();
const predicted = (await learner.score(test)).argmax();
const measured: Measured = {
  firstEpoch: epochs[0],
  epoch: median(epochs.slice(1)),
  privateMiB: Math.max(...sizes),
  accuracy: mean(predicted.map((each, at) => Number(each === labels[test[at]]))),
};

if (given.growth) {
  for (let done = 0; done < 1000; done += steps) await learner.train(epoch());
  measured.growth = process.memoryUsage.rss() / settled;
}
if (given.extras) {
  const scorings: number[] = [];
  while (scorings.length < 5) scorings.push(await seconds(() => learner.scoreAll()));
  measured.scoring = median(scorings);
  const sampleEpoch = async (seed: number): Promise<void> => {
    for (const [targets] of batches(train, SETTINGS.batch)) await data.loader.sampleOne(learner.specFor(targets, seed));
  };
  const samplings: number[] = [];
  for (let seed = 0; seed < 15; seed++) samplings.push(await seconds(() => sampleEpoch(seed)));
  measured.sampling = median(samplings);
}
await data.close();
process.stdout.write(JSON.stringify(measured), () => process.exit());
