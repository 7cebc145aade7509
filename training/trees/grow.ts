import type { Team } from "../distributed/team.js";
import { type BinnedColumn, MISSING_BIN } from "./bins.js";
import type { TreeNode } from "./forest.js";
import { COLUMN_CELLS, type Derivatives, type Histograms } from "./histogram.js";

export interface GrowOptions {
  depth: number;
  /** Scales every leaf. */
  learningRate: number;
  /** Added to a leaf's curvature, which shrinks leaves that rest on little. */
  penalty: number;
  /** The least curvature on each side of a split. */
  minChildWeight: number;
}

interface Cut {
  column: number;
  /** Bins in the order in which they join the left side, and how many of them do. */
  order: readonly number[];
  taken: number;
  missingLeft: boolean;
  /** The left side's gradient and curvature. */
  left: [number, number];
}

const ASCENDING = Array.from({ length: MISSING_BIN }, (_, bin) => bin);

function bestCut(
  columns: readonly BinnedColumn[],
  histogram: Float64Array,
  gradient: number,
  curvature: number,
  { penalty, minChildWeight }: GrowOptions,
): Cut | undefined {
  const whole = (gradient * gradient) / (curvature + penalty);
  let best: Cut | undefined;
  let bestGain = 1e-6;
  for (const [column, { isCategory, edges }] of columns.entries()) {
    const cells = histogram.subarray(column * COLUMN_CELLS, (column + 1) * COLUMN_CELLS);
    const hasMissing = cells[2 * MISSING_BIN + 1] > 1e-9;
    // The best division of categories is a cut in their order by leaf value (Fisher, 1958), taken from either end.
    const leaf = (bin: number): number => cells[2 * bin] / (cells[2 * bin + 1] + penalty);
    const sorted = isCategory
      ? ASCENDING.slice(0, edges.length)
          .filter((bin) => cells[2 * bin + 1] >= minChildWeight)
          .sort((a, b) => leaf(a) - leaf(b))
      : [];
    for (const order of isCategory ? [sorted, sorted.toReversed()] : [ASCENDING]) {
      const length = isCategory ? order.length : edges.length + Number(hasMissing);
      for (const missingLeft of hasMissing ? [false, true] : [false]) {
        let [g, h] = missingLeft ? [cells[2 * MISSING_BIN], cells[2 * MISSING_BIN + 1]] : [0, 0];
        for (let at = 0; at < length; at++) {
          g += cells[2 * order[at]];
          h += cells[2 * order[at] + 1];
          if (h < minChildWeight || curvature - h < minChildWeight) continue;
          // The set names the smaller side, so that a category which is rare or new goes with the majority.
          if (isCategory && 2 * h > curvature * (1 + 1e-6)) break;
          const gain = (g * g) / (h + penalty) + (gradient - g) ** 2 / (curvature - h + penalty) - whole;
          if (gain <= bestGain) continue;
          bestGain = gain;
          // With no missing value to learn from, one goes with the majority.
          best = {
            column,
            order,
            taken: at + 1,
            missingLeft: hasMissing ? missingLeft : 2 * h > curvature,
            left: [g, h],
          };
        }
      }
    }
  }
  return best;
}

/** Moves the rows that go left to the front, in order, and returns their number. It has no branch to mispredict. */
function partition(rows: Int32Array, bins: Uint8Array, goesLeft: Uint8Array, spare: Int32Array): number {
  let lefts = 0;
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at];
    rows[lefts] = row;
    spare[at - lefts] = row;
    lefts += goesLeft[bins[row]];
  }
  rows.set(spare.subarray(0, rows.length - lefts), lefts);
  return lefts;
}

function sumOver(rows: Int32Array, values: Float32Array): number {
  let total = 0;
  for (let at = 0; at < rows.length; at++) total += values[rows[at]];
  return total;
}

/** Grows one tree on `rows` by Newton steps, and adds its leaves to their scores. Each worker has some of the rows, and all grow the same tree. */
export function growTree(
  histograms: Histograms,
  rows: Int32Array,
  derivatives: Derivatives,
  scores: Float64Array,
  options: GrowOptions,
  team: Team,
): TreeNode[] {
  const histogramOf = (some: Int32Array): Float64Array => team.total("a histogram", histograms.of(some, derivatives));
  const { columns } = histograms;
  const tree: TreeNode[] = [{ value: 0 }];
  const spare = new Int32Array(rows.length);
  const grow = (
    node: number,
    nodeRows: Int32Array,
    depth: number,
    [gradient, curvature]: number[],
    histogram?: Float64Array,
  ): void => {
    const cut = histogram && bestCut(columns, histogram, gradient, curvature, options);
    if (!cut || !histogram) {
      const value = (-options.learningRate * gradient) / (curvature + options.penalty);
      for (let at = 0; at < nodeRows.length; at++) scores[nodeRows[at]] += value;
      tree[node] = { value };
      return;
    }
    const { bins, isCategory, edges } = columns[cut.column];
    const leftBins = cut.order.slice(0, cut.taken);
    const goesLeft = new Uint8Array(256);
    for (const bin of leftBins) goesLeft[bin] = 1;
    goesLeft[MISSING_BIN] = Number(cut.missingLeft);
    const lefts = partition(nodeRows, bins, goesLeft, spare);
    const left = tree.push({ value: 0 }, { value: 0 }) - 2;
    const test = isCategory
      ? { categories: leftBins.map((bin) => edges[bin]) }
      : { threshold: edges[cut.taken - 1] ?? Number.MAX_VALUE };
    tree[node] = { column: cut.column, ...test, missingLeft: cut.missingLeft, left };

    // Only the smaller side is counted; the other is what remains of its parent.
    const sides = [nodeRows.subarray(0, lefts), nodeRows.subarray(lefts)];
    const goesOn = depth + 1 < options.depth;
    const smaller = goesOn && team.total("a split", Float64Array.of(2 * lefts - nodeRows.length))[0] > 0 ? 1 : 0;
    const counted = goesOn ? histogramOf(sides[smaller]) : undefined;
    if (counted) for (let cell = 0; cell < counted.length; cell++) histogram[cell] -= counted[cell];
    const sums = [cut.left, [gradient - cut.left[0], curvature - cut.left[1]]];
    for (const side of [0, 1])
      grow(left + side, sides[side], depth + 1, sums[side], side === smaller ? counted : counted && histogram);
  };
  const sums = Float64Array.of(sumOver(rows, derivatives.gradients), sumOver(rows, derivatives.curvatures));
  grow(0, rows.slice(), 0, [...team.total("the gradients", sums)], histogramOf(rows));
  return tree;
}
