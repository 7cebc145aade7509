/** Recall from a log of timed events: order, sessions, behaviours, live counts and new items. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { range } from "../../core/arrays.js";
import { silent } from "../../core/progress.js";
import { Random } from "../../core/random.js";
import { VectorIndex } from "../../gnn/towers/vector-index.js";
import { openLiveGraph } from "../../graph-store/graph.js";
import { loadGraph } from "../../loaders/graph/load.js";
import { applyUpdates } from "../../loaders/updates/apply.js";
import { evaluateModel } from "../../tasks/recall/evaluate.js";
import { RecallModel } from "../../tasks/recall/model.js";
import { trainRecall } from "../../tasks/recall/train.js";
import { saveModel } from "../../tasks/tasks.js";
import { cli, csv, failure, folder, largestGap } from "../fixtures.js";

const GENRES = 5;
const EACH = 30;
const USERS = 500;
const DAY = 86_400_000;
const START = Date.parse("2025-01-01");
const QUICK = { target: "buy", hidden: 16, rounds: 3, batch: 128 };

const itemOf = (genre, place) => `i${genre * EACH + (place % EACH)}`;
const genreOf = (id) => Math.floor(Number(id.slice(1)) / EACH);
const ids = (list) => list.map(({ id }) => id);
const shareOf = (genre, list) => list.filter(({ id }) => genreOf(id) === genre).length / list.length;
const iso = (time) => new Date(time).toISOString();

/** User u keeps to the genre u mod 5, and mostly buys its items in their order. */
function purchases() {
  const random = new Random("purchases");
  return range(0, USERS).reduce((rows, user) => {
    let place = random.below(EACH);
    const start = START + random.below(100) * DAY;
    for (let step = 0; step < 8; step++) {
      rows.push([`u${user}`, itemOf(user % GENRES, place), iso(start + step * DAY + user), 1]);
      place += random.uniform() < 0.8 ? 1 : 2 + random.below(2);
    }
    return rows;
  }, []);
}

const timed = (name) => ({ from: "user", to: "item", file: `${name}.csv`, time: "at", weight: "weight" });

async function shop(edges = {}, { isTimed = true, ttl } = {}) {
  const tables = { buy: purchases(), ...edges };
  const items = Array.from(range(0, GENRES * EACH), (at) => [`i${at}`, `g${genreOf(`i${at}`)} brand${at % 7}`, at]);
  const directory = folder({
    "graph.yaml": {
      nodes: { user: {}, item: { file: "items.csv", features: { tags: "tokens", price: "number" } } },
      edges: Object.fromEntries(
        Object.keys(tables).map((name) => [name, { ...timed(name), ttl, ...(!isTimed && { time: undefined }) }]),
      ),
    },
    "items.csv": csv("id,tags,price", ...items),
    ...Object.fromEntries(
      Object.entries(tables).map(([name, rows]) => [`${name}.csv`, csv("src,dst,at,weight", ...rows)]),
    ),
  });
  const store = join(directory, ".graphkin/store");
  await loadGraph(join(directory, "graph.yaml"), { store });
  const graph = await openLiveGraph(store);
  return { directory, store, graph, apply: (updates) => applyUpdates(updates, { store }) };
}

const bought = (src, dst, more = {}) => ({ op: "upsert", edge: "buy", src, dst, time: iso(Date.now()), ...more });

/** The same version, as another process would open it. */
async function reopened(graph, saved, job = {}) {
  return RecallModel.restore(graph, { ...saved, job: { ...saved.job, ...job }, files: {}, directory: "" }, {});
}

