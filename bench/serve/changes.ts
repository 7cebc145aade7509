/** The sections of `bench:serve` in which something changes under a running server. */
import { type ChildProcessByStdio, spawn } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Writable } from "node:stream";
import { setTimeout } from "node:timers/promises";
import { mean } from "../../core/arrays.js";
import { loadModel, openGraph, saveModel } from "../../index.js";
import { graphkin } from "../command.js";
import { type Figures, percentile } from "../figures.js";
import { Stream } from "../live/stream.js";
import { COMMAND } from "../places.js";
import { powerLawGraph } from "../power-law.js";
import { privateMiB } from "../proc.js";
import { startKafka } from "../services/kafka.js";
import { until } from "../services/server.js";
import { type Load, openLoop } from "./load.js";
import { anyUser, SHAPE } from "./shape.js";
import { type Serving, serving } from "./site.js";
import { CALLS, isQuick, MEASURE, underUpdates, WARM_UP } from "./traffic.js";

const RATE = 100;
const SWAPS = isQuick ? 8 : 20;

const underLoad = ({ sender }: Serving, work: Promise<unknown>): Promise<Load> =>
  openLoop(() => CALLS["default recall"](sender), RATE, work);

function addFailures(figures: Figures, name: string, { answered, refused, failed }: Load): void {
  figures.add(`${name}: failed requests, beside ${answered.length} answered`, failed + refused.length, "<=", 0);
  figures.add(`${name}: p99 ms`, percentile(answered, 0.99));
}

/**
 * Runs `graphkin` in a directory, once for each line of arguments that it is given. A fork of this process would stall
 * the sender for longer than a request takes, and count as the server's latency. So `xargs` starts the commands.
 */
const launcherIn = (cwd: string): ChildProcessByStdio<Writable, null, null> =>
  spawn("xargs", ["-L", "1", process.execPath, COMMAND], { cwd, stdio: ["pipe", "ignore", "inherit"] });

/** One swap follows another with no pause, so every request of the measure meets one. */
export function swaps(figures: Figures): Promise<void> {
  return serving([], async (site) => {
    const [store, models] = ["store", "models"].map((name) => join(site.server.directory, ".graphkin", name));
    const answers = (version: number): Promise<boolean> =>
      until("a swap", async () => (await site.client.recall({ model: "videos", user: anyUser() })).version === version);
    const graph = await openGraph(store);
    const model = await loadModel(graph, "videos", { models });
    await saveModel(model, "videos", { models, gate: false }).finally(() => model.close().then(() => graph.close()));
    await answers(2);
    const { stdin: commands } = launcherIn(site.server.directory);
    await underUpdates(site, async () => {
      await underLoad(site, setTimeout(WARM_UP));
      const usual = percentile((await underLoad(site, setTimeout(MEASURE))).answered, 0.99);
      const before = privateMiB(site.server);
      const swap = async (): Promise<void> => {
        for (let count = 0; count < SWAPS; count++) {
          commands.write(`models promote videos@${1 + (count % 2)}\n`);
          await answers(1 + (count % 2));
        }
        commands.write("models rollback videos\n");
        await answers(1);
      };
      const load = await underLoad(site, swap());
      addFailures(figures, `${SWAPS} swaps and a rollback`, load);
      const ratio = percentile(load.answered, 0.99) / usual;
      figures.add(`swaps: p99 over the usual (${usual.toFixed(1)} ms)`, ratio, "<=", 2);
      await underLoad(site, setTimeout(MEASURE / 2));
      const growth = privateMiB(site.server) / before;
      figures.add(`swaps: memory after over before (${before.toFixed(0)} MiB)`, growth, "<=", 1.25);
    }).finally(() => commands.end());
  });
}

