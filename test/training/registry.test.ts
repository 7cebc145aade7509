import { cpSync, readdirSync, readFileSync, renameSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Matrix } from "../../tensor/matrix.js";
import { Registry } from "../../training/registry/registry.js";
import { folder } from "../fixtures.js";
import { storesOf } from "../services.js";

const model = (state) => ({ task: "t", job: {}, schema: { nodes: [], edges: [] }, metrics: {}, state });

test("a state comes back whole, and its weights are a safetensors file", async () => {
  const root = folder();
  const registry = await Registry.open(root);
  const state = {
    text: ["a", null],
    deep: [{ ids: Uint8Array.of(1, 2, 3), w: new Matrix(1, 2, Float32Array.of(0.5, -1)) }],
    none: new Float32Array(0),
  };
  await registry.save("m", model(state), "");
  const directory = join(root, "m/v1");
  expect((await registry.load("m")).state).toStrictEqual(state);
  const bytes = readFileSync(join(directory, "weights.safetensors"));
  const start = 8 + Number(bytes.readBigUInt64LE());
  expect(JSON.parse(bytes.subarray(8, start))["deep/0/w"]).toEqual({
    dtype: "F32",
    shape: [1, 2],
    data_offsets: [0, 8],
  });
  expect(bytes.readFloatLE(start + 4)).toBe(-1);
});

test("saves at the same moment get versions of their own", async () => {
  const root = folder();
  const registry = await Registry.open(root);
  const saved = await Promise.all([1, 2, 3].map((state) => registry.save("m", model(state), "")));
  expect(saved.map(({ version }) => version).sort()).toEqual([1, 2, 3]);
  expect((await registry.summary("m")).versions).toEqual([1, 2, 3]);
  expect((await registry.load(`m@${saved[1].version}`)).state).toBe(2);
});

test("a damaged, newer or unknown version, and a name that is a path, are refused", async () => {
  const root = folder();
  const registry = await Registry.open(root);
  await registry.save("shoes", model(new Float32Array(9)), "");
  const directory = join(root, "shoes/v1");
  await expect(registry.load("shoe")).rejects.toThrow(/Did you mean "shoes"/);
  await expect(registry.load("shoes@4")).rejects.toThrow(/no version 4/);
  await expect(registry.save("../up", model(0), "")).rejects.toThrow(/cannot name a model/);
  truncateSync(join(directory, "weights.safetensors"), 90);
  await expect(registry.load("shoes")).rejects.toThrow(/damaged/);
  writeFileSync(join(directory, "manifest.json"), '{"format":3}');
  await expect(registry.load("shoes")).rejects.toThrow(/format version 3/);
});

describe.each(["lmdb", "redis"])("beside %s", (kind) => {
  const address = storesOf(kind);

  test("a rollback returns to what was live before, and no number is ever used twice", () =>
    Registry.use(address(), async (registry) => {
      const weights = Float32Array.from({ length: 600_000 }, (_, at) => at);
      for (const goesLive of [true, false, true]) await registry.save("m", model(weights), "<p>", goesLive);
      expect([(await registry.rollback("m")).live, (await registry.promote("m@2")).live]).toEqual([1, 2]);
      await expect(registry.remove("m@2")).rejects.toThrow(/is live/);
      expect(await registry.remove("m@3")).toEqual([3]);
      expect((await registry.rollback("m")).live).toBe(1);
      await expect(registry.rollback("m")).rejects.toThrow(/No earlier version/);
      expect(Buffer.from((await registry.load("m")).state.buffer).equals(Buffer.from(weights.buffer))).toBe(true);
      expect([await registry.list(), (await registry.describe("m@2")).report]).toEqual([
        [{ name: "m", live: 1, versions: [1, 2] }],
        "<p>",
      ]);
      await registry.remove("m", true);
      expect([await registry.list(), (await registry.save("m", model(0), "")).version]).toEqual([[], 4]);
    }));
});

describe.each(["lmdb", "redis", "kvrocks"])("a revision, beside %s", (kind) => {
  const newAddress = storesOf(kind);
  const filled = (value) => ({ value, weights: new Float32Array(400_000).fill(value) });
  const raise = async (version) => ({ ...version, state: filled(version.state.value + 1) });

  test("keeps a version's number, time and own files, and readers meanwhile get one state or the other", async () => {
    const address = newAddress();
    await Registry.use(address, async (registry) => {
      await registry.save(
        "m",
        { ...model(filled(0)), writers: { index: (path) => writeFileSync(path, "own") } },
        "<p>",
      );
      const { created } = await registry.manifest("m");
      let isDone = false;
      const read = () =>
        Registry.use(address, async (reader) => {
          while (!isDone) {
            const { value, weights } = (await reader.load("m")).state;
            expect([weights[0], weights.at(-1)]).toEqual([value, value]);
          }
        });
      const revise = async () => {
        for (let round = 0; round < 5; round++) await registry.revise("m@1", raise);
      };
      await Promise.all([read(), read(), revise().finally(() => (isDone = true))]);
      expect(await registry.revise("m@1", async () => undefined)).toBe(false);
      const loaded = await registry.load("m");
      expect(loaded).toMatchObject({ created, version: 1, state: { value: 5 } });
      expect(readFileSync(join(loaded.directory, "index"), "utf8")).toBe("own");
      expect(await registry.summary("m")).toEqual({ name: "m", live: 1, versions: [1], revisions: 5 });
    });
  });

  test("does not bring back a version that was removed meanwhile", () =>
    Registry.use(newAddress(), async (registry) => {
      await registry.save("m", model(filled(0)), "");
      await registry.revise("m@1", (version) => registry.remove("m", true).then(() => raise(version)));
      expect(await registry.list()).toEqual([]);
    }));
});

test("a revision that was killed between its two renames leaves the old version, and a sweep tidies up", async () => {
  const root = folder();
  const registry = await Registry.open(root);
  await registry.save("m", model(7), "");
  cpSync(join(root, "m/v1"), join(root, "m/.draft-00-v1"), { recursive: true });
  renameSync(join(root, "m/v1"), join(root, "m/.old-v1"));
  expect((await registry.load("m")).state).toBe(7);
  await registry.sweep();
  expect(readdirSync(join(root, "m")).sort()).toEqual(["last", "live", "lock", "v1"]);
});
