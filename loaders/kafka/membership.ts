/** A place in a consumer group, by Kafka's classic protocol: join, take a share, and send heartbeats until the group changes. */
import { pause, within } from "../../core/waiting.js";
import { assign, type Subscription } from "./assignment.js";
import { AssignerProtocol } from "./client.js";
import type { Cluster } from "./cluster.js";
import { type Troubles, typeOf } from "./failures.js";
import { byTopic, type RequestOf, type Requests, type ResponseOf, type TopicPartition } from "./requests.js";

const { MemberAssignment, MemberMetadata } = AssignerProtocol;

export interface GroupOptions {
  group: string;
  topics: readonly string[];
  /** Milliseconds of silence after which a member loses its partitions. */
  sessionTimeout: number;
  /** See assignment.ts. It is asked at each join. */
  team(): string;
  isAligned?: boolean;
}

const RETRY_WAIT = 200;
const LEAVE_TIMEOUT = 2000;
/** These say that the group has moved on without this member. */
const CHANGES = ["REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID", "MEMBER_ID_REQUIRED"];

function subscriptionOf({ memberId, memberMetadata }: ResponseOf<"JoinGroup">["members"][number]): Subscription {
  const { topics = [], userData } = MemberMetadata.decode(memberMetadata) ?? {};
  return { memberId, topics, team: String(userData ?? "").split("\n")[0] };
}

export class Membership {
  /** Undefined while it has no place. Each join gives a new list. */
  share?: TopicPartition[];
  private memberId = "";
  private generation = -1;
  private coordinator?: string;
  /** The counts of its topics' partitions, when it last joined. */
  private counts = "";
  private lastHeard = 0;
  private readonly leaving = new AbortController();
  private readonly subject: string;

  constructor(
    private readonly cluster: Cluster,
    private readonly options: GroupOptions,
    private readonly troubles: Troubles,
    private readonly onChange: () => void,
  ) {
    this.subject = `the group ${options.group}`;
    void this.run();
  }

  /** False, if Kafka did not take them. */
  async commit(offsets: readonly (TopicPartition & { offset: number })[]): Promise<boolean> {
    if (!this.share) return false;
    const topics = byTopic(offsets, ({ offset }) => ({ offset: String(offset) }));
    const generation = this.generation;
    return this.send("OffsetCommit", { ...this.member, groupGenerationId: generation, topics }).then(
      () => true,
      (error: unknown) => {
        // The next heartbeat finds out about a change.
        if (!CHANGES.includes(String(typeOf(error)))) this.troubles.report(this.subject, error);
        return false;
      },
    );
  }

  /** Hands its partitions on now, rather than when its session ends. */
  async leave(): Promise<void> {
    this.leaving.abort();
    if (!this.coordinator || !this.memberId) return;
    const left = this.cluster.send(this.coordinator, "LeaveGroup", this.member);
    await within(LEAVE_TIMEOUT, left).catch(() => {});
  }

  private get member(): { groupId: string; memberId: string } {
    return { groupId: this.options.group, memberId: this.memberId };
  }

  private countsNow(): string {
    return this.options.topics.map((topic) => this.cluster.partitionsOf(topic).length).join();
  }

  private async run(): Promise<void> {
    const { signal } = this.leaving;
    const { sessionTimeout } = this.options;
    while (!signal.aborted && !this.troubles.failure) {
      let wait = Math.min(1000, sessionTimeout / 4);
      try {
        if (this.counts !== this.countsNow()) this.setShare(undefined);
        if (this.share) await this.send("Heartbeat", { ...this.member, groupGenerationId: this.generation });
        else await this.join();
        this.lastHeard = performance.now();
        this.troubles.clear(this.subject);
      } catch (error) {
        const type = String(typeOf(error));
        if (type === "UNKNOWN_MEMBER_ID") this.memberId = "";
        if (type === "MEMBER_ID_REQUIRED") this.memberId = (error as { memberId: string }).memberId;
        const hasChanged = CHANGES.includes(type);
        // After so long a silence, its partitions may be another's.
        if (hasChanged || performance.now() - this.lastHeard > sessionTimeout) this.setShare(undefined);
        if (!hasChanged && !signal.aborted) this.troubles.report(this.subject, error);
        wait = hasChanged ? 0 : RETRY_WAIT;
      }
      await pause(wait, signal);
    }
  }

  private async join(): Promise<void> {
    const { cluster, options } = this;
    const { topics, sessionTimeout, isAligned = false } = options;
    await cluster.refresh(topics);
    this.counts = this.countsNow();
    // Kafka shares out afresh only if a member's subscription differs, so that holds the counts too.
    const userData = Buffer.from(`${options.team()}\n${this.counts}`);
    const metadata = MemberMetadata.encode({ version: 0, topics: [...topics], userData });
    const { generationId, memberId, members } = await this.send("JoinGroup", {
      ...this.member,
      sessionTimeout,
      rebalanceTimeout: sessionTimeout,
      protocolType: "consumer",
      groupProtocols: [{ name: isAligned ? "graphkin by number" : "RoundRobinAssigner", metadata }],
    });
    this.memberId = memberId;
    this.generation = generationId;
    const subscriptions = members.map(subscriptionOf);
    if (members.length > 1) await cluster.refresh([...new Set(subscriptions.flatMap((each) => each.topics))]);
    const shares = assign(subscriptions, (topic) => cluster.partitionsOf(topic), isAligned);
    const groupAssignment = Array.from(shares, ([memberId, share]) => {
      const assignment: Record<string, number[]> = Object.create(null);
      for (const { topic, partition } of share) assignment[topic] = [...(assignment[topic] ?? []), partition];
      return { memberId, memberAssignment: MemberAssignment.encode({ version: 0, assignment, userData: Buffer.of() }) };
    });
    const { memberAssignment } = await this.send("SyncGroup", { ...this.member, generationId, groupAssignment });
    const assignment = MemberAssignment.decode(memberAssignment)?.assignment ?? {};
    this.setShare(
      Object.entries(assignment).flatMap(([topic, numbers]) =>
        topics.includes(topic) ? numbers.map((partition) => ({ topic, partition })) : [],
      ),
    );
  }

  private setShare(share: TopicPartition[] | undefined): void {
    if (share === this.share) return;
    this.share = share;
    this.onChange();
  }

  private async send<Api extends keyof Requests>(api: Api, parameters: RequestOf<Api>): Promise<ResponseOf<Api>> {
    try {
      this.coordinator ??= await this.cluster.coordinatorOf(this.options.group);
      return await this.cluster.send(this.coordinator, api, parameters, "group");
    } catch (error) {
      if (!CHANGES.includes(String(typeOf(error)))) this.coordinator = undefined;
      throw error;
    }
  }
}
