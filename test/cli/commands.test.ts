import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { writeSocialGraph } from "../../examples/social-graph.js";
import { cli, csv, folder, largestGap, readCsv } from "../fixtures.js";

let directory;
let seeds;
const read = (name) => readFileSync(join(directory, name), "utf8");
const rowsOf = (name) => readCsv(join(directory, name));
const write = (name, text) => writeFileSync(join(directory, name), text);
const JOB = ["lookalike", "--seeds", "seeds.csv", "--top", "100"];

function run(...args) {
  const { status, stdout, stderr } = cli(directory, [...args, "--json"]);
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

beforeAll(async () => {
  directory = folder();
  await writeSocialGraph(directory, 1500);
  seeds = rowsOf("seeds.csv").map(({ id }) => id);
  run("init", "users.csv", "friends.csv", "--out", "guessed.yaml");
  run("load", "guessed.yaml");
});

test.each([["--version"], ["models"], ["stats"]])("%s loads no table engine, tensors or servers", (command) => {
  const coverage = folder();
  expect(cli(directory, [command], { NODE_V8_COVERAGE: coverage }).status).toBe(0);
  const scripts = readdirSync(coverage).flatMap(
    (name) => JSON.parse(readFileSync(join(coverage, name), "utf8")).result,
  );
  const packages = new Set(scripts.map(({ url }) => /node_modules\/([^/]+)/.exec(url)?.[1]));
  expect(packages).toContain("commander");
  for (const heavy of ["@duckdb", "@tensorflow", "@aws-sdk", "@grpc", "fastify", "kafkajs"])
    expect(packages).not.toContain(heavy);
});

test("global options come before the command, after it, or from the environment", () => {
  const [store, elsewhere] = [join(directory, ".graphkin/store"), folder()];
  const stats = run("stats");
  expect(stats).toMatchObject({
    nodes: { user: 1500 },
    edges: { friend: expect.any(Number) },
    bytes: expect.any(Number),
  });
  for (const [args, env] of [
    [["--store", store, "stats"]],
    [["stats", "--store", store]],
    [["stats"], { GRAPHKIN_STORE: store }],
  ])
    expect(JSON.parse(cli(elsewhere, args, env).stdout)).toEqual(stats);
});

test("neighbors and sample print edges", () => {
  const friends = run("neighbors", "user:u1", "--edge", "friend").map(({ id }) => id);
  write("hidden.csv", csv("edge,src,dst", ...friends.slice(2).map((id) => `friend,${id},u1`)));
  const { hops } = run(
    "sample",
    "user:u1",
    "--path",
    "friend,friend",
    "--fanout",
    "3,1",
    "--weighted",
    "--exclude",
    "hidden.csv",
  );
  expect(hops.map(({ edges }) => edges.length)).toEqual([2, 2]);
  expect(hops[0].edges.map(({ dst }) => dst).sort()).toEqual(friends.slice(0, 2));
});

test("the same seed gives the same bytes, and predict gives the audience's scores in the input's order", () => {
  write("some.csv", csv(...seeds, "stranger"));
  const result = run(...JOB, "--seeds", "some.csv", "--seed", "7", "--name", "shoes");
  expect(result).toMatchObject({
    rows: 100,
    signal: "found",
    seeds: { given: seeds.length + 1, matched: seeds.length },
    saved: { version: 1 },
  });
  run(...JOB, "--seed", "7", "--out", "again.csv");
  expect(read("again.csv")).toBe(read("audience.csv"));
  const audience = rowsOf("audience.csv");
  expect([Object.keys(audience[0]), audience.map(({ rank }) => Number(rank))]).toEqual([
    ["id", "score", "rank"],
    audience.map((_, at) => at + 1),
  ]);

  write(
    "ask.csv",
    csv("note,user", `=1+1,${audience[9].id}`, "x,stranger", `y,${audience[0].id}`, `z,${audience[9].id}`),
  );
  expect(run("predict", "shoes", "--input", "ask.csv", "--out", "scored.csv")).toMatchObject({ rows: 4, unknown: 1 });
  const scored = rowsOf("scored.csv");
  expect(scored.map(({ note }) => note)).toEqual(["'=1+1", "x", "y", "z"]);
  expect(
    largestGap(
      scored.map(({ score }) => score),
      [audience[9].score, "", audience[0].score, audience[9].score],
    ),
  ).toBeLessThan(1e-6);

  run(...JOB, "--seed", "7", "--out", "audience.parquet");
  run("predict", "shoes@1", "--input", "audience.parquet", "--out", "scored.jsonl");
  expect(JSON.parse(read("scored.jsonl").split("\n")[0])).toEqual({
    id: audience[0].id,
    input_score: Number(audience[0].score),
    rank: 1,
    score: expect.closeTo(Number(audience[0].score), 5),
  });
});

test("exclusions and a stable control group leave the audience full", () => {
  run(...JOB, "--top", "all", "--out", "all.csv");
  const all = rowsOf("all.csv").map(({ id }) => id);
  expect(all).toHaveLength(1500 - seeds.length);
  write("not.txt", csv(...all.slice(0, 5)));
  run(...JOB, "--exclude", "not.txt", "--holdout", "20%", "--out", "held.csv");
  const [chosen, control] = ["held.csv", "held.control.csv"].map((name) => rowsOf(name).map(({ id }) => id));
  expect(chosen).toEqual(
    all
      .slice(5)
      .filter((id) => !control.includes(id))
      .slice(0, 100),
  );
  run(...JOB, "--top", "all", "--holdout", "0.2", "--seed", "3", "--model", "ppr", "--out", "other.csv");
  const everyControl = rowsOf("other.control.csv").map(({ id }) => id);
  expect(everyControl).toEqual(expect.arrayContaining(control));
  expect(everyControl.length / all.length).toBeCloseTo(0.2, 1);
});

test("seeds match by email, and the upload file holds only hashes; no report or model holds a key", () => {
  const hash = (text) => createHash("sha256").update(text).digest("hex");
  write(
    "emails.csv",
    csv(
      "Email",
      ...seeds.map((id, at) => (at % 2 ? hash(`${id}@example.com`) : ` ${id.toUpperCase()}@Example.com`)),
      "lost@example.com",
    ),
  );
  const { stdout, stderr } = cli(directory, [
    ...JOB,
    "--seeds",
    "emails.csv",
    "--match",
    "email",
    "--columns",
    "email",
    "--hash",
    "sha256",
    "--out",
    "upload.csv",
    "--name",
    "keyed",
  ]);
  run(...JOB, "--out", "plain.csv");
  expect(read("upload.csv")).toBe(csv("email", ...rowsOf("plain.csv").map(({ id }) => hash(`${id}@example.com`))));
  const saved = readdirSync(join(directory, ".graphkin/models/keyed/v1")).map((name) =>
    read(`.graphkin/models/keyed/v1/${name}`),
  );
  expect([stdout, stderr, read("upload.html"), ...saved].join()).not.toMatch(/example\.com/i);
});

test("an explanation gives attributes and the number of seed friends, and names no seed", () => {
  run(...JOB, "--explain", "--out", "why.csv");
  const rows = rowsOf("why.csv");
  const friends = run("neighbors", `user:${rows[0].id}`).filter(({ id }) => seeds.includes(id));
  expect(Number(rows[0].seed_friends)).toBe(friends.length);
  const ages = rows.flatMap(({ reasons }) => /age: (\d+)/.exec(reasons)?.[1] ?? []);
  expect(ages.length).toBeGreaterThan(30);
  expect(Math.max(...ages)).toBeLessThan(50);
  expect(`${read("why.csv")} ${read("why.html")}`.split(/\W+/).filter((word) => seeds.includes(word))).toEqual([]);
});

test("campaigns share a run, each gets what it would alone, and one failure spares the rest", () => {
  write(
    "week.yaml",
    `campaigns:
  - { name: broken, seeds: gone.csv }
  - { name: wide, seeds: seeds.csv }
  - { name: young, seeds: seeds.csv, top: 20, where: age < 30, exclude: seeds.csv, save: true }`,
  );
  const { status, stdout } = cli(directory, ["lookalike", "--campaigns", "week.yaml", "--top", "100", "--json"]);
  const [broken, wide, young] = JSON.parse(stdout).campaigns;
  expect([status, broken.error.message]).toEqual([2, expect.stringMatching(/no file gone.csv/)]);
  run(...JOB, "--out", "alone.csv");
  expect(read("audiences/wide.csv")).toBe(read("alone.csv"));
  const both = rowsOf("audiences/young.csv").filter(({ id }) => read("alone.csv").includes(`${id},`)).length;
  expect([young.overlap.wide, wide.overlap.young, young.result.saved.name]).toEqual([both / 20, both / 100, "young"]);
  expect(read("audiences/summary.html")).toMatch(/broken failed/);
});

test("train runs any task, and predict labels rows from the saved version", () => {
  write(
    "labels.csv",
    csv("id,label", ...Array.from({ length: 200 }, (_, user) => `u${user},${user % 12 < 6 ? "east" : "west"}`)),
  );
  write("topics.yaml", "{ task: classify, name: sides, labels: labels.csv, model: sage, fanout: [5, 3], hidden: 16 }");
  write("shoes.yaml", "{ task: lookalike, name: boots, seeds: seeds.csv, model: ppr, sample_where: age > 0 }");
  for (const job of ["topics.yaml", "shoes.yaml"])
    expect(readFileSync(join(directory, run("train", job).report), "utf8")).toMatch(/Learning curve/);
  run("predict", "sides", "--input", "labels.csv", "--out", "sides.csv");
  expect(rowsOf("sides.csv").filter((row) => row.label === row.input_label).length).toBeGreaterThan(170);
});

test("random seeds are called no signal in the terminal and in the report", () => {
  write("random.csv", csv("id", ...Array.from({ length: 100 }, (_, at) => `u${(at * 617) % 1499}`)));
  expect(cli(directory, [...JOB, "--seeds", "random.csv", "--out", "random-audience.csv"])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/No signal.*not clearly better than chance/),
  });
  expect(read("random-audience.html")).toMatch(/No signal.*not clearly better than chance/);
});

