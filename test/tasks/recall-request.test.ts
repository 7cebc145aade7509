/** The parts that make a request quick, each against the plain way. */
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { requireAddon } from "../../core/addon.js";
import { largest, range } from "../../core/arrays.js";
import { IndexSet } from "../../core/index-set.js";
import { Random } from "../../core/random.js";
import { portablePairKernels, TERMS } from "../../tasks/recall/channels/pair-sums.js";
import { PopularityChannel } from "../../tasks/recall/channels/popularity.js";
import { countFreshRows, countFreshRowsPortably } from "../../tasks/recall/counts/fresh-rows.js";
import { GrowthTable } from "../../tasks/recall/counts/growth.js";
import { MAX_STEPS, transitionWeight } from "../../tasks/recall/counts/pairs.js";
import { UserScreen } from "../../tasks/recall/filters/user-screen.js";
import { portableKernels } from "../../tasks/recall/kernels.js";
import { largestGap } from "../fixtures.js";

const random = new Random("request");
const normals = (length) => Float32Array.from({ length }, () => random.normal());

test.each([
  ["even", () => random.uniform()],
  ["a long tail", () => random.uniform() ** -8],
  ["few", () => random.below(4)],
  ["rising", (at) => at],
  ["extreme", () => [Infinity, -Infinity, Number.NaN, 1e308, -1e308, 5e-324, 0, random.normal()][random.below(8)]],
])("the largest of many values are those of a stable sort: %s", (_, valueAt) => {
  const values = Float64Array.from({ length: 20_000 }, (__, at) => valueAt(at));
  const sorted = range(0, values.length)
    .filter((at) => values[at] > -Infinity)
    .sort((a, b) => Number(values[b] > values[a]) - Number(values[b] < values[a]) || a - b);
  for (const count of [0, 1, 100, 5000, Infinity])
    expect(largest(values, count).join()).toBe(sorted.subarray(0, count).join());
  for (const length of [0, 1, 2, 30, 8192, 20_000]) {
    const floats = Float32Array.from(values.subarray(0, length), (value, at) => (at % 7 === 3 ? -value : value));
    for (const count of [0, 1, 100, 5000, Infinity])
      expect(largest(floats, count).join()).toBe(largest(Float64Array.from(floats), count).join());
  }
});

test("a set of indexes has what a Set has", () => {
  fc.assert(
    fc.property(fc.array(fc.integer({ min: -1, max: 600 }), { maxLength: 2000, size: "max" }), (members) => {
      const set = new IndexSet(Int32Array.from(members));
      const plain = new Set(members.filter((member) => member >= 0));
      expect(set.size).toBe(plain.size);
      expect(range(-1, 700).every((index) => set.has(index) === plain.has(index))).toBe(true);
    }),
    { numRuns: 30, seed: 1 },
  );
});

test("as counts change, the popular items are always those of a full ranking, with a filter or without", async () => {
  const size = 3000;
  const counts = Float32Array.from({ length: size }, () => Math.floor(random.uniform() ** -1.2));
  const growth = new GrowthTable(counts);
  const catalogue = { count: size, newcomers: () => new Int32Array(0), slotsOf: (items) => items };
  const scores = (await new PopularityChannel("trending", { counts, halfLife: 4096 }, catalogue, growth).ask())();
  const mask = Uint8Array.from(counts, (_, slot) => Number(slot % 3 === 0));
  const among = { mask, slots: range(0, size).filter((slot) => mask[slot]) };
  const grown = new Map();
  for (let step = 0; step < 150; step++) {
    for (let change = random.below(20); change > 0; change--) {
      const fresh = random.below(3) * random.below(60);
      const next = { fresh, recent: random.below(fresh + 1), undated: 0, kept: random.below(5) === 0 ? 0 : 1 };
      const slot = random.below(2) ? random.below(size) : scores.top(50)[random.below(50)];
      growth.set(slot, next);
      grown.set(slot, next);
    }
    const total = (name) => [...grown.values()].reduce((sum, each) => sum + each[name], 0);
    const [last, middle] = [total("recent"), total("fresh") - total("recent")].map((n) => (n * Math.LN2) / 4096);
    const mean = (exponent) => (exponent > 0 ? (1 - Math.exp(-exponent)) / exponent : 1);
    const plain = Array.from(counts, (count, slot) => {
      const { fresh = 0, recent = 0, kept = 1 } = grown.get(slot) ?? {};
      const earlier = count * kept * Math.exp(-middle) + (fresh - recent) * mean(middle);
      return earlier * Math.exp(-last) + recent * mean(last);
    });
    const ranking = range(0, size).sort((a, b) => plain[b] - plain[a] || a - b);
    const count = [20, 128, 300][step % 3];
    expect(scores.top(count).join()).toBe(ranking.subarray(0, count).join());
    expect(scores.top(count, among).join()).toBe(
      ranking
        .filter((slot) => mask[slot])
        .subarray(0, count)
        .join(),
    );
  }
});

