import { join } from "node:path";
import { expect, test } from "vitest";
import { range } from "../../core/arrays.js";
import { writeSocialGraph } from "../../examples/social-graph.js";
import { CustomModel, saveModel, trainClassifier, trainLinkModel, trainLookalike, trainRecall } from "../../index.js";
import { CacheBudget } from "../../sampling/cache-budget.js";
import { FeedRanker } from "../../tasks/feed/ranker.js";
import { rankFormat } from "../../tasks/rank/format.js";
import { taskNamed } from "../../tasks/tasks.js";
import { nest } from "../../training/registry/nested.js";
import { folder, opening } from "../fixtures.js";
import { ranker } from "./rank/fixtures.js";

const BROKEN = 'export default () => { throw new Error("no network"); };';
const SMALL = { model: "sage", fanout: [2], hidden: 4, rounds: 1 };

const directory = folder({ "broken.js": BROKEN });
const smallGraph = async () => opening((await writeSocialGraph(folder({}), 120)).graph);

/** A dataset that stays open halves the share of the next one. */
async function expectBudgetFreed(make) {
  const cacheBudget = new CacheBudget(2 ** 20);
  const alone = cacheBudget.bytesFor("rows");
  await expect(make({ cacheBudget })).rejects.toThrow("no network");
  cacheBudget.join(() => {});
  expect(cacheBudget.bytesFor("rows")).toBe(alone);
}

test("a custom model whose module fails gives back its share of the caches", async () => {
  const graph = await smallGraph();
  await expectBudgetFreed((options) => CustomModel.create(graph, { model: join(directory, "broken.js"), ...options }));
});

test.each([
  ["lookalike", (graph, ids) => trainLookalike(graph, { ...SMALL, seeds: ids })],
  [
    "classify",
    (graph, ids) => trainClassifier(graph, { ...SMALL, labels: Object.fromEntries(ids.map((id, at) => [id, at % 2])) }),
  ],
  ["link", (graph) => trainLinkModel(graph, { ...SMALL, target: "friend" })],
])("a %s version whose network cannot be made gives back its share of the caches", async (task, train) => {
  const graph = await smallGraph();
  const model = await train(graph, await graph.idsOf("user", Int32Array.of(0, 1, 2, 3)));
  const saved = await model.saved();
  await model.close();
  (saved.state.network ?? saved.state.parts[0].network).plan.code = BROKEN;
  await expectBudgetFreed((options) => taskNamed(task).load(graph, saved, options));
});

test("a recall version whose towers cannot be made gives back its share of the caches", async () => {
  const graph = await smallGraph();
  const model = await trainRecall(graph, { target: "friend", channels: ["gnn"], rounds: 1 });
  const saved = await model.saved();
  await model.close();
  saved.state.networks.gnn.towers.plan.module = BROKEN;
  await expectBudgetFreed((options) => taskNamed("recall").load(graph, { ...saved, files: {} }, options));
});

test("a ranker whose features cannot be made gives back its towers' share of the caches, alone or in a feed", async () => {
  const graph = await smallGraph();
  const models = folder();
  const recall = await trainRecall(graph, { target: "friend", channels: ["gnn"], hidden: 4, rounds: 1 });
  await saveModel(recall, "towers", { models }).finally(() => recall.close());
  const ids = await graph.idsOf("user", range(0, 40));
  const rows = ids.map((user, at) => ({ user, label: at % 2 }));
  const model = await ranker(rows, { features: ["user.embedding.towers"], model: "lr", rounds: 1, models }, graph);
  const saved = await model.saved();
  await model.close();
  saved.state.inputs.code = 'throw new Error("no network");';
  await expectBudgetFreed((options) => taskNamed("rank").load(graph, { ...saved, bases: [] }, options));
  await expectBudgetFreed((options) => FeedRanker.restore(graph, { model: nest(rankFormat, saved) }, options));
});