test("with no addon, the portable operators give the same audience, and a notice says so", async () => {
  const small = folder();
  await writeSocialGraph(small, 120);
  cli(small, ["load"]);
  const job = [
    "lookalike",
    "--seeds",
    "seeds.csv",
    "--top",
    "all",
    "--model",
    "gat",
    "--hidden",
    "4",
    "--heads",
    "2",
    "--fanout",
    "3,2",
    "--name",
    "m",
  ];
  expect(cli(small, job, { GRAPHKIN_ADDON: "none" })).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/portable operators/),
  });
  cli(small, ["predict", "m", "--input", "audience.csv"]);
  const rows = readCsv(join(small, "predictions.csv"));
  expect(
    largestGap(
      rows.map(({ score }) => score),
      rows.map((row) => row.input_score),
    ),
  ).toBeLessThan(1e-5);
});

describe("a mistake gives exit code 2 and a remedy, with no stack trace and the output as it was", () => {
  test.each([
    [[...JOB, "--seeds", "labels-none.csv"], /There is no file/],
    [[...JOB, "--seeds", "strangers.csv"], /None of the 2 seeds in strangers.csv is a user in the graph, such as "x"/],
    [[...JOB, "--where", "agee > 3"], /Did you mean "age"/],
    [[...JOB, "--where", "age > 300"], /matches nobody/],
    [[...JOB, "--where", 'email == "u1@example.com"'], /"email", which user does not have/],
    [[...JOB, "--sample-where", "nope"], /"nope", which user does not have/],
    [[...JOB, "--top", "0"], /whole number/],
    [[...JOB, "--model", "best"], /model.*auto/],
    [[...JOB, "--aggregator", "max"], /does not take the setting aggregator/],
    [[...JOB, "--holdout", "10"], /below 100%/],
    [[...JOB, "--columns", "phone"], /no column or key "phone"/],
    [[...JOB, "--hash", "sha256"], /Only keys are hashed/],
    [[...JOB, "--out", "seeds.csv"], /also an input/],
    [[...JOB, "--name", "../x"], /cannot name a model/],
    [["lookalike"], /--seeds/],
    [["predict", "nothing", "--input", "seeds.csv", "--out", "audience.csv"], /no model "nothing"/],
    [["neighbors", "user:nobody"], /no user with the id "nobody"/],
    [["sample", "user:u1", "--path", "freind"], /Did you mean "friend"/],
    [["stats", "--store", "nowhere"], /graphkin load/],
    [["stats", "--store", "mysql://:secret@nowhere"], /^(?!.*secret).*Give --store a directory/],
    [["features", "pagrank"], /Did you mean "pagerank"/],
    [["train", "typo.yaml"], /typo.yaml, line 3: unknown key "seed_file"/],
    [["init", "users.csv"], /graph.yaml exists/],
    [["frobnicate"], /unknown command/],
  ])("%j", (args, message) => {
    write("audience.csv", "before");
    write("strangers.csv", csv("x", "y"));
    write("typo.yaml", "task: lookalike\nname: t\nseed_file: seeds.csv\n");
    const { status, stdout, stderr } = cli(directory, args);
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(/\n\s+at /);
    expect([status, stdout, read("audience.csv"), existsSync(join(directory, "nowhere"))]).toEqual([
      2,
      "",
      "before",
      false,
    ]);
  });
});
