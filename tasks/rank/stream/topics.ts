/** A job's topics as one run of messages, each with its clicks. A partition's mark is the offset of its oldest message still needed. */
import { randomUUID } from "node:crypto";
import { badInput, GraphkinError } from "../../../core/errors.js";
import { parseDuration, parseTime } from "../../../core/time.js";
import { poll } from "../../../core/waiting.js";
import { storeId } from "../../../graph-store/store-id.js";
import { writtenRow } from "../../../loaders/kafka/change-event.js";
import { Consumer, gapError } from "../../../loaders/kafka/consumer.js";
import type { Fetched, Partition } from "../../../loaders/kafka/fetcher.js";
import { type Login, loginOf } from "../../../loaders/kafka/login.js";
import { deadLetterOf, type Letter } from "../../../loaders/kafka/producer.js";
import type { KafkaRecord } from "../../../loaders/kafka/record-batch.js";
import { nameOf, type TopicPartition } from "../../../loaders/kafka/requests.js";
import { optionsOf, settingOf, withPathsFrom } from "../../../loaders/kafka/settings.js";
import { folded } from "../../../loaders/tables/column-names.js";
import { idOf, numberOf } from "../../../loaders/updates/values.js";
import type { Label } from "../options.js";
import type { Row } from "../requests.js";
import type { FeedContext } from "./feed.js";
import { attempt, valueAt } from "./intake.js";
import { Joiner } from "./joiner.js";
import type { Marks } from "./journal.js";
import type { KafkaSettings } from "./options.js";

export interface TopicsOptions extends KafkaSettings {
  name: string;
  /** The folder that its paths are taken from. */
  base: string;
  /** The address of the parameters, where workers share them. */
  params?: string;
  label: Pick<Label, "name" | "objective">;
  /** The key that has an event's time. */
  time: string;
}

export interface Held {
  partition: Partition;
  message: KafkaRecord;
  /** An impression that waits for its clicks is kept only as bytes, which are far smaller. */
  row?: Row;
}

export interface Joined {
  payload: Held;
  value: number;
}

const SESSION_TIMEOUT = 10_000;
const MEASURING = 500;
/** Messages of one partition in hand, from which it may be paused; and impressions in hand, past which memory would run out. */
const [ENOUGH, MOST_HELD] = [10_000, 3_000_000];

export class Topics {
  readonly deadLetter: string;
  /** Messages that have left the joiner, and are not yet in a batch. A rebalance takes them away. */
  ready: Joined[] = [];
  readonly letters: Letter[] = [];
  private readonly login: Login;
  private readonly group: string;
  private readonly topics: string[];
  private consumer?: Consumer;
  /** Its share, each with its name among the marks. */
  private partitions = new Map<Partition, string>();
  private joiner?: Joiner<Held>;
  /** Where every partition ended when this began. */
  private goals?: Marks;
  /** When the partitions' ends were last asked for, the event time then, and whether its own had all reached their goals. */
  private measured = { clock: 0, time: Number.NEGATIVE_INFINITY, wasRead: false };

  constructor(
    private readonly options: TopicsOptions,
    private readonly context: FeedContext,
  ) {
    const { topic, clicks } = options;
    this.topics = clicks === undefined ? [topic] : [topic, clicks];
    this.group = options.group ?? `graphkin-train-${options.name}`;
    this.deadLetter = options.dead_letter ?? `${topic}.dead-letter`;
    if (new Set([...this.topics, this.deadLetter]).size <= this.topics.length)
      throw badInput("The job names one topic twice.", "Give `topic`, `clicks` and `dead_letter` a topic each.");
    this.login = loginOf(optionsOf(withPathsFrom(options.base, options)));
  }

  /** Impressions whose windows are still open. */
  get held(): number {
    return this.joiner?.held ?? 0;
  }

  /** Fills `ready` up to `most`, as far as it can. Returns whether its own partitions have been read to their goals. */
  async gather(most: number): Promise<boolean> {
    this.consumer ??= await this.open();
    const { consumer } = this;
    if (consumer.failure) throw consumer.failure;
    if (!consumer.isReading) {
      this.joiner = undefined;
      this.ready = [];
      if (consumer.needsSeek) await this.seek(consumer);
    }
    const { joiner, goals, partitions } = this;
    if (!joiner || !goals) return false;
    for (const fetched of await consumer.poll(Math.max(ENOUGH, most), 0)) this.accept(joiner, fetched);
    const clock = Date.now();
    const isRead = [...partitions].every(([{ read, end }, name]) => read >= Math.min(end, goals[name] ?? 0));
    if (clock - this.measured.clock > MEASURING || isRead !== this.measured.wasRead) {
      const time = joiner.timeAt(clock);
      this.measured = (await consumer.measure()) ? { clock, time, wasRead: isRead } : { ...this.measured, clock };
    }
    // Its partitions may be another worker's by now.
    if (!consumer.isReading) return this.gather(most);
    for (const [partition, name] of partitions) {
      const lane = joiner.laneOf(name);
      if (partition.read >= partition.end) lane.watermark = Math.max(lane.watermark, this.measured.time);
      consumer.hold(partition, joiner.isAhead(name, ENOUGH));
    }
    if (joiner.held > MOST_HELD)
      throw new GraphkinError(
        "overloaded",
        `Over ${MOST_HELD} impressions wait for their clicks.`,
        "Add workers, or shorten `window`.",
      );
    this.ready.push(...joiner.take(most - this.ready.length));
    return this.measured.wasRead;
  }

  rowOf({ message, row }: Held): Row {
    return row ?? (this.decode(message) as Row);
  }

