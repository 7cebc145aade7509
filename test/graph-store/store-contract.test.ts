import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { silent } from "../../core/progress.js";
import { LmdbStore } from "../../graph-store/lmdb-store.js";
import { folder } from "../fixtures.js";

const bytes = (text) => Buffer.from(text);
const fill = (store, entries) =>
  store.replace(
    (writer) =>
      writer.append(
        "t",
        entries.map(([key, value]) => ({ key: bytes(key), value: bytes(value) })),
      ),
    silent,
  );

async function everything(records) {
  const all = [];
  for await (const batch of records.scan("t"))
    all.push(...batch.map(({ key, value }) => [key.toString(), value.toString()]));
  return all;
}

describe.each([["LMDB", () => new LmdbStore(folder())]])("%s", (_, create) => {
  test("acts as a plain map under random operations", async () => {
    const key = fc.constantFrom("a", "b", "c", "dd", "e\0");
    const operation = fc.record({
      kind: fc.constantFrom("append", "remove", "get", "scan", "reopen", "replace", "fail"),
      key,
      other: key,
      text: fc.string({ minLength: 1 }),
    });
    await fc.assert(
      fc.asyncProperty(fc.array(operation, { maxLength: 25, size: "max" }), async (operations) => {
        const store = create();
        let model = new Map();
        await fill(store, []);
        let records = await store.open();
        for (const { kind, key, other, text } of operations) {
          if (kind === "append") {
            await records.update("t", [{ keys: [bytes(key)], apply: ([old]) => [bytes(`${old ?? ""}${text}`)] }]);
            model.set(key, (model.get(key) ?? "") + text);
          } else if (kind === "remove") {
            await records.update("t", [{ keys: [bytes(key)], apply: () => [undefined] }]);
            model.delete(key);
          } else if (kind === "get") {
            expect((await records.get("t", [bytes(key), bytes(other)])).map((value) => value?.toString())).toEqual([
              model.get(key),
              model.get(other),
            ]);
          } else if (kind === "fail") {
            await expect(
              fill(store, [
                ["z", text],
                ["a", text],
              ]),
            ).rejects.toThrow(/out of order/);
          } else if (kind !== "scan") {
            if (kind === "replace") model = new Map([[key, text]]);
            if (kind === "replace") await fill(store, [...model]);
            await records.close();
            records = await store.open();
          }
          expect(await everything(records)).toEqual([...model].sort(([a], [b]) => (a < b ? -1 : 1)));
        }
        await records.close();
      }),
      { numRuns: 25 },
    );
  });

  test("scans past one batch", async () => {
    const store = create();
    const entries = Array.from({ length: 10_000 }, (_, at) => [String(at).padStart(5, "0"), `v${at}`]);
    await fill(store, entries);
    const records = await store.open();
    expect(await everything(records)).toEqual(entries);
    await records.close();
  });

  test("a reader keeps its generation through later loads, and can share it", async () => {
    const store = create();
    await fill(store, [["k", "old"]]);
    const reader = await store.open();
    for (const value of ["newer", "newest"]) await fill(store, [["k", value]]);
    const [second, live] = [await store.open(reader.generation), await store.open()];
    expect([await everything(reader), await everything(second), await everything(live)]).toEqual([
      [["k", "old"]],
      [["k", "old"]],
      [["k", "newest"]],
    ]);
    for (const each of [reader, second, live]) await each.close();
  });
});

test("a load removes the generations that nobody reads, and no other file", async () => {
  const directory = folder({ "notes.txt": "mine" });
  for (const value of ["1", "2", "3"]) await fill(new LmdbStore(directory), [["k", value]]);
  expect(readdirSync(directory).map((name) => name.replace(/^g-.*/, "generation"))).toEqual([
    "generation",
    "load.lock",
    "meta.json",
    "notes.txt",
  ]);
});

test("a store from a later release is neither read nor replaced", async () => {
  const directory = folder();
  writeFileSync(join(directory, "meta.json"), '{"format":99}');
  await expect(new LmdbStore(directory).open()).rejects.toThrow(/format version 99/);
  await expect(fill(new LmdbStore(directory), [])).rejects.toThrow(/format version 99/);
});
