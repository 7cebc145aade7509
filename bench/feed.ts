/** The feed sections of `bench:quality`, by the protocol in docs/recall-quality.md. */
import { cp, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { mean, range, sum } from "../core/arrays.js";
import { writeAtomically } from "../core/atomic-file.js";
import { Random } from "../core/random.js";
import { GRAPH_YAML, VideoSite } from "../examples/video-site.js";
import { type Graph, openGraph } from "../graph-store/graph.js";
import { loadGraph } from "../loaders/graph/load.js";
import { applyUpdates } from "../loaders/updates/apply.js";
import type { FeedModel } from "../tasks/feed/model.js";
import type { FeedSettings } from "../tasks/feed/options.js";
import { feedVerdict } from "../tasks/feed/report.js";
import { trainFeed } from "../tasks/feed/train.js";
import { NO_HISTORY } from "../tasks/recall/histories.js";
import type { Recommendation } from "../tasks/recall/model.js";
import type { Lead } from "../tasks/recall/scorecard.js";
import { type Group, groupOf } from "../tasks/recall/split.js";
import { loadModel, saveModel } from "../tasks/tasks.js";
import { type Figures, log } from "./figures.js";
import { dataPath, WORK } from "./places.js";
import { readTruth, SEEDS, type Truth } from "./recall.js";

interface FeedSet {
  target: string;
  k: number;
  tests: string[];
  hasLatest: boolean;
  /** The test file, and the users of it, that are asked what the report asks. */
  alike: {
    test: string;
    group: Group | "all";
    /** The share of a user's events that the graph lacks, and so the report cannot count, but this file has. */
    withheld?: number;
  };
}

const SETS: Record<string, FeedSet> = {
  "amazon-beauty": {
    target: "buy",
    k: 10,
    tests: ["test"],
    hasLatest: true,
    alike: { test: "test", group: "all" },
  },
  "lastfm-2k": {
    target: "listen",
    k: 20,
    tests: ["test-warm", "test-cold"],
    hasLatest: false,
    // A held-out user of the graph lacks the fifth of their plays that is in test-warm.csv, and a cold test user lacks none.
    alike: { test: "test-cold", group: "cold", withheld: 0.2 },
  },
  "movielens-future": {
    target: "buy",
    k: 10,
    tests: ["test"],
    hasLatest: true,
    alike: { test: "test", group: "short" },
  },
};

const errorOf = (values: number[]): number => {
  const centre = mean(values);
  return Math.sqrt(sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1) / values.length);
};

/** How many standard errors the first lies above the second, on the same users. */
function leadOf(ours: number[], theirs: number[]): number {
  const differences = ours.map((value, at) => value - theirs[at]);
  return mean(differences) / errorOf(differences) || 0;
}

/** Each user's NDCG. It shares no code with the product's own judgement. */
function gainsOf(lists: Recommendation[][], truth: Truth, k: number): number[] {
  const gainOf = (ranks: number[]): number => sum(ranks.slice(0, k).map((rank) => 1 / Math.log2(rank + 2)));
  return [...truth.values()].map(
    (wanted, at) =>
      gainOf(lists[at].slice(0, k).flatMap(({ id }, rank) => (wanted.includes(id) ? [rank] : []))) /
      gainOf([...wanted.keys()]),
  );
}

/** Each user's NDCG@20 where a random share of what they took counts as a miss, as a mean over draws. */
function thinnedGains(lists: Recommendation[][], truth: Truth, share = 0): number[] {
  const random = new Random("withheld");
  const thinned = (wanted: string[]): string[] =>
    Array.from(
      random.choose(range(0, wanted.length), wanted.length - Math.floor(share * wanted.length)),
      (at) => wanted[at],
    );
  const draws = Array.from({ length: share > 0 ? 50 : 1 }, () =>
    gainsOf(lists, new Map([...truth].map(([user, wanted]) => [user, thinned(wanted)])), 20),
  );
  return lists.map((_, at) => mean(draws.map((gains) => gains[at])));
}