  /** The marks that hold once all that has been taken from `ready` is learned from. With `isDrained`, `NAME:read` says how far it got. */
  marks(isDrained: boolean): Marks {
    const { joiner, ready } = this;
    const marks: Marks = {};
    if (!joiner) return marks;
    if (ready.length === 0) this.context.journal.statistics.unmatched += joiner.expire();
    for (const [{ read }, name] of this.partitions) {
      marks[name] = joiner.laneOf(name).head?.offset ?? read;
      if (isDrained) marks[`${name}:read`] = read;
    }
    for (const { payload } of ready) {
      const name = this.partitions.get(payload.partition) as string;
      marks[name] = Math.min(marks[name], payload.message.offset);
    }
    return marks;
  }

  /** Whether every partition has been drained to its goal, by whichever worker. */
  async isFinished(): Promise<boolean> {
    const marks = await this.context.journal.marks();
    return Object.entries(this.goals ?? {}).every(([name, goal]) => (marks[`${name}:read`] ?? 0) >= goal);
  }

  bury({ partition, message }: Held, reason: unknown): void {
    this.letters.push(deadLetterOf(message, partition, reason));
  }

  /** Nothing, where `work` finds fault with the message, which is then buried. */
  orBury<T>(held: Held, work: () => T): T | undefined {
    return attempt(work, (error) => this.bury(held, error));
  }

  /** It waits for Kafka, since the marks are about to pass these messages. */
  async sendLetters(): Promise<void> {
    const { consumer } = this;
    const letters = this.letters.splice(0);
    if (consumer) await poll(() => (consumer.failure ? Promise.reject(consumer.failure) : consumer.bury(letters)));
    this.context.journal.statistics.malformed += letters.length;
  }

  /** The group's offsets only show the lag: the marks say where to go on. */
  async commit(): Promise<void> {
    const marks = await this.context.journal.marks();
    await this.consumer?.commit(Array.from(this.partitions, ([each, name]) => ({ ...each, offset: marks[name] ?? 0 })));
  }

  async close(): Promise<void> {
    await this.consumer?.close();
  }

  private markOf(partition: TopicPartition): string {
    return `${this.group}/${nameOf(partition)}`;
  }

  private async open(): Promise<Consumer> {
    const { group, topics, deadLetter, options } = this;
    // Only workers that share their parameters share the partitions. Any other job of this name reads them all.
    const team = options.params === undefined ? randomUUID() : await storeId(options.params);
    return Consumer.open(this.login, {
      group,
      topics,
      deadLetter,
      sessionTimeout: SESSION_TIMEOUT,
      team: () => team,
      isAligned: true,
    });
  }

  private async seek(consumer: Consumer): Promise<void> {
    const { options, context } = this;
    const partitions = await consumer.seek(async (share) => {
      const marks = await context.journal.marks();
      return share.map((each) => ({ offset: marks[this.markOf(each)] }));
    });
    const ends = partitions && (await consumer.measure());
    if (!partitions || !ends) return consumer.rewind();
    this.goals ??= Object.fromEntries(Array.from(ends, ([name, end]) => [`${this.group}/${name}`, end]));
    this.partitions = new Map(partitions.map((each) => [each, this.markOf(each)]));
    const [impressions, clicks] = [options.topic, options.clicks].map((topic) =>
      partitions.flatMap((each) => (each.topic === topic ? [this.markOf(each)] : [])),
    );
    if (context.journal.isShared && options.clicks !== undefined && impressions.length !== clicks.length)
      throw badInput(
        `${options.topic} and ${options.clicks} differ in their partitions, so workers cannot share them.`,
        "Give both the same number, and key both by user.",
      );
    const [window, lateness] = [options.window ?? "10m", options.lateness ?? "1m"].map(parseDuration);
    this.joiner = new Joiner({ window, lateness }, impressions, clicks);
    this.measured = { clock: 0, time: Number.NEGATIVE_INFINITY, wasRead: false };
  }

  private accept(joiner: Joiner<Held>, fetched: Fetched): void {
    const { partition, records, lost } = fetched;
    if (lost > 0) {
      const remedy = `To go on without them, set ${settingOf(this.login.options, "acceptGap")} to true.`;
      const gap = gapError(fetched, remedy);
      if (!this.options.accept_gap) throw gap;
      this.context.progress.notice(gap.problem);
    }
    for (const message of records) {
      const held = { partition, message };
      this.orBury(held, () => this.receive(joiner, held));
    }
  }

  /** Nothing for a delete, since what was learned cannot be taken back. */
  private decode({ value }: KafkaRecord): Row | undefined {
    return writtenRow(this.consumer?.decoder.value(value)) as Row | undefined;
  }

  private receive(joiner: Joiner<Held>, payload: Held): void {
    const { on = ["request", "item"], label, topic, clicks, time } = this.options;
    const { offset, timestamp: arrival = Date.now() } = payload.message;
    const lane = this.partitions.get(payload.partition) as string;
    const row = this.decode(payload.message);
    if (!row) return;
    if (clicks === undefined) {
      joiner.addImpression(lane, { arrival, offset, id: "", time: arrival, payload: { ...payload, row } });
      return;
    }
    const event = {
      arrival,
      offset,
      id: JSON.stringify(on.map((name) => idOf(`${name}, which \`on\` joins by,`, valueAt(row, name)))),
      time: parseTime(String(valueAt(row, time) ?? arrival)),
    };
    if (payload.partition.topic === topic) joiner.addImpression(lane, { ...event, payload });
    else if (folded(String(valueAt(row, "event") ?? label.name)) === folded(label.name))
      joiner.addClick(lane, { ...event, value: numberOf("The value", valueAt(row, "value") ?? 1) });
  }
}
