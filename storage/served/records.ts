/**
 * What is kept of what scenes served. A record is the JSON of one of these, with `"format": 1`, under a hash of:
 *
 *     lists   a scene and a place in its ring   one reply, and the feedback on it
 *     rings   a scene                           where its next list goes
 *     users   a scene and a user                what they were shown, and the feedback that has been counted
 *     arms    a scene                           how its explored items have done
 *     waiting a queue and an event              feedback that has not been delivered yet
 *     queues  nothing                           the queues in which some waits
 *     sweeps  nothing                           when the expired records were last deleted
 *
 * Times are milliseconds since 1970.
 */

export interface Expiring {
  /** From this time on, it counts as deleted. */
  until: number;
}

/** The node types of its ids, by which erasure knows them. */
export interface Typed {
  types: { user: string; item: string };
}

export interface ServedEvent {
  item: string;
  event: string;
  value: number;
  time: number;
  /** The edge type that it was written to the graph as. */
  edge?: string;
  /** Whether it is a `click`, or one of the model's targets, with a value above 0. */
  isClick: boolean;
}

export interface ServedList {
  scene: string;
  /** The scene's feed, or else its first recall model. */
  model: string;
  request: string;
  user: string;
  time: number;
  variant?: string;
  context?: Record<string, unknown>;
  /** The request's `items`. */
  session?: string[];
  /** The position of the first item, from 1. It is higher on a later page. */
  first: number;
  /** An item that has been erased keeps its place, with the empty id. */
  items: { id: string; channel: string; score: number }[];
  events: ServedEvent[];
}

export interface Ring {
  /** How many lists it has been given places for. */
  taken: number;
  /** How many more it could take at `time`. */
  credit: number;
  time: number;
}

/** How often an item has been shown since its last click or rest, and when it last was. */
export type Sighting = [item: string, count: number, time: number];

export interface UserHistory {
  user: string;
  seen: Sighting[];
  /** The explored items that have had no click yet, each with the nonce of its reply. */
  explored: [item: string, nonce: string][];
  /** A hash of each event that has come, and the time that it was given. */
  events: [hash: number, time: number][];
  /** The latest changes. A write whose reply was lost is tried again, and must not count twice. */
  writes: string[];
}

/** An item's showings in a place for exploring, and the clicks on them; and the times of the first and the last. */
export type Arm = [item: string, shows: number, clicks: number, first: number, last: number];

export interface WaitingFeedback {
  queue: string;
  /** The node types that its ids may be of. */
  types: { users: string[]; items: string[] };
  feedback: { request: string; user: string; item: string; event: string; value: number; time: number };
}

export interface FeedbackQueue extends Expiring {
  name: string;
  /** It changes with each addition. */
  stamp: string;
  /** About how many wait. */
  count: number;
  /** Until this time, some process is delivering them. */
  claimed: number;
}

export interface ServedRecords {
  lists: Expiring & Typed & ServedList;
  rings: Expiring & Ring;
  users: Expiring & Typed & UserHistory;
  arms: Expiring & Typed & { arms: Arm[]; writes: string[] };
  waiting: Expiring & WaitingFeedback;
  queues: Expiring & { queues: FeedbackQueue[] };
  sweeps: Expiring;
}

export type TableName = keyof ServedRecords;
