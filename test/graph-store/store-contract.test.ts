import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { silent } from "../../core/progress.js";
import { relation } from "../../core/schema.js";
import { NeighborSampler } from "../../graph-store/neighbor-sampler.js";
import { Store } from "../../graph-store/store.js";
import { nodeKey, partKey } from "../../graph-store/tables.js";
import { increase } from "../../graph-store/transaction.js";
import { folder, friendsGraph } from "../fixtures.js";
import { storesOf } from "../services.js";

const bytes = (text) => (text === undefined ? undefined : Buffer.from(text));
const TABLE = "edges:t";
const keyOf = (name) => partKey(name >> 1, name & 1);

const fill = (store, entries, fails = false) =>
  store.replace(async (_, publish) => {
    const generation = await store.engine.create(async (writer) => {
      await writer.append(
        TABLE,
        entries.map(([name, value]) => ({ key: keyOf(name), value: bytes(value) })),
      );
      if (fails) throw new Error("It failed.");
    });
    await publish({ generation });
  }, silent);

const everything = async (records) =>
  (await records.range(TABLE, 0, 5000)).map(({ key, value }) => [
    2 * key.readUInt32BE() + key.readUInt32BE(5),
    value.toString(),
  ]);

describe.each(["embedded", "redis", "cluster", "valkey", "kvrocks"])("%s", (kind) => {
  const address = storesOf(kind);
  const withRecords = (work) =>
    Store.use(address(), async (store) => {
      await fill(store, []);
      const records = await store.open("writer");
      await work(records, store).finally(() => records.close());
    });

  test("acts as a plain map under random operations", async () => {
    const name = fc.constantFrom(0, 1, 2, 200, 9001);
    const operation = fc.record({
      kind: fc.constantFrom("set", "remove", "stale", "reopen", "replace", "fail"),
      name,
      text: fc.string({ unit: "grapheme", minLength: 1 }),
    });
    const run = (operations) =>
      Store.use(address(), async (store) => {
        let [model, tally] = [new Map(), 0];
        await fill(store, []);
        let records = await store.open("writer");
        for (const { kind, name, text } of operations) {
          const slot = (own, before, after) => ({
            table: TABLE,
            key: keyOf(own),
            before: bytes(before),
            after: bytes(after),
          });
          if (kind === "set" || kind === "remove") {
            const write = {
              slots: [slot(name, model.get(name), kind === "set" ? text : undefined)],
              tally: { name: "n", change: -2 },
            };
            expect(await records.commit([write])).toEqual([true]);
            tally -= 2;
            kind === "set" ? model.set(name, text) : model.delete(name);
          } else if (kind === "stale") {
            const slots = [slot(name ^ 1, model.get(name ^ 1), text), slot(name, `not ${model.get(name)}`, text)];
            expect(await records.commit([{ slots, tally: { name: "n", change: 1 } }])).toEqual([false]);
          } else if (kind === "fail") await expect(fill(store, [[name, text]], true)).rejects.toThrow("It failed.");
          else {
            if (kind === "replace") [model, tally] = [new Map([[name, text]]), 0];
            if (kind === "replace") await fill(store, [...model]);
            await records.close();
            records = await store.open("writer");
          }
          expect(await everything(records)).toEqual([...model].sort(([a], [b]) => a - b));
          expect(await records.get(TABLE, [name, 7].map(keyOf))).toEqual([bytes(model.get(name)), undefined]);
          expect((await records.tallies()).n ?? 0).toBe(tally);
        }
        await records.close();
      });
    await fc.assert(fc.asyncProperty(fc.array(operation, { maxLength: 20, size: "max" }), run), { numRuns: 8 });
  });

  test("writers that race lose no increment", () =>
    withRecords(async (records) => {
      const values = await Promise.all(Array.from({ length: 20 }, () => increase(records, "meta", bytes("n"), 100, 1)));
      expect(values.sort()).toEqual(Array.from({ length: 20 }, (_, at) => 101 + at));
      expect(await records.all("meta")).toEqual([{ key: bytes("n"), value: bytes("120") }]);
    }));

  test("the log keeps its order, and a mark never skips a gap", () =>
    withRecords(async (records) => {
      const { log } = records;
      for (let at = 0; at < 30; at++) await log.append(nodeKey(at));
      const all = await log.read(undefined, 100);
      expect(all.map(({ position }) => position).sort()).toEqual(all.map(({ position }) => position));
      await log.trim(all[0].position);
      expect([await log.read(undefined, 1), await log.read(all[27].position, 5), await log.last()]).toEqual([
        [all[1]],
        all.slice(28),
        all[29].position,
      ]);
      let edits = 0;
      await log.rewrite((entry) => (edits++ % 2 ? entry : Buffer.concat([entry, entry])));
      await log.append(nodeKey(30));
      expect(await log.read(undefined, 100)).toEqual([
        ...all
          .slice(1)
          .map(({ position, bytes }, at) => ({ position, bytes: at % 2 ? bytes : Buffer.concat([bytes, bytes]) })),
        { position: await log.last(), bytes: nodeKey(30) },
      ]);
      expect([
        await records.advance([{ name: "p", from: 0, to: 5 }]),
        await records.advance([{ name: "p", from: 6, to: 9 }]),
      ]).toEqual([true, false]);
      expect(await records.marks()).toEqual({ p: 5 });
    }));

  test("a reader keeps its generation through later loads, and can share it", () =>
    Store.use(address(), async (store) => {
      await fill(store, [[1, "old"]]);
      const reader = await store.open();
      for (const value of ["newer", "newest"]) await fill(store, [[1, value]]);
      const all = [reader, await store.open("reader", reader.generation), await store.open()];
      expect(await Promise.all(all.map(everything))).toEqual([[[1, "old"]], [[1, "old"]], [[1, "newest"]]]);
      for (const each of all) await each.close();
      await fill(store, []);
      await expect(store.open("reader", reader.generation)).rejects.toThrow("is missing");
    }));

  test.skipIf(kind === "embedded")(
    "a draw at a hub is the one that the embedded store makes, and needs no second read",
    async () => {
      const pairs = Array.from({ length: 40_000 }, (_, at) => ["hub", at, 0.5 + (at % 7), -1e9 + 1000 * at]);
      const options = { weight: "weight", time: "time", time_format: "seconds" };
      const [graph, plain] = [await friendsGraph(pairs, options, address()), await friendsGraph(pairs, options)];
      const nodes = await graph.indexesOf("user", ["hub", "7"]);
      const [get, reads] = [graph.records.get.bind(graph.records), []];
      graph.records.get = (...all) => reads.push(all) && get(...all);
      for (const strategy of ["uniform", "recent", "weighted"]) {
        for (const before of [undefined, -1e12 + 33_333_000_000]) {
          const draw = (each) =>
            new NeighborSampler(each.adjacency(relation(each.schema, "friend")), 0).draw(nodes, {
              fanout: 25,
              strategy,
              before,
              key: -5,
            });
          const drawn = await draw(graph);
          expect(drawn).toEqual(await draw(plain));
          expect(drawn.degrees[0]).toBe(before ? 33_333 : 40_000);
        }
        if (strategy !== "weighted") expect(reads).toEqual([]);
      }
    },
  );
});

test("a load removes the generations that nobody reads, and no other file", async () => {
  const directory = folder({ "notes.txt": "mine" });
  for (const value of ["1", "2", "3"]) await Store.use(directory, (store) => fill(store, [[1, value]]));
  expect(readdirSync(directory).map((name) => name.replace(/^g-.*/, "generation"))).toEqual([
    "flip.lock",
    "generation",
    "load.lock",
    "meta.json",
    "notes.txt",
  ]);
});

test("a store from a later release is neither read nor replaced", async () => {
  const store = await Store.at(folder());
  writeFileSync(join(store.address, "meta.json"), '{"format":99}');
  await expect(store.open()).rejects.toThrow(/format version 99/);
  await expect(fill(store, [])).rejects.toThrow(/format version 99/);
});
