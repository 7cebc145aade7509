import { readdirSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { coldArray, largeArray, largeArrayBytes, release } from "../../core/large-arrays.js";
import { memoryBudget, memoryFor, RESERVED_BYTES, sharedBy } from "../../core/memory.js";

const MIB = 2 ** 20;

afterEach(() => vi.unstubAllEnvs());

test("the uses of a budget fit in it, and the workers on a machine divide it", () => {
  expect(memoryBudget()).toBeLessThan(totalmem());
  vi.stubEnv("GRAPHKIN_MEMORY", "4GB");
  expect(memoryBudget()).toBe(4096 * MIB);
  expect(memoryFor("arrays") + memoryFor("caches") + memoryFor("tables") + RESERVED_BYTES).toBeLessThan(4096 * MIB);
  for (const [name, value] of Object.entries(sharedBy(4))) vi.stubEnv(name, value);
  expect(memoryBudget()).toBe(1024 * MIB);
  vi.stubEnv("GRAPHKIN_MEMORY", "plenty");
  expect(memoryBudget).toThrow(/GRAPHKIN_MEMORY is plenty. Give a size/);
});

test("arrays go to scratch files once the budget is full, and to memory again when it has room", async () => {
  const folder = await mkdtemp(join(tmpdir(), "scratch-"));
  vi.stubEnv("TMPDIR", folder);
  vi.stubEnv("GRAPHKIN_MEMORY", "100MB");
  expect(memoryFor("arrays")).toBe(12.5 * MIB);
  const first = largeArray(Float64Array, MIB);
  const second = largeArray(Int32Array, 2 * MIB);
  expect(largeArrayBytes()).toEqual({ inMemory: 8 * MIB, inFiles: 8 * MIB });
  expect(readdirSync(folder)).toEqual([]);
  expect(second.every((value) => value === 0)).toBe(true);
  expect(second.fill(3).reduce((total, value) => total + value)).toBe(6 * MIB);

  release(first, first, new Int32Array(4), undefined);
  expect(first.length).toBe(0);
  const third = largeArray(Uint8Array, 9 * MIB);
  expect(largeArrayBytes()).toEqual({ inMemory: 9 * MIB, inFiles: 8 * MIB });
  release(second, third);
  expect(largeArrayBytes()).toEqual({ inMemory: 0, inFiles: 0 });

  await rm(folder, { recursive: true });
  expect(() => largeArray(Uint8Array, 20 * MIB)).toThrow(/needs a scratch file of 20 MB in .*set TMPDIR/);
});

test("arrays give way to buffers that have outgrown the rest of the budget", () => {
  vi.stubEnv("GRAPHKIN_MEMORY", "1GB");
  const placeOfNew = () => {
    const array = largeArray(Uint8Array, 64 * MIB);
    const { inMemory } = largeArrayBytes();
    release(array);
    return inMemory > 0 ? "memory" : "file";
  };
  expect(placeOfNew()).toBe("memory");
  const others = new Uint8Array(750 * MIB);
  expect([placeOfNew(), others.length]).toEqual(["file", 750 * MIB]);
});

test("cold arrays that would not all fit leave the memory to others", () => {
  vi.stubEnv("GRAPHKIN_MEMORY", "1GB");
  const arrays = [coldArray(Uint8Array, 8 * MIB, 16 * MIB), coldArray(Uint8Array, 4 * MIB, 100 * MIB)];
  expect(largeArrayBytes()).toEqual({ inMemory: 8 * MIB, inFiles: 4 * MIB });
  release(...arrays);
});
