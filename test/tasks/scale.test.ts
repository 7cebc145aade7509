import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { range } from "../../core/arrays.js";
import { largeArrayBytes } from "../../core/large-arrays.js";
import { writeSocialGraph } from "../../examples/social-graph.js";
import { GraphWriter } from "../../graph-store/updates/writer.js";
import { erasePeople, loadModel, runCampaigns, runJob, trainLookalike } from "../../index.js";
import { Registry } from "../../training/registry/registry.js";
import { csv, folder, opening, reading } from "../fixtures.js";

afterEach(() => vi.unstubAllEnvs());

test("the memory budget never changes a lookalike model or its scores", async () => {
  const directory = folder();
  await writeSocialGraph(directory, 900);
  const graph = await opening(join(directory, "graph.yaml"));
  const outcome = async (options) => {
    const model = await trainLookalike(graph, { seeds: join(directory, "seeds.csv"), ...options });
    const result = [await model.audience({ top: "all" }), model.evaluation, await model.score(["u1", "u2"])];
    const { inFiles } = largeArrayBytes();
    await model.close();
    return { result, inFiles };
  };
  for (const options of [{}, { model: "gat", rounds: 1, fanout: [3, 2], hidden: 8 }]) {
    vi.unstubAllEnvs();
    const { result } = await outcome(options);
    await fc.assert(
      fc.asyncProperty(fc.integer({ min: 300, max: 1500 }), async (kilobytes) => {
        vi.stubEnv("GRAPHKIN_MEMORY", `${kilobytes}KB`);
        const tight = await outcome(options);
        expect(tight.inFiles).toBeGreaterThan(0);
        expect(tight.result).toEqual(result);
      }),
      { seed: 1, numRuns: 2, endOnFailure: true },
    );
  }
});

test("jobs and versions share the nodes' places and ids, until an edge changes, and erasure reaches them", async () => {
  const count = 17_000;
  const idOf = (user) => `user-${String(user).padStart(60, "0")}`;
  const job = { task: "classify", labels: "labels.csv", rounds: 1, fanout: [2], hidden: 8 };
  const directory = folder({
    "graph.yaml": {
      nodes: { user: { features: {} } },
      edges: { friend: { from: "user", to: "user", undirected: true, file: "friends.csv" } },
    },
    "friends.csv": csv("src,dst", ...Array.from(range(0, count), (user) => [idOf(user), idOf((7 * user + 1) % count)])),
    "labels.csv": csv("id,label", ...Array.from(range(0, 40), (user) => [idOf(user), `k${user % 2}`])),
    "a.yaml": { ...job, name: "a" },
    "b.yaml": { ...job, name: "b", hidden: 16 },
  });
  const [store, models] = ["store", "models"].map((name) => join(directory, name));
  await opening(join(directory, "graph.yaml"), store);
  const computes = (name) =>
    reading(store, async (graph) => {
      const stages = new Set();
      const progress = { step: (stage) => stages.add(stage), notice() {} };
      await runJob(graph, join(directory, `${name}.yaml`), { models, progress, gate: false });
      return stages.has("Placing nodes in the graph");
    });
  const arrays = () =>
    readdirSync(join(models, "_shared"))
      .filter((name) => /^v\d/.test(name))
      .map((name) => join(models, "_shared", name, "bytes"));
  const load = (reference) => Registry.use(models, (registry) => registry.load(reference));
  const positionsOf = async (reference) => Buffer.from((await load(reference)).state.graph.inputs.positions);

  expect([await computes("a"), await computes("b")]).toEqual([true, false]);
  expect(arrays()).toHaveLength(2);
  expect(readFileSync(join(models, "b", "v1", "weights.safetensors")).length).toBeLessThan(20_000);

  const writer = await GraphWriter.open(store);
  await writer.write([{ op: "upsert", edge: "friend", src: idOf(1), dst: idOf(3), time: Date.now(), weight: 1 }]);
  await writer.close();
  expect(await computes("a")).toBe(true);
  expect((await positionsOf("a@2")).equals(await positionsOf("a@1"))).toBe(false);
  expect(arrays()).toHaveLength(3);

  const row = await reading(store, (graph) => graph.indexOf("user", idOf(500)));
  const place = (await positionsOf("a@1")).subarray(64 * row, 64 * (row + 1));
  const holders = (part) => arrays().filter((path) => readFileSync(path).includes(part));
  expect([holders(place).length, holders(idOf(500)).length]).toEqual([1, 1]);
  expect((await erasePeople([idOf(500)], { store, models })).left).toEqual([]);
  expect([holders(place), holders(idOf(500)), arrays().length]).toEqual([[], [], 3]);
  await reading(store, async (graph) => (await loadModel(graph, "b", { models })).close());

  await Registry.use(models, (registry) => registry.remove("a", true));
  expect(arrays()).toHaveLength(2);
  writeFileSync(arrays()[0], "damaged");
  await expect(load("b")).rejects.toThrow(/Version 1 of b is damaged: an array that it shares/);
});

test("campaigns get the same audiences on several threads, and one that reads another's waits for it", async () => {
  const campaigns = Array.from(range(0, 12), (at) => ({
    name: `c${at}`,
    seeds: at % 4 === 3 ? ["stranger"] : Array.from(range(0, 8), (each) => `u${7 * at + each}`),
    model: "ppr",
    top: 20,
  }));
  const chained = [
    { ...campaigns[0], name: "first" },
    { ...campaigns[0], exclude: "chain/first.csv" },
    ...campaigns.slice(1, 7),
  ];
  const directory = folder({ "many.yaml": campaigns, "chained.yaml": chained });
  await writeSocialGraph(directory, 200);
  const graph = await opening(join(directory, "graph.yaml"));
  const run = async (file, out, threads, step = () => {}) => {
    const notices = [];
    const options = {
      threads,
      models: join(directory, "models"),
      progress: { step, notice: (text) => notices.push(text) },
    };
    const result = await runCampaigns(graph, join(directory, file), { out: join(directory, out) }, options);
    const ends = result.campaigns.map(({ result: done, ...rest }) => ({
      ...rest,
      rows: done && readFileSync(done.audience, "utf8"),
    }));
    return { ends, notices: notices.sort() };
  };
  const alone = await run("many.yaml", "alone", 1);
  expect(alone.ends.filter(({ error }) => error).map(({ name }) => name)).toEqual(["c3", "c7", "c11"]);
  // This thread holds its first campaign until another has written one, however long that takes to start.
  const deadline = Date.now() + 240_000;
  const awaitOthers = () => {
    while (!existsSync(join(directory, "shared", "c5.csv")) && Date.now() < deadline)
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  };
  expect(await run("many.yaml", "shared", 2, awaitOthers)).toEqual(alone);
  expect(Date.now()).toBeLessThan(deadline);
  const { ends } = await run("chained.yaml", "chain", 2);
  expect([ends[1].error, ends[1].overlap.first]).toEqual([undefined, 0]);
});
