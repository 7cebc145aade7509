/** Extractors that read numbers. */
import { z } from "zod";
import { countBelow, deviation, mean } from "../../core/arrays.js";
import { badInput, quoted } from "../../core/errors.js";
import { encodeNumber, fitNumber, type NumberEncoding } from "../number-encoder.js";
import { asList, asNumber, type BuiltFeature, type Entries, extractor, type RawValue } from "./extractor.js";

const mapping = (map: (value: number) => number): BuiltFeature => ({
  kind: "number",
  size: 1,
  extract: ([value]) => (value === null ? null : map(asNumber(value))),
});

const sortedOf = (values: NonNullable<RawValue>[]): Float64Array => new Float64Array(values.map(asNumber)).sort();

export const raw = extractor({ options: {}, reads: "number", build: () => mapping((value) => value) });

/** sign(x) · log(1 + |x|) */
export const log = extractor({
  options: {},
  reads: "number",
  build: () => mapping((value) => Math.sign(value) * Math.log1p(Math.abs(value))),
});

export const fill = extractor({
  options: { with: z.enum(["median", "mean"]).default("median") },
  reads: "number",
  fit(values, options) {
    const sorted = sortedOf(values);
    return sorted.length === 0 ? 0 : options.with === "mean" ? mean(sorted) : sorted[sorted.length >> 1];
  },
  build: (_, usual) => ({ kind: "number", size: 1, extract: ([value]) => (value === null ? usual : asNumber(value)) }),
});

export const scale = extractor({
  options: { method: z.enum(["rank", "standard", "minmax"]).default("rank") },
  reads: "number",
  fit(values, { method }): NumberEncoding | [centre: number, spread: number] {
    const sorted = sortedOf(values);
    if (method === "rank" || sorted.length === 0) return fitNumber(sorted);
    if (method === "minmax") return [sorted[0], sorted[sorted.length - 1] - sorted[0] || 1];
    return [mean(sorted), deviation(sorted) || 1];
  },
  build: (_, state) =>
    Array.isArray(state)
      ? mapping((value) => (value - state[0]) / state[1])
      : { ...mapping((value) => encodeNumber(state, value)), encoding: state },
});

/** Bins get the ids from 1, and each holds its upper edge. A missing value is 0. */
export const bins = extractor({
  options: {
    method: z.enum(["frequency", "width"]).default("frequency"),
    bins: z.int().min(2).max(10_000).default(16),
  },
  reads: "number",
  fit(values, { method, bins: count }) {
    const sorted = sortedOf(values);
    if (sorted.length === 0) return [];
    const least = sorted[0];
    const most = sorted[sorted.length - 1];
    if (method === "width")
      return Array.from({ length: count - 1 }, (_, at) => least + ((most - least) * (at + 1)) / count);
    // Each bin takes its share of what is left, so a value that most rows have does not use up the bins.
    const edges: number[] = [];
    for (let start = 0; edges.length < count - 1; ) {
      const edge = sorted[start + Math.ceil((sorted.length - start) / (count - edges.length)) - 1];
      if (edge === most) break;
      edges.push(edge);
      while (sorted[start] <= edge) start++;
    }
    const below = sorted[countBelow(sorted, most) - 1];
    return below === undefined || edges.length === count - 1 || edges.at(-1) === below ? edges : [...edges, below];
  },
  build: (_, edges) => ({
    kind: "id",
    size: edges.length + 2,
    extract: ([value]) => (value === null ? 0 : 1 + countBelow(edges, asNumber(value))),
  }),
});

/** The whole numbers from 0 get the ids from 2. A missing value is 0, and one out of range is 1. */
export const onehot = extractor({
  options: { size: z.int().min(1).max(1_000_000).optional() },
  reads: "number",
  fit: (values, { size }) => size ?? Math.min(1_000_000, Math.max(1, Math.floor(sortedOf(values).at(-1) ?? 0) + 1)),
  build: (_, size) => ({
    kind: "id",
    size: size + 2,
    extract([value]) {
      const number = value === null ? undefined : asNumber(value);
      if (number === undefined) return 0;
      return Number.isInteger(number) && number >= 0 && number < size ? number + 2 : 1;
    },
  }),
});

/** The hour, or the day of the week from Sunday, in UTC, as an id from 1. A missing value is 0. */
export const clock = extractor({
  options: { part: z.enum(["hour", "weekday"]).default("hour") },
  reads: "time",
  build: ({ part }) => ({
    kind: "id",
    size: part === "hour" ? 25 : 8,
    extract: ([time]) =>
      time === null ? 0 : 1 + new Date(asNumber(time))[part === "hour" ? "getUTCHours" : "getUTCDay"](),
  }),
});

const MAX_SPARSE_INDEX = 2 ** 24;

function pairOf(token: string | number): [index: number, value: number] {
  const [, index, value] = /^(\d+):(.+)$/.exec(String(token)) ?? [];
  if (Number(index) <= MAX_SPARSE_INDEX) return [Number(index), asNumber(value)];
  throw badInput(
    `${quoted(String(token))} is not INDEX:VALUE.`,
    `Write it like 3:0.5, with an index up to ${MAX_SPARSE_INDEX}.`,
  );
}

/** libsvm's pairs. Each index's values are divided by their largest, and one that training never met is dropped. */
export const sparse = extractor({
  options: {},
  reads: "tokens",
  fit(values) {
    const largest = new Map<number, number>();
    for (const value of values)
      for (const [index, amount] of asList(value).map(pairOf))
        largest.set(index, Math.max(largest.get(index) ?? 0, Math.abs(amount)));
    const indexes = Int32Array.from(largest.keys()).sort();
    return { indexes, scales: Float32Array.from(indexes, (index) => largest.get(index) || 1) };
  },
  build: (_, { indexes, scales }) => ({
    kind: "bag",
    size: Math.max(1, indexes.length),
    extract([value]) {
      const entries: Entries = { ids: [], values: [] };
      for (const [index, amount] of asList(value).map(pairOf)) {
        const id = countBelow(indexes, index);
        if (indexes[id] === index) entries.values[entries.ids.push(id) - 1] = amount / scales[id];
      }
      return entries;
    },
  }),
});
