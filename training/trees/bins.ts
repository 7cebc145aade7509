import type { Matrix } from "../../tensor/matrix.js";

export const MISSING_BIN = 255;

/** One column, with each row's value replaced by a byte. */
export interface BinnedColumn {
  bins: Uint8Array;
  isCategory: boolean;
  /** For numbers, the top of each bin but the last. For categories, each bin's category; the rest share one more bin. */
  edges: number[];
}

function numberEdges(sorted: Float32Array): number[] {
  const gaps: number[] = [];
  for (let at = 1; at < sorted.length; at++) if (sorted[at] !== sorted[at - 1]) gaps.push(at);
  const spacing = gaps.length < MISSING_BIN ? 0 : sorted.length / (MISSING_BIN - 1);
  const edges: number[] = [];
  for (const at of gaps) {
    if (at < (edges.length + 1) * spacing) continue;
    const middle = sorted[at - 1] / 2 + sorted[at] / 2;
    edges.push(middle < sorted[at] ? middle : sorted[at - 1]);
  }
  return edges;
}

function commonest(present: Float32Array): number[] {
  const counts = new Map<number, number>();
  for (const value of present) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts]
    .sort((a, b) => b[1] - a[1] || a[0] - b[0])
    .slice(0, MISSING_BIN - 1)
    .map(([value]) => value);
}

/** Cuts each column of numbers into bins of about equal counts. `categories` lists the columns that hold codes. */
export function binColumns(inputs: Matrix, categories: readonly number[] = []): BinnedColumn[] {
  return Array.from({ length: inputs.columns }, (_, column) => {
    const values = inputs.column(column);
    const present = values.filter((value) => !Number.isNaN(value));
    const isCategory = categories.includes(column);
    const edges = isCategory ? commonest(present) : numberEdges(present.sort());
    const places = new Map(isCategory ? edges.map((category, bin) => [category, bin]) : []);
    const bins = new Uint8Array(values.length);
    for (let row = 0; row < values.length; row++) {
      const value = values[row];
      let low = 0;
      for (let high = isCategory ? 0 : edges.length; low < high; ) {
        const middle = (low + high) >> 1;
        if (edges[middle] < value) low = middle + 1;
        else high = middle;
      }
      bins[row] = Number.isNaN(value) ? MISSING_BIN : isCategory ? (places.get(value) ?? edges.length) : low;
    }
    return { bins, isCategory, edges };
  });
}
