/**
 * Kafka to the store. Updates are written as they come, and once a second, beside the writing, a checkpoint makes them
 * durable: the offsets go to the store as marks, the replicas confirm, and only then is Kafka told. After any failure,
 * reading starts again from the marks that have survived, and a replay is harmless.
 */

import type { Logger } from "pino";
import type { Registry } from "prom-client";
import { closing } from "../../core/closing.js";
import { perSurface, serverOption } from "../../core/controls.js";
import { badInput, GraphkinError, hasCode, messageOf } from "../../core/errors.js";
import { giveWay } from "../../core/thread.js";
import { pause, poll } from "../../core/waiting.js";
import { DEFAULT_STORE } from "../../graph-store/store.js";
import { storeId } from "../../graph-store/store-id.js";
import type { GraphMeta } from "../../graph-store/tables.js";
import type { GraphWriter } from "../../graph-store/updates/writer.js";
import { isRedis } from "../../storage/is-redis.js";
import { openWriter } from "../erasure/remember.js";
import { Consumer, gapError } from "../kafka/consumer.js";
import type { Fetched, Partition } from "../kafka/fetcher.js";
import { loginOf } from "../kafka/login.js";
import { nameOf } from "../kafka/requests.js";
import type { KafkaOptions } from "../kafka/settings.js";
import type { ApplyResult } from "./apply.js";
import { type IngestMetrics, ingestMetrics } from "./ingest-metrics.js";
import { type Decoded, MessageReader } from "./messages.js";
import { UpdateParser } from "./parser.js";
import { type Position, seekPositions } from "./positions.js";

export interface IngestOptions extends Omit<KafkaOptions, "isFromFile"> {
  store?: string;
  /** By default, those that graph.yaml names. */
  topics?: readonly string[];
  /** By default, one that is the same only for the same store and topics. */
  group?: string;
  /** By default, the first topic's name with `.dead-letter`. */
  deadLetter?: string;
  /** The most updates to write in a second. */
  rate?: number;
  /** Stops once it has caught up. */
  once?: boolean;
  /** Goes on where Kafka has deleted messages that were never read. */
  acceptGap?: boolean;
  sessionTimeout?: number;
  /** Stops it, once what it has written is durable. */
  signal?: AbortSignal;
  logger?: Logger;
  metrics?: Registry;
}

export interface IngestResult extends ApplyResult {
  /** Sent to the dead-letter topic. */
  dead: number;
  /** Offsets that Kafka had deleted, and that `acceptGap` passed over. */
  lost: number;
}

const DEFAULT_RATE = 100_000;
const CHECKPOINT_INTERVAL = 1000;
const MAX_BATCH = 20_000;
/** After a lull, this many milliseconds' worth of the rate may be written at once. */
const BURST = 100;
/** How soon an idle ingest notices its signal. A message wakes it at once. */
const IDLE_WAIT = 100;
const RETRY_WAIT = 200;

const readingOf = ({ schema, sources }: GraphMeta): string => JSON.stringify([schema, sources]);

class Ingest {
  readonly result: IngestResult = { applied: 0, stale: 0, erased: 0, filtered: 0, dead: 0, lost: 0 };
  private readonly metrics: IngestMetrics;
  private reader: MessageReader;
  private positions = new Map<Partition, Position>();
  /** Where each partition ended when it was first read. */
  private readonly goals = new Map<string, number>();
  /** The store's, when reading last started. */
  epoch?: string;
  /** It never rejects. `fault` is what it met. */
  private checkpointing?: Promise<void>;
  private fault?: unknown;
  /** The moment by which the rate allows all that has been written. */
  private paidUntil = 0;
  private last = { checkpoint: performance.now(), applied: 0 };

  constructor(
    private readonly writer: GraphWriter,
    private readonly consumer: Consumer,
    private readonly options: IngestOptions & { rate: number },
  ) {
    this.reader = new MessageReader(writer.graph.meta, consumer.decoder);
    this.metrics = ingestMetrics(options.metrics);
  }

