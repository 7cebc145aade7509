/** An item with no event would seldom outscore those that have some, and so never get one. The best are given places. */
import type { Signals } from "./blend/blend.js";
import { DISLIKES } from "./blend/context.js";
import type { Scores } from "./channels/channel.js";
import { SparseScores } from "./channels/sparse-scores.js";

export const NEW_ITEM_SHARE = 0.05;
/** A column beside the signals: the rank, from 0, by which a candidate comes whatever its score. */
export const DUE_PLACE = "item.place";

/** Towers that had little to learn from misread attributes. So an item loses logits for its likeness below this share of the best. */
const UNLIKE = { share: 0.5, logits: 10 };
/** An item whose signal of dislikes is below this is due no place. */
const DISLIKED = -0.3;

/** Orders items that have no event: by the towers, among those that are like the user's items. */
export function rankUntaken(slots: Int32Array, content: Scores, towers?: Scores): Pick<Scores, "top"> {
  const likeness = content.of(slots);
  if (!towers) return new SparseScores(slots, likeness);
  let best = 1e-6;
  for (let at = 0; at < slots.length; at++) best = Math.max(best, likeness[at]);
  const scores = towers.of(slots);
  for (let at = 0; at < slots.length; at++)
    scores[at] += UNLIKE.logits * Math.min(0, likeness[at] / best - UNLIKE.share);
  return new SparseScores(slots, scores);
}

/** The column `DUE_PLACE`, where the slots `due` take `share` of the places, in their order. */
export function duePlaces(slots: Int32Array, signals: Signals, due: Int32Array, share: number): Float32Array {
  const places = new Float32Array(slots.length).fill(Number.POSITIVE_INFINITY);
  const dislikes = signals.get(DISLIKES);
  const wanted = due.map((slot) => slots.indexOf(slot)).filter((place) => (dislikes?.[place] ?? 0) >= DISLIKED);
  for (const [at, place] of wanted.entries()) places[place] = Math.round((at + 1) / share) - 1;
  return places;
}
