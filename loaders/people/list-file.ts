/** The rows of a file that lists people. It may have a header, a title above that, or neither. */
import { type Reading, readHead, widthOf } from "../tables/csv-head.js";
import { type CsvLayout, guessLayout, headerless, layoutAt, preferring } from "../tables/csv-layout.js";
import { type NumberedRow, readRecords } from "../tables/csv-records.js";
import { isGrid } from "../tables/files.js";
import { readTypedRecords } from "../tables/typed-records.js";
import { meaningOf } from "./column-names.js";
import { hashIn, looksInternational, SMALL_NUMBER } from "./identifiers.js";
import type { People } from "./people.js";

export interface ListRecords {
  /** A column that has no name has the empty one. */
  header: string[];
  records: NumberedRow[];
}

/** Whether a cell is a key, whatever its column. */
const isKey = (cell: string): boolean => cell.includes("@") || hashIn(cell) !== undefined || looksInternational(cell);

const isHeader = (cells: string[], { type, keys }: People): boolean =>
  cells.some((cell) => meaningOf(cell, type, keys).isPlain) && !cells.some(isKey);

const namesPeople = async (rows: string[][], { graph, type }: People): Promise<boolean> =>
  rows.flat().some(isKey) || (await graph.indexesOf(type, rows.flat())).some((node) => node >= 0);

async function layoutOf(path: string, given: Reading[], people: People): Promise<CsvLayout> {
  const holdsPeople = (rows: string[][]): Promise<boolean> => namesPeople(rows, people);
  const readings = given.filter(({ separator }) => separator !== " ");
  const guess = guessLayout(path, readings, true);
  const ordered = preferring(readings, guess.separator);
  for (const reading of ordered) {
    const { rows } = reading;
    const at = rows.findIndex((cells) => isHeader(cells, people));
    // People above it show that this is a row which happens to be spelled like a header.
    if (at >= 0 && !(await holdsPeople(rows.slice(0, at).filter((cells) => widthOf(cells) >= widthOf(rows[at])))))
      return layoutAt(reading, at);
  }
  for (const reading of ordered) {
    const { separator, rows } = reading;
    if (!rows.some(widthOf) || rows.some((cells) => widthOf(cells) > 1)) continue;
    if (separator !== guess.separator && (rows.flat().some(isKey) || !(await holdsPeople(rows)))) continue;
    const firstKey = rows.findIndex(([cell]) => isKey(cell));
    const words = rows.slice(0, Math.max(0, firstKey));
    const isHeaded = words.some(widthOf) && !/\d/.test(words.join()) && !(await holdsPeople(words));
    return isHeaded ? layoutAt(reading, words.findLastIndex(widthOf)) : headerless(reading, [""]);
  }
  const [{ rows }] = ordered;
  if (!(await holdsPeople(rows.slice(0, guess.headerRow)))) return guess;
  return headerless(ordered[0], Array<string>(Math.max(...rows.map(widthOf))).fill(""));
}

/** The sheets that list people. A small number counts as an id only where the sheet has one column, since it may be any figure. */
async function sheetsOfPeople(readings: Reading[], people: People): Promise<Reading[]> {
  const sheets: Reading[] = [];
  for (const reading of readings) {
    const { rows } = reading;
    const isList = rows.every((cells) => widthOf(cells) <= 1);
    const telling = rows.map((cells) => cells.filter((cell) => isList || !SMALL_NUMBER.test(cell)));
    if (rows.some((cells) => isHeader(cells, people)) || (await namesPeople(telling, people))) sheets.push(reading);
  }
  return sheets;
}

/** The cells of one column. An empty one is the empty text. */
export const textsAt = (records: readonly NumberedRow[], at: number): string[] =>
  records.map(({ cells }) => cells[at] ?? "");

export interface ListTable {
  /** Its name, where a workbook has several that list people. */
  sheet?: string;
  /** There is at least one. */
  batches: AsyncIterable<ListRecords>;
}

export async function tablesIn(path: string, people: People): Promise<ListTable[]> {
  if (!isGrid(path)) return [{ batches: readTyped(path) }];
  const readings = await readHead(path);
  const sheets = readings[0]?.sheet ? await sheetsOfPeople(readings, people) : [];
  if (sheets.length > 1)
    return sheets.map((each) => ({ sheet: each.sheet?.name, batches: readGrid(path, [each], people) }));
  return [{ batches: readGrid(path, sheets.length > 0 ? sheets : readings, people) }];
}

async function* readGrid(path: string, readings: Reading[], people: People): AsyncGenerator<ListRecords> {
  const layout = await layoutOf(path, readings, people);
  for await (const records of readRecords(path, layout)) yield { header: layout.header, records };
}

async function* readTyped(path: string): AsyncGenerator<ListRecords> {
  const batches = readTypedRecords(path, { namesIn: (file) => file.fields, isId: () => true });
  for await (const { columns, records } of batches) yield { header: columns.map(({ name }) => name), records };
}
