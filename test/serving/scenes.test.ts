import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { hasRedis, startRedis, urlOf } from "../../bench/services/redis.js";
import { until } from "../../bench/services/server.js";
import { erasePeople, openScenes, saveModel, serve, trainFeed } from "../../index.js";
import { copyKept } from "../../storage/copy-kept.js";
import { readServedLists } from "../../storage/served/lists.js";
import { recordKey, ServedStore } from "../../storage/served/served-store.js";
import { sweepServed } from "../../storage/served/upkeep.js";
import { servedTable } from "../../tasks/served-table.js";
import { filesWith } from "../erasure/search.js";
import { folder, readCsv, reading } from "../fixtures.js";
import { serving, storesOf } from "../services.js";
import { ITEMS, loadShop, prepareShop, USERS } from "./shop.js";
import { servingSite } from "./site.js";

const EVERY_RULE = {
  boost: [{ where: 'label == "ours"', by: 1.5 }],
  pin: [{ item: "item-41", position: 1 }],
  diversity: { by: "genre", most: 2 },
  explore: { share: "10%" },
  seen: { after: 3, for: "7d" },
  exclude_edges: ["own", "dislike"],
};
const scenes = Object.fromEntries(
  Object.entries({
    plain: {},
    edited: { boost: EVERY_RULE.boost },
    drawn: {},
    trial: { pin: EVERY_RULE.pin },
    all: EVERY_RULE,
    local: { where: "item.country == user.country", boost: { where: "genre == context.mood", by: 1e5 } },
    priced: { combine: "user.country == 'FR' ? stock + recall : score" },
    narrow: { recall: { model: "music", channel: "popularity", top: 2 }, diversity: { by: "label", most: 1 } },
    rested: { seen: { after: 3, for: "7d" } },
    trying: { explore: { share: "20%" } },
    kept: { samples: true, feedback: { click: "buy", hide: "own" }, seen: {}, explore: { share: 0.2 } },
    few: { samples: { most: 3, for: "1h" } },
  }).map(([name, rules]) => [name, { recall: "music", ...rules }]),
);
const idsOf = ({ items }) => items.map(({ id }) => id);
const itemOf = (id) => ITEMS.find((item) => item.id === id);
const keptIn = async (store, scene) => {
  const lists = [];
  for await (const page of readServedLists(store, "music")) lists.push(...page.filter((list) => list.scene === scene));
  return lists;
};

let [site, client, post] = [];
beforeAll(async () => {
  site = await prepareShop();
  ({ client, post } = await servingSite(site, { config: { scenes }, upkeep: false }));
});

async function save(name, rules) {
  const { saved } = (await post("scenes/list", {})).body.scenes.find((scene) => scene.name === name);
  const { status, body } = await post("scenes/save", { name, rules, saved });
  expect([status, body.error]).toEqual([200, undefined]);
}

