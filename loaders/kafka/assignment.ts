/** How a group's leader shares out partitions. */

import { groupBy } from "../../core/arrays.js";
import type { TopicPartition } from "./requests.js";

export interface Subscription {
  memberId: string;
  topics: readonly string[];
  /** Members that write to the same place. A team shares out each topic that it reads, whatever other teams do. */
  team: string;
}

/** Each member's partitions. With `isAligned`, one member gets the same partition of every topic, as a join needs. */
export function assign(
  members: readonly Subscription[],
  partitionsOf: (topic: string) => TopicPartition[],
  isAligned: boolean,
): Map<string, TopicPartition[]> {
  const shares = new Map(members.map(({ memberId }) => [memberId, [] as TopicPartition[]]));
  const inOrder = members.toSorted((a, b) => (a.memberId < b.memberId ? -1 : 1));
  for (const teammates of groupBy(inOrder, ({ team }) => team).values()) {
    let dealt = 0;
    for (const topic of new Set(teammates.flatMap(({ topics }) => topics).sort())) {
      const readers = teammates.filter(({ topics }) => topics.includes(topic));
      for (const each of partitionsOf(topic))
        shares.get(readers[(isAligned ? each.partition : dealt++) % readers.length].memberId)?.push(each);
    }
  }
  return shares;
}
