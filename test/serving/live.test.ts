import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import * as tf from "@tensorflow/tfjs-core";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Stream } from "../../bench/live/stream.js";
import { hasRedis, startRedis, urlOf } from "../../bench/services/redis.js";
import { until } from "../../bench/services/server.js";
import {
  applyUpdates,
  copyStore,
  followJob,
  loadGraph,
  loadModel,
  openLiveGraph,
  Registry,
  saveModel,
  trainClassifier,
  trainLookalike,
} from "../../index.js";
import { ServedModel } from "../../serving/served-model.js";
import { CLI, cli, csv, folder, largestGap, readCsv, reading } from "../fixtures.js";
import { serving, servingKafka } from "../services.js";
import { callers, prepareSite, SEEDS, servingSite, underLoad } from "./site.js";

let original;
beforeAll(async () => {
  original = await prepareSite();
});

function copyOfSite() {
  const directory = folder();
  cpSync(original.directory, directory, { recursive: true });
  return Object.fromEntries(
    Object.entries(original).map(([name, path]) => [name, path.replace(original.directory, directory)]),
  );
}

const using = ({ store, models }, name, work) =>
  reading(store, async (graph) => {
    const model = await loadModel(graph, name, { models });
    return work(model).finally(() => model.close());
  });
const saveAgain = (site, name) => using(site, name, (model) => saveModel(model, name, site));
const idsOf = (rows) => rows.map(({ id }) => id);
const time = () => new Date().toISOString();
const friendship = (src, dst) => ({ op: "upsert", edge: "friend", src, dst });
const visitorOf = (site) => readCsv(join(site.directory, "visits.csv"))[0].src;

const redis = serving("redis", hasRedis(), (root) =>
  startRedis(root, { settings: ["appendonly yes", "appendfsync always"] }),
);

async function onRedis(prefix) {
  const store = `${urlOf(redis[0])}?prefix=${prefix}`;
  await copyStore(original.store, store);
  return { ...copyOfSite(), store };
}

test.each(["embedded", "redis"])(
  "on %s, warm caches give what a fresh process gives after another one's updates",
  async (kind) => {
    const site = kind === "embedded" ? copyOfSite() : await onRedis("caches");
    const { client } = await servingSite(site);
    const users = ["u1", "u2", "u3", visitorOf(site), "newcomer"];
    const ask = async () => ({
      lists: await Promise.all(users.map(async (user) => idsOf((await client.recall({ model: "rooms", user })).items))),
      scores: (await client.score({ model: "fans", ids: users })).scores.map(({ score }) => score ?? -1),
    });
    const before = await ask();
    const [ended, deleted] = before.lists[0];
    const updates = [
      friendship("newcomer", users[3]),
      friendship("u1", "u30"),
      { op: "upsert", edge: "visit", src: "u3", dst: "r7", weight: 50, time: time() },
      { op: "upsert", node: "user", id: "u2", attributes: { age: 99 } },
      { op: "upsert", node: "room", id: ended, attributes: { status: "ended" } },
      { op: "delete", node: "room", id: deleted },
    ];
    writeFileSync(join(site.directory, "updates.jsonl"), updates.map((update) => JSON.stringify(update)).join("\n"));
    expect(cli(site.directory, ["apply", "updates.jsonl", "--store", site.store]).status).toBe(0);
    const after = await ask();
    expect(after.lists).toEqual(await using(site, "rooms", async (model) => (await model.recommend(users)).map(idsOf)));
    expect(largestGap(after.scores, await using(site, "fans", (model) => model.score(users)))).toBeLessThan(1e-5);
    expect(after.lists.flat().filter((id) => id === ended || id === deleted)).toEqual([]);
    expect([before.scores[4], after.scores[1] === before.scores[1]]).toEqual([-1, false]);
  },
);

