import { join } from "node:path";
import { expect, test } from "vitest";
import { mean } from "../../../core/arrays.js";
import { Random } from "../../../core/random.js";
import { runJob, saveModel, trainRecall } from "../../../index.js";
import { rotationOnto, UnseenEmbeddings } from "../../../tasks/rank/unseen-embeddings.js";
import { auc } from "../../../training/metrics.js";
import { csv, failure, folder, graphOf } from "../../fixtures.js";
import { ranker, resultOf, tableOf } from "./fixtures.js";

const models = folder();
const TOWERS = { target: "visit", channels: ["dnn"], quotas: { dnn: 1 }, hidden: 16, rounds: 1 };
const timeOf = (minute) => new Date(Date.UTC(2026, 0, 1) + minute * 60_000).toISOString();

/** Pairs with labels by a coin. Each positive is an edge of the graph, from the sample's own time. */
async function coinFlips(isTimed) {
  const random = new Random("pairs");
  const pairs = random.choose(
    Array.from({ length: 300 * 200 }, (_, at) => at),
    3200,
  );
  const rows = Array.from(pairs, (pair, at) => ({
    user: `u${pair % 300}`,
    item: `r${Math.floor(pair / 300)}`,
    ...(isTimed && { time: timeOf(at) }),
    label: random.below(2),
  }));
  const edges = rows.filter(({ label }) => label).map(({ label: _, ...row }) => Object.values(row));
  const graph = await graphOf(
    {
      nodes: { user: { file: "users.csv" }, room: { file: "rooms.csv" } },
      edges: { visit: { from: "user", to: "room", file: "visits.csv", time: isTimed ? "at" : undefined } },
    },
    {
      "users.csv": csv("id", ...new Set(rows.map(({ user }) => user))),
      "rooms.csv": csv("id", ...new Set(rows.map(({ item }) => item))),
      "visits.csv": csv(isTimed ? "src,dst,at" : "src,dst", ...edges),
    },
  );
  const recall = await trainRecall(graph, TOWERS);
  const name = isTimed ? "timed" : "untimed";
  await saveModel(recall, name, { models });
  return { graph, rows, recall, name };
}

test.each([
  [true, /before each of their periods/],
  [false, /in 3 folds/],
])("a recall model that has learned the samples' own edges gives no label away (times: %s)", async (isTimed, way) => {
  const { graph, rows, recall, name } = await coinFlips(isTimed);
  const notices = [];
  const progress = { step() {}, notice: (text) => notices.push(text) };
  const model = await ranker(rows, { features: [`match.${name}`], rounds: 2, models, progress }, graph);
  expect(notices.join()).toMatch(way);
  expect(Math.abs(resultOf(model).auc - 0.5)).toBeLessThan(0.1);

  // The model that is served does know them.
  const { debug } = await model.predict({ rows: rows.map(({ label: _, ...row }) => row), debug: true });
  const matches = (label) =>
    debug.flatMap(({ raw }, at) => (rows[at].label === label ? (raw[`match.${name}`] ?? []) : []));
  expect(auc(matches(1), matches(0))).toBeGreaterThan(0.65);
  await model.close();

  if (isTimed) {
    const early = rows.map(({ item: _, ...row }, at) => ({ ...row, time: timeOf(at - 10_000) }));
    const refused = await failure(ranker(early, { features: [`user.embedding.${name}`], models }, graph));
    expect(refused.message).toMatch(/too few events came before them/);

    // A stream cannot train again, so only the samples that come after the model's events get its match.
    const stream = (samples) => {
      const job = {
        task: "rank",
        name: "stream",
        stream: true,
        samples: "*.csv",
        features: [`match.${name}`],
        batch: 64,
      };
      const directory = folder({ "job.yaml": job, "1.csv": tableOf(samples) });
      return runJob(graph, join(directory, "job.yaml"), { models, checkpoints: folder() });
    };
    expect((await failure(stream(rows))).message).toMatch(/no better than chance/);
    const later = await stream(rows.map((row, at) => ({ ...row, time: timeOf(10_000 + at) })));
    expect(later.metrics.heldBack.labels[0].auc).toBeGreaterThan(0.6);
  } else {
    const other = await trainRecall(graph, { ...TOWERS, seed: 1 });
    const items = Int32Array.from({ length: 100 }, (_, at) => at);
    const { values } = await recall.embeddings("item", items);
    const gap = async (rotation) => {
      const found = await new UnseenEmbeddings(other, [], rotation).embeddings("item", items, {});
      return mean(found.values.map((value, at) => (value - values[at]) ** 2));
    };
    expect(await gap(await rotationOnto(other, recall))).toBeLessThan(0.8 * (await gap()));
    await other.close();
  }
  await recall.close();
});
