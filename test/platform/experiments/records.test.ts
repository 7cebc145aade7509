import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { sum } from "../../../core/arrays.js";
import { DAY } from "../../../core/time.js";
import { assign, signRequest } from "../../../platform/experiments/assignment.js";
import { definitionShape } from "../../../platform/experiments/definition.js";
import { Experiments } from "../../../platform/experiments/experiments.js";
import { haveHistory } from "../../../platform/experiments/history.js";
import { MAX_UNMATCHED_NAMES, MAX_WAITING } from "../../../platform/experiments/recorder.js";
import { MAX_MARKS, MAX_REPLIES } from "../../../platform/experiments/user-record.js";
import { csv, graphOf } from "../../fixtures.js";
import { storesOf } from "../../services.js";

const START = Date.UTC(2026, 0, 5);
const definitionOf = (name) => ({
  ...definitionShape.parse({ name, scene: name, variants: [{ name: "a" }, { name: "b" }] }),
  history: "visit",
});
const isReturning = (user) => Number(user.slice(1)) % 2 === 1;

async function opened(store, onDropped = undefined) {
  const experiments = await Experiments.open(
    store,
    async (_, arrivals) => arrivals.map(({ user }) => isReturning(user)),
    onDropped,
  );
  onTestFinished(() => experiments.close());
  return experiments;
}

const itemsOf = (length) => Array.from({ length }, (_, at) => `r${at}`);
const expose = (experiments, scene, user, items = 10, time = START) =>
  experiments.expose(experiments.place(scene, user), user, "id", itemsOf(items), time);

/** Over both variants: users, impressions, clicks and seconds. */
function totalsOf({ split, groups }) {
  const [rate, watch] = groups.all.map(({ variants }) => variants.map(({ estimate }) => estimate?.value ?? 0));
  const over = (of) => Math.round(sum(split.variants.map(of)));
  return [
    over((v) => v.users),
    over((v) => v.impressions),
    over((v, at) => v.impressions * rate[at]),
    over((v, at) => v.users * watch[at]),
  ];
}