/** The graph without the users and items whose ids end in 77, and with a thousand users more. */
async function nextGraph(directory: string): Promise<string> {
  const file = await powerLawGraph(SHAPE);
  const { nodes, edges } = JSON.parse(await readFile(file, "utf8"));
  const without = (source: { file: string }, ...columns: string[]): object => ({
    ...source,
    file: join(dirname(file), source.file),
    where: columns.map((column) => `!${column}.endsWith("77")`).join(" && "),
  });
  // These sort before every other id, so the load gives all users other indexes.
  const invitations = Array.from({ length: 1000 }, (_, at) => `&new${at},1`);
  await writeFile(join(directory, "invitations.csv"), ["src,dst", ...invitations].join("\n"));
  const next = {
    nodes: { ...nodes, user: without(nodes.user, "id") },
    edges: {
      friend: without(edges.friend, "a", "b"),
      watch: without(edges.watch, "a", "b"),
      invite: { from: "user", to: "user", file: "invitations.csv" },
    },
  };
  await writeFile(join(directory, "graph.yaml"), JSON.stringify(next));
  return join(directory, "graph.yaml");
}

export function reload(figures: Figures): Promise<void> {
  return serving([], async (site) => {
    const { client, server } = site;
    const stays = (id: string): boolean => !id.endsWith("77");
    const users = Array.from({ length: 1000 }, anyUser).filter(stays);
    const look = async (): Promise<[scores: number[], popular: string[]]> => [
      (await client.score({ model: "fans", ids: users })).scores.map(({ score }) => score ?? Number.NaN),
      (await client.recall({ model: "videos", user: "nobody", top: 1000 })).items.map(({ id }) => id),
    ];
    const [scores, popular] = await look();
    const isReloaded = async (): Promise<boolean> => {
      const [added, removed] = (await client.score({ model: "fans", ids: ["&new999", "177"] })).scores;
      return !added.unknown && removed.unknown === true;
    };
    const reloading = graphkin(
      "load",
      await nextGraph(server.directory),
      "--store",
      join(server.directory, ".graphkin/store"),
    );
    const load = await underLoad(
      site,
      reloading.then(() => until("the new graph", isReloaded, 120)),
    );
    addFailures(figures, "a reload", load);
    const [scoresNow, popularNow] = await look();
    const kept = popular.filter(stays).slice(0, 100);
    figures.add(
      "reload: share of the popular items still named",
      mean(kept.map((id) => Number(popularNow.slice(0, 110).includes(id)))),
      ">=",
      1,
    );
    const [old, now] = [scores, scoresNow].map((values) => values.map((value) => value - mean(values)));
    const product = (a: number[], b: number[]): number => mean(a.map((value, at) => value * b[at]));
    figures.add(
      "reload: correlation of users' scores with those from before",
      product(old, now) / Math.sqrt(product(old, old) * product(now, now)),
      ">=",
      0.9,
    );
  });
}

export async function freshness(figures: Figures, directory: string): Promise<void> {
  const broker = await startKafka(directory);
  const stream = await new Stream(broker, "serve").create();
  const measure = async (site: Serving): Promise<void> => {
    const delays: number[] = [];
    const befriend = async (user: string): Promise<void> => {
      const ask = async (): Promise<string> => JSON.stringify(await site.client.recall({ model: "videos", user }));
      const [before, start] = [await ask(), performance.now()];
      await stream.send([{ op: "upsert", edge: "friend", src: user, dst: anyUser() }]);
      while ((await ask()) === before && performance.now() < start + 60_000) await setTimeout(5);
      delays.push(performance.now() - start);
    };
    // The first waits for the consumer to join its group.
    await befriend("first");
    const befriendAll = async (): Promise<void> => {
      for (let at = 0; at < 300; at++) await befriend(`new${at}`);
    };
    await underLoad(site, befriendAll());
    figures.add(
      "from a Kafka event to a new user's changed recall: p99 ms",
      percentile(delays.slice(1), 0.99),
      "<",
      1000,
    );
  };
  await serving(["--ingest", "--brokers", stream.brokers[0], "--topic", "serve"], measure).finally(async () => {
    await stream.close();
    await broker.stop();
  });
}
