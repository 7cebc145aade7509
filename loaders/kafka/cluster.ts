/** A cluster's brokers, and which of them leads each partition. A connection that fails is dropped, and made again when needed. */

import { groupBy } from "../../core/arrays.js";
import { choices, GraphkinError, quoted } from "../../core/errors.js";
import { Connection, errorOfCode } from "./client.js";
import { explained, isRefusal, typeOf } from "./failures.js";
import type { Login } from "./login.js";
import { byTopic, offsetsOf, READ_COMMITTED, type Requests, type TopicPartition } from "./requests.js";

type Metadata = Requests["Metadata"]["response"];

/** A broker leaves a request to join unanswered until the whole group has joined, so those have their own connection. */
type Purpose = "data" | "group";

const UNKNOWN_TOPIC = 3;
/** What ListOffsets takes in place of a time. */
const BOUNDS = { start: -2, end: -1 };

export class Cluster {
  id = "";
  private readonly connections = new Map<string, Connection>();
  private addresses = new Map<number, string>();
  /** For each topic, its partitions' leaders. */
  private readonly leaders = new Map<string, number[]>();
  /** The broker that last answered. */
  private favourite?: string;
  private isClosed = false;

  constructor(private readonly login: Login) {}

  async on<T>(address: string, purpose: Purpose, work: (connection: Connection) => Promise<T>): Promise<T> {
    if (this.isClosed) throw new Error("the connection was closed");
    const key = `${purpose} ${address}`;
    const connection = this.connections.get(key) ?? new Connection(this.login, address);
    this.connections.set(key, connection);
    try {
      return await work(connection);
    } catch (error) {
      if (typeOf(error) === undefined || /SASL/.test(String(typeOf(error)))) {
        connection.close();
        if (this.connections.get(key) === connection) this.connections.delete(key);
      }
      throw error;
    }
  }

  /** On the first broker that answers. */
  async onAny<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    let failure: unknown;
    for (const address of new Set([this.favourite, ...this.addresses.values(), ...this.login.options.brokers])) {
      if (address === undefined) continue;
      try {
        const result = await this.on(address, "data", work);
        this.favourite = address;
        return result;
      } catch (error) {
        if (typeOf(error) !== undefined || isRefusal(error)) throw error;
        failure = error;
      }
    }
    throw failure;
  }

  /** Learns these topics' partitions afresh, and returns the topics that do not exist. */
  async refresh(topics: readonly string[], mayCreate = false): Promise<string[]> {
    const missing: string[] = [];
    for (const { topic, topicErrorCode, partitionMetadata } of (await this.metadata(topics, mayCreate)).topicMetadata) {
      if (topicErrorCode === UNKNOWN_TOPIC) missing.push(topic);
      else if (isRefusal(errorOfCode(topicErrorCode)))
        throw explained(errorOfCode(topicErrorCode), `the topic ${topic}`);
      // Or a topic that is still being made would pass for one with no partitions.
      else if (topicErrorCode !== 0 && !this.leaders.has(topic)) throw errorOfCode(topicErrorCode);
      if (topicErrorCode !== 0) continue;
      const inOrder = partitionMetadata.toSorted((a, b) => a.partitionId - b.partitionId);
      this.leaders.set(
        topic,
        inOrder.map(({ leader }) => leader),
      );
    }
    return missing;
  }

  /** The error for a topic that does not exist. */
  async absence(topic: string): Promise<GraphkinError> {
    const known = (await this.metadata([], false)).topicMetadata.map((each) => each.topic);
    const ordinary = known.filter((each) => !each.startsWith("__"));
    return new GraphkinError("not-found", `There is no topic ${quoted(topic)}.`, choices(topic, ordinary));
  }

  /** Makes a topic with the cluster's defaults, unless it exists. */
  async create(topic: string): Promise<void> {
    const { controllerId, topicMetadata } = await this.metadata([topic], false);
    if (topicMetadata[0].topicErrorCode === 0) return;
    await this.on(this.addressOf(controllerId), "data", (connection) =>
      connection.send("CreateTopics", { topics: [{ topic }], timeout: 20_000 }),
    ).catch((error: unknown) => typeOf(error) === "TOPIC_ALREADY_EXISTS" || Promise.reject(error));
  }

  partitionsOf(topic: string): TopicPartition[] {
    return (this.leaders.get(topic) ?? []).map((_, partition) => ({ topic, partition }));
  }

  /** A leader of -1 is none. */
  byLeader<Item extends TopicPartition>(items: readonly Item[]): Map<number, Item[]> {
    return groupBy(items, ({ topic, partition }) => this.leaders.get(topic)?.[partition] ?? -1);
  }

  addressOf(broker: number): string {
    const address = this.addresses.get(broker);
    if (address === undefined) throw new Error("a partition has no leader");
    return address;
  }

  /** By `nameOf`, each partition's first offset, or the one after its last committed message. */
  async bounds(partitions: readonly TopicPartition[], side: keyof typeof BOUNDS): Promise<Map<string, number>> {
    const answers = await Promise.all(
      Array.from(this.byLeader(partitions), async ([leader, led]) =>
        this.on(this.addressOf(leader), "data", (connection) =>
          connection.send("ListOffsets", {
            isolationLevel: READ_COMMITTED,
            topics: byTopic(led, () => ({ timestamp: BOUNDS[side] })),
          }),
        ),
      ),
    );
    return offsetsOf(answers.flatMap(({ responses }) => responses));
  }

  async coordinatorOf(groupId: string): Promise<string> {
    const { coordinator } = await this.onAny((connection) => connection.send("GroupCoordinator", { groupId }));
    return `${coordinator.host}:${coordinator.port}`;
  }

  /** A group's offsets, by `nameOf`. */
  async committed(groupId: string, partitions: readonly TopicPartition[]): Promise<Map<string, number>> {
    if (partitions.length === 0) return new Map();
    const { responses } = await this.on(await this.coordinatorOf(groupId), "data", (connection) =>
      connection.send("OffsetFetch", { groupId, topics: byTopic(partitions, () => ({})) }),
    );
    return offsetsOf(responses);
  }

  close(): void {
    this.isClosed = true;
    for (const connection of this.connections.values()) connection.close();
  }

  private async metadata(topics: readonly string[], allowAutoTopicCreation: boolean): Promise<Metadata> {
    // kafkajs would fail the whole response for one partition that has no leader.
    const asItIs = () => ({ parse: (decoded: unknown) => decoded });
    const metadata = await this.onAny((connection) =>
      connection.send("Metadata", { topics, allowAutoTopicCreation }, asItIs),
    );
    this.id = metadata.clusterId ?? "";
    this.addresses = new Map(metadata.brokers.map(({ nodeId, host, port }) => [nodeId, `${host}:${port}`]));
    return metadata;
  }
}
