import { beforeAll, describe, expect, test } from "vitest";
import { range } from "../../core/arrays.js";
import { relation } from "../../core/schema.js";
import { Adjacency } from "../../graph-store/adjacency.js";
import { numberHop } from "../../graph-store/hop.js";
import { ListPlaces } from "../../graph-store/list-places.js";
import { NeighborCache } from "../../graph-store/neighbor-cache.js";
import { NeighborSampler, STRATEGIES } from "../../graph-store/neighbor-sampler.js";
import { sampleSubgraph } from "../../graph-store/queries.js";
import { GraphView } from "../../sampling/graph-view.js";
import { layerHops } from "../../sampling/sample-spec.js";
import { sampleHops } from "../../sampling/sampler.js";
import { SamplerThread } from "../../sampling/sampler-thread.js";
import { csv, friendsGraph, graphOf, notInPlace } from "../fixtures.js";

const HUB = 70_000;
const weightOf = (item) => (item % 5 === 0 ? 0 : item % 5) * (item < HUB / 2 ? 1 : 3);
let graph;
let reads;

/** Nodes 0, 1 and 2 have 70,000, 5 and no edges. An item's index is its number, and so is its time in seconds. */
beforeAll(async () => {
  const rows = (node, count) =>
    Array.from(
      { length: count },
      (_, item) => `${node},${String(item).padStart(5, "0")},${weightOf(item)},${item}`,
    ).join("\n");
  graph = await graphOf(
    {
      nodes: { user: { file: "users.csv" }, item: {} },
      edges: { saw: { from: "user", to: "item", file: "saw.csv", weight: "w", time: "t", time_format: "seconds" } },
    },
    { "users.csv": csv("id", 0, 1, 2), "saw.csv": csv("src,dst,w,t", rows(0, HUB), rows(1, 5)) },
  );
});

function samplerOf(before) {
  reads = [];
  const counting = {
    get: (table, keys) => reads.push(keys.length) && graph.records.get(table, keys),
    range: (...all) => graph.records.range(...all),
  };
  const sampler = new NeighborSampler(new Adjacency(counting, relation(graph.schema, "saw")), 0);
  return { draw: (nodes, options) => sampler.draw(nodes, { before, ...options }) };
}

const draw = async (sampler, node, options) => [
  ...(await sampler.draw(Int32Array.of(node), { fanout: 10, key: 0, ...options })).values,
];

/** Checks counts against their expected shares, at the 0.1% level (Wilson and Hilferty's approximation). */
function expectShares(counts, shares) {
  const [total, whole] = [counts, shares].map((each) => each.reduce((a, b) => a + b));
  const cells = shares.flatMap((share, at) =>
    share > 0 ? [(counts[at] - (total * share) / whole) ** 2 / ((total * share) / whole)] : [],
  );
  const freedom = cells.length - 1;
  expect(counts.filter((_, at) => shares[at] === 0).every((count) => count === 0)).toBe(true);
  expect(cells.reduce((a, b) => a + b)).toBeLessThan(
    freedom * (1 - 2 / (9 * freedom) + 3.09 * Math.sqrt(2 / (9 * freedom))) ** 3,
  );
}

describe.each([undefined, 50_077])("at a hub with two levels, before %s", (before) => {
  test.each(["uniform", "weighted"])(
    "%s draws follow their distribution, and a zero-weight edge is never drawn by weight",
    async (strategy) => {
      const cellOf = (item) => 5 * Math.floor(item / 10_000) + (item % 5);
      const [counts, shares] = [new Array(35).fill(0), new Array(35).fill(0)];
      for (let item = 0; item < (before ?? HUB); item++)
        shares[cellOf(item)] += strategy === "uniform" ? 1 : weightOf(item);
      const sampler = samplerOf(before && 1000 * before);
      for (let key = 0; key < 1500; key++)
        for (const item of await draw(sampler, 0, { strategy, key })) counts[cellOf(item)]++;
      expectShares(counts, shares);
    },
  );
});

test.each(["uniform", "weighted"])(
  "a %s pair is drawn without replacement, with its exact probability",
  async (strategy) => {
    const weights = [0, 1, 2, 3, 4].map((item) => (strategy === "uniform" ? 1 : weightOf(item)));
    const total = weights.reduce((a, b) => a + b);
    const shares = weights.flatMap((first, a) =>
      weights.map((second, b) => (a === b ? 0 : (first / total) * (second / (total - first)))),
    );
    const counts = new Array(25).fill(0);
    const sampler = samplerOf();
    for (let key = 0; key < 8000; key++) {
      const [a, b] = await draw(sampler, 1, { strategy, key, fanout: 2 });
      counts[5 * a + b]++;
    }
    expectShares(counts, shares);
  },
);

