/** Finds the rows of a table that name erased people. */

import type { ErasedPerson } from "../../storage/erasure-list.js";
import { surveyColumns } from "../people/column-survey.js";
import { type ListColumn, resolveCells } from "../people/list-column.js";
import { type ListRecords, textsAt } from "../people/list-file.js";
import { People } from "../people/people.js";
import { folded } from "../tables/column-names.js";
import type { Dialect } from "../tables/dialect.js";
import type { Erasures } from "./erasures.js";
import { idTypesOf } from "./id-columns.js";

/** What is known of a table from elsewhere. */
export interface TableHints {
  /** Columns of ids, by name, with their node types. */
  columns: [name: string, type: string][];
  /** The type of any other column that could be of several. */
  likeliest?: string;
  dialect?: Dialect;
}

export interface ErasedRows {
  rows: Set<number>;
  people: Set<ErasedPerson>;
  /** Whether some row has an erased id in a column that could as well be of another type. */
  isUnclear: boolean;
}

interface Reading {
  /** For each column. */
  idTypes: string[][];
  keys: { people: People; column: ListColumn }[];
}

async function readingOf(erasures: Erasures, first: ListRecords, hints: TableHints): Promise<Reading> {
  const reading: Reading = { idTypes: [], keys: [] };
  for (const [at, name] of first.header.entries()) {
    const declared = hints.columns.find(([column]) => folded(column) === folded(name))?.[1];
    const types = declared ? [declared] : await idTypesOf(erasures, name, textsAt(first.records, at));
    reading.idTypes.push(hints.likeliest && types.includes(hints.likeliest) ? [hints.likeliest] : types);
  }
  for (const { name } of erasures.graph.schema.nodes) {
    if (!erasures.people.some(({ type }) => type === name)) continue;
    const people = People.of(erasures.graph, name);
    const { columns, others } = await surveyColumns(people, first, { purpose: "exclusions" });
    for (const column of [...columns, ...others]) reading.keys.push({ people, column: { ...column, ids: false } });
  }
  return reading;
}

/** The cells that are erased ids of these types, or distinctive ones in a column of no type, with their people. */
function erasedAmong(
  erasures: Erasures,
  cells: readonly string[],
  types: readonly string[],
): Map<string, ErasedPerson[]> {
  const erased = new Map<string, ErasedPerson[]>();
  for (const cell of new Set(cells)) {
    const type = types.find((each) => erasures.hasId(each, cell));
    if (type !== undefined) erased.set(cell, erasures.withId(type, cell));
    else if (types.length === 0 && erasures.hasDistinctiveId(cell)) erased.set(cell, []);
  }
  return erased;
}

export async function findErasedRows(
  erasures: Erasures,
  table: AsyncIterable<ListRecords> | Iterable<ListRecords>,
  hints: TableHints,
): Promise<ErasedRows> {
  const found: ErasedRows = { rows: new Set(), people: new Set(), isUnclear: false };
  const note = (row: number, people: readonly ErasedPerson[]): void => {
    found.rows.add(row);
    for (const person of people) found.people.add(person);
  };
  let reading: Reading | undefined;
  for await (const batch of table) {
    const { records } = batch;
    if (records.length === 0) continue;
    reading ??= await readingOf(erasures, batch, hints);
    for (const [at, types] of reading.idTypes.entries()) {
      const cells = textsAt(records, at);
      const erased = erasedAmong(erasures, cells, types);
      if (erased.size === 0) continue;
      found.isUnclear ||= types.length > 1;
      for (const [line, cell] of cells.entries()) if (erased.has(cell)) note(records[line].row, erased.get(cell) ?? []);
    }
    for (const { people, column } of reading.keys) {
      const cells = await resolveCells(people, column, textsAt(records, column.at), true);
      for (const [at, { prints, nodes }] of cells.entries()) {
        // A key that someone in the graph has is theirs, whoever else had it.
        const owners = nodes.length > 0 ? [] : erasures.ownersOf(prints).filter(({ type }) => type === people.type);
        if (owners.length > 0) note(records[at].row, owners);
      }
    }
  }
  return found;
}
