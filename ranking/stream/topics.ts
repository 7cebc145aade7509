/** A job's topics as one run of messages, each with its clicks. A partition's mark is the offset of its oldest message still needed. */
import type { KafkaMessage, Message } from "kafkajs";
import { badInput, GraphkinError } from "../../core/errors.js";
import { parseDuration, parseTime } from "../../core/time.js";
import { folded } from "../../loaders/tables/column-names.js";
import { kafkaClient } from "../../loaders/updates/kafka.js";
import { letterOf, textOf } from "../../loaders/updates/messages.js";
import { type Partition, Partitions } from "../../loaders/updates/partitions.js";
import { idOf, numberOf } from "../../loaders/updates/values.js";
import type { Label } from "../options.js";
import type { FeedContext, Marks } from "./feed.js";
import { attempt, objectOf, valueAt } from "./intake.js";
import { Joiner } from "./joiner.js";
import type { KafkaSettings } from "./options.js";

export interface TopicsOptions extends KafkaSettings {
  name: string;
  label: Pick<Label, "name" | "objective">;
  /** The key that has an event's time. */
  time: string;
}

export interface Held {
  partition: Partition;
  message: Pick<KafkaMessage, "key" | "value" | "offset">;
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
  readonly letters: Message[] = [];
  private readonly partitions: Partitions;
  private joiner?: Joiner<Held>;
  /** Where every partition ended when this began. */
  private goals?: Marks;
  /** When the partitions' ends were last asked for, the event time then, and whether its own had all reached their goals. */
  private measured = { clock: 0, time: Number.NEGATIVE_INFINITY, wasRead: false };
  private failure?: Error;

  constructor(
    private readonly options: TopicsOptions,
    private readonly context: FeedContext,
  ) {
    const { topic, clicks, name, group = `graphkin-train-${name}` } = options;
    const topics = clicks === undefined ? [topic] : [topic, clicks];
    this.deadLetter = options.dead_letter ?? `${topic}.dead-letter`;
    if (new Set([...topics, this.deadLetter]).size <= topics.length)
      throw badInput("The job names one topic twice.", "Give `topic`, `clicks` and `dead_letter` a topic each.");
    this.partitions = new Partitions(kafkaClient({ ...options, tlsCa: options.tls_ca }), {
      group,
      topics,
      sessionTimeout: SESSION_TIMEOUT,
      sharing: context.journal.isShared ? "by number" : "none",
    });
  }

  /** Impressions whose windows are still open. */
  get held(): number {
    return this.joiner?.held ?? 0;
  }

