import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { hasRedis } from "../../bench/services/redis.js";
import { Random } from "../../core/random.js";
import { checkStore } from "../../graph-store/check/check.js";
import { Store } from "../../graph-store/store.js";
import { loadGraph } from "../../loaders/graph/load.js";
import { literal, Workspace } from "../../loaders/tables/workspace.js";
import { applyUpdates } from "../../loaders/updates/apply.js";
import { cli, contents, csv, failure, folder, needs, reading } from "../fixtures.js";
import { storesOf } from "../services.js";

const WORKER = fileURLToPath(new URL("load-worker.js", import.meta.url));
const hasMpi = ["mpirun", "mpicxx"].every((program) => spawnSync(program, ["--version"]).status === 0);
const random = new Random("load workers");
/** Enough for each of three workers to own some. */
const USERS = 13_000;
const rows = (count, row) => Array.from({ length: count }, (_, at) => row(at));
const user = () => `u${random.below(USERS)}`;
const parts = (name, count, content) => Object.fromEntries(rows(count, (at) => [`${name}/${at}.csv`, content(at)]));
const friend = (file) => ({ from: "user", to: "user", undirected: true, file, weight: "weight" });
const only = (edge) => ({ nodes: { user: {} }, edges: { friend: edge } });

const directory = folder({
  "graph.yaml": {
    nodes: {
      user: { file: "users", duplicates: "last", features: { age: "number", taste: "vector", tags: "tokens" } },
      item: { file: "items.csv", features: { price: "number" } },
    },
    edges: {
      friend: { ...friend("friends"), duplicates: "sum" },
      saw: {
        from: "user",
        to: "item",
        file: "views",
        time: "day",
        features: { stars: "number" },
        duplicates: "last",
        where: "stars > 0",
      },
    },
  },
  // Only the last part has vectors, and users come again in later parts.
  ...parts("users", 4, (part) =>
    csv("id,age,taste,tags", ...rows(9000, () => [user(), random.below(90), part === 3 ? "0.5 1" : "", "a|b"])),
  ),
  "items.csv": csv("id,price", ...rows(20, (item) => [item, item / 4])),
  // Only one part shows that the comma is the decimal mark, and another that the month comes first.
  ...parts("friends", 5, (part) =>
    csv(
      "src;dst;weight",
      ...rows(3000, (at) => `${at < 700 ? "u1" : user()};${user()};${part === 4 ? "0,5" : "1,250"}`),
    ),
  ),
  ...parts("views", 2, (part) =>
    csv(
      "src,dst,day,stars",
      ...rows(4000, () => [
        `u${random.below(300) * 43}`,
        random.below(25),
        `01/${part ? "02" : random.below(2) ? 13 : "02"}/2026`,
        random.below(5),
      ]),
    ),
  ),
  "bad.yaml": only(friend("bad")),
  ...parts("bad", 3, (part) => csv("src,dst,weight", `a,b${part},1`, `a,c${part},${part === 2 ? "heavy" : 1}`)),
  "parquet.yaml": only({ ...friend("good-*.parquet"), duplicates: "last" }),
  "bad-parquet.yaml": only(friend("bad.parquet")),
  "torn.yaml": only(friend("torn")),
  ...parts("torn", 3, (part) => csv("src,dst,weight", part === 1 ? "c,d,1" : `a,b,${part}`)),
});
const at = (name) => join(directory, name);
const [inCluster, inKvrocks] = [storesOf("cluster"), storesOf("kvrocks")];
beforeEach((context) => needs(context, hasMpi, "Open MPI"));

async function alone(name, options) {
  const notices = [];
  const result = await loadGraph(at(name), {
    ...options,
    progress: { step() {}, notice: (text) => notices.push(text) },
  });
  return { result, notices };
}

