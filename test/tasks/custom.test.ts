import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeSocialGraph } from "../../examples/social-graph.js";
import { runJob } from "../../index.js";
import { cli, folder, opening, readCsv } from "../fixtures.js";

// A module imports the built package, so these run the built command.
const MODULE = /```js\n(.*?)```/s.exec(readFileSync(new URL("../../docs/training-api.md", import.meta.url), "utf8"))[1];

test("the manual's model learns, and its saved version ranks the seeds first; a module of the wrong form is refused", async () => {
  const directory = folder({
    "good.js": MODULE.replace("maxEpochs: 10", "maxEpochs: 2"),
    "idle.js": MODULE.replace("export async function train", "async function train"),
    "shallow.js": MODULE.replace("second.apply(blocks[1], hidden, pass)", "hidden"),
    ...Object.fromEntries(
      ["good", "idle", "shallow"].map((name) => [`${name}.yaml`, { task: "custom", name, model: `./${name}.js` }]),
    ),
  });
  await writeSocialGraph(directory, 300);
  cli(directory, ["load"]);
  expect(cli(directory, ["train", "good.yaml"])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("validation score"),
  });
  cli(directory, ["predict", "good", "--input", "users.csv", "--out", "scored.csv"]);
  const seeds = new Set(readCsv(join(directory, "seeds.csv")).map(({ id }) => id));
  cli(directory, ["embed", "good", "--input", "users.csv", "--out", "embedded.csv"]);
  // The module scores by the sigmoid of its one output.
  const [output] = JSON.parse(readCsv(join(directory, "embedded.csv"))[0].embedding);
  expect(1 / (1 + Math.exp(-output))).toBeCloseTo(Number(readCsv(join(directory, "scored.csv"))[0].score), 5);
  const ranked = readCsv(join(directory, "scored.csv")).sort((a, b) => b.score - a.score);
  expect(ranked.slice(0, 60).filter(({ id }) => seeds.has(id)).length).toBeGreaterThan(0.8 * seeds.size);
  expect(cli(directory, ["train", "idle.yaml"]).stderr).toContain("exports no function `train`");
  expect(cli(directory, ["train", "shallow.yaml"]).stderr).toContain("Return a row for each seed");
});

/** A module that gives everyone one score, and takes that as its measure. */
const judged = (score) => `import { comparePaired, layerHops, tf } from "graphkin";
export default () => ({ hops: layerHops([1]), apply: ({ spec }) => tf.fill([spec.seeds.length, 1], ${score}) });
export const train = async (model) => ({ state: await model.parameters.snapshot(), learning: [] });
export async function compare(model, live) {
  const users = await model.data.graph.members("user");
  const paired = { measure: "score", unit: "users", candidate: await model.predict(users) };
  const direct = await live.compareOn(model.data.graph, async (rival) =>
    comparePaired({ ...paired, against: "live", rival: await rival.predict(users) }),
  );
  return [...comparePaired({ ...paired, against: "zero", rival: new Float32Array(users.length) }), ...direct];
}`;

test("a module's own `compare` keeps out a version that is worse than the live one, or than its baseline", async () => {
  const scores = [2, 1, -1, 3];
  const directory = folder(Object.fromEntries(scores.map((score) => [`${score}.js`, judged(score)])));
  const graph = await opening((await writeSocialGraph(directory, 60)).graph);
  const outcomes = [];
  for (const score of scores) {
    const job = join(
      folder({ "job.yaml": { task: "custom", name: "m", model: join(directory, `${score}.js`) } }),
      "job.yaml",
    );
    const outcome = await runJob(graph, job, { models: join(directory, "models") }).catch((error) => error);
    outcomes.push(outcome.message ?? outcome.review);
  }
  expect(outcomes).toEqual([
    undefined,
    expect.stringMatching(/Version 2 of m was saved.*worse than version 1: its score is 1.000, against 2.000/),
    expect.stringMatching(/worse than zero: its score is -1.000.* on 60 users/),
    expect.stringMatching(/^It replaced version 1: its score is 3.000, against 2.000/),
  ]);
});
