/** Rows that native code encodes from mapped pages, against those of the encoder that any other store gets. */
import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { NodeInputs } from "../../gnn/node-inputs.js";
import { TrainingDataset } from "../../gnn/training-dataset.js";
import { applyUpdates } from "../../loaders/updates/apply.js";
import { CacheBudget } from "../../sampling/cache-budget.js";
import { GraphView } from "../../sampling/graph-view.js";
import { Matrix } from "../../tensor/matrix.js";
import { csv, folder, graphOf, notInPlace, reading } from "../fixtures.js";

const USERS = 600;

async function fitted(features, nodeFeatures = {}) {
  const random = new Random("users");
  const sometimes = (value) => (random.uniform() < 0.1 ? "" : value);
  const vector = () => Array.from({ length: 70 }, () => random.normal().toFixed(4)).join(";");
  const rows = Array.from({ length: USERS }, (_, id) => [
    id,
    sometimes(Math.round(1000 * random.normal() ** 5)),
    sometimes(vector()),
    random.normal().toFixed(6),
    `town ${id % 3}`,
  ]);
  const store = join(folder(), "store");
  const graph = await graphOf(
    { nodes: { user: { file: "users.csv", features } }, edges: {} },
    { "users.csv": csv("id,spend,taste,age,town", ...rows) },
    store,
  );
  const data = await TrainingDataset.fit(graph, { nodeFeatures: { user: nodeFeatures } }, "attributes");
  await data.close();
  /** Into rows that held something else, in the reverse order. Also gives how many nodes were left to the encoder. */
  const encode = async (source) => {
    const inputs = new NodeInputs(
      new GraphView(source, data.view.plan),
      data.inputs.state,
      undefined,
      new CacheBudget(),
    );
    const write = vi.spyOn(inputs.encoder, "write");
    const into = new Matrix(USERS, inputs.width);
    into.values.fill(7);
    await inputs.writeEncoded(range(0, USERS), into, range(0, USERS).reverse());
    const left = write.mock.calls.reduce((total, [rows]) => total + rows.length, 0);
    return { bits: Buffer.from(into.values.buffer), left };
  };
  return { store, graph, encode };
}

const PLAIN = { spend: "number", taste: "vector", age: "number" };

test("numbers and vectors get the encoder's bits, through any updates", async () => {
  const { store, encode } = await fitted(PLAIN);
  const number = fc.oneof(
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    ...[7, 8, 15, 16, 31, 32].map((bits) => fc.integer({ min: -(2 ** bits), max: 2 ** bits })),
  );
  const taste = fc.array(fc.float({ min: -1e6, max: 1e6, noNaN: true }), { minLength: 70, maxLength: 70 });
  const attributes = fc.record({ spend: fc.option(number), taste: fc.option(taste), age: fc.option(number) });
  const updates = fc.array(fc.tuple(fc.nat(USERS - 1), attributes), { minLength: 10, maxLength: 20 });
  await fc.assert(
    fc.asyncProperty(updates, async (some) => {
      await applyUpdates(
        some.map(([id, attributes]) => ({ op: "upsert", node: "user", id: String(id), attributes })),
        { store },
      );
      await reading(store, async (graph) => {
        const [native, plain] = [await encode(graph), await encode(notInPlace(graph))];
        expect(native.bits.equals(plain.bits)).toBe(true);
        expect(plain.left).toBe(USERS);
        expect(native.left).toBeLessThan(10);
      });
    }),
    { seed: 1, numRuns: 12 },
  );
});

test.each([
  ["a category", { ...PLAIN, town: "category" }, {}],
  ["a text that is not read, before the rest", { town: "category", ...PLAIN }, { town: false }],
  ["a default", PLAIN, { spend: { type: "scale", default: 5 } }],
  ["another scaling", PLAIN, { age: { type: "scale", method: "standard" } }],
])("rows with %s are left to the encoder", async (_, features, nodeFeatures) => {
  const { graph, encode } = await fitted(features, nodeFeatures);
  expect(await encode(graph)).toEqual(await encode(notInPlace(graph)));
});
