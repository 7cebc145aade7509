/**
 * `npm run bench:serve`: one worker under load from this process. Sections: embedded, rates, peer, redis, lookalike, overload,
 * fresh, swaps, reload, ranking, lists, console; and `site`, which only builds what they serve. Flags: --small, --quick.
 */
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { copyStore } from "../index.js";
import { Figures, percentile, seconds, wanted } from "./figures.js";
import { WORK } from "./places.js";
import { freshness, reload, swaps } from "./serve/changes.js";
import { benchConsole } from "./serve/console.js";
import { lists } from "./serve/lists.js";
import { openLoop, throughput } from "./serve/load.js";
import { servingPeer } from "./serve/peer.js";
import { ranking } from "./serve/ranking.js";
import { seedsIn } from "./serve/shape.js";
import { serving, trainedSite } from "./serve/site.js";
import { CALLS, latencyOf, rateOf, underUpdates } from "./serve/traffic.js";
import { command, startRedis, urlOf } from "./services/redis.js";
import { until } from "./services/server.js";

type CallName = keyof typeof CALLS;

const figures = new Figures();
await mkdir(WORK, { recursive: true });
const directory = await mkdtemp(join(WORK, "services-"));

/** `boundOf` gives a call's bound on its p99, if it has one, from that of the empty call. */
const latency = (
  name: string,
  args: string[],
  rate: number,
  boundOf: (call: CallName, empty: number) => number | undefined,
): Promise<void> =>
  serving(args, (site) =>
    underUpdates(site, async () => {
      let empty: number | undefined;
      for (const call of Object.keys(CALLS) as CallName[]) {
        const label = `${name}, ${call} at ${rate} a second`;
        const p99 = await latencyOf(figures, label, site, CALLS[call], rate);
        const bound = empty === undefined ? undefined : boundOf(call, empty);
        figures.add(`${label}: p99 ms`, p99, bound === undefined ? undefined : "<=", bound);
        empty ??= p99;
      }
    }),
  );

async function measureRates(): Promise<Record<CallName, number>> {
  const rates: Partial<Record<CallName, number>> = {};
  await serving([], (site) =>
    underUpdates(site, async () => {
      for (const call of Object.keys(CALLS) as CallName[]) rates[call] = await rateOf(figures, call, site, CALLS[call]);
    }),
  );
  const all = rates as Record<CallName, number>;
  figures.add("score: share of the empty call's rate", all.score / all["the empty call"]);
  return all;
}

let measured: ReturnType<typeof measureRates> | undefined;
function rates(): ReturnType<typeof measureRates> {
  measured ??= measureRates();
  return measured;
}

async function peer(): Promise<void> {
  const ours = await rates();
  const theirs = await servingPeer(async (site) => ({
    score: await rateOf(figures, "PyG, score", site, CALLS.score),
    recall: await rateOf(figures, "PyG, recall by the GNN", site, CALLS["recall by the GNN"]),
  }));
  const floor = Math.min(4, (0.7 * ours["the empty call"]) / theirs.score);
  figures.add("score: over PyG's", ours.score / theirs.score, ">=", floor);
  figures.add("recall by the GNN: over PyG's", ours["recall by the GNN"] / theirs.recall, ">=", 4);
  figures.add("default recall: over PyG's GNN alone", ours["default recall"] / theirs.recall, ">=", 2.5);
}

/** The copy of the store is saved with the site, and later runs start from it. */
async function redis(): Promise<void> {
  const site = await trainedSite();
  const isSaved = existsSync(join(site, "dump.rdb"));
  const server = await startRedis(directory, { flags: ["--dir", site] });
  try {
    await until("Redis to read its snapshot", () => command(server, "ping"));
    if (!isSaved) await copyStore(join(site, "store"), urlOf(server)).then(() => command(server, "save"));
    await latency("Redis", ["--store", urlOf(server)], 200, (call) => (call === "default recall" ? 25 : undefined));
  } finally {
    await server.stop();
  }
}

const lookalike = (): Promise<void> =>
  serving([], async ({ client }) => {
    const times: number[] = [];
    for (let community = 0; community < 10; community++)
      times.push(await seconds(() => client.lookalike({ seeds: seedsIn(community, 1000), top: 10_000 })));
    figures.add("lookalike for 1,000 fresh seeds, top 10,000: seconds, the slowest of 10", Math.max(...times), "<", 1);
  });

const overload = (): Promise<void> =>
  serving([], async ({ sender }) => {
    const recall = (): Promise<void> => CALLS["default recall"](sender);
    const most = await throughput(recall);
    const { answered, refused, failed } = await openLoop(recall, 3 * most, setTimeout(10_000));
    const name = `three times the load that it holds (${most.toFixed(0)} a second)`;
    figures.add(`${name}: answered a second`, answered.length / 10);
    figures.add(`${name}: p99 ms of a refusal`, percentile(refused, 0.99), "<", 200);
    figures.add(`${name}: other failures`, failed, "<=", 0);
    const after = await openLoop(recall, most / 3, setTimeout(2000));
    figures.add("in the 2 s after that load: p99 ms", percentile(after.answered, 0.99), "<", 100);
  });

const sections = {
  site: trainedSite,
  embedded: () => latency("embedded", [], 500, (_, empty) => empty + 10),
  rates,
  peer,
  redis,
  lookalike,
  overload,
  fresh: () => freshness(figures, directory),
  swaps: () => swaps(figures),
  reload: () => reload(figures),
  ranking: () => ranking(figures, directory),
  lists: () => lists(figures, directory),
  console: () => benchConsole(figures),
};
try {
  for (const [section, measure] of Object.entries(sections)) if (wanted(section)) await measure();
} finally {
  await rm(directory, { recursive: true });
}
figures.print();
