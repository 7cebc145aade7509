import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { freePort, until } from "../../../bench/services/server.js";
import { sum } from "../../../core/arrays.js";
import { saveModel, serve } from "../../../index.js";
import { kafkaClient } from "../../../loaders/kafka/client.js";
import { loginOf } from "../../../loaders/kafka/login.js";
import { readServedLists } from "../../../storage/served/lists.js";
import { CLI, folder, readCsv, reading } from "../../fixtures.js";
import { servingKafka } from "../../services.js";
import { callers, servingSite } from "../../serving/site.js";
import { ranker } from "../../tasks/rank/fixtures.js";
import { prepareRooms } from "./site.js";

const tokens = { read: "r".repeat(16), write: "w".repeat(16), admin: "a".repeat(16) };
const bearer = (role) => ({ authorization: `Bearer ${tokens[role]}` });
const scenes = Object.fromEntries(
  ["home", "busy", "logged", "alone", "killed"].map((name) => [
    name,
    { recall: { model: "rooms", top: 20 }, ranker: "ctr" },
  ]),
);
const VARIANTS = [
  { name: "ranked" },
  { name: "popular", recall: { model: "rooms", channel: "popularity" }, ranker: null },
];
const USERS = Array.from({ length: 30 }, (_, at) => `u${at}`);

let [site, client, post, url] = [];
const api = (verb, request) => post(`experiments/${verb}`, request, bearer("admin"));

/** Over the variants: users, requests and clicks. */
async function counted(name) {
  const { split, groups } = (await api("show", { name })).body;
  const clicks = (each, at) => each.impressions * (groups.all[0].variants[at].estimate?.value ?? 0);
  return [({ users }) => users, ({ requests }) => requests, clicks].map((of) =>
    Math.round(sum(split.variants.map(of))),
  );
}

beforeAll(async () => {
  site = await prepareRooms();
  const rows = readCsv(join(site.directory, "visits.csv"))
    .slice(0, 400)
    .map(({ src, dst }, at) => ({ user: src, item: dst, device: `d${at % 3}`, click: at % 2 }));
  await reading(site.store, async (graph) => {
    const model = await ranker(rows, { label: "click", features: ["*", "user.age"], model: "gbdt", rounds: 1 }, graph);
    await saveModel(model, "ctr", site).finally(() => model.close());
  });
  ({ client, post, url } = await servingSite(site, { config: { scenes }, tokens }, { token: tokens.admin }));
});

test("from the command line, an experiment starts, splits a scene, counts feedback once, and stops", async () => {
  const cwd = folder({ "experiment.yaml": { name: "first", scene: "home", variants: VARIANTS } });
  const run = async (...args) =>
    (
      await promisify(execFile)(process.execPath, [CLI, "experiments", ...args, "--server", url], {
        cwd,
        env: { GRAPHKIN_ADMIN_TOKEN: tokens.admin },
      })
    ).stdout;
  const ask = (user, context = undefined) => client.recommend({ scene: "home", user, top: 4, context });
  const before = await Promise.all(USERS.map((user) => ask(user, { device: "d1" })));
  expect(before[0]).toMatchObject({ experiment: "", variant: "", request: expect.stringMatching(/^[\w-]{36}$/) });
  expect(await run("start", "experiment.yaml")).toMatch(/^first is running on the scene home/);

  const variants = new Set();
  for (const [at, user] of USERS.entries()) {
    const { request, variant, items } = await ask(user, { device: "d1", only_for_another_ranker: 1 });
    const popular = await client.recall({ model: "rooms", user, channel: "popularity", top: 4 });
    expect(items).toEqual(variant === "ranked" ? before[at].items : popular.items);
    expect((await post("recommend", { scene: "home", user }, bearer("read"))).body.variant).toBe(variant);
    const click = { request, user, item: items[0].id };
    expect(await client.feedback(click)).toEqual({ experiment: "first", variant });
    expect((await post("feedback", { ...click, event: "click" }, bearer("write"))).status).toBe(200);
    await client.feedback({ ...click, event: "watch", value: at % 2 ? 30 : 0, time: new Date() });
    expect(await client.feedback({ ...click, request: before[at].request })).toEqual({ experiment: "", variant: "" });
    variants.add(variant);
  }
  expect([variants.size, await counted("first")]).toEqual([2, [30, 60, 30]]);
  const { groups } = (await api("show", { name: "first" })).body;
  expect(sum(groups.all[1].variants.map(({ users, estimate }) => users * estimate.value))).toBeCloseTo(450);
  const visitors = new Set(readCsv(join(site.directory, "visits.csv")).map(({ src }) => src));
  expect(sum(groups.returning[0].variants.map(({ users }) => users))).toBe(
    USERS.filter((user) => visitors.has(user)).length,
  );

  expect(await run("stop", "first")).toMatch(/stopped too early.*Click rate +ranked +\d+ +4\.17%.*Returning users/s);
  expect(await ask("u1", { device: "d1" })).toMatchObject({ variant: "", items: before[1].items });
  expect(await run("list")).toMatch(/first +home +ranked, popular +\S+Z +\S+Z/);
  await expect(run("show", "frist")).rejects.toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Did you mean "first"/),
  });
});

