import { pause } from "../../core/waiting.js";
import { errorOfCode } from "./client.js";
import type { Cluster } from "./cluster.js";
import { type Troubles, typeOf } from "./failures.js";
import type { FetchedPartition } from "./fetch-response.js";
import { type Batch, committedBatches, type KafkaRecord, recordsOf } from "./record-batch.js";
import { byTopic, nameOf, READ_COMMITTED, type TopicPartition } from "./requests.js";

export interface Partition extends TopicPartition {
  /** The offset of the next message that the consumer will get. */
  read: number;
  /** The offset after the last committed message that is known of. */
  end: number;
}

export interface Fetched {
  partition: Partition;
  /** How many offsets before these records Kafka had deleted, unread. */
  lost: number;
  records: KafkaRecord[];
  /** The offset to go on from. */
  next: number;
}

interface Cursor extends TopicPartition {
  of: Partition;
  /** Everything below `fetched` has been queued, and everything below `taken` has left the queue. */
  fetched: number;
  taken: number;
  /** A batch has `records` once it has been decoded and taken in part. A gap is one with no bytes. */
  queue: (Batch & { records?: KafkaRecord[]; isGap?: true })[];
  bytes: number;
  isHeld: boolean;
  isAsked: boolean;
}

/** The size of a response, and of what may wait from one broker when the next fetch is sent. */
const FETCH_BYTES = 1 << 20;
/** How long a broker keeps a fetch that it has nothing for; and the same where a partition may be let go meanwhile. */
const IDLE_WAIT = { usual: 250, held: 25 };
const RETRY_WAIT = 200;

export interface FetcherListener {
  onArrival(): void;
  /** A partition no longer has the offset that comes next: its topic was deleted, or its log cut back. */
  onLostPlace(): void;
}

export class Fetcher {
  private readonly cursors: Map<string, Cursor>;
  private readonly busy = new Set<number>();
  /** These rotate, so that one partition's backlog cannot starve the others. */
  private readonly turns = { fetch: 0, take: 0 };
  private isStopped = false;

  constructor(
    private readonly cluster: Cluster,
    partitions: readonly Partition[],
    private readonly troubles: Troubles,
    private readonly listener: FetcherListener,
  ) {
    const cursorOf = (of: Partition): Cursor => {
      const { topic, partition, read } = of;
      return { topic, partition, of, fetched: read, taken: read, queue: [], bytes: 0, isHeld: false, isAsked: false };
    };
    this.cursors = new Map(partitions.map((each) => [nameOf(each), cursorOf(each)]));
    this.pump();
  }

  /** Offsets that have been fetched, and not taken. */
  get buffered(): number {
    return [...this.cursors.values()].reduce((total, { fetched, taken }) => total + fetched - taken, 0);
  }

  get hasAny(): boolean {
    return this.open().some(({ queue }) => queue.length > 0);
  }

  hold(partition: Partition, isHeld: boolean): void {
    const cursor = this.cursors.get(nameOf(partition));
    if (!cursor || cursor.isHeld === isHeld) return;
    cursor.isHeld = isHeld;
    this.pump();
  }

  /** Up to `most` records, of those that have arrived. */
  async take(most: number): Promise<Fetched[]> {
    const taken: Fetched[] = [];
    let room = most;
    for (const cursor of rotated(this.open(), this.turns.take++)) {
      if (cursor.queue.length === 0 || room === 0) continue;
      const fetched = await this.takeFrom(cursor, room);
      taken.push(fetched);
      room -= fetched.records.length;
    }
    this.pump();
    return taken;
  }

  stop(): void {
    this.isStopped = true;
  }

  private open(): Cursor[] {
    return [...this.cursors.values()].filter(({ isHeld }) => !isHeld);
  }

