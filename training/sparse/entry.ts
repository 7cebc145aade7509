/**
 * A key's entry, in 32-bit words, as memory, checkpoints and Redis hold it:
 *
 *     SEEN     i32   the tick of its last sample
 *     FLAGS    i32   USED, CHANGED, EXPORTED, and from bit 3 the number of samples whose gradient is held
 *     SHOWS    f32   as they were at SEEN
 *     CLICKS   f32
 *     HELD     f32   the gradient that its weight has not stepped on yet
 *     CELL     f32…  its weight, then the optimiser's state
 *
 * An embedding is a cell for each number, and gains them a segment at a time. It holds what was learned: a model adds the
 * random start that the key implies.
 */
import type { SparsePlan } from "./contract.js";

export const SEEN = 0;
export const FLAGS = 1;
export const SHOWS = 2;
export const CLICKS = 3;
export const HELD = 4;
export const CELL = 5;
export const USED = 1;
export const CHANGED = 2;
export const EXPORTED = 4;
export const HELD_SHIFT = 3;

/** Samples in a tick. */
export const TICK = 256;
export const tickOf = (clock: number): number => Math.floor(clock / TICK);
/** From this count, a key's weight steps in every batch. */
export const FREQUENT = 16;
/** A network's layers step at this share of the rate. */
export const DENSE_RATE = 0.2;
/** When memory is short, keys go in the order of their shows, with a click as this many more. */
export const CLICK_WORTH = 4;
/** A key that has no weight and no embedding is worthless once its count has fallen below this. */
export const FORGOTTEN = 0.1;

export const segmentWidth = ({ width }: Pick<SparsePlan, "width">): number => width / (width % 4 === 0 ? 4 : 2);

/** The logarithm of the share of a count that a tick takes away. */
export const decayRate = ({ halfLife }: Pick<SparsePlan, "halfLife">): number => (Math.LN2 * TICK) / halfLife;

/** e^−x. Most keys were seen a moment ago, and for them a series is exact to a float's precision. */
export const decay = (x: number): number =>
  x < 0.1 ? 1 - x * (1 - x * (0.5 - x * (1 / 6 - x * (1 / 24)))) : Math.exp(-x);
