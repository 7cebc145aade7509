import cluster from "node:cluster";
import { once } from "node:events";
import { type Command, Option } from "commander";
import { badInput } from "../core/errors.js";
import { createLogger } from "../core/logger.js";
import type { ServeOptions } from "../platform/server.js";
import type { AddCommand, Context } from "./context.js";
import { type IngestFlags, withIngestOptions } from "./ingest.js";
import { type UpkeepFlags, upkeepOptions, withUpkeep } from "./upkeep.js";
import { names, wholeNumber } from "./values.js";

type Flags = ServeOptions & UpkeepFlags & Partial<IngestFlags> & { workers: number; ingest?: boolean };

async function run(context: Context, flags: Flags): Promise<void> {
  const { host = "127.0.0.1", tlsCert, workers, ingest, topic, brokers = [] } = flags;
  if (!ingest && topic) throw badInput("--topic is for ingest.", "Add --ingest.");
  const stopped = once(context.stopSignal(), "abort");
  const logger = await createLogger();
  const { store } = context.options;
  const { GRAPHKIN_READ_TOKEN: read, GRAPHKIN_WRITE_TOKEN: write, GRAPHKIN_ADMIN_TOKEN: admin } = process.env;
  const tokens = { read, write, admin };
  const { progress: _, ...job } = context.job;
  const options = {
    ...flags,
    ...job,
    params: context.options.params,
    store,
    tokens,
    logger,
    upkeep: { erasureInterval: flags.erasureInterval },
    isWorker: cluster.isWorker,
  };
  const { joinWorkers, superviseWorkers, workersMetrics } = await import("../platform/workers.js");
  const serve = async (gatherMetrics: ServeOptions["gatherMetrics"]) => {
    const platform = await import("../platform/server.js");
    (await import("../serving/garbage-collection.js")).tuneCollectorForServing();
    return platform.serve({ ...options, gatherMetrics });
  };
  if (cluster.isWorker) {
    // Without this, a worker that fails would be kept alive by its channel to the first process.
    process.channel?.unref();
    const server = await serve(workersMetrics);
    joinWorkers(server);
    await stopped;
    await server.close();
    return void cluster.worker?.disconnect();
  }
  let thread: import("../platform/ingest-thread.js").IngestThread | undefined;
  const metrics = new (await import("prom-client")).Registry();
  const more = async (): Promise<string> => `${(await thread?.metrics()) ?? ""}\n${await metrics.metrics()}`;
  const server =
    workers > 1
      ? await superviseWorkers(workers, more, logger)
      : await serve(async (served) => `${await served.metrics()}\n${await more()}`);
  try {
    if (ingest) {
      const { IngestThread } = await import("../platform/ingest-thread.js");
      thread = new IngestThread({ ...flags, store, brokers, topics: topic });
    }
    const name = host.includes(":") ? `[${host}]` : host;
    const http = `${tlsCert ? "https" : "http"}://${name}:${server.port}`;
    const grpc = `${name}:${server.grpcPort}`;
    context.print({ http, grpc }, [`Console: ${http}`, `HTTP: ${http}/v1 (see ${http}/docs)`, `gRPC: ${grpc}`]);
    const ending = (): Promise<unknown> => Promise.race([stopped, ...(thread ? [thread.ended] : [])]);
    // A lone server does its own upkeep, and workers leave it to this process.
    await (workers > 1 ? withUpkeep(context, { ...flags, metrics, logger }, ending) : ending());
  } finally {
    await Promise.all([server.close(), thread?.stop()]);
  }
}

export const addServe: AddCommand = (program, context) => {
  const command: Command = program
    .command("serve")
    .description("serve the console, and every live model by HTTP and gRPC, until SIGTERM");
  const options = [
    new Option(
      "--host <host>",
      "the address to listen on; any but loopback needs GRAPHKIN_READ_TOKEN and GRAPHKIN_ADMIN_TOKEN",
    )
      .default("127.0.0.1")
      .env("GRAPHKIN_HOST"),
    new Option("--port <port>", "for HTTP").argParser(wholeNumber(0, 65_535)).default(8080),
    new Option("--grpc-port <port>", "for gRPC").argParser(wholeNumber(0, 65_535)).default(50_051),
    new Option("--workers <n>", "processes that share the ports").argParser(wholeNumber(1, 256)).default(1),
    new Option(
      "--max-pending <n>",
      "requests of one call in hand, past which more are refused (default: 256)",
    ).argParser(wholeNumber(1)),
    new Option("--config <file>", "scenes, and models that other services answer for").env("GRAPHKIN_CONFIG"),
    ...upkeepOptions(),
    new Option("--allow-host <names>", "names that HTTP may be called by, besides its address").argParser(names),
    new Option("--tls-cert <file>", "serve by TLS, with this PEM certificate"),
    new Option("--tls-key <file>", "and its key"),
    new Option("--ingest", "also apply updates from Kafka, with the options below"),
  ];
  for (const option of options) command.addOption(option);
  withIngestOptions(command).action((flags: Flags) => run(context, flags));
};
