import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Logger } from "pino";
import { Closers, closingOnFailure } from "../core/closing.js";
import { option } from "../core/controls.js";
import { badInput, GraphkinError, messageOf } from "../core/errors.js";
import { memoryFor } from "../core/memory.js";
import { isS3 } from "../core/paths.js";
import { repeat, within } from "../core/waiting.js";
import { CacheBudget } from "../sampling/cache-budget.js";
import { Access, isLoopback, type Tokens } from "../serving/access.js";
import { Admission } from "../serving/admission.js";
import { configOf, type ServerConfig } from "../serving/config.js";
import { Dispatcher } from "../serving/dispatcher.js";
import { listenGrpc } from "../serving/grpc/server.js";
import { Handlers } from "../serving/handlers.js";
import { listenHttp } from "../serving/http/server.js";
import type { Listener } from "../serving/listener.js";
import { LiveStore } from "../serving/live-store.js";
import { ServerMetrics } from "../serving/metrics.js";
import { ModelPool } from "../serving/model-pool.js";
import { checkScenes, openSceneParts } from "../serving/scene-parts.js";
import { Registry } from "../training/registry/registry.js";
import { apiCalls } from "./api/areas.js";
import { haveHistory } from "./experiments/history.js";
import { Traffic } from "./experiments/traffic.js";
import { ModelUses } from "./model-uses.js";
import { openConsoleData } from "./queue/console-data.js";
import { adoptOldData } from "./queue/format-1.js";
import { JobQueue } from "./queue/queue.js";
import { DEFAULT_DATA, type Site } from "./queue/site.js";
import { startUpkeep, type UpkeepIntervals } from "./upkeep/upkeep.js";

export interface ServeOptions extends Site {
  host?: string;
  /** 0 takes a free one. */
  port?: number;
  grpcPort?: number;
  tokens?: Tokens;
  /** Paths of PEM files. */
  tlsCert?: string;
  tlsKey?: string;
  /** The names that HTTP may be called by, besides its own address. */
  allowHost?: readonly string[];
  /** Past this many requests of one call in hand, more are refused. */
  maxPending?: number;
  /** Scenes and outside models, or the path of a YAML file of them. */
  config?: string | ServerConfig;
  /** Where uploads and jobs have their temporary files. */
  data?: string;
  /** Where training keeps its checkpoints, for erasure to find them. */
  checkpoints?: string;
  /** False leaves the store's upkeep, and erasure outside it, to another process. */
  upkeep?: false | UpkeepIntervals;
  /** Whether it is one of several processes behind the same ports. */
  isWorker?: boolean;
  logger?: Logger;
  /** Gives what /metrics shows, from this server's own. */
  gatherMetrics?(served: ServerMetrics["registry"]): Promise<string>;
}

export interface RunningServer {
  port: number;
  grpcPort: number;
  metrics: ServerMetrics["registry"];
  /** Fails its health checks, finishes the requests in flight, and frees everything. */
  close(): Promise<void>;
}

const CACHE_BYTES = 2 ** 30;
const INTERVALS = {
  store: 100,
  registry: 250,
  registryInS3: 2000,
  rules: 250,
  uses: 1000,
  backlog: 1000,
  fallbacks: 2000,
};
const CLOSING_PATIENCE = 20_000;
/** How long a server that is stopping waits for its last counts to be written. */
const CLOSING_WRITE = 5000;
/** How long a server that others route to goes on answering after its health checks have begun to fail. */
const DRAIN_TIME = 3000;

