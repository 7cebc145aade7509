/** The recall sections of `bench:quality`, by the protocol in docs/recall-quality.md. */
import { readFile } from "node:fs/promises";
import { parse } from "csv-parse/sync";
import { largest, mean, range } from "../core/arrays.js";
import { silent } from "../core/progress.js";
import { Random } from "../core/random.js";
import { VectorIndex } from "../gnn/towers/vector-index.js";
import { openGraph } from "../graph-store/graph.js";
import type { RecallModel, RecallOptions } from "../tasks/recall/model.js";
import type { RecallSettings } from "../tasks/recall/options.js";
import { GROUPS } from "../tasks/recall/split.js";
import { trainRecall } from "../tasks/recall/train.js";
import { Matrix } from "../tensor/matrix.js";
import { rowProducts } from "../tensor/row-products.js";
import { loadSet } from "./campaigns.js";
import { type Figures, log, seconds } from "./figures.js";
import { dataPath } from "./places.js";

/** `GRAPHKIN_SEEDS=0` gives a quicker run. */
export const SEEDS = (process.env.GRAPHKIN_SEEDS ?? "0,1,2").split(",").map(Number);
const TESTS = ["cold", "warm"] as const;
const MEASURES = { recall: "Recall@20", ndcg: "NDCG@20" };
/** The blend's, in the first release. */
const FLOORS = { cold: { recall: 0.1584, ndcg: 0.4327 }, warm: { recall: 0.2833, ndcg: 0.2911 } };

export type Truth = Map<string, string[]>;
type Measured = Record<keyof typeof MEASURES, number>;

export async function readTruth(path: string): Promise<Truth> {
  const truth: Truth = new Map();
  for (const [user, item] of parse(await readFile(path), { from: 2 }))
    truth.get(user)?.push(item) ?? truth.set(user, [item]);
  return truth;
}

/** It shares no code with the product's own evaluation. */
export async function measure(
  model: RecallModel,
  truth: Truth,
  top: number,
  options: RecallOptions = {},
): Promise<Measured> {
  const lists = await model.recommend([...truth.keys()], { ...options, top });
  const gainOf = (ranks: number[]): number => ranks.reduce((total, rank) => total + 1 / Math.log2(rank + 2), 0);
  const each = [...truth.values()].map((wanted, at) => {
    const hits = lists[at].flatMap(({ id }, rank) => (wanted.includes(id) ? [rank] : []));
    return { recall: hits.length / wanted.length, ndcg: gainOf(hits) / gainOf([...wanted.keys()].slice(0, top)) };
  });
  return { recall: mean(each.map(({ recall }) => recall)), ndcg: mean(each.map(({ ndcg }) => ndcg)) };
}

/** In validation: the blend's least lead over any channel, for any length of history, in standard errors. */
export function blendLead({ evaluation: { validation } }: RecallModel): number {
  const leads = GROUPS.flatMap((group) =>
    Object.values(validation[group]?.measures ?? {}).flatMap(({ lead }) => lead ?? []),
  );
  return Math.min(...leads.map(({ mean: lead, error }) => (error > 0 ? lead / error : 0)));
}

const score = async (model: RecallModel, test: (typeof TESTS)[number], channel?: string): Promise<Measured> =>
  measure(model, await readTruth(dataPath("lastfm-2k", `test-${test}.csv`)), 20, { channel });

async function withModel(
  settings: Partial<RecallSettings>,
  use: (model: RecallModel, seconds: number) => Promise<void>,
): Promise<void> {
  const graph = await openGraph(await loadSet("lastfm-2k"));
  const start = performance.now();
  const model = await trainRecall(graph, { target: "listen", ...settings });
  await use(model, (performance.now() - start) / 1000);
  await model.close();
  await graph.close();
}