describe("on a log with an order", () => {
  let site;
  let model;
  let saved;
  beforeAll(async () => {
    site = await shop();
    model = await trainRecall(site.graph, QUICK);
    saved = await model.saved();
    return () => model.close().then(() => site.graph.close());
  });
  const onCopy = async (work, job) => {
    const { graph, ...rest } = await shop();
    const copy = await reopened(graph, saved, job);
    await work(copy, { graph, ...rest }).finally(() => copy.close().then(() => graph.close()));
  };

  test("it is validated at several cut-offs, and the blend is as good as its best channel in every group", () => {
    const { validation, cutOffs } = model.evaluation;
    expect(cutOffs.length).toBeGreaterThan(1);
    expect(validation.all).toMatchObject({ baseline: "trending", verdict: "above" });
    for (const group of ["short", "warm"])
      for (const { lead } of Object.values(validation[group].measures))
        if (lead) expect(lead.mean + lead.error).toBeGreaterThan(0);
  });

  test.each([undefined, "gnn", "transitions"])("%s reads the order of a session", async (channel) => {
    let right = 0;
    for (let genre = 0; genre < GENRES; genre++) {
      const pair = [itemOf(genre, 3), itemOf(genre, 17)];
      for (const items of [pair, pair.toReversed()]) {
        const [list] = await model.recommend([""], { items, top: 3, channel });
        right += Number(ids(list).includes(`i${Number(items[1].slice(1)) + 1}`));
        expect(ids(list).filter((id) => items.includes(id))).toEqual([]);
      }
    }
    expect(right).toBeGreaterThanOrEqual(9);
  });

  test("a session counts as the same events would, and writes nothing", () =>
    onCopy(
      async (frozen, { apply, graph }) => {
        const items = [itemOf(2, 5), itemOf(2, 6)];
        const [asked] = await frozen.recommend(["visitor"], { items });
        expect(await graph.indexesOf("user", ["visitor"])).toEqual(Int32Array.of(-1));
        const { usualGap } = frozen.state.counts;
        await apply(items.map((item, at) => bought("visitor", item, { time: iso(START - DAY + at * usualGap) })));
        const [stored] = await frozen.recommend(["visitor"]);
        expect(ids(stored).slice(0, 3)).toEqual(ids(asked).slice(0, 3));
        const [longer] = await frozen.recommend(["visitor"], { items: [itemOf(2, 20), "no such item"], top: 3 });
        expect(ids(longer)).toContain(itemOf(2, 21));
      },
      { liveCounts: false },
    ));

  test("every score is a chance, and none rises down a list", async () => {
    for (const channel of [undefined, ...model.set.names])
      for (const list of await model.recommend(["u1", "u2", "stranger"], { channel, top: 140 })) {
        const scores = list.map(({ score }) => score);
        expect(scores).toEqual(scores.toSorted((a, b) => b - a));
        expect([scores[0] <= 1, scores.at(-1) >= 0, scores.length]).toEqual([true, true, 140]);
      }
    // Four times in five, the next item is the one after the last.
    const [[best]] = await model.recommend([""], { items: [itemOf(0, 1), itemOf(0, 2)] });
    expect(best.score).toBeGreaterThan(0.5);
  });

  test("items come with the attributes that are asked for", async () => {
    const [item] = await model.similarToAll([itemOf(1, 4), itemOf(1, 5)], { top: 1, fields: ["price"] });
    expect([genreOf(item.id), item.attributes]).toEqual([1, { price: Number(item.id.slice(1)) }]);
    expect((await failure(model.recommend(["u1"], { fields: ["prise"] }))).message).toContain('"price"');
    expect((await failure(model.similarToAll(["nothing"]))).code).toBe("not-found");
  });

  test("a sudden hit reaches those who are like its buyers, before retraining and after", () =>
    onCopy(async (live, { apply, graph }) => {
      const isAlike = (user) => user % GENRES < 2;
      const alike = [...range(0, USERS)].filter(isAlike);
      const buyers = alike.filter((_, at) => at % 4 > 0);
      await apply(buyers.map((user) => bought(`u${user}`, "hit")));
      const reach = async (asked, users) => {
        const lists = await asked.recommend(
          users.map((user) => `u${user}`),
          { top: 10 },
        );
        return lists.filter((list) => ids(list).includes("hit")).length / lists.length;
      };
      const waiting = alike.filter((user) => !buyers.includes(user));
      const frozen = await reopened(graph, saved, { liveCounts: false });
      expect(ids(await frozen.popular({ channel: "popularity" }))).not.toContain("hit");
      await frozen.close();
      const retrained = await trainRecall(graph, QUICK);
      for (const asked of [live, retrained]) {
        expect(await reach(asked, waiting)).toBeGreaterThan(0.8);
        expect(ids(await asked.popular({ top: 5 }))).toContain("hit");
      }
      await retrained.close();
    }));

  test("a new item is found by its attributes alone", () =>
    onCopy(async (live, { apply, graph }) => {
      const made = range(0, GENRES);
      await apply(
        Array.from(made, (genre) => ({
          op: "upsert",
          node: "item",
          id: `new${genre}`,
          attributes: { tags: `g${genre} brand1` },
        })),
      );
      const users = Array.from(range(0, 20), (user) => `u${user}`);
      for (const [user, list] of (await live.recommend(users, { top: 20 })).entries())
        expect(ids(list).filter((id) => id.startsWith("new"))[0]).toBe(`new${user % GENRES}`);
      // Those of other genres earn no place, and come only in the ones that they are given.
      const placesWith = async (newItems) => {
        const asked = await reopened(graph, saved, { newItems });
        const [list] = await asked.recommend(["u0"], { top: 12, exclude: ["new0"] }).finally(() => asked.close());
        return list.flatMap(({ id }, place) => (id.startsWith("new") ? [place + 1] : []));
      };
      expect([await placesWith(0), await placesWith(0.25)]).toEqual([[], [4, 8, 12]]);
    }));

  test("after any updates, a model that saw them come gives the lists of one that has just been opened", () =>
    onCopy(async (running, { apply, store }) => {
      const user = fc.nat(12).map((at) => (at < 9 ? `u${at}` : `newcomer${at}`));
      const item = fc.nat(14).map((at) => (at < 10 ? itemOf(at % 2, at) : `new${at}`));
      const time = fc.oneof(
        fc.constant(iso(Date.now())),
        fc.nat(150).map((days) => iso(START + days * DAY)),
      );
      const update = fc.oneof(
        {
          weight: 5,
          arbitrary: fc
            .record({ src: user, dst: item, time, weight: fc.constantFrom(0, 1, 3) })
            .map((edge) => bought("", "", edge)),
        },
        {
          weight: 1,
          arbitrary: fc.record({ src: user, dst: item, time }).map((edge) => ({ ...edge, op: "delete", edge: "buy" })),
        },
        { weight: 1, arbitrary: item.map((id) => ({ op: "upsert", node: "item", id, attributes: { tags: "g3" } })) },
      );
      const asked = ["u0", "u1", "u5", "newcomer9", "newcomer10", "stranger"];
      await fc.assert(
        fc.asyncProperty(fc.array(update, { minLength: 1, maxLength: 8 }), async (updates) => {
          await apply(updates);
          const graph = await openLiveGraph(store);
          const fresh = await reopened(graph, saved);
          expect(await running.recommend(asked)).toEqual(await fresh.recommend(asked));
          await fresh.close().then(() => graph.close());
        }),
        { numRuns: 15, seed: 1, endOnFailure: true },
      );
    }));

  test("no index, kept history or batch changes a list, under updates and expiry", async () => {
    const now = START + 200 * DAY;
    vi.useFakeTimers({ toFake: ["Date"], now });
    // The regular's first item is theirs no longer once its one event has expired, an hour from now.
    const regular = Array.from(range(0, 2500), (at) => [
      "regular",
      at === 0 ? "i0" : itemOf(0, 1 + (at % 12)),
      iso(now - 300 * DAY + (1 + at) * 3_600_000),
      1,
    ]);
    const { graph, store, apply } = await shop({ buy: [...purchases(), ...regular] }, { ttl: "300d" });
    const job = { eligible: "price != 7" };
    const running = await reopened(graph, saved, job);
    const users = ["regular", "u0", "u1", "stranger"];
    const questions = [
      { fields: ["price", "tags"], exclude: ["i20", "new12"] },
      { where: "price >= 135 || price < 3" },
      { where: "context.tag in item.tags", given: { "context.tag": "g1" }, channel: "filter" },
      { where: "price < 120", outside: { attribute: "tags", groups: ["g0", "g2", "brand1"] }, fields: ["tags"] },
    ];
    const compare = async () => {
      const other = await openLiveGraph(store);
      for (const options of questions) {
        const fresh = await reopened(other, saved, job);
        const lists = await running.recommend(users, options);
        const [first] = await fresh.recommend(users.slice(0, 1), options);
        expect(lists).toEqual([first, ...(await fresh.recommend(users.slice(1), options))]);
        await fresh.close();
      }
      await other.close();
    };
    const item = fc.nat(14).map((at) => (at < 11 ? `i${at * 14}` : `new${at}`));
    const tags = fc.constantFrom("g0", "g1 brand1", "g1", null);
    const update = fc.oneof(
      fc.tuple(fc.constantFrom(...users.slice(0, 3), "u9"), item).map(([user, id]) => bought(user, id)),
      fc
        .tuple(item, fc.record({ tags, price: fc.constantFrom(1, 7, 50, 140) }))
        .map(([id, attributes]) => ({ op: "upsert", node: "item", id, attributes })),
      item.map((id) => ({ op: "delete", node: "item", id })),
    );
    try {
      const asked = { top: 150, channel: "popularity" };
      expect(ids((await running.recommend(["regular"], asked))[0])).not.toContain("i0");
      await running.recommend(users, questions[1]);
      await vi.waitFor(async () => expect((await running.limitsOf(questions[1])).limits.filter).toBeUndefined());
      vi.setSystemTime(now + 1.5 * 3_600_000);
      expect(ids((await running.recommend(["regular"], asked))[0])).toContain("i0");
      const [outside] = await running.recommend(["stranger"], { ...questions[3], top: 150 });
      const isOutside = (at) => at < 120 && at % 7 !== 1 && ![0, 2].includes(genreOf(`i${at}`));
      expect(ids(outside).sort()).toEqual(Array.from(range(0, 150).filter(isOutside), (at) => `i${at}`).sort());
      await fc.assert(
        fc.asyncProperty(fc.array(update, { maxLength: 8 }), fc.nat(3), async (updates, hours) => {
          await apply(updates.map((each) => ({ ...each, time: iso(Date.now()) })));
          vi.setSystemTime(Date.now() + hours * 3_600_000 + 1);
          await compare();
        }),
        { numRuns: 10, seed: 1, endOnFailure: true },
      );
    } finally {
      vi.useRealTimers();
      await running.close().then(() => graph.close());
    }
  });

  test("new events count in transitions as they would in a recount, and those of weight 0 for nothing", () =>
    onCopy(async (live, { apply }) => {
      const before = await live.recommend(["u3", "nobody"]);
      await apply(
        [...Array.from(range(0, 60), (user) => [`u${user}`, "i149"]), ["nobody", "i0"]].map(([user, item]) =>
          bought(user, item, { weight: 0 }),
        ),
      );
      expect(await live.recommend(["u3", "nobody"])).toEqual(before);
      const steps = ["first", "second", "third"];
      await apply(
        ["a", "b"].flatMap((user) =>
          steps.map((item, at) => bought(user, item, { time: iso(Date.now() - 9000 + at * 1000) })),
        ),
      );
      let found;
      await live.recommend([""], { items: ["second"], channel: "transitions" }, (slate) => {
        found = slate.scores.get("transitions");
      });
      const slots = live.set.catalogue.slotsOf(await live.data.graph.indexesOf("item", ["third", "first"]));
      // A step forwards counts 1, and a step back a half.
      expect(largestGap(found.of(slots), [1, 0.5])).toBeLessThan(1e-6);
    }));

  test("through an index, lists hold new items, and no deleted or filtered one", () =>
    onCopy(async (exact, { apply, graph }) => {
      const { graph: _, ...state } = saved.state;
      const indexes = { gnn: VectorIndex.build(state.networks.gnn.vectors, silent) };
      const data = (await reopened(graph, saved)).data;
      const indexed = await RecallModel.open(data, state, indexes, saved.job, saved.metrics);
      const ask = (asked, options) =>
        asked.recommend(["u0"], { channel: "gnn", top: 20, ...options }).then(([list]) => ids(list));
      const [best, second] = await ask(indexed);
      await apply([
        { op: "delete", node: "item", id: best },
        { op: "upsert", node: "item", id: "fresh", attributes: { tags: "g0", price: 500 } },
        ...[5, 10, 15, 20, 25, 30].map((user) => bought(`u${user}`, "fresh")),
      ]);
      for (const options of [{ top: 40 }, { where: "price >= 140" }, { exclude: [second] }]) {
        const list = await ask(indexed, options);
        expect(list).toEqual(await ask(exact, options));
        expect(list).not.toContain(best);
        if (!options.exclude) expect(list).toContain("fresh");
      }
      expect((await ask(indexed, { where: "price >= 140" })).length).toBe(11);
      await indexed.close();
    }));

  test("`evaluate` gives the figures of the lists that `recommend` does, from a file as people save it", async () => {
    const users = Array.from(range(0, 40), (user) => `u${user}`);
    const lists = await model.recommend(users, { top: 5 });
    // Each user's right answers are the second of their list, and one that the graph lacks.
    const rows = users.flatMap((user, at) => [`${lists[at][1].id};${user}`, `gone;${user}`]);
    writeFileSync(join(site.directory, "truth.csv"), ["Test rows", "Item ID;User ID", "", ...rows].join("\r\n"));
    await saveModel(model, "shop", { models: join(site.directory, ".graphkin/models") });
    const run = cli(site.directory, ["evaluate", "shop", "--truth", "truth.csv", "--top", "5", "--json"]);
    expect(run.status, run.stderr).toBe(0);
    const gain = 1 / Math.log2(3);
    expect(JSON.parse(run.stdout)).toMatchObject({
      users: 40,
      rows: 80,
      recall: 0.5,
      ndcg: expect.closeTo(gain / (1 + gain), 6),
    });
    writeFileSync(join(site.directory, "seen.csv"), csv("user,item", ...purchases().map((row) => row.slice(0, 2))));
    expect((await failure(evaluateModel(model, { truth: join(site.directory, "seen.csv") }))).message).toContain(
      "already had",
    );
  });
});