test("whatever the rules, pages have no excluded, ineligible or repeated item, are full while items remain, and are the batch's", async () => {
  const id = fc.constantFrom(...ITEMS.map((item) => item.id), "nothing");
  const rule = (shape) => fc.option(shape, { freq: 3 });
  const rules = fc.record({
    where: rule(fc.constant("item.country != user.country")),
    boost: rule(fc.constantFrom(EVERY_RULE.boost, [{ where: "stock > 5", by: 0.1 }])),
    pin: rule(
      fc.uniqueArray(id, { maxLength: 8 }).map((ids) => ids.map((item, at) => ({ item, position: 1 + 3 * at }))),
    ),
    diversity: rule(
      fc.record({ by: fc.constantFrom("genre", "label", undefined), most: fc.integer({ min: 1, max: 3 }) }),
    ),
    explore: rule(fc.record({ share: fc.constantFrom(0.1, 0.5, 1) })),
    seen: rule(fc.constant({ after: 1 })),
    exclude_edges: rule(fc.constant(["own"])),
  });
  const asking = fc.record({
    user: fc.constantFrom(...USERS.slice(0, 3), { id: "stranger", country: null, buy: [], own: [], dislike: [] }),
    top: fc.integer({ min: 7, max: 30 }),
    exclude: fc.array(id),
    items: fc.array(id, { maxLength: 2 }),
    where: fc.constantFrom(undefined, "genre != 'jazz'"),
  });
  const check = async (rules, { user, ...asked }) => {
    await save("drawn", rules);
    const barred = [
      ...user.buy,
      ...user.dislike,
      ...(rules.exclude_edges ? user.own : []),
      ...asked.exclude,
      ...asked.items,
    ];
    const allowed = ITEMS.filter(
      ({ id, stock, genre, country }) =>
        stock > 0 &&
        !barred.includes(id) &&
        !(asked.where && genre === "jazz") &&
        !(rules.where && country === user.country),
    ).map((item) => item.id);
    const batch = await openScenes({ ...site, config: { scenes } });
    const shown = [];
    let cursor;
    do {
      const request = { scene: "drawn", user: user.id, ...asked, cursor };
      const offline = await batch.recommend(request);
      const reply = await client.recommend(request);
      // Each page that is served changes the counts that explored items are drawn by.
      if (!rules.explore) expect(reply).toMatchObject(offline);
      expect(reply.items).toHaveLength(Math.min(asked.top, allowed.length - shown.length));
      for (const { item, position } of reply.items.length === asked.top ? (rules.pin ?? []) : [])
        if (
          allowed.includes(item) &&
          !shown.includes(item) &&
          position > shown.length &&
          position <= shown.length + asked.top
        )
          expect(reply.items[position - 1 - shown.length]).toMatchObject({ id: item, channel: "pin" });
      shown.push(...idsOf(reply));
      cursor = reply.cursor;
    } while (cursor);
    await batch.close();
    expect(shown.toSorted()).toEqual(allowed.toSorted());
  };
  await fc.assert(fc.asyncProperty(rules, asking, check), { seed: 1, numRuns: 16 });
});

test("every rule at once gives one list in batch, on the Debug page and online", async () => {
  const request = { scene: "all", user: "person-2", top: 8, fields: ["label"] };
  const batch = await openScenes({ ...site, config: { scenes } });
  const { items } = await batch.recommend(request).finally(() => batch.close());
  const { body } = await post("debug/explain", request);
  expect([body.items, (await client.recommend(request)).items]).toEqual([items, items]);
  expect(items[0]).toMatchObject({ id: "item-41", channel: "pin", attributes: { label: "theirs" } });
  expect(items.map(({ attributes }) => Object.keys(attributes))).toEqual(new Array(8).fill(["label"]));
  expect(
    items
      .map(({ id }) => itemOf(id).genre)
      .sort()
      .join(" "),
  ).toBe("folk folk jazz jazz rock rock soul soul");
  expect(body.rules).toMatchObject({
    pins: ["placed"],
    excluded: [{ edge: "own" }, { items: { first: USERS[2].dislike } }],
  });
  expect(body.rules.passedOver.count).toBeGreaterThan(0);
});

test("a scene with no rule is its recall, and a boost multiplies the scores of its items", async () => {
  const { items } = await client.recall({ model: "music", user: "person-5", top: 200 });
  const plain = await client.recommend({ scene: "plain", user: "person-5", top: 100 });
  expect(plain).toMatchObject({ items, cursor: "", request: expect.stringMatching(/^[\w-]{36}$/) });
  const lifted = items.map((item) => ({ ...item, score: item.score * (itemOf(item.id).label === "ours" ? 1.5 : 1) }));
  expect((await client.recommend({ scene: "edited", user: "person-5", top: 100 })).items).toEqual(
    lifted.sort((a, b) => b.score - a.score),
  );
});

test("diversity looks beyond the candidates before it gives way", async () => {
  // The one item of ours that passes has no purchase, and so comes last.
  const request = { scene: "narrow", user: "stranger", top: 2, where: "label == 'theirs' || id == 'item-59'" };
  const { body } = await post("debug/explain", request);
  expect([idsOf(body)[1], body.recalls.map(({ round }) => round)]).toEqual(["item-59", [undefined, "further"]]);
  expect((await client.recommend(request)).items).toEqual(body.items);
});