function shared(loads) {
  const flags = "--allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 -n 3".split(" ");
  const { stdout, stderr, status } = spawnSync("mpirun", [...flags, process.execPath, WORKER, JSON.stringify(loads)], {
    encoding: "utf8",
    timeout: 600_000,
  });
  expect(status, stderr).toBe(0);
  return stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

const everything = (store) =>
  reading(store, async (graph) => [await contents(graph), graph.meta.lengths, graph.counts]);
const RELOAD = { only: ["user", "saw"], asOf: Date.now() - 1000 };
const UPDATES = [
  { op: "erase", node: "user", id: "u43" },
  { op: "upsert", edge: "saw", src: "new", dst: "1" },
].map((update) => ({ ...update, time: RELOAD.asOf + 1 }));

/** Pairs come again in later rows and in the second file, with other weights. */
function writeParquet() {
  const weights = { "good-0": "i", "good-1": "i + 0.5", bad: "if(i = 4321, -1, 1)" };
  return Workspace.use(async (workspace) => {
    for (const [name, weight] of Object.entries(weights))
      await workspace.run(
        `copy (select i % ${name === "good-1" ? 7 : 70} as src, i % 71 as dst, ${weight} as weight from range(7001) t(i))
         to ${literal(at(`${name}.parquet`))} (row_group_size 2048)`,
      );
  });
}

let [one, cluster, kvrocks, embedded, divided, endings] = [];
beforeAll(async () => {
  if (!hasMpi || !hasRedis("kvrocks")) return;
  [one, cluster, kvrocks, embedded] = [join(folder(), "store"), inCluster(), inKvrocks(), join(folder(), "store")];
  divided = inKvrocks();
  await writeParquet();
  await alone("graph.yaml", { store: kvrocks });
  await applyUpdates(UPDATES, { store: kvrocks });
  endings = shared([
    [at("graph.yaml"), { store: cluster }],
    [at("bad.yaml"), { store: cluster }],
    [at("torn.yaml"), { store: cluster }],
    [at("graph.yaml"), { store: kvrocks, ...RELOAD }],
    [at("graph.yaml"), { store: embedded }],
    [at("parquet.yaml"), { store: divided }],
    [at("bad-parquet.yaml"), { store: divided }],
  ]);
}, 600_000);

test("three workers store in a Redis Cluster the graph that one process does, and say the same of it", async () => {
  const { result, notices } = await alone("graph.yaml", { store: one });
  expect(endings[0]).toEqual({ result: { ...result, store: expect.any(String) }, notices });
  expect(notices.join()).toContain("The filter of edges.saw left out");
  expect(await everything(cluster)).toEqual(await everything(one));
  expect((await checkStore(cluster)).faults).toBe(0);
});

test("a fault in any worker's files is named as one process names it, and leaves only the live graph", async () => {
  for (const [index, name] of ["bad.yaml", "torn.yaml"].entries()) {
    const { message } = await failure(alone(name, { store: folder() }));
    expect(endings[1 + index].error.replace(/^Worker \d: /, "")).toBe(message);
  }
  expect(await Store.use(cluster, ({ engine }) => engine.generations())).toHaveLength(1);
});

test("a reload of some types by three workers keeps the rest, later updates and erasures", async () => {
  const store = join(folder(), "store");
  await alone("graph.yaml", { store });
  await applyUpdates(UPDATES, { store });
  await alone("graph.yaml", { store, ...RELOAD });
  expect(endings[3].result.erased.user).toBe(1);
  expect(await everything(kvrocks)).toEqual(await everything(store));
});

test("three workers divide the rows of fewer Parquet files, and name a bad row as one process does", async () => {
  const store = join(folder(), "store");
  await alone("parquet.yaml", { store });
  expect(await everything(divided)).toEqual(await everything(store));
  expect(endings[6].error).toContain("bad.parquet, row 4322:");
});

test("an embedded store is loaded by the first worker alone", () => {
  expect(endings[4].notices[0]).toBe("Only Redis takes a load from several workers, so one does it all.");
  expect(endings[4].result.edges).toEqual(endings[0].result.edges);
});

test("`load --workers` prints one result", () => {
  const { status, stdout, stderr } = cli(directory, ["load", "--workers", "2", "--store", inKvrocks(), "--json"]);
  expect(status, stderr).toBe(0);
  expect(JSON.parse(stdout).edges).toEqual(endings[0].result.edges);
});