describe.each(["lmdb", "redis", "kvrocks"])("on %s", (kind) => {
  const newStore = storesOf(kind);

  test("in any order, with repeats and strays, from two servers at once, the figures are those of the plain log", async () => {
    const store = newStore();
    const servers = [await opened(store), await opened(store)];
    const visit = fc.record({
      user: fc.nat(7),
      day: fc.nat(4),
      items: fc.integer({ min: 1, max: 9 }),
      clicks: fc.nat(2),
      seconds: fc.nat(400),
    });
    const choices = fc.infiniteStream(fc.nat(1000));
    let round = 0;
    const check = async (visits, dice) => {
      const [name, roll] = [`e${round++}`, () => dice.next().value];
      await servers[0].start(definitionOf(name), { time: START });
      await servers[1].flush();
      const steps = visits.flatMap(({ user: number, day, items, clicks, seconds }, at) => {
        const [user, time] = [`u${number}`, START + day * DAY + at];
        const placement = servers[0].place(name, user);
        const request = signRequest(placement.experiment, user, "id", time);
        const events = [
          ...Array.from({ length: clicks }, (_, item) => ({ item: `r${item}`, event: "click", value: 1 })),
          { item: "r0", event: "watch", value: seconds / 8 },
          { item: "r0", event: "unmeasured", value: 1 },
          { item: "unlisted", event: "watch", value: 7 },
        ];
        return [
          (server) => server.expose(placement, user, "id", itemsOf(items), time),
          (server) => server.addFeedback({ request, user: "u99", item: "r0", event: "click", value: 1 }),
          ...[...events, ...events].map((event) => (server) => server.addFeedback({ request, user, ...event })),
        ];
      });
      for (const [, step] of steps.map((each) => [roll(), each]).sort((a, b) => a[0] - b[0])) {
        step(servers[roll() % 2]);
        if (roll() % 40 === 0) await Promise.all(servers.map((server) => server.flush()));
      }
      await Promise.all(servers.map((server) => server.flush()));
      const { groups, split, unmatched } = await servers[1].results(name, START + 4.5 * DAY);
      expect([sum(split.variants.map(({ unlisted }) => unlisted)), unmatched]).toEqual([
        sum(visits.map(({ items, clicks }) => 1 + Math.max(0, clicks - items))),
        [{ event: "unmeasured", users: new Set(visits.map(({ user }) => user)).size }],
      ]);
      for (const [group, isIn] of Object.entries({
        all: () => true,
        returning: isReturning,
        new: (user) => !isReturning(user),
      }))
        for (const [at, variant] of ["a", "b"].entries()) {
          const own = visits.filter(
            ({ user }) => isIn(`u${user}`) && servers[0].place(name, `u${user}`).variant.name === variant,
          );
          const days = [...new Set(own.map(({ user }) => user))].map((user) =>
            own.filter((each) => each.user === user).map(({ day }) => day),
          );
          const ripe = days.filter((each) => Math.min(...each) <= 2);
          const total = (key) => sum(own.map((each) => each[key]));
          const expected = [
            sum(own.map(({ clicks, items }) => Math.min(clicks, items))) / total("items"),
            total("seconds") / 8 / days.length,
            ripe.filter((each) => each.includes(Math.min(...each) + 1)).length / ripe.length,
          ];
          expect(groups[group].map(({ variants }) => variants[at].estimate?.value ?? Number.NaN)).toEqual(expected);
        }
    };
    await fc.assert(fc.asyncProperty(fc.array(visit, { minLength: 10, maxLength: 40 }), choices, check), {
      seed: 1,
      numRuns: 6,
    });
  });

  test("records outlive a server and hold no id; a stop deletes them and freezes the results", async () => {
    const store = newStore();
    const first = await Experiments.open(store, async () => [false]);
    await first.start(definitionOf("home"), { salt: "salt" });
    const request = expose(first, "home", "ada@example.com");
    await first.close();
    const [second, lagging] = [await opened(store), await opened(store)];
    second.addFeedback({ request, user: "ada@example.com", item: "r1", event: "click", value: 1 });
    expect(totalsOf(await second.results("home"))).toEqual([1, 10, 1, 0]);
    const { key } = assign(second.place("home", "").experiment, "ada@example.com");
    const [record] = await second.ledger.records("salt", [key]);
    expect([JSON.parse(record).requests, /ada|r1/.test(JSON.stringify({ ...JSON.parse(record), batches: 0 }))]).toEqual(
      [1, false],
    );
    const stopped = await second.stop("home");
    await lagging.ledger.write("salt", [{ key, after: record, changes: [["0:0/0", 1]] }]);
    expect([await second.ledger.records("salt", [key]), second.place("home", "u1")]).toEqual([[undefined], undefined]);
    expect(await lagging.stop("home")).toEqual(stopped);
    await second.remove("home");
    expect([await lagging.list(), await second.ledger.fields("salt")]).toEqual([[], []]);
  });

  test("of two experiments started at once on a scene, one runs", async () => {
    const store = newStore();
    const servers = [await opened(store), await opened(store)];
    const outcomes = await Promise.allSettled(
      servers.map((server, at) => server.start({ ...definitionOf(`e${at}`), scene: "home" })),
    );
    expect(outcomes.flatMap(({ reason }) => reason?.message ?? [])).toEqual([
      expect.stringMatching(/is running on the scene home/),
    ]);
    await expect(servers[0].remove((await servers[0].list())[0].name)).rejects.toThrow(/Stop it first/);
  });
});

const newStore = storesOf("lmdb");

test("a write whose reply is lost counts once, and what waits is bounded", async () => {
  let dropped = 0;
  const experiments = await opened(newStore(), () => dropped++);
  await experiments.start(definitionOf("home"));
  const { ledger } = experiments;
  ledger.write = (...args) =>
    delete ledger.write && ledger.write(...args).then(() => Promise.reject(new Error("lost")));
  expose(experiments, "home", "u1");
  await expect(experiments.flush()).rejects.toThrow("lost");
  const request = expose(experiments, "home", "u1");
  expect(totalsOf(await experiments.results("home"))).toEqual([1, 20, 0, 0]);
  const feedback = { request, user: "u1", item: "r1", event: "click", value: 1 };
  const accepted = Array.from({ length: MAX_WAITING + 1 }, () => experiments.addFeedback(feedback));
  expose(experiments, "home", "u2");
  expect([accepted.indexOf(false), dropped]).toEqual([MAX_WAITING, 1]);
  await experiments.catalogue.stop("home", START);
});

