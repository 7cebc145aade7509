/** `npm run bench:serve`: one worker under load from this process. Sections: embedded, peer, redis, lookalike, overload, fresh, swaps, reload, ranking, console. */
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { copyStore, type GraphkinClient } from "../index.js";
import { Figures, median, percentile, seconds, wanted } from "./figures.js";
import { WORK } from "./places.js";
import { freshness, reload, swaps } from "./serve/changes.js";
import { benchConsole } from "./serve/console.js";
import { openLoop, throughput } from "./serve/load.js";
import { servingPeer } from "./serve/peer.js";
import { ranking } from "./serve/ranking.js";
import { anyUser, seedsIn, serving, trainedSite } from "./serve/site.js";
import { startRedis, urlOf } from "./services/redis.js";

const figures = new Figures();
await mkdir(WORK, { recursive: true });
const directory = await mkdtemp(join(WORK, "services-"));

/** Each is for a user drawn afresh, so nearly every request starts from a node that is in no cache. */
const CALLS = {
  score: (client: GraphkinClient) => client.score({ model: "fans", ids: [anyUser()] }),
  "recall by the GNN": (client: GraphkinClient) => client.recall({ model: "towers", user: anyUser(), top: 100 }),
  "recall by every channel": (client: GraphkinClient) => client.recall({ model: "videos", user: anyUser(), top: 100 }),
};
const recall = CALLS["recall by every channel"];

async function latency(name: string, args: string[], rate: number, bound?: number): Promise<void> {
  for (const [call, request] of Object.entries(CALLS)) {
    await serving(args, async ({ client }) => {
      // For the compilers, here and in the server. It meets at most one user in 600.
      await openLoop(() => request(client), Math.min(rate, 300), setTimeout(5000));
      const { answered, refused, failed } = await openLoop(() => request(client), rate, setTimeout(20_000));
      const label = `${name}, ${call} at ${rate} a second`;
      figures.add(`${label}: median ms`, median(answered));
      figures.add(`${label}: p99 ms`, percentile(answered, 0.99), bound ? "<" : undefined, bound);
      figures.add(`${label}: refused or failed`, refused.length + failed, "<=", 0);
    });
  }
}

async function peer(): Promise<void> {
  const ratesOf = async (client: GraphkinClient, count: number): Promise<number[]> => {
    const rates: number[] = [];
    for (const request of Object.values(CALLS).slice(0, count)) {
      await throughput(() => request(client), 3);
      rates.push(await throughput(() => request(client)));
    }
    return rates;
  };
  const theirs = await servingPeer(directory, ({ client }) => ratesOf(client, 2));
  const ours = await serving([], ({ client }) => ratesOf(client, 3));
  for (const [at, call] of Object.keys(CALLS).entries()) {
    figures.add(`${call}: requests a second`, ours[at]);
    if (theirs[at]) figures.add(`${call}: over PyG's (${theirs[at].toFixed(0)})`, ours[at] / theirs[at], ">=", 5);
  }
}

async function redis(): Promise<void> {
  const server = await startRedis(directory);
  await copyStore(join(await trainedSite(), "store"), urlOf(server));
  await latency("Redis", ["--store", urlOf(server)], 200, 20).finally(() => server.stop());
}

const lookalike = (): Promise<void> =>
  serving([], async ({ client }) => {
    const times: number[] = [];
    for (let community = 0; community < 10; community++)
      times.push(await seconds(() => client.lookalike({ seeds: seedsIn(community, 1000), top: 10_000 })));
    figures.add("lookalike for 1,000 fresh seeds, top 10,000: seconds, the slowest of 10", Math.max(...times), "<", 1);
  });

const overload = (): Promise<void> =>
  serving([], async ({ client }) => {
    const most = await throughput(() => recall(client));
    const { answered, refused, failed } = await openLoop(() => recall(client), 3 * most, setTimeout(10_000));
    const name = `three times the load that it holds (${most.toFixed(0)} a second)`;
    figures.add(`${name}: answered a second`, answered.length / 10);
    figures.add(`${name}: p99 ms of a refusal`, percentile(refused, 0.99), "<", 200);
    figures.add(`${name}: other failures`, failed, "<=", 0);
    const after = await openLoop(() => recall(client), most / 3, setTimeout(2000));
    figures.add("in the 2 s after that load: p99 ms", percentile(after.answered, 0.99), "<", 100);
  });

const sections = {
  embedded: () => latency("embedded", [], 500, 10).then(() => latency("embedded", [], 100)),
  peer,
  redis,
  lookalike,
  overload,
  fresh: () => freshness(figures, directory),
  swaps: () => swaps(figures),
  reload: () => reload(figures),
  ranking: () => ranking(figures, directory),
  console: () => benchConsole(figures),
};
try {
  for (const [section, measure] of Object.entries(sections)) if (wanted(section)) await measure();
} finally {
  await rm(directory, { recursive: true });
}
figures.print();
