import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { largestDifference } from "../../bench/stream/difference.js";
import { Random } from "../../core/random.js";
import { loadModel } from "../../index.js";
import { runJob } from "../../tasks/train.js";
import { Registry } from "../../training/registry/registry.js";
import { cli, csv, failure, folder, needs, opening } from "../fixtures.js";
import { clicks, tableOf } from "../tasks/rank/fixtures.js";
import { hasMpi, workIn } from "./workers.js";

const random = new Random("clusters");
const users = Array.from({ length: 600 }, (_, user) => user);
const near = (user, count) => 3 * random.below(count / 3) + (random.uniform() < 0.8 ? user % 3 : random.below(3));
const edges = (each, count) =>
  csv("src,dst", ...users.flatMap((user) => Array.from({ length: each }, () => [user, near(user, count)])));

const RANK = { task: "rank", samples: "clicks.csv", label: "label", rounds: 3 };
const NETWORK = { fanout: [3, 2], hidden: 8, heads: 2, batch: 24 };
const JOBS = {
  auto: { task: "lookalike", seeds: "seeds.csv" },
  dual: { task: "lookalike", seeds: "seeds.csv", model: "dual", ...NETWORK, fanout: [3] },
  classify: { task: "classify", labels: "few.csv", ...NETWORK },
  recall: { task: "recall", target: "listen", edges: [], channels: ["gnn"], hidden: 8, rounds: 2, batch: 25 },
  network: { ...RANK, model: "wide_deep", hidden: [8], objective: "pairwise", group: "request", batch: 51 },
  trees: { ...RANK, objective: "pairwise", group: "request", depth: 3 },
};
const NAMES = Object.keys(JOBS);

/** A ranking model that does `mischief` in its third step, on the last worker alone. */
const own = (mischief) => `import { Dense, tf } from "graphkin";
let steps = 0;
const { OMPI_COMM_WORLD_RANK: rank = 0, OMPI_COMM_WORLD_SIZE: size = 1 } = process.env;
export default ({ parameters, inputs, outputs }) => {
  const head = new Dense(parameters, "head", inputs, outputs);
  return (x) => {
    const logits = head.apply(x);
    if (++steps === 3 && Number(rank) === size - 1) ${mischief};
    return logits;
  };
};`;
const FAULTS = {
  // The root's value at 0 is finite, and its slope is not.
  nan: own("return tf.add(logits, tf.sqrt(tf.mul(logits, 0)))"),
  throws: own('throw new Error("out of luck")'),
  dies: own('process.kill(process.pid, "SIGKILL")'),
};

const jobFiles = (jobs) => Object.entries(jobs).map(([name, job]) => [`${name}.yaml`, { ...job, name }]);
const directory = folder({
  "graph.yaml": {
    nodes: { user: { file: "users.csv", features: { age: "number", city: "category" } }, artist: {} },
    edges: {
      friend: { from: "user", to: "user", undirected: true, file: "friends.csv" },
      listen: { from: "user", to: "artist", file: "listens.csv" },
    },
  },
  "users.csv": csv("id,age,city", ...users.map((user) => [user, 18 + random.below(50), `c${near(user, 6)}`])),
  "friends.csv": edges(2, 600),
  "listens.csv": edges(4, 60),
  "seeds.csv": csv("id", ...users.filter((user) => user % 3 === 0)),
  "ids.csv": csv("id", "stranger", ...users),
  "few.csv": csv("id,label", ...users.slice(0, 12).map((user) => [user, `k${user % 3}`])),
  "clicks.csv": tableOf(clicks(4500).map((row, at) => ({ ...row, request: `r${at >> 3}` }))),
  "campaigns.yaml": [
    { name: "lost", seeds: ["stranger"] },
    { name: "found", seeds: "seeds.csv", model: "ppr" },
  ],
  ...Object.fromEntries([
    ...jobFiles({ towers: { ...JOBS.recall, batch: undefined } }),
    ...jobFiles({ ...JOBS, tiny: { ...RANK, model: "fm", rounds: 1, batch: 2, where: "age > 66" } }),
    ...Object.entries(FAULTS).flatMap(([name, code]) => [
      [`${name}.js`, code],
      ...jobFiles({ [name]: { ...RANK, model: `./${name}.js` } }),
    ]),
  ]),
});

const work = (workers, calls) => workIn(directory, workers, calls);
const train = (name, models, options = {}) => ({ call: ["runJob", `${name}.yaml`], models, ...options });
const load = (models, name) => Registry.use(join(directory, models), (registry) => registry.load(name));
const read = (path) => readFileSync(join(directory, path), "utf8");

