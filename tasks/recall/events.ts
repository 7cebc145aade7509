/** Users' events in memory. A user's come with the latest first. */
import { range } from "../../core/arrays.js";
import { largeArray } from "../../core/large-arrays.js";
import { mix } from "../../core/random.js";
import type { EdgeLists, Lists } from "../../graph-store/edge-lists.js";
import { SOLO, type Team } from "../../training/distributed/team.js";
import type { Behaviors } from "./behaviors.js";

export interface Events {
  items: Int32Array;
  /** Each edge's weight, over the usual one of its type. */
  weights: Float32Array;
  /** Each event's behaviour, as its weight over the heaviest's. An event of level 1 bars its item from returning. */
  levels: Float32Array;
  times?: Float64Array;
}

/** The events of many users: user u has those from `offsets[u]` up to `offsets[u + 1]`. */
export interface Interactions extends Events {
  offsets: Int32Array;
  /** Where it is a sample of a longer log: the share of the events that it has. */
  share?: number;
}

/** Whether the event of a user that is at a place among `events` may be learned from. */
export type Keeps = (events: Events, user: number, at: number) => boolean;

/** The number of events that a sample stands for. */
export const loggedCount = ({ items, share = 1 }: Interactions): number => items.length / share;

/** The time of an event whose edge type has none. */
export const UNDATED = -8.64e15;

/** Fewer events than this are a request's or a part of the log's, and are soon gone. */
const LASTING = 5_000_000;

export function emptyEvents(count: number, isTimed: boolean): Events {
  const isLarge = count > LASTING;
  return {
    items: isLarge ? largeArray(Int32Array, count) : new Int32Array(count),
    weights: isLarge ? largeArray(Float32Array, count) : new Float32Array(count),
    levels: isLarge ? largeArray(Float32Array, count) : new Float32Array(count),
    times: !isTimed ? undefined : isLarge ? largeArray(Float64Array, count) : new Float64Array(count),
  };
}

export function areOnes(values: Float32Array): boolean {
  for (let at = 0; at < values.length; at++) if (values[at] !== 1) return false;
  return true;
}

export const NO_EVENTS = emptyEvents(0, false);

export const sliceEvents = ({ items, weights, levels, times }: Events, start: number, end: number): Events => ({
  items: items.subarray(start, end),
  weights: weights.subarray(start, end),
  levels: levels.subarray(start, end),
  times: times?.subarray(start, end),
});

export const eventsOf = (all: Interactions, user: number): Events =>
  sliceEvents(all, all.offsets[user], all.offsets[user + 1]);

export const degreeOf = ({ offsets }: Interactions, user: number): number => offsets[user + 1] - offsets[user];

export function copyEvents(from: Events, into: Events, start: number): void {
  into.items.set(from.items, start);
  into.weights.set(from.weights, start);
  into.levels.set(from.levels, start);
  into.times?.set(from.times ?? [], start);
}

export function pickEvents({ items, weights, levels, times }: Events, places: ArrayLike<number>): Events {
  const picked = emptyEvents(places.length, times !== undefined);
  for (let at = 0; at < places.length; at++) {
    picked.items[at] = items[places[at]];
    picked.weights[at] = weights[places[at]];
    picked.levels[at] = levels[places[at]];
    if (times && picked.times) picked.times[at] = times[places[at]];
  }
  return picked;
}

/** The events for which `keeps` holds. It sees each user's from the earliest on. */
export function keepEvents<All extends Interactions>(all: All, keeps: (user: number, at: number) => boolean): All {
  const starts = all.offsets;
  const offsets = new Int32Array(starts.length);
  const kept = new Uint8Array(all.items.length);
  let count = 0;
  for (let user = 0; user + 1 < offsets.length; offsets[++user] = count) {
    for (let at = starts[user + 1] - 1; at >= starts[user]; at--) {
      if (!keeps(user, at)) continue;
      kept[at] = 1;
      count++;
    }
  }
  if (count === kept.length) return all;
  const events = emptyEvents(count, all.times !== undefined);
  const { items, weights, levels, times } = events;
  for (let at = 0, next = 0; next < count; at++) {
    if (kept[at] === 0) continue;
    items[next] = all.items[at];
    weights[next] = all.weights[at];
    levels[next] = all.levels[at];
    if (times && all.times) times[next] = all.times[at];
    next++;
  }
  return { ...all, ...events, offsets };
}

/** Each user's first event with each item, and any later one of a heavier behaviour. */
export function firstEvents(all: Interactions, itemCount: number): Interactions {
  const lastUser = new Int32Array(itemCount).fill(-1);
  const heaviest = new Float32Array(itemCount);
  return keepEvents(all, (user, at) => {
    const item = all.items[at];
    if (lastUser[item] === user && heaviest[item] >= all.levels[at]) return false;
    lastUser[item] = user;
    heaviest[item] = all.levels[at];
    return true;
  });
}

