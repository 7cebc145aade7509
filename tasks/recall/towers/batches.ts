import { countBelow, range } from "../../../core/arrays.js";
import { mix, type Random, uniformAt } from "../../../core/random.js";
import { EVERY, edgeMask } from "../../../sampling/edge-mask.js";
import type { Cut } from "../../../sampling/sample-spec.js";
import { Csr } from "../../../tensor/csr.js";
import { type Behaviors, edgeNames } from "../behaviors.js";
import {
  degreeOf,
  type Events,
  type Interactions,
  loggedCount,
  NO_EVENTS,
  pickEvents,
  sampleDated,
  sliceEvents,
  UNDATED,
} from "../events.js";
import { type Roots, WITHHELD } from "./walks.js";

/** With times, the target is the next event. Where a pass has fewer steps than `scarce`, the one after it counts a little too. */
const NEXT = { scarce: 60, fading: 0.4 };
/** With none, a user gives up this share of their events as targets, up to a limit. The rest is what the model sees. */
const TARGETS = { share: 0.25, most: 12 };
/** With no times, this share of users keep only an event or two, as a new user has. */
const SHORT_SHARE = 0.05;
const RANDOM_ITEMS = 256;
/** However long someone watched, it counts for no more than this many usual views. */
const MAX_STRENGTH = 3;
/** A batch's events come from one stretch of time: this share of all, within limits. */
const WINDOW = { share: 0.1, least: 2000, most: 200_000 };
/** No run of training takes more samples than this, so a longer log is sampled first. */
const MAX_ANCHORS = 4_000_000;
/** Filling a table takes about as long as setting one in this many of its places. */
const CLEARED_AT_ONCE = 16;
/** The shares of roots of which something is withheld, so that the towers also work for new items and for sessions. */
const WITHHOLDING = { paths: 0.05, attributes: 0.5 };
/** Of items, the share whose id is withheld; and of those, the share whose users are too. */
const ITEM_WITHHOLDING = {
  blank: { id: 0.06, users: 0.6 },
  described: { id: 0.3, users: 0.8 },
  sparse: { id: 0.4, users: 0.1 },
};
/** The most of a user's items that are kept from being their negatives. */
const MAX_KNOWN = 2000;

export interface RecallBatch {
  /** Users, each at one moment; and the targets of them all, with some items drawn at random. Each user is scored against every item. */
  roots: [users: Roots, items: Roots];
  seed: number;
  /** [users, items]: who should get what, and each entry's weight. */
  targets: Csr;
  strengths: Float32Array;
  /** [users, items]: what a user already has, which says nothing either way. */
  known: Csr;
  /** For each item, the log of its chance to be in a batch. */
  logChances: Float32Array;
}

/** What the towers learn from. */
export interface TowerEvents {
  /** Unless items may repeat, each user's first events with them. */
  sample: Interactions;
  /** Its size, with the repeats. */
  count: number;
  /** For each item, the time of its first event in the whole log, or infinity. So one that the sample lacks is still a negative. */
  arrivals: Float64Array;
}

export interface BatchOptions {
  behaviors: Behaviors;
  repeat: boolean;
  users?: number;
  /** The share of users whose whole history is hidden. */
  coldShare: number;
  /** What stands beside an item's id: nothing, its attributes, or on a sparse log its users. */
  items?: keyof typeof ITEM_WITHHOLDING;
  /** Users who have new events. */
  focus?: Int32Array;
}

const targetCount = (degree: number): number => Math.min(TARGETS.most, Math.ceil(TARGETS.share * degree));

/** An even sample of the places of the events that have a time, in their order. Those of one moment are shuffled. */
function anchorsOf(times: Float64Array): Int32Array {
  const places = sampleDated(times, MAX_ANCHORS);
  const own = new Float64Array(places.length);
  for (let at = 0; at < own.length; at++) own[at] = times[places[at]];
  const order = range(0, places.length).sort((a, b) => own[a] - own[b] || mix(0, places[a]) - mix(0, places[b]));
  return order.map((at) => places[at]);
}

interface Example {
  user: number;
  history: Events;
  /** Places among the events, and how much each counts for of the one before. */
  targets: Int32Array;
  fading: number;
  time?: number;
}

/** Draws training batches. A batch's targets are hidden from its own sampling: with times, by seeing only the past. */
export class RecallBatches {
  readonly stepsPerEpoch: number;
  /** Whether the events have times, and not all the same one. */
  readonly isOrdered: boolean;
  private readonly events: Interactions;
  private readonly size: number;
  /** With times, events in their order. With none, the users who have any. */
  private readonly anchors: Int32Array;
  /** With times, the item of each of those. A window of them is read for every batch. */
  private readonly anchorItems: Int32Array = new Int32Array(0);
  private readonly arrivals: Float64Array;
  /** The items that have events, in the order of their first, and those times. */
  private readonly byArrival: { items: Int32Array; times: Float64Array };
  /** For each item: its events among those that a batch is drawn from, and its column in the batch. */
  private readonly counts: Float32Array;
  private readonly columns: Int32Array;
  /** With no times, the sum of those counts. */
  private readonly targetTotal: number = 0;