const addon = requireAddon();

test("someone who has had most of the catalogue gets the best of the rest from one search, as a filter changes", async () => {
  const size = 6000;
  const ranking = random.choose(range(0, size));
  const barred = new IndexSet(ranking.filter((_, rank) => rank % 100 !== 99));
  const catalogue = {
    count: size,
    version: 0,
    trained: { count: size },
    has: (slot) => slot < size,
    itemOf: (slot) => slot,
  };
  const passingOf = (divisor) => {
    const mask = Uint8Array.from(range(0, size), (slot) => Number(slot % divisor !== 0));
    const slots = range(0, size).filter((slot) => mask[slot]);
    return { mask, slots, count: slots.length };
  };
  for (const passing of [undefined, passingOf(3), passingOf(4), undefined]) {
    let searches = 0;
    const top = (count, among) => {
      searches++;
      return ranking.filter((slot) => !among || among.mask[slot]).subarray(0, count);
    };
    const found = await new UserScreen(catalogue, barred, { passing }).first({ top }, 20);
    expect(found).toEqual(ranking.filter((slot) => !barred.has(slot) && (passing?.mask[slot] ?? 1)).slice(0, 20));
    expect(searches).toBe(1);
  }
});

describe.skipIf(!addon)("the native kernels", () => {
  const run = (kernels, name, length, ...inputs) => {
    const out = new Float32Array(length);
    kernels[name](...inputs, out);
    return out;
  };
  const blendOf = (signals, units) => [
    normals(signals),
    normals(signals).map((value, at) => (at % 2 ? -Infinity : -Math.abs(value))),
    normals(signals).map((value, at) => (at % 3 ? Infinity : Math.abs(value))),
    normals(signals),
    0.5,
    normals(signals * units),
    normals(units),
    normals(units),
  ];

  test("give what the plain loops do, on every instruction set", () => {
    const sizes = fc.record({ width: fc.integer({ min: 1, max: 70 }), count: fc.nat(60), units: fc.nat(9) });
    for (const set of addon.instructionSets().keys()) {
      addon.setInstructionSet(set);
      const property = fc.property(sizes, ({ width, count, units }) => {
        const values = normals(7 * width);
        const rows = Int32Array.from({ length: count }, () => random.below(7));
        const ends = Int32Array.of(random.below(width), random.below(width), width).sort();
        const columns = normals(width * count).map((value) => (value > 1.5 ? Number.NaN : value));
        for (const call of [
          ["weightedRows", width, values, rows, normals(count)],
          ["bandProducts", 3 * count, normals(width), values, rows, normals(count), ends],
          ["applyBlend", count, columns, ...blendOf(width, units)],
          ["logs", count, normals(count).map((value) => Math.exp(10 * value)), 0.02],
          ["signedRoots", count, normals(count), 3],
          ["gatherValues", count, normals(5), rows, 2],
        ])
          expect(largestGap(run(addon, ...call), run(portableKernels, ...call))).toBeLessThan(1e-4);
      });
      fc.assert(property, { numRuns: 25, seed: 1 });
    }
  });

  const below = (length, limit) => Int32Array.from({ length }, () => random.below(limit));
  const shares = (length) => Float32Array.from({ length }, () => [0, 1, random.uniform()][random.below(3)]);
  const offsetsOf = (rows, end) => Int32Array.of(0, ...below(rows - 1, end + 1).sort(), end);

  test("sum no entry whose slot only shares its low bits with a wanted one", () => {
    const slots = Int32Array.of(7 + 2 ** 14, 7, 7 + 2 ** 20);
    const values = Float32Array.of(10, 2, 30);
    const part = [slots, values, values, Int32Array.of(0, 3), new Float32Array(TERMS).fill(1)];
    expect([...run(addon, "sumPairTerms", TERMS, [part], Int32Array.of(7))]).toEqual([2, 2, 2, 4, 1, 2, 2]);
  });

  test("sum rows of pair tables as the plain loops do", () => {
    const property = fc.property(fc.array(fc.nat(40), { maxLength: 4 }), (lengths) => {
      const parts = lengths.map((length) => [
        below(length, 30),
        shares(length),
        normals(length),
        below(6, length + 1).sort(),
        shares(3 * TERMS),
      ]);
      const entries = parts
        .flatMap((part) => [...part[3]])
        .reduce((total, end, at) => total + (at % 2 ? end : -end), 0);
      const wanted = random.choose(range(0, 50), random.below(50));
      const [native, plain] = [addon, portablePairKernels].map((kernels) => {
        const [slots, totals] = [new Int32Array(entries), new Float32Array(entries)];
        const count = kernels.sumPairs(parts, slots, totals);
        return { count, slots, totals, terms: run(kernels, "sumPairTerms", TERMS * wanted.length, parts, wanted) };
      });
      expect([native.count, native.slots]).toEqual([plain.count, plain.slots]);
      expect(largestGap(native.totals, plain.totals)).toBeLessThan(1e-5);
      expect(largestGap(native.terms, plain.terms)).toBeLessThan(1e-5);
    });
    fc.assert(property, { numRuns: 60, seed: 1 });
  });

  test("count fresh pairs as the plain loops do", () => {
    const steps = Float64Array.from(range(-MAX_STEPS, MAX_STEPS + 1), transitionWeight);
    const property = fc.property(fc.nat(12), fc.nat(80), fc.boolean(), (count, events, isTimed) => {
      const strides = shares(count).map((share) => 1 + 4 * share);
      const visits = [below(3, 12), offsetsOf(3, count), below(count, 5), shares(count), shares(count), strides];
      const degrees = below(5, 9).map((more) => events + 1 + more);
      const neighbors = [offsetsOf(5, events), below(events, 12), shares(events), shares(events), degrees, isTimed];
      for (const isOrdered of [false, true]) {
        const native = Object.values(countFreshRows(visits, neighbors, isOrdered));
        const plain = native.map((array) => array.map(() => 0));
        countFreshRowsPortably(visits, neighbors, isOrdered ? steps : undefined, plain);
        expect(native.slice(0, 2)).toEqual(plain.slice(0, 2));
        for (const at of [2, 3]) expect(largestGap(native[at], plain[at])).toBeLessThan(1e-4);
      }
    });
    fc.assert(property, { numRuns: 60, seed: 1 });
  });

  test("refuse a pair table's row or slot that is out of range, and then work as before", () => {
    const part = (slot, end) => [Int32Array.of(3, slot), normals(2), normals(2), Int32Array.of(0, end), shares(TERMS)];
    const sum = (parts, entries) => addon.sumPairs(parts, new Int32Array(entries), new Float32Array(entries));
    expect(() => sum([part(1, 3)], 3)).toThrow(TypeError);
    expect(() => sum([part(-1, 2)], 2)).toThrow(TypeError);
    const ones = (length) => new Float32Array(length).fill(1);
    expect(sum([[Int32Array.of(3, 3, 9), ones(3), ones(3), Int32Array.of(0, 3), ones(TERMS)]], 3)).toBe(2);
  });

  test("refuse a row, a band or a shape that is out of range", () => {
    const [values, one] = [normals(8), normals(1)];
    for (const call of [
      ["weightedRows", 4, values, Int32Array.of(2), one],
      ["weightedRows", 4, values, Int32Array.of(0, 1), one],
      ["bandProducts", 1, normals(4), values, Int32Array.of(-1), one, Int32Array.of(4)],
      ["bandProducts", 1, normals(4), values, Int32Array.of(1), one, Int32Array.of(5)],
      ["applyBlend", 3, values, ...blendOf(4, 2)],
      ["applyBlend", 1, normals(200), ...blendOf(200, 2)],
    ])
      expect(() => run(addon, ...call)).toThrow(TypeError);
  });
});
