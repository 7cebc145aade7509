import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { until } from "../../bench/services/server.js";
import { relation } from "../../core/schema.js";
import { summarizeDegrees } from "../../graph-store/degrees.js";
import { neighborPage, neighborsOf } from "../../graph-store/queries.js";
import { loadGraph } from "../../index.js";
import { ingestMetrics } from "../../loaders/updates/ingest-metrics.js";
import { emptySite, ODD_ID, saveVersions, shopSite, TOKENS } from "../console/shop.js";
import { CLI, friendsGraph } from "../fixtures.js";
import { storesOf } from "../services.js";
import { callers, servingSite } from "../serving/site.js";

/** A call that is missing here must refuse the read token. */
const READERS = `
  score link embed audience lookalike recall similar predict recommend sample neighbors server/status
  graph/overview graph/ingest graph/degrees graph/search graph/node graph/edges
  models/list models/versions models/show
  jobs/list jobs/get jobs/tasks jobs/cluster uploads/limits audiences/attributes audiences/download audiences/report
  audiences/screen suppression/status
  scenes/list scenes/names
  experiments/scenes experiments/list experiments/show features/attributes features/model debug/explain
`.split(/\s+/);

const as = (role) => ({ authorization: `Bearer ${TOKENS[role]}` });
let site;
let url;
let post;
const ask = async (name, request = {}) => (await post(name, request, as("admin"))).body;

beforeAll(async () => {
  site = await shopSite();
  await saveVersions(site, { ages: 3, spare: 2 });
  ({ url, post } = await servingSite(site, { tokens: TOKENS, data: site.data }));
});

test("a server starts with nothing, writes nothing, and follows each load", async () => {
  const empty = emptySite();
  const { post } = await servingSite(empty, { data: empty.data });
  const overview = async () => (await post("graph/overview", {})).body;
  expect(await overview()).toMatchObject({ schema: { nodes: [], edges: [] } });
  expect((await post("graph/node", { node: "user:u1" })).body.error.message).toMatch(/There is no graph/);
  expect((await post("models/list", {})).body).toEqual({ models: [] });
  expect(readdirSync(empty.directory)).toEqual([]);
  await loadGraph(join(site.directory, "graph.yaml"), empty);
  await until("the graph", async () => (await overview()).nodes.user === 61);
  await friendsGraph([["a", "b"]], {}, empty.store);
  await until("the next graph", async () => (await overview()).nodes.user === 2);
  await post("updates", { updates: [{ op: "upsert", edge: "friend", src: "b", dst: "c" }] });
  expect(await overview()).toMatchObject({ nodes: { user: 3 }, edges: { friend: 2 }, exact: false });
  await until("the update", async () => (await post("graph/ingest", {})).body.updated);
  expect((await post("graph/node", { node: "user:c" })).body.edges[0].neighbors).toEqual([{ id: "b", weight: 1 }]);
});

test("ingest's lag is the sum over its partitions", async () => {
  const [empty, ingest] = [emptySite(), ingestMetrics()];
  const { post } = await servingSite(empty, { gatherMetrics: () => ingest.registry.metrics() });
  expect((await post("graph/ingest", {})).body).toEqual({ rate: 0 });
  for (const partition of [0, 1]) ingest.lag.set({ topic: "updates", partition }, 600 + partition);
  expect((await post("graph/ingest", {})).body.lag).toBe(1201);
});

describe("on Redis", () => {
  const addressOf = storesOf("redis");

  test("the graph is explored, and a model is unloaded", async () => {
    const shared = { directory: site.directory, store: addressOf(), models: addressOf() };
    await loadGraph(join(site.directory, "graph.yaml"), shared);
    await saveVersions(shared, { ages: 2 });
    const { post, server } = await servingSite(shared);
    const page = { node: "item:hat", edge: "^buy", offset: 50 };
    expect((await post("graph/edges", page)).body).toEqual(await ask("graph/edges", page));
    expect((await post("graph/overview", {})).body.edges).toEqual({ friend: 61, buy: 61 });
    await post("models/unload", { name: "ages" });
    expect((await post("models/list", {})).body.models).toMatchObject([{ task: "classify", live: 2, unloaded: true }]);
    expect((await post("score", { model: "ages", ids: ["u1"] })).status).toBe(404);
    await server.close();
  });
});

