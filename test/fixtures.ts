import { spawn, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parse } from "csv-parse/sync";
import { openGraph } from "../graph-store/graph.js";
import { allEdges } from "../graph-store/queries.js";
import { loadGraph } from "../loaders/graph/load.js";

export const ROOT = mkdtempSync(join(tmpdir(), "graphkin-test-"));
export const CLI = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

/** A new directory that holds `files`. An object is written as JSON, which is also YAML. */
export function folder(files = {}) {
  const directory = mkdtempSync(join(ROOT, "case-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(
      join(directory, name),
      typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content),
    );
  }
  return directory;
}

const opened = [];

export async function closeGraphs() {
  for (const graph of opened.splice(0)) await graph.close();
}

/** Runs `work` on the graph that is live now. */
export async function reading(store, work) {
  const graph = await openGraph(store);
  return work(graph).finally(() => graph.close());
}

/** Loads a graph.yaml into a store, by default a new one, and opens it until the test file ends. */
export async function opening(description, store = join(folder(), "store")) {
  await loadGraph(description, { store, force: true });
  opened.push(await openGraph(store));
  return opened.at(-1);
}

export const graphOf = (description, files = {}, store = undefined) =>
  opening(join(folder({ ...files, "graph.yaml": description }), "graph.yaml"), store);

/** The same graph, read by the TypeScript that reads Redis, with its neighbour cache. */
export const notInPlace = (graph) => graph.through(Object.create(graph.records, { inPlace: { value: undefined } }));

export const csv = (...rows) => `${rows.map((row) => (Array.isArray(row) ? row.join(",") : row)).join("\n")}\n`;

export const FRIEND = { from: "user", to: "user", undirected: true, file: "friends.csv" };

/** Users who are known only from their friendships. */
export const friendsGraph = (pairs, options = {}, store = undefined) =>
  graphOf(
    { nodes: { user: {} }, edges: { friend: { ...FRIEND, ...options } } },
    { "friends.csv": csv(["src", "dst", "weight", "time"].slice(0, pairs[0]?.length ?? 2), ...pairs) },
    store,
  );

/** Everything that a graph holds, in external ids. */
export async function contents(graph) {
  const all = {};
  for (const { name } of graph.schema.nodes) {
    all[name] = [];
    for await (const nodes of graph.scanNodes(name)) {
      const values = await graph.valuesOf(name, nodes);
      all[name].push(
        ...(await graph.idsOf(name, nodes)).map((id, at) => [
          id,
          ...values[at].map((value) => (value instanceof Float32Array ? [...value] : value)),
        ]),
      );
    }
  }
  for (const edge of graph.schema.edges) {
    all[edge.name] = [];
    for await (const batch of allEdges(graph, edge)) for (const each of batch) all[edge.name].push(Object.values(each));
  }
  return all;
}

export const readCsv = (path) => parse(readFileSync(path), { columns: true });

export function cli(cwd, args, env = {}) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [CLI, ...args], {
    cwd,
    encoding: "utf8",
    env: { ...process.env, ...env },
  });
  return { status, stdout, stderr };
}

export function startCli(cwd, args) {
  const child = spawn(process.execPath, [CLI, ...args], { cwd, stdio: "ignore" });
  return { child, ended: new Promise((resolve) => child.on("exit", resolve)) };
}

/** The error that a promise rejects with. */
export const failure = (promise) =>
  promise.then(
    () => Promise.reject(new Error("It did not fail.")),
    (error) => error,
  );

/** Skips a test that needs something which is missing, except in CI, where that is a failure. */
export function needs(context, isThere, what) {
  if (!isThere && process.env.CI === "true") throw new Error(`CI must have ${what}.`);
  context.skip(!isThere, `needs ${what}`);
}

export function largestGap(actual, expected) {
  if (actual.length !== expected.length) return Number.POSITIVE_INFINITY;
  return Array.from(actual).reduce((largest, value, at) => Math.max(largest, Math.abs(value - expected[at])), 0);
}