/** Serves every live model in the registry, by HTTP and gRPC, once each is loaded and warm. */
export async function serve(options: ServeOptions = {}): Promise<RunningServer> {
  const { store: address, models, device, logger } = options;
  const { host = "127.0.0.1", tlsCert, tlsKey, tokens = {}, maxPending = 256 } = options;
  // A batch is too small to share between threads.
  const runtime = {
    models,
    params: options.params,
    device,
    threads: options.threads ?? 1,
    cacheBytes: options.cacheBytes ?? Math.min(CACHE_BYTES, memoryFor("caches")),
  };
  const config = await configOf(options.config);
  const access = new Access(host, tokens);
  if ((tlsCert === undefined) !== (tlsKey === undefined))
    throw badInput("TLS needs a certificate and its key.", `Give both ${option("tlsCert")} and ${option("tlsKey")}.`);
  const tls = tlsCert && tlsKey ? { cert: await readFile(tlsCert), key: await readFile(tlsKey) } : undefined;
  const metrics = new ServerMetrics();
  const stopping = new AbortController();
  const closers = new Closers();
  const listeners: Listener[] = [];
  const close = async (): Promise<void> => {
    await Promise.all(listeners.map((listener) => listener.close(CLOSING_PATIENCE)));
    stopping.abort();
    await closers.close();
  };
  const every = (interval: number, work: () => Promise<unknown>): void => {
    const running = repeat(interval, work, stopping.signal, logger);
    closers.add({ close: () => running });
  };
  await closingOnFailure({ close }, async () => {
    const registry = closers.add(await Registry.open(models));
    const store = await LiveStore.open(address, (isUp, reason) => {
      metrics.storeUp.set(Number(isUp));
      logger?.warn({ reason }, isUp ? "the store is back" : "the store is out of reach");
    });
    metrics.storeUp.set(1);
    closers.add({ close: () => store.graph.release() });
    const cacheBudget = new CacheBudget(runtime.cacheBytes);
    const admission = new Admission();
    const loading = { ...runtime, cacheBudget, preloads: true, pause: admission.pause };
    const pool = new ModelPool(store, registry, loading, metrics, logger);
    const data = resolve(options.data ?? DEFAULT_DATA);
    const given = { ...runtime, threads: options.threads, store: address };
    closers.add(pool);
    const sceneParts = closers.add(await openSceneParts({ store, pool, metrics }, config, address));
    closers.add({ close: () => within(CLOSING_WRITE, sceneParts.explored.flush()).catch(() => {}) });
    const traffic = await Traffic.open({
      store: address,
      config,
      haveHistory: (edge, arrivals) => store.withGraph((graph) => haveHistory(graph, edge, arrivals)),
      unlessDown: (work) => store.unlessDown(work),
      backlog: sceneParts.backlog,
      onFeedback: (all) => handlers.loop.add(all),
      metrics: metrics.registry,
      logger,
    });
    const handlers: Handlers = closers.add(new Handlers(sceneParts, given, traffic, logger));
    closers.add(traffic);
    await pool.sync();
    if (!store.graph.value.exists) logger?.warn({ store: store.graph.value.store.name }, "there is no graph yet");
    await checkScenes(sceneParts, registry, config, logger);
    const uses = new ModelUses(registry.uses, Object.values(config.scenes), sceneParts.scenes, traffic.experiments);
    // A registry may be mounted read-only. Nothing is then changed through this server, and the log says why it tries again.
    await uses.declare().catch(() => {});
    closers.add({ close: () => within(INTERVALS.uses, uses.close()).catch(() => {}) });
    every(INTERVALS.uses, async () => store.isUp && uses.declare());
    let isOutdated = false;
    every(INTERVALS.store, async () => {
      isOutdated = await store.look();
    });
    // S3 charges for each request.
    every(isS3(models ?? "") ? INTERVALS.registryInS3 : INTERVALS.registry, async () => {
      if (isOutdated && (await store.look())) await pool.moveOver();
      if (store.isUp) await pool.sync();
    });
    every(INTERVALS.rules, async () => {
      if (store.isUp)
        await store.unlessDown(() => Promise.all([sceneParts.scenes.refresh(), sceneParts.explored.flush()]));
    });
    every(INTERVALS.backlog, async () => store.isUp && handlers.loop.catchUp());
    every(INTERVALS.fallbacks, async () => store.isUp && pool.renewFallbacks());
    const { upkeep = {}, params, checkpoints, isWorker = false } = options;
    const places = { store: address, models, params, checkpoints, data };
    // The process that starts the workers does it for them all.
    if (upkeep && !isWorker)
      closers.add({ close: startUpkeep({ ...places, ...upkeep, metrics: metrics.registry, logger }) });

    const dispatcher = new Dispatcher(handlers, access, admission, metrics, maxPending, logger);
    const gatherMetrics = (): Promise<string> =>
      options.gatherMetrics?.(metrics.registry) ?? metrics.registry.metrics();
    const kept = closers.add(await openConsoleData(places));
    await adoptOldData(data, kept).catch((error: unknown) =>
      logger?.warn(
        { reason: messageOf(error) },
        "the jobs and uploads in the data directory could not be moved into the store",
      ),
    );
    const queue = closers.add(new JobQueue(kept, { ...given, cacheBytes: options.cacheBytes }));
    queue.start(logger?.child({ part: "job queue" }));
    const { experiments } = traffic;
    const site = { store, pool, registry, uses, handlers, experiments, access, config, queue, gatherMetrics, isWorker };
    const api = apiCalls(site);
    const hostNames = [host, ...(options.allowHost ?? [])].map((name) => name.toLowerCase());
    const refuse = (error: unknown): never => {
      throw new GraphkinError(
        "unavailable",
        `The server cannot listen: ${messageOf(error)}.`,
        `Check the host and any certificate, or choose other ports with ${option("port")} and ${option("grpcPort")}.`,
      );
    };
    const http = { host, port: options.port ?? 8080, tls, hostNames, metrics: gatherMetrics, api };
    listeners.push(await listenHttp(dispatcher, http).catch(refuse));
    listeners.push(await listenGrpc(dispatcher, { host, port: options.grpcPort ?? 50_051, tls }).catch(refuse));
  });
  return {
    port: listeners[0].port,
    grpcPort: listeners[1].port,
    metrics: metrics.registry,
    async close() {
      for (const listener of listeners) listener.drain();
      if (!isLoopback(host)) await setTimeout(DRAIN_TIME);
      await close();
    },
  };
}
