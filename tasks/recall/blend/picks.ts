/** From the channels' candidates to one list. */
import { endOf } from "../../../core/arrays.js";
import { select } from "../../../core/selection.js";
import { floats, integers } from "../../../core/slabs.js";
import { numbered } from "../channels/places.js";
import { DUE_PLACE } from "../exploration.js";
import type { ChannelName } from "../options.js";
import type { Signals } from "./blend.js";

/** For each channel that was asked, its own list, as places in a slate. */
export type ChannelLists = ReadonlyMap<ChannelName, Int32Array>;

/** The distinct values of some lists, in order of appearance, and the lists as places among them. */
export function pooled(given: ChannelLists): { slots: Int32Array; lists: ChannelLists } {
  const { slots, places } = numbered([...given.values()]);
  return { slots, lists: new Map(Array.from(given.keys(), (name, at) => [name, places[at]])) };
}

export interface Choice {
  /** In the slate. */
  place: number;
  channel: ChannelName;
}

/** The best by the blend, with their log odds. An item's channel is the one that put it highest. */
export function pickBest(
  { lists, signals }: { lists: ChannelLists; signals: Signals },
  scores: Float32Array,
  count: number,
): (Choice & { logOdds: number })[] {
  const names = [...lists.keys()];
  // For each place, its best rank and that channel's number in one: less is better, and 0 is none.
  const claims = integers(scores.length);
  for (const [channel, name] of names.entries()) {
    const list = lists.get(name) as Int32Array;
    for (let rank = 0, claim = channel + 1; rank < list.length; rank++, claim += names.length)
      if (claims[list[rank]] === 0 || claim < claims[list[rank]]) claims[list[rank]] = claim;
  }
  const offered = floats(scores.length);
  for (let place = 0; place < scores.length; place++)
    offered[place] = claims[place] > 0 ? scores[place] : Number.NEGATIVE_INFINITY;
  const earned = select(offered, count);
  const best: number[] = [];
  for (let rank = 0; rank < earned.length; rank++) best.push(earned[rank]);
  const due = signals.get(DUE_PLACE);
  if (due) promote(best, due, claims);
  return best.map((place, rank) => ({
    place,
    channel: names[(claims[place] - 1) % names.length],
    logOdds: scores[earned[rank]],
  }));
}

/** Moves up the candidates that are due a place which they have not earned. */
function promote(best: number[], due: Float32Array, claims: Int32Array): void {
  const promoted: number[] = [];
  for (let place = 0; place < due.length; place++)
    if (due[place] < best.length && claims[place] > 0) promoted.push(place);
  for (const place of promoted.sort((a, b) => due[a] - due[b])) {
    const earned = best.indexOf(place);
    if (earned >= 0 && earned <= due[place]) continue;
    best.splice(earned, 1);
    best.splice(due[place], 0, place);
  }
}

/** Takes turns in proportion to `quotas`. A channel that runs out leaves its turns to the others, and in the end to the last. */
export function pickByQuotas(
  lists: ChannelLists,
  quotas: Partial<Record<ChannelName, number>>,
  count: number,
): Choice[] {
  const turns = [...lists].map(([channel, list]) => ({
    channel,
    list,
    quota: quotas[channel] ?? 0,
    next: 0,
    taken: 0,
  }));
  const picks: Choice[] = [];
  const isTaken = integers(turns.reduce((end, { list }) => Math.max(end, endOf(list)), 0));
  while (picks.length < count) {
    let best = -1;
    let next: (typeof turns)[number] | undefined;
    for (const turn of turns) {
      const { list } = turn;
      while (turn.next < list.length && isTaken[list[turn.next]]) turn.next++;
      const claim = turn.quota / (turn.taken + 0.5);
      if (turn.next === list.length || claim < best) continue;
      best = claim;
      next = turn;
    }
    if (!next) break;
    const place = next.list[next.next];
    isTaken[place] = 1;
    picks.push({ place, channel: next.channel });
    next.taken++;
  }
  return picks;
}
