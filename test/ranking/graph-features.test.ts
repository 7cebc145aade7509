import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { applyUpdates, loadModel, Registry, saveModel, trainRecall } from "../../index.js";
import { csv, failure, folder, graphOf } from "../fixtures.js";
import { ranker } from "./fixtures.js";

const day = (number) => `2026-01-${String(number).padStart(2, "0")}T00:00:00Z`;
const ROWS = Array.from({ length: 40 }, (_, at) => ({
  user: `u${at % 3}`,
  item: `r${at % 4}`,
  time: day(1 + (at % 20)),
  label: at % 2,
}));
const models = folder();
let graph;

beforeAll(async () => {
  const store = join(folder(), "store");
  const edge = { from: "user", to: "room", src: "user", dst: "room" };
  graph = await graphOf(
    {
      nodes: {
        user: { file: "users.csv", features: { age: "number", city: "category" } },
        room: { file: "rooms.csv", features: { topic: "category" } },
      },
      edges: { visit: { ...edge, file: "visits.csv", time: "at" }, like: { ...edge, file: "likes.csv" } },
    },
    {
      "users.csv": csv("id,age,city", "u0,20,Oslo", "u1,30,Lima", "u2,,Oslo"),
      "rooms.csv": csv("id,topic", "r0,jazz", "r1,rock", "r2,", "r3,folk"),
      "visits.csv": csv(
        "user,room,at",
        `u0,r1,${day(2)}`,
        `u0,r0,${day(4)}`,
        `u0,r3,${day(6)}`,
        `u1,r0,${day(3)}`,
        `u2,r2,${day(1)}`,
      ),
      "likes.csv": csv("user,room", "u0,r1", "u0,r2"),
    },
    store,
  );
  await applyUpdates([{ op: "upsert", node: "user", id: "u0", attributes: { city: "Cork" }, time: day(8) }], { store });
});

const rawOf = async (model, request) => (await model.predict({ ...request, debug: true })).debug.map(({ raw }) => raw);

test("features from the graph are as of each sample's time, and never show its own edge", async () => {
  const features = ["user.*", "item.*", "user.history.visit", "user.history.visit.topic", "user.history.like"];
  const model = await ranker(ROWS, { features, rounds: 1 }, graph);
  const [early, late, stranger] = await rawOf(model, {
    rows: [
      { user: "u0", item: "r1", time: day(6) },
      { user: "u0", item: "r0", time: day(9) },
      { user: "nobody", item: "r0", time: day(4) },
    ],
  });
  expect(early).toEqual({
    "user.age": 20,
    "user.city": null,
    "user.degree.visit": 2,
    "item.topic": "rock",
    "item.degree.^visit": 1,
    "user.history.visit": ["r1", "r0"],
    "user.history.visit.topic": ["rock", "jazz"],
    "user.history.like": ["r2"],
  });
  expect(late).toMatchObject({ "user.city": "Cork", "user.degree.visit": 3, "item.degree.^visit": 2 });
  expect(stranger).toMatchObject({ "user.age": null, "user.history.visit": null, "item.degree.^visit": 1 });
  expect(await rawOf(model, { user: "u0", items: ["r0"] })).toEqual([late]);
});

test("samples with no time see neither their own event nor a degree that counts it", async () => {
  const model = await ranker(
    ROWS.map(({ time: _, ...row }) => row),
    { features: ["user.*", "user.history.visit"], rounds: 1 },
    graph,
  );
  expect(await rawOf(model, { user: "u0", items: ["r0"] })).toEqual([
    { "user.age": 20, "user.city": "Cork", "user.history.visit": ["r1", "r3"] },
  ]);
});

test("a ranker keeps its own copy of a recall model's embeddings", async () => {
  const recall = await trainRecall(graph, { target: "visit", channels: ["gnn"], hidden: 4 });
  await saveModel(recall, "rooms", { models });
  const model = await ranker(
    ROWS,
    { features: ["match.rooms", "user.embedding.rooms", "item.embedding.rooms"], model: "lr", rounds: 1, models },
    graph,
  );
  await saveModel(model, "ctr", { models });
  await Registry.use(models, (registry) => registry.remove("rooms", true));
  const restored = await loadModel(graph, "ctr", { models });
  const [now] = await rawOf(restored, { user: "u0", items: ["r2"] });
  const [user, item] = [
    (await recall.embeddings("user", Int32Array.of(0))).values,
    (await recall.embeddings("item", Int32Array.of(2))).values,
  ];
  expect(now["match.rooms"]).toBeCloseTo(
    user.reduce((total, value, at) => total + value * item[at], 0),
    4,
  );
  const [before] = await rawOf(restored, { user: "u0", items: ["r2"], context: { time: day(3) } });
  expect(before["user.embedding.rooms"]).not.toEqual(now["user.embedding.rooms"]);
});

test("a name that the graph lacks is refused, with the nearest", async () => {
  expect((await failure(ranker(ROWS, { features: ["user.agee"] }, graph))).message).toMatch(/Did you mean "user.age"/);
});
