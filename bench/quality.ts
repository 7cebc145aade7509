/** `npm run bench:quality`: accuracy beside the peers, and the time that it takes. Sections: networks, default, development, dual, others, cora, cora-links, links, time, chance, recall, beauty, gowalla, movielens, new-items, feed-amazon-beauty, feed-lastfm-2k, feed-movielens-future, feed-splits, feed-context, ablations, adult, value, large, exclusions, index, structures, trees, memory. */
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { mean, range } from "../core/arrays.js";
import { silent } from "../core/progress.js";
import { Random } from "../core/random.js";
import { openGraph } from "../graph-store/graph.js";
import { readLabelFile } from "../tasks/classify/label-file.js";
import { trainClassifier } from "../tasks/classify/train.js";
import { LookalikeTrainer } from "../tasks/lookalike/train.js";
import { type CampaignScore, loadSet, type Score, scoreCampaigns } from "./campaigns.js";
import { graphkin } from "./command.js";
import { developmentSets, scoreDevelopment } from "./development.js";
import { exclusions } from "./exclusions.js";
import { FEED_SECTIONS, feedContext } from "./feed.js";
import { Figures, median, wanted } from "./figures.js";
import { coraLinks, otherLinks } from "./link/quality.js";
import { dataPath, hasData, WORK } from "./places.js";
import { COMMUNITIES, powerLawGraph } from "./power-law.js";
import { adult, rankMemory, structures } from "./rank/quality.js";
import { treeSpeed } from "./rank/trees.js";
import { recallAblations, recallIndex, recallQuality } from "./recall.js";
import { denseCatalogue } from "./recall-dense.js";
import { LOG_SECTIONS } from "./recall-logs.js";
import { valueGains } from "./value.js";

const figures = new Figures();
const out = join(WORK, "audience.csv");
const meanOf = (scores: readonly Score[], measure: keyof Score = "auc"): number =>
  mean(scores.map((score) => score[measure]));
const bestOf = ({ peers }: CampaignScore, measure: keyof Score): number =>
  Math.max(...Object.values(peers).map((peer) => peer[measure]));

async function networks(): Promise<void> {
  for (const [model, peer] of [
    ["sage", "graphsage"],
    ["gat", "gat"],
  ] as const) {
    for (const { campaign, auc, peers } of await scoreCampaigns(model, "seeds"))
      figures.add(`${model}, ${campaign}: AUC (PyG ${peers[peer].auc})`, auc, ">=", peers[peer].auc - 0.01);
  }
}

async function defaultModel(): Promise<void> {
  const full = await scoreCampaigns("auto", "seeds");
  for (const score of full) {
    figures.add(
      `default, ${score.campaign}: AUC (best peer ${bestOf(score, "auc")})`,
      score.auc,
      ">=",
      bestOf(score, "auc") - 0.005,
    );
    figures.add(
      `default, ${score.campaign}: precision (best peer ${bestOf(score, "precision_at_k")})`,
      score.precision_at_k,
    );
  }
  figures.add(
    "default: mean AUC, against the mean of the best peers",
    meanOf(full),
    ">",
    mean(full.map((score) => bestOf(score, "auc"))),
  );
  figures.add(
    "default: mean precision, against the mean of the best peers",
    meanOf(full, "precision_at_k"),
    ">",
    mean(full.map((score) => bestOf(score, "precision_at_k"))),
  );
  const few = await scoreCampaigns("auto", "seeds-few");
  for (const score of few)
    figures.add(`default, 20 seeds, ${score.campaign}: AUC (best peer ${bestOf(score, "auc")})`, score.auc);
  // A peer that needs features has no score on a graph without them, and so no mean.
  const best = Math.max(
    ...Object.keys(few[0].peers)
      .filter((name) => few.every(({ peers }) => name in peers))
      .map((name) => meanOf(few.map(({ peers }) => peers[name]))),
  );
  figures.add(`default, 20 seeds: mean AUC (best peer ${best.toFixed(4)})`, meanOf(few), ">=", best + 0.01);
}

async function dual(): Promise<void> {
  const plain = meanOf(await scoreCampaigns("crossgat", "seeds-few"));
  figures.add(
    "dual, 20 seeds: mean AUC, against crossgat's",
    meanOf(await scoreCampaigns("dual", "seeds-few")),
    ">",
    plain,
  );
}

async function others(): Promise<void> {
  for (const [model, peer] of [
    ["ppr", "ppr_per_degree"],
    ["deepwalk", "deepwalk_xgboost"],
  ] as const) {
    const scores = await scoreCampaigns(model, "seeds");
    figures.add(
      `${model}: mean AUC (${peer} ${meanOf(scores.map(({ peers }) => peers[peer])).toFixed(4)})`,
      meanOf(scores),
    );
  }
}

async function cora(): Promise<void> {
  const graph = await openGraph(await loadSet("cora"));
  const [labels, valid, test] = ["train", "valid", "test"].map((name) => dataPath("cora", `labels-${name}.csv`));
  const { rows } = await readLabelFile(graph, "paper", test, { progress: silent });
  const accuracies: number[] = [];
  for (let seed = 0; seed < 5; seed++) {
    const model = await trainClassifier(graph, { labels, valid, model: "gat", seed });
    const predicted = await model.predict(Int32Array.from(rows, ({ node }) => node));
    accuracies.push(mean(rows.map(({ text }, at) => Number(text === predicted[at]))));
    await model.close();
  }
  await graph.close();
  const { peers } = JSON.parse(await readFile(dataPath("cora", "peers.json"), "utf8"));
  figures.add(`gat, Cora: accuracy (PyG ${peers.gat.accuracy})`, mean(accuracies), ">=", 0.824);
}

