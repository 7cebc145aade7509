/**
 * Kafka to the store. Updates are written as they come, and once a second a checkpoint makes them durable: the offsets
 * go to the store as marks, the replicas confirm, and only then is Kafka told. After any failure, reading starts again
 * from the marks that have survived, and a replay is harmless.
 */
import { setTimeout } from "node:timers/promises";
import type { Logger } from "pino";
import type { Registry } from "prom-client";
import { badInput, GraphkinError, messageOf } from "../../core/errors.js";
import { GraphWriter } from "../../graph-store/updates/writer.js";
import type { ApplyResult } from "./apply.js";
import { IngestMetrics } from "./ingest-metrics.js";
import { type KafkaOptions, kafkaClient } from "./kafka.js";
import { type Decoded, decodeMessages } from "./messages.js";
import { UpdateParser } from "./parser.js";
import { type Partition, Partitions } from "./partitions.js";

export interface IngestOptions extends KafkaOptions {
  store?: string;
  /** By default, those that graph.yaml names. */
  topics?: readonly string[];
  group?: string;
  /** By default, the first topic's name with `.dead-letter`. */
  deadLetter?: string;
  /** The most updates to write in a second. */
  rate?: number;
  /** Stops once it has caught up. */
  once?: boolean;
  sessionTimeout?: number;
  /** Stops it, once what it has written is durable. */
  signal?: AbortSignal;
  logger?: Logger;
  metrics?: Registry;
}

export interface IngestResult extends ApplyResult {
  /** Sent to the dead-letter topic. */
  dead: number;
}

export const DEFAULT_RATE = 100_000;
const CHECKPOINT_INTERVAL = 1000;
const [MAX_PIECE, MAX_BATCH] = [1000, 20_000];

/** Some messages of one partition. `next` is the offset after them. */
type Piece = Decoded & { partition: Partition; next: number; size: number };

class Ingest {
  readonly result: IngestResult = { applied: 0, stale: 0, erased: 0, filtered: 0, dead: 0 };
  private readonly metrics: IngestMetrics;
  private readonly batchSize: number;
  private parser: UpdateParser;
  private buffer: Piece[] = [];
  private buffered = 0;
  private needsRewind = true;
  private failure?: unknown;
  private epoch = "";
  private wake = (): void => {};
  private last = { checkpoint: performance.now(), applied: 0 };

  constructor(
    private readonly writer: GraphWriter,
    private readonly partitions: Partitions,
    private readonly options: IngestOptions & { deadLetter: string; rate: number },
  ) {
    this.parser = new UpdateParser(writer.graph.meta);
    this.metrics = new IngestMetrics(options.metrics);
    this.batchSize = Math.min(MAX_BATCH, Math.ceil(options.rate / 10));
  }

  async run(): Promise<void> {
    const { partitions, options } = this;
    const rewind = (): void => {
      this.needsRewind = true;
    };
    const fail = (error: GraphkinError): void => {
      this.failure = error;
    };
    await partitions.start(
      { onMessages: (...batch) => this.take(...batch), onRebalance: rewind, onFailure: fail },
      options.deadLetter,
    );
    for (;;) {
      if (this.failure) throw this.failure;
      try {
        if (await this.step()) return;
      } catch (error) {
        const isPassing =
          error instanceof GraphkinError
            ? error.code === "unavailable"
            : error instanceof Error && error.name.startsWith("KafkaJS");
        if (!isPassing || options.signal?.aborted) throw error;
        options.logger?.warn({ reason: messageOf(error) }, "rewinding to the offsets that have survived");
        this.metrics.rewinds.inc();
        rewind();
        await setTimeout(200);
      }
    }
  }

  private take(partition: Partition, messages: Parameters<typeof decodeMessages>[3], next: number): void {
    const size = Math.min(MAX_PIECE, this.batchSize);
    for (let at = 0; at === 0 || at < messages.length; at += size) {
      const some = messages.slice(at, at + size);
      const end = at + size < messages.length ? Number(messages[at + size].offset) : next;
      this.buffer.push({
        ...decodeMessages(this.parser, partition.topic, partition.partition, some),
        partition,
        next: end,
        size: some.length,
      });
    }
    this.buffered += messages.length;
    if (this.buffered >= 3 * this.batchSize) this.partitions.setPaused(true);
    this.wake();
  }

