/** What the trees start from: all that explains a label without telling one item from another, and recall's own score. */
import { range, sum } from "../../core/arrays.js";
import { keyOf, uniformAt } from "../../core/random.js";
import { sigmoid, softplus } from "../../training/metrics.js";
import { type Measurement, minimize } from "../../training/minimize.js";
import type { Sample } from "./samples.js";

export interface Baseline {
  /** A request's items start from slope × recall's log odds + shift. */
  slope: number;
  shift: number;
  /** The chance that each position is looked at, beside the first's. The last also stands for those after it. */
  propensities: number[];
  /** The places in a sample's list that are learned from, and the margin that each starts from. */
  startOf(sample: Sample): { places: Int32Array; offsets: Float32Array };
}

/** About this many of a list's misses are learned from. */
const MISSES = 16;

/** The shift at which these log odds expect so many hits. */
function shiftFor(logOdds: Float32Array, hits: number): number {
  let low = -30;
  let high = 30;
  while (high - low > 1e-3) {
    const middle = (low + high) / 2;
    if (logOdds.reduce((total, each) => total + sigmoid(each + middle), 0) < hits) low = middle;
    else high = middle;
  }
  return low;
}

/**
 * Each list starts by expecting the hits that it has, so that only the order within it is left to learn. A miss is kept
 * with a chance that follows recall's score, and the offset undoes that, as in case-control sampling.
 */
export const LISTWISE: Baseline = {
  slope: 1,
  shift: 0,
  propensities: [],
  startOf({ question, list: { logOdds, items }, labels }) {
    const total = sum(logOdds.map(sigmoid));
    const chances = logOdds.map((each) => Math.min(1, (MISSES * sigmoid(each)) / total));
    const key = keyOf(question.user, String(question.time));
    const places = range(0, items.length).filter((at) => labels[at] || uniformAt(key, items[at]) < chances[at]);
    const corrected = Float32Array.from(places, (at) => logOdds[at] - Math.log(chances[at]));
    const shift = shiftFor(corrected, sum(labels));
    return { places, offsets: corrected.map((each) => each + shift) };
  },
};

const POSITIONS = 30;
/** The precisions of the priors: of the slope around 1, of a position beside the one before, and of an item's own effect. */
const PRECISION = { slope: 4, position: 8, item: 1 };
const EVALUATIONS = 200;

/**
 * logit P(taken) = slope × recall's log odds + position + item. Good items are shown early, so a position's effect is
 * read from the same items at other positions. The items' effects are then dropped, for the trees to explain.
 */
export function fitPositions(samples: readonly Sample[]): Baseline {
  const placeOf = (position = -1): number => Math.min(POSITIONS - 1, Math.max(0, position));
  const items = new Map<number, number>();
  const rows = samples.flatMap(({ list, labels, positions }) =>
    Array.from(list.items, (item, at) => {
      if (!items.has(item)) items.set(item, items.size);
      return {
        x: list.logOdds[at],
        label: labels[at],
        place: placeOf(positions?.[at]),
        item: items.get(item) as number,
      };
    }),
  );
  const count = 1 + rows.reduce((most, { place }) => Math.max(most, place), 0);
  const centre = rows.reduce((total, { x }) => total + x, 0) / rows.length;
  // A point has the slope, each position's log odds, and each item's.
  const firstItem = 1 + count;
  const measure = (point: Float64Array): Measurement => {
    const gradient = new Float64Array(point.length);
    let value = 0;
    const pull = (at: number, gap: number, precision: number): void => {
      value += (precision * gap * gap) / 2;
      gradient[at] += precision * gap;
    };
    for (const { x, label, place, item } of rows) {
      const logit = point[0] * (x - centre) + point[1 + place] + point[firstItem + item];
      const error = sigmoid(logit) - label;
      value += softplus(logit) - label * logit;
      gradient[0] += error * (x - centre);
      gradient[1 + place] += error;
      gradient[firstItem + item] += error;
    }
    pull(0, point[0] - 1, PRECISION.slope);
    for (let at = 2; at < firstItem; at++) {
      pull(at, point[at] - point[at - 1], PRECISION.position);
      gradient[at - 1] -= PRECISION.position * (point[at] - point[at - 1]);
    }
    for (let at = firstItem; at < point.length; at++) pull(at, point[at], PRECISION.item);
    return { value, gradient };
  };
  const search = minimize(new Float64Array(firstItem + items.size), EVALUATIONS, 1e-4);
  let step = search.next();
  while (!step.done) step = search.next(measure(step.value));
  const slope = Math.max(0, step.value[0]);
  const effects = step.value.slice(1, firstItem);
  return {
    slope,
    shift: effects[0] - slope * centre,
    propensities: count > 1 ? Array.from(effects, (effect) => sigmoid(effect) / sigmoid(effects[0])) : [],
    startOf: ({ list, positions }) => ({
      places: range(0, list.items.length),
      offsets: list.logOdds.map(
        (x, at) => slope * (x - centre) + effects[Math.min(count - 1, placeOf(positions?.[at]))],
      ),
    }),
  };
}
