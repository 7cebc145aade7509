/** Link prediction: on Cora beside PyG's GraphSAGE, and on other graphs beside the heuristics. */
import { copyFile, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { mean, range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { openGraph } from "../../graph-store/graph.js";
import { loadGraph } from "../../loaders/graph/load.js";
import { trainLinkModel } from "../../tasks/link/train.js";
import { auc } from "../../training/metrics.js";
import { loadSet } from "../campaigns.js";
import { run } from "../command.js";
import type { Figures } from "../figures.js";
import { dataPath, ROOT, WORK } from "../places.js";
import { pygPython } from "../speed/python.js";

const PAPERS = 2708;
const SEEDS = [0, 1, 2];
const TARGETS = {
  "lastfm-asia": "friend",
  "facebook-pages": "friend",
  "movielens-future": "buy",
  "amazon-beauty": "buy",
};

/** Writes Cora without a tenth of its edges. Returns those, as lines, and as many pairs that have no edge. */
async function hideTenth(directory: string): Promise<string[][]> {
  const [header, ...lines] = (await readFile(dataPath("cora", "cites.csv"), "utf8")).trim().split(/\r?\n/);
  const random = new Random("cora links");
  const shuffled = Array.from(random.choose(range(0, lines.length)), (at) => lines[at]);
  const hidden = shuffled.splice(0, Math.round(lines.length / 10));
  const known = new Set(lines);
  const absent = new Set<string>();
  while (absent.size < hidden.length) {
    const [a, b] = random.choose(range(0, PAPERS), 2);
    if (!known.has(`${a},${b}`) && !known.has(`${b},${a}`)) absent.add(`${a},${b}`);
  }
  await mkdir(directory, { recursive: true });
  for (const name of ["graph.yaml", "papers.csv"]) await copyFile(dataPath("cora", name), join(directory, name));
  for (const [name, pairs] of Object.entries({ cites: shuffled, hidden, absent }))
    await writeFile(join(directory, `${name}.csv`), `${[header, ...pairs].join("\n")}\n`);
  return [hidden, [...absent]];
}

export async function coraLinks(figures: Figures): Promise<void> {
  const directory = join(WORK, "cora-links");
  const tests = await hideTenth(directory);
  const store = join(directory, "store");
  await loadGraph(join(directory, "graph.yaml"), { store, force: true });
  const graph = await openGraph(store);
  const ours: number[] = [];
  for (const seed of SEEDS) {
    const model = await trainLinkModel(graph, { target: "cite", seed });
    const scores: number[][] = [];
    for (const lines of tests)
      scores.push(
        (await model.score(lines.map((line) => line.split(",")).map(([src, dst]) => ({ src, dst })))) as number[],
      );
    ours.push(auc(scores[0], scores[1]));
    await model.close();
  }
  await graph.close();
  const { output } = await run(await pygPython(), [
    join(ROOT, "bench/link/pyg_side.py"),
    directory,
    ...SEEDS.map(String),
  ]);
  const theirs = mean(JSON.parse(output));
  figures.add(`link, Cora with a tenth hidden: AUC (PyG's GraphSAGE ${theirs.toFixed(4)})`, mean(ours), ">=", theirs);
}

export async function otherLinks(figures: Figures): Promise<void> {
  for (const [set, target] of Object.entries(TARGETS)) {
    const graph = await openGraph(await loadSet(set));
    const start = performance.now();
    const model = await trainLinkModel(graph, { target });
    figures.add(`link, ${set}: seconds`, (performance.now() - start) / 1000);
    const test = model.evaluation.heldBack;
    for (const measure of ["auc", "mrr"] as const) {
      const others = [test.commonNeighbors, test.adamicAdar, test.popularity].map((each) => each[measure]);
      const beside = `common neighbours, Adamic-Adar, popularity: ${others.map((each) => each.toFixed(3)).join(", ")}`;
      figures.add(`link, ${set}: ${measure.toUpperCase()} (${beside})`, test[measure], ">", Math.max(...others));
    }
    await model.close();
    await graph.close();
  }
}
