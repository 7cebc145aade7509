import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { neighborsOf, openGraph } from "../../index.js";
import { CLI, cli, FRIEND, folder, startCli } from "../fixtures.js";

const SIZES = { old: 3, a: 150_000, b: 120_000 };
let directory;

beforeAll(() => {
  const files = Object.entries(SIZES).flatMap(([name, size]) => [
    [`${name}.csv`, `src,dst\n${Array.from({ length: size }, (_, at) => `hub,${name}${at}\n`).join("")}`],
    [`${name}.yaml`, { nodes: { user: {} }, edges: { friend: { ...FRIEND, file: `${name}.csv` } } }],
  ]);
  directory = folder(Object.fromEntries(files));
});

/** The name of the graph in a store, having checked that it is whole. */
async function whichGraph(store) {
  const graph = await openGraph(store);
  const ids = (await neighborsOf(graph, "user:hub")).map(({ id }) => id);
  const names = [...new Set(ids.map((id) => id.replace(/\d+/, "")))];
  expect([names.length, ids.length, graph.counts.edges.friend]).toEqual([1, SIZES[names[0]], SIZES[names[0]]]);
  await graph.close();
  return names[0];
}

const generationsIn = (store) => readdirSync(store).filter((name) => name.startsWith("g-")).length;
const loadOld = (store) => expect(cli(directory, ["load", "old.yaml", "--force", "--store", store]).status).toBe(0);

test("a load that is killed at any moment leaves a whole graph, and the next load clears up", async () => {
  const store = join(folder(), "store");
  loadOld(store);
  const seen = [];
  for (let delay = 100; seen.at(-1) !== "a"; delay *= 1.3) {
    const { child, ended } = startCli(directory, ["load", "a.yaml", "--store", store]);
    await Promise.race([setTimeout(delay), ended]);
    child.kill("SIGKILL");
    await ended;
    seen.push(await whichGraph(store));
  }
  expect(seen[0]).toBe("old");
  loadOld(store);
  expect(generationsIn(store)).toBe(2);
});

test("two loads at once do not mix", async () => {
  const store = join(folder(), "store");
  expect(
    await Promise.all(
      ["a", "b"].map((name) => startCli(directory, ["load", `${name}.yaml`, "--force", "--store", store]).ended),
    ),
  ).toEqual([0, 0]);
  expect(["a", "b"]).toContain(await whichGraph(store));
});

test.each([200, 3000])("a load that can write no more than %i blocks leaves the previous graph", async (blocks) => {
  const store = join(folder(), "store");
  loadOld(store);
  const command = `ulimit -f ${blocks}; exec "$@"`;
  const { status, stderr } = spawnSync(
    "sh",
    ["-c", command, "sh", process.execPath, CLI, "load", "a.yaml", "--store", store],
    { cwd: directory, encoding: "utf8" },
  );
  expect(stderr).toMatch(/could not write.*previous graph is as it was/);
  expect([status, await whichGraph(store), generationsIn(store)]).toEqual([1, "old", 1]);
});
