/** Erasure in one file that a user gave, or that a job wrote. */

import { rename, rm } from "node:fs/promises";
import { Drafts, flush } from "../../core/atomic-file.js";
import { hasCode } from "../../core/errors.js";
import { peopleType } from "../../core/schema.js";
import { type ListRecords, tablesIn } from "../people/list-file.js";
import { People } from "../people/people.js";
import { readHead } from "../tables/csv-head.js";
import { guessLayout } from "../tables/csv-layout.js";
import { readRecords } from "../tables/csv-records.js";
import type { Dialect } from "../tables/dialect.js";
import { formatOf } from "../tables/files.js";
import { readWorkbook } from "../tables/workbook.js";
import { type ErasedRows, findErasedRows, type TableHints } from "./erased-rows.js";
import type { Erasures } from "./erasures.js";
import { mentionsErased } from "./quotations.js";
import { copyWithout, rawLines, type TableReader } from "./table-rewrite.js";

/** A table that was accepted only in some dialect is read in that. */
function readerOf({ graph }: Erasures, dialect?: Dialect): TableReader {
  return async function* (path) {
    if (!dialect || formatOf(path) !== "csv") {
      const [{ batches }] = await tablesIn(path, People.of(graph, peopleType(graph.schema)));
      return yield* batches;
    }
    const layout = guessLayout(path, await readHead(path, dialect), dialect.header);
    for await (const records of readRecords(path, layout)) yield { header: layout.header, records };
  };
}

/** Every row counts as data, whatever is above the header. */
function sheetTable(rows: string[][]): ListRecords {
  const width = rows.reduce((most, cells) => Math.max(most, cells.filter(Boolean).length), 0);
  const header = rows.find((cells) => cells.filter(Boolean).length === width) ?? [];
  return { header, records: rows.map((cells, at) => ({ row: at + 1, cells })) };
}

async function findInTables(erasures: Erasures, path: string, hints: TableHints): Promise<ErasedRows[]> {
  if (formatOf(path) !== "xlsx")
    return [await findErasedRows(erasures, readerOf(erasures, hints.dialect)(path), hints)];
  const found: ErasedRows[] = [];
  for (const { rows } of await readWorkbook(path))
    found.push(await findErasedRows(erasures, [sheetTable(rows)], hints));
  return found;
}

/** Nothing, if the file names nobody who is erased. */
export async function findInFile(erasures: Erasures, path: string, hints: TableHints): Promise<ErasedRows | undefined> {
  try {
    const found = (await findInTables(erasures, path, hints)).filter(({ rows }) => rows.size > 0);
    return found[0] && { ...found[0], people: new Set(found.flatMap(({ people }) => [...people])) };
  } catch (error) {
    if (!hasCode(error, "bad-input")) throw error;
  }
  // What is no table has no rows to drop, so any mention condemns all of it.
  for await (const lines of rawLines(path))
    if (lines.some((line) => mentionsErased(erasures, Buffer.from(line, "latin1").toString().trim())))
      return { rows: new Set(), people: new Set(), isUnclear: true };
  return undefined;
}

/**
 * Replaces a file by one without the rows that were found. False where that cannot be done, and the whole file must go.
 * `publish` puts the new file in place.
 */
export async function eraseFromTable(
  erasures: Erasures,
  path: string,
  { rows, isUnclear }: ErasedRows,
  dialect?: Dialect,
  publish = (draft: string): Promise<void> => rename(draft, path),
): Promise<boolean> {
  const draft = await new Drafts().add(path);
  try {
    if (isUnclear || !(await copyWithout(path, draft, rows, readerOf(erasures, dialect)))) return false;
    await flush(draft);
    await publish(draft);
    return true;
  } finally {
    await rm(draft, { force: true });
  }
}