/** The NDCG@20 that a feed reports for the lists that it serves to a group. */
function reportedFor({ evaluation: { results, isKept, skipped } }: FeedModel, group: Group | "all"): Lead | undefined {
  const isRanked = isKept && !skipped.some((each) => each === group);
  return results[group]?.ndcg[isRanked ? "ranked" : "alone"];
}

/** Trains and saves a feed, applies any later events, and gives `use` the version as a server would load it. */
async function withFeed(
  folder: string,
  settings: FeedSettings,
  latest: string | undefined,
  use: (feed: FeedModel, graph: Graph) => Promise<void>,
): Promise<void> {
  const place = join(WORK, `feed-${process.pid}`);
  const options = { store: join(place, "store"), models: join(place, "models"), threads: 1 };
  await loadGraph(join(folder, "graph.yaml"), { store: options.store, force: true });
  const first = await openGraph(options.store);
  const trained = await trainFeed(first, { ...settings, threads: 1 });
  log(feedVerdict(trained.evaluation));
  await saveModel(trained, "feed", options);
  await trained.close().then(() => first.close());
  if (latest) await applyUpdates(latest, { store: options.store });
  const graph = await openGraph(options.store);
  const feed = (await loadModel(graph, "feed", options)) as FeedModel;
  await use(feed, graph);
  await feed.close().then(() => graph.close());
  await rm(place, { recursive: true });
}

function measureSet(figures: Figures, set: string, seed: number): Promise<void> {
  const { target, k, tests, hasLatest, alike } = SETS[set];
  const name = `${set}, seed ${seed}`;
  return withFeed(
    dataPath(set),
    { target, seed },
    hasLatest ? dataPath(set, "latest.jsonl") : undefined,
    async (feed, graph) => {
      const { retriever, evaluation } = feed;
      figures.add(`feed, ${name}: the ranker is kept`, Number(evaluation.isKept));
      for (const test of tests) {
        const truth = await readTruth(dataPath(set, `${test}.csv`));
        const users = [...truth.keys()];
        const alone = await retriever.recommend(users, { top: 20 });
        const ranked = await feed.recommend(users, { top: 20 });
        const [ours, theirs] = [ranked, alone].map((lists) => gainsOf(lists, truth, k));
        figures.add(`feed, ${name}, ${test}: NDCG@${k} of its recall`, mean(theirs));
        figures.add(`feed, ${name}, ${test}: NDCG@${k}`, mean(ours));
        figures.add(`feed, ${name}, ${test}: its lead, in standard errors`, leadOf(ours, theirs), ">=", -1);
        const reported = reportedFor(feed, alike.group);
        if (test !== alike.test || !reported) continue;
        const nodes = await graph.indexesOf(retriever.target.from, users);
        const histories = await retriever.withEvidence(nodes.filter((node) => node >= 0));
        const measured = thinnedGains(ranked, truth, alike.withheld).filter(
          (_, at) => alike.group === "all" || groupOf((histories.get(nodes[at]) ?? NO_HISTORY).events) === alike.group,
        );
        const label = `feed, ${name}, ${alike.group} users: NDCG@20`;
        figures.add(`${label} as reported`, reported.mean);
        figures.add(`${label} on the test file`, mean(measured));
        figures.add(`${label} on the test file, its own interval`, 1.96 * errorOf(measured));
        figures.add(
          `${label}, the gap, beside its interval`,
          Math.abs(mean(measured) - reported.mean),
          "<=",
          1.96 * reported.error,
        );
      }
    },
  );
}

const SPLITS = 10;
const COLD_SHARE = 0.15;

