import { readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as tf from "@tensorflow/tfjs-core";
import fc from "fast-check";
import { expect, test } from "vitest";
import { useDevice } from "../../tensor/device.js";
import { Matrix } from "../../tensor/matrix.js";
import { dropout, gatherRows } from "../../tensor/operators.js";
import * as portable from "../../tensor/portable.js";
import { CheckpointFile } from "../../training/checkpoint.js";
import { markMatrices, Packer, restoreMatrices, Unpacker } from "../../training/distributed/parcel.js";
import { fieldsOf, Run } from "../../training/run.js";
import { failure, folder } from "../fixtures.js";

const STATE = {
  weights: [new Matrix(1, 2, Float32Array.of(1, 2))],
  scores: Float64Array.of(0.1, 2 ** 60).subarray(1),
  order: new Int32Array(0),
  rest: { worst: Number.NEGATIVE_INFINITY, auc: Number.NaN, none: undefined },
};

test("a checkpoint keeps its state exactly, and nothing readable of its job", async () => {
  const directory = folder({
    ".draft-0a1b-job.checkpoint": "left by a kill",
    ".draft-0a1b-my-job.checkpoint": "another's",
  });
  const file = new CheckpointFile(directory, "job", { settings: "redis://:secret@host" });
  expect(await file.read()).toBeUndefined();
  await file.write(STATE);
  expect(await file.read()).toStrictEqual(STATE);
  expect(readFileSync(file.path).includes("secret")).toBe(false);
  await file.remove();
  expect(readdirSync(directory)).toEqual([".draft-0a1b-my-job.checkpoint"]);
});

test.each([0, 3, 100])("a checkpoint that is cut to %i bytes is refused", async (length) => {
  const file = new CheckpointFile(folder(), "job", {});
  await file.write(STATE);
  truncateSync(file.path, length);
  expect((await failure(file.read())).message).toMatch(/is damaged.*without `resume`/);
});

test("a run that is stopped at any rounds and resumed gives the unbroken result, and repeats no round", async () => {
  const job = async (run, onRound) => {
    const counter = { value: 1 };
    const loop = (start) =>
      run.repeat("loop", [fieldsOf(counter, "value")], { total: start }, (kept, round) => {
        onRound();
        counter.value = (round === 1 ? 1 : counter.value) * 3;
        kept.total += counter.value;
        return round < 3;
      });
    const first = await run.stage("outer", async () => (await loop((await loop(0)).total)).total);
    return (await loop(2 * first)).total;
  };
  await fc.assert(
    fc.asyncProperty(fc.array(fc.nat(4), { maxLength: 4 }), async (lives) => {
      const file = new CheckpointFile(folder(), "job", {});
      let [rounds, result] = [0];
      for (const life of [...lives, 99]) {
        const last = rounds + life;
        const onRound = () => {
          if (rounds === last) throw new Error("stopped");
          rounds++;
        };
        result = await job(new Run(undefined, { file, interval: 0, saved: await file.read() }), onRound).catch(
          () => {},
        );
      }
      expect([result, rounds]).toEqual([5 * 39, 9]);
    }),
    { numRuns: 15 },
  );
});

test("a checkpoint that cannot be written does not end the run", async () => {
  const blocked = join(folder(), "file");
  writeFileSync(blocked, "");
  const notices = [];
  const progress = { notice: (message) => notices.push(message) };
  const run = new Run(undefined, { file: new CheckpointFile(blocked, "job", {}), interval: 0, progress });
  expect(await run.stage("only", async () => 7)).toBe(7);
  expect(notices).toEqual([expect.stringMatching(/^No checkpoint was written/)]);
});

test("a parcel's bytes and large arrays rebuild it, and those arrays are not in the bytes", () => {
  const long = Float32Array.from({ length: 2 ** 18 + 2 }, (_, at) => at);
  const state = { ...STATE, long: long.subarray(1), wide: new Matrix(2, long.length / 2, long) };
  const sent = new Packer(markMatrices(state));
  expect(sent.bytes.length).toBeLessThan(2000);
  const { value, arrays } = new Unpacker(sent.bytes);
  expect(arrays).toHaveLength(2);
  for (const [at, array] of arrays.entries()) array.set(sent.arrays[at]);
  expect(restoreMatrices(value)).toStrictEqual(state);
});

test("a named row loses the same elements in any shard, as it does in the portable operator", async () => {
  await useDevice();
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.integer(), { minLength: 2, maxLength: 9 }),
      fc.integer({ min: 1, max: 40 }),
      async (given, width) => {
        const names = Int32Array.from(given);
        const ones = (rows) => tf.ones([rows, width]);
        const whole = await Matrix.of(() => dropout(ones(names.length), 0.5, 7, names));
        expect(await Matrix.of(() => portable.dropout(ones(names.length), 7, 2 ** 31, 2, names))).toEqual(whole);
        expect(await Matrix.of(() => dropout(ones(1), 0.5, 7, names.subarray(1, 2)))).toEqual(
          await Matrix.of(() => gatherRows(whole.tensor(), Int32Array.of(1))),
        );
      },
    ),
    { numRuns: 30 },
  );
});
