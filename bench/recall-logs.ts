/** Recall from event logs, beside the simple peers and the published figures, by the protocol in docs/recall-quality.md. */
import { copyFile, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { mean } from "../core/arrays.js";
import { keyOf, uniformAt } from "../core/random.js";
import { openGraph } from "../graph-store/graph.js";
import { loadGraph } from "../loaders/graph/load.js";
import { applyUpdates } from "../loaders/updates/apply.js";
import type { SavedRecall } from "../tasks/recall/format.js";
import { RecallModel } from "../tasks/recall/model.js";
import { trainRecall } from "../tasks/recall/train.js";
import { run } from "./command.js";
import { type Figures, log } from "./figures.js";
import { dataPath, WORK } from "./places.js";
import { blendLead, measure, readTruth, SEEDS, type Truth } from "./recall.js";
import { pygPython } from "./speed/python.js";

interface LogSet {
  name: string;
  target: string;
  k: number;
  /** The floors of the blend, and the simple peer of which the towers alone must reach 90%. */
  floors: { ndcg: number; recall?: number };
  peer: string;
  hasLatest: boolean;
}

const SETS: Record<string, LogSet> = {
  beauty: {
    name: "amazon-beauty",
    target: "buy",
    k: 10,
    floors: { ndcg: 0.0611 },
    peer: "recent_transitions",
    hasLatest: true,
  },
  gowalla: {
    name: "gowalla",
    target: "visit",
    k: 20,
    floors: { ndcg: 0.1547, recall: 0.1868 },
    peer: "gf_cf",
    hasLatest: false,
  },
  movielens: {
    name: "movielens-future",
    target: "buy",
    k: 10,
    floors: { ndcg: 0.225 },
    peer: "recent_transitions",
    hasLatest: true,
  },
};

type Peers = { measured: Record<string, { recall: number; ndcg: number; cpu_seconds: number }> };

export const cpuSeconds = (): number => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;

/** Loads and trains, applies the latest events, and gives `use` the model with frozen counts and with live ones. */
async function withModels(
  folder: string,
  { target, hasLatest }: LogSet,
  seed: number,
  use: (frozen: RecallModel, live: RecallModel) => Promise<void>,
): Promise<void> {
  const store = join(WORK, `store-log-${process.pid}`);
  await loadGraph(join(folder, "graph.yaml"), { store, force: true });
  const first = await openGraph(store);
  const trained = await trainRecall(first, { target, seed, threads: 1 });
  const saved = (await trained.saved()) as unknown as SavedRecall;
  await trained.close().then(() => first.close());
  if (hasLatest) await applyUpdates(join(folder, "latest.jsonl"), { store });
  const graph = await openGraph(store);
  const open = (liveCounts: boolean): Promise<RecallModel> =>
    RecallModel.restore(
      graph,
      { ...saved, job: { ...saved.job, liveCounts }, files: {}, directory: "" },
      { threads: 1 },
    );
  const models = [await open(false), await open(true)] as const;
  await use(...models);
  for (const model of models) await model.close();
  await graph.close();
  await rm(store, { recursive: true });
}

async function peerSeconds({ name, peer }: LogSet): Promise<number> {
  const out = join(WORK, "peers.json");
  const threads = { OMP_NUM_THREADS: "1", OPENBLAS_NUM_THREADS: "1", MKL_NUM_THREADS: "1" };
  await run(
    await pygPython(),
    [dataPath("..", "tools", "peers_graph_filters.py"), dataPath(name), "--out", out],
    threads,
  );
  return (JSON.parse(await readFile(out, "utf8")) as Peers).measured[peer].cpu_seconds;
}

async function measureSet(figures: Figures, set: LogSet): Promise<void> {
  const { name, k, floors, peer, hasLatest } = set;
  const truth = await readTruth(dataPath(name, "test.csv"));
  const runs: Record<string, number>[] = [];
  for (const seed of SEEDS) {
    const start = cpuSeconds();
    await withModels(dataPath(name), set, seed, async (frozen, live) => {
      const { recall, ndcg } = await measure(hasLatest ? frozen : live, truth, k);
      const seconds = cpuSeconds() - start;
      const gnn = (await measure(frozen, truth, k, { channel: "gnn" })).ndcg;
      const fresh = hasLatest ? (await measure(live, truth, k)).ndcg : ndcg;
      runs.push({ recall, ndcg, seconds, gnn, fresh, lead: blendLead(frozen) });
      log(`${name}, seed ${seed}: ${JSON.stringify(runs.at(-1))}`);
    });
  }
  const meanOf = (figure: string): number => mean(runs.map((each) => each[figure]));
  const peers: Peers = JSON.parse(await readFile(dataPath(name, "peers.json"), "utf8"));
  figures.add(`recall, ${name}: NDCG@${k}`, meanOf("ndcg"), ">=", floors.ndcg);
  figures.add(`recall, ${name}: Recall@${k}`, meanOf("recall"), floors.recall ? ">=" : undefined, floors.recall);
  if (hasLatest) figures.add(`recall, ${name}: NDCG@${k} with live counts`, meanOf("fresh"));
  figures.add(`recall, ${name}: NDCG@${k} of gnn alone`, meanOf("gnn"), ">=", 0.9 * peers.measured[peer].ndcg);
  figures.add(
    `recall, ${name}: the blend's least lead over a channel in any group, in standard errors`,
    meanOf("lead"),
    ">=",
    -1,
  );
  figures.add(`recall, ${name}: CPU seconds to load, train and recall for all`, meanOf("seconds"));
  if (peer === "gf_cf")
    figures.add(`recall, ${name}: those over GF-CF's`, meanOf("seconds") / (await peerSeconds(set)), "<=", 4);
}

const HIDDEN_SHARE = 0.1;
const NEW_TOP = 20;

/** Each user's `top` of `among`, by the sum of TF-IDF cosines with the user's items. */
function tfIdfLists(
  items: Record<string, string>[],
  histories: Map<string, string[]>,
  among: readonly string[],
): (user: string) => string[] {
  const terms = new Map(items.map(({ id, title, genres }) => [id, [...new Set(`${title} ${genres}`.split(/\s+/))]]));
  const counts = new Map<string, number>();
  for (const term of [...terms.values()].flat()) counts.set(term, (counts.get(term) ?? 0) + 1);
  const vectors = new Map(
    [...terms].map(([id, some]) => {
      const weights = some.map((term) => 1 + Math.log(items.length / (counts.get(term) ?? 1)));
      return [id, some.map((term, at) => [term, weights[at] / Math.hypot(...weights)] as const)];
    }),
  );
  return (user) => {
    const had = histories.get(user) ?? [];
    const profile = new Map<string, number>();
    for (const [term, weight] of had.flatMap((id) => vectors.get(id) ?? []))
      profile.set(term, (profile.get(term) ?? 0) + weight);
    const scoreOf = (id: string): number =>
      (vectors.get(id) ?? []).reduce((total, [term, weight]) => total + weight * (profile.get(term) ?? 0), 0);
    const scored = among.filter((id) => !had.includes(id)).map((id) => ({ id, score: scoreOf(id) }));
    return scored
      .sort((a, b) => b.score - a.score)
      .slice(0, NEW_TOP)
      .map(({ id }) => id);
  };
}

/** MovieLens with a tenth of the items' events hidden from training, and from the histories. */
async function newItems(figures: Figures): Promise<void> {
  const set = SETS.movielens;
  const read = (file: string): Promise<string> => readFile(dataPath(set.name, file), "utf8");
  const items: Record<string, string>[] = parse(await read("items.csv"), { columns: true });
  const [header, ...events] = (await read("events.csv")).trim().split("\n");
  const latest = (await read("latest.jsonl")).trim().split("\n");
  const all = await readTruth(dataPath(set.name, "test.csv"));
  const runs: number[][] = [];
  for (const seed of SEEDS) {
    const hidden = items.map(({ id }) => id).filter((id) => uniformAt(keyOf(seed, "hidden", id), 0) < HIDDEN_SHARE);
    const kept = events.filter((line) => !hidden.includes(line.split(",")[1]));
    const keptLatest = latest.filter((line) => !hidden.includes(JSON.parse(line).dst));
    const folder = join(WORK, "new-items");
    await mkdir(folder, { recursive: true });
    for (const file of ["graph.yaml", "items.csv"]) await copyFile(dataPath(set.name, file), join(folder, file));
    await writeFile(join(folder, "events.csv"), [header, ...kept].join("\n"));
    await writeFile(join(folder, "latest.jsonl"), keptLatest.join("\n"));
    const histories = new Map<string, string[]>();
    const pairs = [
      ...kept.map((line) => line.split(",")),
      ...keptLatest.map((line) => JSON.parse(line)).map(({ src, dst }) => [src, dst]),
    ];
    for (const [user, item] of pairs) histories.get(user)?.push(item) ?? histories.set(user, [item]);
    const truth: Truth = new Map(
      [...all]
        .map(([user, some]) => [user, some.filter((id) => hidden.includes(id))] as const)
        .filter(([, some]) => some.length > 0),
    );
    const baseline = (among: readonly string[]): number => {
      const listOf = tfIdfLists(items, histories, among);
      return mean(
        [...truth].map(([user, some]) => listOf(user).filter((id) => some.includes(id)).length / some.length),
      );
    };
    await withModels(folder, set, seed, async (_, model) => {
      const exclude = items.map(({ id }) => id).filter((id) => !hidden.includes(id));
      const ours = [await measure(model, truth, NEW_TOP, { exclude }), await measure(model, truth, NEW_TOP)];
      runs.push([ours[0].recall, baseline(hidden), ours[1].recall, baseline(items.map(({ id }) => id))]);
      log(`new items, seed ${seed}: ${runs.at(-1)}`);
    });
  }
  const [among, amongPeer, open, openPeer] = [0, 1, 2, 3].map((at) => mean(runs.map((each) => each[at])));
  figures.add(
    "recall, hidden MovieLens items: Recall@20 among themselves, against TF-IDF neighbours",
    among,
    ">",
    amongPeer,
  );
  figures.add(
    "recall, hidden MovieLens items: Recall@20 among all items, against TF-IDF neighbours",
    open,
    ">",
    openPeer,
  );
}

export const LOG_SECTIONS: Record<string, (figures: Figures) => Promise<void>> = {
  ...Object.fromEntries(
    Object.entries(SETS).map(([section, set]) => [section, (figures: Figures) => measureSet(figures, set)]),
  ),
  "new-items": newItems,
};
