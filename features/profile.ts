/**
 * How a column's values are spread. The bins are chosen once, from training rows. Later rows only add to the counts of
 * a blank copy, so it stays the same size, two copies add up, and nothing that a request held is kept.
 */
import { z } from "zod";
import { countBelow, lengthOf, sum } from "../core/arrays.js";
import { figureShape } from "../core/shapes.js";
import { commonTerms } from "./common-terms.js";
import { asList, asText, type ColumnKind, type RawValue } from "./extractors/extractor.js";
import { wordsOf } from "./terms.js";

/** What is counted of a value: itself, a vector's length, a list's size, its terms, its number of words, or only that it is there. */
const MEASURE_NAMES = ["number", "length", "size", "terms", "words", "presence"] as const;
export type Measure = (typeof MEASURE_NAMES)[number];

/** It is saved as JSON, in a model version. */
export const profileShape = z.object({
  measure: z.enum(MEASURE_NAMES),
  /** For numbers, lengths, sizes and words: the largest value of each bin but the last. */
  cuts: z.array(figureShape),
  /** For terms: the term of each bin but the last, which has all others. */
  terms: z.array(z.string()),
  /** Rows in each bin. A row with several terms is shared between their bins. */
  counts: z.array(z.number()),
  missing: z.number(),
  rows: z.number(),
});
export type Profile = z.output<typeof profileShape>;

const BINS = 10;
/** A rarer term could be one person's, and would make too noisy a bin. */
const LEAST = { rows: 5, share: 0.01 };
/** Longer text is not a category that anyone would chart. */
const MAX_TERM = 100;
const MAX_TERMS_A_ROW = 50;

const MEASURES: Record<ColumnKind, Measure> = {
  number: "number",
  vector: "length",
  category: "terms",
  text: "words",
  tokens: "terms",
  id: "presence",
  // Served times are always later than those of training, which is no news.
  time: "presence",
};

/** For a column that `holdsIds`, no value is kept. */
export const measureOf = (kind: ColumnKind, holdsIds = false): Measure =>
  holdsIds ? (kind === "tokens" ? "size" : "presence") : MEASURES[kind];

function amountOf(measure: Measure, value: NonNullable<RawValue>): number {
  if (measure === "number") return value as number;
  if (measure === "size") return asList(value).length;
  if (measure === "words") return wordsOf(String(value)).length;
  return lengthOf(value as Float32Array);
}

function termsOf(value: RawValue): string[] {
  const list = asList(value);
  const step = Math.max(1, list.length / MAX_TERMS_A_ROW);
  return Array.from({ length: Math.min(list.length, MAX_TERMS_A_ROW) }, (_, at) => asText(list[Math.floor(at * step)]));
}

/** The bins are about equally full. A value that fills several is cut off from those below it. */
function cutsOf(amounts: number[]): number[] {
  const sorted = Float64Array.from(amounts.filter(Number.isFinite)).sort();
  const tenths = Array.from({ length: BINS - 1 }, (_, at) => sorted[Math.ceil(((at + 1) * sorted.length) / BINS) - 1]);
  const lower = tenths.filter((cut, at) => cut === tenths[at + 1]).map((cut) => sorted[countBelow(sorted, cut) - 1]);
  return [...new Set([...tenths, ...lower])].filter((cut) => cut !== undefined).sort((a, b) => a - b);
}

export function observe(profile: Profile, value: RawValue): void {
  const { measure, cuts, terms, counts } = profile;
  const found = measure === "terms" ? termsOf(value) : undefined;
  profile.rows++;
  if (value === null || found?.length === 0) profile.missing++;
  else if (found) {
    for (const term of found) {
      const at = terms.indexOf(term);
      counts[at < 0 ? terms.length : at] += 1 / found.length;
    }
  } else counts[measure === "presence" ? 0 : countBelow(cuts, amountOf(measure, value))]++;
}

/** The same bins, with these values in them. */
export function recount(
  { measure, cuts, terms }: Pick<Profile, "measure" | "cuts" | "terms">,
  values: readonly RawValue[],
): Profile {
  const profile = {
    measure,
    cuts,
    terms,
    counts: new Array(cuts.length + terms.length + 1).fill(0),
    missing: 0,
    rows: 0,
  };
  for (const value of values) observe(profile, value);
  return profile;
}

/** Chooses bins for some values, and counts them. A term among `unnamed` gets no bin of its own. */
export function profileOf(measure: Measure, values: readonly RawValue[], unnamed?: ReadonlySet<string>): Profile {
  const present = measure === "presence" ? [] : values.filter((value) => value !== null);
  const levels = measure === "number" ? [...new Set(present as number[])] : [];
  // Each level of a flag or a grade gets a bin, so that a value which training never met stands out.
  if (levels.length > 0 && levels.length <= BINS)
    return recount({ measure: "terms", cuts: [], terms: levels.sort((a, b) => a - b).map(asText) }, values);
  if (measure !== "terms")
    return recount({ measure, cuts: cutsOf(present.map((value) => amountOf(measure, value))), terms: [] }, values);
  const nameable = present.flatMap(termsOf).filter((term) => term.length <= MAX_TERM && !unnamed?.has(term));
  const common = commonTerms(nameable, Math.max(LEAST.rows, LEAST.share * present.length), BINS);
  return recount({ measure, cuts: [], terms: common.map(([term]) => term) }, values);
}

/** The same with bins of one round width, which show the shape of the values where equally full ones are all alike. */
export function histogramOf(measure: Measure, values: readonly RawValue[]): Profile {
  const profile = profileOf(measure, values);
  const first = profile.cuts[0];
  const last = profile.cuts[profile.cuts.length - 1];
  const least = (last - first) / BINS;
  const power = 10 ** Math.floor(Math.log10(least));
  const width = [1, 2, 5, 10].map((each) => each * power).find((each) => each >= least) ?? 0;
  const start = Math.floor(first / width);
  const end = Math.ceil(last / width);
  if (!Number.isSafeInteger(start) || !Number.isSafeInteger(end)) return profile;
  const cuts = Array.from({ length: end - start + 1 }, (_, at) => Number(((start + at) * width).toPrecision(15)));
  return recount({ measure, cuts, terms: [] }, values);
}

/** Profiles with the same bins, as one. */
export const merged = (profiles: readonly Profile[]): Profile => ({
  ...profiles[0],
  counts: profiles[0].counts.map((_, bin) => sum(profiles.map(({ counts }) => counts[bin]))),
  missing: sum(profiles.map(({ missing }) => missing)),
  rows: sum(profiles.map(({ rows }) => rows)),
});
