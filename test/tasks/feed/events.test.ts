import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { mean } from "../../../core/arrays.js";
import { Random } from "../../../core/random.js";
import {
  applyUpdates,
  erasePeople,
  evaluateRecall,
  followJob,
  GraphkinClient,
  loadModel,
  recommendTable,
  saveModel,
  serve,
  trainFeed,
} from "../../../index.js";
import { filesWith } from "../../erasure/search.js";
import { csv, folder, reading } from "../../fixtures.js";
import { fileOf, JOB, siteOf } from "./site.js";

const models = folder();
const USERS = Array.from({ length: 100 }, (_, at) => `u${at}`);
let [graph, store, site, files, model, version] = [];

beforeAll(async () => {
  ({ graph, store, site, files } = await siteOf());
  model = await trainFeed(graph, JOB);
  version = await saveModel(model, "home", { models });
});
afterAll(() => model.close());

test("from events alone, a ranker that finds what recall misses is kept, and its lists are truly better", async () => {
  const { isKept, source, learnedFrom, judgedFrom } = model.evaluation;
  expect({ isKept, source }).toEqual({ isKept: true, source: "events" });
  expect(learnedFrom).toBeLessThan(judgedFrom);
  const worth = async (recommender) => {
    const lists = await recommender.recommend(USERS, { top: 5 });
    return mean(lists.flatMap((list, user) => list.map(({ id }) => site.chance(user, site.videos[id.slice(1)]))));
  };
  expect(await worth(model)).toBeGreaterThan(1.15 * (await worth(model.retriever)));
  expect(readFileSync(version.report, "utf8")).toMatch(
    /helps and is kept.*under the blend that is served.*pair\.same\.language/s,
  );
});

test("a saved feed gives the same lists, whatever the batch or the length", async () => {
  const restored = await loadModel(graph, "home", { models });
  const users = ["u3", "nobody", "u4"];
  const together = await model.recommend(users, { top: 20 });
  for (const [at, user] of users.entries())
    expect((await restored.recommend([user], { top: 5, context: { unread: 1 } }))[0]).toEqual(together[at].slice(0, 5));
  await restored.close();
});

test("with the items shuffled in time, it finds no signal, and the feed is its recall", async () => {
  const shuffled = (files) => {
    const [head, ...rows] = files["watches.csv"]
      .trim()
      .split("\n")
      .map((row) => row.split(","));
    const random = new Random("shuffle");
    const order = random.choose([...rows.keys()]);
    const events = rows.map(([user, , time], at) => [user, rows[order[at]][1], time]);
    return { ...files, "watches.csv": csv(head, ...events) };
  };
  const feed = await trainFeed((await siteOf(shuffled, 200)).graph, JOB);
  const { results, isKept, recallVerdict } = feed.evaluation;
  expect(results.all.users).toBeGreaterThan(50);
  expect(isKept).toBe(false);
  expect(recallVerdict).not.toMatch(/beats/);
  expect(await feed.recommend(USERS)).toEqual(await feed.retriever.recommend(USERS));
  await feed.close();
});

test("a file of lists equals what a server answers", async () => {
  const users = ["u3", "nobody", "u4"];
  const directory = folder({ "users.csv": csv("user", ...users), "not.csv": csv("video", "v0") });
  const job = {
    users: join(directory, "users.csv"),
    exclude: join(directory, "not.csv"),
    out: join(directory, "out.csv"),
  };
  const result = await recommendTable("home", { ...job, top: 7 }, { store, models });
  expect(result).toMatchObject({ name: "home", version: 1, rows: 21, unknown: 1 });
  const server = await serve({ store, models, port: 0, grpcPort: 0 });
  try {
    const online = [];
    for (const user of users) {
      const body = JSON.stringify({ scene: "home", user, top: 7, exclude: ["v0"] });
      const reply = await fetch(`http://127.0.0.1:${server.port}/v1/recommend`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body,
      });
      const { items } = await reply.json();
      online.push(...items.map(({ id, score, channel }, at) => [user, id, score, at + 1, channel]));
    }
    expect(readFileSync(job.out, "utf8")).toBe(csv("user,item,score,rank,channel", ...online));
    const direct = await model.recommend(users, { top: 7, exclude: ["v0"] });
    expect(online.map(([, id]) => id)).toEqual(direct.flat().map(({ id }) => id));
  } finally {
    await server.close();
  }
});