  constructor(
    { sample, arrivals }: TowerEvents,
    private readonly cut: Cut,
    private readonly options: BatchOptions,
  ) {
    const itemCount = arrivals.length;
    this.events = sample;
    const { offsets, items, times } = this.events;
    this.counts = new Float32Array(itemCount);
    this.columns = new Int32Array(itemCount).fill(-1);
    const born = range(0, itemCount).filter((item) => Number.isFinite(arrivals[item]));
    born.sort((a, b) => arrivals[a] - arrivals[b] || a - b);
    this.arrivals = arrivals;
    this.byArrival = { items: born, times: Float64Array.from(born, (item) => arrivals[item]) };
    const dated = times?.find((time) => time > UNDATED);
    this.isOrdered = times?.some((time) => time > UNDATED && time !== dated) ?? false;
    if (times && this.isOrdered) {
      this.anchors = anchorsOf(times);
      this.anchorItems = this.anchors.map((at) => items[at]);
    } else {
      this.anchors = range(0, offsets.length - 1).filter((user) => degreeOf(this.events, user) > 0);
      for (const user of this.anchors) {
        const degree = degreeOf(this.events, user);
        this.targetTotal += targetCount(degree);
        for (let at = offsets[user]; at < offsets[user + 1]; at++)
          this.counts[items[at]] += targetCount(degree) / degree;
      }
    }
    this.size = options.users ?? (this.isOrdered ? 512 : 256);
    const logged = loggedCount(sample);
    const examples = this.isOrdered
      ? logged
      : Math.max(this.anchors.length / (sample.share ?? 1), logged / TARGETS.most);
    this.stepsPerEpoch = Math.ceil(examples / this.size);
  }

  next(random: Random): RecallBatch {
    const { events, counts, byArrival, anchorItems } = this;
    if (!this.isOrdered) return this.nextUnordered(random);
    const [start, end] = this.windowOf(random);
    const window = this.anchors.subarray(start, end);
    for (let at = start; at < end; at++) counts[anchorItems[at]]++;
    const examples = Array.from(random.choose(window, this.size), (at) => this.orderedExample(at));
    const existing = countBelow(byArrival.times, (events.times?.[window[window.length - 1]] ?? 0) + 1);
    const batch = this.batchOf(examples, window.length, byArrival.items.subarray(0, existing), random);
    if (counts.length < CLEARED_AT_ONCE * window.length) counts.fill(0);
    else for (let at = start; at < end; at++) counts[anchorItems[at]] = 0;
    return batch;
  }

  private nextUnordered(random: Random): RecallBatch {
    const focus = this.options.focus?.filter((user) => degreeOf(this.events, user) > 0) ?? [];
    const users = random.choose(focus.length > 0 && random.uniform() < 0.5 ? focus : this.anchors, this.size);
    const examples = Array.from(users, (user) => this.unorderedExample(user, random));
    return this.batchOf(examples, this.targetTotal, this.byArrival.items, random);
  }

  private userOf(event: number): number {
    return countBelow(this.events.offsets, event + 1) - 1;
  }

  /** Late events are the most like those to come, and are drawn the most. */
  private windowOf(random: Random): [start: number, end: number] {
    const { length: total } = this.anchors;
    const length = Math.ceil(Math.min(total, WINDOW.most, Math.max(WINDOW.least, WINDOW.share * total)));
    const place = ((this.options.focus ? 2 : 1) * random.uniform()) ** 0.5;
    const start = Math.min(total - length, Math.max(0, Math.floor(place * total - length / 2)));
    return [start, start + length];
  }

  private orderedExample(event: number): Example {
    const { events } = this;
    const user = this.userOf(event);
    const hasSecond = this.stepsPerEpoch < NEXT.scarce && event > events.offsets[user];
    return {
      user,
      history: sliceEvents(events, event + 1, events.offsets[user + 1]),
      targets: hasSecond ? Int32Array.of(event, event - 1) : Int32Array.of(event),
      fading: NEXT.fading,
      time: events.times?.[event],
    };
  }

  private unorderedExample(user: number, random: Random): Example {
    const { events } = this;
    const start = events.offsets[user];
    const degree = degreeOf(events, user);
    const count = targetCount(degree);
    const kept = random.uniform() < SHORT_SHARE ? 1 + random.below(3) : MAX_KNOWN;
    const places = range(start, start + degree);
    const drawn = Math.min(degree, count + kept);
    for (let at = 0; at < (drawn < degree ? drawn : count); at++) {
      const other = at + random.below(degree - at);
      const moved = places[other];
      places[other] = places[at];
      places[at] = moved;
    }
    return {
      user,
      history: pickEvents(events, places.subarray(count, drawn)),
      targets: places.subarray(0, count),
      fading: 1,
    };
  }