  /** Fills `ready` up to `most`, as far as it can. Returns whether its own partitions have been read to their goals. */
  async gather(most: number): Promise<boolean> {
    const { partitions } = this;
    this.goals ??= await this.start();
    if (this.failure) throw this.failure;
    if (!this.joiner && partitions.hasJoined) await this.rewind();
    const { joiner, goals } = this;
    if (!joiner) return false;
    const [clock, isRead] = [Date.now(), partitions.all.every(({ name, read }) => read >= (goals[name] ?? 0))];
    if (clock - this.measured.clock > MEASURING || isRead !== this.measured.wasRead) {
      const time = joiner.timeAt(clock);
      const ends = await partitions.measure().catch(() => undefined);
      if (joiner !== this.joiner) return false;
      this.measured = ends ? { clock, time, wasRead: isRead } : { ...this.measured, clock };
    }
    for (const partition of partitions.all) {
      const lane = joiner.laneOf(partition.name);
      if (partition.read >= partition.end) lane.watermark = Math.max(lane.watermark, this.measured.time);
      partitions.hold(partition, joiner.isAhead(partition.name, ENOUGH));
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

  /** The marks that hold once all that has been taken from `ready` is learned from. With `isDrained`, `NAME:read` says how far it got. */
  marks(isDrained: boolean): Marks {
    const [{ joiner, ready }, marks]: [this, Marks] = [this, {}];
    if (!joiner) return marks;
    if (ready.length === 0) this.context.tally.unmatched += joiner.expire();
    for (const { name, read } of this.partitions.all) {
      marks[name] = joiner.laneOf(name).head?.offset ?? read;
      if (isDrained) marks[`${name}:read`] = read;
    }
    for (const { partition, message } of ready.map(({ payload }) => payload))
      marks[partition.name] = Math.min(marks[partition.name], Number(message.offset));
    return marks;
  }

  /** Whether every partition has been drained to its goal, by whichever worker. */
  async isFinished(): Promise<boolean> {
    const marks = await this.context.journal.marks();
    return Object.entries(this.goals ?? {}).every(([name, goal]) => (marks[`${name}:read`] ?? 0) >= goal);
  }

  bury({ partition, message }: Held, reason: unknown): void {
    this.letters.push(letterOf(message, partition.topic, partition.partition, reason));
  }

  async sendLetters(): Promise<void> {
    const letters = this.letters.splice(0);
    await this.partitions.send(this.deadLetter, letters);
    this.context.tally.malformed += letters.length;
  }

  /** The group's offsets only show the lag: the marks say where to go on. */
  async commit(): Promise<void> {
    const marks = await this.context.journal.marks();
    await this.partitions
      .commit(this.partitions.all.map((each) => ({ ...each, to: marks[each.name] ?? 0 })))
      .catch(() => {});
  }

  close(): Promise<void> {
    return this.partitions.close();
  }

  private async start(): Promise<Marks> {
    await this.partitions.start(
      {
        onMessages: (partition, messages) => {
          for (const { key, value, offset, timestamp } of messages) {
            const held = { partition, message: { key, value, offset } };
            attempt(
              () => this.receive(held, Number(timestamp) > 0 ? Number(timestamp) : Date.now()),
              (error) => this.bury(held, error),
            );
          }
        },
        onRebalance: () => Object.assign(this, { joiner: undefined, ready: [] }),
        onFailure: (failure) => Object.assign(this, { failure }),
      },
      this.deadLetter,
    );
    return this.partitions.measure();
  }

  private async rewind(): Promise<void> {
    const { partitions, options, context } = this;
    const marks = await context.journal.marks();
    if (!(await partitions.rewind(marks, true))) return;
    const [impressions, clicks] = [options.topic, options.clicks].map((topic) =>
      partitions.all.flatMap((each) => (each.topic === topic ? [each.name] : [])),
    );
    if (context.journal.isShared && options.clicks !== undefined && impressions.length !== clicks.length)
      throw badInput(
        `${options.topic} and ${options.clicks} differ in their partitions, so workers cannot share them.`,
        "Give both the same number, and key both by user.",
      );
    for (const { name, read } of partitions.all)
      if (read > marks[name])
        context.progress.notice(
          `Kafka has dropped ${read - marks[name]} messages of ${name} that were not learned from.`,
        );
    const [window, lateness] = [options.window ?? "10m", options.lateness ?? "1m"].map(parseDuration);
    this.joiner = new Joiner({ window, lateness }, impressions, clicks);
    this.measured = { clock: 0, time: Number.NEGATIVE_INFINITY, wasRead: false };
  }

  private receive(payload: Held, arrival: number): void {
    const [{ joiner, options }, { partition }] = [this, payload];
    const { on = ["request", "item"], label } = options;
    const message = options.clicks === undefined ? undefined : objectOf(textOf(payload.message.value));
    const event = {
      arrival,
      offset: Number(payload.message.offset),
      id: message
        ? JSON.stringify(on.map((name) => idOf(`${name}, which \`on\` joins by,`, valueAt(message, name))))
        : "",
      time: message ? parseTime(String(valueAt(message, options.time) ?? arrival)) : arrival,
    };
    if (!message || partition.topic === options.topic) joiner?.addImpression(partition.name, { ...event, payload });
    else if (folded(String(valueAt(message, "event") ?? label.name)) === folded(label.name))
      joiner?.addClick(partition.name, { ...event, value: numberOf("The value", valueAt(message, "value") ?? 1) });
  }
}
