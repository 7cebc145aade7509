/** The blend's signals that belong to no channel: about the user's history, and about each item. */

import { floats } from "../../../core/slabs.js";
import type { Tape } from "../../../core/tape.js";
import { type Asker, filled, type Scores, type Signal } from "../channels/channel.js";
import type { GrowthTable } from "../counts/growth.js";
import type { ItemCounts } from "../counts/item-counts.js";
import { gathered, logged, rooted } from "../kernels.js";

const free = (name: string): Signal => ({ name, isFree: true });

export const DISLIKES = "user.dislikes";

export const CONTEXT_SIGNALS: Signal[] = [
  ...["length", "idle", "gap", "mainstream"].map((name) => free(`user.${name}`)),
  ...["users", "novelty", "age", "breadth"].map((name) => free(`item.${name}`)),
  // People dislike things of the kinds that they look at, so the data alone might never say that a dislike should count.
  { name: DISLIKES, prior: 9.1, least: 9 },
];

const LATEST = 50;
const MINUTE = 60_000;
/** It stands beside the evidence of likes and dislikes, so that a faint likeness to a disliked item changes little. */
const DOUBT = 0.3;

const logMinutes = (time: number): number => Math.log1p(Math.max(0, time) / MINUTE);

/** A column for each of `CONTEXT_SIGNALS` but the last, once `tape` has run. */
export function contextSignals(
  counts: ItemCounts,
  growth: GrowthTable,
  { history: { items, times }, slots: had }: Asker,
  slots: Int32Array,
  tape: Tape,
): Float32Array[] {
  const latest = had.subarray(0, LATEST);
  const mainstream = latest.reduce((total, slot) => total + Math.log1p(growth.degreeOf(slot)), 0) / latest.length;
  const users = gathered(growth.degrees, slots);
  const novelty = floats(slots.length);
  for (let at = 0; at < slots.length; at++) novelty[at] = 1 / (1 + users[at]);
  return [
    filled(slots, Math.log1p(items.length)),
    // By the end of training, not by the clock: a log that is years old is then read as it was validated.
    filled(slots, times ? logMinutes(counts.horizon - times[0]) : Number.NaN),
    filled(slots, times ? logMinutes(times[0] - times[1]) : Number.NaN),
    filled(slots, mainstream),
    logged(users, 1),
    novelty,
    rooted(gathered(counts.ages, slots, 0, tape), 1, tape),
    gathered(counts.breadth, slots, Number.NaN, tape),
  ];
}

/** Minus the share of dislikes among the user's verdicts on items like each of `slots`. */
export async function dislikeSignal(
  alike: (basket: Int32Array) => Promise<Scores>,
  { slots: liked, dislikes: disliked }: Asker,
  slots: Int32Array,
): Promise<Float32Array> {
  const [likes, dislikes] = await Promise.all(
    [liked, disliked].map(async (all) => {
      const basket = all.subarray(0, LATEST);
      const near = basket.length > 0 ? (await alike(basket)).of(slots) : filled(slots, 0);
      return near.map((likeness) => basket.length * likeness ** 2);
    }),
  );
  return dislikes.map((against, at) => -against / (against + likes[at] + DOUBT));
}
