/** A consumer group's member, seen as partitions that can be read, paused, rewound and committed. */
import kafkajs, {
  type Admin,
  type Consumer,
  type Kafka,
  type KafkaMessage,
  type Message,
  type PartitionAssigner,
  type Producer,
} from "kafkajs";
import { choices, GraphkinError, messageOf, quoted } from "../../core/errors.js";

export interface Partition {
  topic: string;
  partition: number;
  /** Its name among the store's marks. */
  name: string;
  /** Offsets: below `saved`, everything is durable; below `written`, in the store; below `read`, fetched. `end` is the last that was seen. */
  saved: number;
  written: number;
  read: number;
  end: number;
}

export interface GroupOptions {
  group: string;
  topics: readonly string[];
  /** Milliseconds of silence after which a member loses its partitions. */
  sessionTimeout: number;
  /** With `by number`, one member gets the same partition of every topic. With `none`, every member gets them all. */
  sharing?: "by number" | "none";
}

const assignerOf =
  (sharing: NonNullable<GroupOptions["sharing"]>): PartitionAssigner =>
  ({ cluster }) => {
    const [name, version, userData] = [`graphkin ${sharing}`, 1, Buffer.alloc(0)];
    const { MemberAssignment, MemberMetadata } = kafkajs.AssignerProtocol;
    return {
      name,
      version,
      protocol: ({ topics }) => ({ name, metadata: MemberMetadata.encode({ version, topics, userData }) }),
      assign: async ({ members, topics }) =>
        members.map(({ memberId }, at) => {
          const own = (topic: string): number[] =>
            cluster
              .findTopicPartitionMetadata(topic)
              .map(({ partitionId }) => partitionId)
              .filter((partition) => sharing === "none" || partition % members.length === at);
          const assignment = Object.fromEntries(topics.map((topic) => [topic, own(topic)]));
          return { memberId, memberAssignment: MemberAssignment.encode({ version, assignment, userData }) };
        }),
    };
  };

export interface Listener {
  /** `next` is the offset after these messages. */
  onMessages(partition: Partition, messages: KafkaMessage[], next: number): void;
  onRebalance(): void;
  onFailure(error: GraphkinError): void;
}

export class Partitions {
  private readonly producer: Producer;
  private readonly admin: Admin;
  private readonly consumer: Consumer;
  private assigned?: [topic: string, partitions: number[]][];
  private open = new Map<string, Partition>();
  private isPaused = false;

  constructor(
    kafka: Kafka,
    private readonly options: GroupOptions,
  ) {
    const { group, sessionTimeout, sharing } = options;
    this.admin = kafka.admin();
    this.producer = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
    this.consumer = kafka.consumer({
      groupId: group,
      ...(sharing && { partitionAssigners: [assignerOf(sharing)] }),
      sessionTimeout,
      rebalanceTimeout: sessionTimeout,
      heartbeatInterval: Math.min(1000, sessionTimeout / 4),
      maxWaitTimeInMs: 50,
      maxBytes: 2 << 20,
      allowAutoTopicCreation: false,
      retry: { retries: 8, initialRetryTime: 200, maxRetryTime: 2000 },
    });
  }

  get all(): Partition[] {
    return [...this.open.values()];
  }

  get hasJoined(): boolean {
    return this.assigned !== undefined;
  }

