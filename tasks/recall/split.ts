/** What a model may learn from, and what it is then asked: once for each cut-off in time, or with no times once. */
import { countBelow, range } from "../../core/arrays.js";
import { keyOf, mix, Random, uniformAt } from "../../core/random.js";
import { type EdgeMask, EVERY, edgeMask } from "../../sampling/edge-mask.js";
import type { Cut } from "../../sampling/sample-spec.js";
import { type Behaviors, edgeNames } from "./behaviors.js";
import {
  degreeOf,
  type Events,
  eventsOf,
  type Interactions,
  type Keeps,
  keepEvents,
  loggedCount,
  NO_EVENTS,
  pickEvents,
  sampleTimes,
  sliceEvents,
} from "./events.js";

/** By the length of the history: none, up to `SHORT` events, or more. */
export const GROUPS = ["cold", "short", "warm"] as const;
export type Group = (typeof GROUPS)[number];
const SHORT = 3;

export const groupOf = ({ items: { length } }: Events): Group =>
  length === 0 ? "cold" : length <= SHORT ? "short" : "warm";

/** The share of users whose whole history is held out, and the most of them. It is less where nothing else is known of users. */
const COLD = { described: { share: 0.15, most: 2000 }, blank: { share: 0.05, most: 500 } };
/** The share of events that is held out: of the log for each cut-off, or with no times of each asked user's. */
const HELD_SHARE = 0.12;
const MAX_PERIOD_EVENTS = 500_000;
const CUT_OFFS = { least: 2, most: 3, enoughUsers: 4000 };
const MAX_ASKED_USERS = 6000;
const MAX_QUERIES = 8000;
/** A user is asked about before each of their first few events of a period, and before some later ones. */
const MOMENTS = { first: 3, most: 10 };
/** With times, a user's next events of this number are the right answers. */
const NEXT = 10;
/** With fewer users than this, a result would be noise. */
export const MIN_USERS = 20;

export interface EvalQuery {
  user: number;
  history: Events;
  /** Distinct items that the user went on to have, the next first. */
  wanted: Int32Array;
  /** When it is asked. */
  time?: number;
}

export interface Fold {
  /** What it may learn from: of the sample that was split, and of the whole log. */
  train: Interactions;
  keeps: Keeps;
  /** Hides everything else from the sampler. */
  cut: Cut;
  queries: EvalQuery[];
}

export interface SplitOptions {
  behaviors: Behaviors;
  repeat: boolean;
  /** Whether users have attributes or other edges. */
  isDescribed: boolean;
  /** Holds out no user's whole history. */
  keepsUsers?: boolean;
  seed: number;
}

/** The times at which the held-out periods start, the earliest first. There are none if the times are too alike. */
function cutOffsOf(all: Interactions): number[] {
  const { offsets, times } = all;
  const sorted = sampleTimes(all, 1);
  const length = Math.ceil(sorted.length * Math.min(HELD_SHARE, MAX_PERIOD_EVENTS / loggedCount(all)));
  const cuts: number[] = [];
  for (let end = sorted.length; times && cuts.length < CUT_OFFS.most; ) {
    const cut = sorted[end - length];
    end = countBelow(sorted, cut);
    if (!(end > sorted.length / 2)) break;
    cuts.unshift(cut);
    const active = offsets.filter((start, user) => offsets[user + 1] > start && times[start] >= cut).length;
    if (cuts.length >= CUT_OFFS.least && active >= CUT_OFFS.enoughUsers) break;
  }
  return cuts;
}

/** Of a long log it gets a sample, and holds out events of that sample's users alone. */
export class Splitter {
  private readonly active: Int32Array;
  private readonly cuts: number[];
  private readonly coldShare: number;
  private readonly coldKey: number;
  private readonly random: Random;

  constructor(
    private readonly all: Interactions,
    private readonly options: SplitOptions,
  ) {
    this.active = range(0, all.offsets.length - 1).filter((user) => degreeOf(all, user) > 0);
    this.cuts = cutOffsOf(all);
    const { share, most } = options.isDescribed ? COLD.described : COLD.blank;
    this.coldShare = options.keepsUsers ? 0 : Math.min(share, most / this.active.length);
    this.coldKey = keyOf(options.seed, "split", "cold");
    this.random = new Random(options.seed, "queries");
  }

  /** Each learns from all that the one before it did. One with too few users to ask is left out. */
  *folds(): Generator<Fold> {
    for (let at = 0; at < Math.max(1, this.cuts.length); at++) {
      const fold = this.cuts.length > 0 ? this.byTime(this.cuts[at], this.cuts[at + 1]) : this.atRandom();
      if (fold.train.items.length > 0 && new Set(fold.queries.map(({ user }) => user)).size >= MIN_USERS) yield fold;
    }
  }

  private isCold(user: number): boolean {
    return uniformAt(this.coldKey, user) < this.coldShare && degreeOf(this.all, user) > 0;
  }