describe("access", () => {
  test("every call needs a token, and all but those listed here need the admin's", async () => {
    const { paths } = await (await fetch(`${url}/docs/json`)).json();
    const open = [];
    for (const name of Object.keys(paths).map((path) => path.slice("/v1/".length))) {
      expect((await post(name, {})).status, name).toBe(401);
      expect((await post(name, {}, { ...as("admin"), origin: "http://127.0.0.1:1" })).status, name).toBe(403);
      if ((await post(name, { nonsense: 1 }, as("read"))).status !== 403) open.push(name);
    }
    expect(open.filter((name) => !READERS.includes(name))).toEqual([]);
    expect([site.data, join(site.store, "_console")].filter(existsSync)).toEqual([]);
  });

  test("the console's files are served under a strict policy, and nothing beside them is", async () => {
    const { headers } = await fetch(url);
    expect(headers.get("content-security-policy")).toMatch(
      /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
    );
    expect((await fetch(`${url}/docs`)).headers.get("x-frame-options")).toBe("DENY");
    for (const path of ["/../index.js", "/%2e%2e/index.js", "/..%2findex.js"]) {
      const [response] = await once(get(url, { path }), "response");
      expect(await json(response), path).toHaveProperty("error");
    }
  });
});

describe("the graph", () => {
  test("a node has its attributes and degrees, and never its keys", async () => {
    const node = await ask("graph/node", { node: "user:u5", limit: 1 });
    expect(node.attributes.map(({ name, value }) => [name, value])).toEqual([
      ["age", 25],
      ["city", "Lima"],
    ]);
    expect(node.edges.map(({ edge, to, degree, neighbors }) => [edge, to, degree, neighbors.length])).toEqual([
      ["friend", "user", 2, 1],
      ["buy", "item", 2, 1],
    ]);
    expect(JSON.stringify(node)).not.toContain("example.com");
  });

  test("a search looks in every type, and takes an id that has a colon", async () => {
    const find = async (id) => (await ask("graph/search", { id })).nodes.map(({ type }) => type);
    expect(await Promise.all(["u1", "item:u1", ODD_ID, "U1"].map(find))).toEqual([
      ["user", "item"],
      ["item"],
      ["user"],
      [],
    ]);
  });

  test("degrees fall in ranges that double", async () => {
    expect(await ask("graph/degrees", { edge: "friend" })).toMatchObject({
      nodes: 61,
      sampled: false,
      mean: 2,
      median: 2,
      bins: [
        { from: 0, to: 0, nodes: 0 },
        { from: 1, to: 1, nodes: 1 },
        { from: 2, to: 3, nodes: 60 },
      ],
      busiest: [{ id: "u0", degree: 3 }, {}, {}],
    });
  });

  test("any page of a hub's neighbours is that stretch of the whole list, and a sample reads only its size", async () => {
    const graph = await friendsGraph(
      Array.from({ length: 700 }, (_, at) => ["hub", `n${at}`, 1, 1.7e9 + at]),
      { weight: "weight", time: "time" },
    );
    const [step, hub] = [relation(graph.schema, "friend"), await graph.indexOf("user", "hub")];
    const all = (await neighborsOf(graph, "user:hub")).reverse();
    await fc.assert(
      fc.asyncProperty(fc.nat(800), fc.integer({ min: 1, max: 300 }), async (offset, limit) => {
        expect(await neighborPage(graph, step, hub, offset, limit)).toEqual({
          degree: 700,
          neighbors: all.slice(offset, offset + limit),
        });
      }),
      { numRuns: 30 },
    );
    expect(await summarizeDegrees(graph, step, 50)).toMatchObject({ nodes: 50, sampled: true, median: 1 });
  });
});

