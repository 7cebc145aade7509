/**
 * A member of a consumer group, which reads only committed messages. Its user keeps the offsets that count: whenever
 * `needsSeek`, it says where each partition starts, and then it polls.
 */

import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import type { Logger } from "pino";
import { closingOnFailure } from "../../core/closing.js";
import { GraphkinError, hasCode } from "../../core/errors.js";
import { pause, retry } from "../../core/waiting.js";
import { Cluster } from "./cluster.js";
import { MessageDecoder } from "./decoder.js";
import { explained, isDenied, isRefusal, Troubles, typeOf } from "./failures.js";
import { type Fetched, Fetcher, type Partition } from "./fetcher.js";
import type { Login } from "./login.js";
import { type GroupOptions, Membership } from "./membership.js";
import { type Letter, Producer } from "./producer.js";
import { nameOf, type TopicPartition } from "./requests.js";
import { SchemaRegistry } from "./schema-registry.js";
import { settingOf } from "./settings.js";

export interface ConsumerOptions extends Omit<GroupOptions, "group"> {
  /** A name; or the start of one, which goes on with a hash of the cluster, the topics and the store's id. */
  group: string | { prefix: string; store: string };
  /** A topic for bad messages, which is made if need be. */
  deadLetter?: string;
  /** Lets a cluster that makes topics on demand make these. */
  mayCreate?: boolean;
  /** It cuts short the waits between attempts to open. */
  signal?: AbortSignal;
  logger?: Logger;
}

/** Where a partition starts. With no `offset`, at its oldest message. */
export interface Start {
  offset?: number;
  /** Below this, messages have been read before, so it is no loss if Kafka has deleted them. By default, `offset`. */
  seen?: number;
}

const RETRY_WAIT = 250;
const OPEN_ATTEMPTS = 4;
/** Between looks for new partitions. */
const REFRESH_INTERVAL = 5000;

/** The error for messages that Kafka deleted before they were read. */
export const gapError = ({ partition, lost }: Fetched, remedy: string): GraphkinError =>
  new GraphkinError(
    "failed",
    `Kafka has deleted up to ${lost} messages of ${nameOf(partition)} that were never read.`,
    remedy,
  );

export class Consumer {
  readonly group: string;
  readonly decoder: MessageDecoder;
  private readonly troubles: Troubles;
  private readonly membership: Membership;
  private readonly refreshing: NodeJS.Timeout;
  private readonly producer: Producer;
  private reading?: { fetcher: Fetcher; partitions: Partition[]; lacksSchemas?: Fetched[] };
  private waking = new AbortController();

  private constructor(
    login: Login,
    private readonly cluster: Cluster,
    private readonly registry: SchemaRegistry | undefined,
    private readonly options: ConsumerOptions,
  ) {
    const { group, topics, logger } = options;
    const hashOf = (store: string): string =>
      createHash("sha256")
        .update(JSON.stringify([cluster.id, store, topics.toSorted()]))
        .digest("hex");
    this.group = typeof group === "string" ? group : `${group.prefix}-${hashOf(group.store).slice(0, 16)}`;
    this.decoder = new MessageDecoder(registry, settingOf(login.options, "schemaRegistry"));
    this.producer = new Producer(login);
    this.troubles = new Troubles(({ problem }) => {
      if (this.troubles.failure) this.waking.abort();
      // A new cluster makes the topic of its groups when the first one joins.
      else logger?.[this.membership.share ? "warn" : "debug"]({ reason: problem }, "trying again");
    });
    this.membership = new Membership(cluster, { ...options, group: this.group }, this.troubles, () => this.rewind());
    this.refreshing = setInterval(() => cluster.refresh(topics).catch(() => {}), REFRESH_INTERVAL);
  }

  /** It fails within seconds if the cluster, a topic or the registry cannot be used. */
  static async open(login: Login, options: ConsumerOptions): Promise<Consumer> {
    const { topics, deadLetter, mayCreate, signal } = options;
    return closingOnFailure(new Cluster(login), async (cluster) => {
      const registry = await SchemaRegistry.open(login);
      const findTopics = async (): Promise<void> => {
        const [missing] = await cluster.refresh(topics, mayCreate);
        if (missing !== undefined) throw await cluster.absence(missing);
      };
      const isPassing = (error: unknown): boolean => (hasCode(error, "not-found") ? !!mayCreate : !isRefusal(error));
      await retry(findTopics, {
        when: (error, attempt) => attempt < OPEN_ATTEMPTS && isPassing(error),
        wait: (attempt) => attempt * RETRY_WAIT,
        signal,
      }).catch((error: unknown) => Promise.reject(explained(error, `the topic ${topics.join(" or ")}`)));
      if (deadLetter !== undefined)
        await cluster.create(deadLetter).catch((error: unknown) => {
          const failure = explained(error, `the making of the dead-letter topic ${deadLetter}`);
          if (typeOf(error) === undefined) throw failure;
          const { code, problem } = failure;
          const setting = settingOf(login.options, "deadLetter");
          throw new GraphkinError(code, problem, `Make it yourself, or name another with ${setting}.`);
        });
      return new Consumer(login, cluster, registry, options);
    });
  }

