/** Item-to-item tables: users who have this also have that, or went on to it. */
import { z } from "zod";
import { range } from "../../../core/arrays.js";
import { float32Shape, int32Shape } from "../../../core/shapes.js";

export type PairKind = "cooccurrence" | "transitions";

/** For each item's row: its nearest rows, and how near. */
export const pairTableShape = z.object({
  offsets: int32Shape,
  rows: int32Shape,
  values: float32Shape,
  /** The same pairs, counted another way. */
  second: float32Shape.optional(),
});
export type PairTable = z.output<typeof pairTableShape>;

/** Added to an item's number of users, so that one shared user does not make two rare items twins. */
const SHRINKAGE = 2;
/** Events further apart than this in a user's history are no transition. */
export const MAX_STEPS = 8;

/** What a pair's count is multiplied by, for the number of users of the item that it leads from, and of the one that it leads to. */
export interface PairScale {
  from(users: number): number;
  to(users: number): number;
}

const shrunk = (users: number): number => 1 / Math.sqrt(users + SHRINKAGE);
export const cooccurrenceScale: PairScale = { from: shrunk, to: shrunk };
export const transitionScale: PairScale = {
  from: (users) => (users + 1) ** -0.5,
  to: (users) => 1 / Math.sqrt(Math.sqrt(users + 1)),
};

/** For an item that came `steps` events later, or earlier if that is negative. */
export const transitionWeight = (steps: number): number => (steps > 0 ? 1 / steps : -0.5 / steps);
/** The same as a table, from `MAX_STEPS` events earlier to as many later. */
export const STEP_WEIGHTS = Float64Array.from(range(-MAX_STEPS, MAX_STEPS + 1), transitionWeight);
