import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { afterAll, expect, test } from "vitest";
import { Stream } from "../../../bench/live/stream.js";
import { until } from "../../../bench/services/server.js";
import { loadGraph, Registry, runJob, saveModel, serve } from "../../../index.js";
import { RedisConnection } from "../../../storage/redis/connection.js";
import { ParameterSpace } from "../../../storage/redis/parameter-space.js";
import { csv, failure, reading, startCli } from "../../fixtures.js";
import { prepareRooms } from "../../platform/experiments/site.js";
import { servingKafka, storesOf } from "../../services.js";
import { callers } from "../../serving/site.js";
import { ranker, tableOf } from "./fixtures.js";
import { aucOf, log, streamSite } from "./stream-fixtures.js";

const [brokers, newParams] = [servingKafka(), storesOf("redis")];
const FUTURE = log(4000, { seed: 99 });
const closers = [];
afterAll(() => Promise.all(closers.map((close) => close())));

async function topic(name, partitions = 2) {
  const stream = await new Stream(brokers[0], name).create(partitions);
  closers.push(() => stream.close());
  return stream;
}

/** How many samples have been pushed to a parameter store. */
async function clockOf(params) {
  const connection = await RedisConnection.connect(params);
  return Number(
    await new ParameterSpace(connection, "ctr").tables
      .get("meta", "clock")
      .then(([clock = 0]) => clock)
      .finally(() => connection.close()),
  );
}

/** Rows as a server logs them, a second apart from `start`, and their clicks: some early, some twice. */
function events(rows, start, prefix) {
  const shown = rows.map(({ label, ...row }, at) => ({
    request: `${prefix}${at}`,
    user: `u${at % 50}`,
    item: "x",
    time: start + 1000 * at,
    position: label,
    ...row,
  }));
  const clicked = shown.flatMap(({ request, user, item, time, position }, at) => {
    const click = { request, user, item, time: time + (at % 7 === 0 ? -2000 : 30_000), event: "click" };
    return position === 0 ? [{ ...click, event: "watch" }] : at % 5 === 0 ? [click, click] : [click];
  });
  return { shown, clicked };
}

test("a topic is learned from in one pass, bad messages are dead-lettered, and the next run goes on from its offsets", async () => {
  const stream = await topic("samples");
  await stream.send(["not JSON", ...log(3000), Buffer.of(255, 0), { f0: "a", label: 7 }, [1]]);
  const site = streamSite({ kafka: { brokers: stream.brokers, topic: "samples" } });
  expect((await site.run()).metrics).toMatchObject({ rows: 3000, stream: { malformed: 4 } });
  expect((await (await topic("samples.dead-letter")).offsets()).end).toBe(4);
  await stream.send(log(2000, { seed: 1 }).map((row) => ({ ...row, added_later: 1 })));
  expect(await site.run()).toMatchObject({ version: 2, metrics: { rows: 5000 } });
  expect(await site.auc(FUTURE)).toBeGreaterThan(0.68);
});

test("impressions meet their clicks, also across a restart, and graph columns that were logged are looked up when serving", async () => {
  const [shown, clicked, rows] = [await topic("shown"), await topic("clicked", 3), log(4000)];
  const site = streamSite(
    { kafka: { brokers: shown.brokers, topic: "shown", clicks: "clicked" } },
    {
      "users.csv": csv("id,tier", "u1,gold", "u2,plain"),
      "graph.yaml": { nodes: { user: { file: "users.csv", features: { tier: "category" } } } },
    },
  );
  await loadGraph(join(site.directory, "graph.yaml"), { store: join(site.directory, ".graphkin/store") });
  const logged = rows.map((row, at) => ({ ...row, "user.tier": row.label && at % 2 ? "gold" : "plain" }));
  const all = events(logged, Date.now() - 1e7, "r");
  const until3000 = ({ time }) => time < all.shown[3000].time;
  await Promise.all([shown.send(all.shown.filter(until3000)), clicked.send(all.clicked.filter(until3000))]);
  const notices = [];
  const first = await site.run({ progress: { step() {}, notice: (text) => notices.push(text) } });
  expect(notices.join()).toMatch(new RegExp(`${3000 - first.metrics.rows} impressions are still within their window`));
  expect(first.metrics.rows).toBeGreaterThan(2300);
  const closing = { request: "late", item: "x", time: all.shown[3999].time + 700_000 };
  await Promise.all([
    shown.send(all.shown.slice(3000)),
    clicked.send([...all.clicked.filter((each) => !until3000(each)), closing]),
  ]);
  const { metrics } = await site.run();
  expect(metrics.rows).toBe(4000);
  const { calibration } = metrics.heldBack.labels[0];
  const rate = rows.slice(first.metrics.rows).filter(({ label }) => label).length / (4000 - first.metrics.rows);
  expect(calibration.reduce((total, [, observed]) => total + observed, 0) / 10).toBeCloseTo(rate, 2.5);
  await site.withModel(async (model) => {
    expect(model.state.inputs.plan.columns.map(({ name }) => name)).not.toContain("position");
    const [gold, plain] = (await model.predict({ rows: [{ user: "u1" }, { user: "u2" }] })).scores;
    expect(gold).toBeGreaterThan(2 * plain);
  });
});

test("a join on keys that the messages lack says so", async () => {
  const [shown] = [await topic("bare"), await topic("bare-clicks")];
  await shown.send(log(10));
  const site = streamSite({ kafka: { brokers: shown.brokers, topic: "bare", clicks: "bare-clicks" } });
  expect((await failure(site.run())).message).toMatch(/request, which `on` joins by, is missing/);
});

