/** A round of spectral.ts multiplies by a polynomial in S of degree 4, one root at each step. This chooses the roots. */

/** The largest first. */
type Roots = readonly number[];

/** S²·(S + ½)² favours the eigenvalues near 1 over those near -1, and gives nodes with the same neighbours the same row. */
export const SMOOTH: Roots = [0, 0, -0.5, -0.5];

/** Chebyshev's polynomial on [-1, `cut`], which of all that stay as small there grows the fastest above it. */
export function sharpRoots(cut: number): Roots {
  return [1, 3, 5, 7].map((odd) => (cut - 1) / 2 + ((cut + 1) / 2) * Math.cos((odd * Math.PI) / 8));
}

/** The eigenvalue, from the largest root up to 1, whose eigenvector a round with these roots stretches by `gain`. */
export function eigenvalueOf(roots: Roots, gain: number): number {
  let low = Math.max(0, roots[0]);
  let high = 1;
  while (high - low > 1e-3) {
    const middle = (low + high) / 2;
    if (roots.reduce((product, root) => product * (middle - root), 1) < gain) low = middle;
    else high = middle;
  }
  return low;
}
