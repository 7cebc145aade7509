import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { decompress } from "fzstd";
import kafkajs, { type Kafka, type SASLOptions } from "kafkajs";
import { decompressFrame } from "lz4-napi";
import type { Logger } from "pino";
import { badInput } from "../../core/errors.js";

const { CompressionCodecs, CompressionTypes, logLevel } = kafkajs;

CompressionCodecs[CompressionTypes.Snappy] = createRequire(import.meta.url)("kafkajs-snappy");
CompressionCodecs[CompressionTypes.LZ4] = () => ({ decompress: decompressFrame });
CompressionCodecs[CompressionTypes.ZSTD] = () => ({
  decompress: async (bytes: Buffer) => Buffer.from(decompress(bytes)),
});

export interface KafkaOptions {
  /** As `host:port`. */
  brokers: readonly string[];
  tls?: boolean;
  /** The path of a certificate authority to trust. It implies `tls`. */
  tlsCa?: string;
  sasl?: "plain" | "scram-sha-256" | "scram-sha-512";
  /** By default, from GRAPHKIN_KAFKA_USER and GRAPHKIN_KAFKA_PASSWORD. */
  username?: string;
  password?: string;
}

export function kafkaClient(options: KafkaOptions, logger?: Logger): Kafka {
  const {
    brokers,
    tls,
    tlsCa,
    sasl,
    username = process.env.GRAPHKIN_KAFKA_USER,
    password = process.env.GRAPHKIN_KAFKA_PASSWORD,
  } = options;
  if (brokers.length === 0 || !brokers.every((broker) => /^[\w.-]+:\d{1,5}$/.test(broker)))
    throw badInput("The brokers cannot be read.", "Write them like --brokers kafka-1:9092,kafka-2:9092.");
  if (sasl && !(username && password))
    throw badInput("SASL needs a user and a password.", "Set GRAPHKIN_KAFKA_USER and GRAPHKIN_KAFKA_PASSWORD.");
  return new kafkajs.Kafka({
    clientId: "graphkin",
    brokers: [...brokers],
    ssl: tlsCa === undefined ? tls : { ca: readFileSync(tlsCa) },
    sasl: sasl && ({ mechanism: sasl, username, password } as SASLOptions),
    connectionTimeout: 3000,
    retry: { retries: 3, initialRetryTime: 200, maxRetryTime: 2000 },
    // The client calls every retry an error. What does not pass is thrown, and is logged then.
    logLevel: logLevel.WARN,
    logCreator:
      () =>
      ({ log }) =>
        logger?.debug({ broker: log.broker, reason: log.error }, log.message),
  });
}
