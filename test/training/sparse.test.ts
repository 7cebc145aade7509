import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { Random } from "../../core/random.js";
import { keysOf } from "../../core/text-keys.js";
import { RedisConnection } from "../../storage/redis/connection.js";
import { ParameterSpace } from "../../storage/redis/parameter-space.js";
import { FrozenStore } from "../../training/sparse/frozen.js";
import { KeyTable } from "../../training/sparse/key-table.js";
import { MemoryStore } from "../../training/sparse/memory-store.js";
import { OPTIMIZERS } from "../../training/sparse/optimizers.js";
import { SharedStore } from "../../training/sparse/shared-store.js";
import { largestGap } from "../fixtures.js";
import { storesOf } from "../services.js";

const PLAN = {
  optimizer: "ftrl",
  rate: 0.1,
  l1: 0,
  l2: 0,
  halfLife: 1e15,
  stale: 1e15,
  admit: 1,
  lazy: 1,
  width: 0,
  grow: 8,
  memory: 2 ** 26,
  readsCounts: false,
};

/** Pushes one gradient for every number of every key. */
async function push(store, names, gradient, { shows = 1, samples = 1, pulled = undefined, dense = 0 } = {}) {
  const rows = pulled ?? (await store.pull(keysOf(names)));
  const of = (values, value) => values.map((_, at) => (typeof value === "function" ? value(at) : value));
  const counts = { shows: of(rows.weights, shows), clicks: of(rows.weights, 0) };
  await store.push(rows, {
    weights: of(rows.weights, gradient),
    vectors: of(rows.vectors, gradient),
    ...counts,
    samples,
    dense,
  });
}
const weightOf = async (store, name) => (await store.pull(keysOf([name]))).weights[0];
const namesOf = (from, to) => Array.from({ length: to - from }, (_, at) => `k${from + at}`);

/** Each optimiser as its paper has it. */
const REFERENCES = {
  ftrl(gradients, { rate, l1, l2 }) {
    let [w, z, n] = [0, 0, 0];
    for (const g of gradients) {
      z += g - ((Math.sqrt(n + g * g) - Math.sqrt(n)) / rate) * w;
      n += g * g;
      w = Math.abs(z) <= l1 ? 0 : -(z - Math.sign(z) * l1) / ((1 + Math.sqrt(n)) / rate + l2);
    }
    return w;
  },
  adagrad: (gradients, { rate }) =>
    gradients.reduce((w, g, at) => w - (rate * g) / (1 + Math.hypot(...gradients.slice(0, at + 1))), 0),
  adam(gradients, { rate }, keepsLargest = false) {
    let [w, m, v, largest] = [0, 0, 0, 0];
    for (const [at, g] of gradients.entries()) {
      [m, v] = [0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g];
      largest = keepsLargest ? Math.max(largest, v) : v;
      w -= (rate * (m / (1 - 0.9 ** (at + 1)))) / (Math.sqrt(largest / (1 - 0.999 ** (at + 1))) + 1e-8);
    }
    return w;
  },
  amsgrad: (gradients, plan) => REFERENCES.adam(gradients, plan, true),
};

test.each(OPTIMIZERS)("%s steps as its paper says", (optimizer) =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.integer({ min: -300, max: 300 }), { minLength: 1, maxLength: 60 }),
      async (hundredths) => {
        const plan = { ...PLAN, optimizer, ...(optimizer === "ftrl" && { l1: 0.3, l2: 2 }) };
        const [store, gradients] = [new MemoryStore(plan), hundredths.map((each) => each / 100)];
        for (const gradient of gradients) await push(store, ["a"], gradient);
        expect(await weightOf(store, "a")).toBeCloseTo(REFERENCES[optimizer](gradients, plan), 4);
      },
    ),
    { numRuns: 30 },
  ),
);

test("keys keep their bits, and a million texts share none", () => {
  expect([...keysOf(["", "user 42", "a text of more than twelve bytes, with é"])]).toMatchInlineSnapshot(`
    [
      -17122969,
      1098474471,
      1540878271,
      -916229860,
      865564406,
      1961203313,
    ]
  `);
  const keys = new BigInt64Array(keysOf(namesOf(0, 1e6)).buffer).sort();
  expect(keys.filter((key, at) => key === keys[at + 1]).length).toBe(0);
});

