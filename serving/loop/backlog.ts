/**
 * Feedback that cannot go where it belongs yet: to a scene that this server lacks, or to a topic while Kafka is away. It
 * waits in the store, so it outlives the process, and any server that can deliver it does so.
 *
 * A piece is written before its queue is marked, and a mark is cleared only if no other came during the pass. So one read
 * of the marks says whether anything waits, and nothing that was acknowledged is passed over.
 */
import { randomUUID } from "node:crypto";
import { GraphkinError } from "../../core/errors.js";
import { erasedIndexes } from "../../graph-store/updates/claims.js";
import type { FeedbackQueue, WaitingFeedback } from "../../storage/served/records.js";
import { recordKey, type ServedStore } from "../../storage/served/served-store.js";
import type { LiveStore } from "../live-store.js";
import type { Request } from "../requests.js";

export type DatedFeedback = WaitingFeedback["feedback"];

const MARKS = recordKey();
const LIFETIME = 7 * 864e5;
const MAX_WAITING = 1_000_000;
/** Others leave a queue alone for this long after each page, so that they do not all deliver it. */
const CLAIM = 10_000;

export const tooMuchWaiting = (): GraphkinError =>
  new GraphkinError(
    "overloaded",
    "Too much feedback is waiting for its scene, or for Kafka.",
    "Try again once that is back.",
  );

const keyIn = (queue: string, { request, user, item, event }: Request<"feedback">): string =>
  recordKey(queue, request, user, item, event);

const unexpired = (queues: readonly FeedbackQueue[] = []): FeedbackQueue[] =>
  queues.filter(({ until }) => until > Date.now());

export class Backlog {
  constructor(
    private readonly served: ServedStore,
    private readonly store: LiveStore,
  ) {}

  /** When it returns true, all of it is stored. It returns false if the queue is full. */
  add(queue: string, all: readonly Request<"feedback">[]): Promise<boolean> {
    return this.store.unlessDown(async () => {
      const marks = await this.marks();
      if ((marks.find(({ name }) => name === queue)?.count ?? 0) >= MAX_WAITING) return false;
      const { types, kept } = await this.withoutErased(all);
      const now = Date.now();
      const until = now + LIFETIME;
      await Promise.all(
        kept.map((each) => {
          const record = { until, queue, types, feedback: { ...each, time: each.time ?? now } };
          return this.served.amend("waiting", keyIn(queue, each), (before) => before ?? record);
        }),
      );
      const stamp = randomUUID();
      await this.amendMark(queue, (mark) => {
        const count = (mark?.count ?? 0) + kept.length;
        return { name: queue, until, stamp, count, claimed: mark?.claimed ?? 0 };
      });
      return true;
    });
  }

  remove(queue: string, feedback: Request<"feedback">): Promise<void> {
    return this.served.amend("waiting", keyIn(queue, feedback), () => undefined);
  }

  /** The queues in which something waits. */
  async queues(): Promise<string[]> {
    return (await this.marks()).map(({ name }) => name);
  }

  /** Gives `deliver` what waits, a page at a time. A page goes once that has returned, so a failure may repeat it. */
  async drain(queue: string, deliver: (all: DatedFeedback[]) => Promise<unknown>): Promise<void> {
    let stamp: string | undefined;
    await this.amendMark(queue, (mark) => {
      stamp = mark && mark.claimed < Date.now() ? mark.stamp : undefined;
      return mark && stamp ? { ...mark, claimed: Date.now() + CLAIM } : mark;
    });
    if (stamp === undefined) return;
    let isDone = false;
    try {
      for await (const page of this.served.scan("waiting")) {
        const due = page.flatMap(([key, record]) => (record?.queue === queue ? { key, ...record } : []));
        if (due.length === 0) continue;
        await deliver(due.map(({ feedback }) => feedback));
        await Promise.all(due.map(({ key }) => this.served.amend("waiting", key, () => undefined)));
        await this.amendMark(
          queue,
          (mark) => mark && { ...mark, count: Math.max(0, mark.count - due.length), claimed: Date.now() + CLAIM },
        );
      }
      isDone = true;
    } finally {
      await this.amendMark(queue, (mark) =>
        !mark || (isDone && mark.stamp === stamp) ? undefined : { ...mark, claimed: 0 },
      );
    }
  }

  private async marks(): Promise<FeedbackQueue[]> {
    return unexpired((await this.served.read("queues", MARKS))?.queues);
  }

  private amendMark(queue: string, change: (mark?: FeedbackQueue) => FeedbackQueue | undefined): Promise<void> {
    return this.served.amend("queues", MARKS, (record) => {
      const all = unexpired(record?.queues);
      const before = all.find(({ name }) => name === queue);
      const after = change(before);
      if (after === before) return record;
      const queues = [...all.filter((each) => each !== before), ...(after ? [after] : [])];
      return queues.length > 0 ? { until: Date.now() + LIFETIME, queues } : undefined;
    });
  }

  /** With no model to ask, a user is of any type that edges start from, and an item of any that they lead to. */
  private withoutErased(all: readonly Request<"feedback">[]) {
    return this.store.graph.retain().releasing(async (graph) => {
      const ends = (end: "from" | "to"): string[] => [...new Set(graph.schema.edges.map((edge) => edge[end]))];
      const types = { users: ends("from"), items: ends("to") };
      const users = all.map(({ user }) => user);
      const erased = await Promise.all(types.users.map((type) => erasedIndexes(graph, type, users)));
      return { types, kept: all.filter((_, at) => erased.every((indexes) => indexes[at] === undefined)) };
    });
  }
}
