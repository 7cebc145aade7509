/** Tables about nodes: seed lists, exclusions, labels, rows to score. */
import { badInput, choices, quoted } from "../../core/errors.js";
import type { Graph } from "../../graph-store/graph.js";
import { findColumn, hasColumn } from "./column-names.js";
import { readHead, widthOf } from "./csv-head.js";
import { type CsvLayout, guessLayout, headerless, layoutAt, preferring, refuseSeveralSheets } from "./csv-layout.js";
import { type NumberedRow, readRecords } from "./csv-records.js";
import type { TableFile } from "./file-contract.js";
import { badRow, expandFiles, isGrid } from "./files.js";
import type { OutputColumn } from "./table-writer.js";
import { readTypedRecords } from "./typed-records.js";

export interface IdRow extends NumberedRow {
  path: string;
  id: string;
}

export interface IdRows {
  columns: OutputColumn[];
  rows: IdRow[];
}

/** What makes a column, or a headerless line, one of ids. */
export interface IdColumn {
  /** The names that it may have, the preferred first. */
  names: readonly string[];
  /** Whether any of these texts is an id that the graph has. */
  knowsAny(texts: string[]): Promise<boolean>;
}

export function idColumnOf(graph: Graph, type: string): IdColumn {
  return {
    names: [...new Set(["id", type, `${type}_id`, `${type} id`, `${type}id`, `${type}.id`, "user", "user_id"])],
    knowsAny: async (texts) => (await graph.indexesOf(type, texts)).some((index) => index >= 0),
  };
}

function noIdColumn(place: string, header: readonly string[], names: readonly string[]): Error {
  return badInput(
    `${place}: there is no column ${quoted(names[0])}.`,
    `Give that name to the column of ids, or list one id on each line. ${choices(names[0], header)}`,
  );
}

async function layoutOf(path: string, { names, knowsAny }: IdColumn): Promise<CsvLayout> {
  const readings = (await readHead(path)).filter(({ separator }) => separator !== " ");
  const guess = guessLayout(path, readings, true);
  const ordered = preferring(readings, guess.separator);
  const isHeader = (cells: string[]): boolean => names.some((name) => hasColumn(cells, name));
  const headed = ordered.filter(({ rows }) => rows.some(isHeader));
  const filled = ordered.filter(({ rows }) => rows.some(widthOf));
  refuseSeveralSheets(path, headed.length > 0 ? headed : filled, "Put the rows on one sheet, or save one as CSV.");
  for (const reading of headed) {
    const at = reading.rows.findIndex(isHeader);
    // Ids above it show that this is an id which happens to be spelled like a header.
    const above = reading.rows.slice(0, Math.max(0, at)).flatMap((cells) => (widthOf(cells) === 1 ? [cells[0]] : []));
    if (!(widthOf(reading.rows[at]) === 1 && (await knowsAny(above)))) return layoutAt(reading, at);
  }
  for (const reading of filled) {
    const { separator, rows } = reading;
    const isList = rows.every((cells) => widthOf(cells) <= 1);
    if (isList && (separator === guess.separator || (await knowsAny(rows.map(([cell]) => cell)))))
      return headerless(reading, [names[0]]);
  }
  throw noIdColumn(`${path}, row ${guess.headerRow}`, guess.header, names);
}

async function* readFile(path: string, idColumn: IdColumn): AsyncGenerator<IdRows> {
  const toRows = (columns: OutputColumn[], place: string, records: NumberedRow[]): IdRows => {
    const header = columns.map(({ name }) => name);
    const name = idColumn.names.find((each) => hasColumn(header, each));
    if (name === undefined) throw noIdColumn(place, header, idColumn.names);
    const at = findColumn(header, name, place);
    const rows = records.map(({ row, cells }) => {
      const id = cells[at];
      if (!id?.trim())
        throw badRow(path, row, `the id in column ${quoted(header[at])} is empty`, "Fill it in, or remove the row.");
      return { path, row, id, cells };
    });
    return { columns: columns.with(at, { name: header[at] }), rows };
  };
  if (isGrid(path)) {
    const layout = await layoutOf(path, idColumn);
    const columns = layout.header.map((name) => ({ name }));
    for await (const records of readRecords(path, layout))
      yield toRows(columns, `${path}, row ${layout.headerRow}`, records);
    return;
  }
  const isId = (name: string): boolean => hasColumn(idColumn.names, name);
  const namesIn = ({ header, fields }: TableFile): string[] => (header.some(isId) ? header : fields);
  for await (const { columns, records } of readTypedRecords(path, { namesIn, isId }))
    yield toRows(columns, path, records);
}

/** The rows of a table that has a column of ids, or of a list with one id on each line. There is at least one batch. */
export async function* readIdTable(pattern: string, idColumn: IdColumn): AsyncGenerator<IdRows> {
  for (const path of await expandFiles(pattern)) yield* readFile(path, idColumn);
}

/** A whole number as a spreadsheet may show it: 12,345. */
export const GROUPED_DIGITS = "[1-9]\\d{0,2}([,.’ \u00a0\u202f]\\d{3})+";
const GROUPED = new RegExp(`^${GROUPED_DIGITS}$`);

/** The ids that a spreadsheet may have shown as this number. */
function originalsOf(id: string): string[] {
  const whole = /^(-?\d+)[.,]0+$/.exec(id)?.[1];
  return [...(whole === undefined ? [] : [whole]), ...(GROUPED.test(id) ? [id.replace(/\D/g, "")] : [])];
}

/** Refuses an id that the graph lacks only because a spreadsheet has formatted it as a number. */
export async function refuseDamagedIds(
  unknown: readonly Omit<IdRow, "cells">[],
  { knowsAny }: IdColumn,
): Promise<void> {
  for (const { path, row, id } of unknown) {
    const originals = originalsOf(id);
    if (/^\d([.,]\d+)?E\+\d\d$/i.test(id) || (originals.length > 0 && (await knowsAny(originals)))) {
      const how = GROUPED.test(id) ? "with thousands separators" : "as a decimal number";
      throw badRow(
        path,
        row,
        `the id ${quoted(id)} was saved ${how}, so it does not match the id that it was`,
        "Export that column as text.",
      );
    }
  }
}

/** Each row's node, or -1 for an id that the graph lacks. One that a spreadsheet has damaged is refused. */
export async function nodesOfRows(graph: Graph, type: string, rows: readonly IdRow[]): Promise<Int32Array> {
  const ids = rows.map(({ id }) => id);
  const nodes = await graph.indexesOf(type, ids);
  const unknown = rows.filter((_, at) => nodes[at] < 0);
  await refuseDamagedIds(unknown, idColumnOf(graph, type));
  return nodes;
}