describe.each(STRATEGIES)("%s", (strategy) => {
  test("before is strict", async () => {
    expect((await draw(samplerOf(4000), 1, { strategy })).filter((item) => item > 0).sort()).toEqual([1, 2, 3]);
    expect(Math.max(...(await draw(samplerOf(129_000), 0, { strategy, fanout: 500 })))).toBe(128);
  });

  test("a node with no neighbours gets none", async () => {
    expect(await draw(samplerOf(), 2, { strategy })).toEqual([]);
  });

  test("k edges cost one read for each level, and at most k blocks", async () => {
    await draw(samplerOf(), 0, { strategy });
    expect(reads).toHaveLength(3);
    expect(Math.max(...reads)).toBeLessThanOrEqual(10);
  });

  test("a filter that few pass still finds them all", async () => {
    const accept = async (items) => Uint8Array.from(items, (item) => Number(item % 20_000 === 1));
    const found = await draw(samplerOf(), 0, { strategy, accept, exclude: (_, item) => item === 20_001 });
    expect(found.sort((a, b) => a - b)).toEqual([1, 40_001, 60_001]);
  });
});

test("a filtered draw is uniform over those who pass", async () => {
  const counts = new Array(5).fill(0);
  const sampler = samplerOf();
  for (let key = 0; key < 3000; key++)
    counts[
      (await draw(sampler, 1, { strategy: "uniform", key, fanout: 3, exclude: (_, item) => item === 2 })).at(-1)
    ]++;
  expectShares(counts, [1, 1, 0, 1, 1]);
});

test("an excluded edge is hidden in both directions", async () => {
  const triangle = await friendsGraph([
    ["a", "b"],
    ["b", "c"],
    ["c", "a"],
  ]);
  const { hops } = await sampleSubgraph(triangle, "a", {
    fanout: [5, 5, 5],
    exclude: [{ edge: "friend", src: "b", dst: "a" }],
  });
  expect(hops.map(({ edges }) => edges.map(({ src, dst }) => src + dst).sort())).toEqual([
    ["ac"],
    ["ca", "cb"],
    ["ac", "bc"],
  ]);
});

test("a hop numbers its targets first, and then its other sources as they appear", () => {
  const hop = numberHop(Int32Array.of(7, 3), { offsets: Int32Array.of(0, 3, 5), values: Int32Array.of(9, 3, 0, 0, 7) });
  expect([[...hop.sources], [...hop.offsets], [...hop.indexes]]).toEqual([
    [7, 3, 9, 0],
    [0, 3, 5],
    [2, 1, 3, 3, 0],
  ]);
});

test("a small cache on a huge graph still keeps what it is asked for", async () => {
  const adjacency = notInPlace(graph).adjacency(relation(graph.schema, "^saw"));
  const size = { bytes: 100_000, nodes: 2e9, edges: 1e10, isLive: false };
  const cache = NeighborCache.within(size, adjacency, graph.changes);
  const items = Int32Array.of(0, 4, 69_999);
  await cache.open(items, 0);
  expect([...cache.degrees(items)]).toEqual([2, 2, 1]);
});

test("draws at the same moment read each list once", async () => {
  const keysRead = [];
  const counting = {
    get(table, keys) {
      if (keys.length > 0) keysRead.push(keys.length);
      return graph.records.get(table, keys);
    },
  };
  const adjacency = new Adjacency(counting, relation(graph.schema, "^saw"));
  const cache = NeighborCache.within({ bytes: 1e6, nodes: HUB, edges: HUB, isLive: true }, adjacency, graph.changes);
  const asked = [Int32Array.of(0, 4), Int32Array.of(4, 69_999), Int32Array.of(69_999, 0)];
  const opened = await Promise.all(asked.map((items) => cache.open(items, 0)));
  expect(opened.map(({ ends }) => [...ends])).toEqual([
    [2, 2],
    [2, 1],
    [1, 2],
  ]);
  expect(keysRead).toEqual([2, 1]);
});

test("the cache's table holds nodes of any number, until it is full", () => {
  const places = new ListPlaces(12 * 1024);
  const nodes = range(0, 1000).map((at) => at * 2_000_003);
  for (const [at, node] of nodes.entries()) places.set(node, at + 1, at);
  expect(nodes.map((node) => places.startOf(node))).toEqual(nodes.map((_, at) => (at < 716 ? at + 1 : 0)));
  expect([places.room, places.lengthOf(nodes[700])]).toEqual([0, 700]);
});

test("a draw is the same alone or in a batch, with any cache, and on a worker", async () => {
  const plan = { node: "user", edges: ["saw"], strategy: "uniform" };
  const spec = { seeds: range(0, 3), hops: layerHops([300, 4]), randomSeed: 5 };
  const plain = new GraphView(graph, plan);
  const expected = await sampleHops(plain, spec);
  for (const bytes of [2000, 2_300_000, 1e8]) {
    const view = new GraphView(notInPlace(graph), plan, bytes);
    expect([await sampleHops(view, spec), await sampleHops(view, spec)]).toEqual([expected, expected]);
  }
  const thread = new SamplerThread(plain, 1e7);
  const fetched = await Promise.all(Array.from({ length: 6 }, () => thread.sample(spec)));
  await thread.close();
  expect(fetched).toEqual(new Array(6).fill(expected));
  const batch = await plain.neighbors(Int32Array.of(1, 0), 4, 5, 0);
  expect((await plain.neighbors(Int32Array.of(0), 4, 5, 0)).values).toEqual(batch.values.subarray(4));
  expect((await plain.neighbors(Int32Array.of(0), 4, 5, 1)).values).not.toEqual(batch.values.subarray(4));
});
