import * as tf from "@tensorflow/tfjs-core";
import fc from "fast-check";
import { expect, test } from "vitest";
import { range } from "../../core/arrays.js";
import { ChangeFeed } from "../../graph-store/changes.js";
import { Watch } from "../../graph-store/watch.js";
import { FeatureCache } from "../../sampling/row-source.js";
import { useDevice } from "../../tensor/device.js";
import { Matrix } from "../../tensor/matrix.js";
import { gatherRows } from "../../tensor/operators.js";

test("a cache of any size gives each node its own row, even to calls that overlap", async () => {
  const device = await useDevice();
  const batch = fc.array(fc.nat(19), { minLength: 1, maxLength: 12 });
  await fc.assert(
    fc.asyncProperty(
      fc.array(batch, { maxLength: 20, size: "max" }),
      fc.nat(30),
      fc.boolean(),
      fc.boolean(),
      async (batches, capacity, sharesMemory, isEncoded) => {
        const written = [];
        const write = async (nodes, into, slots) => {
          written.push(...nodes);
          for (const [at, slot] of slots.entries()) into.row(slot).set([nodes[at], -1]);
        };
        const cache = new FeatureCache({ width: 2, write, isEncoded }, 20, 16 * capacity, { ...device, sharesMemory });
        const read = (nodes) =>
          cache
            .use(Int32Array.from(nodes), (table, rows) => (rows ? gatherRows(table, rows) : tf.clone(table)))
            .then(Matrix.read);
        const results = await Promise.all(
          batches.map((nodes, at) => (at % 3 === 2 ? cache.read(Int32Array.from(nodes)) : read(nodes))),
        );
        expect(results.map(({ values }) => [...values])).toEqual(
          batches.map((nodes) => nodes.flatMap((node) => [node, -1])),
        );
        if (capacity >= 20) expect(written.length).toBe(new Set(written).size);
        else if (isEncoded) expect(cache.bytes).toBe(0);
        cache.dispose();
      },
    ),
    { numRuns: 300 },
  );
});

test.each([
  ["is too small", undefined, 16 * 30, undefined],
  ["is too small, and has a row for every node of the view,", 100, 16 * 30, undefined],
  ["has room, but whose rows are large,", 100, 16 * 100, 16 * 99],
])(
  "over a fixed set of nodes, a cache that %s writes each row once, out of private memory",
  async (_, nodeCount, bytes, privateBytes) => {
    const written = [];
    const write = async (nodes, into, slots) => {
      written.push(...nodes);
      for (const [at, slot] of slots.entries()) into.row(slot).set([nodes[at], -1]);
    };
    const feed = new ChangeFeed();
    const view = { grows: false, nodeCount, watch: (forget) => new Watch(feed, (changed) => forget(changed?.nodes)) };
    const cache = new FeatureCache({ width: 2, write, view }, 100, bytes, await useDevice(), privateBytes);
    for (let step = 0; step < 40; step++) {
      const nodes = range(0, 10).map((at) => (37 * (10 * step + at)) % 100);
      const { values } = await cache.use(nodes, (table, rows) => Matrix.of(() => gatherRows(table, rows)));
      expect([...values]).toEqual([...nodes].flatMap((node) => [node, -1]));
      if (step === 20) await cache.resize(16 * 10);
    }
    expect([written.length, cache.bytes]).toEqual([100, 0]);
    feed.add([["attributes:user", Int32Array.of(7)]]);
    await cache.read(range(0, 100));
    expect(written.slice(100)).toEqual([7]);
    cache.dispose();
  },
);

test("a fill that fails halfway leaves no node with another's row", async () => {
  const device = await useDevice();
  const step = fc.record({ nodes: fc.array(fc.nat(7), { minLength: 1, maxLength: 4 }), fails: fc.boolean() });
  const reported = [
    { nodes: [0], fails: false },
    { nodes: [1, 2], fails: true },
    { nodes: [0, 1], fails: false },
  ];
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 20, size: "max" }), fc.nat(9), async (steps, capacity) => {
      let isFailing = false;
      const write = async (nodes, into, slots) => {
        for (const [at, slot] of slots.entries()) into.row(slot).set([nodes[at], isFailing ? Number.NaN : -1]);
        if (isFailing) throw new Error("The store is away.");
      };
      const cache = new FeatureCache({ width: 2, write }, 8, 16 * capacity, device);
      for (const { nodes, fails } of steps) {
        isFailing = fails;
        const rows = await cache.read(Int32Array.from(nodes)).catch(() => undefined);
        if (rows || !fails) expect([...rows.values]).toEqual(nodes.flatMap((node) => [node, -1]));
      }
      cache.dispose();
    }),
    { numRuns: 300, examples: [[reported, 3]] },
  );
});

test("as nodes come and go, a cache with room to spare stays the size of those that are there", async () => {
  const feed = new ChangeFeed();
  const view = { grows: true, watch: (forget) => new Watch(feed, (changed) => forget(changed?.nodes)) };
  const write = async (nodes, into, slots) => {
    for (const [at, slot] of slots.entries()) into.row(slot).set([nodes[at]]);
  };
  const cache = new FeatureCache({ width: 1, write, view }, 0, 2 ** 20, await useDevice());
  for (let first = 0; first < 2000; first += 5) {
    const nodes = range(first, first + 20);
    expect([...(await cache.read(nodes)).values]).toEqual([...nodes]);
    feed.add([["attributes:user", range(first, first + 5)]]);
  }
  expect(await cache.use(range(2000, 2001), (table) => table.shape[0])).toBeLessThan(60);
  cache.dispose();
});

test("a batch that is too large for a cache is read before and after the cache is resized", async () => {
  const write = async (nodes, into, slots) => {
    for (const [at, slot] of slots.entries()) into.row(slot).fill(nodes[at]);
  };
  const cache = new FeatureCache({ width: 1024, write }, 2000, 2 ** 16, await useDevice());
  const lastRow = async () => {
    const row = await cache.use(range(0, 2000), (table, rows) => gatherRows(table, rows.subarray(-1)));
    return (await Matrix.read(row)).values[0];
  };
  expect(await lastRow()).toBe(1999);
  await cache.resize(2 ** 17);
  expect(await lastRow()).toBe(1999);
  cache.dispose();
});