test("a feed is a scene with no config, which writes its events to the graph and keeps its lists", async () => {
  await reading(site.store, async (graph) => {
    const model = await trainFeed(graph, { target: "buy", channels: ["cooccurrence"], repeat: false });
    await saveModel(model, "front", site).finally(() => model.close());
  });
  const ask = () => client.recommend({ scene: "front", user: "person-30", top: 3, context: { hour: 9, user: "x" } });
  const { request, items, models } = await ask();
  expect(models).toEqual([{ model: "front", version: 1 }]);
  await client.feedback({ request, user: "person-30", item: items[1].id, event: "buy", value: 2 });
  const out = join(folder(), "served.csv");
  expect(await reading(site.store, (graph) => servedTable(graph, "front", out))).toMatchObject({ lists: 1, rows: 3 });
  expect(readCsv(out)).toMatchObject(
    items.map(({ id }, at) => ({
      user: "person-30",
      item: id,
      position: `${at + 1}`,
      click: `${at % 2}`,
      buy: `${2 * (at % 2)}`,
      hour: "9",
    })),
  );
  expect(idsOf(await ask())).not.toContain(items[1].id);
  await save("front", { pin: EVERY_RULE.pin });
  const { body } = await post("debug/explain", { scene: "front", user: "person-30", top: 3, context: { hour: 9 } });
  expect([body.items[0].id, body.items]).toEqual(["item-41", (await ask()).items]);
  expect((await post("recommend", { scene: "frnt", user: "u" })).body.error.message).toMatch(/Did you mean "front"/);
});

test("where, boost and combine read the item, the user and the context, as they are now", async () => {
  const ask = async (user, more = {}) =>
    idsOf(await client.recommend({ scene: "local", user, top: 3, ...more })).map(itemOf);
  const lists = await Promise.all(USERS.slice(0, 3).map(({ id }) => ask(id)));
  expect(lists.map((list) => [...new Set(list.map(({ country }) => country))])).toEqual([["FR"], ["DE"], ["JP"]]);
  expect(await ask("person-0", { context: { mood: "soul" } })).toMatchObject(new Array(3).fill({ genre: "soul" }));
  expect(await ask("person-0", { where: "stock >= context.least", context: { least: 9 } })).toMatchObject([
    { stock: 9 },
    { stock: 9 },
  ]);
  await client.updates({ updates: [{ op: "upsert", node: "user", id: "mover", attributes: { country: "JP" } }] });
  expect(await ask("mover")).toMatchObject(new Array(3).fill({ country: "JP" }));
  const [french, german] = await Promise.all(
    ["person-0", "person-1"].map((user) => client.recommend({ scene: "priced", user, top: 3 })),
  );
  expect(idsOf(french).map((id) => itemOf(id).stock)).toEqual([9, 9, 9]);
  expect(german.items).toEqual((await client.recommend({ scene: "plain", user: "person-1", top: 3 })).items);
});

test.each([
  [{ recall: "musik" }, /scene home cannot answer.*Did you mean "music"/],
  [{}, /feed of its own name.*no model "home"/],
  [{ feed: "music" }, /music is a recall model/],
  [{ recall: "music", ranker: "crt" }, /no model "crt"/],
  [{ recall: { model: "music", channel: "gnn" } }, /no channel "gnn"/],
  [{ recall: { model: "music", where: "user.contry == country" } }, /Did you mean "user.country"/],
  [{ recall: "music", boost: [{ where: "lable == 'ours'", by: 2 }] }, /Did you mean "label"/],
  [{ recall: "music", combine: "click * stock" }, /combines "click"/],
  [{ recall: "music", diversity: { by: "genres" } }, /Did you mean "genre"/],
  [{ recall: "music", exclude_edges: ["owns"] }, /Did you mean "own"/],
  [{ recall: "music", exclude_edges: ["friend"] }, /leads from user to user/],
  [{ recall: "music", feedback: { click: "by" } }, /Did you mean "buy"/],
  [{ recall: "music", bost: [] }, /Did you mean "boost"/],
  [{ recall: "music", explore: { share: 10 } }, /such as 10% or 0.1/],
  [
    {
      recall: "music",
      pin: [
        { item: 1, position: 1 },
        { item: 2, position: 1 },
      ],
    },
    /two items have one position/,
  ],
])("the scene %j stops the server at its start", (home, message) =>
  expect(serve({ ...site, port: 0, grpcPort: 0, upkeep: false, config: { scenes: { home } } })).rejects.toThrow(
    message,
  ),
);