test("every server knows all of a large batch of new users as soon as it is acknowledged", async () => {
  const site = copyOfSite();
  const servers = [await servingSite(site), await servingSite(site)];
  const updates = Array.from({ length: 2500 }, (_, at) => friendship(`new${at}`, `u${at % 600}`));
  await servers[0].client.updates({ updates });
  const answers = await Promise.all(
    servers.map(async ({ client }) => [
      (await client.score({ model: "fans", ids: ["new2499"] })).scores[0].score,
      idsOf((await client.neighbors({ node: "user:new2499", edge: "friend" })).neighbors),
    ]),
  );
  const [score] = await using(site, "fans", (model) => model.score(["new2499"]));
  expect(answers).toEqual(Array(2).fill([expect.closeTo(score, 5), ["u99"]]));
});

test("an update that is refused on the writing thread keeps its code and remedy, and the next is written", async () => {
  const { post } = await servingSite(copyOfSite());
  const nested = `{"updates":[${"[".repeat(50_000)}${"]".repeat(50_000)}]}`;
  const replies = [
    await post("updates", { updates: [{ ...friendship("u1", "u2"), edge: "frend" }] }),
    await post("updates", nested),
    await post("updates", { updates: [friendship("u1", "u2")] }),
  ];
  expect(replies.map(({ status }) => status)).toEqual([400, 400, 200]);
  expect(replies[0].body.error.message).toMatch(/Did you mean "friend"/);
});

test("models that were trained on a live graph follow it", async () => {
  const site = copyOfSite();
  const graph = await openLiveGraph(site.store);
  const network = { model: "sage", hidden: 4, fanout: [3], edges: ["friend"] };
  const fans = await trainLookalike(graph, { ...network, seeds: SEEDS });
  const kinds = await trainClassifier(graph, { ...network, labels: { u0: "a", u1: "b", u15: "a", u16: "b" } });
  await applyUpdates([friendship("newcomer", "u0")], site);
  expect([await fans.score(["newcomer"]), await kinds.classify(["newcomer"])]).toEqual([
    [expect.any(Number)],
    [expect.stringMatching(/^[ab]$/)],
  ]);
  expect(idsOf(await fans.audience({ top: "all" }))).toContain("newcomer");
  await Promise.all([fans.close(), kinds.close()]);
  await graph.close();
});

test("a new item is recalled with no training", async () => {
  const { client } = await servingSite(copyOfSite());
  const visits = Array.from({ length: 300 }, (_, at) => ({
    op: "upsert",
    edge: "visit",
    src: `u${at + 100}`,
    dst: "opening",
    time: time(),
  }));
  await client.updates({
    updates: [{ op: "upsert", node: "room", id: "opening", attributes: { status: "live" } }, ...visits],
  });
  const { items } = await client.recall({ model: "rooms", user: "u1", channel: "gnn", top: 1000 });
  expect(idsOf(items)).toContain("opening");
});

test("swaps and a rollback fail no request, and free the old versions", async () => {
  const site = copyOfSite();
  for (let copies = 0; copies < 2; copies++) await saveAgain(site, "rooms");
  const { client } = await servingSite(site);
  const ask = (at = 0, model = "rooms") => client.recall({ model, user: `u${at % 600}` });
  const tensors = tf.memory().numTensors;
  const replies = await underLoad(ask, async () => {
    for (const [version, ...args] of [
      [1, "promote", "rooms@1"],
      [2, "promote", "rooms", "2"],
      [1, "rollback", "rooms"],
    ]) {
      await once(spawn(process.execPath, [CLI, "models", ...args], { cwd: site.directory }), "exit");
      await until("the swap", async () => (await ask()).version === version, 10);
    }
  });
  expect(new Set(replies.map(({ version }) => version))).toEqual(new Set([1, 2, 3]));
  expect(tf.memory().numTensors).toBeLessThanOrEqual(tensors + 20);
  expect((await ask(0, "rooms@3")).version).toBe(3);
});