test("a vector feature keeps its fitted state in a parameter store", async () => {
  const rows = log(3000).map(({ label }, at) => ({ label, v: [label + (at % 7) / 4, at % 3] }));
  const files = { "1.jsonl": rows.map((row) => JSON.stringify(row)).join("\n") };
  const site = streamSite({ samples: "1.jsonl", features: { v: "vector" } }, files);
  await site.run({ params: newParams() });
  expect(await site.auc(rows)).toBeGreaterThan(0.85);
});

test("a server swaps each export in, and with --params reads the workers' parameters between exports", async () => {
  const [stream, params, stop] = [await topic("live"), newParams(), new AbortController()];
  await stream.send(log(6000));
  const site = streamSite({ kafka: { brokers: stream.brokers, topic: "live" } });
  await site.run({ params });
  const servers = [];
  for (const more of [{}, { params }]) {
    const server = await serve({
      store: join(site.directory, "none"),
      models: site.models,
      port: 0,
      grpcPort: 0,
      ...more,
    });
    closers.push(() => server.close());
    servers.push(callers(server).client);
  }
  const changed = log(1000, { world: 1, seed: 99 });
  const aucs = () =>
    Promise.all(
      servers.map(async (client) => aucOf((await client.predict({ model: "ctr", rows: changed })).scores, changed)),
    );
  const training = site.run({ params, follow: true, signal: stop.signal });
  await stream.send(log(20_000, { world: 1, seed: 1 }));
  await until("the samples", async () => (await clockOf(params)) === 26_000);
  const [exported, fresh] = await aucs();
  expect([exported < 0.62, fresh > 0.68]).toEqual([true, true]);
  stop.abort();
  expect((await training).version).toBe(2);
  await until("the swap", async () => (await aucs())[0] > 0.68);
});

test.concurrent.for(["files", "partitions"])(
  "two workers share %s; one is killed, no sample is skipped, and the AUC is one worker's",
  async (kind, { expect }) => {
    const parts = [0, 1, 2, 3].map((seed) => log(10_000, { seed }));
    const files = Object.fromEntries(parts.map((rows, at) => [`${at}.csv`, tableOf(rows)]));
    const stream = kind === "files" ? undefined : await topic("shared", 4);
    await stream?.send(parts.flat());
    const [alone, site, params] = [
      streamSite({}, files),
      streamSite(stream ? { kafka: { brokers: stream.brokers, topic: "shared" } } : {}, files),
      newParams(),
    ];
    const start = () => startCli(site.directory, ["train", "job.yaml", "--params", params]);
    const workers = [start(), start()];
    await until("some learning", async () => (await clockOf(params)) > 8000);
    workers[0].child.kill("SIGKILL");
    await workers[0].ended;
    workers[0] = start();
    await alone.run();
    expect(await Promise.all(workers.map(({ ended }) => ended))).toEqual([0, 0]);
    const pushed = await clockOf(params);
    expect(pushed).toBeGreaterThanOrEqual(40_000);
    expect(pushed).toBeLessThanOrEqual(40_000 + 4 * 256);
    expect(Math.abs((await site.auc(FUTURE)) - (await alone.auc(FUTURE)))).toBeLessThan(0.005);
  },
);

test("what a server logs, with its feedback, trains a stream whose model can rank the same scene", async () => {
  const [rooms, served] = [await prepareRooms(), await topic("served"), await topic("feedback")];
  await reading(rooms.store, async (graph) => {
    const rows = Array.from({ length: 200 }, (_, at) => ({
      user: `u${at}`,
      room: `r${at % 20}`,
      device: `d${at % 2}`,
      label: at % 3 && 1,
    }));
    const model = await ranker(rows, { item: "room", features: ["*", "user.age"], rounds: 1 }, graph);
    await saveModel(model, "ctr", rooms).finally(() => model.close());
  });
  const config = {
    scenes: { home: { recall: "rooms", ranker: "ctr" } },
    kafka: { brokers: served.brokers, requests: "served", feedback: "feedback" },
  };
  const server = await serve({ ...rooms, port: 0, grpcPort: 0, config });
  closers.push(() => server.close());
  const { client } = callers(server);
  const ask = (at) => client.recommend({ scene: "home", user: `u${at}`, top: 10, context: { device: `d${at % 2}` } });
  for (let at = 0; at < 100; at++) {
    const { request, items } = await ask(at);
    for (const { id } of items.slice(0, at % 2 ? 8 : 1)) await client.feedback({ request, user: `u${at}`, item: id });
  }
  await setTimeout(1500);
  const job = {
    kafka: { brokers: served.brokers, topic: "served", clicks: "feedback", window: "1s", lateness: "0s" },
    batch: 32,
  };
  const { directory } = streamSite(job);
  const { version, metrics } = await reading(rooms.store, (graph) => runJob(graph, join(directory, "job.yaml"), rooms));
  expect([version, metrics.rows]).toEqual([2, 1000]);
  const { state } = await Registry.use(rooms.models, (registry) => registry.manifest("ctr"));
  expect([...new Set(state.inputs.plan.columns.map(({ name }) => name))].sort()).toEqual([
    "device",
    "item",
    "time",
    "user",
    "user.age",
  ]);
  await until("the swap", async () => (await ask(0)).models.at(-1).version === 2);
  expect((await ask(201)).items[0].score).toBeGreaterThan(2 * (await ask(200)).items[0].score);
});