test("`evaluate` gives the figure of the lists that the feed serves", async () => {
  const next = USERS.map((_, user) => site.videos.find((video) => site.chance(user, video) > 0.25).id);
  const lists = await model.recommend(USERS, { top: 10 });
  const had = (user, at) => files["watches.csv"].includes(`\n${user},${next[at]},`);
  const asked = [...USERS.keys()].filter((at) => !had(USERS[at], at));
  const truth = fileOf(csv("user,item", ...asked.map((at) => [USERS[at], next[at]])));
  const { feed, recall } = await evaluateRecall(graph, "home", { truth, top: 10 }, { models });
  expect(feed.recall).toBeCloseTo(mean(asked.map((at) => Number(lists[at].some(({ id }) => id === next[at])))), 9);
  expect(feed.recall).not.toBe(recall);
});

test("`--follow` trains recall on from new edges, and then learns a ranker from the lists that were served", async () => {
  const path = join(folder({ "job.yaml": { task: "feed", name: "home", ...JOB } }), "job.yaml");
  const round = async () => {
    const stop = new AbortController();
    let result;
    const onRound = (each) => {
      result = each;
      stop.abort();
    };
    await followJob(path, { store, models, signal: stop.signal, onRound });
    return result;
  };
  const live = () =>
    reading(store, async (now) => {
      const feed = await loadModel(now, "home", { models });
      await feed.close();
      return feed;
    });
  expect((await round()).outcome).toBe("waiting");

  const random = new Random("traffic");
  const wanted = (user) => site.videos.filter((video) => site.chance(user, video) > 0.05);
  const watches = Array.from({ length: 600 }, (_, src) => ({
    op: "upsert",
    edge: "watch",
    src: `u${src % 300}`,
    dst: wanted(src)[random.below(20)].id,
    time: new Date(Date.now() - 600_000 + 500 * src).toISOString(),
  }));
  await applyUpdates(watches, { store });
  expect(await round()).toMatchObject({ outcome: "promoted", version: 2 });
  expect((await live()).ranker.plan).toEqual(model.ranker.plan);

  const server = await serve({ store, models, port: 0, grpcPort: 0 });
  const client = new GraphkinClient({ servers: [`127.0.0.1:${server.grpcPort}`] });
  const visit = async (at) => {
    const [user, device] = [at % 300, at % 7 < 3 ? "tv" : "phone"];
    const { request, items } = await client.recommend({
      scene: "home",
      user: `u${user}`,
      top: 10,
      context: { device },
    });
    const taken = items.filter(
      ({ id }, place) => place % 2 === at % 2 && site.videos[id.slice(1)].minutes > 30 === (device === "tv"),
    );
    await Promise.all(taken.map(({ id }) => client.feedback({ request, user: `u${user}`, item: id })));
  };
  for (let at = 0; at < 192; at += 16) await Promise.all(Array.from({ length: 16 }, (_, each) => visit(at + each)));
  client.close();
  await server.close();
  expect(await round()).toMatchObject({ outcome: "promoted", version: 3 });
  const { evaluation, ranker } = await live();
  expect(evaluation).toMatchObject({ source: "served", isKept: true });
  expect(ranker.plan.context).toEqual(["device"]);
});

test("an erased user is in no file of a feed's versions, which still answer", async () => {
  const named = () => filesWith(models, ["home"], ['"u277"']);
  const lists = () =>
    reading(store, async (now) => {
      const feed = await loadModel(now, "home@1", { models });
      return feed.recommend(["nobody"]).finally(() => feed.close());
    });
  expect(named()).not.toEqual([]);
  await erasePeople(["u277"], { store, models });
  expect(named()).toEqual([]);
  expect((await lists())[0]).toHaveLength(20);
});
