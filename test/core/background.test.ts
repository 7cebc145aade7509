import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { largeArray, populate, release } from "../../core/large-arrays.js";
import { onThread } from "../../core/tape.js";
import { folder } from "../fixtures.js";

const PRODUCT = `
  const { onThread } = await import("${new URL("../../dist/core/tape.js", import.meta.url)}");
  const product = async (rows) => {
    const out = new Float32Array(2);
    const [picked, weights] = [new Int32Array(rows).fill(1), new Float32Array(rows).fill(1)];
    await onThread((addon) => addon.weightedRows(Float32Array.of(0, 0, 1, 2), picked, weights, out));
    return [...out];
  };`;

const run = (code) =>
  spawnSync(process.execPath, ["--input-type=module", "-e", code], { encoding: "utf8", timeout: 20_000 });

test("native work is answered while the disk holds every thread of Node's pool", () => {
  const pipe = join(folder(), "pipe");
  execFileSync("mkfifo", [pipe]);
  const { stdout, status } = run(`${PRODUCT}
    const { open, openSync } = await import("node:fs");
    for (let thread = 0; thread < 4; thread++) open(${JSON.stringify(pipe)}, "r", () => {});
    console.log(JSON.stringify(await Promise.all([1, 2, 3, 4, 5, 6].map(product))));
    openSync(${JSON.stringify(pipe)}, "w");`);
  expect(status).toBe(0);
  expect(JSON.parse(stdout)).toEqual([1, 2, 3, 4, 5, 6].map((rows) => [rows, 2 * rows]));
});

test("a thread that is ended in the middle of its native work takes nothing down with it", () => {
  const busy = `(async () => { ${PRODUCT}
    for (let job = 0; job < 12; job++) product(4e6);
    (await import("node:worker_threads")).parentPort.postMessage("busy");
  })()`;
  const { stdout, status } = run(`${PRODUCT}
    const { Worker } = await import("node:worker_threads");
    const worker = new Worker(${JSON.stringify(busy)}, { eval: true });
    await new Promise((resolve) => worker.once("message", resolve));
    await worker.terminate();
    console.log(JSON.stringify(await product(3)));`);
  expect([status, stdout]).toEqual([0, "[3,6]\n"]);
});

test("an index that is out of range rejects the call", async () => {
  const call = (addon) =>
    addon.weightedRows(new Float32Array(4), Int32Array.of(2), Float32Array.of(1), new Float32Array(2));
  await expect(onThread(call)).rejects.toThrow("an index is out of range");
});

test("an array that is released while a thread reads it is read to its end", async () => {
  const rows = 2 ** 21;
  const weights = largeArray(Float32Array, rows).fill(1);
  const outs = [1, 2, 3, 4, 5, 6].map(() => new Float32Array(2));
  const picked = new Int32Array(rows).fill(1);
  const jobs = outs.map((out, at) =>
    onThread((addon) => addon.weightedRows(Float32Array.of(0, 0, 1, 2), picked, weights, out), { givesWay: at > 2 }),
  );
  release(weights);
  expect(weights).toHaveLength(0);
  await Promise.all(jobs);
  expect(outs.map((out) => [...out])).toEqual(outs.map(() => [rows, 2 * rows]));
});

test.runIf(process.platform === "linux")("work that gives way leaves the threads their priority", () => {
  const { stdout } = run(`${PRODUCT}
    const { readdirSync } = await import("node:fs");
    const { getPriority } = await import("node:os");
    await onThread((addon) => addon.populate(new Uint8Array(1e6)), { givesWay: true });
    await product(1);
    console.log(new Set(readdirSync("/proc/self/task").map((thread) => getPriority(Number(thread)))).size);`);
  expect(Number.parseInt(stdout, 10)).toBe(1);
});

test("populating an array changes none of it", async () => {
  const values = largeArray(Uint8Array, 2 ** 23).fill(7, 2 ** 22);
  await populate(values.subarray(1));
  expect([values.lastIndexOf(0), values.indexOf(7), new Set(values).size]).toEqual([2 ** 22 - 1, 2 ** 22, 2]);
  release(values);
});

test("lists of arguments, empty and nested ones too, reach a function on a thread as they do here", async () => {
  const part = (slots, values, factor) => {
    const factors = new Float32Array(7).fill(factor);
    return [
      Int32Array.from(slots),
      Float32Array.from(values),
      Float32Array.from(values),
      Int32Array.of(0, slots.length),
      factors,
    ];
  };
  const outs = [new Float32Array(14), new Float32Array(14)];
  await onThread((addon) => {
    addon.sumPairTerms([], Int32Array.of(5, 9), outs[0]);
    addon.sumPairTerms([part([5, 7], [1, 2], 1), part([9, 5], [3, 4], 10)], Int32Array.of(5, 9), outs[1]);
  });
  expect(outs.map((out) => [...out.subarray(0, 2)])).toEqual([
    [0, 0],
    [41, 30],
  ]);
  await expect(onThread((addon) => addon.sumPairTerms([[]], Int32Array.of(5, 9), outs[0]))).rejects.toThrow(
    "expected a typed array",
  );
});
