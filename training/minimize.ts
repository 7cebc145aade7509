import { dot } from "../core/arrays.js";

/** A function's value and gradient at a point. */
export interface Measurement {
  value: number;
  gradient: Float64Array;
}

const HISTORY = 8;

/** a + scale · b, into `out`. */
function addScaled(a: Float64Array, scale: number, b: Float64Array, out = new Float64Array(a.length)): Float64Array {
  for (let at = 0; at < a.length; at++) out[at] = a[at] + scale * b[at];
  return out;
}

/**
 * L-BFGS (Liu and Nocedal, 1989) with backtracking, for a smooth convex function. It yields each point that it wants
 * measured, so that a caller can measure the points of many searches in one matrix product. It returns the best point.
 */
export function* minimize(
  start: Float64Array,
  evaluations: number,
  tolerance: number,
): Generator<Float64Array, Float64Array, Measurement> {
  let point = start;
  let current = yield point;
  const history: { moved: Float64Array; turned: Float64Array; curvature: number }[] = [];
  for (let left = evaluations - 1; left > 0; ) {
    const direction = current.gradient.slice();
    const shares = history.toReversed().map(({ moved, turned, curvature }) => {
      const share = dot(moved, direction) / curvature;
      addScaled(direction, -share, turned, direction);
      return share;
    });
    const last = history.at(-1);
    if (last) addScaled(direction, last.curvature / dot(last.turned, last.turned) - 1, direction, direction);
    for (const { moved, turned, curvature } of history)
      addScaled(direction, (shares.pop() ?? 0) - dot(turned, direction) / curvature, moved, direction);

    const expected = dot(current.gradient, direction);
    if (!(expected > tolerance)) break;
    for (let step = 1; left > 0; step /= 4) {
      const trial = addScaled(point, -step, direction);
      const measured = yield trial;
      left--;
      if (!(measured.value <= current.value - 1e-4 * step * expected)) continue;
      const moved = addScaled(trial, -1, point);
      const turned = addScaled(measured.gradient, -1, current.gradient);
      const curvature = dot(moved, turned);
      if (curvature > 0 && history.push({ moved, turned, curvature }) > HISTORY) history.shift();
      [point, current] = [trial, measured];
      break;
    }
  }
  return point;
}