test("with `before`, nothing later is learned, and `evaluate` does not show the model its answers", async () => {
  const cut = START + 70 * DAY;
  const rows = purchases();
  // After the cut, everyone turns to one item that no earlier event would suggest.
  const turns = Array.from(range(0, USERS), (user) => [`u${user}`, "late", iso(START + 200 * DAY + user), 1]);
  const { graph, directory } = await shop({ buy: [...rows, ...turns] });
  const model = await trainRecall(graph, { ...QUICK, before: iso(cut), channels: ["transitions", "trending"] });
  expect(model.evaluation.interactions).toBe(rows.filter(([, , at]) => Date.parse(at) < cut).length);
  const judged = async (truth) => {
    writeFileSync(join(directory, "truth.csv"), csv("user,item", ...truth.map((row) => row.slice(0, 2))));
    return (await evaluateModel(model, { truth: join(directory, "truth.csv"), top: 10 })).recall;
  };
  expect(await judged(turns)).toBeLessThan(0.05);
  expect(await judged(rows.filter(([, , at], row) => row % 8 === 7 && Date.parse(at) >= cut))).toBeGreaterThan(0.8);
  expect(ids(await model.popular({ top: 1 }))).toEqual(["late"]);
  await model.close().then(() => graph.close());
});

test("a viewed item may come back, a bought or disliked one never does, and a dislike pulls its like down", async () => {
  const buy = purchases();
  const view = buy.map(([user, item, at]) => [user, item, iso(Date.parse(at) - 60_000), 1]);
  const both = (user) =>
    [0, 1].flatMap((genre) => [0, 1, 2].map((at) => [user, itemOf(genre, at), iso(START + (2 * at + genre) * DAY), 1]));
  const { graph } = await shop({
    buy: [...buy, ...both("easy"), ...both("picky")],
    view: [...view, ["u0", itemOf(3, 9), iso(START + 150 * DAY), 1]],
    dislike: [10, 14, 18, 22].map((at) => ["picky", itemOf(1, at), iso(START), 1]),
  });
  const model = await trainRecall(graph, { ...QUICK, target: { view: 1, buy: 10 }, negative: ["dislike"] });
  expect(model.evaluation.paths.user.map(({ names }) => names.join())).toEqual(["buy"]);
  const [first, easy, picky] = await model.recommend(["u0", "easy", "picky"], { top: 1000 });
  expect(ids(first.slice(0, 3))).toContain(itemOf(3, 9));
  expect(ids(first).filter((id) => buy.some(([user, item]) => user === "u0" && item === id))).toEqual([]);
  expect(
    ids(easy)
      .filter((id) => !ids(picky).includes(id))
      .sort(),
  ).toEqual([10, 14, 18, 22].map((at) => itemOf(1, at)));
  expect(shareOf(1, picky.slice(0, 20))).toBeLessThan(shareOf(1, easy.slice(0, 20)) - 0.2);
  for (const [settings, message] of [
    [{ target: { view: 0 } }, "weight above 0"],
    [{ target: "buy", negative: "buy" }, "named twice"],
    [{ target: "buy", channels: ["history"] }, "repeat: true"],
  ])
    expect((await failure(trainRecall(graph, settings))).message).toContain(message);
  await model.close().then(() => graph.close());
});