  private async takeFrom(cursor: Cursor, most: number): Promise<Fetched> {
    const { queue } = cursor;
    const lost = queue[0].isGap ? queue[0].next - cursor.taken : 0;
    const records: KafkaRecord[] = [];
    let done = 0;
    for (; done < queue.length && records.length < most && !(done > 0 && queue[done].isGap); done++) {
      const batch = queue[done];
      batch.records ??= batch.bytes ? await recordsOf(batch.bytes, cursor.taken) : [];
      for (const record of batch.records.splice(0, most - records.length)) records.push(record);
      cursor.taken = batch.records[0]?.offset ?? batch.next;
      if (batch.records.length > 0) break;
      cursor.bytes -= batch.bytes?.length ?? 0;
    }
    queue.splice(0, done);
    return { partition: cursor.of, lost, records, next: cursor.taken };
  }

  private pump(): void {
    if (this.isStopped || this.troubles.failure) return;
    for (const [leader, cursors] of this.cluster.byLeader([...this.cursors.values()])) {
      const wanted = cursors.filter(({ isHeld, isAsked }) => !isHeld && !isAsked);
      const waiting = wanted.reduce((total, { bytes }) => total + bytes, 0);
      if (this.busy.has(leader) || wanted.length === 0 || waiting >= FETCH_BYTES) continue;
      const wait = wanted.length < cursors.length ? IDLE_WAIT.held : IDLE_WAIT.usual;
      void this.fetch(leader, rotated(wanted, this.turns.fetch++), wait);
    }
  }

  private async fetch(leader: number, cursors: readonly Cursor[], maxWaitTime: number): Promise<void> {
    const { cluster, troubles } = this;
    const topics = [...new Set(cursors.map(({ topic }) => topic))];
    this.busy.add(leader);
    for (const cursor of cursors) cursor.isAsked = true;
    try {
      const parameters = {
        isolationLevel: READ_COMMITTED,
        maxWaitTime,
        minBytes: 1,
        maxBytes: FETCH_BYTES,
        topics: byTopic(cursors, ({ fetched }) => ({ fetchOffset: String(fetched), maxBytes: FETCH_BYTES })),
      };
      const { errorCode, partitions } = await cluster.send(cluster.addressOf(leader), "Fetch", parameters);
      if (errorCode !== 0) throw errorOfCode(errorCode);
      // Those with errors come last, so that they cost the others nothing.
      for (const each of partitions) if (each.errorCode === 0) this.accept(each);
      for (const each of partitions) if (each.errorCode !== 0) await this.recover(each);
      troubles.clear(`broker ${leader}`);
    } catch (error) {
      if (this.isStopped) return;
      troubles.report(`the topic ${topics.join(" or ")}`, error, `broker ${leader}`);
      await pause(RETRY_WAIT);
      await cluster.refresh(topics).catch(() => {});
    }
    this.busy.delete(leader);
    for (const cursor of cursors) cursor.isAsked = false;
    this.pump();
    if (this.hasAny) this.listener.onArrival();
  }

  private accept(fetched: FetchedPartition): void {
    const cursor = this.cursors.get(nameOf(fetched)) as Cursor;
    cursor.of.end = Math.max(cursor.of.end, fetched.lastStableOffset);
    for (const batch of committedBatches(fetched)) {
      if (batch.next <= cursor.fetched) continue;
      cursor.queue.push(batch);
      cursor.bytes += batch.bytes?.length ?? 0;
      cursor.fetched = batch.next;
    }
  }

  private async recover(fetched: FetchedPartition): Promise<void> {
    const cursor = this.cursors.get(nameOf(fetched)) as Cursor;
    const error = errorOfCode(fetched.errorCode);
    if (typeOf(error) === "OFFSET_OUT_OF_RANGE") {
      const start = (await this.cluster.bounds([cursor], "start")).get(nameOf(cursor)) ?? 0;
      if (start > cursor.fetched) {
        cursor.queue.push({ next: start, isGap: true });
        cursor.fetched = start;
        return;
      }
    } else if (typeOf(error) !== "UNKNOWN_TOPIC_OR_PARTITION") throw error;
    if (!this.isStopped) this.listener.onLostPlace();
  }
}

function rotated<T>(items: readonly T[], turn: number): T[] {
  const first = turn % items.length || 0;
  return [...items.slice(first), ...items.slice(0, first)];
}