  /** Why it cannot go on: Kafka refuses it, or has stayed away. Lesser troubles only delay it. */
  get failure(): GraphkinError | undefined {
    return this.troubles.failure;
  }

  /** Whether it still has the partitions that the last `seek` gave. */
  get isReading(): boolean {
    return this.reading !== undefined;
  }

  get needsSeek(): boolean {
    return !this.reading && this.membership.share !== undefined;
  }

  get buffered(): number {
    return this.reading?.fetcher.buffered ?? 0;
  }

  /** Drops what was read ahead, and stops until the next `seek`. */
  rewind(): void {
    this.reading?.fetcher.stop();
    this.reading = undefined;
    this.waking.abort();
  }

  /**
   * Starts to read its share. `startsOf` may ask for any group's offsets. An offset past the end belongs to an earlier
   * topic of that name, and is ignored. Returns nothing if it must be called again.
   */
  async seek(
    startsOf: (
      share: readonly TopicPartition[],
      committedBy: (group: string) => Promise<Map<string, number>>,
    ) => Promise<Start[]>,
  ): Promise<Partition[] | undefined> {
    const { cluster, troubles, membership, options } = this;
    const { share } = membership;
    if (!share) return undefined;
    const partitions = await troubles.attempt(`the topic ${options.topics.join(" or ")}`, async () => {
      const [missing] = await cluster.refresh(options.topics);
      if (missing !== undefined) throw new Error(`the topic ${missing} is gone`);
      const [firsts, ends] = await Promise.all([cluster.bounds(share, "start"), cluster.bounds(share, "end")]);
      const starts = await startsOf(share, (group) =>
        cluster.committed(group, share).catch((error: unknown) => {
          if (group === this.group || !isDenied(error)) throw error;
          return new Map();
        }),
      );
      return share.map((each, at) => {
        const [first = 0, end = 0] = [firsts, ends].map((bounds) => bounds.get(nameOf(each)));
        const { offset = 0, seen = starts[at].offset ?? first } = starts[at];
        // The fetcher meets an offset below the first as it would later on, and reports the gap.
        return { ...each, end, read: offset > end ? first : Math.max(offset, Math.min(seen, first)) };
      });
    });
    if (!partitions) await pause(RETRY_WAIT);
    if (!partitions || share !== membership.share) return undefined;
    const listener = { onArrival: () => this.waking.abort(), onLostPlace: () => this.rewind() };
    this.reading = { partitions, fetcher: new Fetcher(cluster, partitions, troubles, listener) };
    return partitions;
  }

  /** Up to `most` records. If none have arrived, it waits until some do, or the group changes, for at most `wait` milliseconds. */
  async poll(most: number, wait: number): Promise<Fetched[]> {
    if (wait > 0 && !this.needsSeek && !this.reading?.lacksSchemas && !this.reading?.fetcher.hasAny)
      await this.sleep(wait);
    // The next fetch and the heartbeats go out in this turn, even if the caller never waits for anything.
    await setImmediate();
    const { reading, registry } = this;
    if (!reading) return [];
    const taken = reading.lacksSchemas ?? (await reading.fetcher.take(most));
    const learn = (): Promise<boolean> | undefined =>
      registry?.learn(taken.flatMap(({ records }) => records)).then(() => true);
    const isReady = !registry || (await this.troubles.attempt("the schema registry", async () => learn()));
    reading.lacksSchemas = isReady ? undefined : taken;
    if (!isReady) await this.sleep(RETRY_WAIT);
    if (!isReady || reading !== this.reading) return [];
    for (const { partition, next } of taken) partition.read = next;
    return taken;
  }

  /** Pauses or resumes one partition. */
  hold(partition: Partition, isHeld: boolean): void {
    this.reading?.fetcher.hold(partition, isHeld);
  }

  /** False, if Kafka did not take them. */
  async commit(offsets: readonly (TopicPartition & { offset: number })[]): Promise<boolean> {
    return offsets.length === 0 || this.membership.commit(offsets);
  }

  /** Asks where each partition of its topics ends, its own or not, and returns that by `nameOf`; or nothing, if Kafka is away. */
  async measure(): Promise<Map<string, number> | undefined> {
    const { cluster, options } = this;
    const all = options.topics.flatMap((topic) => cluster.partitionsOf(topic));
    const ends = await cluster.bounds(all, "end").catch(() => undefined);
    for (const each of this.reading?.partitions ?? []) each.end = Math.max(each.end, ends?.get(nameOf(each)) ?? 0);
    return ends;
  }

  /** Sends bad messages to the dead-letter topic. False, if some may not have arrived. */
  async bury(letters: readonly Letter[]): Promise<boolean> {
    const { deadLetter = "" } = this.options;
    const send = (): Promise<boolean> => this.producer.send(deadLetter, letters).then(() => true);
    return letters.length === 0 || ((await this.troubles.attempt(`the topic ${deadLetter}`, send)) ?? false);
  }

  async close(): Promise<void> {
    clearInterval(this.refreshing);
    this.rewind();
    await Promise.all([this.membership.leave(), this.producer.close()]);
    this.cluster.close();
  }

  private sleep(time: number): Promise<boolean> {
    this.waking = new AbortController();
    return pause(time, this.waking.signal);
  }
}
