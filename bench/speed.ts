/**
 * `npm run bench`: training, sampling and scoring beside PyG. Sections: real, synthetic, blocks, cache, growth, products.
 * `--plot` redraws docs/speed.svg, and `--small` makes the synthetic graph a tenth of its size.
 */
import { stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { remembered } from "../core/remembered.js";
import { Figures, log, wanted } from "./figures.js";
import { dataPath, hasData, ROOT, WORK } from "./places.js";
import { powerLawGraph } from "./power-law.js";
import { type Bar, ratioPlot } from "./speed/plot.js";
import { benchProducts } from "./speed/products.js";
import { pygPython } from "./speed/python.js";
import { measureGraphkin, measurePyg, type Trial } from "./speed/sides.js";
import { type Measured, prepareWorkload } from "./speed/workload.js";

const MODELS = ["sage", "gat"] as const;
const NODES = process.argv.includes("--small") ? 100_000 : 1_000_000;

/** The targets are multiples of PyG's speed. */
const WORKLOADS = {
  real: {
    name: "facebook-pages",
    describe: async () => dataPath("facebook-pages", "graph.yaml"),
    targets: { sage: 4, gat: 4, firstEpoch: 2, sampling: 1.5, scoring: 3 },
  },
  synthetic: {
    name: "synthetic",
    describe: () => powerLawGraph({ nodes: NODES, edges: 20 * NODES, features: 128 }),
    targets: { sage: 8, gat: 6, firstEpoch: 4, sampling: 2.5, scoring: 3 },
  },
};
type Workload = (typeof WORKLOADS)[keyof typeof WORKLOADS];

const figures = new Figures();
const bars: Bar[] = [];
const done = new Map<string, Promise<unknown>>();

async function trialOf({ name, describe }: Workload, model: Trial["model"]): Promise<Trial> {
  const directory = join(WORK, `speed-${name}`);
  await remembered(done, name, async () => {
    log(`Preparing ${name}`);
    await prepareWorkload(await describe(), directory);
  });
  return { directory, model, device: "cpu", threads: 2, epochs: 4 };
}

const oursOn = (workload: Workload, model: Trial["model"]): Promise<Measured> =>
  remembered(done, `${workload.name} ${model}`, async () =>
    measureGraphkin({ ...(await trialOf(workload, model)), extras: model === "sage" }),
  );

function addRatio(name: string, ours = Number.NaN, theirs = Number.NaN, target = 1): void {
  figures.add(
    `${name}: times PyG's speed (${ours.toFixed(3)} s against ${theirs.toFixed(3)} s)`,
    theirs / ours,
    ">=",
    target,
  );
  bars.push({ name, ratio: theirs / ours, target });
}

async function compare(workload: Workload, model: Trial["model"]): Promise<void> {
  const { targets } = workload;
  const ours = await oursOn(workload, model);
  const theirs = await measurePyg(await pygPython(), { ...(await trialOf(workload, model)), extras: model === "sage" });
  const name = `${workload.name}, ${model}`;
  addRatio(`${name} epoch`, ours.epoch, theirs.epoch, targets[model]);
  addRatio(`${name} first epoch`, ours.firstEpoch, theirs.firstEpoch, targets.firstEpoch);
  figures.add(
    `${name}: accuracy (PyG ${theirs.accuracy.toFixed(3)}, with ${theirs.settings})`,
    ours.accuracy,
    ">=",
    theirs.accuracy - 0.015,
  );
  figures.add(
    `${name}: private memory over PyG's (${ours.privateMiB.toFixed(0)} against ${theirs.privateMiB.toFixed(0)} MiB)`,
    ours.privateMiB / theirs.privateMiB,
    "<=",
    0.5,
  );
  if (model !== "sage") return;
  addRatio(`${workload.name}, two-hop sampling`, ours.sampling, theirs.sampling, targets.sampling);
  addRatio(`${workload.name}, scoring every node`, ours.scoring, theirs.scoring, targets.scoring);
}

async function compareWithBlocks(workload: Workload, model: Trial["model"]): Promise<void> {
  const ours = await oursOn(workload, model);
  const theirs = await measurePyg(await pygPython(), { ...(await trialOf(workload, model)), blocks: true });
  const seconds = `${ours.epoch.toFixed(3)} s against ${theirs.epoch.toFixed(3)} s`;
  figures.add(
    `${workload.name}, ${model} epoch: times the speed of PyG with hand-built blocks (${seconds}; ${theirs.settings})`,
    theirs.epoch / ours.epoch,
  );
}

async function halfCache(): Promise<void> {
  const trial = await trialOf(WORKLOADS.synthetic, "sage");
  const { size } = await stat(join(trial.directory, "features.f32"));
  // Only a cache that is asked for keeps so many rows in private memory.
  const whole = await measureGraphkin({ ...trial, cache: 4 * size });
  const tight = await measureGraphkin({ ...trial, cache: Math.floor(size / 2) });
  figures.add("synthetic, a cache of half the features' size: slowdown", tight.epoch / whole.epoch, "<=", 1.5);
  figures.add("synthetic, that cache: private memory, MiB", tight.privateMiB, "<", whole.privateMiB);
}

const available = Object.entries(WORKLOADS).filter(([section]) => section !== "real" || hasData());
const named = available.filter(([section]) => wanted(section));
// `blocks` and `growth` use the graphs that are named with them, or else all.
const chosen = (named.length > 0 ? named : available).map(([, workload]) => workload);

for (const [, workload] of named) for (const model of MODELS) await compare(workload, model);
for (const workload of wanted("blocks") ? chosen : [])
  for (const model of MODELS) await compareWithBlocks(workload, model);
if (wanted("cache")) await halfCache();
for (const workload of wanted("growth") ? chosen : []) {
  const { growth = Number.NaN } = await measureGraphkin({ ...(await trialOf(workload, "sage")), growth: true });
  figures.add(`${workload.name}: memory after 1,000 more steps, as a ratio`, growth, "<=", 1.1);
}
if (wanted("products")) await benchProducts(figures, await pygPython());
if (process.argv.includes("--plot")) await writeFile(join(ROOT, "docs", "speed.svg"), ratioPlot(bars));
figures.print();
