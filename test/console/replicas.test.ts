/** The console as it is deployed: two servers on one Redis store and registry, with Kafka and an outside ranker. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import * as grpc from "@grpc/grpc-js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { hasKafka } from "../../bench/services/kafka.js";
import { hasRedis } from "../../bench/services/redis.js";
import { until } from "../../bench/services/server.js";
import { serve } from "../../index.js";
import { kafkaClient } from "../../loaders/kafka/client.js";
import { loginOf } from "../../loaders/kafka/login.js";
import { openConsoleData } from "../../platform/queue/console-data.js";
import { eraseOutside } from "../../platform/upkeep/erase-outside.js";
import { loadContract } from "../../proto/contract.js";
import { CLI, csv, folder } from "../fixtures.js";
import { prepareRooms } from "../platform/experiments/site.js";
import { jobCalls } from "../platform/job-site.js";
import { servingKafka, storesOf } from "../services.js";
import { checkPage, openConsole } from "./browser.js";

const PATIENCE = { timeout: 60_000 };
const [newStore, brokers] = [storesOf("redis"), servingKafka()];
const ranker = { server: new grpc.Server(), mood: "works" };
const MOODS = {
  works: ({ items }, reply) => reply(null, { version: 1, scores: items.map((_, at) => at) }),
  fails: (_, reply) => reply({ code: grpc.status.INTERNAL, details: "out of order" }),
  refuses: (_, reply) => reply({ code: grpc.status.INVALID_ARGUMENT, details: "no such user" }),
  hangs: () => {},
};

/** The first server also ingests. The second has no scene `shop`, and soon gives up on the ranker. */
let [site, first, second, producer, child, server] = [];

beforeAll(async () => {
  if (!hasKafka() || !hasRedis()) return;
  const address = newStore();
  site = await prepareRooms({ store: address, models: address });
  const { Predict } = loadContract("graphkin.proto")["graphkin.Graphkin"];
  ranker.server.addService({ Predict }, { Predict: ({ request }, reply) => MOODS[ranker.mood](request, reply) });
  const port = await new Promise((resolve) =>
    ranker.server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
  );
  const kafka = { brokers: [`127.0.0.1:${brokers[0].port}`], requests: "served", feedback: "feedback" };
  const client = kafkaClient(loginOf(kafka));
  const admin = client.admin();
  await admin.connect();
  await admin.createTopics({ topics: ["served", "feedback", "updates"].map((topic) => ({ topic })) });
  await admin.disconnect();
  producer = client.producer();
  await producer.connect();
  const configOf = (timeout, ...scenes) => ({
    models: { own: { grpc: `127.0.0.1:${port}`, timeout } },
    scenes: Object.fromEntries(scenes.map((name) => [name, { recall: "rooms" }])),
  });
  const args = [
    "--port",
    "0",
    "--grpc-port",
    "0",
    "--config",
    "serve.yaml",
    "--json",
    "--ingest",
    "--topic",
    "updates",
    "--rate",
    "20",
  ];
  child = spawn(
    process.execPath,
    [CLI, "serve", ...args, "--brokers", kafka.brokers[0], "--store", address, "--models", address],
    {
      cwd: folder({ "serve.yaml": { ...configOf(60_000, "home", "shop"), kafka } }),
      stdio: ["ignore", "pipe", "ignore"],
    },
  );
  const started = once(createInterface({ input: child.stdout }), "line");
  server = await serve({ ...site, data: folder(), port: 0, grpcPort: 0, upkeep: false, config: configOf(200, "home") });
  [first, second] = [JSON.parse(await started).http, `http://127.0.0.1:${server.port}`].map((url) => ({
    url,
    ...jobCalls(url),
  }));
}, 180_000);

afterAll(async () => {
  child?.kill("SIGKILL");
  ranker.server.forceShutdown();
  await Promise.all([server?.close(), producer?.disconnect()]);
});

const send = (topic, messages) =>
  producer.send({ topic, messages: messages.map((each) => ({ value: JSON.stringify(each) })) });

test("the Graph page shows the ingest lag, and the other server finds what Kafka brought", async (context) => {
  await send("updates", [{ op: "upsert", node: "user", id: "newcomer" }]);
  await until("the new user", async () => (await second.post("graph/search", { id: "newcomer" })).nodes.length > 0, 60);
  const page = await openConsole(context, first.url, "graph");
  await expect.poll(() => page.innerText("main"), PATIENCE).toMatch(/Ingest lag\s+0\s+messages, at \d+ a second/);
  // At the server's rate, these take five minutes.
  await send("updates", new Array(6000).fill({ op: "upsert", node: "user", id: "newcomer" }));
  const lag = async () => Number(/Ingest lag\s+([\d,]+)/.exec(await page.innerText("main"))?.[1].replace(",", ""));
  await expect.poll(lag, PATIENCE).toBeGreaterThan(3000);
  const highest = await lag();
  expect(highest).toBeLessThanOrEqual(6000);
  await expect.poll(lag, PATIENCE).toBeLessThan(highest);
  await page.getByRole("link", { name: "Models" }).click();
  await page.getByRole("link", { name: "rooms" }).waitFor();
});

