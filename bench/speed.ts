/** `npm run bench`: training, sampling and scoring beside PyG. Sections: real, synthetic. `--plot` redraws docs/speed.svg. */
import { stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Figures, log, wanted } from "./figures.js";
import { dataPath, hasData, ROOT, WORK } from "./places.js";
import { powerLawGraph } from "./power-law.js";
import { type Bar, ratioPlot } from "./speed/plot.js";
import { pygPython } from "./speed/python.js";
import { measureGraphkin, measurePyg, type Trial } from "./speed/sides.js";
import { prepareWorkload } from "./speed/workload.js";

const figures = new Figures();
const bars: Bar[] = [];
const python = await pygPython();

function addRatio(name: string, ours = Number.NaN, theirs = Number.NaN, target = 1): void {
  figures.add(
    `${name}: times PyG's speed (${ours.toFixed(3)} s against ${theirs.toFixed(3)} s)`,
    theirs / ours,
    ">=",
    target,
  );
  bars.push({ name, ratio: theirs / ours, target });
}

async function compare(workload: string, description: string, epochs: number): Promise<void> {
  log(`Preparing ${workload}`);
  const directory = join(WORK, `speed-${workload}`);
  await prepareWorkload(description, directory);
  for (const model of ["sage", "gat"] as const) {
    const trial: Trial = { directory, model, device: "cpu", threads: 2, epochs, extras: model === "sage" };
    const [ours, theirs] = [await measureGraphkin(trial), await measurePyg(python, trial)];
    const name = `${workload}, ${model}`;
    addRatio(`${name} epoch`, ours.epoch, theirs.epoch, model === "sage" ? 2 : 3);
    figures.add(`${name} first epoch, cold caches: times PyG's speed`, theirs.firstEpoch / ours.firstEpoch);
    figures.add(
      `${name}: accuracy (PyG ${theirs.accuracy.toFixed(3)}, with ${theirs.settings})`,
      ours.accuracy,
      ">=",
      theirs.accuracy - 0.015,
    );
    figures.add(
      `${name}: peak memory over PyG's (${ours.peakMiB.toFixed(0)} against ${theirs.peakMiB.toFixed(0)} MiB)`,
      ours.peakMiB / theirs.peakMiB,
      "<=",
      0.5,
    );
    for (const [stage, milliseconds] of Object.entries(ours.profile ?? {}))
      figures.add(`${name}: ms a step in ${stage}`, milliseconds);
    if (!trial.extras) continue;
    addRatio(`${workload}, two-hop sampling`, ours.sampling, theirs.sampling, 1);
    addRatio(`${workload}, scoring every node`, ours.scoring, theirs.scoring, 2);
    figures.add(`${name}: memory after 1,000 more steps, as a ratio`, ours.growth ?? Number.NaN, "<=", 1.1);
    if (workload !== "synthetic") continue;
    const cache = Math.floor((await stat(join(directory, "features.f32"))).size / 2);
    const tight = await measureGraphkin({ ...trial, extras: false, epochs: 2, cache });
    figures.add(`${name}, a cache of half the features' size: slowdown`, tight.epoch / ours.epoch);
    figures.add(
      `${name}, that cache of ${(cache / 2 ** 20).toFixed(0)} MiB: peak memory, MiB`,
      tight.peakMiB,
      "<",
      ours.peakMiB,
    );
  }
}

if (wanted("real") && hasData()) await compare("facebook-pages", dataPath("facebook-pages", "graph.yaml"), 6);
if (wanted("synthetic"))
  await compare("synthetic", await powerLawGraph({ nodes: 1_000_000, edges: 20_000_000, features: 128 }), 3);
if (process.argv.includes("--plot")) await writeFile(join(ROOT, "docs", "speed.svg"), ratioPlot(bars));
figures.print();
