/** One step of one weight. A cell is the weight and then its optimiser's state. */

export const OPTIMIZERS = ["ftrl", "adagrad", "adam", "amsgrad"] as const;

/** `keep` is the share of the gradient history that is left since the key was last seen. */
export type Step = (
  cells: Float32Array,
  at: number,
  gradient: number,
  keep: number,
  learningRate: number,
  l1: number,
  l2: number,
) => void;

export const BETA1 = 0.9;
export const BETA2 = 0.999;
export const EPSILON = 1e-8;
/** It is added to the root of the squared gradients, so that a first, small gradient does not make a whole step. */
export const SMOOTHING = 1;
/** By this step, Adam's corrections are 1. */
export const LAST_COUNTED = 16_384;

/** FTRL-Proximal (McMahan et al., 2013). The cell is w, z, √n. */
const ftrl: Step = (cells, at, gradient, keep, learningRate, l1, l2) => {
  const before = cells[at + 2];
  const root = Math.sqrt(keep * before * before + gradient * gradient);
  const z = cells[at + 1] + gradient - ((root - before) / learningRate) * cells[at];
  cells[at] =
    Math.abs(z) <= l1 ? 0 : (learningRate * ((z > 0 ? l1 : -l1) - z)) / (SMOOTHING + root + learningRate * l2);
  cells[at + 1] = z;
  cells[at + 2] = root;
};

/** AdaGrad (Duchi et al., 2011). The cell is w, n. */
const adagrad: Step = (cells, at, given, keep, learningRate, _, l2) => {
  const gradient = given + l2 * cells[at];
  const squares = keep * cells[at + 1] + gradient * gradient;
  cells[at] -= (learningRate * gradient) / (SMOOTHING + Math.sqrt(squares));
  cells[at + 1] = squares;
};

const powers = (beta: number): Float64Array =>
  Float64Array.from({ length: LAST_COUNTED + 1 }, (_, at) => 1 - beta ** at);
const FIRST = powers(BETA1);
const SECOND = powers(BETA2);

/** Adam (Kingma and Ba, 2015), whose cell is w, m, v, t; and AMSGrad (Reddi et al., 2018), which adds the largest v. */
const adamOf =
  (keepsLargest: boolean): Step =>
  (cells, at, given, keep, learningRate, _, l2) => {
    const gradient = given + l2 * cells[at];
    const mean = BETA1 * keep * cells[at + 1] + (1 - BETA1) * gradient;
    const squares = BETA2 * cells[at + 2] + (1 - BETA2) * gradient * gradient;
    const steps = Math.min(LAST_COUNTED, cells[at + 3] + 1);
    const scale = keepsLargest ? Math.max(keep * cells[at + 4], squares) : squares;
    cells[at] -= (learningRate * mean) / FIRST[steps] / (Math.sqrt(scale / SECOND[steps]) + EPSILON);
    cells[at + 1] = mean;
    cells[at + 2] = squares;
    cells[at + 3] = steps;
    if (keepsLargest) cells[at + 4] = scale;
  };

export const STEPS: Record<(typeof OPTIMIZERS)[number], { step: Step; cellWords: number }> = {
  ftrl: { step: ftrl, cellWords: 3 },
  adagrad: { step: adagrad, cellWords: 2 },
  adam: { step: adamOf(false), cellWords: 4 },
  amsgrad: { step: adamOf(true), cellWords: 5 },
};