const starting = (variant, more = {}) => ({
  name: "bad",
  scene: "home",
  variants: [{ name: "a" }, { name: "b", ...variant }],
  ...more,
});

test.each([
  ["experiments/start", starting({ ranker: "crt" }), 400, /variant b cannot answer.*no model "crt"/],
  ["experiments/start", starting({ recall: { model: "rooms", channel: "gn" } }), 400, /no channel "gn"/],
  ["experiments/start", starting({ combine: "order * 2" }), 400, /which its ranker does not give/],
  [
    "experiments/start",
    starting({ recall: { model: "rooms", where: 'status.matches("a+")' } }),
    400,
    /cannot use `matches`/,
  ],
  ["experiments/start", starting({ name: "a" }), 400, /same name/],
  ["experiments/start", starting({}, { metrics: ["clicks"] }), 400, /expected rate:EVENT/],
  ["experiments/start", starting({}, { history: "tagged" }), 400, /starts at room/],
  ["experiments/start", starting({}, { scene: "hom" }), 404, /Did you mean "home"/],
  ["feedback", { request: "x", user: "u1", item: "r1", value: -1 }, 400, /value/],
  ["feedback", { request: "x", user: "u1", item: "r1", time: "soon" }, 400, /not a time/],
])("%s %j is refused with its cause", async (call, request, status, message) => {
  const reply = await post(call, request, bearer("admin"));
  expect([reply.status, reply.body.error.message]).toEqual([status, expect.stringMatching(message)]);
});

test("the read token changes nothing", async () => {
  const calls = {
    "experiments/start": starting({}),
    "experiments/stop": { name: "first" },
    "experiments/remove": { name: "first" },
    feedback: { request: "x", user: "u1", item: "r1" },
  };
  for (const [call, request] of Object.entries(calls))
    expect((await post(call, request, bearer("read"))).status).toBe(403);
});

test("the write token sends feedback and updates, and can do nothing else", async () => {
  const { paths } = await (await fetch(`${url}/docs/json`)).json();
  const allowed = [];
  for (const path of Object.keys(paths).filter((each) => paths[each].post))
    if ((await post(path.replace("/v1/", ""), {}, bearer("write"))).status !== 403) allowed.push(path);
  expect([allowed.sort(), "/v1/models/delete" in paths]).toEqual([["/v1/feedback", "/v1/updates"], true]);
});

async function spawned(count) {
  const cwd = folder({ "serve.yaml": { scenes } });
  const args = ["serve", "--workers", count, "--port", "0", "--grpc-port", "0", "--config", "serve.yaml", "--json"];
  const child = spawn(process.execPath, [CLI, ...args, "--store", site.store, "--models", site.models], {
    cwd,
    stdio: ["ignore", "pipe", "ignore"],
  });
  onTestFinished(() => child.kill());
  const { http, grpc } = JSON.parse(await once(child.stdout, "data"));
  return { child, workers: callers({ port: new URL(http).port, grpcPort: grpc.split(":")[1] }) };
}

test("feedback that was acknowledged outlasts a worker that is killed at once", async () => {
  await api("start", { name: "killed", scene: "killed", variants: VARIANTS });
  const { child, workers } = await spawned(1);
  const { request, items } = (await workers.post("recommend", { scene: "killed", user: "u1" })).body;
  await Promise.all(
    [items[0].id, items[1].id, "not in the reply"].map((item) =>
      workers.post("feedback", { request, user: "u1", item }),
    ),
  );
  child.kill("SIGKILL");
  await once(child, "exit");
  expect(await counted("killed")).toEqual([1, 1, 2]);
});

test("workers share an experiment, and write what they hold when they are stopped", async () => {
  await api("start", { name: "shared", scene: "busy", variants: VARIANTS });
  const { child, workers } = await spawned(2);
  const visit = async (user) => {
    const { request, items } = (await workers.post("recommend", { scene: "busy", user })).body;
    const click = { request, user, item: items[0].id };
    await Promise.all([workers.post("feedback", click), workers.client.feedback(click), client.feedback(click)]);
  };
  for (let round = 0; round < 3; round++) await Promise.all(USERS.map(visit));
  child.kill();
  await once(child, "exit");
  expect(await counted("shared")).toEqual([30, 90, 90]);
});

test("with no broker there, replies and feedback go on, and are counted", async () => {
  const kafka = { brokers: `127.0.0.1:${await freePort()}`, requests: "served", feedback: "unsent" };
  await api("start", { name: "alone", scene: "alone", variants: VARIANTS });
  const server = await serve({ ...site, port: 0, grpcPort: 0, config: { scenes, kafka } });
  const own = callers(server).client;
  for (const user of USERS) {
    const { request, items } = await own.recommend({ scene: "alone", user });
    await own.feedback({ request, user, item: items[0].id });
  }
  await server.close();
  expect(await counted("alone")).toEqual([30, 30, 30]);
});

