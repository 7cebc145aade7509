import fc from "fast-check";
import { expect, test } from "vitest";
import { mean } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { stackBags } from "../../features/bags.js";
import { fitBlend, weighCandidates } from "../../tasks/lookalike/blend-weights.js";
import { RunRelevance, termScales } from "../../tasks/lookalike/candidates/relevance.js";
import { Matrix } from "../../tensor/matrix.js";

const OTHERS = 1000;

/** The seeds are the first rows. */
const sidesOf = (seeds) => ({
  seeds: new Float32Array(seeds + OTHERS).fill(1 / seeds, 0, seeds),
  others: new Float32Array(seeds + OTHERS).fill(1 / OTHERS, seeds),
});

/** A number, and then two vectors. Each has a total variance of 1. */
const RUNS = [
  { start: 0, width: 1 },
  { start: 1, width: 25 },
  { start: 26, width: 25 },
];

function factorsFor(count, seed, change = () => {}) {
  const random = new Random(seed, "relevance");
  const table = new Matrix(count + OTHERS, 51);
  table.values.set(table.values.map((_, at) => random.normal() / (at % 51 === 0 ? 1 : 5)));
  change(table);
  const { seeds, others } = sidesOf(count);
  return new RunRelevance(table, RUNS, others).scalesFor(seeds);
}

const shifting = (count, column, by) => (table) => {
  for (let row = 0; row < count; row++) table.row(row)[column] += by;
};

test("inputs in which the seeds differ are trusted, and the others are doubted, the more so with more seeds", () => {
  const [few, many] = [20, 500].map((count) => factorsFor(count, 1, shifting(count, 0, 1.5)));
  expect(few[0]).toBeGreaterThan(2 * Math.max(few[1], few[2]));
  expect(many[1]).toBeLessThan(few[1]);
});

test("with ample seeds, a vector's factor is the size of the coefficients that tell them from the others", () => {
  // Between two normal classes, the log odds have the coefficients Σ⁻¹δ: here 25δ in each column.
  for (const coefficient of [0.5, 2]) {
    const [, factor] = factorsFor(5000, 2, (table) => {
      for (let column = 1; column <= 25; column++) shifting(5000, column, coefficient / 25)(table);
    });
    expect(Math.abs(Math.log(factor / coefficient))).toBeLessThan(0.25);
  }
});

test("a gap that one outlying seed makes earns less trust than the same gap among them all", () => {
  const trust = (change) => mean([1, 2, 3, 4, 5, 6].map((seed) => factorsFor(20, seed, change)[1]));
  expect(trust(shifting(1, 1, 8))).toBeLessThan(trust(shifting(20, 1, 0.4)) / 2);
});

test("factors are finite for any number of seeds, with constant columns or extreme ones", () => {
  const check = (count, isConstant, by) => {
    const factors = factorsFor(count, 3, (table) => {
      if (isConstant) table.values.fill(0);
      shifting(count, 0, by)(table);
    });
    expect(factors.every((factor) => factor > 0.1 && factor < 10)).toBe(true);
  };
  fc.assert(fc.property(fc.integer({ min: 1, max: 30 }), fc.boolean(), fc.constantFrom(0, 1, 1e4), check), {
    seed: 1,
    numRuns: 25,
  });
});

test("a term stands out only where more seeds have it than chance would give", () => {
  // The terms: one of half the seeds and 1% of the others; one of half of each side; one of a single seed; one of nobody.
  const termsOf = (row) =>
    [row < 10 || row % 100 === 50, row % 2 === 0, row === 3].flatMap((has, at) => (has ? [at] : []));
  const bags = Array.from({ length: 20 + OTHERS }, (_, row) => termsOf(row));
  const stacked = stackBags(
    bags.map((terms) => ({ ids: terms, values: terms.map(() => 0.5) })),
    4,
  );
  const [telling, common, lone, absent] = termScales(stacked, sidesOf(20), Float32Array.of(0, 0.2, 0, 1));
  expect([telling, common, absent]).toEqual([expect.closeTo(3, 2), expect.closeTo(0.2, 1), 0]);
  expect(lone).toBeLessThan(0.3);
});

test("the fallback leads a blend whose candidates show nothing, and has no part in one where they do", () => {
  const random = new Random("fallback");
  const scores = (count, shift) => Float32Array.from({ length: count }, () => shift + random.normal());
  const candidate = (shift) =>
    Array.from({ length: 5 }, () => ({ seeds: scores(4, shift), reference: scores(500, 0) }));
  const fallbackWeight = (shift) => weighCandidates([candidate(shift), candidate(0)], [0.8]).weights[1];
  expect(mean(Array.from({ length: 10 }, () => fallbackWeight(0)))).toBeGreaterThan(0.13);
  expect(fallbackWeight(1.5)).toBe(0);
});

test("no change to one weight that keeps it from being negative lowers the blend's penalised loss", () => {
  const priors = [0.8, 0.2, 0];
  const shifts = fc.tuple(...priors.map(() => fc.integer({ min: -2, max: 3 })));
  fc.assert(
    fc.property(shifts, fc.integer({ min: 5, max: 200 }), fc.nat(), (given, seeds, seed) => {
      const random = new Random(seed);
      const scores = (count, shift) => Float32Array.from({ length: count }, () => shift + random.normal());
      const candidates = given.map((shift) => [{ seeds: scores(seeds, shift / 2), reference: scores(300, 0) }]);
      const { weights, bias } = fitBlend(candidates, priors);
      const lossAt = (point) => {
        const logitOf = (side, row) =>
          candidates.reduce((total, [fold], at) => total + point[at] * fold[side][row], point[3]);
        const sideLoss = (side, sign) =>
          mean(Array.from(candidates[0][0][side], (_, row) => Math.log1p(Math.exp(sign * logitOf(side, row)))));
        const pull = priors.reduce((total, prior, at) => total + 5 * (point[at] - prior) ** 2, 0);
        return seeds * (sideLoss("seeds", -1) + sideLoss("reference", 1)) + pull;
      };
      const found = [...weights, bias];
      expect(Math.min(...weights)).toBeGreaterThanOrEqual(0);
      for (const [at, value] of found.entries())
        for (const other of [value - 0.03, value + 0.03].filter((each) => at === 3 || each >= 0))
          expect(lossAt(found.with(at, other))).toBeGreaterThan(lossAt(found));
    }),
    { seed: 1, numRuns: 30 },
  );
});