/** Of `firstEvents`, one for each user and item: that of its heaviest behaviour. */
export function distinctEvents(firsts: Interactions, itemCount: number): Interactions {
  if (areOnes(firsts.levels)) return firsts;
  const latest = new Int32Array(itemCount);
  let known = -1;
  return keepEvents(firsts, (user, at) => {
    if (known !== user) for (let each = at; each >= firsts.offsets[user]; each--) latest[firsts.items[each]] = each;
    known = user;
    return latest[firsts.items[at]] === at;
  });
}

const itemsOfRow = (lists: readonly Lists[], row: number): Set<number> =>
  new Set(lists.flatMap((each) => [...rowOf(each, row)]));

/** Compares places. With `key`, it shuffles those of one moment. */
const latestFirst =
  (items: Int32Array, times: Float64Array, key?: number) =>
  (a: number, b: number): number =>
    times[b] - times[a] || (key === undefined ? 0 : mix(key, items[a]) - mix(key, items[b])) || a - b;

/**
 * Joins the same users' lists, one for each behaviour. An edge of weight 0 is no event, and neither is one with an item
 * that the user dislikes. With `tieKey`, events of one moment are shuffled, since the store's order of them means nothing.
 */
export function joinEvents(
  { target, all }: Behaviors,
  lists: readonly EdgeLists[],
  dislikes: readonly Lists[],
  tieKey?: number,
): Interactions {
  const offsets = new Int32Array(lists[0].offsets.length);
  const events = emptyEvents(
    lists.reduce((total, { values }) => total + values.length, 0),
    target.edge.timed,
  );
  const { items, weights, levels, times } = events;
  let order: Int32Array | undefined;
  let count = 0;
  for (let row = 0; row + 1 < offsets.length; offsets[++row] = count) {
    const disliked = dislikes.length > 0 ? itemsOfRow(dislikes, row) : undefined;
    let isSorted = true;
    for (let kind = 0; kind < lists.length; kind++) {
      const { offsets: starts, values, weights: amounts, times: moments } = lists[kind];
      const { usualWeight, level } = all[kind];
      for (let at = starts[row], end = starts[row + 1]; at < end; at++) {
        const weight = amounts ? amounts[at] : 1;
        if (!(weight > 0) || disliked?.has(values[at])) continue;
        items[count] = values[at];
        weights[count] = weight / usualWeight;
        levels[count] = level;
        if (times) times[count] = moments ? moments[at] : UNDATED;
        const gap = times && count > offsets[row] ? times[count - 1] - times[count] : 1;
        if (gap < 0 || (gap === 0 && tieKey !== undefined)) isSorted = false;
        count++;
      }
    }
    if (!times || isSorted) continue;
    order ??= range(0, items.length);
    order
      .subarray(offsets[row], count)
      .sort(latestFirst(items, times, tieKey === undefined ? undefined : mix(tieKey, row)));
  }
  return { ...(order ? pickEvents(events, order.subarray(0, count)) : sliceEvents(events, 0, count)), offsets };
}

export const rowOf = ({ offsets, values }: Lists, row: number): Int32Array =>
  values.subarray(offsets[row], offsets[row + 1]);

/** For each item, the time of its first event, or infinity. */
export class Arrivals {
  private readonly times: Float64Array;

  constructor(itemCount: number) {
    this.times = new Float64Array(itemCount).fill(Number.POSITIVE_INFINITY);
  }

  add({ items, times }: Events): this {
    const firsts = this.times;
    for (let at = 0; at < items.length; at++) firsts[items[at]] = Math.min(firsts[items[at]], times?.[at] ?? UNDATED);
    return this;
  }

  /** Over the events that any worker has added. */
  finish(team: Team = SOLO): Float64Array {
    const workers = team.gather("items' arrivals", this.times);
    return workers.reduce((a, b) => a.map((time, item) => Math.min(time, b[item])));
  }
}

const TIME_SAMPLE = 200_000;

/** The places of an even sample of about `count` events, less those that have no time. */
export function sampleDated(times: Float64Array, count: number): Int32Array {
  const limit = (count / times.length) * 2 ** 32;
  const places: number[] = [];
  for (let at = 0; at < times.length; at++) if (mix(0, at) >>> 0 < limit && times[at] > UNDATED) places.push(at);
  return Int32Array.from(places);
}

/** The times of such a sample, in ascending order. */
export function sampleTimes({ times, levels }: Events, leastLevel = 0): Float64Array {
  if (!times) return new Float64Array(0);
  const places = sampleDated(times, TIME_SAMPLE).filter((at) => levels[at] >= leastLevel);
  return Float64Array.from(places, (at) => times[at]).sort();
}