  async run(): Promise<void> {
    await poll(() => {
      if (this.consumer.failure) throw this.consumer.failure;
      return this.step().catch((error: unknown) => this.recover(error));
    });
  }

  private async recover(error: unknown): Promise<false> {
    const { logger, signal } = this.options;
    await this.checkpointing;
    this.fault = undefined;
    if (!hasCode(error, "unavailable") || signal?.aborted) throw error;
    logger?.warn({ reason: messageOf(error) }, "rewinding to the offsets that have survived");
    this.metrics.rewinds.inc();
    this.consumer.rewind();
    await pause(RETRY_WAIT);
    return false;
  }

  /** Returns whether it is time to stop. */
  private async step(): Promise<boolean> {
    const { consumer, options } = this;
    if (this.fault) throw this.fault;
    if (!consumer.isReading) {
      await this.checkpointing;
      if (options.signal?.aborted) return true;
      if (consumer.needsSeek) await this.seek();
    }
    const { batchSize = MAX_BATCH } = this.writer.graph.records;
    const most = Math.min(batchSize, Math.ceil((options.rate * BURST) / 1000));
    const fetched = await consumer.poll(most, this.isCaughtUp() ? 0 : IDLE_WAIT);
    if (fetched.length > 0) await this.write(fetched);
    if (!consumer.isReading) return false;
    if (options.signal?.aborted || this.isCaughtUp()) {
      await this.checkpointing;
      if (this.fault) throw this.fault;
      await this.checkpoint();
      return true;
    }
    if (performance.now() - this.last.checkpoint >= CHECKPOINT_INTERVAL)
      this.checkpointing ??= this.checkpoint()
        .catch((error: unknown) => {
          this.fault = error;
        })
        .finally(() => {
          this.checkpointing = undefined;
        });
    return false;
  }

  private isCaughtUp(): boolean {
    const hasReached = ({ partition, written }: Position): boolean =>
      written >= Math.min(partition.end, this.goals.get(nameOf(partition)) ?? 0);
    return this.options.once === true && this.consumer.isReading && [...this.positions.values()].every(hasReached);
  }

  private async seek(): Promise<void> {
    const { consumer, options, writer } = this;
    this.epoch = await writer.graph.store.engine.epoch();
    const readMarks = () => writer.onLive(({ records }) => records.marks());
    const positions = await seekPositions(consumer, readMarks, options.group === undefined);
    if (!positions) return;
    this.positions = new Map(positions.map((position) => [position.partition, position]));
    for (const partition of this.positions.keys())
      if (!this.goals.has(nameOf(partition))) this.goals.set(nameOf(partition), partition.end);
    const partitions = positions.map(({ partition, written }) => `${nameOf(partition)}@${written}`);
    options.logger?.info({ group: consumer.group, partitions }, "reading");
  }

  private async write(fetched: readonly Fetched[]): Promise<void> {
    const { consumer, metrics, options, writer } = this;
    const decoded: Decoded = { updates: [], letters: [], filtered: 0 };
    const positions = fetched.map(({ partition }) => this.positions.get(partition) as Position);
    for (const [at, each] of fetched.entries()) {
      if (each.lost > 0) this.passGap(each);
      this.reader.read(each, positions[at].sequence, decoded);
    }
    const { updates, letters, filtered } = decoded;
    const start = performance.now();
    const outcome = updates.length > 0 ? await writer.write(updates) : await writer.onLive(async () => ({}));
    if (!this.followLoad() || !(await consumer.bury(letters))) return consumer.rewind();
    for (const position of positions) position.catchUp();
    for (const [name, amount] of Object.entries({ ...outcome, filtered, dead: letters.length })) {
      this.result[name as keyof IngestResult] += amount;
      metrics.updates.inc({ outcome: name }, amount);
    }
    this.paidUntil = Math.max(this.paidUntil, start - BURST) + (1000 * updates.length) / options.rate;
    if (this.paidUntil > performance.now()) await pause(this.paidUntil - performance.now());
  }