/** Batch jobs that write to the directory `out`, from the models that one process trained. */
const scoring = (out) =>
  [
    ...["auto", "dual", "classify"].map((name) => [
      "predictTable",
      name,
      { input: "ids.csv", out: `${out}/${name}.csv` },
    ]),
    ...["network", "trees"].map((name) => ["predictTable", name, { input: "clicks.csv", out: `${out}/${name}.csv` }]),
    ["recallTable", "recall", { users: "ids.csv", top: 5, out: `${out}/recall.csv` }],
    ["recallTable", "recall", { embeddings: "item", out: `${out}/embeddings.csv` }],
    ["runCampaigns", "campaigns.yaml", { out }],
  ].map((call) => ({ call, models: "one" }));

let [graph, unbroken] = [];
beforeAll(async () => {
  graph = await opening(join(directory, "graph.yaml"), join(directory, ".graphkin/store"));
  const endings = work(1, [...[...NAMES, "tiny", "nan"].map((name) => train(name, "one")), ...scoring("alone")]);
  unbroken = Object.fromEntries([...NAMES, "tiny", "nan"].map((name, at) => [name, endings[at]]));
}, 600_000);

test("a NaN gradient ends one process's job, and no model is saved", () => {
  expect(unbroken.nan.error).toMatch(/Training diverged/);
  expect(existsSync(join(directory, "one/nan"))).toBe(false);
});

describe("after SIGKILL", () => {
  const options = { checkpoints: "kept", checkpointInterval: 0, resume: true };
  /** Each is killed inside a loop; the first three while they are still being tried, and the others in their last stage. */
  const killAt = (name) =>
    ({ dual: 2, classify: 4, recall: 2 })[name] ?? unbroken[name].rounds - (name === "auto" ? 0 : 1);
  const resumed = {};
  let [refusals, restarted] = [];
  beforeAll(async () => {
    for (const [at, name] of [...NAMES, undefined].entries()) {
      const last = NAMES[at - 1];
      if (last === "classify") refusals = await refuse();
      const calls = [
        last && train(last, "again", options),
        name && train(name, "again", { ...options, killAt: killAt(name) }),
      ];
      [resumed[last]] = work(1, calls.filter(Boolean));
    }
  }, 600_000);

  async function refuse() {
    const attempt = (on = graph, more = {}) =>
      failure(
        runJob(on, join(directory, "classify.yaml"), {
          ...options,
          checkpoints: join(directory, "kept"),
          models: folder(),
          ...more,
        }),
      );
    const checkpoints = folder({ "tiny.checkpoint": readFileSync(join(directory, "kept/classify.checkpoint")) });
    const notices = [];
    const progress = { step() {}, notice: (message) => notices.push(message) };
    const afresh = { resume: true, orRestart: true, checkpoints, models: folder(), progress };
    restarted = { notices, ...(await runJob(graph, join(directory, "tiny.yaml"), afresh)) };
    const labels = read("few.csv");
    writeFileSync(join(directory, "few.csv"), `${labels}20,k2\n`);
    const files = await attempt();
    writeFileSync(join(directory, "few.csv"), labels);
    return {
      files,
      settings: await attempt(graph, { seed: 1 }),
      graph: await attempt(await opening(join(directory, "graph.yaml"))),
    };
  }

  test.each(NAMES)("%s resumes in the round where it stopped, and ends with the same bits", async (name) => {
    const [whole, again] = [await load("one", name), await load("again", name)];
    expect(largestDifference(whole.state, again.state)).toBe(0);
    expect(again.metrics.learning).toEqual(whole.metrics.learning);
    // The linear models of a blend are solved again, for their final weights.
    if (name === "auto") expect(resumed.auto.rounds).toBeLessThan(unbroken.auto.rounds);
    else expect(resumed[name]).toEqual({ rounds: unbroken[name].rounds - killAt(name) + 1 });
  });

  test.each(["settings", "files", "graph"])("a checkpoint of other %s is refused", (part) => {
    expect(refusals[part].message).toMatch(new RegExp(`differs in its ${part}\\. Run without \`resume\``));
  });

  test("with orRestart, it is passed over with a notice", () => {
    expect(restarted.version).toBe(1);
    expect(restarted.notices).toContainEqual(expect.stringMatching(/is of a run that differs/));
  });

  test("a job that succeeds leaves no checkpoint", () => {
    expect(readdirSync(join(directory, "kept"))).toEqual([]);
  });
});

