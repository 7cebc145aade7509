/** Delay-compensated SGD (Zheng et al., 2017): g' = g + λ·g²·(w_now − w_pulled), since g² stands for the curvature. */
import { pick } from "../../core/arrays.js";
import type { Gradients, SparseRows } from "./contract.js";

const LAMBDA = 0.5;

/** The correction never exceeds the gradient. */
function corrected(gradient: number, moved: number): number {
  const bound = Math.abs(gradient);
  return gradient + Math.max(-bound, Math.min(bound, LAMBDA * gradient * gradient * moved));
}

/** The part of a push that is for the keys at `places`, which ascend. `now` has their rows, which others may have stepped. */
export function compensated(
  pulled: SparseRows,
  gradients: Gradients,
  places: readonly number[],
  now: SparseRows,
): { pulled: SparseRows; gradients: Gradients } {
  const width = pulled.vectors.length / pulled.weights.length;
  const firstDense = pulled.weights.length - gradients.dense;
  const weights = now.weights.map((weight, at) =>
    corrected(gradients.weights[places[at]], weight - pulled.weights[places[at]]),
  );
  const vectors = new Float32Array(now.vectors.length);
  for (const [at, place] of places.entries())
    for (let from = place * width, to = at * width; to < (at + 1) * width; from++, to++)
      vectors[to] = corrected(gradients.vectors[from], now.vectors[to] - pulled.vectors[from]);
  return {
    pulled: { ...now, widths: now.widths.map((_, at) => pulled.widths[places[at]]) },
    gradients: {
      weights,
      vectors,
      shows: pick(gradients.shows, places),
      clicks: pick(gradients.clicks, places),
      samples: gradients.samples,
      dense: places.filter((place) => place >= firstDense).length,
    },
  };
}