describe("with Kafka", () => {
  const brokers = servingKafka();

  test("feedback that came while the brokers were away reaches its topic, though its server has gone", async () => {
    const start = (port) =>
      serve({ ...site, port: 0, grpcPort: 0, config: { kafka: { brokers: `127.0.0.1:${port}`, feedback: "late" } } });
    const first = await start(await freePort());
    const clicks = USERS.map((user) => ({
      request: "r",
      user,
      item: "r1",
      event: "click",
      value: 1,
      time: "2026-01-05T10:00:00Z",
    }));
    const own = callers(first).client;
    await Promise.all(clicks.map((click) => own.feedback(click)));
    await first.close();
    const second = await start(brokers[0].port);
    const kafka = kafkaClient(loginOf({ brokers: [`127.0.0.1:${brokers[0].port}`] }));
    const consumer = kafka.consumer({ groupId: "late", maxWaitTimeInMs: 50 });
    onTestFinished(() => Promise.all([second.close(), consumer.disconnect()]));
    await consumer.connect();
    await until("the topic", () => consumer.subscribe({ topic: "late", fromBeginning: true }).then(() => true), 60);
    const seen = new Map();
    await consumer.run({
      eachMessage: async ({ message }) => void seen.set(`${message.key}`, JSON.parse(message.value)),
    });
    await expect.poll(() => USERS.map((user) => seen.get(user)), { timeout: 60_000 }).toEqual(clicks);
  });

  test("served items are logged with their features, and feedback counts once, whichever way it comes", async () => {
    const address = [`127.0.0.1:${brokers[0].port}`];
    const kafka = kafkaClient(loginOf({ brokers: address }));
    await api("start", {
      name: "logged",
      scene: "logged",
      variants: [{ name: "a" }, { name: "b", combine: "-score" }],
    });
    const config = {
      scenes: { logged: { ...scenes.logged, samples: true } },
      kafka: { brokers: address, requests: "served", feedback: "feedback" },
    };
    const server = await serve({ ...site, port: 0, grpcPort: 0, config });
    const [producer, consumer] = [kafka.producer(), kafka.consumer({ groupId: "test", maxWaitTimeInMs: 50 })];
    onTestFinished(() => Promise.all([server.close(), producer.disconnect(), consumer.disconnect()]));
    const own = callers(server).client;
    const { request, variant, items } = await own.recommend({
      scene: "logged",
      user: "u3",
      top: 3,
      context: { device: "d1" },
    });
    const clicks = items.map(({ id }) => ({
      request,
      user: "u3",
      item: id,
      event: "click",
      value: 1,
      time: "2026-01-05T10:00:00Z",
    }));
    await own.feedback(clicks[0]);
    const values = [
      JSON.stringify(clicks[1]),
      "{",
      null,
      '{"user":"u3"}',
      JSON.stringify({ ...clicks[1], app: "phone" }),
    ];
    await producer.connect();
    await until(
      "the topic",
      () => producer.send({ topic: "feedback", messages: values.map((value) => ({ key: "u3", value })) }),
      60,
    );

    const seen = { served: [], feedback: [] };
    await consumer.connect();
    await until("both topics", () =>
      consumer.subscribe({ topics: Object.keys(seen), fromBeginning: true }).then(() => true),
    );
    await consumer.run({
      eachMessage: async ({ topic, message }) => void seen[topic].push([String(message.key), String(message.value)]),
    });
    const read = async () =>
      (await server.metrics.getSingleMetric("graphkin_feedback_messages_total").get()).values
        .map(({ labels, value }) => `${labels.outcome} ${value}`)
        .sort();
    const patience = { timeout: 60_000 };
    await expect.poll(read, patience).toEqual(["accepted 3", "deleted 1", "malformed 2"]);
    await expect.poll(() => counted("logged"), patience).toEqual([1, 1, 2]);
    const keptEvents = async () => {
      for await (const [list] of readServedLists(site.store)) return list.events.map(({ item }) => item);
    };
    await expect.poll(keptEvents, patience).toEqual([items[0].id, items[1].id]);
    await expect.poll(() => [seen.served.length, seen.feedback.length], patience).toEqual([3, 6]);
    const { age } = readCsv(join(site.directory, "users.csv"))[3];
    const sample = {
      request,
      user: "u3",
      scene: "logged",
      variant,
      device: "d1",
      "user.age": Number(age),
      time: expect.stringMatching(/Z$/),
    };
    expect(seen.served.map(([key, text]) => [key, JSON.parse(text)])).toEqual(
      items.map(({ id }, at) => ["u3", { ...sample, item: id, position: at + 1 }]),
    );
    expect(
      seen.feedback
        .filter(([, text]) => text.includes(`"${items[0].id}"`))
        .map(([key, text]) => [key, JSON.parse(text)]),
    ).toEqual([["u3", clicks[0]]]);
  });
});
