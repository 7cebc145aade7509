import * as tf from "@tensorflow/tfjs-core";
import fc from "fast-check";
import { beforeEach, expect, test } from "vitest";
import { operatorCases, randomValues } from "../../bench/gpu/operator-cases.js";
import { requireAddon } from "../../core/addon.js";
import { largest, range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { Positions } from "../../gnn/structure/positions.js";
import { loadAddon } from "../../tensor/cpu/addon.js";
import { useDevice } from "../../tensor/device.js";
import { ExactSearch } from "../../tensor/exact-search.js";
import { Matrix } from "../../tensor/matrix.js";
import { gatherRows } from "../../tensor/operators.js";
import { runPlan } from "../../tensor/plan/recorder.js";
import { rowProducts } from "../../tensor/row-products.js";
import { needs } from "../fixtures.js";

const addon = loadAddon();
beforeEach(async (context) => {
  needs(context, addon !== undefined, "a C++ compiler");
  await useDevice({ device: "cpu", threads: 2 });
});

function noise(rows, columns, seed = 1) {
  const random = new Random(seed);
  return new Matrix(
    rows,
    columns,
    Float32Array.from({ length: rows * columns }, () => 2 * random.uniform() - 1),
  );
}

test("every operator gives in a plan the bits that it gives alone", async () => {
  const size = (max) => fc.integer({ min: 1, max });
  await fc.assert(
    fc.asyncProperty(
      fc.record({ rows: size(30), columns: size(30), heads: size(3), share: size(20) }),
      async (sizes) => {
        for (const [shapes, apply] of Object.values(operatorCases(sizes))) {
          const compute = () => {
            const result = apply(...randomValues(shapes).map((values, at) => tf.tensor(values, shapes[at])));
            return tf.reshape(result, [1, result.size]);
          };
          expect(await runPlan(compute)).toEqual(await Matrix.of(compute));
        }
      },
    ),
    { numRuns: 8, seed: 1 },
  );
});

test("plans on threads overlap, give the same bits, and leave no memory taken", async () => {
  const weights = noise(64, 64).tensor();
  const before = [tf.memory().numTensors, tf.backend().numDataIds()];
  const passes = [1, 2, 3, 4].map((seed) => () => tf.tanh(tf.matMul(noise(3000, 64, seed).tensor(), weights)));
  const planned = await Promise.all(passes.map((pass) => runPlan(pass)));
  for (const [at, pass] of passes.entries())
    expect(Buffer.from(planned[at].values.buffer).equals(Buffer.from((await Matrix.of(pass)).values.buffer))).toBe(
      true,
    );
  expect([tf.memory().numTensors, tf.backend().numDataIds()]).toEqual(before);
});

test("a layer may use any kernel, read a tensor, reuse its arrays and keep a constant", async () => {
  let kept;
  const layer = () => {
    const x = tf.exp(noise(4, 6).tensor());
    const picks = Int32Array.of(0, 1);
    const first = gatherRows(x, picks);
    const second = gatherRows(x, picks.fill(3));
    kept ??= tf.keep(tf.mul(noise(1, 6, 2).tensor(), 3));
    const [largestValue] = tf.max(x).dataSync();
    const stock = tf.tidy(() =>
      tf.gather(
        tf.softmax(tf.erf(x)),
        tf
          .argMax(tf.add(first, second), 1)
          .clone()
          .dataSync()
          .map((at) => at % 4),
      ),
    );
    return tf.div(tf.add(tf.add(first, second), tf.stack(tf.unstack(tf.mul(stock, kept)))), largestValue);
  };
  const planned = await runPlan(layer);
  expect(await Matrix.of(layer)).toEqual(planned);
  expect(await runPlan(layer)).toEqual(planned);
  kept.dispose();
  kept = undefined;
  expect(await Matrix.of(layer)).toEqual(planned);
});

test("a tensor that was not kept cannot be used after its plan", async () => {
  let left;
  await runPlan(() => (left = tf.exp(noise(2, 2).tensor())));
  await expect(runPlan(() => tf.neg(left))).rejects.toThrow("disposed");
  expect(() => left.dataSync()).toThrow("disposed");
});

test.each([2, 10_000])("an index out of range in a plan of %i rows is an error", async (count) => {
  await expect(runPlan(() => gatherRows(noise(5, 64).tensor(), new Int32Array(count).fill(5)))).rejects.toThrow(
    "out of range",
  );
});

test("stored positions are the same from native code as from JavaScript, and a row out of range is an error", () => {
  const positions = new Positions(Uint8Array.from(noise(20, 64).values, (x, at) => (at < 64 ? 0 : 127 * x)));
  const rows = range(0, 20).reverse();
  expect(positions.pickRows(rows)).toEqual(positions.pickRows([...rows]));
  expect(() => positions.pickRows(Int32Array.of(20))).toThrow("out of range");
});

test("a tape of any words is run or refused", () => {
  const { runTape, functionNames } = requireAddon();
  const calls = ["copy", "matmul", "spmm", "runTape"].map((name) => functionNames().indexOf(name));
  const word = fc.oneof(fc.integer({ min: -1, max: 9 }), fc.constantFrom(Number.NaN, 2 ** 31, 2 ** 64, 0.5));
  fc.assert(
    fc.property(fc.constantFrom(...calls, -1, 1e6), fc.array(word, { maxLength: 40, size: "max" }), (call, words) => {
      try {
        runTape(Float64Array.of(call, ...words), [new Float32Array(8), new Int32Array(4)]);
      } catch (error) {
        expect(error).toBeInstanceOf(TypeError);
      }
    }),
    { numRuns: 2000, seed: 1 },
  );
  const copy = (start) => [calls[0], 7, 4, 0, start, 4, 1, 4, 0, 1, 1, 1, 4, 1, 4, 4, 0, 0, 4];
  const block = Float32Array.from(range(0, 8));
  runTape(Float64Array.from(copy(4)), [block]);
  expect([...block]).toEqual([4, 5, 6, 7, 4, 5, 6, 7]);
  expect(() => runTape(Float64Array.from(copy(5)), [block])).toThrow("out of range");
});

test.each(addon?.instructionSets().map((name, at) => [name, at]) ?? [])(
  "with %s, the search gives just what scoring every row gives",
  async (_, instructionSet) => {
    addon.setInstructionSet(instructionSet);
    const shape = fc.record({
      rows: fc.constantFrom(1, 63, 64, 65, 700, 3000),
      columns: fc.constantFrom(1, 2, 5, 17, 65, 130),
      count: fc.constantFrom(1, 10, 100, 5000),
      bias: fc.constantFrom(0, 1, 30),
      last: fc.constantFrom(1, 0, -1),
      scale: fc.constantFrom(1e-20, 1, 1e4),
      // Few distinct values make ties, and a power makes a few columns far larger than the rest.
      form: fc.constantFrom(
        (x) => x,
        Math.round,
        (x) => x ** 9,
        Math.abs,
        () => 1,
      ),
      seed: fc.nat(),
    });
    await fc.assert(
      fc.asyncProperty(shape, async ({ rows, columns, count, bias, last, scale, form, seed }) => {
        const shaped = ({ rows, values }, lastOf) =>
          new Matrix(
            rows,
            columns,
            values.map((x, at) => (at % columns === columns - 1 ? lastOf(x) : scale * form(x))),
          );
        const vectors = shaped(noise(rows, columns, seed), (x) => bias * form(x));
        if (rows > 64) vectors.row(7).fill(Number.NaN);
        const queries = shaped(noise(35, columns, seed + 1), () => last);
        const search = await ExactSearch.of(vectors);
        const found = await search.prepare(new Int32Array(35).fill(count)).topOfEach(queries);
        const allowed = Uint8Array.from(noise(rows - 1, 1, seed + 2).values, (x) => Number(x > 0.5));
        for (const row of [0, 17, 34]) {
          const products = rowProducts(queries.row(row), vectors, range(0, rows));
          expect(found[row].join()).toBe(largest(products, count).join());
          const passing = products.map((value, at) => (allowed[at] ? value : Number.NaN));
          expect(search.top(queries.row(row), count, allowed).join()).toBe(largest(passing, count).join());
        }
      }),
      { numRuns: 150, seed: 1 },
    );
  },
);

test("a search that follows a plan in its call finds what a search of the plan's result does", async () => {
  const search = await ExactSearch.of(noise(40_000, 64));
  const weights = noise(16, 64, 1).tensor();
  const pass = () => tf.tanh(tf.matMul(noise(3, 16, 2).tensor(), weights));
  const counts = Int32Array.of(5, 100, 1);
  const { sequel, topOfEach } = search.prepare(counts);
  const queries = await runPlan(pass, sequel);
  // It has been made already, and so does not look at these.
  const found = await topOfEach(new Matrix(3, 64));
  expect(found.map((rows) => rows.join())).toEqual(
    Array.from(counts, (count, row) => search.top(queries.row(row), count).join()),
  );
  weights.dispose();
});