test("an outside ranker that is down keeps its variant from starting, and its later faults withhold the verdict", async (context) => {
  const page = await openConsole(context, first.url, "experiments/+");
  await page.getByLabel("Experiment's name").fill("outside");
  await page.getByRole("group", { name: "Variant 1" }).getByLabel("Ranker").selectOption("own");
  await page.getByLabel("Rates").fill("Click, like");
  ranker.mood = "fails";
  await page.getByRole("button", { name: "Start the experiment" }).click();
  await page
    .getByRole("alert")
    .getByText(/variant-1 cannot answer\. The service of the model own failed/)
    .waitFor();
  ranker.mood = "works";
  await page.getByRole("button", { name: "Start the experiment" }).click();
  await page.getByText("Too few users to judge").waitFor();

  const users = Array.from({ length: 24 }, (_, at) => `u${at}`);
  const replies = [];
  for (const user of users) replies.push(await first.post("recommend", { scene: "home", user, top: 2 }));
  const user = users[replies.findIndex(({ variant }) => variant === "variant-1")];
  const { request, items, degraded } = replies[users.indexOf(user)];
  expect(degraded).toBe(false);
  await second.post("experiments/list");
  const outcomes = [];
  for (const [mood, each] of Object.entries({ fails: first, hangs: second, refuses: first })) {
    ranker.mood = mood;
    const reply = await each.post("recommend", { scene: "home", user, top: 2 });
    outcomes.push([reply.status, reply.degraded]);
  }
  expect(outcomes).toEqual([
    [200, true],
    [200, true],
    [400, undefined],
  ]);
  const events = [
    [items[0].id, "like"],
    [items[0].id, "click"],
    ["not in the reply", "like"],
  ];
  await send(
    "feedback",
    events.map(([item, event]) => ({ request, user, item, event })),
  );

  const other = await openConsole(context, second.url, "experiments/outside");
  const served = replies.filter(({ variant }) => variant === "variant-1").length;
  const row = other.getByRole("table", { name: "Split" }).getByRole("row").last().getByRole("cell");
  await expect
    .poll(async () => (await row.allInnerTexts()).filter((text) => /^\d+$/.test(text)).map(Number), PATIENCE)
    .toEqual([served, served + 3, 1, 2, 2 * (served + 2)]);
  await other
    .getByRole("alert")
    .getByText(/^No verdict: .* of variant-1 failed or were degraded/)
    .waitFor();
  await other.getByText("1 event did not count, since the item was not in the reply").waitFor();
  await other.getByRole("table", { name: "Events that match no metric" }).getByText("click", { exact: true }).waitFor();
  await other.getByRole("heading", { name: '"Click" rate' }).waitFor();
  const { groups } = await second.post("experiments/show", { name: "outside" });
  expect(groups.all[1].variants[1].estimate.value).toBe(1 / (2 * (served + 2)));
  await checkPage(other, "experiments-faults");
});

test("an experiment whose scene a server lacks is not shown there as running", async (context) => {
  await first.post("experiments/start", { name: "orphan", scene: "shop", variants: [{ name: "a" }, { name: "b" }] });
  const page = await openConsole(context, second.url, "experiments");
  await page
    .getByRole("row", { name: /orphan Scene gone/ })
    .getByRole("link")
    .click();
  await page.getByText("This server has no scene shop any more").waitFor();
  expect((await first.post("experiments/show", { name: "orphan" })).scene_gone).toBe(false);
});

test("both servers have the same uploads and jobs, which outlast either, and erasure reaches them", async (context) => {
  const seeds = await first.upload(
    "seeds.csv",
    csv("id", ...Array.from({ length: 40 }, (_, at) => `u${3 * at}`)),
    "list",
  );
  const { id } = await second.run({ kind: "audience", settings: { seeds: seeds.id, model: "ppr" } });
  const idsFrom = async ({ post }) => (await post("audiences/download", { job: id, top: 5 })).text.match(/^u\d+/gm);
  const best = await idsFrom(first);
  expect([best.length, await idsFrom(second)]).toEqual([5, best]);
  await first.post("updates", { updates: ["u3", best[0]].map((user) => ({ op: "erase", node: "user", id: user })) });
  child.kill();
  await once(child, "exit");

  expect((await eraseOutside({ ...site, data: folder() })).left).toEqual([]);
  const data = await openConsoleData({ ...site, data: folder() });
  context.onTestFinished(() => data.close());
  const texts = [
    await data.uploads.use([seeds.id], ([{ path }]) => readFile(path, "utf8")),
    await data.records.results.use(String(id), (directory) => readFile(join(directory, "audience.csv"), "utf8")),
  ];
  const has = (user) => texts.map((text) => new RegExp(`^${user}\\b`, "m").test(text));
  expect([has("u3"), has(best[0]), has("u6")[0], has(best[1])[1]]).toEqual([
    [false, false],
    [false, false],
    true,
    true,
  ]);
  const page = await openConsole(context, second.url, "jobs");
  await page.getByRole("row", { name: /Succeeded .*seeds\.csv/ }).waitFor();
});