  /** Whether an event is hidden with a cold user. An undirected edge is an event of both its ends. */
  private isOfCold({ items }: Events, user: number, at: number): boolean {
    return this.isCold(user) || (this.options.behaviors.target.edge.undirected && this.isCold(items[at]));
  }

  private coldMasks(): EdgeMask[] {
    const cold = this.active.filter((user) => this.isCold(user));
    return edgeNames(this.options.behaviors).map((name) =>
      edgeMask(
        name,
        cold,
        cold.map(() => EVERY),
      ),
    );
  }

  /** `later` are in the order in which they came. */
  private query(user: number, history: Events, later: Events, most: number): EvalQuery[] {
    const barred = new Set(this.options.repeat ? [] : history.items.filter((_, at) => history.levels[at] === 1));
    const wanted = new Set<number>();
    for (let at = 0; at < later.items.length && wanted.size < most; at++)
      if (later.levels[at] === 1 && !barred.has(later.items[at])) wanted.add(later.items[at]);
    return wanted.size > 0 ? [{ user, history, wanted: Int32Array.from(wanted) }] : [];
  }

  /** Counts and networks stop at `start`, while a user's own history runs up to the moment of asking, as in a server. */
  byTime(start: number, end = Number.POSITIVE_INFINITY): Fold {
    const { all, random } = this;
    const times = all.times as Float64Array;
    const queries: EvalQuery[] = [];
    for (const user of random.choose(this.active.filter((each) => times[all.offsets[each]] >= start))) {
      if (queries.length >= MAX_QUERIES) break;
      const last = all.offsets[user + 1];
      const period = range(all.offsets[user], last)
        .filter((at) => times[at] >= start && times[at] < end)
        .reverse();
      const oldest = this.isCold(user) ? period[0] + 1 : last;
      const moments = range(0, period.length);
      const asked = [
        ...moments.subarray(0, MOMENTS.first),
        ...random.choose(moments.subarray(MOMENTS.first), MOMENTS.most - MOMENTS.first),
      ];
      for (const moment of asked) {
        const history = sliceEvents(all, period[moment] + 1, oldest);
        const later = pickEvents(all, period.subarray(moment, moment + 20 * NEXT));
        for (const query of this.query(user, history, later, NEXT))
          queries.push({ ...query, time: times[period[moment]] });
      }
    }
    const keeps: Keeps = (events, user, at) =>
      (events.times as Float64Array)[at] < start && !this.isOfCold(events, user, at);
    const train = keepEvents(all, (user, at) => keeps(all, user, at));
    return { train, keeps, cut: { before: start, hidden: this.coldMasks() }, queries };
  }

  /** A cold user is asked about twice: with nothing, and with a few of their events. */
  atRandom(): Fold {
    const { all, random, active } = this;
    const { seed, behaviors } = this.options;
    const userKey = keyOf(seed, "split", "user");
    const pairKey = keyOf(seed, "split", "pair");
    const isDrawn = (user: number, item: number): boolean =>
      uniformAt(userKey, user) < MAX_ASKED_USERS / active.length &&
      uniformAt(mix(pairKey, user), item) < HELD_SHARE &&
      degreeOf(all, user) > 0;
    const isHeld = ({ items, levels }: Events, user: number, at: number): boolean =>
      levels[at] === 1 && (isDrawn(user, items[at]) || (behaviors.target.edge.undirected && isDrawn(items[at], user)));
    const keeps: Keeps = (events, user, at) => !isHeld(events, user, at) && !this.isOfCold(events, user, at);
    const train = keepEvents(all, (user, at) => keeps(all, user, at));

    const queries: EvalQuery[] = [];
    const src: number[] = [];
    const dst: number[] = [];
    for (const user of random.choose(active.filter((each) => degreeOf(train, each) < degreeOf(all, each)))) {
      const places = range(all.offsets[user], all.offsets[user + 1]);
      if (this.isCold(user)) {
        const shuffled = random.choose(places);
        const known = 1 + random.below(SHORT);
        const few = pickEvents(all, shuffled.slice(0, known).sort());
        queries.push(...this.query(user, NO_EVENTS, pickEvents(all, shuffled), places.length));
        queries.push(...this.query(user, few, pickEvents(all, shuffled.subarray(known)), places.length));
        continue;
      }
      const held = places.filter((at) => isHeld(all, user, at));
      for (const at of held) {
        src.push(user);
        dst.push(all.items[at]);
      }
      if (queries.length < MAX_QUERIES)
        queries.push(...this.query(user, eventsOf(train, user), pickEvents(all, held), held.length));
    }
    const masks = behaviors.all.filter(({ level }) => level === 1).map(({ step }) => edgeMask(step.name, src, dst));
    return { train, keeps, cut: { hidden: [...this.coldMasks(), ...masks] }, queries };
  }
}
