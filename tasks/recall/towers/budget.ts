/** How long the towers train by default. */
import type { Schedule } from "../../../training/early-stopping.js";

/** A round is a pass over the events, up to `usual` steps. Past that it grows with the root of the log's length, up to a bound. */
const STEPS = { least: 30, usual: { ordered: 200, unordered: 60 }, most: 2000 };
/** Workers divide a round only while each has this many steps of it. */
export const WORKER_STEPS = { least: 500 };
const ROUNDS = { usual: 6, memorizing: 4 };

export interface Budget {
  /** In a round. */
  steps: number;
  /** The most workers that may divide them. */
  workers: number;
  schedule: Schedule;
  /**
   * Whether a few rounds are hundreds of steps, and see each ordered event more than once. Further steps would learn the
   * events by heart, so the final towers start anew in the place of catching up.
   */
  memorizes: boolean;
}

export function budgetOf({ stepsPerEpoch, isOrdered }: { stepsPerEpoch: number; isOrdered: boolean }): Budget {
  const slowed = Math.round(Math.sqrt(stepsPerEpoch * STEPS.usual[isOrdered ? "ordered" : "unordered"]));
  const steps = Math.max(STEPS.least, Math.min(STEPS.most, stepsPerEpoch, slowed));
  const memorizes = isOrdered && steps >= 2 * STEPS.least && stepsPerEpoch < 2 * steps;
  const maxEpochs = ROUNDS[memorizes ? "memorizing" : "usual"];
  const workers = Math.max(1, Math.floor(steps / WORKER_STEPS.least));
  return { steps, workers, schedule: { minEpochs: 2, maxEpochs, patience: 3 }, memorizes };
}