  /** Returns whether it is time to stop. */
  private async step(): Promise<boolean> {
    const { partitions, options, writer } = this;
    if (this.needsRewind && options.signal?.aborted) return true;
    if (this.needsRewind && partitions.hasJoined) {
      this.needsRewind = false;
      partitions.forget();
      [this.buffer, this.buffered] = [[], 0];
      this.epoch = await writer.graph.store.engine.epoch();
      await partitions.rewind(await writer.onLive(({ records }) => records.marks()));
      options.logger?.info(
        { partitions: partitions.all.map(({ topic, partition, written }) => `${topic}/${partition}@${written}`) },
        "reading",
      );
    }
    if (this.buffer.length > 0) await this.write();
    else await Promise.race([new Promise<void>((resolve) => Object.assign(this, { wake: resolve })), setTimeout(50)]);
    const isCaughtUp = (): boolean =>
      options.once === true && !this.needsRewind && partitions.all.every(({ written, end }) => written >= end);
    const stops = options.signal?.aborted === true || isCaughtUp();
    if (this.needsRewind || (!stops && performance.now() - this.last.checkpoint < CHECKPOINT_INTERVAL)) return false;
    await this.checkpoint();
    return stops;
  }

  private async write(): Promise<void> {
    const { buffer, options, partitions } = this;
    const start = performance.now();
    let [count, size] = [0, 0];
    while (count < buffer.length && size < this.batchSize) size += buffer[count++].size;
    const pieces = buffer.splice(0, count);
    this.buffered -= size;
    if (this.buffered < 2 * this.batchSize) partitions.setPaused(false);
    const [updates, letters] = [pieces.flatMap((piece) => piece.updates), pieces.flatMap((piece) => piece.letters)];
    const outcome = updates.length > 0 ? await this.writer.write(updates) : {};
    if (letters.length > 0) await partitions.send(options.deadLetter, letters);
    for (const { partition, next } of pieces) partition.written = next;
    const filtered = pieces.reduce((total, piece) => total + piece.filtered, 0);
    for (const [name, amount] of Object.entries({ ...outcome, filtered, dead: letters.length })) {
      this.result[name as keyof IngestResult] += amount;
      this.metrics.updates.inc({ outcome: name }, amount);
    }
    // Even with no time to spare it yields, since an embedded store never does, and the heartbeats must go out.
    await setTimeout(Math.max(0, start + (1000 * updates.length) / options.rate - performance.now()));
  }

  private async checkpoint(): Promise<void> {
    const { writer, partitions, metrics } = this;
    const moved = partitions.all.filter(({ saved, written }) => written > saved);
    const moves = moved.map((each) => ({ ...each, from: each.saved, to: each.written }));
    const isWhole = await writer.onLive(({ records }) => records.advance(moves));
    if (moves.length > 0) await writer.graph.records.confirm();
    if (!isWhole || (await writer.graph.store.engine.epoch()) !== this.epoch)
      throw new GraphkinError("unavailable", "The store may have lost recent writes.", "They are being written again.");
    if (this.parser.meta !== writer.graph.meta) this.parser = new UpdateParser(writer.graph.meta);
    if (moves.length > 0) await partitions.commit(moves);
    for (const [at, partition] of moved.entries()) partition.saved = moves[at].to;

    if (!this.options.once) await partitions.measure();
    const now = performance.now();
    metrics.rate.set((1000 * (this.result.applied - this.last.applied)) / (now - this.last.checkpoint));
    metrics.buffered.set(this.buffered);
    this.last = { checkpoint: now, applied: this.result.applied };
    metrics.lag.reset();
    for (const { topic, partition, written, end } of partitions.all)
      metrics.lag.set({ topic, partition }, Math.max(0, end - written));
  }
}

/** Consumes updates from Kafka until `signal` stops it or, with `once`, until it has caught up. */
export async function ingest(options: IngestOptions): Promise<IngestResult> {
  const kafka = kafkaClient(options, options.logger);
  const writer = await GraphWriter.open(options.store);
  try {
    const {
      topics = new UpdateParser(writer.graph.meta).topics,
      group = "graphkin",
      sessionTimeout = 30_000,
      rate = DEFAULT_RATE,
    } = options;
    if (topics.length === 0)
      throw badInput("No topic was given.", "Add --topic, or give a source `topic:` in graph.yaml.");
    const { deadLetter = `${topics[0]}.dead-letter` } = options;
    if (topics.includes(deadLetter))
      throw badInput(
        `${deadLetter} is both read and written, so a bad message would go round for ever.`,
        "Name another --dead-letter.",
      );
    const partitions = new Partitions(kafka, { group, topics, sessionTimeout });
    const consumer = new Ingest(writer, partitions, { ...options, deadLetter, rate });
    await consumer.run().finally(() => partitions.close());
    return consumer.result;
  } finally {
    await writer.close();
  }
}
