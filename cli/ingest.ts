import { once } from "node:events";
import { createServer } from "node:http";
import { type Command, Option } from "commander";
import { createLogger } from "../core/logger.js";
import { SASL_MECHANISMS } from "../loaders/kafka/sasl-mechanisms.js";
import type { IngestOptions } from "../loaders/updates/ingest.js";
import { outcomeLines } from "./apply.js";
import type { AddCommand } from "./context.js";
import { type UpkeepFlags, upkeepOptions, withUpkeep } from "./upkeep.js";
import { names, wholeNumber } from "./values.js";

export type IngestFlags = Omit<IngestOptions, "topics"> & { topic?: string[] };
type Flags = IngestFlags & UpkeepFlags & { metricsPort?: number; metricsHost: string };

export function withIngestOptions(command: Command): Command {
  return command
    .addOption(
      new Option("--brokers <hosts>", "Kafka's brokers, such as kafka-1:9092,kafka-2:9092")
        .argParser(names)
        .env("GRAPHKIN_BROKERS"),
    )
    .option("--topic <names>", "the topics to read (default: those in graph.yaml)", (text, earlier: string[] = []) => [
      ...earlier,
      ...names(text),
    ])
    .option("--group <name>", "the consumer group (default: one for this store and these topics)")
    .option("--dead-letter <topic>", "where bad messages go (default: the first topic's name with .dead-letter)")
    .option("--rate <n>", "the most updates to write in a second (default: 100000)", wholeNumber(1))
    .option(
      "--session-timeout <ms>",
      "how long a silent consumer keeps its partitions (default: 30000)",
      wholeNumber(1000),
    )
    .option("--accept-gap", "go on where Kafka has deleted messages that were never read")
    .addOption(
      new Option("--schema-registry <url>", "read Avro, protobuf and JSON with this registry's schemas").env(
        "GRAPHKIN_SCHEMA_REGISTRY",
      ),
    )
    .option("--tls", "connect to Kafka by TLS")
    .option("--tls-ca <file>", "the same, trusting this certificate authority")
    .option("--tls-client-cert <file>", "the same, showing this PEM certificate")
    .option("--tls-client-key <file>", "and its key")
    .addOption(
      new Option("--sasl <mechanism>", "log in as GRAPHKIN_KAFKA_USER with GRAPHKIN_KAFKA_PASSWORD").choices(
        SASL_MECHANISMS,
      ),
    )
    .option("--oauth-url <url>", "for oauthbearer: the endpoint that gives tokens to that user")
    .option("--oauth-scope <scope>", "the scope to ask it for")
    .option("--oauth-token-file <file>", "or a file that holds a token, read at each login")
    .option("--oauth-extensions <pairs>", "SASL extensions, such as logicalCluster=lkc-1,identityPoolId=pool-2");
}

export const addIngest: AddCommand = (program, context) => {
  const command = withIngestOptions(program.command("ingest"));
  for (const option of upkeepOptions()) command.addOption(option);
  command
    .description("apply updates from Kafka, until SIGTERM")
    .option("--once", "stop once the topics have been read to their end")
    .option("--metrics-port <port>", "serve Prometheus metrics on this port", wholeNumber(1, 65_535))
    .option("--metrics-host <host>", "the address to serve them on", "127.0.0.1")
    .action(async ({ topic, brokers = [], metricsPort, metricsHost, ...options }: Flags) => {
      const { ingest, giveWayToReaders } = await import("../loaders/updates/ingest.js");
      const { Registry, collectDefaultMetrics } = await import("prom-client");
      const metrics = new Registry();
      collectDefaultMetrics({ register: metrics });
      const server = createServer(async (_, response) =>
        response.setHeader("Content-Type", metrics.contentType).end(await metrics.metrics()),
      ).unref();
      if (metricsPort) await once(server.listen(metricsPort, metricsHost), "listening");
      const shared = {
        store: context.options.store,
        signal: context.stopSignal(),
        logger: await createLogger(),
        metrics,
      };
      giveWayToReaders(shared.store);
      const result = await withUpkeep(context, { ...options, ...shared }, () =>
        ingest({ ...options, ...shared, brokers, topics: topic }),
      ).finally(() => server.closeAllConnections());
      context.print(result, [
        ...outcomeLines(result),
        result.dead > 0 && `${result.dead} bad messages went to the dead-letter topic.`,
        result.lost > 0 && `Kafka had deleted up to ${result.lost} messages before they were read.`,
      ]);
    });
};