test("a version that is swapped out gives its large arrays back at once", async () => {
  const site = copyOfSite();
  await saveAgain(site, "rooms");
  // With so little, the weights of a small model count as large.
  vi.stubEnv("GRAPHKIN_MEMORY", "64KB");
  onTestFinished(() => vi.unstubAllEnvs());
  const warm = vi.spyOn(ServedModel.prototype, "warm");
  onTestFinished(() => warm.mockRestore());
  const { client } = await servingSite(site);
  const { weights } = warm.mock.contexts.find(({ label }) => label.model === "rooms").open;
  const large = weights.map((array) => array.deref()).filter((array) => array?.byteLength > 1024);
  expect(large.length).toBeGreaterThan(3);
  const ask = (at = 0) => client.recall({ model: "rooms", user: `u${at % 600}` });
  await underLoad(ask, async () => {
    await Registry.use(site.models, (registry) => registry.promote("rooms@1"));
    await until("the release", async () => large.every(({ length }) => length === 0), 10);
  });
  expect((await ask()).version).toBe(1);
});

test("a damaged version is refused, and the old one stays", async () => {
  const site = copyOfSite();
  await saveAgain(site, "fans");
  await Registry.use(site.models, (registry) => registry.rollback("fans"));
  const { client, server } = await servingSite(site);
  await Registry.use(site.models, (registry) => {
    const promoted = registry.promote("fans@2");
    return promoted.then(() => truncateSync(join(site.models, "fans/v2/weights.safetensors"), 100));
  });
  await until("the refusal", async () => /refused_total\{model="fans"\} 1/.test(await server.metrics.metrics()), 10);
  expect((await client.score({ model: "fans", ids: ["u1"] })).version).toBe(1);
  await expect(client.score({ model: "fans@2", ids: ["u1"] })).rejects.toThrow(/damaged/);
});

test("a reload that renumbers everyone fails no request, and models name the same users and items", async () => {
  const site = copyOfSite();
  const { client } = await servingSite(site);
  const ask = async () => [
    idsOf((await client.recall({ model: "rooms", user: "u3", channel: "popularity" })).items),
    (await client.score({ model: "fans", ids: ["u3"] })).scores[0].score.toFixed(4),
  ];
  const before = await ask();
  appendFileSync(join(site.directory, "users.csv"), csv("a-first,20"));
  appendFileSync(join(site.directory, "rooms.csv"), csv("a-room,ended"));
  const replies = await underLoad(ask, async () => {
    await loadGraph(site.graph, site);
    await until(
      "the new graph",
      async () => !(await client.score({ model: "fans", ids: ["a-first"] })).scores[0].unknown,
      10,
    );
  });
  for (const reply of [...replies, await ask()]) expect(reply).toEqual(before);
});

test("while the store is down, recall gives popular items marked as degraded, and then recovers", async () => {
  const site = await onRedis("outage");
  const { client } = await servingSite(site);
  const ask = () => client.recall({ model: "rooms", user: visitorOf(site), top: 5 });
  const before = await ask();
  await redis[0].stop();
  const during = await ask();
  expect([during.degraded, during.items.map(({ channel }) => channel)]).toEqual([true, Array(5).fill("popularity")]);
  await expect(client.score({ model: "fans", ids: ["u1"] })).rejects.toMatchObject({ code: "unavailable" });
  await redis[0].start();
  await until("recovery", async () => !(await ask()).degraded, 20);
  expect(await ask()).toEqual(before);
});