async function time(): Promise<void> {
  const store = join(WORK, "store-lastfm-asia");
  const load = await graphkin("load", dataPath("lastfm-asia", "graph.yaml"), "--store", store);
  const files = ["11", "14", "17"].map((country) =>
    dataPath("lastfm-asia", "campaigns", `country-${country}`, "seeds.csv"),
  );
  const campaigns = join(WORK, "campaigns.yaml");
  await writeFile(
    campaigns,
    JSON.stringify(Array.from({ length: 30 }, (_, at) => ({ name: `c${at}`, seeds: files[at % files.length] }))),
  );
  const jobs = [
    ["--campaigns", campaigns, "--out", join(WORK, "audiences")],
    ...files.map((seeds) => ["--seeds", seeds, "--out", out]),
  ];
  // In turns, since a shared machine's speed drifts.
  const runs = jobs.map((): number[] => []);
  for (let turn = 0; turn < 3; turn++)
    for (const [at, job] of jobs.entries())
      runs[at].push((await graphkin("lookalike", "--store", store, ...job)).seconds);
  const [all, ...singles] = runs.map(median);
  figures.add("lastfm-asia: load and the slowest lookalike, seconds", load.seconds + Math.max(...singles), "<", 20);
  figures.add("lastfm-asia: time for 30 campaigns over that for one", all / mean(singles), "<=", 8);
}

async function chance(): Promise<void> {
  let [tries, claims] = [0, 0];
  for (const set of ["lastfm-asia", "twitch-engb"]) {
    const graph = await openGraph(await loadSet(set));
    const trainer = new LookalikeTrainer(graph);
    for (let draw = 0; draw < 30; draw++, tries++) {
      const seeds = await graph.idsOf(
        "user",
        new Random(draw, "chance").choose(range(0, graph.nodeCount("user")), [20, 100, 500][draw % 3]),
      );
      const model = await trainer.train({ seeds });
      if (model.evaluation.signal !== "none") claims++;
      await model.close();
    }
    await trainer.close();
    await graph.close();
  }
  figures.add(`random seeds: runs of ${tries} that claim a signal`, claims, "<=", 0);
}

async function value(): Promise<void> {
  const runs: number[][] = [];
  for (let draw = 0; draw < 5; draw++)
    runs.push(await valueGains(join(WORK, `value-${draw}`), 10_000, draw, [5, 2, 1]));
  const [wide, narrow, none] = [0, 1, 2].map((at) => mean(runs.map((gains) => gains[at])));
  figures.add(
    "value: the audience's total over that without values, if one circle spends 5 times as much",
    wide,
    ">",
    1,
  );
  figures.add("value: the same, if it spends twice as much", narrow, ">", 1);
  figures.add("value: the same, if values are only noise", none);
}

async function development(): Promise<void> {
  for await (const set of developmentSets())
    for (const [size, auc] of await scoreDevelopment(set)) figures.add(`development, ${set.name}, ${size}: AUC`, auc);
}

async function large(): Promise<void> {
  const [store, seeds] = [join(WORK, "store-bench"), join(WORK, "seeds.csv")];
  for (const features of [0, 128]) {
    await graphkin(
      "load",
      await powerLawGraph({ nodes: 1_000_000, edges: 20_000_000, features }),
      "--force",
      "--store",
      store,
    );
    await writeFile(
      seeds,
      `id\n${new Random(0)
        .choose(range(0, 1_000_000 / COMMUNITIES), 5000)
        .map((member) => member * COMMUNITIES)
        .join("\n")}\n`,
    );
    const { seconds, peakGiB } = await graphkin(
      "lookalike",
      "--store",
      store,
      "--seeds",
      seeds,
      "--top",
      "40000",
      "--out",
      out,
    );
    const chosen = (await readFile(out, "utf8")).trim().split("\n").slice(1);
    const name = `default, 1M nodes, 20M edges, ${features} features, 5,000 seeds`;
    figures.add(`${name}: seconds`, seconds, "<", 300);
    figures.add(`${name}: peak GiB`, peakGiB, "<", 4);
    figures.add(
      `${name}: share of 40,000 in the seeds' community`,
      mean(chosen.map((row) => Number(Number.parseInt(row, 10) % COMMUNITIES === 0))),
    );
  }
}

const onPublicData = hasData()
  ? {
      networks,
      default: defaultModel,
      development,
      dual,
      others,
      cora,
      "cora-links": coraLinks,
      links: otherLinks,
      time,
      chance,
      recall: recallQuality,
      ...LOG_SECTIONS,
      ...FEED_SECTIONS,
      ablations: recallAblations,
      adult,
    }
  : {};
for (const [section, measure] of Object.entries({
  ...onPublicData,
  value,
  large,
  exclusions,
  index: recallIndex,
  "dense-catalogue": denseCatalogue,
  "feed-context": feedContext,
  structures,
  trees: treeSpeed,
  memory: rankMemory,
}))
  if (wanted(section)) await measure(figures);
figures.print();
