import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Matrix } from "../../tensor/matrix.js";
import { Registry } from "../../training/registry.js";
import { folder } from "../fixtures.js";

const model = (state) => ({ task: "t", job: {}, schema: { nodes: [], edges: [] }, metrics: {}, state });

test("a state comes back whole, and its weights are a safetensors file", async () => {
  const registry = new Registry(folder());
  const state = {
    text: ["a", null],
    deep: [{ ids: Uint8Array.of(1, 2, 3), w: new Matrix(1, 2, Float32Array.of(0.5, -1)) }],
    none: new Float32Array(0),
  };
  const { directory } = await registry.save("m", model(state), "");
  expect((await registry.load("m")).state).toStrictEqual(state);
  const bytes = readFileSync(join(directory, "weights.safetensors"));
  const start = 8 + Number(bytes.readBigUInt64LE());
  expect(JSON.parse(bytes.subarray(8, start))["deep/0/w"]).toEqual({
    dtype: "F32",
    shape: [1, 2],
    data_offsets: [3, 11],
  });
  expect(bytes.readFloatLE(start + 7)).toBe(-1);
});

test("saves at the same moment get versions of their own, and the last is live", async () => {
  const registry = new Registry(folder());
  const saved = await Promise.all([1, 2, 3].map((state) => registry.save("m", model(state), "")));
  expect(saved.map(({ version }) => version).sort()).toEqual([1, 2, 3]);
  expect((await registry.load("m")).version).toBe(3);
  expect((await registry.load(`m@${saved[1].version}`)).state).toBe(2);
});

test("a damaged, newer or unknown version, and a name that is a path, are refused", async () => {
  const registry = new Registry(folder());
  const { directory } = await registry.save("shoes", model(new Float32Array(9)), "");
  await expect(registry.load("shoe")).rejects.toThrow(/Did you mean "shoes"/);
  await expect(registry.load("shoes@4")).rejects.toThrow(/no version 4/);
  await expect(registry.save("../up", model(0), "")).rejects.toThrow(/cannot name a model/);
  truncateSync(join(directory, "weights.safetensors"), 90);
  await expect(registry.load("shoes")).rejects.toThrow(/damaged/);
  writeFileSync(join(directory, "manifest.json"), '{"format":2}');
  await expect(registry.load("shoes")).rejects.toThrow(/format version 2/);
});