  /** False, if a load has changed how messages are read, so that those in hand were read wrongly. */
  private followLoad(): boolean {
    const { meta } = this.writer.graph;
    const earlier = this.reader.parser.meta;
    if (meta === earlier) return true;
    this.reader = new MessageReader(meta, this.consumer.decoder);
    return readingOf(meta) === readingOf(earlier);
  }

  private passGap(fetched: Fetched): void {
    const { partition, lost } = fetched;
    this.metrics.lost.inc({ topic: partition.topic, partition: partition.partition }, lost);
    const remedy = `The graph lacks them: reload it from a later snapshot if you can, and go on with ${serverOption("acceptGap")}.`;
    if (!this.options.acceptGap) throw gapError(fetched, remedy);
    this.options.logger?.warn({ partition: nameOf(partition), lost }, "passing over messages that Kafka has deleted");
    this.result.lost += lost;
  }

  private async checkpoint(): Promise<void> {
    const { consumer, writer } = this;
    const reached = Array.from(this.positions.values(), (position) => ({ position, offset: position.written }));
    const moves = reached.flatMap(({ position }) => position.takeMoves());
    const isWhole = await writer.onLive(({ records }) => records.advance(moves));
    const { graph } = writer;
    // A load that replaces the graph meanwhile has made the marks durable in the next one.
    if (moves.length > 0)
      await graph.records.confirm().catch((error: unknown) => graph !== writer.graph || Promise.reject(error));
    if (!isWhole || (await graph.store.engine.epoch()) !== this.epoch)
      throw new GraphkinError("unavailable", "The store may have lost recent writes.", "They are being written again.");
    const due = reached.filter(({ position, offset }) => position.committed !== offset);
    if (await consumer.commit(due.map(({ position, offset }) => ({ ...position.partition, offset }))))
      for (const { position, offset } of due) position.committed = offset;
    if (!this.options.once && !this.options.signal?.aborted) await consumer.measure();
    this.report();
  }

  private report(): void {
    const { metrics, result } = this;
    const now = performance.now();
    metrics.rate.set((1000 * (result.applied - this.last.applied)) / (now - this.last.checkpoint));
    metrics.buffered.set(this.consumer.buffered);
    this.last = { checkpoint: now, applied: result.applied };
    metrics.lag.reset();
    for (const [{ topic, partition, end }, { written }] of this.positions)
      metrics.lag.set({ topic, partition }, Math.max(0, end - written));
  }
}

/** For a process or thread that only ingests. The readers of an embedded store share its cores, and come first. */
export function giveWayToReaders(store = DEFAULT_STORE): void {
  if (!isRedis(store, serverOption("store"))) giveWay();
}

/** Consumes updates from Kafka until `signal` stops it or, with `once`, until it has caught up. */
export async function ingest(options: IngestOptions): Promise<IngestResult> {
  const login = loginOf(options);
  return closing(openWriter(options.store), async (writer) => {
    const { sessionTimeout = 30_000, rate = DEFAULT_RATE, logger } = options;
    const topics = [...new Set(options.topics ?? new UpdateParser(writer.graph.meta).topics)];
    if (topics.length === 0)
      throw badInput(
        "No topic was given.",
        `Name one with ${perSurface({ library: serverOption("topics"), other: serverOption("topic") })}, or give a source \`topic:\` in graph.yaml.`,
      );
    const { deadLetter = `${topics[0]}.dead-letter` } = options;
    if (topics.includes(deadLetter))
      throw badInput(
        `${deadLetter} is both read and written, so a bad message would go round for ever.`,
        `Name another ${serverOption("deadLetter")}.`,
      );
    const store = await storeId(options.store);
    const group = options.group ?? { prefix: "graphkin", store };
    // A Redis that was restored from another's snapshot has its id, but never its epoch.
    const firstEpoch = await writer.graph.store.engine.epoch();
    let running: Ingest | undefined;
    const team = (): string => `${store} ${(running?.epoch ?? firstEpoch).split("#")[0]}`;
    const consumer = await Consumer.open(login, { group, topics, sessionTimeout, team, deadLetter, logger });
    running = new Ingest(writer, consumer, { ...options, rate });
    await running.run().finally(() => consumer.close());
    return running.result;
  });
}