test("a model that waits for its graph says so, and is served once that is loaded", async () => {
  const { store } = emptySite();
  const { post } = await servingSite({ store, models: site.models });
  const state = async () => (await post("models/list", {})).body.models[0];
  expect((await state()).refusal).toMatch(/cannot be served. There is no graph/);
  await loadGraph(join(site.directory, "graph.yaml"), { store });
  await until("the model", async () => (await state()).serving === 3);
  expect(await state()).not.toHaveProperty("refusal");
});

describe("models", () => {
  const answering = async (model) => {
    const { version, error } = await ask("score", { model, ids: ["u1"] });
    return version ?? error.message;
  };

  test("a change is being served by the time that it is acknowledged", async () => {
    expect(await ask("models/promote", { model: "ages@1" })).toMatchObject({ live: 1, serving: 1 });
    expect(await answering("ages")).toBe(1);
    await ask("models/rollback", { name: "ages" });
    expect(await answering("ages")).toBe(3);
  });

  test("an unloaded model stays so through a promotion, for pinned versions too", async () => {
    expect(await answering("ages@1")).toBe(1);
    await ask("models/unload", { name: "ages" });
    expect(await ask("models/promote", { model: "ages@2" })).toEqual({
      name: "ages",
      live: 2,
      latest: 3,
      versions: 3,
      unloaded: true,
    });
    for (const model of ["ages", "ages@1"]) expect(await answering(model)).toMatch(/ages has been unloaded. Load it/);
    await ask("models/load", { name: "ages" });
    expect(await answering("ages")).toBe(2);
    expect((await ask("models/unload", { name: "age" })).error.message).toMatch(/Did you mean "ages"/);
    expect((await ask("models/unload", { name: "../store" })).error.code).toBe("bad-input");
  });

  test("a damaged version spoils only its own line, and a live one is deleted only by force", async () => {
    writeFileSync(join(site.models, "spare/v1/manifest.json"), "{");
    expect((await ask("models/versions", { name: "spare" })).versions).toMatchObject([
      { version: 2, task: "classify" },
      { version: 1, problem: expect.stringMatching(/damaged/) },
    ]);
    expect((await ask("models/delete", { model: "spare" })).error.message).toMatch(/is live/);
    expect(await ask("models/delete", { model: "spare", force: true })).toEqual({ removed: [1, 2] });
    expect(await answering("spare")).toMatch(/There is no model/);
  });

  test("an unload reaches every worker, and other servers", async (context) => {
    const child = spawn(process.execPath, [CLI, ..."serve --json --port 0 --grpc-port 0 --workers 2".split(" ")], {
      cwd: site.directory,
      stdio: ["ignore", "pipe", "inherit"],
      env: { ...process.env, GRAPHKIN_LOG: "error" },
    });
    context.onTestFinished(() => child.kill() && once(child, "exit").then(() => {}));
    const { http } = JSON.parse((await once(createInterface(child.stdout), "line"))[0]);
    const workers = callers({ port: new URL(http).port, grpcPort: 1 });
    // Connections that are open at once are dealt to the workers in turn.
    const allSay = async (status) => {
      const replies = await Promise.all(
        Array.from({ length: 8 }, () => workers.post("score", { model: "ages", ids: ["u1"] })),
      );
      return replies.every((reply) => reply.status === status);
    };
    expect(await allSay(200)).toBe(true);
    await workers.post("models/unload", { name: "ages" });
    await until("every worker", () => allSay(404));
    await until("the other server", async () => /unloaded/.test(await answering("ages")));
    await workers.post("models/load", { name: "ages" });
    expect(await allSay(200)).toBe(true);
  });
});