/** Copies lastfm-2k without the plays of some users, and returns those. It reads no test file. */
async function withoutSomeUsers(folder: string, split: number): Promise<Truth> {
  const plays = dataPath("lastfm-2k", "listens.csv");
  const all = [...(await readTruth(plays))];
  const chosen = new Random("feed split", split).choose(range(0, all.length), Math.round(COLD_SHARE * all.length));
  const truth: Truth = new Map(Array.from(chosen, (at) => all[at]));
  const kept = (await readFile(plays, "utf8")).split("\n").filter((line) => !truth.has(line.split(",")[0]));
  await cp(dataPath("lastfm-2k"), folder, { recursive: true });
  await writeAtomically(join(folder, "listens.csv"), (draft) => writeFile(draft, kept.join("\n")));
  return truth;
}

/** One test file cannot tell a biased report from a lucky draw of its users. Many draws can. */
async function feedSplits(figures: Figures): Promise<void> {
  const folder = join(WORK, `feed-split-${process.pid}`);
  const gaps: number[] = [];
  let within = 0;
  for (let split = 0; split < SPLITS; split++) {
    const truth = await withoutSomeUsers(folder, split);
    await withFeed(folder, { target: "listen", seed: split }, undefined, async (feed) => {
      const reported = reportedFor(feed, "cold") as Lead;
      const gap = mean(gainsOf(await feed.recommend([...truth.keys()], { top: 20 }), truth, 20)) - reported.mean;
      figures.add(`feed, split ${split}: NDCG@20 of cold users, as reported`, reported.mean);
      figures.add(`feed, split ${split}: its interval`, 1.96 * reported.error);
      figures.add(`feed, split ${split}: that of the hidden users, less the reported`, gap);
      gaps.push(gap);
      within += Number(Math.abs(gap) <= 1.96 * reported.error);
    });
    await rm(folder, { recursive: true });
  }
  figures.add(`feed, ${SPLITS} splits: those within their interval`, within, ">=", 0.9 * SPLITS);
  figures.add(`feed, ${SPLITS} splits: the mean gap`, mean(gaps));
  figures.add(`feed, ${SPLITS} splits: its standard error`, errorOf(gaps));
}

/** A list is worth the clicks that the generator would give it. */
export async function feedContext(figures: Figures): Promise<void> {
  const folder = join(WORK, "video-site");
  const site = new VideoSite(1000);
  await site.write(folder);
  await writeFile(join(folder, "graph.yaml"), GRAPH_YAML);
  await withFeed(folder, { target: "watch", impressions: join(folder, "shown.csv") }, undefined, async (feed) => {
    const users = Array.from({ length: site.users }, (_, user) => `u${user}`);
    const worthOf = (lists: Recommendation[][], device: string): number[] =>
      lists.map((list, user) =>
        site.clicks(
          user,
          list.map(({ id }) => id),
          device,
        ),
      );
    const alone = await feed.retriever.recommend(users, { top: 10 });
    const [ours, theirs] = [users.map(() => 0), users.map(() => 0)];
    for (const device of ["phone", "tv"]) {
      const ranked = await feed.recommend(users, { top: 10, context: { device } });
      for (const [user, clicks] of worthOf(ranked, device).entries()) ours[user] += clicks / 2;
      for (const [user, clicks] of worthOf(alone, device).entries()) theirs[user] += clicks / 2;
    }
    figures.add("feed, synthetic impressions: clicks on a list of its recall", mean(theirs));
    figures.add("feed, synthetic impressions: clicks on a list", mean(ours));
    figures.add("feed, synthetic impressions: its lead, in standard errors", leadOf(ours, theirs), ">=", 3);
  });
}

export const FEED_SECTIONS: Record<string, (figures: Figures) => Promise<void>> = {
  ...Object.fromEntries(
    Object.keys(SETS).map((set) => [
      `feed-${set}`,
      async (figures: Figures) => {
        for (const seed of SEEDS) await measureSet(figures, set, seed);
      },
    ]),
  ),
  "feed-splits": feedSplits,
};