  /** `counts` are of `total` events, and negatives come from `existing`. */
  private batchOf(examples: Example[], total: number, existing: Int32Array, random: Random): RecallBatch {
    const { events, columns, counts } = this;
    const drawn = random.choose(existing, RANDOM_ITEMS);
    const distinct: number[] = [];
    const columnOf = (item: number): number => {
      if (columns[item] < 0) columns[item] = distinct.push(item) - 1;
      return columns[item];
    };
    const wanted = examples.map(({ targets }) => targets.map((at) => columnOf(events.items[at])));
    for (const item of drawn) columnOf(item);
    const known = examples.map(({ history }, row) => this.knownTo(history, wanted[row]));
    const items = Int32Array.from(distinct);
    for (const item of items) columns[item] = -1;

    const targets = Csr.ofLists(wanted, items.length);
    const strengths = new Float32Array(targets.entries);
    for (const [row, { targets: places, fading }] of examples.entries())
      for (const [later, at] of places.entries())
        strengths[targets.offsets[row] + later] =
          fading ** later * events.levels[at] * Math.min(MAX_STRENGTH, Math.log2(1 + events.weights[at]));
    const logChances = new Float32Array(items.length);
    for (const [column, item] of items.entries()) {
      // A later target may be an item that the window does not have.
      const missed = Math.exp((-targets.entries * counts[item]) / total) * (1 - drawn.length / existing.length);
      logChances[column] = Math.log(1 - missed);
    }
    const seed = random.below(2 ** 31);
    const roots = this.rootsOf(examples, items, seed);
    return { roots, seed, targets, strengths, known: Csr.ofLists(known, items.length), logChances };
  }

  private rootsOf(examples: Example[], items: Int32Array, seed: number): RecallBatch["roots"] {
    const { behaviors, coldShare } = this.options;
    const withholding = ITEM_WITHHOLDING[this.options.items ?? "blank"];
    const isCold = (user: number): boolean => uniformAt(mix(seed, 0), user) < coldShare;
    const src: number[] = [];
    const dst: number[] = [];
    for (const { user, targets } of examples) {
      for (const item of isCold(user) ? [EVERY] : this.isOrdered ? [] : targets.map((at) => this.events.items[at])) {
        src.push(user);
        dst.push(item);
      }
    }
    const hidden = [...(this.cut.hidden ?? []), ...edgeNames(behaviors).map((name) => edgeMask(name, src, dst))];
    const times = this.isOrdered ? Float64Array.from(examples, ({ time = 0 }) => time) : undefined;
    const earliest = times?.reduce((a, b) => Math.min(a, b));
    const withheld = (draw: number, share: number, first: number, rest: number, second: number): number =>
      draw < share ? first | (draw < share * rest ? second : 0) : 0;
    const users: Roots = {
      side: "user",
      nodes: Int32Array.from(examples, ({ user }) => user),
      histories: examples.map(({ user, history }) => (isCold(user) ? NO_EVENTS : history)),
      withheld: Uint8Array.from(examples, (_, row) =>
        withheld(
          uniformAt(mix(seed, 1), row),
          WITHHOLDING.paths,
          WITHHELD.paths,
          WITHHOLDING.attributes,
          WITHHELD.attributes,
        ),
      ),
      visibility: { before: times, sharedBefore: earliest, hidden },
    };
    return [
      users,
      {
        side: "item",
        nodes: items,
        withheld: Uint8Array.from(items, (item) =>
          withheld(uniformAt(mix(seed, 2), item), withholding.id, WITHHELD.id, withholding.users, WITHHELD.paths),
        ),
        visibility: { before: earliest, hidden },
        describedAt: earliest === undefined ? undefined : describedAt(this.arrivals, items, earliest),
      },
    ];
  }

  /** The batch's columns for the items that a history bars, other than the targets. */
  private knownTo({ items, levels }: Events, targets: Int32Array): number[] {
    const known: number[] = [];
    for (let at = 0; !this.options.repeat && at < Math.min(MAX_KNOWN, items.length); at++) {
      const column = this.columns[items[at]];
      if (column >= 0 && levels[at] === 1 && !targets.includes(column)) known.push(column);
    }
    return known;
  }
}

/** An item whose first event is later than `before` may not have existed then, and is described as it was at that event. */
export const describedAt = (arrivals: Float64Array, items: Int32Array, before: number): Float64Array =>
  Float64Array.from(items, (item) => Math.max(before, arrivals[item]));