test("with no times, a new item's buyers still lead to it", async () => {
  const { graph, apply } = await shop({}, { isTimed: false });
  const model = await trainRecall(graph, { target: "buy", channels: ["cooccurrence", "filter", "trending"] });
  await apply(Array.from(range(10, USERS / GENRES), (at) => bought(`u${at * GENRES}`, "hit")));
  const reached = async (user, channel) =>
    ids((await model.recommend([user], { top: 10, channel }))[0]).includes("hit");
  for (const channel of [undefined, "cooccurrence", "filter"]) expect(await reached("u5", channel)).toBe(true);
  expect(await reached("u6", "cooccurrence")).toBe(false);
  await model.close().then(() => graph.close());
});

test("items that share tags are alike, by TF-IDF, and so is one that is tagged after training", async () => {
  const tags = Array.from(range(0, GENRES * EACH)).flatMap((at) => [
    [`i${at}`, `g${genreOf(`i${at}`)}`],
    [`i${at}`, "everything"],
  ]);
  const directory = folder({
    "graph.yaml": {
      nodes: { user: {}, item: {}, tag: {} },
      edges: { buy: timed("buy"), tagged: { from: "item", to: "tag", file: "tagged.csv" } },
    },
    "buy.csv": csv("src,dst,at,weight", ...purchases()),
    "tagged.csv": csv("src,dst", ...tags),
  });
  const store = join(directory, "store");
  await loadGraph(join(directory, "graph.yaml"), { store });
  const graph = await openLiveGraph(store);
  const model = await trainRecall(graph, { target: "buy", channels: ["content", "transitions"] });
  await applyUpdates(
    ["g2", "unheard of"].map((dst) => ({ op: "upsert", edge: "tagged", src: "new", dst })),
    { store },
  );
  const [alike] = await model.similar(["new"], { channel: "content", top: EACH + 1 });
  expect(shareOf(2, alike.slice(0, EACH))).toBe(1);
  expect(alike[EACH - 1].score).toBeGreaterThan(0.99);
  expect(alike[EACH].score).toBeLessThan(0.3);
  expect(ids((await model.recommend(["u2"]))[0])).toContain("new");
  await model.close().then(() => graph.close());
});