test("the table holds what a map holds, through growth and removals", () =>
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(1500), fc.integer({ min: 2, max: 5 })), { maxLength: 6 }), (steps) => {
      const [table, model, random] = [new KeyTable(2), new Map(), new Random(steps.length)];
      for (const [count, every] of steps) {
        table.reserve(count);
        for (let added = 0; added < count; added++) {
          // Few homes make long runs, one of which wraps round the end.
          const [low, high] = [-1 - random.below(300) * 2 ** 21, random.below(1000)];
          if (model.has(`${low} ${high}`)) continue;
          table.claim(low, high, 1 + added);
          model.set(`${low} ${high}`, [low, high, 1 + added]);
        }
        table.removeWhere((at) => table.words[at + 1] % every === 0);
        for (const [name, [, , value]] of model) if (value % every === 0) model.delete(name);
      }
      expect(table.size).toBe(model.size);
      expect(
        [...model.values()].filter(([low, high, value]) => table.words[table.find(low, high) + 1] !== value),
      ).toEqual([]);
    }),
    { numRuns: 10 },
  ));

const connections = [];
afterAll(() => connections.map((connection) => connection.close()));

async function redisStores(address, plan, count = 1) {
  connections.push(await RedisConnection.connect(address));
  const spaces = Array.from({ length: count }, () => new ParameterSpace(connections.at(-1), "m"));
  await spaces[0].tables.set("meta", { id: "run", clock: 0 });
  return spaces.map((space) => new SharedStore(space, "run", plan));
}

