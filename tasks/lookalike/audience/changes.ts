/**
 * How an audience differs from an earlier file of it. The rows themselves are compared, so a person who has been erased
 * since, or has a new address, is removed under the very keys that were uploaded.
 */
import { option } from "../../../core/controls.js";
import { badInput, quoted } from "../../../core/errors.js";
import { type Fingerprint, FingerprintCollector, type FingerprintSet } from "../../../core/fingerprints.js";
import { hashIn, ID, printOf } from "../../../loaders/people/identifiers.js";
import { tablesIn } from "../../../loaders/people/list-file.js";
import type { People } from "../../../loaders/people/people.js";
import { expandFiles } from "../../../loaders/tables/files.js";
import { type Cell, type OutputColumn, writeTable } from "../../../loaders/tables/table-writer.js";
import type { AudienceTable } from "./table.js";

type Rows = () => AsyncIterable<Cell[][]>;

const printOfRow = (cells: Cell[]): Fingerprint => printOf(ID, JSON.stringify(cells.map((cell) => cell || "")));

async function printsOf(rows: Rows, identify: (row: Cell[]) => Cell[]): Promise<FingerprintSet> {
  const prints = new FingerprintCollector();
  for await (const batch of rows()) prints.add(batch.map((row) => printOfRow(identify(row))));
  return prints.finish();
}

/** Writes the rows that `isChanged` picks, and returns their number. */
async function writeChanged(
  path: string,
  columns: OutputColumn[],
  rows: Rows,
  isChanged: (row: Cell[]) => boolean,
): Promise<number> {
  let count = 0;
  async function* changed(): AsyncGenerator<Cell[][]> {
    for await (const batch of rows()) {
      const kept = batch.filter(isChanged);
      count += kept.length;
      yield kept;
    }
  }
  await writeTable(path, columns, changed());
  return count;
}

/** Writes the rows that are new, and those that are gone. Returns how many each file has. */
export type ChangeWriter = (
  now: Rows,
  paths: { add: string; remove: string },
) => Promise<{ add: number; remove: number }>;

/** The earlier file must name people as `table` does. */
export async function changesSince(pattern: string, people: People, table: AudienceTable): Promise<ChangeWriter> {
  const identifying = table.identifying.map((at) => table.columns[at]);
  const names = identifying.map(({ name }) => name);
  if (names.length === 0)
    throw badInput("The audience has no column of ids or keys.", `Add one to ${option("columns")}.`);
  const differs = (path: string, how: string): Error =>
    badInput(
      `${path} ${how}, so it cannot be compared with this audience.`,
      `Give the ${option("for")}, or the ${option("columns")} and ${option("hash")}, that it was written with.`,
    );
  // With the identifying columns alone.
  async function* rows(): AsyncGenerator<Cell[][]> {
    for (const path of await expandFiles(pattern)) {
      const [{ batches }] = await tablesIn(path, people);
      for await (const { header, records } of batches) {
        const unused = header.map((name) => name.toLowerCase());
        const places = names.map((name) => {
          const at = unused.indexOf(name.toLowerCase());
          if (at < 0) throw differs(path, `has no column ${quoted(name)}`);
          unused[at] = "";
          return at;
        });
        const batch = records.map(({ cells }) => places.map((at) => cells[at] || null));
        const isPlainKey = (cell: string | null, at: number): boolean =>
          cell !== null && names[at] !== "id" && !hashIn(cell);
        if (table.written?.isHashed && batch.some((cells) => cells.some(isPlainKey)))
          throw differs(path, "has keys that are not hashed");
        yield batch;
      }
    }
  }
  const earlier = await printsOf(rows, (row) => row);
  const identify = (row: Cell[]): Cell[] => table.identifying.map((at) => row[at]);
  return async (now, paths) => {
    const current = await printsOf(now, identify);
    return {
      add: await writeChanged(paths.add, table.columns, now, (row) => !earlier.has(printOfRow(identify(row)))),
      remove: await writeChanged(paths.remove, identifying, rows, (row) => !current.has(printOfRow(row))),
    };
  };
}
