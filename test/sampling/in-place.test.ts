/** Native draws from mapped pages, against the TypeScript ones that any other store gets. */
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { relation } from "../../core/schema.js";
import { Adjacency } from "../../graph-store/adjacency.js";
import { TABLE_OPTIONS } from "../../graph-store/embedded/generation.js";
import { NeighborSampler, STRATEGIES } from "../../graph-store/neighbor-sampler.js";
import { applyUpdates } from "../../loaders/updates/apply.js";
import { EVERY, edgeMask } from "../../sampling/edge-mask.js";
import { GraphView } from "../../sampling/graph-view.js";
import { sampleHops } from "../../sampling/sampler.js";
import { buildLsm } from "../../storage/lsm/builder.js";
import { Lsm } from "../../storage/lsm/lsm.js";
import { csv, folder, graphOf, notInPlace } from "../fixtures.js";

const USERS = 700;
const ITEMS = 34_000;
const DAY = 86_400_000;
const NOW = Date.now();
const store = join(folder(), "store");
const random = new Random("in place");
const skewed = (count) => Math.floor(count * random.uniform() ** 3);
const name = (index) => String(index).padStart(5, "0");
const someTime = () => NOW - DAY * random.below(40);
const someWeight = () => [0, 1, 1, 2, 0.37][random.below(5)];
let graph;

/** User 0 has seen every item, which takes two levels of pages. A quarter of what was seen has expired. */
beforeAll(async () => {
  const friends = new Set(Array.from({ length: 4000 }, () => [name(skewed(USERS)), name(skewed(USERS))].sort().join()));
  const seen = [
    ...Array.from({ length: ITEMS }, (_, item) => [0, item]),
    ...Array.from({ length: 5000 }, () => [1 + skewed(USERS - 1), skewed(300)]),
  ];
  graph = await graphOf(
    {
      nodes: { user: { file: "users.csv" }, item: {} },
      edges: {
        friend: { from: "user", to: "user", undirected: true, file: "friends.csv" },
        saw: {
          from: "user",
          to: "item",
          file: "saw.csv",
          weight: "w",
          time: "t",
          time_format: "milliseconds",
          duplicates: "last",
          ttl: "30d",
        },
      },
    },
    {
      "users.csv": csv("id", ...Array.from(range(0, USERS), name)),
      "friends.csv": csv("src,dst", ...friends),
      "saw.csv": csv("src,dst,w,t", seen.map((pair) => [...pair.map(name), someWeight(), someTime()]).join("\n")),
    },
    store,
  );
});

/** Some are about nodes that the open graph does not know. */
function update(count) {
  const one = () => {
    const edge = random.below(2) ? "friend" : "saw";
    const ends = { edge, src: name(skewed(USERS + 20)), dst: name(skewed(edge === "saw" ? ITEMS + 900 : USERS + 20)) };
    if (random.below(4) === 0) return { op: "delete", ...ends };
    return { op: "upsert", ...ends, ...(edge === "saw" && { weight: someWeight(), time: someTime() }) };
  };
  return applyUpdates(Array.from({ length: count }, one), { store });
}

const few = (count) => fc.oneof(fc.nat(3), fc.nat(count - 1));
const time = fc.nat(35).map((days) => NOW - days * DAY);
const maybe = (values) => fc.option(values, { nil: undefined, freq: 2 });
const mask = fc
  .tuple(fc.constantFrom("friend", "saw"), fc.array(fc.tuple(few(USERS), fc.nat(60)), { maxLength: 400, size: "max" }))
  .map(([edge, pairs]) =>
    edgeMask(
      edge,
      pairs.map(([src]) => src),
      pairs.map(([src, dst]) => (dst === 60 && src > 0 ? EVERY : dst)),
    ),
  );
const hop = fc.record({
  fanout: fc.constantFrom(1, 3, 10, 70),
  relation: maybe(fc.constantFrom("friend", "saw", "^saw")),
  strategy: fc.constantFrom(...STRATEGIES),
});
const cases = fc.record({
  edges: fc.constantFrom(["friend", "saw"], ["friend", "saw"], ["saw"], ["friend"]),
  seeds: fc.array(fc.tuple(few(USERS), time), { maxLength: 6 }),
  hops: fc.array(hop, { minLength: 1, maxLength: 2 }),
  times: fc.constantFrom("none", "one", "each", "shared"),
  hidden: fc.array(mask, { maxLength: 2 }),
  cut: fc.record({ before: maybe(time), hidden: maybe(fc.array(mask, { maxLength: 1 })) }),
  cacheBytes: fc.constantFrom(0, 0, 1e7),
  randomSeed: fc.nat(),
});