describe.each(["memory", "redis", "cluster"])("a %s store", (kind) => {
  const address = kind === "memory" ? undefined : storesOf(kind);
  const open = async (own) =>
    address ? (await redisStores(address(), { ...PLAN, ...own }))[0] : new MemoryStore({ ...PLAN, ...own });

  test("a key learns once it is admitted, from all that it gathered; a rare one then waits, and a frequent one does not", async () => {
    const store = await open({ optimizer: "adagrad", admit: 3, lazy: 2 });
    const weights = [];
    for (let sample = 0; sample < 20; sample++)
      weights.push(await push(store, ["a"], 1).then(() => weightOf(store, "a")));
    expect(weights.slice(0, 3)).toEqual([0, 0, expect.closeTo(-0.3 / 4, 6)]);
    const steps = weights.map((weight, at) => Number(weight !== (weights[at - 1] ?? 0))).join("");
    expect(steps).toBe("00101010101010111111");
  });

  test("an embedding widens with its key's count", async () => {
    const store = await open({ width: 8, admit: 2, grow: 8 });
    const widths = [];
    for (let sample = 0; sample < 9; sample++)
      widths.push(await push(store, ["a"], 1).then(async () => (await store.pull(keysOf(["a"]))).widths[0]));
    expect(widths).toEqual([0, 2, 4, 4, 6, 6, 8, 8, 8]);
  });

  test("counts and gradient history halve in a half-life", async () => {
    const store = await open({ optimizer: "adagrad", halfLife: 2560, readsCounts: true });
    await push(store, ["a"], 4, { shows: 8, samples: 0 });
    await push(store, ["b"], 1, { samples: 2560 });
    expect((await store.pull(keysOf(["a"]))).shows[0]).toBeCloseTo(4, 5);
    await push(store, ["a"], 1, { samples: 0 });
    expect(await weightOf(store, "a")).toBeCloseTo(-0.4 / 5 - 0.1 / (1 + Math.sqrt(8 + 1)), 6);
  });

  test("a stale key is erased, and leaves the served model too", async () => {
    const store = await open({ stale: 2048 });
    await push(store, ["old", "new"], 1);
    const exports = [await store.takeChanges(true)];
    for (let step = 0; step < 8; step++) await push(store, ["new"], 1, { samples: 512 });
    exports.push(await store.takeChanges(false));
    expect([...exports[1].removed]).toEqual([...keysOf(["old"])]);
    expect([await weightOf(store, "old"), await weightOf(new FrozenStore(PLAN, exports), "old")]).toEqual([0, 0]);
  });

  test("endless new keys stay within the budget, and frequent ones survive them", async () => {
    const store = await open({ memory: 2 ** 18 });
    for (let step = 0; step < 120; step++)
      await push(store, [...namesOf(0, 20), ...namesOf(100 + 200 * step, 300 + 200 * step)], 1);
    const { rows } = await store.takeChanges(true);
    expect(rows.weights.length).toBeGreaterThan(1000);
    expect(rows.weights.length).toBeLessThan(2 ** 18 / 40);
    for (const weight of (await store.pull(keysOf(namesOf(0, 20)))).weights)
      expect(weight).toBeCloseTo(REFERENCES.ftrl(new Array(120).fill(1), PLAN), 3);
  });

  test.each([["ftrl", 0], ...OPTIMIZERS.map((each) => [each, 4])])(
    "with %s and a width of %i it agrees with memory, and exports carry only what changed, yet add up to the whole",
    async (optimizer, width) => {
      const plan = {
        ...PLAN,
        optimizer,
        l1: 0.2,
        l2: 0.01,
        width,
        admit: 2,
        lazy: 3,
        halfLife: 5000,
        readsCounts: optimizer !== "ftrl",
      };
      const [store, other, random, exports] = [await open(plan), new MemoryStore(plan), new Random(optimizer), []];
      for (let step = 0; step < 40; step++) {
        const names = [...new Set(Array.from({ length: step < 30 ? 20 : 2 }, () => `k${random.below(60)}`)), "layer"];
        const gradients = Array.from({ length: 100 }, () => random.normal());
        for (const each of [store, other])
          await push(each, names, (at) => gradients[at], { samples: 100, dense: Number(width > 0) });
        if (step % 10 === 9) exports.push(await store.takeChanges(step === 9));
      }
      expect(exports[3].rows.weights.length).toBeLessThanOrEqual(21);
      const keys = keysOf([...namesOf(0, 61), "layer"]);
      const wanted = other.pull(keys);
      expect([...wanted.weights, ...wanted.vectors].filter(Boolean).length).toBeGreaterThan(40 + 25 * width);
      for (const found of [await store.pull(keys), new FrozenStore(plan, exports).pull(keys)])
        for (const part of ["weights", "vectors", "widths", "shows"])
          expect(largestGap(found[part], wanted[part]), part).toBeLessThan(1e-4);
    },
  );

  test.runIf(address)("a gradient from before another worker's step is corrected for it", async () => {
    const [slow, quick] = await redisStores(address(), { ...PLAN, optimizer: "adagrad" }, 2);
    const pulled = await slow.pull(keysOf(["a"]));
    await push(quick, ["a"], 3);
    const moved = await weightOf(quick, "a");
    await push(slow, ["a"], 2, { pulled });
    const corrected = 2 + 0.5 * 2 * 2 * moved;
    expect(await weightOf(quick, "a")).toBeCloseTo(moved - (0.1 * corrected) / (1 + Math.hypot(3, corrected)), 6);
  });

  test.runIf(address)(
    "workers that push at once lose no step, and an export between them loses no change",
    async () => {
      const plan = { ...PLAN, optimizer: "adagrad", width: 4, readsCounts: true };
      const [exporter, ...workers] = await redisStores(address(), plan, 5);
      const names = namesOf(0, 40);
      const exports = [await exporter.takeChanges(true)];
      const pushing = workers.map(async (worker) => {
        for (let step = 0; step < 10; step++) await push(worker, names, 1);
      });
      for (let round = 0; round < 3; round++) exports.push(await exporter.takeChanges(false));
      await Promise.all(pushing);
      exports.push(await exporter.takeChanges(false));
      const served = new FrozenStore(plan, exports).pull(keysOf(names));
      expect([...served.shows]).toEqual(names.map(() => 40));
      expect(served).toEqual(await exporter.pull(keysOf(names)));
    },
  );

  test("a gradient that is not a number changes nothing", async () => {
    const store = await open({ width: 4 });
    await push(store, ["a", "b"], 1);
    const before = await store.pull(keysOf(["a", "b"]));
    for (const wild of [Number.NaN, Number.POSITIVE_INFINITY, 1e30])
      await push(store, ["a", "b"], (at) => (at === 1 ? wild : 1));
    expect(await store.pull(keysOf(["a", "b"]))).toEqual(before);
  });
});
