/** Reads some users' events from the store. */
import { concatenate, range } from "../../core/arrays.js";
import type { Relation } from "../../core/schema.js";
import { type EdgeLists, joinPieces } from "../../graph-store/edge-lists.js";
import type { GraphView } from "../../sampling/graph-view.js";
import type { Visibility } from "../../sampling/sample-spec.js";
import type { Behaviors } from "./behaviors.js";
import {
  copyEvents,
  type Events,
  emptyEvents,
  eventsOf,
  type Interactions,
  joinEvents,
  NO_EVENTS,
  rowOf,
} from "./events.js";

/** Each user's edges along a step, the latest first. The values are indexes within the type that it leads to. */
export function readEdges(
  view: GraphView,
  step: Relation,
  nodes: Int32Array,
  visibility: Visibility = {},
  fanout = Number.POSITIVE_INFINITY,
  strategy: "recent" | "uniform" = step.edge.timed ? "recent" : "uniform",
): Promise<EdgeLists> {
  return view.drawAlong(step, nodes, { fanout, strategy }, { ...visibility, randomSeed: 0 });
}

/** Each node's number of edges along a step, less any that the view hides. */
export async function countEdges(
  view: GraphView,
  step: Relation,
  nodes: Int32Array,
  before?: number,
): Promise<Int32Array> {
  if (!view.cut.hidden) return view.samplerOf(step).degrees(nodes, before);
  const { offsets } = await readEdges(view, step, nodes, { before });
  return nodes.map((_, row) => offsets[row + 1] - offsets[row]);
}

export async function readDisliked(
  view: GraphView,
  { negative }: Behaviors,
  users: Int32Array,
  visibility?: Visibility,
): Promise<EdgeLists[]> {
  const all = await Promise.all(negative.map((step) => readEdges(view, step, users, visibility)));
  const rows = range(0, users.length);
  return all.map((lists) =>
    joinPieces(users.length, [{ rows, lists, kept: lists.weights && Uint8Array.from(lists.weights, (w) => +(w > 0)) }]),
  );
}

export async function readDislikes(
  view: GraphView,
  behaviors: Behaviors,
  users: Int32Array,
  visibility?: Visibility,
): Promise<Int32Array[]> {
  const disliked = await readDisliked(view, behaviors, users, visibility);
  return Array.from(users, (_, row) => concatenate(disliked.map((each) => rowOf(each, row))));
}

export interface History {
  events: Events;
  /** The items of the user's negative edges. */
  dislikes: Int32Array;
}

export const NO_HISTORY: History = { events: NO_EVENTS, dislikes: new Int32Array(0) };

/** Some users' events, and the edges of each behaviour and of each dislike that they come from. `limit` is for each behaviour. */
export async function readEvents(
  view: GraphView,
  behaviors: Behaviors,
  users: Int32Array,
  visibility?: Visibility,
  limit?: number,
): Promise<{ events: Interactions; lists: EdgeLists[]; disliked: EdgeLists[] }> {
  const [disliked, ...lists] = await Promise.all([
    behaviors.negative.length > 0 ? readDisliked(view, behaviors, users, visibility) : [],
    ...behaviors.all.map(({ step }) => readEdges(view, step, users, visibility, limit)),
  ]);
  return { events: joinEvents(behaviors, lists, disliked), lists, disliked };
}

export async function readHistories(
  view: GraphView,
  behaviors: Behaviors,
  users: Int32Array,
  visibility?: Visibility,
): Promise<History[]> {
  const { events, disliked } = await readEvents(view, behaviors, users, visibility);
  return Array.from(users, (_, row) => ({
    events: eventsOf(events, row),
    dislikes: disliked.length > 0 ? concatenate(disliked.map((each) => rowOf(each, row))) : NO_HISTORY.dislikes,
  }));
}

/** A history that goes on with these items, the latest last, each `gap` after the one before. */
export function withSession({ events, dislikes }: History, items: Int32Array, gap?: number): History {
  const longer = emptyEvents(items.length + events.items.length, gap !== undefined);
  longer.items.set(items.toReversed());
  longer.weights.fill(1);
  longer.levels.fill(1);
  const last = Math.max(0, events.times?.[0] ?? 0);
  longer.times?.set(Array.from(items, (_, at) => last + (items.length - at) * (gap ?? 0)));
  copyEvents(events, longer, items.length);
  return { events: longer, dislikes };
}
