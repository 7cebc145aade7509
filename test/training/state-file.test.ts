import { truncateSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { largeArrayBytes, release } from "../../core/large-arrays.js";
import { readState, writeState } from "../../training/registry/state-file.js";
import { folder } from "../fixtures.js";

const MIB = 2 ** 20;
const filled = (Kind, length) => new Kind(length).map((_, at) => (at * 7) % 251);
const bytesOf = (values) => Buffer.from(values.buffer);

test("every large array is mapped, whatever the lengths of the others, and a change to it stays out of the file", async () => {
  const path = join(folder(), "state");
  const array = fc.tuple(fc.constantFrom(Uint8Array, Int32Array, Float64Array), fc.constantFrom(0, MIB), fc.nat(99));
  const holds = async (arrays) => {
    const state = arrays.map(([Kind, bytes, more]) => filled(Kind, bytes / Kind.BYTES_PER_ELEMENT + more));
    const rest = await writeState(path, state);
    const before = largeArrayBytes().inFiles;
    const mapped = await readState(path, rest, true);
    const large = state.reduce((total, { byteLength }) => total + (byteLength >= MIB ? byteLength : 0), 0);
    expect(largeArrayBytes().inFiles - before).toBe(large);
    for (const [at, values] of state.entries()) expect(bytesOf(mapped[at]).equals(bytesOf(values))).toBe(true);
    for (const values of mapped) values.fill(1);
    const again = await readState(path, rest);
    for (const [at, values] of state.entries()) expect(bytesOf(again[at]).equals(bytesOf(values))).toBe(true);
    release(...mapped);
  };
  await fc.assert(fc.asyncProperty(fc.array(array, { maxLength: 5 }), holds), { numRuns: 20 });
});

test("a file that ends within a large array is refused, and not mapped", async () => {
  const path = join(folder(), "state");
  const rest = await writeState(path, { values: filled(Int32Array, MIB) });
  truncateSync(path, 2 * MIB);
  await expect(readState(path, rest, true)).rejects.toThrow("cut short");
});
