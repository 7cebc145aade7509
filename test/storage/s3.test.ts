import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { beforeAll, expect, test } from "vitest";
import { hasS3 } from "../../bench/services/s3.js";
import { replaceFile } from "../../core/atomic-file.js";
import { Random } from "../../core/random.js";
import { bring, onDisk, s3, send } from "../../core/s3/staging.js";
import { poll } from "../../core/waiting.js";
import { exportGraph } from "../../loaders/graph/export.js";
import { guessGraphFile } from "../../loaders/graph/init.js";
import { backUp, loadGraph } from "../../loaders/graph/load.js";
import { readIdTable } from "../../loaders/tables/id-table.js";
import { listFiles } from "../../loaders/tables/listing.js";
import { writeTable } from "../../loaders/tables/table-writer.js";
import { openStorage } from "../../storage/open.js";
import { RecordLeases } from "../../storage/s3/leases.js";
import { runLookalike } from "../../tasks/lookalike/job.js";
import { recallTable } from "../../tasks/recall/table.js";
import { runJob } from "../../tasks/train.js";
import { Registry } from "../../training/registry/registry.js";
import { cli, contents, csv, failure, folder, opening } from "../fixtures.js";
import { workbook } from "../loaders/table-fixtures.js";
import { servingS3 } from "../services.js";
import { clicks, tableOf } from "../tasks/rank/fixtures.js";

const newFolder = servingS3();
const random = new Random("s3");
const users = Array.from({ length: 150 }, (_, user) => user);
const near = (user, count) => 3 * random.below(count / 3) + (user % 3);
const pairs = (each, count) => users.flatMap((user) => Array.from({ length: each }, () => [user, near(user, count)]));
const directory = folder({
  "graph.yaml": {
    nodes: { user: { file: "users.xlsx", features: { age: "number" } }, item: { file: "items.parquet" } },
    edges: {
      friend: { from: "user", to: "user", undirected: true, file: "friends/part-*" },
      saw: { from: "user", to: "item", file: "views", time: "day" },
    },
  },
  "users.xlsx": await workbook({ users: [["id", "age"], ...users.map((user) => [user, 18 + random.below(50)])] }),
  "friends/part-0.csv.gz": gzipSync(csv("src,dst", ...pairs(2, 150))),
  "friends/part-1 [+é].csv": `Friends\n\n${csv("SRC;DST", ...pairs(1, 150).map((pair) => pair.join(";")), ";")}`,
  "friends/part-2.jsonl": pairs(1, 150)
    .map(([src, dst]) => JSON.stringify({ src, dst }))
    .join("\n"),
  "views/day=2026-01-01/a.csv": csv("src,dst", ...pairs(3, 30)),
  "views/day=2026-01-02/a.csv": csv("src,dst", ...pairs(2, 30)),
  "views/_SUCCESS": "",
  "views-old.csv": "not a part",
  "seeds.csv": csv("id", ...users.filter((user) => user % 3 === 0)),
  "recall.yaml": { task: "recall", name: "shop", target: "saw", channels: ["cooccurrence", "popularity"] },
  "stream.yaml": { task: "rank", name: "ctr", samples: "clicks/*.csv", stream: true },
  "clicks/1.csv": tableOf(clicks(1500)),
});
const textAt = async (url) => (await (await s3()).read(url))?.bytes.toString();

let [root, graph] = [];
beforeAll(async () => {
  if (!hasS3()) return;
  await writeTable(join(directory, "items.parquet"), [{ name: "id" }], [users.slice(0, 40).map((item) => [item])]);
  root = newFolder();
  await send(directory, root);
  graph = await opening(root);
});

test("a graph.yaml in S3 loads files of every format beside it, as it does on a disk", async () => {
  expect(await contents(graph)).toEqual(await contents(await opening(directory)));
  expect((await graph.stats()).nodes).toEqual({ user: 150, item: 40 });
  expect(await guessGraphFile([`${root}/friends/part-0.csv.gz`])).toContain(`file: ${root}/friends/part-0.csv.gz`);
});

test.each([
  ["items.parquet", "id", 40],
  ["friends/part-2.jsonl", "src", 150],
])("a list of ids in %s is read from S3", async (file, column, count) => {
  const ids = [];
  for await (const { rows } of readIdTable(`${root}/${file}`, { names: [column], knowsAny: async () => false }))
    ids.push(...rows.map(({ id }) => id));
  expect(ids).toEqual(users.slice(0, count).map(String));
});

test("lookalike and recall read, write and save in S3 what they do on a disk", async () => {
  const texts = [];
  for (const [from, to] of [
    [directory, folder()],
    [root, newFolder()],
  ]) {
    const options = { models: `${to}/models`, checkpoints: folder() };
    await runLookalike(
      graph,
      { seeds: `${from}/seeds.csv`, model: "ppr", top: 20, out: `${to}/audience.csv` },
      options,
    );
    await runJob(graph, `${from}/recall.yaml`, options);
    await recallTable(graph, "shop", { users: `${from}/seeds.csv`, top: 3, out: `${to}/lists.csv` }, options);
    const read = (name) => (from === root ? textAt(`${to}/${name}`) : readFileSync(join(to, name), "utf8"));
    expect(await read("audience.html")).toContain("</html>");
    texts.push([await read("audience.csv"), await read("lists.csv")]);
    expect(await Registry.use(options.models, (registry) => registry.summary("shop"))).toMatchObject({ live: 1 });
  }
  expect(texts[0].map((text) => text.split("\n").length)).toEqual([22, 152]);
  expect(texts[1]).toEqual(texts[0]);
});

