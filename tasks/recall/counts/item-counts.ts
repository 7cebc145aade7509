/** What is counted of each item in training. */
import { z } from "zod";
import { countBelow, sum } from "../../../core/arrays.js";
import { largeArray, release } from "../../../core/large-arrays.js";
import { float32Shape, int32Shape } from "../../../core/shapes.js";
import { Matrix } from "../../../tensor/matrix.js";
import { SOLO, type Team } from "../../../training/distributed/team.js";
import { type Interactions, sampleTimes } from "../events.js";

/**
 * Users by item, each counting for half as much once `halfLife` more events have come. Age goes by events rather than by
 * the clock, so it means the same in a log of hours or of years, and across a gap in it.
 */
const decayedShape = z.object({ counts: float32Shape, halfLife: z.number().optional() });
export type Decayed = z.output<typeof decayedShape>;

export const itemCountsShape = z.object({
  /** Each item's number of users. One of a lighter behaviour counts for its level. */
  degrees: float32Shape,
  popularity: decayedShape,
  trending: decayedShape,
  /** The share of events that came after each item's first. */
  ages: float32Shape,
  /** The mean log of its users' numbers of items. */
  breadth: float32Shape,
  /** For each behaviour, the edges that the store had for each item. */
  stored: z.array(int32Shape),
  /** Events from this time on are not counted here. */
  horizon: z.number(),
  /** In milliseconds: the median time between a user's events, and that which trending's half-life took. */
  usualGap: z.number(),
  trendSpan: z.number(),
});
export type ItemCounts = z.output<typeof itemCountsShape>;

/** As shares of the events. */
const HALF_LIVES = { popularity: 1 / 8, trending: 1 / 32 };
const TRENDING_EVENTS = { least: 100, most: 1_000_000 };
const GAP_SAMPLE = 100_000;
const HOUR = 3_600_000;

function usualGapOf({ offsets, times }: Interactions): number {
  const gaps: number[] = [];
  const stride = Math.ceil(offsets.length / GAP_SAMPLE);
  for (let user = 0; times && user + 1 < offsets.length; user += stride)
    for (let at = offsets[user] + 1; at < Math.min(offsets[user + 1], offsets[user] + 5); at++)
      if (times[at - 1] > times[at]) gaps.push(times[at - 1] - times[at]);
  return Float64Array.from(gaps).sort()[gaps.length >> 1] ?? HOUR;
}

/** The number of some ascending times that are below a given one. A grid over them leaves only a few to search. */
function rankerOf(sorted: Float64Array): (time: number) => number {
  const [least = 0] = sorted;
  const scale = sorted.length / (sorted[sorted.length - 1] - least) || 0;
  const cellOf = (time: number): number => Math.max(0, Math.min(sorted.length, Math.floor((time - least) * scale)));
  const starts = new Int32Array(sorted.length + 2);
  for (const time of sorted) starts[cellOf(time) + 1]++;
  for (let cell = 1; cell < starts.length; cell++) starts[cell] += starts[cell - 1];
  let rank = 0;
  return (time) => {
    // The events of one visit mostly share theirs.
    if (rank > 0 && rank < sorted.length && sorted[rank - 1] < time && time <= sorted[rank]) return rank;
    const cell = cellOf(time);
    rank = starts[cell] + countBelow(sorted, time, starts[cell], starts[cell + 1]);
    return rank;
  };
}

/** An item's figures lie side by side, so that an event touches one place in memory. The last is a maximum, and the rest are sums. */
const [DEGREE, POPULAR, TRENDING, BREADTH, AGE, FIGURES] = [0, 1, 2, 3, 4, 5];

