/** A feed's new version beside the live one, recall and ranker together. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { followJob, Registry, saveModel, trainFeed } from "../../../index.js";
import { csv, folder } from "../../fixtures.js";
import { siteOf } from "./site.js";

/** Recall that knows nothing of a user, so that the rankers decide. */
const JOB = { target: "watch", channels: ["trending"], candidates: 100 };
const day = (number) => new Date(Date.UTC(2026, 0, 1 + number)).toISOString();
let [graph, store, site, files, fromEvents] = [];

beforeAll(async () => {
  ({ graph, store, site, files } = await siteOf(undefined, 150));
  fromEvents = await trainFeed(graph, JOB);
});
afterAll(() => fromEvents.close());

/** How a version passed the gate, or why it did not. */
const offer = (models, model) =>
  saveModel(model, "home", { models }).then(
    ({ review }) => review,
    ({ message }) => message,
  );

/** A registry whose live version knows nothing of the last week. */
async function lastWeeks(settings) {
  const models = folder();
  const model = await trainFeed(graph, { ...JOB, ...settings, before: day(53) });
  await offer(models, model).finally(() => model.close());
  return models;
}

test("a version with the same recall that has lost a good ranker stays out, and one that keeps it goes live", async () => {
  const models = await lastWeeks({});
  const bare = Object.create(fromEvents, { ranker: {}, judgedRanker: {}, state: { value: { depth: 100 } } });
  expect(await offer(models, bare)).toMatch(/not live. It is clearly worse than version 1: .* users' events newer/);
  expect(await offer(models, fromEvents)).toMatch(/^It replaced version 1: .* users' events newer/);
});

test("a job that drops its impressions stays out, by the newer ones; `--follow` learns from those, and only once", async () => {
  const [head, ...all] = files["shown.csv"].trim().split("\n");
  // Here the device alone decides what is taken.
  const rows = all
    .map((row) => row.split(","))
    .filter(([, , time, position]) => time >= day(47) && position <= 5)
    .map((row) => row.with(5, Number(site.videos[row[1].slice(1)].minutes > 30 === (row[4] === "tv"))));
  const shownBefore = (end) => csv(head, ...rows.filter(([, , time]) => time < end));
  const directory = folder({
    "shown.csv": shownBefore(day(53)),
    "job.yaml": { task: "feed", name: "home", ...JOB, impressions: "shown.csv" },
  });
  const impressions = join(directory, "shown.csv");
  const models = await lastWeeks({ impressions });
  writeFileSync(impressions, shownBefore(day(60)));
  expect(await offer(models, fromEvents)).toMatch(
    /not live. It is clearly worse than version 1: its NDCG@20 .* logged lists newer/,
  );

  const round = async () => {
    const stop = new AbortController();
    const onRound = (each) => stop.abort(each);
    await followJob(join(directory, "job.yaml"), { store, models, signal: stop.signal, onRound });
    return stop.signal.reason;
  };
  expect(await round()).toMatchObject({ outcome: "promoted", version: 3 });
  await Registry.use(models, (registry) => registry.rollback("home"));
  expect((await round()).outcome).toBe("waiting");
});