test("a stream takes each object once, and then those that are new", async () => {
  const options = { models: join(folder(), "models") };
  const learned = async () => {
    await runJob(graph, `${root}/stream.yaml`, options);
    const { versions } = await Registry.use(options.models, (registry) => registry.summary("ctr"));
    return (await Registry.use(options.models, (registry) => registry.load(`ctr@${versions.at(-1)}`))).metrics.rows;
  };
  expect(await learned()).toBe(1500);
  await replaceFile(`${root}/clicks/2.csv`, tableOf(clicks(2000)));
  expect(await learned()).toBe(3500);
});

test("an export and a backup go to S3, and load from there", async () => {
  const [exported, backup] = [newFolder(), newFolder()];
  await exportGraph(graph, exported, { format: "parquet" });
  await backUp(backup, { store: graph.store.address });
  for (const url of [exported, backup]) expect(await contents(await opening(url))).toEqual(await contents(graph));
  expect((await failure(exportGraph(graph, backup))).message).toContain("is not an empty directory");
});

test("a file of several parts arrives whole, and its copy follows a change", async () => {
  const url = `${newFolder()}/large`;
  for (const bytes of [randomBytes(20 << 20), Buffer.of(1)]) {
    await replaceFile(url, bytes);
    await bring([url]);
    expect(readFileSync(onDisk(url)).equals(bytes)).toBe(true);
  }
});

test("an error names the object and its row, or what is missing", async () => {
  const place = newFolder();
  await replaceFile(`${place}/a.csv`, csv("src,dst,weight", "1,2,3", "1,3,heavy"));
  await replaceFile(`${place}/lake/_delta_log/0.json`, "{}");
  const edges = { friend: { from: "user", to: "user", file: `${place}/a.csv`, weight: "weight" } };
  const loading = loadGraph({ nodes: { user: {} }, edges }, { store: folder() });
  expect((await failure(loading)).message).toContain(`${place}/a.csv, row 3: weight is "heavy"`);
  const problem = async (url) => (await failure(listFiles(url))).problem;
  expect(await problem(`${place}/a`)).toBe(`There is no file ${place}/a.`);
  expect(await problem(`${place}/*.tsv`)).toBe(`There is no file ${place}/*.tsv.`);
  expect(await problem(`${place}/lake`)).toContain("is a Delta Lake");
  expect(await problem("s3://no-such-bucket/a.csv")).toBe("There is no bucket no-such-bucket.");
});

test("a command that may not write says so before it trains, and leaves no copy, its own or a dead process's", () => {
  const TMPDIR = folder();
  const abandoned = join(TMPDIR, "graphkin-temporary-dead");
  mkdirSync(abandoned);
  writeFileSync(join(abandoned, "lock"), "");
  utimesSync(abandoned, 0, 0);
  const out = `${newFolder()}/audience.csv`;
  const words = [
    "lookalike",
    "--store",
    graph.store.address,
    "--seeds",
    `${root}/seeds.csv`,
    "--model",
    "ppr",
    "--out",
    out,
  ];
  const refused = cli(directory, words, { TMPDIR, AWS_SECRET_ACCESS_KEY: "wrong" });
  expect([refused.status, refused.stderr]).toEqual([2, expect.stringContaining("S3 refuses access to s3://")]);
  expect(cli(directory, words, { TMPDIR }).status).toBe(0);
  expect(readdirSync(TMPDIR)).toEqual([]);
  expect(existsSync(join(directory, "s3:"))).toBe(false);
});

test("a lease in S3 is renewed, and one that lapses passes to another", async () => {
  const { records } = await openStorage(newFolder(), "models");
  let now = 0;
  const [first, second] = [0, 1].map(() => new RecordLeases(records, () => now, 250));
  const lease = await first.tryAcquire("work");
  now = 200;
  await poll(async () => String(await records.read("work")).endsWith(" 450"), 20);
  now = 400;
  expect(await second.tryAcquire("work")).toBeUndefined();
  const next = await poll(() => {
    now += 1000;
    return second.tryAcquire("work");
  }, 20);
  await poll(() => lease.isLost, 20);
  await lease.release();
  expect(await first.isHeld("work")).toBe(true);
  await next.release();
});

test("no file of a replaced, removed or unfinished version stays in S3", async () => {
  const place = newFolder();
  const { blobs } = await openStorage(place, "models");
  const writing = (name) => async (into) => writeFileSync(join(into, name), name);
  const names = async () => (await (await s3()).list(`${place}/models/files/`)).map(({ url }) => url.split("/").at(-1));
  await blobs.add("s", writing("first"));
  await blobs.add("s", writing("second"));
  await replaceFile(`${place}/models/files/s/killed/half`, "half");
  await blobs.replace("s", 1, writing("erased"));
  await blobs.remove("s", 2);
  expect(await names()).toEqual(["erased"]);
});
