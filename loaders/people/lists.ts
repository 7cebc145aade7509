/** A whole list, resolved: its people, an account of its rows, and the refusal of one that would do nothing. */
import { z } from "zod";
import { option, perSurface } from "../../core/controls.js";
import { badInput, quoted } from "../../core/errors.js";
import { FingerprintCollector, type FingerprintSet } from "../../core/fingerprints.js";
import { type Progress, silent } from "../../core/progress.js";
import type { ListOptions } from "./column-survey.js";
import { fileOf, type IdList, isTableName, nameOf, sourceName } from "./id-list.js";
import type { People } from "./people.js";
import { type ResolvedRows, resolveRows } from "./resolver.js";

export const rowCountsShape = z.object({ matched: z.int(), unknown: z.int(), blank: z.int() });
export type RowCounts = z.output<typeof rowCountsShape>;

export interface MatchedList {
  name: string;
  rows: RowCounts;
  /** The columns that name people. */
  columns: string[];
  /** The distinct nodes, in ascending order, so that the order of the list does not matter. */
  nodes: Int32Array;
  /** Of its rows, and of every account and key of the people whom they name. */
  prints: FingerprintSet;
  /** A few ids that the graph lacks. Keys are personal, and are never among them. */
  examples: string[];
  notices: string[];
  /** A file of it that has enough rows to be sure, and names nobody in the graph. */
  missed?: { source: string; rows: number };
}

export interface MatchOptions extends ListOptions {
  /** Leaves out of `prints` the other accounts of the people in it. */
  isLiteral?: boolean;
  onRows?(rows: ResolvedRows): void | Promise<void>;
}

const MAX_EXAMPLES = 5;
/** So many rows that all miss are not strangers, but ids or keys of another kind. */
const MIN_TELLING_ROWS = 20;

export const rowsIn = ({ matched, unknown, blank }: RowCounts): number => matched + unknown + blank;

/** The unknown entries that are ids, and could be no key. */
function examplesIn({ survey, rows, cells }: ResolvedRows): string[] {
  const place = survey.columns.findIndex(({ ids, phones, texts }) => ids && !phones && texts.length === 0);
  if (place < 0) return [];
  const { at } = survey.columns[place];
  return rows
    .filter(({ status, cells: texts }, line) => status === "unknown" && texts[at] && !cells[place][line].kind)
    .slice(0, MAX_EXAMPLES)
    .map(({ cells: texts }) => texts[at] ?? "");
}

/** Taken for an id, the name of a file would keep nobody out. */
function refuseFileNames({ rows }: ResolvedRows): void {
  const name = rows.find(({ status, cells }) => status === "unknown" && isTableName(cells[0] ?? ""))?.cells[0];
  if (name)
    throw badInput(
      `The list has the entry ${quoted(name)}, which is not an id.`,
      perSurface({ library: `Name a file as { file: ${quoted(name)} }.`, other: "List the people themselves." }),
    );
}

export async function matchList(people: People, list: IdList, options: MatchOptions): Promise<MatchedList> {
  const personsOf = people.linker(options.isLiteral);
  const prints = new FingerprintCollector();
  const nodes = new Set<number>();
  const linked = new Set<number>();
  const columns = new Set<string>();
  const notices = new Set<string>();
  const examples: string[] = [];
  const bySource = new Map<string, RowCounts>();
  for await (const batch of resolveRows(people, list, options)) {
    const { source, survey } = batch;
    if (fileOf(list) === undefined) refuseFileNames(batch);
    const counts = bySource.get(source) ?? { matched: 0, unknown: 0, blank: 0 };
    bySource.set(source, counts);
    const fresh: number[] = [];
    for (const row of batch.rows) {
      counts[row.status]++;
      prints.add(row.prints);
      for (const node of row.nodes) if (nodes.size < nodes.add(node).size) fresh.push(node);
    }
    for (const person of await personsOf(Int32Array.from(fresh))) {
      const isNew = person.accounts.length === 1 || linked.size < linked.add(person.accounts[0]).size;
      if (isNew) prints.add(person.prints);
    }
    for (const { name } of survey.columns) if (name !== "") columns.add(name);
    for (const notice of survey.notices) notices.add(`In ${sourceName(list, source)}, ${notice}`);
    if (examples.length < MAX_EXAMPLES) examples.push(...examplesIn(batch).slice(0, MAX_EXAMPLES - examples.length));
    await options.onRows?.(batch);
  }
  const total = (status: keyof RowCounts): number =>
    [...bySource.values()].reduce((sum, each) => sum + each[status], 0);
  const missed = [...bySource].find(([, counts]) => counts.matched === 0 && rowsIn(counts) >= MIN_TELLING_ROWS);
  return {
    name: nameOf(list),
    rows: { matched: total("matched"), unknown: total("unknown"), blank: total("blank") },
    columns: [...columns],
    nodes: Int32Array.from(nodes).sort(),
    prints: prints.finish(),
    examples,
    notices: [...notices],
    missed: missed && { source: missed[0], rows: rowsIn(missed[1]) },
  };
}

export interface ReadOptions extends MatchOptions {
  allowUnmatched?: boolean;
  progress?: Progress;
}

/** Matches a list for a job: it says what was not found, and refuses a list that misses everyone. */
export async function readList(people: People, list: IdList, options: ReadOptions): Promise<MatchedList> {
  const { purpose, match, allowUnmatched, progress = silent } = options;
  const found = await matchList(people, list, options);
  const { rows, missed, examples } = found;
  const source = fileOf(list) ?? "the list";
  const example = examples.length > 0 ? `, such as ${quoted(examples[0])}` : "";
  const names = purpose === "seeds" && match !== undefined ? [match] : ["id", ...people.keys.map(({ name }) => name)];
  const remedy = `List them by ${names.join(" or ")}, as the graph has them`;
  const noneOf = (count: number, where: string): string =>
    `None of the ${count} ${purpose} in ${where} is a ${people.type} in the graph${example}.`;
  if (purpose === "seeds" && rows.matched === 0)
    throw badInput(rows.unknown > 0 ? noneOf(rowsIn(rows), source) : `There are no seeds in ${source}.`, `${remedy}.`);
  // Exclusions that all fail to match would let in the very people who must be kept out.
  if (purpose !== "seeds" && missed && !allowUnmatched)
    throw badInput(
      noneOf(missed.rows, missed.source),
      `${remedy}, or use ${option("allowUnmatched", "Accept lists that match nobody")} if that is so.`,
    );
  for (const notice of found.notices) progress.notice(notice);
  if (rowsIn(rows) === 0 && fileOf(list) !== undefined) progress.notice(`${source} lists nobody.`);
  const among = `of the ${rowsIn(rows)} ${purpose} in ${source}`;
  if (rows.unknown > 0) progress.notice(`${rows.unknown} ${among} are not in the graph${example}.`);
  if (rows.blank > 0) progress.notice(`${rows.blank} ${among} are blank.`);
  return found;
}