test("--follow waits for events, learns from them, and makes live only what is no worse", async () => {
  const site = copyOfSite();
  const round = async () => {
    const [stop, rounds] = [new AbortController(), []];
    await followJob(site.job, { ...site, signal: stop.signal, onRound: (each) => stop.abort(rounds.push(each)) });
    return rounds[0];
  };
  expect((await round()).outcome).toBe("waiting");
  const rooms = Array.from({ length: 5 }, (_, at) => `new${at}`);
  await applyUpdates(
    rooms.map((id) => ({ op: "upsert", node: "room", id, attributes: { status: "live" } })),
    site,
  );
  await applyUpdates(
    Array.from({ length: 500 }, (_, at) => ({
      op: "upsert",
      edge: "visit",
      src: `u${at}`,
      dst: rooms[at % 5],
      weight: 100,
      time: time(),
    })),
    site,
  );
  const { outcome, version, verdict } = await round();
  const { live } = await Registry.use(site.models, (registry) => registry.summary("rooms"));
  expect({ outcome, version, live }, verdict).toEqual({ outcome: "promoted", version: 2, live: 2 });
  const { continued } = JSON.parse(readFileSync(join(site.models, "rooms/v2/manifest.json"), "utf8")).metrics;
  expect(continued.ndcg).toBeGreaterThanOrEqual(continued.before);
  const [popular, near] = await using(site, "rooms", async (model) => [
    await model.popular({ top: 5 }),
    (await model.similar(["new0"], { channel: "cooccurrence" }))[0],
  ]);
  expect(idsOf(popular).sort()).toEqual(rooms);
  expect(near.length).toBeGreaterThan(0);
  expect((await round()).outcome).toBe("waiting");

  // A fad is learned from, and has passed by the latest events, in which users do just what the live version expects.
  const visit = (src, dst) => ({ op: "upsert", edge: "visit", src, dst, weight: 100, time: time() });
  const fads = rooms.map((id) => `fad-${id}`);
  await applyUpdates(
    [
      ...fads.map((id) => ({ op: "upsert", node: "room", id, attributes: { status: "live" } })),
      ...Array.from({ length: 400 }, (_, at) => visit(`u${at % 80}`, fads[Math.floor(at / 80)])),
    ],
    site,
  );
  const users = Array.from({ length: 100 }, (_, at) => `u${500 + at}`);
  const lists = await using(site, "rooms", (model) => model.recommend(users));
  await applyUpdates(
    users.map((user, at) => visit(user, lists[at][0].id)),
    site,
  );
  const worse = await round();
  const after = await Registry.use(site.models, (registry) => registry.summary("rooms"));
  expect([worse.outcome, after.live], worse.verdict).toEqual(["rejected", 2]);
  expect((await round()).outcome).toBe("waiting");
});

describe("as one command", () => {
  const brokers = servingKafka();

  test("two workers follow Kafka, share their metrics, and stop cleanly", async () => {
    const site = copyOfSite();
    const stream = await new Stream(brokers[0], "serve").create(1);
    const args = [
      "serve",
      "--json",
      "--port",
      "0",
      "--grpc-port",
      "0",
      "--workers",
      "2",
      "--ingest",
      "--brokers",
      stream.brokers[0],
      "--topic",
      "serve",
    ];
    const child = spawn(process.execPath, [CLI, ...args], {
      cwd: site.directory,
      stdio: ["ignore", "pipe", "inherit"],
      env: { ...process.env, GRAPHKIN_LOG: "error" },
    });
    try {
      const { http, grpc } = JSON.parse((await once(createInterface(child.stdout), "line"))[0]);
      const { client, url } = callers({ port: new URL(http).port, grpcPort: grpc.split(":")[1] });
      const isPersonal = async () =>
        (await client.recall({ model: "rooms", user: "newcomer" })).items.some(
          ({ channel }) => channel !== "popularity",
        );
      expect(await isPersonal()).toBe(false);
      await stream.send([friendship("newcomer", visitorOf(site))]);
      await until("the friendship", isPersonal);
      await until(
        "the metrics",
        async () => /graphkin_request_seconds[\s\S]*graphkin_ingest/.test(await (await fetch(`${url}/metrics`)).text()),
        10,
      );
      child.kill("SIGTERM");
      expect(await once(child, "exit")).toEqual([0, null]);
    } finally {
      child.kill("SIGKILL");
      await stream.close();
    }
  });
});
