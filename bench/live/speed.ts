/** The live sections of `bench:store`: ingest on both stores, a burst, and Redis's memory and latency. */
import type { ChildProcess } from "node:child_process";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate, setTimeout } from "node:timers/promises";
import { open } from "lmdb";
import { Random } from "../../core/random.js";
import { relation } from "../../core/schema.js";
import { copyStore } from "../../graph-store/generations/maintenance.js";
import { type Graph, openGraph } from "../../graph-store/graph.js";
import { edgeTable, headKey } from "../../graph-store/tables.js";
import { readLog } from "../../graph-store/updates/change-log.js";
import { GraphView } from "../../sampling/graph-view.js";
import { layerHops } from "../../sampling/sample-spec.js";
import { sampleHops } from "../../sampling/sampler.js";
import { graphkin } from "../command.js";
import { type Figures, log, median, percentile, seconds } from "../figures.js";
import { WORK } from "../places.js";
import { powerLawGraph } from "../power-law.js";
import { privateMiB } from "../proc.js";
import { command, startRedis, urlOf } from "../services/redis.js";
import { type Server, until } from "../services/server.js";
import { EdgeProducer } from "./edge-producer.js";
import { Stream } from "./stream.js";

const [NODES, EDGES] = [1_000_000, 20_000_000];
const PARTITIONS = 4;
const PARTS = 200;
const NO_LIMIT = "10000000";
const BURST_LIMIT = 5000;
const random = new Random("reads");

const sampleOne = (view: GraphView, seed: number): Promise<unknown> =>
  sampleHops(view, { seeds: Int32Array.of(random.below(NODES)), hops: layerHops([15, 10]), randomSeed: seed });
const viewOf = (graph: Graph): GraphView =>
  new GraphView(graph, { node: "user", edges: ["friend"], strategy: "uniform" });

/** Milliseconds for each two-hop sample of one random node, with no cache, until `isDone`. */
async function sampleTimes(graph: Graph, isDone: (count: number) => boolean): Promise<number[]> {
  const view = viewOf(graph);
  const times: number[] = [];
  for (; !isDone(times.length); await setTimeout(2))
    times.push(1000 * (await seconds(() => sampleOne(view, times.length))));
  return times;
}

/** The same samples, one after another: how many in a second. */
async function sampleRate(graph: Graph, duration: number): Promise<number> {
  const view = viewOf(graph);
  let count = 0;
  for (const end = performance.now() + 1000 * duration; performance.now() < end; await setImmediate())
    await sampleOne(view, count++);
  return count / duration;
}

/** A topic, and what writes to it. */
type Feed = { stream: Stream; producer: EdgeProducer };

/** Sends `rate` updates a second, in `PARTS` parts a second. */
async function sendAt({ producer }: Feed, rate: number, duration: number): Promise<void> {
  const start = performance.now();
  for (let part = 0; part < PARTS * duration; part++) {
    const wait = start + (1000 * part) / PARTS - performance.now();
    await (wait > 0 ? setTimeout(wait) : setImmediate());
    producer.send(Math.round(rate / PARTS));
  }
  await producer.flush();
}

async function sendBacklog({ producer }: Feed, count: number): Promise<void> {
  for (let sent = 0; sent < count; sent += 50_000) {
    producer.send(50_000);
    await producer.flush();
  }
}

const stop = (consumer: ChildProcess): Promise<unknown> =>
  new Promise((resolve) => consumer.once("exit", resolve).kill("SIGTERM"));

/** The entries after a position: when each became visible, and when its updates were sent. */
async function* arrivals(graph: Graph, after: string | undefined): AsyncGenerator<[visible: number, sent: number[]]> {
  for await (const { position, updates } of readLog(graph.records, after))
    yield [writtenAt(position), updates.map(({ time }) => time)];
}

/** Updates a second over the last two thirds of a backlog, by which time merging has levelled off. */
async function sustainedRate(feed: Feed, store: string, graph: Graph, count: number): Promise<number> {
  const { stream } = feed;
  await sendBacklog(feed, count);
  const position = await graph.records.log.last();
  const consumer = stream.ingest(store, "--rate", NO_LIMIT);
  await stream.drained();
  await stop(consumer);
  let done = 0;
  let start = { visible: 0, done };
  let end = 0;
  for await (const [visible, { length }] of arrivals(graph, position)) {
    done += length;
    if (done <= count / 3) start = { visible, done };
    end = visible;
  }
  return (1000 * (done - start.done)) / (end - start.visible);
}

/** An update's time is when it was sent, and its entry joins the log as it becomes visible. */
async function delaysAt(feed: Feed, store: string, graph: Graph, rate: number): Promise<number[]> {
  const { stream } = feed;
  const consumer = stream.ingest(store, "--rate", NO_LIMIT);
  await sendAt(feed, rate, 4);
  await stream.drained();
  const position = await graph.records.log.last();
  await sendAt(feed, rate, 20);
  await stream.drained();
  await stop(consumer);
  const delays: number[] = [];
  for await (const [visible, sent] of arrivals(graph, position)) for (const time of sent) delays.push(visible - time);
  return delays;
}

/** A reader's speed while a backlog is written at `limit`, over its speed before and after. */
async function samplingShare(feed: Feed, store: string, graph: Graph, limit: number, most = limit): Promise<number> {
  const { stream } = feed;
  await sendBacklog(feed, 20 * most);
  await sampleRate(graph, 1);
  const before = await sampleRate(graph, 4);
  const { committed } = await stream.offsets();
  const consumer = stream.ingest(store, "--rate", String(Math.round(limit)));
  await until("ingest", () => stream.offsets().then((now) => now.committed > committed));
  const during = await sampleRate(graph, 15);
  await stream.drained();
  await stop(consumer);
  return during / ((before + (await sampleRate(graph, 4))) / 2);
}