export async function recallQuality(figures: Figures): Promise<void> {
  const runs = new Map<string, number[]>();
  const note = (name: string, value: number): void => void runs.set(name, [...(runs.get(name) ?? []), value]);
  for (const seed of SEEDS) {
    await withModel({ seed }, async (model, took) => {
      note("seconds", took);
      note("lead", blendLead(model));
      for (const test of TESTS)
        for (const channel of ["blend", "gnn"])
          for (const [name, value] of Object.entries(await score(model, test, channel === "gnn" ? channel : undefined)))
            note(`${test} ${channel} ${name}`, value);
    });
  }
  const meanOf = (name: string): number => mean(runs.get(name) ?? []);
  const peers = JSON.parse(await readFile(dataPath("lastfm-2k", "peers.json"), "utf8"));
  figures.add("recall, lastfm-2k: seconds to train", meanOf("seconds"), "<", 120);
  figures.add(
    "recall, lastfm-2k: the blend's least lead over a channel in any group, in standard errors",
    meanOf("lead"),
    ">=",
    -1,
  );
  for (const test of TESTS) {
    const plain = test === "cold" ? "friends_popularity" : "item_knn";
    for (const name of ["recall", "ndcg"] as const) {
      figures.add(
        `recall, ${test}, blend: ${MEASURES[name]}`,
        meanOf(`${test} blend ${name}`),
        ">=",
        FLOORS[test][name],
      );
      figures.add(
        `recall, ${test}, gnn: ${MEASURES[name]}, against ${plain}`,
        meanOf(`${test} gnn ${name}`),
        ">=",
        peers[test][plain][`${name}_at_20`],
      );
    }
  }
}

export async function recallAblations(figures: Figures): Promise<void> {
  const variants: Record<string, Partial<RecallSettings>> = {
    "no social path": { metapaths: { user: [["listen"]] } },
    reconstruction: { reconstruction: true },
    "binary loss": { loss: "binary" },
  };
  for (const [name, settings] of Object.entries(variants)) {
    await withModel({ ...settings, channels: ["gnn"] }, async (model) => {
      for (const test of TESTS) {
        const ours = await score(model, test, "gnn");
        for (const measured of ["recall", "ndcg"] as const)
          figures.add(`recall, ${test}, gnn with ${name}: ${MEASURES[measured]}`, ours[measured]);
      }
    });
  }
}

/** Synthetic vectors of the towers' form: directions around 2,000 topics in 40 genres, and a bias. */
export async function recallIndex(figures: Figures): Promise<void> {
  const [count, width, random] = [1_000_000, 64, new Random("index")];
  const around = (centre: ArrayLike<number>, spread: number): Float32Array => {
    const point = Float32Array.from(
      { length: width },
      (_, at) => (centre[at] ?? 0) + (spread * random.normal()) / Math.sqrt(width),
    );
    const length = Math.hypot(...point);
    return point.map((value) => value / length);
  };
  const genres = Array.from(range(0, 40), () => around([], 1));
  const topics = Array.from(range(0, 2000), (at) => around(genres[at % genres.length], 1));
  const vectors = new Matrix(count, width + 1);
  for (let item = 0; item < count; item++)
    vectors.row(item).set([...around(topics[random.below(topics.length)], 0.8), 0.3 * random.normal()]);
  log("Indexing a million synthetic items");
  let index: VectorIndex | undefined;
  figures.add(
    "index, 1M synthetic items: seconds to build",
    await seconds(() => {
      index = VectorIndex.build(vectors, silent);
    }),
  );
  const queries = Array.from(range(0, 300), () =>
    Float32Array.of(...around(topics[random.below(topics.length)], 0.8).map((value) => 8 * value), 1),
  );
  const found: (Int32Array | undefined)[] = [];
  const took = await seconds(() => found.push(...queries.map((query) => index?.search(query, 100))));
  const shares = queries.map(
    (query, at) =>
      largest(rowProducts(query, vectors, range(0, count)), 100).filter((item) => found[at]?.includes(item)).length /
      100,
  );
  figures.add("index, 1M synthetic items: share of the exact top 100", mean(shares), ">=", 0.95);
  figures.add("index, 1M synthetic items: ms a query", (1000 * took) / queries.length, "<", 2);
}