describe("under MPI", () => {
  let [two, three] = [];
  const needsMpi = (context) => needs(context, hasMpi, "Open MPI");
  beforeAll(() => {
    if (!hasMpi) return;
    two = work(
      2,
      NAMES.map((name) => train(name, "two")),
    );
    const parts = { call: ["predictTable", "trees", { input: "clicks.csv", out: "parts/{part}.csv" }], models: "one" };
    three = work(3, [...["nan", "throws", "tiny"].map((name) => train(name, "three")), ...scoring("shared"), parts]);
  }, 600_000);

  test.for(NAMES)("two workers with half the batch each give %s the weights that one does", async (name, context) => {
    needsMpi(context);
    expect(two[NAMES.indexOf(name)]).toEqual(unbroken[name]);
    const [whole, shared] = [await load("one", name), await load("two", name)];
    expect(shared.version).toBe(1);
    const { choosers: blends, ...weights } = whole.state;
    const { choosers: _, ...sharedWeights } = shared.state;
    expect(largestDifference(weights, sharedWeights)).toBeLessThan(1e-4);
    if (!blends) return;
    // Rounding moves those weights of recall's blend that no score depends on, so the blends are compared by what they give.
    const scores = [];
    for (const models of ["one", "two"]) {
      const model = await loadModel(graph, name, { models: join(directory, models) });
      const lists = await model.recommend([...users.map(String), "stranger"], { top: 10 }).finally(() => model.close());
      scores.push(lists.flat().map(({ score }) => score));
    }
    expect(scores[0]).toHaveLength(6010);
    expect(largestDifference(...scores)).toBeLessThan(1e-4);
  });

  test("with recall's default batch, workers end with the very towers that one process does", async (context) => {
    needsMpi(context);
    const networks = [];
    for (const workers of [1, 2]) {
      work(workers, [train("towers", `towers-${workers}`)]);
      networks.push((await load(`towers-${workers}`, "towers")).state.networks);
    }
    expect(Object.keys(networks[0])).toEqual(["gnn"]);
    expect(largestDifference(...networks)).toBe(0);
  });

  test("on a long log, workers divide the towers' steps and the loss falls; spare ones and a resume change no bit", async (context) => {
    needsMpi(context);
    // A round has 30 steps here, so two workers divide it.
    const options = { workerSteps: 15, checkpoints: "local", checkpointInterval: 0, resume: true };
    work(1, [train("towers", "local-1", options)]);
    work(2, [train("towers", "local-2", options)]);
    work(3, [train("towers", "local-3", { ...options, killAt: 2 })]);
    expect(existsSync(join(directory, "local/towers.checkpoint"))).toBe(true);
    work(3, [train("towers", "local-3", options)]);
    const [one, two, three] = await Promise.all([1, 2, 3].map((workers) => load(`local-${workers}`, "towers")));
    expect(largestDifference(two.state.networks, three.state.networks)).toBe(0);
    expect(largestDifference(one.state.networks, two.state.networks)).toBeGreaterThan(1e-3);
    const [alone, divided] = [one, two].map(({ metrics }) => metrics.learning.map(({ loss }) => loss));
    expect(divided[0] - divided[1]).toBeGreaterThan((alone[0] - alone[1]) / 2);
  });

  test("more workers than a batch has rows take the same steps", async (context) => {
    needsMpi(context);
    expect(largestDifference((await load("one", "tiny")).state, (await load("three", "tiny")).state)).toBeLessThan(
      1e-4,
    );
  });

  test("one worker's NaN gradient, or its error, ends the job for all, and nothing is saved", (context) => {
    needsMpi(context);
    expect(three[0].error).toMatch(/^Training diverged/);
    expect(three[1].error).toBe("Worker 2: out of luck");
    expect(readdirSync(join(directory, "three")).filter((name) => name in FAULTS)).toEqual([]);
  });

  test("three workers write the files that one process does, even after a campaign that fails", (context) => {
    needsMpi(context);
    expect(three.slice(3).filter(({ error }) => error)).toEqual([]);
    const tables = (out) => readdirSync(join(directory, out)).filter((name) => name.endsWith(".csv"));
    expect(tables("shared")).toHaveLength(8);
    for (const name of tables("alone")) expect(read(`shared/${name}`), name).toBe(read(`alone/${name}`));
  });

  test("with {part} in the output's name, each worker writes a file, and together they have every row", (context) => {
    needsMpi(context);
    const names = readdirSync(join(directory, "parts"));
    expect(names).toEqual([0, 1, 2].map((rank) => `0000${rank}-of-00003.csv`));
    const [header, ...rows] = read("alone/trees.csv").trimEnd().split("\n");
    const parts = names.map((name) => read(`parts/${name}`).trimEnd().split("\n"));
    expect(parts.map(([first]) => first)).toEqual([header, header, header]);
    expect(parts.filter(({ length }) => length > 1).length).toBeGreaterThan(1);
    expect(parts.flatMap((lines) => lines.slice(1)).sort()).toEqual(rows.sort());
  });

  test("--workers prints one result, and a worker that is killed ends the job with an error", (context) => {
    needsMpi(context);
    const done = cli(directory, [
      "lookalike",
      "--seeds",
      "seeds.csv",
      "--model",
      "ppr",
      "--workers=2",
      "--resume",
      "--json",
    ]);
    expect(done.stderr).toMatch(/^There is no checkpoint .*starts afresh\.\nOnly 400 users .*\n$/);
    expect(JSON.parse(done.stdout).rows).toBe(400);
    expect(read("audience.csv")).toBe(read("alone/found.csv"));
    const killed = cli(directory, ["train", "dies.yaml", "--workers", "2"]);
    expect(killed).toMatchObject({ status: 1, stdout: "", stderr: expect.stringMatching(/A worker ended abruptly/) });
  });
});