test.each([
  ["recommend", { scene: "plain", user: "u", cursor: "x" }, /not one that a server gave/],
  ["recommend", { scene: "plain", user: "u", context: { mood: "jazz" } }, /no ranker or rule to read a context/],
  ["recommend", { scene: "plain", user: "u", where: "user.age > 3" }, /names "user.age"/],
  ["scenes/save", { name: "plain", rules: { diversity: { by: "colour" } } }, /no attribute "colour"/],
  ["scenes/save", { name: "plain", rules: { where: "genre.matches('a+')" } }, /cannot use `matches`/],
  [
    "experiments/start",
    { name: "x", scene: "plain", variants: [{ name: "a" }, { name: "b", exclude_edges: "owns" }] },
    /variant b cannot answer.*Did you mean "own"/,
  ],
])("%s %j is refused with its cause", async (call, request, message) => {
  const { status, body } = await post(call, request);
  expect([status, body.error.message]).toEqual([400, expect.stringMatching(message)]);
});

test("a variant replaces, adds and removes rules", async () => {
  const variants = [
    { name: "as-is" },
    { name: "unpinned", pin: null, where: "genre == 'folk'" },
    { name: "all", ...EVERY_RULE, pin: { item: "item-43", position: 2 } },
  ];
  expect((await post("experiments/start", { name: "rules", scene: "trial", variants })).status).toBe(200);
  const lists = {};
  for (let at = 0; Object.keys(lists).length < 3; at++) {
    const { variant, items } = await client.recommend({ scene: "trial", user: `visitor-${at}`, top: 4 });
    lists[variant] = items.map(({ id, channel }) => (channel === "pin" ? id : itemOf(id).genre));
  }
  expect([lists["as-is"][0], lists.unpinned, lists.all[1]]).toEqual(["item-41", new Array(4).fill("folk"), "item-43"]);
  expect(lists.all).not.toContain("item-41");
});

test("saved rules reach other servers, never overwrite another's unseen, and yield to a later change of the config", async () => {
  const other = await servingSite(site, { config: { scenes }, upkeep: false });
  const pin = [{ item: "item-43", position: 1 }];
  await save("edited", { pin, boost: null });
  await until(
    "the rules",
    async () => idsOf(await other.client.recommend({ scene: "edited", user: "stranger" }))[0] === "item-43",
  );
  expect((await other.post("scenes/save", { name: "edited", rules: {} })).body.error.message).toMatch(
    /saved by someone else/,
  );
  const boost = [{ where: "stock > 5", by: 2 }];
  const later = await servingSite(site, { config: { scenes: { edited: { recall: "music", boost } } }, upkeep: false });
  expect((await later.post("scenes/list", {})).body.scenes[0].rules).toEqual({ boost, pin });
  await save("edited", {});
  expect((await post("scenes/list", {})).body.scenes.find(({ name }) => name === "edited").rules).toEqual({
    boost: EVERY_RULE.boost,
  });
});

