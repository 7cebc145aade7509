/** The requests that a consumer makes, with the fields of theirs that it uses, under kafkajs's names. Offsets are text. */
import type { FetchResponse } from "./fetch-response.js";

export interface TopicPartition {
  topic: string;
  partition: number;
}

type ByTopic<Fields> = { topic: string; partitions: ({ partition: number } & Fields)[] }[];

interface Member {
  groupId: string;
  memberId: string;
}

interface Node {
  nodeId: number;
  host: string;
  port: number;
}

export interface Requests {
  Metadata: {
    /** No topics stands for all. */
    parameters: { topics: readonly string[]; allowAutoTopicCreation: boolean };
    response: {
      clusterId: string | null;
      controllerId: number;
      brokers: Node[];
      topicMetadata: {
        topic: string;
        topicErrorCode: number;
        partitionMetadata: { partitionId: number; leader: number }[];
      }[];
    };
  };
  CreateTopics: { parameters: { topics: { topic: string }[]; timeout: number }; response: unknown };
  ListOffsets: {
    parameters: { isolationLevel: number; topics: ByTopic<{ timestamp: number }> };
    response: { responses: ByTopic<{ offset: string }> };
  };
  Fetch: {
    parameters: {
      isolationLevel: number;
      maxWaitTime: number;
      minBytes: number;
      maxBytes: number;
      topics: ByTopic<{ fetchOffset: string; maxBytes: number }>;
    };
    response: FetchResponse;
  };
  GroupCoordinator: { parameters: { groupId: string }; response: { coordinator: Node } };
  JoinGroup: {
    parameters: Member & {
      sessionTimeout: number;
      rebalanceTimeout: number;
      protocolType: "consumer";
      groupProtocols: { name: string; metadata: Buffer }[];
    };
    /** Only the leader gets `members`. */
    response: { generationId: number; memberId: string; members: { memberId: string; memberMetadata: Buffer }[] };
  };
  SyncGroup: {
    parameters: Member & { generationId: number; groupAssignment: { memberId: string; memberAssignment: Buffer }[] };
    response: { memberAssignment: Buffer };
  };
  Heartbeat: { parameters: Member & { groupGenerationId: number }; response: unknown };
  LeaveGroup: { parameters: Member; response: unknown };
  OffsetCommit: {
    parameters: Member & { groupGenerationId: number; topics: ByTopic<{ offset: string }> };
    response: unknown;
  };
  OffsetFetch: {
    parameters: { groupId: string; topics: ByTopic<object> };
    response: { responses: ByTopic<{ offset: string }> };
  };
}

export type RequestOf<Api extends keyof Requests> = Requests[Api]["parameters"];
export type ResponseOf<Api extends keyof Requests> = Requests[Api]["response"];

export const READ_COMMITTED = 1;

/** A partition's name among others, such as `updates/3`. No topic's name has a slash. */
export const nameOf = ({ topic, partition }: TopicPartition): string => `${topic}/${partition}`;

/** Partitions as a request lists them, in the same order. */
export function byTopic<Item extends TopicPartition, Fields>(
  items: readonly Item[],
  fieldsOf: (item: Item) => Fields,
): ByTopic<Fields> {
  const topics: ByTopic<Fields> = [];
  for (const item of items) {
    if (topics.at(-1)?.topic !== item.topic) topics.push({ topic: item.topic, partitions: [] });
    topics[topics.length - 1].partitions.push({ partition: item.partition, ...fieldsOf(item) });
  }
  return topics;
}

/** A response's offsets by `nameOf`, without those that are not known. */
export const offsetsOf = (responses: ByTopic<{ offset: string }>): Map<string, number> =>
  new Map(
    responses.flatMap(({ topic, partitions }) =>
      partitions.flatMap(({ partition, offset }) =>
        Number(offset) < 0 ? [] : [[nameOf({ topic, partition }), Number(offset)] as const],
      ),
    ),
  );
