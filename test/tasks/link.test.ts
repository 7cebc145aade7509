import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { mean, range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { relation } from "../../core/schema.js";
import { writeSocialGraph } from "../../examples/social-graph.js";
import { TrainingDataset } from "../../gnn/training-dataset.js";
import { neighborsOf, predictTable, runJob, suggestLinks, trainLinkModel } from "../../index.js";
import { measure } from "../../tasks/link/evaluation.js";
import { splitEdges } from "../../tasks/link/split.js";
import { topologyOf } from "../../tasks/link/topology.js";
import { cli, csv, folder, friendsGraph, graphOf, largestGap, opening, readCsv } from "../fixtures.js";
import { servingSite } from "../serving/site.js";

const SMALL = { fanout: [6, 4], hidden: 16, rounds: 4 };
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const random = new Random("links");
/** Edges that nothing can predict, unless it sees them. */
const NOISE = times(3000, () => [random.below(600), random.below(600)]);

test("AUC and MRR share ties evenly", () => {
  const scores = Float32Array.of(2, 1, 3, 1, 1, 0);
  expect(measure(scores, { starts: Int32Array.of(0, 3, 6) })).toEqual({ auc: (3 + 2) / 8, mrr: (1 / 2 + 3 / 4) / 2 });
});

test("a pair's topology is that of the definitions", async () => {
  const graph = await friendsGraph(["ax", "ay", "bx", "by", "yz", "az"].map((pair) => [...pair]));
  const data = await TrainingDataset.fit(graph, {}, "none");
  const nodes = await graph.indexesOf("user", ["a", "b"]);
  const [pair] = await topologyOf(data, relation(graph.schema, "friend"), nodes, [[0, 1]]);
  await data.close();
  // Two steps from a end at b (5/18), z (1/9) and y (1/6); from b, at a (5/12) and z (1/6).
  expect(pair).toEqual({
    commonNeighbors: 2,
    adamicAdar: expect.closeTo(1 / Math.log(2) + 1 / Math.log(3)),
    resourceAllocation: expect.closeTo(1 / 2 + 1 / 3),
    targetDegrees: [3, 2],
    recentDegrees: [0, 0],
    degrees: [3, 2],
    threeSteps: [expect.closeTo(1 / 6), expect.closeTo(1 / 6)],
    fourSteps: expect.closeTo(Math.sqrt(1 / 54)),
    joined: [],
  });
});

test.each([
  ["undirected", NOISE, {}, "random"],
  ["listed both ways", [...NOISE, ...NOISE.map(([a, b]) => [b, a])], { undirected: false }, "random"],
  ["timed, with repeats", [...NOISE, ...NOISE].map((pair, at) => [...pair, 1, 1.7e9 + at]), { time: "time" }, "time"],
  ["all of one time", NOISE.map((pair) => [...pair, 1, 1.7e9]), { time: "time" }, "random"],
])("random edges cannot be predicted, so none leaks: %s", async (_, pairs, options, by) => {
  const graph = await friendsGraph(pairs, options);
  const model = await trainLinkModel(graph, { target: "friend", ...SMALL, rounds: 2 });
  await model.close();
  expect(model.evaluation).toMatchObject({ split: by, heldBack: { beatsBaselines: false } });
  expect(Math.abs(model.evaluation.heldBack.auc - 0.5)).toBeLessThan(0.1);

  const split = await splitEdges(graph, relation(graph.schema, "friend"), Date.now(), 0);
  const hasAny = async ({ sources, destinations }, cut, hidden = undefined) => {
    const view = model.data.view.withCut(cut);
    for (const [starts, ends] of [
      [sources, destinations],
      [destinations, sources],
    ])
      for (const { lists } of await view.draw(starts, { fanout: 1000 }, { randomSeed: 0, hidden }))
        if (ends.some((end, row) => lists.values.subarray(lists.offsets[row], lists.offsets[row + 1]).includes(end)))
          return true;
    return false;
  };
  const { train, validation, test } = split;
  const batch = by === "random" ? split.hide(train.edges) : undefined;
  expect([
    await hasAny(test.edges, {}),
    await hasAny(test.edges, test.cut),
    await hasAny(test.edges, validation.cut),
    await hasAny(validation.edges, validation.cut),
    await hasAny(validation.edges, train.cut),
    await hasAny(train.edges, train.cut, batch),
  ]).toEqual([true, false, false, false, false, false]);
});

describe("on a graph of circles", () => {
  const directory = folder({ "job.yaml": { task: "link", name: "friends", target: "friend", ...SMALL } });
  const site = { store: join(directory, ".graphkin/store"), models: join(directory, ".graphkin/models") };
  const [input, out] = ["pairs.csv", "out.csv"].map((name) => join(directory, name));
  let [graph, trained] = [];
  beforeAll(async () => {
    graph = await opening((await writeSocialGraph(directory, 1200)).graph, site.store);
    trained = await runJob(graph, join(directory, "job.yaml"), site);
  });

  test("it beats the heuristics, and says so", () => {
    const { auc, adamicAdar, beatsBaselines } = trained.metrics.heldBack;
    expect([auc > adamicAdar.auc + 0.1, beatsBaselines]).toEqual([true, true]);
    expect(trained.verdict).toMatch(/AUC is .* and MRR .* beats common neighbours .* Adamic-Adar/);
  });

  test("a table and a server agree, both ways round, and a new edge counts at once", async () => {
    const pairs = times(1500, (at) => ({ src: `u${at % 1200}`, dst: `u${(7 * at + 12) % 1200}` }));
    writeFileSync(input, csv("note;DST;src", ...pairs.map(({ src, dst }) => `x;${dst};${src}`), "x;nobody;u1"));
    expect(await predictTable(graph, "friends", { input, out }, site)).toMatchObject({ rows: 1501, unknown: 1 });
    const scores = readCsv(out).map(({ score }) => score && Number(score));
    expect(scores.pop()).toBe("");
    const { client, post } = await servingSite(site, { data: join(directory, "data"), upkeep: false });
    const some = pairs.slice(-5);
    const replies = [
      await client.link({ model: "friends", pairs: some }),
      (await post("link", { model: "friends", pairs: some.map(({ src, dst }) => ({ src: dst, dst: src })) })).body,
    ];
    for (const reply of replies)
      expect(
        largestGap(
          reply.scores.map(({ score }) => score),
          scores.slice(-5),
        ),
      ).toBeLessThan(1e-5);

    const ask = async (dst) => (await client.link({ model: "friends", pairs: [{ src: "newcomer", dst }] })).scores[0];
    expect(await ask("u0")).toMatchObject({ unknown: true });
    await client.updates({
      updates: times(6, (at) => ({ op: "upsert", edge: "friend", src: "newcomer", dst: `u${12 + 12 * at}` })),
    });
    expect((await ask("u0")).score).toBeGreaterThan(2 * (await ask("u5")).score);
  });

  test("suggest gives users of the same circle who are not yet friends", async () => {
    const found = JSON.parse(cli(directory, ["suggest", "user:u25", "--model", "friends", "--top", "20"]).stdout);
    const friends = (await neighborsOf(graph, "user:u25")).map(({ id }) => id);
    expect(found.filter(({ id }) => id === "u25" || friends.includes(id))).toEqual([]);
    expect(found.filter(({ id }) => id.slice(1) % 12 === 1).length).toBeGreaterThan(12);
    await expect(suggestLinks(graph, "friends", "user:nobody", site)).rejects.toThrow(/nobody/);
  });

  test.each([
    [csv("u1", "u2"), /has one column/],
    [csv("src,to", "u1,u2"), /no column "dst"/],
    [csv("src,dst", "u1,"), /row 2: the id in column "dst" is empty/],
  ])("a bad table of pairs is refused: %#", async (text, message) => {
    writeFileSync(input, text);
    await expect(predictTable(graph, "friends", { input, out }, site)).rejects.toThrow(message);
  });
});

test("between two types, it learns that another edge comes before the target", async () => {
  const views = times(3000, () => [random.below(300), random.below(200)]);
  const edge = (file) => ({ from: "user", to: "item", file });
  const graph = await graphOf(
    { nodes: { item: {}, user: {} }, edges: { view: edge("views.csv"), buy: edge("buys.csv") } },
    { "views.csv": csv("src,dst", ...views), "buys.csv": csv("src,dst", ...views.slice(0, 1500)) },
  );
  const model = await trainLinkModel(graph, { target: "buy", ...SMALL, rounds: 2 });
  expect(model.evaluation.heldBack.auc).toBeGreaterThan(0.95);
  const vectors = await model.embedder.embed("item", range(0, 2));
  expect(Math.hypot(...vectors.row(1))).toBeCloseTo(1);
  await model.close();
});

test("where most edges come from newcomers, it beats popularity by what is in fashion, and a node gains nothing by having no edge", async () => {
  const draws = new Random("fashion");
  const itemAt = (at) => (at % 2 ? draws.below(200) : draws.below(20) + (at < 2400 ? 0 : 20));
  const buys = times(4000, (at) => [Math.floor(at / 10), itemAt(at), 1.7e9 + at]);
  const graph = await graphOf(
    {
      nodes: { item: {}, user: { file: "users.csv" } },
      edges: { buy: { from: "user", to: "item", file: "buys.csv", time: "time" } },
    },
    { "buys.csv": csv("src,dst,time", ...buys), "users.csv": csv("id", ...times(401, (at) => [at])) },
  );
  const model = await trainLinkModel(graph, { target: "buy", ...SMALL, rounds: 2 });
  const { heldBack } = model.evaluation;
  expect(heldBack.beatsBaselines).toBe(true);
  expect(heldBack.auc).toBeGreaterThan(heldBack.popularity.auc);
  const meanFor = async (src, first) => mean(await model.score(times(20, (at) => ({ src, dst: String(first + at) }))));
  // The user 400 has no edge, the items from 0 have the most, and those from 20 the most of late.
  expect(await meanFor("400", 20)).toBeGreaterThan((await meanFor("400", 0)) + 0.2);
  expect(await meanFor("400", 100)).toBeLessThan(0.5);
  await model.close();
});

test.each([
  [{ target: "frend" }, /Did you mean "friend"/],
  [{ target: "friend" }, /1 pairs have a friend edge, and link prediction needs 100/],
])("a job that cannot work is refused: %#", async (settings, message) => {
  await expect(trainLinkModel(await friendsGraph([["a", "b"]]), settings)).rejects.toThrow(message);
});
