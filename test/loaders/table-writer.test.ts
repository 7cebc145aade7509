import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeRows, writeTable } from "../../loaders/tables/table-writer.js";
import { exactPath, Workspace } from "../../loaders/tables/workspace.js";
import { folder } from "../fixtures.js";

/** Text comes back behind a mark, since the client's decoder would drop a leading U+FEFF. */
async function readBack(path) {
  const query = `select * replace ('>' || text as text) from read_parquet(${exactPath(path)}, hive_partitioning = false)`;
  const rows = await Workspace.use((workspace) => workspace.rows(query));
  return rows.map(([text, ...rest]) => [text?.slice(1) ?? null, ...rest]);
}

test("Parquet holds the very cells, in order, whether or not a batch came encoded", async () => {
  const path = join(folder({}), "out.parquet");
  const awkward = fc.constantFrom('"', ",", "\n", "\r", "\r\n", "\0", "\\", " ", "N", "#", "=", "é", "\uFEFF", "😀");
  const row = fc.tuple(
    fc.option(fc.string({ unit: awkward, maxLength: 5 })),
    fc.option(fc.double().map((each) => each + 0)),
  );
  const batches = fc.array(fc.tuple(fc.array(row, { maxLength: 8 }), fc.boolean()), { maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(batches, fc.constantFrom(1, 2), async (given, width) => {
      const narrowed = (rows) => rows.map((cells) => cells.slice(0, width));
      const columns = [{ name: "text" }, { name: "number", type: "double" }].slice(0, width);
      await writeTable(
        path,
        columns,
        given.map(([rows, isEncoded]) => (isEncoded ? encodeRows(path, narrowed(rows)) : narrowed(rows))),
      );
      expect(await readBack(path)).toEqual(narrowed(given.flatMap(([rows]) => rows)));
    }),
    { seed: 1, numRuns: 30 },
  );
});

test("a cell of several megabytes is written whole, under a folder whose name looks like a pattern", async () => {
  const path = join(folder({ "c0=[a]*/other.txt": "" }), "c0=[a]*", "long.parquet");
  const rows = [["short"], ['a "line"\n'.repeat(700_000)], ["last"]];
  await writeTable(
    path,
    [{ name: "text" }],
    rows.map((row) => [row]),
  );
  expect(isDeepStrictEqual(await readBack(path), rows)).toBe(true);
});