async function measureBurst(figures: Figures, name: string, feed: Feed, store: string, graph: Graph): Promise<void> {
  const { stream } = feed;
  const consumer = stream.ingest(store, "--rate", String(BURST_LIMIT));
  await sendAt(feed, BURST_LIMIT, 2).then(() => stream.drained());
  const during = async (work: Promise<unknown>): Promise<[p99: number, mib: number]> => {
    let isDone = false;
    const end = (): void => {
      isDone = true;
    };
    const [times] = await Promise.all([sampleTimes(graph, () => isDone), work.finally(end)]);
    return [percentile(times, 0.99), privateMiB(consumer)];
  };
  const steady = await during(sendAt(feed, BURST_LIMIT, 10));
  await sendBacklog(feed, 50 * BURST_LIMIT);
  const early = await during(setTimeout(10_000));
  const late = await during(setTimeout(10_000));
  figures.add(
    `burst of ten times the limit, ${name}: readers' p99 over that at the limit (${steady[0].toFixed(2)} ms)`,
    Math.max(early[0], late[0]) / steady[0],
    "<=",
    2,
  );
  figures.add(
    `burst, ${name}: ingest's memory after 20 s over that after 10 s (${early[1].toFixed(0)} MiB)`,
    late[1] / early[1],
    "<=",
    1.15,
  );
}

async function measureIngest(figures: Figures, store: string, broker: Server, floor: number): Promise<number> {
  const isEmbedded = !store.startsWith("redis:");
  const name = isEmbedded ? "embedded" : "Redis";
  const stream = await new Stream(broker, `speed-${name}`).create(PARTITIONS);
  const feed = { stream, producer: new EdgeProducer(stream, broker.port, NODES, PARTITIONS) };
  const graph = await openGraph(store);
  try {
    const rate = await sustainedRate(feed, store, graph, isEmbedded ? 4_500_000 : 600_000);
    figures.add(`ingest, ${name}: updates a second, sustained`, rate, ">=", floor);
    const delays = await delaysAt(feed, store, graph, rate / 2);
    figures.add(`ingest, ${name}, at half that rate: ms until visible, median`, median(delays));
    figures.add(
      `ingest, ${name}, at half that rate: ms until visible, p99`,
      percentile(delays, 0.99),
      "<=",
      isEmbedded ? 100 : 200,
    );
    if (isEmbedded) {
      const share = (limit: number, most?: number): Promise<number> => samplingShare(feed, store, graph, limit, most);
      figures.add("sampling during ingest at half that rate, over idle", await share(rate / 2), ">=", 0.7);
      figures.add("sampling during ingest with no limit, over idle", await share(Number(NO_LIMIT), rate), ">=", 0.7);
    }
    await measureBurst(figures, name, feed, store, graph);
    return rate;
  } finally {
    await graph.close();
    feed.producer.close();
    await stream.close();
  }
}

/** Both engines' positions start with the time of the append. */
const writtenAt = (position: string): number =>
  position.includes("-") ? Number.parseInt(position, 10) : Number.parseInt(position, 16);

/** Updates a second, where each is two heads read and written back three bytes longer, in flushed batches of ingest's size. */
async function rawLmdbRate(store: string): Promise<number> {
  const graph = await openGraph(store);
  const path = join(WORK, "raw.mdb");
  const table = open<Buffer, Buffer>({
    path,
    pageSize: 4096,
    overlappingSync: false,
    encoding: "binary",
    keyEncoding: "binary",
  });
  for (let first = 0; first < NODES; first += 100_000) {
    const entries = await graph.records.range(edgeTable(relation(graph.schema, "friend")), first, first + 100_000);
    table.transactionSync(() => {
      for (const { key, value } of entries) table.putSync(key, value, { append: true });
    });
  }
  const [batches, size] = [20, 20_000];
  const took = await seconds(() => {
    for (let batch = 0; batch < batches; batch++) {
      const keys = Array.from(Int32Array.from({ length: 2 * size }, () => random.below(NODES)).sort(), headKey);
      table.transactionSync(() => {
        for (const key of keys)
          table.putSync(key, Buffer.concat([table.getBinary(key) ?? Buffer.alloc(0), Buffer.alloc(3)]));
      });
    }
  });
  await Promise.all([table.close(), graph.close(), rm(path), rm(`${path}-lock`)]);
  return (batches * size) / took;
}

export async function liveSpeed(
  figures: Figures,
  directory: string,
  broker: Server,
  sections: readonly string[],
): Promise<void> {
  const store = join(directory, "store");
  await graphkin("load", await powerLawGraph({ nodes: NODES, edges: EDGES, features: 0 }), "--store", store);
  if (sections.includes("redis")) {
    const redis = await startRedis(directory);
    log("Copying the graph to Redis");
    await copyStore(store, urlOf(redis));
    const used = Number(/used_memory:(\d+)/.exec(await command(redis, "info", "memory"))?.[1]);
    figures.add("Redis: bytes of memory for each stored direction", used / (2 * EDGES), "<=", 12);
    const graph = await openGraph(urlOf(redis));
    const times = (await sampleTimes(graph, (count) => count === 3000).finally(() => graph.close())).slice(500);
    figures.add("Redis: ms for a two-hop sample (15,10) of one node, p99", percentile(times, 0.99), "<", 5);
    await measureIngest(figures, urlOf(redis), broker, 20_000).finally(() => redis.stop());
  }
  if (sections.includes("ingest")) {
    const raw = await rawLmdbRate(store);
    const rate = await measureIngest(figures, store, broker, Math.min(50_000, 2.5 * raw));
    figures.add(`ingest, embedded: times the rate of raw LMDB writes (${raw.toFixed(0)} a second)`, rate / raw);
  }
}
