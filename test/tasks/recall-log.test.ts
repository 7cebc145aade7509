/** A log that is longer than its parts and its sample, and than memory. */
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { deserialize } from "node:v8";
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { range, sum } from "../../core/arrays.js";
import { largeArrayBytes } from "../../core/large-arrays.js";
import { silent } from "../../core/progress.js";
import { Random } from "../../core/random.js";
import { neighborCounts } from "../../tasks/recall/counts/pair-counting.js";
import { LOG_SIZES } from "../../tasks/recall/event-log.js";
import { degreeOf, eventsOf } from "../../tasks/recall/events.js";
import { trainRecall } from "../../tasks/recall/train.js";
import { digest } from "../../training/checkpoint.js";
import { csv, folder, graphOf, largestGap, needs } from "../fixtures.js";
import { countAll, withLog } from "./recall-counts.js";

const USERS = 7000;
const ITEMS = 120;
const USUAL = { ...LOG_SIZES };
const SHORT = { range: 3000, sample: 8000 };
const MPIRUN = "--allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 -n".split(" ");
const hasMpi = ["mpirun", "mpicxx"].every((program) => spawnSync(program, ["--version"]).status === 0);
const store = join(folder(), "store");

let graph;
beforeAll(async () => {
  const random = new Random("log");
  // Each user goes through the items in their order, and some come back to one.
  const walk = (user, steps) => {
    const first = random.below(ITEMS);
    const start = 1.7e9 + random.below(1e6);
    return Array.from(range(0, steps), (step) => [
      `u${user}`,
      `i${(first + (step % 5)) % ITEMS}`,
      start + 9000 * step,
      1 + random.below(3),
    ]);
  };
  const table = (steps) => csv("src,dst,at,weight", ...[...range(0, USERS)].flatMap((user) => walk(user, steps(user))));
  const edge = (name) => ({ from: "user", to: "item", file: `${name}.csv`, time: "at" });
  graph = await graphOf(
    { nodes: { user: {}, item: {} }, edges: { buy: { ...edge("buy"), weight: "weight" }, view: edge("view") } },
    { "buy.csv": table((user) => 2 + (user % 5)), "view.csv": table((user) => user % 2) },
    store,
  );
});

afterEach(() => {
  Object.assign(LOG_SIZES, USUAL);
  vi.unstubAllEnvs();
});

function expectSameCounts(found, expected) {
  for (const name of ["sample", "survey", "arrivals"]) expect(digest(found[name])).toBe(digest(expected[name]));
  expect(found.counts.stored).toEqual(expected.counts.stored);
  for (const name of ["degrees", "ages", "breadth"])
    expect(largestGap(found.counts[name], expected.counts[name])).toBeLessThan(1e-3);
  expect(largestGap(found.counts.trending.counts, expected.counts.trending.counts)).toBeLessThan(1e-3);
  for (const name of ["cooccurrence", "transitions"]) {
    expect(found[name].offsets).toEqual(expected[name].offsets);
    expect(largestGap(found[name].values, expected[name].values)).toBeLessThan(1e-5);
  }
}

test("a log in several parts has the events, counts and pairs of one in a single part", async () => {
  const whole = await withLog(graph, USUAL, countAll);
  const parted = await withLog(graph, { range: SHORT.range }, countAll);
  expect([whole.readHere.length, parted.readHere.length]).toEqual([1, 4]);
  expectSameCounts(parted, whole);
});

test("workers each hold some ranges of users, and end with the counts and pairs of one process", async (context) => {
  needs(context, hasMpi, "Open MPI");
  const out = join(folder(), "counts");
  const program = fileURLToPath(new URL("recall-counts.js", import.meta.url));
  const words = [...MPIRUN, 3, process.execPath, program, store, JSON.stringify(SHORT), out];
  const { status, stderr } = spawnSync("mpirun", words, { encoding: "utf8", timeout: 170_000 });
  expect(status, stderr).toBe(0);
  const last = deserialize(readFileSync(out));
  expect(last.readHere).toEqual([4096]);
  expectSameCounts(last, await withLog(graph, SHORT, countAll));
});

test("a sample has every event of about its share of the users, and of those that are asked for", async () => {
  const all = await withLog(graph, USUAL, (log) => log.sample());
  const asked = [3, 4, 5, 6999];
  const sample = await withLog(graph, SHORT, (log) => log.sample(asked));
  const users = range(0, USERS).filter((user) => degreeOf(sample, user) > 0);
  expect(sample.items.length / SHORT.sample).toBeCloseTo(1, 1);
  expect(sample.share).toBe(sample.items.length / all.items.length);
  expect([...users]).toEqual(expect.arrayContaining(asked));
  const eventsIn = (log) => digest(Array.from(users, (user) => eventsOf(log, user)));
  expect(eventsIn(sample)).toBe(eventsIn(all));
});

test("a long log is counted whole, and gives the same model however little memory there is", async () => {
  Object.assign(LOG_SIZES, SHORT);
  const train = async () => {
    let spilled = 0;
    const step = () => {
      spilled = Math.max(spilled, largeArrayBytes().inFiles);
    };
    const job = { target: "buy", edges: [], hidden: 8, rounds: 1, batch: 1024, progress: { ...silent, step } };
    const model = await trainRecall(graph, job);
    const [next] = await model.recommend([""], { items: ["i7", "i8"], top: 1 }).finally(() => model.close());
    return { spilled, next, state: model.state, evaluation: model.evaluation };
  };
  const roomy = await train();
  expect(roomy.spilled).toBe(0);
  expect(roomy.next[0].id).toBe("i9");
  expect(roomy.evaluation.interactions).toBe(4 * USERS);
  // A fifth of the users have one item twice.
  expect(sum(roomy.state.counts.degrees)).toBe(4 * USERS - USERS / 5);
  vi.stubEnv("GRAPHKIN_MEMORY", "64KB");
  const cramped = await train();
  expect(cramped.spilled).toBeGreaterThan(12 * 4 * USERS);
  expect(digest(cramped.state)).toBe(digest(roomy.state));
}, 120_000);

test("where a table has no room for every item's most neighbours, the items with more events keep more", () => {
  const events = Float64Array.from(range(0, 1000), (item) => Math.floor(10_000 / (1 + item)) * Number(item < 990));
  const limits = { most: 200, least: 20, entries: 1e6, share: 0 };
  expect(new Set(neighborCounts(events, limits))).toEqual(new Set([200, 0]));
  const counts = neighborCounts(events, { ...limits, entries: 30_000 });
  expect([counts[0], counts[989], counts[990]]).toEqual([200, 20, 0]);
  expect([...counts]).toEqual([...counts].sort((a, b) => b - a));
  expect(sum(counts) / 30_000).toBeGreaterThan(0.9);
  expect(sum(counts)).toBeLessThanOrEqual(30_000);
  // However long the log, a table stays within what its offsets can count.
  expect(neighborCounts(events, { ...limits, share: 100 }, 30_000)).toEqual(counts);
});
