/** A feed that is killed and resumed, or shared by two workers, is the feed that one unbroken process trains. */
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { largestDifference } from "../../../bench/stream/difference.js";
import { GRAPH_YAML, VideoSite } from "../../../examples/video-site.js";
import { loadModel, Registry } from "../../../index.js";
import { folder, needs, opening } from "../../fixtures.js";
import { hasMpi, workIn } from "../../training/workers.js";
import { JOB } from "./site.js";

const job = { task: "feed", name: "home", ...JOB, channels: ["dnn"], hidden: 4, rounds: 1, impressions: "shown.csv" };
const directory = folder({ ...new VideoSite(120).files(600), "graph.yaml": GRAPH_YAML, "job.yaml": job });
const train = (workers, models, options = {}) =>
  workIn(directory, workers, [{ call: ["runJob", "job.yaml"], models, ...options }])[0];
const load = (models) => Registry.use(join(directory, models), (registry) => registry.load("home"));

let [graph, unbroken] = [];
beforeAll(async () => {
  graph = await opening(join(directory, "graph.yaml"), join(directory, ".graphkin/store"));
  unbroken = train(1, "one");
  expect(unbroken.error).toBeUndefined();
}, 600_000);

test("killed in its ranker's last round, it resumes, and ends with the same bits", async () => {
  const options = { checkpoints: "kept", checkpointInterval: 0, resume: true };
  train(1, "again", { ...options, killAt: unbroken.rounds });
  const resumed = train(1, "again", options);
  const [whole, again] = [await load("one"), await load("again")];
  expect(whole.metrics.isKept).toBe(true);
  expect(resumed.rounds).toBeLessThan(unbroken.rounds);
  const weightsOf = ({ state }) => [state.recall.state, state.ranker.model.state, state.ranker.plan];
  expect(largestDifference(weightsOf(whole), weightsOf(again))).toBe(0);
  expect(again.metrics.results).toEqual(whole.metrics.results);
}, 600_000);

test("two workers save one version, which gives the same scores", async (context) => {
  needs(context, hasMpi, "Open MPI");
  expect(train(2, "two")).toEqual(unbroken);
  const scores = [];
  for (const models of ["one", "two"]) {
    const model = await loadModel(graph, "home@1", { models: join(directory, models) });
    const lists = await model.recommend(["u1", "u2", "u3", "nobody"], { context: { device: "tv" } });
    scores.push(lists.flat().map(({ score }) => score));
    expect(model.ranks).toBe(true);
    await model.close();
  }
  expect(largestDifference(...scores)).toBeLessThan(1e-3);
}, 600_000);
