import { badInput } from "../core/errors.js";

/** Ends training at a loss, gradient or weight that is NaN or infinite. */
export function mustBeFinite(values: ArrayLike<number>): void {
  let total = 0;
  for (let at = 0; at < values.length; at++) total += values[at];
  if (Number.isFinite(total)) return;
  throw badInput(
    "Training diverged.",
    "Scale any raw numbers, lower `rate` if the job has one, and check any model of your own.",
  );
}