  /** Nothing is delivered until `rewind` has said where to start. */
  async start(listener: Listener, deadLetterTopic: string): Promise<void> {
    const { admin, consumer, producer, options } = this;
    const known = await admin
      .connect()
      .then(() => admin.listTopics())
      .catch((error: unknown) => {
        throw new GraphkinError(
          "unavailable",
          `Kafka cannot be used: ${messageOf(error).replace(/\.$/, "")}.`,
          "Check the brokers, TLS, and the user and password.",
        );
      });
    const missing = options.topics.find((topic) => !known.includes(topic));
    if (missing !== undefined)
      throw new GraphkinError(
        "not-found",
        `There is no topic ${quoted(missing)}.`,
        choices(
          missing,
          known.filter((topic) => !topic.startsWith("__")),
        ),
      );
    if (!known.includes(deadLetterTopic))
      await admin
        .createTopics({ topics: [{ topic: deadLetterTopic }], waitForLeaders: false })
        .catch((error: unknown) => {
          throw new GraphkinError(
            "unavailable",
            `The dead-letter topic ${deadLetterTopic} cannot be made: ${messageOf(error)}.`,
            "Make it yourself, or name another with --dead-letter.",
          );
        });
    const deliver = (partition: Partition, messages: KafkaMessage[], next: number): void => {
      partition.read = next;
      listener.onMessages(partition, messages, next);
    };
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
      this.assigned = Object.entries(payload.memberAssignment);
      this.forget();
      listener.onRebalance();
    });
    consumer.on(
      consumer.events.CRASH,
      ({ payload }) =>
        payload.restart ||
        listener.onFailure(
          new GraphkinError(
            "unavailable",
            `Kafka cannot be read: ${messageOf(payload.error)}.`,
            "Check the broker, and this user's rights to the topics and the group.",
          ),
        ),
    );
    // A batch of nothing but a transaction's markers is never delivered, and must not count as lag for ever.
    consumer.on(
      consumer.events.END_BATCH_PROCESS,
      ({ payload: { topic, partition, batchSize, firstOffset, lastOffset } }) => {
        const own = this.open.get(this.nameOf(topic, partition));
        if (own && batchSize === 0 && Number(firstOffset ?? lastOffset) === own.read)
          deliver(own, [], Number(lastOffset) + 1);
      },
    );
    await Promise.all([consumer.connect(), producer.connect()]);
    await consumer.subscribe({ topics: [...options.topics], fromBeginning: true });
    await consumer.run({
      autoCommit: false,
      eachBatch: async ({ batch, isStale }) => {
        const partition = this.open.get(this.nameOf(batch.topic, batch.partition));
        if (partition && !isStale()) deliver(partition, batch.messages, Number(batch.lastOffset()) + 1);
      },
    });
  }

  /** Stops delivering until the next `rewind`. */
  forget(): void {
    this.open = new Map();
  }

  /**
   * Starts each partition again from the earlier of its mark and its committed offset, or with `isExact` from its mark.
   * Returns false if the group has changed meanwhile.
   */
  async rewind(marks: Record<string, number>, isExact = false): Promise<boolean> {
    const { assigned = [], admin, consumer, options } = this;
    const starts: Partition[] = [];
    for (const [topic, numbers] of assigned) {
      const [[{ partitions: committed }], bounds] = await Promise.all([
        admin.fetchOffsets({ groupId: options.group, topics: [topic] }),
        admin.fetchTopicOffsets(topic),
      ]);
      for (const { partition, low, high } of bounds.filter((each) => numbers.includes(each.partition))) {
        const name = this.nameOf(topic, partition);
        const offset = Number(committed.find((each) => each.partition === partition)?.offset ?? 0);
        const saved = Math.max(0, Math.min(marks[name] ?? 0, isExact ? Number.POSITIVE_INFINITY : offset));
        const start = saved > Number(high) ? Number(low) : Math.max(saved, Number(low));
        starts.push({
          topic,
          partition,
          name,
          saved: Math.min(saved, start),
          written: start,
          read: start,
          end: Number(high),
        });
      }
    }
    if (assigned !== this.assigned) return false;
    for (const { topic, partition, read } of starts) consumer.seek({ topic, partition, offset: String(read) });
    this.open = new Map(starts.map((partition) => [partition.name, partition]));
    this.isPaused = true;
    this.setPaused(false);
    return true;
  }

  /** Pauses or resumes one partition. */
  hold({ topic, partition }: Partition, isHeld: boolean): void {
    const partitions = [{ topic, partitions: [partition] }];
    const wasHeld = this.consumer.paused().some((each) => each.topic === topic && each.partitions?.includes(partition));
    if (isHeld !== wasHeld) this.consumer[isHeld ? "pause" : "resume"](partitions);
  }

  setPaused(isPaused: boolean): void {
    if (isPaused !== this.isPaused)
      this.consumer[isPaused ? "pause" : "resume"](this.options.topics.map((topic) => ({ topic })));
    this.isPaused = isPaused;
  }

  commit(offsets: readonly { topic: string; partition: number; to: number }[]): Promise<void> {
    return this.consumer.commitOffsets(
      offsets.map(({ topic, partition, to }) => ({ topic, partition, offset: String(to) })),
    );
  }

  /** In requests that stay below a broker's usual limit. */
  async send(topic: string, messages: readonly Message[]): Promise<void> {
    for (let at = 0; at < messages.length; ) {
      const first = at;
      for (let bytes = 0; at < messages.length && bytes < 300_000; at++)
        bytes += (messages[at].value?.length ?? 0) + 2000;
      await this.producer.send({ topic, messages: messages.slice(first, at) });
    }
  }

  /** Asks the brokers where each partition ends. Returns the ends of all, its own or not, by name. */
  async measure(): Promise<Record<string, number>> {
    const ends: Record<string, number> = {};
    for (const topic of this.options.topics) {
      for (const { partition, high } of await this.admin.fetchTopicOffsets(topic)) {
        ends[this.nameOf(topic, partition)] = Number(high);
        Object.assign(this.open.get(this.nameOf(topic, partition)) ?? {}, { end: Number(high) });
      }
    }
    return ends;
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.consumer.disconnect(), this.producer.disconnect(), this.admin.disconnect()]);
  }

  private nameOf(topic: string, partition: number): string {
    return `${this.options.group}/${topic}/${partition}`;
  }
}