describe.each(["embedded", "redis"])("two servers on one %s store", (kind) => {
  const addressOf = storesOf(kind);
  let starting;
  const started = () => {
    starting ??= (async () => {
      const shared = { store: addressOf(), models: site.models };
      await loadShop(shared.store);
      const both = await Promise.all([0, 1].map(() => servingSite(shared, { config: { scenes }, upkeep: false })));
      return { ...shared, clients: both.map(({ client }) => client), post: both[0].post };
    })();
    return starting;
  };

  test("count each showing once, rest an item from the very next request, and wake it on a click", async () => {
    const { clients } = await started();
    const ask = (at, top = 2) => clients[at % 2].recommend({ scene: "rested", user: "person-4", top });
    const all = idsOf(await clients[0].recommend({ scene: "plain", user: "person-4", top: 100 }));
    const [{ request }] = await Promise.all([ask(0), ask(1)]);
    expect(idsOf(await ask(0))).toEqual(all.slice(0, 2));
    expect(idsOf(await ask(1))).toEqual(all.slice(2, 4));
    await clients[1].feedback({ request, user: "person-4", item: all[1], event: "skip" });
    await clients[1].feedback({ request, user: "person-4", item: all[0] });
    expect(idsOf(await ask(0, 100))).toEqual([all[0], ...all.slice(2), all[1]]);
  });

  test("add up their counts of explored items, and give the one that is clicked the most places", async () => {
    const { clients, store } = await started();
    const counts = async () =>
      (await ServedStore.use(store, (served) => served.read("arms", recordKey("trying"))))?.arms ?? [];
    const shown = [];
    for (let round = 0; round < 4; round++) {
      const visits = Array.from({ length: 25 }, async (_, at) => {
        const user = `visitor-${round}-${at}`;
        const { request, items } = await clients[at % 2].recommend({ scene: "trying", user, top: 5 });
        const [{ id }, ...others] = items.filter(({ channel }) => channel === "explore");
        expect([itemOf(id).isNew, others]).toEqual([true, []]);
        if (id === "item-55") await Promise.all(clients.map((each) => each.feedback({ request, user, item: id })));
        return id;
      });
      shown.push(await Promise.all(visits));
      const timesOf = (id) => shown.flat().filter((each) => each === id).length;
      const expected = [...new Set(shown.flat())].map((id) => [id, timesOf(id), id === "item-55" ? timesOf(id) : 0]);
      await expect
        .poll(async () => (await counts()).map((arm) => arm.slice(0, 3)).sort(), { timeout: 60_000 })
        .toEqual(expected.sort());
    }
    expect(shown[0].filter((id) => id === "item-55").length).toBeLessThan(10);
    const isFavoured = async (client) => {
      const lists = await Promise.all(
        USERS.slice(0, 12).map(({ id }) => client.recommend({ scene: "trying", user: `new-${id}`, top: 5 })),
      );
      return lists.filter((list) => idsOf(list).includes("item-55")).length >= 9;
    };
    for (const each of clients) await until("the clicked item to lead", () => isFavoured(each));
  });

  test("write feedback to the graph once, and keep it with its list, whichever of them hears it", async () => {
    const { clients, store } = await started();
    const user = "person-6";
    const reply = await clients[0].recommend({ scene: "kept", user, top: 3, context: { device: "tv" } });
    const [first, second, third] = idsOf(reply);
    const send = (at, item, more = {}) => clients[at].feedback({ request: reply.request, user, item, ...more });
    await Promise.all([
      send(1, first, { value: 4 }),
      send(1, second, { event: "hide" }),
      send(1, third, { value: 0 }),
      send(1, "no-such-item"),
    ]);
    await send(0, first, { value: 4 });
    const edgesOf = async (edge) => (await clients[0].neighbors({ node: `user:${user}`, edge })).neighbors;
    const bought = (await edgesOf("buy")).filter(({ id }) => !USERS[6].buy.includes(id));
    expect([bought, (await edgesOf("own")).map(({ id }) => id)]).toMatchObject([
      [{ id: first, weight: 4 }],
      expect.arrayContaining([second]),
    ]);
    const next = await clients[1].recommend({ scene: "kept", user, top: 3, cursor: reply.cursor });
    const lists = (await keptIn(store, "kept")).sort((a, b) => a.first - b.first);
    expect(lists).toMatchObject([
      { user, request: reply.request, context: { device: "tv" }, first: 1, items: reply.items },
      { first: 4, items: next.items, events: [] },
    ]);
    expect(Object.fromEntries(lists[0].events.map(({ item, edge, isClick }) => [item, [edge, isClick]]))).toEqual({
      [first]: ["buy", true],
      [second]: ["own", false],
      [third]: [undefined, false],
    });
    expect(idsOf(await clients[1].recommend({ scene: "kept", user, top: 100 }))).not.toContain(first);
  });

  test("keep feedback that reaches a server without its scene or its model, until one has them; but none of an erased user", async () => {
    const shared = { store: addressOf(), models: site.models };
    await loadShop(shared.store);
    const start = (more) => servingSite({ ...shared, ...more }, { config: { scenes }, upkeep: false, ...more });
    const first = await start();
    const users = ["person-7", "person-8", "person-9"];
    const replies = await Promise.all(users.map((user) => first.client.recommend({ scene: "kept", user, top: 1 })));
    await first.server.close();
    const time = "2026-02-01T00:00:00.000Z";
    const clicks = replies.map(({ request, items }, at) => ({ request, user: users[at], item: items[0].id, time }));
    const lacking = [await start({ config: {} }), await start({ models: folder() })];
    for (const [at, click] of [...clicks, clicks[0]].entries()) await lacking[at % 2].client.feedback(click);
    await Promise.all(lacking.map(({ server }) => server.close()));
    const waiting = () =>
      ServedStore.use(shared.store, async (served) => {
        const found = [];
        for await (const page of served.scan("waiting")) found.push(...page.map(([, { feedback }]) => feedback.user));
        return found.sort();
      });
    expect(await waiting()).toEqual(users);
    await erasePeople([users[2]], { ...shared, models: folder(), data: folder(), checkpoints: folder() });
    expect(await waiting()).toEqual(users.slice(0, 2));

    const { client } = await start();
    await expect.poll(waiting, { timeout: 60_000 }).toEqual([]);
    for (const { user, item } of clicks.slice(0, 2)) {
      const { neighbors } = await client.neighbors({ node: `user:${user}`, edge: "buy" });
      expect(neighbors.filter(({ id }) => id === item)).toMatchObject([
        { weight: 1, time: expect.stringMatching(/^2026-02-01/) },
      ]);
    }
    expect((await keptIn(shared.store, "kept")).map(({ events }) => events.length)).toEqual([1, 1]);
  });

  test("keep no more lists than the scene's limit between them, and a copy of the store has those", async () => {
    const { clients, store } = await started();
    await Promise.all(USERS.slice(0, 10).map(({ id }, at) => clients[at % 2].recommend({ scene: "few", user: id })));
    const copy = addressOf();
    await copyKept(store, copy);
    expect([(await keptIn(store, "few")).length, await keptIn(copy, "few")]).toEqual([3, await keptIn(store, "few")]);
  });

  test("forget an erased user and an erased item, and record nothing more of them", async () => {
    const { clients, store } = await started();
    const user = "person-17";
    const { request, items } = await clients[0].recommend({ scene: "kept", user, top: 100 });
    await clients[0].recommend({ scene: "kept", user: "person-18", top: 100, items: ["item-57"] });
    await clients[0].recommend({ scene: "kept", user: "person-19", top: 100 });
    const places = { store, models: join(folder(), "models"), data: join(folder(), "data"), checkpoints: folder() };
    expect(await erasePeople([user], places)).toMatchObject({ changed: ["what was served (rewritten)"], left: [] });
    await erasePeople(["item-57"], { ...places, node: "item" });
    await clients[1].feedback({ request, user, item: items[0].id });
    await clients[1].recommend({ scene: "kept", user });
    const kept = await ServedStore.use(store, async (served) => {
      const pages = [];
      for (const table of ["lists", "users", "arms"]) for await (const page of served.scan(table)) pages.push(page);
      return JSON.stringify(pages);
    });
    expect([/person-19/.test(kept), /person-17|item-57/.test(kept)]).toEqual([true, false]);
    if (kind === "embedded") expect(filesWith(store, ["served"], ["person-17", "item-57"])).toEqual([]);
  });

  test("what has expired is in no read, and a sweep deletes it", async () => {
    const served = new ServedStore(addressOf());
    onTestFinished(() => served.close());
    for (const [key, until] of [
      ["old", 1],
      ["new", Date.now() + 36e5],
    ])
      await served.amend("rings", recordKey(key), () => ({ until }));
    expect(await served.read("rings", recordKey("old"))).toBeUndefined();
    await sweepServed(served);
    const keys = [];
    for await (const page of served.scan("rings")) keys.push(...page.map(([key]) => key));
    expect(keys).toEqual([recordKey("new")]);
  });
});

describe("while the store is down", () => {
  const redis = serving("redis", hasRedis("redis"), (root) => startRedis(root));

  test("rules that only improve a list are done without, and those that bar items refuse", async () => {
    const shared = { store: urlOf(redis[0]), models: site.models };
    await loadShop(shared.store);
    const soft = {
      recall: "music",
      ...EVERY_RULE,
      pin: { item: "item-43", position: 1 },
      exclude_edges: [],
      samples: true,
    };
    const { post } = await servingSite(shared, { config: { scenes: { ...scenes, soft } }, upkeep: false });
    const ask = (scene) => post("recommend", { scene, user: "person-1", top: 5 });
    expect(idsOf((await ask("soft")).body)[0]).toBe("item-43");
    await redis[0].stop();
    const [during, ...barred] = await Promise.all(["soft", "all", "local"].map(ask));
    expect(during.body).toMatchObject({ degraded: true, items: new Array(5).fill({ channel: "popularity" }) });
    expect(barred.map(({ status }) => status)).toEqual([503, 503]);
  });
});
