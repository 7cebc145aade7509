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
import { type Serving, serving, trainedSite } from "./serve/site.js";
import { CALLS, type Contender, latencyOf, ratesOf, underUpdates } from "./serve/traffic.js";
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

const ours = (site: Serving, call: CallName): Contender => ({
  label: call,
  site,
  call: CALLS[call],
  under: underUpdates,
});

const rates = (): Promise<void> =>
  serving([], async (site) => {
    const [empty, score] = await ratesOf(
      figures,
      (Object.keys(CALLS) as CallName[]).map((call) => ours(site, call)),
    );
    figures.add("score: share of the empty call's rate", score / empty);
  });

const peer = (): Promise<void> =>
  serving([], (site) =>
    servingPeer(async (pyg) => {
      const theirs = (call: CallName): Contender => ({ label: `PyG, ${call}`, site: pyg, call: CALLS[call] });
      const [empty, score, theirScore] = await ratesOf(figures, [
        ours(site, "the empty call"),
        ours(site, "score"),
        theirs("score"),
      ]);
      figures.add("score: share of the empty call's rate", score / empty);
      figures.add("score: over PyG's", score / theirScore, ">=", Math.min(4, (0.7 * empty) / theirScore));
      const [gnn, blend, theirGnn] = await ratesOf(figures, [
        ours(site, "recall by the GNN"),
        ours(site, "default recall"),
        theirs("recall by the GNN"),
      ]);
      figures.add("recall by the GNN: over PyG's", gnn / theirGnn, ">=", 4);
      figures.add("default recall: over PyG's GNN alone", blend / theirGnn, ">=", 2.5);
    }),
  );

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
  // `peer` has the same figures.
  rates: () => (wanted("peer") ? undefined : rates()),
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