test("a busy user's record stops growing, and a replay of forgotten events counts nothing", async () => {
  const experiments = await opened(newStore());
  await experiments.start(definitionOf("home"), { salt: "salt" });
  const requests = Array.from({ length: MAX_MARKS + 200 }, (_, at) => expose(experiments, "home", "u1", 1, START + at));
  for (const request of [...requests, ...requests])
    experiments.addFeedback({ request, user: "u1", item: "r0", event: "click", value: 1 });
  expect(totalsOf(await experiments.results("home"))).toEqual([1, requests.length, requests.length, 0]);
  const [record] = await experiments.ledger.records("salt", [
    assign(experiments.place("home", "").experiment, "u1").key,
  ]);
  const { marks, replies, unchecked } = JSON.parse(record);
  expect([marks.length, replies.length, unchecked.length]).toEqual([MAX_MARKS, MAX_REPLIES, MAX_REPLIES]);
});

test("a verdict is withheld while over 1% of a variant's requests fail or are degraded, and their users stay in it", async () => {
  const experiments = await opened(newStore());
  await experiments.start(definitionOf("home"));
  const users = Array.from({ length: 600 }, (_, at) => `u${at}`);
  const [a, b] = ["a", "b"].map((name) =>
    users.filter((user) => experiments.place("home", user).variant.name === name).slice(0, 200),
  );
  const ask = (user, outcome) =>
    experiments.expose(experiments.place("home", user), user, "id", outcome === "failed" ? [] : ["r0"], START, outcome);
  for (const user of a) ask(user);
  for (const user of b.slice(3))
    experiments.addFeedback({ request: ask(user), user, item: "r0", event: "click", value: 1 });
  for (const [at, outcome] of ["failed", "failed", "degraded"].entries()) ask(b[at], outcome);
  const { verdict, winner, withheld, split } = await experiments.results("home");
  expect([winner, withheld, split.variants[1]]).toMatchObject([
    undefined,
    true,
    { users: 200, requests: 200, impressions: 198, failed: 2, degraded: 1 },
  ]);
  expect(verdict).toMatch(/^No verdict: 1\.50?% of the requests of b failed or were degraded\./);
  for (const user of b.slice(100)) ask(user);
  expect(await experiments.results("home")).toMatchObject({ winner: "b", withheld: false });
});

test("events that match no metric are named, up to a limit, and a near miss is the verdict", async () => {
  const experiments = await opened(newStore());
  await experiments.start({ ...definitionOf("home"), metrics: ["rate:Click"] });
  for (let at = 0; at < MAX_UNMATCHED_NAMES + 10; at++) {
    const [user, request] = [`u${at}`, expose(experiments, "home", `u${at}`)];
    for (const event of ["click", `view/${at}`])
      experiments.addFeedback({ request, user, item: "r0", event, value: 1 });
  }
  const { verdict, unmatched } = await experiments.results("home");
  expect(verdict).toMatch(/no Click has been counted, while click arrives/);
  expect(unmatched.slice(0, 3)).toEqual([
    { event: "click", users: MAX_UNMATCHED_NAMES + 10 },
    { event: "", users: 11 },
    { event: "view/0", users: 1 },
  ]);
});

test("a list of experiments from a later release is refused", async () => {
  const store = newStore();
  await (await opened(store)).ledger.swapCatalogue(undefined, '{"format":2}');
  await expect(opened(store)).rejects.toThrow(/format version 2/);
});

test("a returning user is one with an edge from before their arrival", async () => {
  const graph = await graphOf(
    { nodes: { user: {}, room: {} }, edges: { visit: { from: "user", to: "room", file: "visits.csv", time: "at" } } },
    { "visits.csv": csv("src,dst,at", "before,r1,2026-01-04", "after,r1,2026-01-06") },
  );
  const arrivals = ["after", "stranger", "before"].map((user) => ({ user, time: START }));
  expect(await haveHistory(graph, "visit", arrivals)).toEqual([false, false, true]);
});
