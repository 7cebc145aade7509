import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { answersOf, differences, freshAnswers, openAnswerer, requestsOf } from "../../bench/live/soak-answers.js";
import { Churn, loadShop, NODE_SCORERS, trainShop } from "../../bench/live/soak-site.js";
import { hasRedis, startRedis, urlOf } from "../../bench/services/redis.js";
import { Random } from "../../core/random.js";
import { openLiveGraph } from "../../graph-store/graph.js";
import { maintainStore } from "../../graph-store/maintenance/maintain.js";
import { META_TABLE } from "../../graph-store/tables.js";
import { applyUpdates, copyStore } from "../../index.js";
import { folder } from "../fixtures.js";
import { serving } from "../services.js";

const SHAPE = { users: 100, items: 24, ttl: 600, keep: 210 };
const START = Date.UTC(2026, 5, 1);
const directory = folder();
const [trained, reloaded, models] = ["trained", "reloaded", "models"].map((name) => join(directory, name));
const redis = serving("redis", hasRedis(), startRedis);
let copies = 0;

beforeAll(async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: START });
  await loadShop(directory, trained, SHAPE, START);
  await trainShop(directory, trained, models, SHAPE);
  await loadShop(folder(), reloaded, SHAPE, START, 7);
});
afterAll(() => vi.useRealTimers());

class StoreFailure extends Error {}

/** Lets a test step in after any one of a graph's reads. */
function interceptReads({ records }) {
  const plan = { left: -1, act: undefined };
  const wrap = (holder, name) => {
    const read = holder[name]?.bind(holder);
    if (!read) return;
    holder[name] = async (...args) => {
      const value = await read(...args);
      const isOfRefresh = typeof args[0] !== "string" || holder !== records || args[0] === META_TABLE;
      if (plan.left-- === 0) await plan.act(isOfRefresh);
      return value;
    };
  };
  for (const name of ["get", "range", "draw", "tallies"]) wrap(records, name);
  wrap(records.log, "read");
  return plan;
}

/** Models on a live graph, and the things that can happen to them. */
async function withLiveShop({ store, seed, ...options }, work) {
  vi.setSystemTime(START);
  const churn = new Churn(SHAPE, new Random(seed, "churn"), 0.05);
  const graph = await openLiveGraph(store);
  const live = await openAnswerer(graph, { models, ...options });
  const plan = interceptReads(graph);
  const questions = () => ({
    users: [...new Set([...churn.users.passing.slice(-4), "u0", "u6", "u9", "u13", churn.users.any()])],
    items: [...churn.items.passing.slice(-4), "i0", "i6", churn.items.any()],
    time: Date.now(),
  });
  const change = async (size, seconds) => {
    vi.setSystemTime(Date.now() + 1000 * seconds + 1);
    if (size > 0) await applyUpdates(churn.batch(size, Date.now()), { store });
  };
  /** Asks everything, and does `act` after so many reads. */
  const disturb = async (left, act) => {
    Object.assign(plan, { left, act });
    const results = await Promise.allSettled([...requestsOf(live, questions()).values()].map((ask) => ask()));
    plan.left = -1;
    for (const { status, reason } of results)
      if (status === "rejected" && !(reason instanceof StoreFailure)) throw reason;
  };
  const compare = async () => {
    const asked = questions();
    const served = await answersOf(live, asked);
    const fresh = await freshAnswers(store, models, asked);
    expect(differences(served, fresh).slice(0, 2)).toEqual([]);
    // A network's answers are the same to the last bit, though only the live graph's come through caches of inner rows.
    for (const name in fresh)
      if (NODE_SCORERS.includes(name) || name.includes('"gnn"')) expect(served[name], name).toEqual(fresh[name]);
    return served;
  };
  try {
    await work({ graph, live, change, disturb, compare });
  } finally {
    await live.close();
    await graph.close();
  }
}

async function copyOf(source, kind) {
  const store = kind === "redis" ? `${urlOf(redis[0])}?prefix=shop${copies++}` : join(folder(), "store");
  await copyStore(source, store);
  return store;
}

test("when edges expire with no write, served answers change as a fresh process's do", async () => {
  await withLiveShop({ store: trained, seed: 0 }, async ({ change, compare }) => {
    const before = await compare();
    // In steps, since a process that was idle for the whole retention starts afresh anyway.
    for (let step = 0; step < 3; step++) {
      await change(0, SHAPE.ttl / 4);
      await compare();
    }
    expect((await compare()).sage[0].score).not.toBeCloseTo(before.sage[0].score, 3);
  });
});

test("a model that preloads reads every node by itself, and still answers as a fresh process does", async () => {
  const store = await copyOf(trained, "embedded");
  await withLiveShop({ store, seed: 1, preloads: true }, async ({ graph, live, change, compare }) => {
    const reads = vi.spyOn(graph, "attributesOf");
    await live.score({ model: "tastes", ids: ["u0"] });
    const usersRead = () => new Set(reads.mock.calls.flatMap(([type, nodes]) => (type === "user" ? [...nodes] : [])));
    expect(usersRead().size).toBeLessThan(SHAPE.users / 2);
    await vi.waitFor(() => expect(usersRead().size).toBe(SHAPE.users), 60_000);
    await compare();
    await change(100, 200);
    await compare();
  });
});

const step = fc.record({
  size: fc.constantFrom(0, 1, 5, 30, 100),
  seconds: fc.constantFrom(0, 10, 60, 200),
  trouble: fc.constantFrom("none", "failure", "race"),
  afterReads: fc.nat(250),
  isMaintained: fc.boolean(),
});

test.each([
  ["embedded", 8],
  ["redis", 2],
])(
  "%s: under updates, expiry, failed reads and races, every answer equals a fresh process's",
  async (kind, numRuns) => {
    const run = fc.record({
      seed: fc.nat(),
      isReloaded: fc.boolean(),
      cacheBytes: fc.constantFrom(20_000, 2 ** 26),
      steps: fc.array(step, { minLength: 6, maxLength: 6 }),
    });
    const property = fc.asyncProperty(run, async ({ isReloaded, steps, ...settings }) => {
      vi.setSystemTime(START);
      const store = await copyOf(isReloaded ? reloaded : trained, kind);
      await withLiveShop({ store, ...settings }, async ({ graph, change, disturb, compare }) => {
        for (const { size, seconds, trouble, afterReads, isMaintained } of steps) {
          await change(size, seconds);
          if (isMaintained) await maintainStore(store);
          if (trouble === "failure") await disturb(afterReads, () => Promise.reject(new StoreFailure()));
          if (trouble === "race")
            await disturb(afterReads, async (isOfRefresh) => {
              await change(30, seconds);
              // Another request hears of the change while this read's result is on its way to a cache.
              if (!isOfRefresh) await graph.refresh();
            });
          await compare();
        }
      });
    });
    await fc.assert(property, { numRuns, endOnFailure: true });
  },
);
