import * as tf from "@tensorflow/tfjs-core";
import fc from "fast-check";
import { expect, test } from "vitest";
import { RowCache } from "../../gnn/row-source.js";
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
      async (batches, capacity, sharesMemory) => {
        const written = [];
        const write = async (nodes, into, slots) => {
          written.push(...nodes);
          for (const [at, slot] of slots.entries()) into.row(slot).set([nodes[at], -1]);
        };
        const cache = new RowCache({ width: 2, write }, 20, 16 * capacity, { ...device, sharesMemory });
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
        cache.dispose();
      },
    ),
    { numRuns: 300 },
  );
});
