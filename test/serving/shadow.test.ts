/** Shadow traffic through a real server, for each kind of answer. Its page is in test/console/promotion.test.ts. */
import { beforeAll, expect, test } from "vitest";
import { until } from "../../bench/services/server.js";
import { mean } from "../../core/arrays.js";
import { Registry, saveModel, trainClassifier, trainFeed, trainLinkModel } from "../../index.js";
import { reading } from "../fixtures.js";
import { ranker } from "../tasks/rank/fixtures.js";
import { ITEMS, prepareShop, USERS } from "./shop.js";
import { servingSite } from "./site.js";

const ids = USERS.slice(0, 12).map(({ id }) => id);
const NETWORK = { hidden: 4, fanout: [2], rounds: 1 };
const samples = (label) =>
  USERS.flatMap(({ id }) => ITEMS.slice(0, 10).map((item) => ({ user: id, item: item.id, label: +label(item) })));

/** For each name, how its first and second versions are trained. */
const TRAINERS = {
  ctr: (graph, second) =>
    ranker(
      samples(({ stock }) => stock > 4 !== second),
      { features: ["item.stock"], model: "lr", rounds: 5, rate: 0.1 },
      graph,
    ),
  kinds: (graph, second) =>
    trainClassifier(graph, {
      ...NETWORK,
      model: "sage",
      seed: +second,
      labels: Object.fromEntries(USERS.map(({ id, country }) => [id, country === "FR" ? "a" : "b"])),
    }),
  ties: (graph, second) => trainLinkModel(graph, { ...NETWORK, target: "buy", seed: +second }),
  home: (graph, second) => trainFeed(graph, { target: "buy", channels: [second ? "trending" : "cooccurrence"] }),
};

let [site, client, post] = [];
const inRegistry = (work) => Registry.use(site.models, work);

beforeAll(async () => {
  site = await prepareShop();
  await reading(site.store, async (graph) => {
    for (const [name, train] of Object.entries(TRAINERS)) {
      for (const second of [false, true]) {
        const model = await train(graph, second);
        await saveModel(model, name, { ...site, gate: false }).finally(() => model.close());
      }
      await inRegistry((registry) => registry.rollback(name).then(() => registry.shadow(`${name}@2`, 1)));
    }
  });
  const scenes = { ranked: { recall: "music", ranker: "ctr" }, next: { feed: "home@2" } };
  ({ client, post } = await servingSite(site, { config: { scenes }, upkeep: false }));
});

/** The shadow's figures, once it has answered so many requests. */
async function agreement(name, requests) {
  const results = () => inRegistry((registry) => registry.shadows.results(name));
  await until("the counts", async () => (await results()).requests >= requests, 60);
  expect(await results()).toMatchObject({ requests, errors: 0, latency: { shadow: { p50: expect.any(Number) } } });
  return Object.fromEntries((await results()).agreement.map(({ name, value }) => [name, value]));
}

const meanGap = (first, second) => mean(first.map(({ score }, at) => Math.abs(score - second[at].score)));

test("a ranker is shadowed alone and within a scene, and one with the opposite taste never agrees", async () => {
  const reply = await post("predict", { model: "ctr", user: ids[0], items: ["item-1", "item-5", "item-9"] });
  expect(reply.body.version).toBe(1);
  expect((await client.recommend({ scene: "ranked", user: ids[0] })).models.at(-1).version).toBe(1);
  expect((await agreement("ctr", 2)).order).toBe(0);
});

test("a classifier's shadow has the share of labels on which the two versions agree", async () => {
  const [live, next] = await Promise.all(["kinds", "kinds@2"].map((model) => client.score({ model, ids })));
  const same = mean(live.scores.map(({ label }, at) => Number(label === next.scores[at].label)));
  expect(await agreement("kinds", 1)).toEqual({ labels: expect.closeTo(same) });
});

test("a link model's has the mean difference of their scores", async () => {
  const pairs = ids.map((src, at) => ({ src, dst: ITEMS[at].id }));
  const [live, next] = await Promise.all(["ties", "ties@2"].map((model) => client.link({ model, pairs })));
  expect(meanGap(live.scores, next.scores)).toBeGreaterThan(0);
  expect((await agreement("ties", 1)).difference).toBeCloseTo(meanGap(live.scores, next.scores), 5);
});

test("a feed's has the share of items that are in both of their lists", async () => {
  const [live, next] = await Promise.all(
    ["home", "next"].map((scene) => client.recommend({ scene, user: ids[0], top: 20 })),
  );
  const shared = live.items.filter(({ id }) => next.items.some((item) => item.id === id));
  expect(shared.length).toBeLessThan(20);
  expect((await agreement("home", 1)).overlap).toBeCloseTo(shared.length / 20);
});
