import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { factsOf } from "../../bench/live/replay.js";
import { writeSocialGraph } from "../../examples/social-graph.js";
import { trainLookalike } from "../../gnn/lookalike/trainer.js";
import { neighborsOf } from "../../graph-store/queries.js";
import { loadModel, saveModel } from "../../jobs/tasks.js";
import { loadGraph } from "../../loaders/graph/load.js";
import { applyUpdates } from "../../loaders/updates/apply.js";
import { cli, csv, failure, folder, opening, reading } from "../fixtures.js";

let store;
beforeEach(async () => {
  store = join(folder(), "store");
  const user = { features: { age: "number", likes: "tokens", taste: "vector" } };
  const listen = { from: "user", to: "artist", weight: "plays", time: "at", where: "plays >= 3" };
  await loadGraph(
    { nodes: { user, artist: {} }, edges: { friend: { from: "user", to: "user", undirected: true }, listen } },
    { store },
  );
});

const fileOf = (...lines) => join(folder({ "updates.jsonl": csv(...lines) }), "updates.jsonl");
const GOOD = '{"op":"upsert","node":"user","id":"1","attributes":{"taste":[1,2]}}';

test("ids keep every digit, a source's filter holds, and updates with no time keep their order", async () => {
  const edge = (op) => `{"op":"${op}","edge":"friend","src":9007199254740993,"dst":"007","weight":3}`;
  const listen = (weight) =>
    JSON.stringify({
      op: "upsert",
      edge: "listen",
      src: "007",
      dst: `a${weight}`,
      weight,
      time: "2026-01-05T10:00:00Z",
    });
  const file = fileOf(
    edge("upsert"),
    edge("delete"),
    "",
    edge("upsert"),
    listen(2),
    listen(3),
    '{"op":"upsert","node":"user","id":7,"attributes":{"Age":"31","likes":"jazz, folk"}}',
  );
  expect(cli(".", ["apply", file, "--store", store, "--json"]).stdout).toBe(
    '{"applied":5,"stale":0,"erased":0,"filtered":1}\n',
  );
  expect(await reading(store, factsOf)).toEqual([
    "artist:a3",
    "friend 007 9007199254740993  3",
    "listen 007 a3 1767607200000 3",
    "user:007",
    "user:7",
    "user:7 age 31",
    "user:7 likes jazz,folk",
    "user:9007199254740993",
  ]);
});

test.each([
  ['{"op":"upsert","edge":"frend","src":"1","dst":"2"}', 'Did you mean "friend"?'],
  ['{"op":"upsert","edge":"friend","src":"1","dst":""}', "The id dst is empty"],
  ['{"op":"upsert","edge":"friend","src":"1","dst":"2","wieght":2}', 'Did you mean "weight"?'],
  ['{"op":"upsert","edge":"friend","src":"1","dst":"2","weight":-1}', "negative"],
  ['{"op":"upsert","edge":"friend","src":"1","dst":"2","time":"2999-01-01"}', "in the future"],
  ['{"op":"upsert","edge":"friend","src":"1","dst":"2","time":"03/04/2026"}', "is not a time"],
  ['{"op":"upsert","edge":"listen","src":"1","dst":"2","weight":5}', "has no time"],
  ['{"op":"upsert","node":"user","id":"1","attributes":{"age":"old"}}', "not a number"],
  ['{"op":"upsert","node":"user","id":"1","attributes":{"taste":[1,2,3]}}', "not a list of 2 numbers"],
  ['{"op":"upsert","node":"user","id":"1","attributes":{"__proto__":1,"aeg":1}}', "attribute"],
  ['{"op":"merge","node":"user","id":"1"}', "op"],
  ['{"op":"upsert","node":"user","id":"1"', "not JSON"],
  ["[1]", "not a JSON object"],
])("%s is refused with its row, and nothing is applied", async (line, message) => {
  const error = await failure(applyUpdates(fileOf(GOOD, line), { store }));
  expect(error.code).toBe("bad-input");
  expect(error.message).toMatch(/updates\.jsonl, row 2: /);
  expect(error.message).toContain(message);
  expect(await reading(store, factsOf)).toEqual([]);
});

test("a saved model scores a user who was added later, and leaves out those who were deleted or erased", async () => {
  const models = folder();
  const files = await writeSocialGraph(folder(), 600);
  const graph = await opening(files.graph, store);
  const model = await trainLookalike(graph, { seeds: files.seeds });
  const [first, second, third] = (await model.audience({ top: 3 })).map(({ id }) => id);
  await saveModel(model, "shoes", { models });
  const befriend = (dst) => ({ op: "upsert", edge: "friend", src: "new", dst });
  await applyUpdates(
    [
      { op: "delete", node: "user", id: first },
      { op: "erase", node: "user", id: second },
      ...["u0", "u12", "u24", third].map(befriend),
    ],
    { store },
  );
  // A reader that was already open does not know the newcomer, and must not trip over their edges.
  expect((await neighborsOf(graph, `user:${third}`)).map(({ id }) => id)).not.toContain("");
  expect((await model.audience({ top: "all" })).filter(({ id }) => [first, second, ""].includes(id))).toEqual([]);
  await model.close();
  await reading(store, async (now) => {
    const saved = await loadModel(now, "shoes", { models });
    const ids = (await saved.audience({ top: "all" })).map(({ id }) => id);
    expect([ids.includes(first), ids.includes(second), ids.indexOf("new") < 200 && ids.includes("new")]).toEqual([
      false,
      false,
      true,
    ]);
    expect(await saved.score([first, second])).toEqual([null, null]);
    await saved.close();
  });
});
