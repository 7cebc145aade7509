/** A small, dense synthetic catalogue, where popularity is hard or impossible to beat. */
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { largest } from "../core/arrays.js";
import { Random } from "../core/random.js";
import { openGraph } from "../graph-store/graph.js";
import { loadGraph } from "../loaders/graph/load.js";
import { evaluateModel } from "../tasks/recall/evaluate.js";
import { trainRecall } from "../tasks/recall/train.js";
import type { Figures } from "./figures.js";
import { WORK } from "./places.js";

const ITEMS = 80;
const USERS = 1500;
const TASTES = 4;
const TEST_EVENTS = 3;
const YEAR = 31_536_000;

/** `taste` is how many times as likely a user is to take an item of their own kind. */
const CASES = {
  "no taste, with times": { taste: 1, isTimed: true },
  "no taste, without times": { taste: 1, isTimed: false },
  "a weak taste, with times": { taste: 2, isTimed: true },
};

/** Each user takes 5 to 24 items and then the test's, by Zipf's law and without repeats. */
function rowsOf(taste: number): { train: string[]; test: string[] } {
  const random = new Random("dense");
  const train = ["src,dst,time"];
  const test = ["user,item"];
  for (let user = 0; user < USERS; user++) {
    const weightOf = (item: number): number => (item % TASTES === user % TASTES ? taste : 1) / (1 + item);
    const keys = Array.from({ length: ITEMS }, (_, item) => Math.log(random.uniform()) / weightOf(item));
    const items = largest(keys, 5 + random.below(20) + TEST_EVENTS);
    let time = 1_700_000_000 + random.below(YEAR);
    for (const item of items.subarray(0, -TEST_EVENTS)) {
      time += 1 + random.below(YEAR / 100);
      train.push(`${user},${item},${time}`);
    }
    for (const item of items.subarray(-TEST_EVENTS)) test.push(`${user},${item}`);
  }
  return { train, test };
}

export async function denseCatalogue(figures: Figures): Promise<void> {
  for (const [name, { taste, isTimed }] of Object.entries(CASES)) {
    const folder = join(WORK, "dense-catalogue");
    const [description, truth, store] = ["graph.yaml", "test.csv", "store"].map((file) => join(folder, file));
    const { train, test } = rowsOf(taste);
    const buy = { from: "user", to: "item", file: "events.csv", time: isTimed ? "time" : undefined };
    await mkdir(folder, { recursive: true });
    await writeFile(join(folder, "events.csv"), train.join("\n"));
    await writeFile(truth, test.join("\n"));
    await writeFile(description, JSON.stringify({ nodes: { user: {}, item: {} }, edges: { buy } }));
    await loadGraph(description, { store, force: true });
    const graph = await openGraph(store);
    const model = await trainRecall(graph, { target: "buy", threads: 1 });
    const { ndcg, groups } = await evaluateModel(model, { truth, top: 10 });
    const { ndcg: popular = Number.NaN, lead = { mean: Number.NaN, error: 1 } } = groups.all?.measures.popularity ?? {};
    const label = `recall, a dense synthetic catalogue, ${name}`;
    figures.add(`${label}: NDCG@10`, ndcg);
    figures.add(`${label}: popularity's`, popular);
    figures.add(`${label}: the lead in standard errors`, lead.error > 0 ? lead.mean / lead.error : 0, ">=", -2);
    await model.close().then(() => graph.close());
    await rm(folder, { recursive: true });
  }
}