async function expectSameSamples({ edges, seeds, hops, times, hidden, cut, cacheBytes, randomSeed }) {
  const fitting = hops.map(({ fanout, relation, strategy }) => {
    const only = edges.includes(relation?.replace("^", "")) ? relation : undefined;
    const isTimed = (only ? [only] : edges).every((each) => each !== "friend");
    return { fanout, relation: only, strategy: strategy === "recent" && !isTimed ? "uniform" : strategy };
  });
  const each = Float64Array.from(seeds, ([, moment]) => moment);
  const spec = {
    seeds: Int32Array.from(seeds, ([node]) => node),
    hops: fitting,
    before: { none: undefined, one: NOW - 9 * DAY, each, shared: each }[times],
    sharedBefore: times === "shared" ? Math.min(NOW, ...each) : undefined,
    hidden,
    randomSeed,
  };
  const plan = { node: "user", edges, strategy: "uniform" };
  const sampleOf = (source) => sampleHops(new GraphView(source, plan, cacheBytes, NOW, cut), spec);
  expect(asText(await sampleOf(graph))).toBe(asText(await sampleOf(notInPlace(graph))));
}

const asText = (hops) =>
  hops
    .flatMap(({ sources, offsets, indexes, before, relations }) => [
      [sources, offsets, indexes, before].join(" | "),
      ...relations.map((each) => [each.name, each.offsets, each.indexes, each.weights, each.times].join(" | ")),
    ])
    .join("\n");

test.each([
  ["as loaded", async () => {}],
  ["under a log", () => update(400)],
  ["in two runs and a log", () => graph.records.lsm.settle().then(() => update(200))],
])("a sample is the same whether or not the store is read in place: %s", async (_, change) => {
  await change();
  await graph.refresh();
  expect(graph.records.inPlace).toBeDefined();
  await fc.assert(fc.asyncProperty(cases, expectSameSamples), { numRuns: 60 });
});

test("so is a batch that several threads share, a whole list, and what is noted of expiries", async () => {
  const step = relation(graph.schema, "saw");
  const [native, portable] = [graph, notInPlace(graph)].map(({ records }) => {
    const notes = [];
    const expiries = { note: (...all) => notes.push(all.join()) };
    return { notes, sampler: new NeighborSampler(new Adjacency(records, step, () => ITEMS, expiries), NOW) };
  });
  const nodes = range(0, USERS + 30);
  const draws = [
    { fanout: Number.POSITIVE_INFINITY, strategy: "uniform" },
    { fanout: 500, strategy: "uniform", before: NOW - DAY },
    { fanout: 5, strategy: "weighted", exclude: (_, item) => item % 3 > 0 },
  ];
  const listsOf = async ({ sampler }, draw) =>
    Object.values(await sampler.draw(nodes, { key: -5, ...draw })).join("\n");
  for (const draw of draws) expect(await listsOf(native, draw)).toBe(await listsOf(portable, draw));
  expect(await native.sampler.degrees(nodes, NOW - DAY)).toEqual(await portable.sampler.degrees(nodes, NOW - DAY));
  expect(native.notes.length).toBeGreaterThan(USERS);
  expect(native.notes.sort()).toEqual(portable.notes.sort());
});

/** The table of `saw` alone, in files so small that a node lies across many. */
async function copyInSmallFiles() {
  const directory = folder();
  const entries = await graph.records.range("edges:saw", 0, USERS);
  await buildLsm(directory, { ...TABLE_OPTIONS, fileBytes: 30_000 }, (append) => append("edges:saw", entries));
  return directory;
}

async function drawFrom(records, strategy) {
  const sampler = new NeighborSampler(new Adjacency(records, relation(graph.schema, "saw")), NOW);
  return (await sampler.draw(range(0, USERS), { fanout: 300, strategy, key: 1 })).values.join();
}

test("a node may lie across files", async () => {
  const lsm = new Lsm(await copyInSmallFiles(), TABLE_OPTIONS);
  for (const strategy of STRATEGIES)
    expect(await drawFrom(lsm, strategy)).toBe(await drawFrom(notInPlace(graph).records, strategy));
  await lsm.close();
});

test("a damaged file is an error that names the remedy", async () => {
  const directory = await copyInSmallFiles();
  for (const file of readdirSync(directory).filter((each) => each.endsWith(".run"))) {
    const bytes = readFileSync(join(directory, file));
    writeFileSync(join(directory, file), bytes.fill(255, 0, bytes.length >> 1));
  }
  const lsm = new Lsm(directory, TABLE_OPTIONS);
  await expect(drawFrom(lsm, "uniform")).rejects.toThrow("graphkin check --repair");
  await lsm.close();
});
