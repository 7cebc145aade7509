/** A cluster's brokers, and which of them leads each partition. A connection that fails is dropped, and made again when needed. */

import { groupBy } from "../../core/arrays.js";
import { choices, GraphkinError, quoted } from "../../core/errors.js";
import { Connection, errorOfCode } from "./client.js";
import { explained, isRefusal, typeOf } from "./failures.js";
import type { Login } from "./login.js";
import type { RequestOf, Requests, ResponseOf, TopicPartition } from "./requests.js";
import { byTopic, offsetsOf, READ_COMMITTED } from "./requests.js";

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

  async send<Api extends keyof Requests>(
    address: string,
    api: Api,
    parameters: RequestOf<Api>,
    purpose: Purpose = "data",
  ): Promise<ResponseOf<Api>> {
    if (this.isClosed) throw new Error("the connection was closed");
    const key = `${purpose} ${address}`;
    const connection = this.connections.get(key) ?? new Connection(this.login, address);
    this.connections.set(key, connection);
    try {
      return await connection.send(api, parameters);
    } catch (error) {
      if (typeOf(error) === undefined || /SASL/.test(String(typeOf(error)))) {
        connection.close();
        if (this.connections.get(key) === connection) this.connections.delete(key);
      }
      throw error;
    }
  }

  /** To the first broker that answers. */
  async sendToAny<Api extends keyof Requests>(api: Api, parameters: RequestOf<Api>): Promise<ResponseOf<Api>> {
    let failure: unknown;
    for (const address of new Set([this.favourite, ...this.addresses.values(), ...this.login.options.brokers])) {
      if (address === undefined) continue;
      try {
        const result = await this.send(address, api, parameters);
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
      const inOrder = partitionMetadata.toSorted((a, b) => a.partitionId - b.partitionId);
      const leaders = inOrder.map(({ leader }) => leader);
      if (topicErrorCode === 0) this.leaders.set(topic, leaders);
      else if (topicErrorCode === UNKNOWN_TOPIC) missing.push(topic);
      else if (isRefusal(errorOfCode(topicErrorCode)))
        throw explained(errorOfCode(topicErrorCode), `the topic ${topic}`);
      // Or a topic that is still being made would pass for one with no partitions.
      else if (!this.leaders.has(topic)) throw errorOfCode(topicErrorCode);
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
    const made = this.send(this.addressOf(controllerId), "CreateTopics", { topics: [{ topic }], timeout: 20_000 });
    await made.catch((error: unknown) => typeOf(error) === "TOPIC_ALREADY_EXISTS" || Promise.reject(error));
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
    const answers = Array.from(this.byLeader(partitions), async ([leader, led]) => {
      const topics = byTopic(led, () => ({ timestamp: BOUNDS[side] }));
      return this.send(this.addressOf(leader), "ListOffsets", { isolationLevel: READ_COMMITTED, topics });
    });
    return offsetsOf((await Promise.all(answers)).flatMap(({ responses }) => responses));
  }

  async coordinatorOf(groupId: string): Promise<string> {
    const { coordinator } = await this.sendToAny("GroupCoordinator", { groupId });
    return `${coordinator.host}:${coordinator.port}`;
  }

  /** A group's offsets, by `nameOf`. */
  async committed(groupId: string, partitions: readonly TopicPartition[]): Promise<Map<string, number>> {
    if (partitions.length === 0) return new Map();
    const topics = byTopic(partitions, () => ({}));
    const { responses } = await this.send(await this.coordinatorOf(groupId), "OffsetFetch", { groupId, topics });
    return offsetsOf(responses);
  }

  close(): void {
    this.isClosed = true;
    for (const connection of this.connections.values()) connection.close();
  }

  private async metadata(topics: readonly string[], allowAutoTopicCreation: boolean): Promise<ResponseOf<"Metadata">> {
    const metadata = await this.sendToAny("Metadata", { topics, allowAutoTopicCreation });
    this.id = metadata.clusterId ?? "";
    this.addresses = new Map(metadata.brokers.map(({ nodeId, host, port }) => [nodeId, `${host}:${port}`]));
    return metadata;
  }
}
