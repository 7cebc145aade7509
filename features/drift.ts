/** How far a column has moved since training. */
import { sum } from "../core/arrays.js";
import type { Profile } from "./profile.js";

export interface Drift {
  /** `unsure` means that there are too few rows to tell a change from chance. */
  verdict: "steady" | "moderate" | "large" | "unsure";
  /** The population stability index. There is none with the verdict `unsure`. */
  psi?: number;
}

/** The customary bounds for the index. */
const [MODERATE, LARGE] = [0.1, 0.25];
const LEAST_ROWS = 100;
/** The normal distribution's 99.9th percentile. */
const Z = 3.09;

/** The chi-squared distribution's 99.9th percentile, after Wilson and Hilferty (1931). */
const chiSquaredBound = (freedom: number): number =>
  freedom * (1 - 2 / (9 * freedom) + Z * Math.sqrt(2 / (9 * freedom))) ** 3;

/**
 * PSI = Σ (q − p)·ln(q / p) over the training bins and the missing values. With no real change it is about
 * χ²·(1/n + 1/m), and a figure within that is not flagged, unless each profile `isWhole`, and no sample.
 */
export function driftOf(trained: Profile, now: Profile, isWhole = false): Drift {
  const fewest = Math.min(trained.rows, now.rows);
  if (fewest < (isWhole ? 1 : LEAST_ROWS)) return { verdict: "unsure" };
  const [before, after] = [trained, now].map(({ counts, missing, rows }) =>
    [...counts, missing].map((count) => count / rows),
  );
  const used = before.flatMap((share, bin) => (share + after[bin] > 0 ? [[share, after[bin]]] : []));
  // An empty bin would make the index infinite, so a share counts as at least half a row of the smaller profile.
  const floored = used.map((shares) => shares.map((share) => Math.max(share, 0.5 / fewest)));
  const psi = sum(floored.map(([p, q]) => (q - p) * Math.log(q / p)));
  if (psi < MODERATE) return { verdict: "steady", psi };
  if (!isWhole && psi < chiSquaredBound(used.length - 1) * (1 / trained.rows + 1 / now.rows))
    return { verdict: "unsure" };
  return { verdict: psi < LARGE ? "moderate" : "large", psi };
}
