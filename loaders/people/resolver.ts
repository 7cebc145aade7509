/** The one way from a list to people: seeds, exclusions, negatives, opt-outs and conversions are all read here. */
import { option } from "../../core/controls.js";
import { badInput, quoted } from "../../core/errors.js";
import type { Fingerprint } from "../../core/fingerprints.js";
import type { NumberedRow } from "../tables/csv-records.js";
import { badRow, expandFiles } from "../tables/files.js";
import { idColumnOf, refuseDamagedIds } from "../tables/id-table.js";
import { type ListOptions, type Survey, surveyColumns } from "./column-survey.js";
import { fileOf, type IdList } from "./id-list.js";
import { isFiller } from "./identifiers.js";
import { isDamagedNumber, type ResolvedCell, resolveCells } from "./list-column.js";
import { type ListRecords, tablesIn, textsAt } from "./list-file.js";
import type { People } from "./people.js";

export interface ResolvedRow extends NumberedRow {
  /** A row is blank if it has nothing in any column that names people. */
  status: "matched" | "unknown" | "blank";
  /** Of its ids and keys, whether or not the graph has them. */
  prints: Fingerprint[];
  nodes: number[];
}

export interface ResolvedRows {
  /** The file, with the sheet where it has several; or "the list". */
  source: string;
  header: string[];
  survey: Survey;
  rows: ResolvedRow[];
  /** For each of the survey's columns, its cells in these rows. */
  cells: ResolvedCell[][];
}

const BATCH = 4096;

async function* entriesOf(list: readonly string[]): AsyncGenerator<ListRecords> {
  for (let first = 0; first === 0 || first < list.length; first += BATCH) {
    const records = list
      .slice(first, first + BATCH)
      .map((entry, at) => ({ row: first + at + 1, cells: [String(entry)] }));
    yield { header: [""], records };
  }
}

/** The same batches, with enough rows in the first to tell what the columns hold. */
async function* withFullStart(source: AsyncIterable<ListRecords>): AsyncGenerator<ListRecords> {
  let start: ListRecords | undefined;
  let isStarted = false;
  for await (const batch of source) {
    if (isStarted) {
      yield batch;
      continue;
    }
    start = { header: batch.header, records: [...(start?.records ?? []), ...batch.records] };
    isStarted = start.records.length >= BATCH;
    if (isStarted) yield start;
  }
  if (start && !isStarted) yield start;
}

/** A spreadsheet turns long numbers into 4.15555E+09, and the person is then lost to the list. */
async function refuseDamaged(
  people: People,
  { source, survey, rows, cells }: ResolvedRows,
  isExclusion: boolean,
): Promise<void> {
  for (const [place, { at, ids, phones }] of survey.columns.entries()) {
    const suspects = rows.flatMap(({ row, status, cells: texts }, line) =>
      cells[place][line].nodes.length === 0 &&
      (isExclusion || status !== "matched") &&
      /\d[.,E’\s]/i.test(texts[at] ?? "")
        ? [{ path: source, row, id: texts[at] ?? "" }]
        : [],
    );
    if (ids) await refuseDamagedIds(suspects, idColumnOf(people.graph, people.type));
    const damaged = phones && isExclusion && suspects.find(({ id }) => isDamagedNumber(id));
    if (damaged)
      throw badRow(
        source,
        damaged.row,
        `the phone number ${quoted(damaged.id)} was saved as a decimal number, and has lost digits`,
        "Export that column as text.",
      );
  }
}

function noColumn(source: string, header: string[], { type, keys }: People, { purpose, match }: ListOptions): Error {
  const wanted = purpose === "seeds" && match !== undefined ? [match] : ["id", ...keys.map(({ name }) => name)];
  const names = header.filter(Boolean).slice(0, 30).map(quoted).join(", ");
  return badInput(
    `${source}: no column can be compared with the graph's ${type} nodes${names && ` (it has ${names})`}.`,
    `List them by ${wanted.join(" or ")}, in a column of that name${wanted[0] === match ? `, or drop ${option("match", "Match by key")}` : ""}.`,
  );
}

async function* resolveTable(
  people: People,
  source: string,
  batches: AsyncIterable<ListRecords>,
  options: ListOptions,
): AsyncGenerator<ResolvedRows> {
  let survey: Survey | undefined;
  for await (const { header, records } of withFullStart(batches)) {
    survey ??= await surveyColumns(people, { header, records }, options);
    const { columns, others } = survey;
    if (!survey.isComparable && records.length > 0) throw noColumn(source, header, people, options);
    const cells: ResolvedCell[][] = [];
    for (const column of [...columns, ...others])
      cells.push(await resolveCells(people, column, textsAt(records, column.at), options.purpose === "exclusions"));
    const rows = records.map(({ row, cells: texts }, line): ResolvedRow => {
      const prints = cells.flatMap((column) => column[line].prints);
      const nodes = [...new Set(cells.flatMap((column) => column[line].nodes))];
      const isBlank = prints.length === 0 && columns.every(({ at }) => isFiller(texts[at]?.trim() ?? ""));
      return { row, cells: texts, status: nodes.length > 0 ? "matched" : isBlank ? "blank" : "unknown", prints, nodes };
    });
    yield { source, header, survey, rows, cells };
  }
}

/** Every row of a list, with the people that it names. Each file is read for itself, and gives at least one batch. */
export async function* resolveRows(people: People, list: IdList, options: ListOptions): AsyncGenerator<ResolvedRows> {
  const pattern = fileOf(list);
  if (pattern === undefined)
    return yield* resolveTable(people, "the list", entriesOf(list as readonly string[]), options);
  for (const path of await expandFiles(pattern)) {
    const tables = await tablesIn(path, people);
    if (tables.length > 1 && options.purpose !== "exclusions")
      throw badInput(
        `${path} lists people on several sheets: ${tables.map(({ sheet = "" }) => quoted(sheet)).join(", ")}.`,
        "Save the one that you mean as a file of its own.",
      );
    for (const { sheet, batches } of tables) {
      const source = sheet === undefined ? path : `${path}, sheet ${quoted(sheet)}`;
      for await (const batch of resolveTable(people, source, batches, options)) {
        await refuseDamaged(people, batch, options.purpose === "exclusions");
        yield batch;
      }
    }
  }
}
