import * as tf from "@tensorflow/tfjs-core";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  adamSteps,
  evaluate,
  operatorCases,
  randomCsr,
  randomValues,
  relativeGap,
  usePortable,
} from "../../bench/gpu/operator-cases.js";
import { range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { keysOf } from "../../core/text-keys.js";
import { portable as keyLoops } from "../../features/key-kernels.js";
import { loadAddon } from "../../tensor/cpu/addon.js";
import { Csr } from "../../tensor/csr.js";
import { useDevice } from "../../tensor/device.js";
import { Matrix } from "../../tensor/matrix.js";
import { affine, convolve } from "../../tensor/operators.js";
import { KeyTable } from "../../training/sparse/key-table.js";
import { Histograms } from "../../training/trees/histogram.js";
import { needs } from "../fixtures.js";

const addon = loadAddon();
const NAMES = Object.keys(operatorCases({ rows: 2, columns: 2, heads: 1, share: 1 }));

/** Every instruction set meets the same cases, and the portable operators are slow. */
const portables = new Map();

test("the addon is built", (context) => {
  needs(context, addon !== undefined, "a C++ compiler");
  expect(addon.instructionSets()[0]).toBe(process.arch === "arm64" ? "neon" : "baseline");
});

describe.each(addon?.instructionSets().map((name, at) => [name, at]) ?? [])("%s", (_, instructionSet) => {
  async function useNative(threads = 2) {
    await useDevice({ device: "cpu", threads });
    addon.setInstructionSet(instructionSet);
  }

  test.each(NAMES)("%s and its gradients equal the portable ones", async (name) => {
    const size = (max) => fc.integer({ min: 1, max });
    await fc.assert(
      fc.asyncProperty(
        fc.record({ rows: size(30), columns: size(40), heads: size(9), share: size(35), seed: fc.nat() }),
        async (sizes) => {
          const operator = operatorCases(sizes)[name];
          const key = JSON.stringify([name, sizes]);
          if (!portables.has(key)) portables.set(key, await usePortable().then(() => evaluate(operator)));
          const expected = portables.get(key);
          await useNative();
          expect(relativeGap(await evaluate(operator), expected)).toBeLessThan(2e-4);
        },
      ),
      {
        numRuns: 12,
        examples: [
          [{ rows: 3, columns: 2, heads: 2, share: 1, most: 0 }],
          [{ rows: 450, columns: 140, heads: 2, share: 135 }],
        ],
      },
    );
  });

  test("Adam equals the portable one", async () => {
    await usePortable();
    const expected = await adamSteps();
    await useNative();
    expect(relativeGap(await adamSteps(), expected)).toBeLessThan(1e-5);
  });

  test("every result has the same bits at any thread count", async () => {
    for (const operator of Object.values(operatorCases({ rows: 3000, columns: 130, heads: 4, share: 10 }))) {
      await useNative(1);
      const expected = await evaluate(operator);
      await useNative(5);
      expect(relativeGap(await evaluate(operator), expected)).toBe(0);
    }
  });

  test.each([37, 48])(
    "a row of a product with %i columns has the same bits in any batch, fused or not",
    async (width) => {
      await useNative();
      const [a, b, bias] = randomValues([
        [2000, 300],
        [300, width],
        [1, width],
      ]);
      const terms = (rows) => [rows.tensor(), tf.tensor2d(b, [300, width]), tf.tensor2d(bias, [1, width])];
      const inSteps = (x, weight, row) => tf.add(tf.matMul(x, weight), row);
      const all = new Matrix(2000, 300, a);
      const expected = await Matrix.of(() => inSteps(...terms(all)));
      for (const rows of [[1234], [7, 1999, 0], [1, 2, 3, 4, 5, 6, 7]])
        for (const product of [inSteps, affine])
          expect(await Matrix.of(() => product(...terms(all.pickRows(rows))))).toEqual(expected.pickRows(rows));
    },
  );

  test.each([undefined, 4, 5])("a target of a layer with %s heads has the same bits in any batch", async (heads) => {
    await useNative();
    const all = randomCsr(300, 400, 40, new Random(3));
    const shapes = [
      [400, 37],
      [37, 40],
      [37, 40],
      [1, 40],
      ...(heads
        ? [
            [1, 40],
            [1, 40],
          ]
        : []),
    ];
    const values = randomValues(shapes);
    const layer = (csr, rows) =>
      Matrix.of(() => {
        const [x, self, weight, bias, source, target] = shapes.map((shape, at) => tf.tensor2d(values[at], shape));
        return convolve({ x, self, weight, bias, source, target }, { csr, rows, heads, activation: "relu" });
      });
    const expected = await layer(all);
    expect(Math.min(...expected.values)).toBe(0);
    for (const targets of [[123], [7, 299, 0], [1, 2, 3, 4, 5, 6, 7]]) {
      const lists = targets.map((target) => all.row(target).map((column) => targets.length + column));
      const rows = Int32Array.from([...targets, ...range(0, 400)]);
      expect(await layer(Csr.ofLists(lists, rows.length), rows)).toEqual(expected.pickRows(targets));
    }
  });

  test("curves are finite, or rightly infinite, at the extremes", async () => {
    await useNative();
    const at = async (curve) => [
      ...(await Matrix.of(() => curve(tf.tensor2d([[-1e30, -100, 100, 1e30, Number.NaN]])))).values,
    ];
    expect(await at(tf.sigmoid)).toEqual([0, 0, 1, 1, Number.NaN]);
    expect(await at(tf.tanh)).toEqual([-1, -1, 1, 1, Number.NaN]);
    expect(await at(tf.softplus)).toEqual([0, 0, 100, Math.fround(1e30), Number.NaN]);
  });

  test("softplus has six digits, even where it is tiny", async () => {
    await useNative();
    const inputs = Float32Array.from({ length: 801 }, (_, at) => (at - 400) / 10);
    const { values } = await Matrix.of(() => tf.softplus(new Matrix(1, inputs.length, inputs).tensor()));
    const errors = Array.from(values, (value, at) => Math.abs(value / Math.log1p(Math.exp(inputs[at])) - 1));
    expect(Math.max(...errors)).toBeLessThan(1e-6);
  });

  test("a logarithm has six digits over all the floats, and is right at their ends", async () => {
    await useNative();
    const logs = async (inputs) =>
      (await Matrix.of(() => tf.log(new Matrix(1, inputs.length, inputs).tensor()))).values;
    const wide = Array.from({ length: 2760 }, (_, at) => 2 ** ((at - 1489.5) / 10));
    const nearOne = Array.from({ length: 200 }, (_, at) => 1 + (at - 99.5) * 1e-6);
    const inputs = Float32Array.from([...wide, ...nearOne]);
    const errors = Array.from(await logs(inputs), (value, at) => Math.abs(value / Math.log(inputs[at]) - 1));
    expect(Math.max(...errors)).toBeLessThan(1e-6);
    const ends = Float32Array.of(0, -0, 1, Infinity, -1, -Infinity, Number.NaN);
    expect([...(await logs(ends))]).toEqual(Array.from(ends, Math.log));
  });
});

test.runIf(addon).each([
  [5, 1],
  [5000, 3],
  [5000, 70],
])("a histogram of %i rows and %i columns has the portable one's bits", (count, width) => {
  const spread = (Type, scale, salt) => Type.from({ length: count }, (_, at) => scale * Math.sin(at * salt) ** 2);
  const columns = Array.from({ length: width }, (_, at) => ({ bins: spread(Uint8Array, 255.9, at + 1) }));
  const inputs = [
    spread(Int32Array, count - 1, 0.3),
    { gradients: spread(Float32Array, -1, 7), curvatures: spread(Float32Array, 1, 9) },
  ];
  expect(
    Buffer.from(new Histograms(columns, addon).of(...inputs).buffer).equals(
      Buffer.from(new Histograms(columns, null).of(...inputs).buffer),
    ),
  ).toBe(true);
});

describe.runIf(addon)("a wrong argument", () => {
  const [f, i] = [(length) => new Float32Array(length), (...values) => Int32Array.of(...values)];
  const layer = () => [i(0, 1, 3), i(0, 2, 1), i(2, 0, 0), ...[9, 12, 12, 4, 4, 4, 6].map(f), 3, 2, 2, 1, f(12)];
  const calls = () => ({
    matmul: [f(6), f(12), 2, 4, 3, false, false, f(8)],
    affine: [f(6), f(12), f(4), f(8), 2, 4, 3, f(8)],
    convolve: [...layer(), f(8)],
    convolveGrad: [...layer(), f(8), f(8), f(12), f(12), f(4), f(4), f(4)],
    convolveInputGrad: [...layer(), f(8), f(8), f(9)],
    spmm: [i(0, 1, 3), i(0, 2, 1), f(6), i(2, 1, 0), f(12), 4, 2, false, f(8)],
    edgeDot: [i(0, 1, 3), i(0, 2, 1), f(8), f(12), 4, 2, f(6)],
    edgeSoftmax: [i(0, 1, 3), i(0, 2, 1), f(6), 2, f(6)],
    edgeSoftmaxGrad: [i(0, 1, 3), i(0, 2, 1), f(6), f(6), 2, f(6)],
    extreme: [i(0, 1, 3), i(0, 2, 1), f(12), 4, true, f(8)],
    matchSum: [i(0, 1, 3), i(0, 2, 1), f(8), f(12), f(12), 4, f(8)],
    unary: [0, f(5), 0, f(5)],
    binary: [0, 2, 3, f(6), 2, 3, f(3), 1, 3, 0, f(6)],
    sum: [f(12), 2, 3, 2, f(4)],
    copy: [f(12), 4, i(2, 0), 2, 3, 4, f(8)],
    histogram: [Uint8Array.of(0, 255, 3, 4), 2, i(1, 0), f(2), f(2), new Float64Array(1024)],
    dropout: [f(6), Int32Array.of(7, -1), 1, 2, 1, f(6)],
    numberKeys: [i(1, 2), i(1, 2, 3, 4), i(0, 0), i(0, 0), i(0, 0, 0, 0, 0)],
    hashCells: [i(1, 97, 0, 0), 2, i(0, 0), i(0)],
    sumByKey: [i(0, 1, 3), i(0, 2, 1), f(3), f(2), f(2), f(3), f(3), f(3)],
    findKeys: [new Int32Array(8), 4, 1, i(1, 2), i(0), i(0)],
    stepFtrl: [i(2), f(1), f(1), f(1), 0, 0, 1, 1, 1, 0, 0, new Int32Array(10)],
    hashLines: [
      new Uint8Array(Buffer.from("a,1\n".padEnd(20))),
      44,
      i(0, -2),
      1,
      1,
      i(0, 0),
      new Float64Array(1),
      f(1),
      i(0),
      i(0, 0),
    ],
    adam: [f(4), i(2, 0), 2, 0.1, 0.9, 0.9, 1e-8, 0, f(6), f(12)],
  });

  test.each([
    ["spmm", 1, i(0, 3, 1), /out of range/],
    ["spmm", 1, i(0, -1, 1), /out of range/],
    ["spmm", 0, i(0, 4, 3), /offsets must rise/],
    ["spmm", 3, i(0, 1, 3), /out of range/],
    ["convolve", 1, i(0, 3, 1), /out of range/],
    ["convolve", 2, i(3, 0, 0), /out of range/],
    ["convolve", 2, i(0), /first of the sources/],
    ["convolve", 7, undefined, /need attention/],
    ["convolveGrad", 14, f(6), /length/],
    ["convolveInputGrad", 17, f(6), /length/],
    ["affine", 3, f(4), /length/],
    ["matmul", 7, f(7), /length/],
    ["matmul", 0, new Float64Array(6), /Float32Array/],
    ["matmul", 2, -1, /whole number/],
    ["copy", 2, i(3, 0), /out of range/],
    ["histogram", 2, i(2, 0), /out of range/],
    ["adam", 1, i(3, 0), /out of range/],
  ])("to %s, at %i, throws", (name, at, wrong, message) => {
    addon[name](...calls()[name]);
    expect(() => addon[name](...calls()[name].with(at, wrong))).toThrow(message);
  });

  test("that overlaps the output throws", () => {
    const out = f(8);
    expect(() =>
      addon.spmm(
        ...calls()
          .spmm.with(1, new Int32Array(out.buffer, 0, 3))
          .with(8, out),
      ),
    ).toThrow(/overlaps/);
  });

  test("never crashes the process", () => {
    const small = fc.integer({ min: -1, max: 13 });
    const anything = fc.oneof(
      small,
      small,
      fc.nat(13).map(f),
      fc.array(small, { maxLength: 4 }).map((values) => i(...values)),
      fc.constantFrom(undefined, null, "x", true, {}, [], 2 ** 31 - 1, 2 ** 53, 0.5, Number.NaN),
    );
    fc.assert(
      fc.property(
        fc.constantFrom(...Object.keys(calls())),
        fc.array(fc.tuple(fc.nat(), anything), { minLength: 1, maxLength: 3 }),
        (name, changes) => {
          const args = calls()[name];
          for (const [at, value] of changes) args[at % args.length] = value;
          try {
            return addon[name](...args) === undefined;
          } catch (error) {
            return error.name === "TypeError";
          }
        },
      ),
      { numRuns: 20_000 },
    );
  });
});

test.runIf(addon)("a buffer is reused only once no tensor shares it", async () => {
  await useDevice({ device: "cpu" });
  const whole = tf.add(tf.zeros([40, 100]), 1);
  const shared = tf.reshape(whole, [4000]);
  whole.dispose();
  const later = tf.add(tf.zeros([40, 100]), 2);
  expect(new Set(await shared.data())).toEqual(new Set([1]));
  const { buffer } = await later.data();
  later.dispose();
  expect((await tf.add(tf.zeros([39, 100]), 3).data()).buffer).toBe(buffer);
});

test("the loops over keys give what their definitions give, and refuse what does not fit", () => {
  const native = loadAddon();
  const words = fc.array(
    fc.oneof(fc.integer({ min: 0, max: 13 }), fc.constantFrom(0x61626364, 0x2e61, 0x612062), fc.integer()),
  );
  fc.assert(
    fc.property(words, (given) => {
      const cells = new Int32Array(given.slice(given.length % 4));
      const count = cells.length / 2;
      const [ours, theirs] = [native, keyLoops].map((loops) => {
        const numbered = [
          Int32Array.from({ length: 2 * count }, (_, at) => at % 3),
          cells.slice(),
          new Int32Array(count).map((_, at) => at),
          new Int32Array(count),
          new Int32Array(65),
        ];
        const hashed = [cells, 2, new Int32Array(count), new Int32Array(count / 2)];
        loops.numberKeys(...numbered);
        loops.hashCells(...hashed);
        const sums = [0, 1, 2].map(() => new Float32Array(count));
        const values = Float32Array.from(numbered[3], (_, at) => at / 7);
        loops.sumByKey(
          Int32Array.of(0, count / 2, count),
          numbered[3],
          values,
          Float32Array.of(0.3, -2),
          Float32Array.of(0, 1),
          ...sums,
        );
        return [numbered, hashed, sums];
      });
      expect(ours).toEqual(theirs);
      const table = new KeyTable(2);
      const isThere = (at) => table.words[at + 1] !== 0;
      for (let at = 0; at < count; at += 2)
        if (!isThere(table.find(cells[at], cells[at + 1]))) table.claim(cells[at], cells[at + 1], 1);
      const wanted = Array.from({ length: count }, (_, at) => table.find(cells[2 * at], cells[2 * at + 1]));
      expect([...table.findAll(cells)]).toEqual(wanted.map((at) => (isThere(at) ? at : -1)));
    }),
  );
  const ints = (length, value = 0) => new Int32Array(length).fill(value);
  expect(() => native.numberKeys(ints(2), ints(8), ints(4), ints(4), ints(9, 7))).toThrow(TypeError);
  expect(() => native.hashCells(ints(7), 2, ints(4), ints(2))).toThrow(TypeError);
  expect(() =>
    native.stepFtrl(ints(1, 3), ...[0, 1, 2].map(() => new Float32Array(1)), 0, 0, 1, 1, 1, 0, 0, ints(10)),
  ).toThrow(TypeError);
  expect(() => native.findKeys(ints(8, 1), 4, 2, ints(2), ints(1), ints(1))).toThrow(TypeError);
});

/** What the addon makes of some lines of four cells: a key, the label, another key or a number, and one that is not read. */
function readLines(text, third) {
  const [keys, numbers, labels] = [new Int32Array(24), new Float64Array(6), new Float32Array(6)];
  const [ends, points] = [new Int32Array(6), new Int32Array(2)];
  const bytes = Uint8Array.from([...Buffer.from(text), ...Buffer.alloc(16, ",")]);
  addon.hashLines(bytes, 44, Int32Array.of(1, -2, third, -1), 2, 1, keys, numbers, labels, ends, points);
  return { count: ends.filter(Boolean).length, keys, numbers, labels, points };
}

test("plain lines give the keys of their cells, and the first other line stops them", () => {
  const bare = fc.oneof(fc.stringMatching(/^[a-c0-1 ._-]{0,20}$/), fc.constantFrom("0", "1"));
  const odd = fc.constantFrom("é", 'a"', '"a""b"', '"a"b', "\t", "a,b", '"a\nb"');
  const cell = fc.oneof(
    { weight: 4, arbitrary: bare },
    { weight: 3, arbitrary: bare.map((text) => `"${text.replace("_", ",")}"`) },
    odd,
  );
  const label = fc.oneof({ weight: 9, arbitrary: fc.constantFrom("0", "1", '"1"') }, cell);
  const line = fc.tuple(fc.stringMatching(/^[a-z0-9.]{0,30}$/), label, cell, cell, fc.constantFrom("\n", "\r\n"));
  const textOf = (each) => each.replaceAll('"', "").trim();
  const isPlain = ([a, label, b, unread]) =>
    [label, b, unread].every((each) => /^([^é"\t,]*|"[^"\n]*")$/.test(each)) &&
    /^[01]$/.test(textOf(label)) &&
    ![a, b].some((each) => /\..*0$/.test(textOf(each)));
  fc.assert(
    fc.property(fc.array(line, { maxLength: 6 }), (lines) => {
      const text = `${lines.map((cells) => `${cells.slice(0, 4)}${cells[4]}`).join("")}half,1`;
      const { count, keys, labels } = readLines(text, 0);
      const plain = lines.slice(0, [...lines.map(isPlain), false].indexOf(false));
      expect(count).toBe(plain.length);
      expect(keys.subarray(0, 4 * count)).toEqual(keysOf(plain.flatMap(([a, , b]) => [textOf(b), a])));
      expect([...labels.subarray(0, count)]).toEqual(plain.map((cells) => Number(textOf(cells[1]))));
    }),
    { numRuns: 500 },
  );
});

test("a plain line's number is the one that JavaScript reads, and any other spelling stops it", () => {
  const read = (cell) => readLines(`a,1,${cell},\n`, -3);
  const written = fc.oneof(
    fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
    fc.stringMatching(/^-?[0-9]{1,12}(\.[0-9]{1,9})?$/),
  );
  fc.assert(
    fc.property(written, (cell) => void expect(read(cell)).toMatchObject({ count: 1, numbers: { 0: Number(cell) } })),
    { numRuns: 500 },
  );
  expect(read("").numbers[0]).toBeNaN();
  const others = ['"1,5"', "1_000", "0x10", "1e999", "1e", "nan", "-", "1.", "5%", "1 000"];
  expect(others.map((cell) => read(cell).count)).toEqual(others.map(() => 0));
  expect(["1.234", "0.234", "1.23", "1234"].map((cell) => read(cell).points.join())).toEqual([
    "1,0",
    "0,1",
    "0,1",
    "0,0",
  ]);
});

test("a column that is both a key and a number gives what each role does alone", () => {
  const both = (cell) => readLines(`a,1,${cell},\n`, 2 ** 16 + 1);
  for (const cell of ["7", "007", "-12", "2.5", ""]) {
    expect(both(cell)).toMatchObject({ count: 1, numbers: readLines(`a,1,${cell},\n`, -3).numbers });
    expect(both(cell).keys).toEqual(readLines(`a,1,${cell},\n`, 1).keys);
  }
  expect(both("seven").count).toBe(0);
  expect(() => readLines("a,1,7,\n", 9 * 2 ** 16)).toThrow("a role is out of range");
});