/** Counts a log, a part at a time. All events are distinct. */
export class ItemCounter {
  private readonly sorted: Float64Array;
  private readonly isOrdered: boolean;
  private readonly total: number;
  private readonly halfLife: number;
  private readonly usualGap: number;
  private readonly rankOf: (time: number) => number;
  /** For each rank of a time: its age, and what is left of it for popularity and for trending. */
  private readonly fading: Float64Array;
  private readonly totals: Float32Array;
  /** Those of one part. In a running total of 32 bits, the events of a best seller would soon be too small to count. */
  private readonly partial: Float32Array;

  /** Ages are measured against a sample of the events. */
  constructor(sample: Interactions, itemCount: number) {
    const sorted = sampleTimes(sample);
    const isOrdered = sorted[0] < sorted[sorted.length - 1];
    const total = sum(sample.levels) / (sample.share ?? 1);
    const halfLife = Math.min(TRENDING_EVENTS.most, Math.max(TRENDING_EVENTS.least, HALF_LIVES.trending * total));
    this.sorted = sorted;
    this.isOrdered = isOrdered;
    this.total = total;
    this.halfLife = halfLife;
    this.usualGap = usualGapOf(sample);
    this.rankOf = isOrdered ? rankerOf(sorted) : () => 0;
    this.fading = new Float64Array(3 * (sorted.length + 1));
    // With no order, the events are spread evenly over the past.
    this.fading.set([0, 1, Math.min(1, halfLife / Math.LN2 / total)]);
    for (let rank = 0; isOrdered && rank <= sorted.length; rank++) {
      const age = 1 - rank / sorted.length;
      this.fading.set([age, 2 ** (-age / HALF_LIVES.popularity), 2 ** ((-age * total) / halfLife)], 3 * rank);
    }
    this.totals = largeArray(Float32Array, FIGURES * itemCount);
    this.partial = largeArray(Float32Array, FIGURES * itemCount);
  }

  add({ offsets, items, levels, times }: Interactions): void {
    const { partial, fading, rankOf } = this;
    for (let user = 0; user + 1 < offsets.length; user++) {
      const size = Math.log(offsets[user + 1] - offsets[user]);
      for (let at = offsets[user]; at < offsets[user + 1]; at++) {
        const cell = FIGURES * items[at];
        const level = levels[at];
        const faded = times ? 3 * rankOf(times[at] + 1) : 0;
        partial[cell + DEGREE] += level;
        partial[cell + POPULAR] += level * fading[faded + 1];
        partial[cell + TRENDING] += level * fading[faded + 2];
        partial[cell + BREADTH] += level * size;
        partial[cell + AGE] = Math.max(partial[cell + AGE], fading[faded]);
      }
    }
    merge(partial, this.totals);
    partial.fill(0);
  }

  /** Joins the workers' counts. */
  finish(stored: Int32Array[], horizon: number, team: Team = SOLO): ItemCounts {
    const { sorted, isOrdered, total, halfLife, partial: all } = this;
    for (const totals of team.gather("items' counts", this.totals)) merge(totals, all);
    const table = new Matrix(all.length / FIGURES, FIGURES, all);
    const degrees = table.column(DEGREE);
    const start = sorted[Math.max(0, Math.floor(sorted.length * (1 - halfLife / total)))] ?? horizon;
    const counts = {
      degrees,
      popularity: { counts: table.column(POPULAR), halfLife: isOrdered ? HALF_LIVES.popularity * total : undefined },
      trending: { counts: table.column(TRENDING), halfLife },
      ages: table.column(AGE),
      breadth: table.column(BREADTH).map((each, item) => each / degrees[item]),
      stored,
      horizon,
      usualGap: this.usualGap,
      trendSpan: Math.max(HOUR, horizon - start),
    };
    release(this.totals, all);
    return counts;
  }
}

function merge(figures: Float32Array, into: Float32Array): void {
  for (let cell = 0; cell < figures.length; cell += FIGURES) {
    for (let at = cell; at < cell + AGE; at++) into[at] += figures[at];
    into[cell + AGE] = Math.max(into[cell + AGE], figures[cell + AGE]);
  }
}