test("towers that would learn a log by heart start anew on all of it, and know an item that came last", async () => {
  const last = Array.from(range(0, 40), (at) => `u${at * GENRES}`).flatMap((user) =>
    ["first", "second"].map((item, step) => [user, item, iso(START + (200 + step) * DAY), 1]),
  );
  const { graph } = await shop({ buy: [...purchases(), ...last] });
  const model = await trainRecall(graph, { ...QUICK, rounds: 1, batch: 32, channels: ["gnn"] });
  const [list] = await model.recommend([""], { items: [itemOf(0, 3), "first"], channel: "gnn", top: 1 });
  expect(ids(list)).toEqual(["second"]);
  await model.close().then(() => graph.close());
});

test("a tower of the user's own trains, and is saved with the model", async () => {
  const { graph, directory } = await shop();
  const source = `import { Dense, tf } from "graphkin";
export default ({ parameters, name, inputs, width }) => {
  const mix = new Dense(parameters, \`\${name}.mine\`, inputs * width, width);
  return (vectors) => ({ vector: tf.add(vectors.reduce((a, b) => tf.add(a, b)), tf.mul(mix.apply(tf.concat(vectors, 1)), 0.1)) });
};`;
  writeFileSync(join(directory, "tower.js"), source);
  const model = await trainRecall(graph, {
    ...QUICK,
    rounds: 1,
    channels: ["gnn"],
    model: join(directory, "tower.js"),
  });
  const saved = await model.saved();
  expect(Object.keys(saved.state.networks.gnn.towers.weights)).toContain("user.mine.weight");
  const copy = await reopened(graph, saved);
  const [list] = await copy.recommend(["u1"], { top: 10 });
  expect([list]).toEqual(await model.recommend(["u1"], { top: 10 }));
  expect(shareOf(1, list)).toBeGreaterThan(0.8);
  await Promise.all([copy.close(), model.close()]).then(() => graph.close());
});
