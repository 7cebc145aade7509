/** Decides, from a list's header and first rows, which of its columns name people, and how to read each. */
import { range } from "../../core/arrays.js";
import { quoted } from "../../core/errors.js";
import { findNamed, type Key } from "../../core/schema.js";
import { idRank, meaningOf } from "./column-names.js";
import { EMAIL, ID, idPrints, namespaceOf, PHONE, SMALL_NUMBER } from "./identifiers.js";
import { type ListColumn, type ResolvedCell, resolveCells } from "./list-column.js";
import { type ListRecords, textsAt } from "./list-file.js";
import type { People } from "./people.js";
import { MAX_PHONE_LENGTH } from "./phone.js";

export interface ListOptions {
  /** An exclusion takes in everyone whom it could mean. The others take those whom it surely means. */
  purpose: "seeds" | "negatives" | "exclusions";
  /** `id` or a key. Seeds are found by it alone. In any list, a column of ids is also tried as that key. */
  match?: string;
}

export interface Survey {
  /** The columns that name people. */
  columns: ListColumn[];
  /** The others, where a stray email address still counts. */
  others: ListColumn[];
  notices: string[];
  /** Whether any of the columns could match. Phone numbers cannot, where the graph has none. */
  isComparable: boolean;
}

interface Trial {
  column: ListColumn;
  cells: ResolvedCell[];
  /** Whether only its cells, and not its header, suggest ids or text keys. */
  isGuess: boolean;
}

const PHONE_LIKE = /^(?!\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{4}$)[\d\s().+-]{7,}(\s*(x|ext\.?)\s*\d+)?$/i;
const SAMPLE_IDS = 100;

const matchesIn = ({ cells }: Pick<Trial, "cells">): number => new Set(cells.flatMap(({ nodes }) => nodes)).size;
const holdsKeys = ({ column, cells }: Trial): boolean =>
  !column.ids && (column.hashes.length > 0 || cells.some(({ kind }) => kind !== undefined));

function byHeader(header: string[], at: number, people: People, key?: Key): ListColumn {
  const name = header[at];
  const texts = people.keys.filter(({ kind }) => kind === "text");
  if (name === "" && header.length === 1)
    return { at, name, ids: true, phones: people.keys.some(({ kind }) => kind === "phone"), texts, hashes: [] };
  const { ids, emails, phones, keys } = meaningOf(name, people.type, people.keys);
  const tried = ids && key ? [key] : keys;
  return {
    at,
    name,
    ids,
    phones: phones || tried.some(({ kind }) => kind === "phone"),
    texts: tried.filter(({ kind }) => kind === "text"),
    hashes: [...new Set([...(emails ? [EMAIL] : []), ...(phones ? [PHONE] : []), ...keys.map(namespaceOf)])],
  };
}

function narrowed(column: ListColumn, key: Key | undefined): ListColumn {
  const only = key ? namespaceOf(key) : ID;
  const isOfAnotherKind = column.hashes.length > 0 && !column.hashes.includes(only);
  return {
    ...column,
    ids: column.ids && !key,
    phones: column.phones && only === PHONE,
    texts: column.texts.filter((text) => text === key),
    hashes: isOfAnotherKind ? [] : column.hashes.filter((each) => each === only),
    only,
  };
}

/** The ways in which a column with an unknown header could still hold people. */
function guessesFor(column: ListColumn, texts: string[], { keys }: People): ListColumn[] {
  const filled = texts.filter(Boolean);
  const allows = (namespace: bigint): boolean => (column.only ?? namespace) === namespace;
  const hasPhones =
    keys.some(({ kind }) => kind === "phone") &&
    2 * filled.filter((text) => text.length <= MAX_PHONE_LENGTH && PHONE_LIKE.test(text)).length > filled.length;
  return [
    ...(allows(ID) ? [{ ...column, ids: true }] : []),
    ...(allows(PHONE) && hasPhones ? [{ ...column, phones: true }] : []),
    ...keys.flatMap((key) => (key.kind === "text" && allows(namespaceOf(key)) ? [{ ...column, texts: [key] }] : [])),
  ];
}

/** How many rows find the same person in `trial` as in the trusted columns, and how many find another. */
async function compare(people: People, trial: Trial, trusted: Trial[]): Promise<{ same: number; other: number }> {
  const tally = { same: 0, other: 0 };
  const doubted: { node: number; kinds: ResolvedCell["kind"][] }[] = [];
  for (const [row, { nodes }] of trial.cells.entries()) {
    if (nodes.length === 0) continue;
    const cells = trusted.map((each) => each.cells[row]);
    const named = cells.flatMap((cell) => cell.nodes);
    if (named.length > 0) tally[named.some((node) => nodes.includes(node)) ? "same" : "other"]++;
    else if (!holdsKeys(trial)) doubted.push({ node: nodes[0], kinds: cells.map(({ kind }) => kind) });
  }
  // A row whose address is not its user's may only be out of date, so it counts for less.
  const values = await people.graph.keysOf(
    people.type,
    Int32Array.from(doubted, ({ node }) => node),
  );
  for (const [at, { kinds }] of doubted.entries())
    if (people.keys.some(({ kind }, key) => values[at][key] && kinds.some((each) => each === kind || each === "hash")))
      tally.other += 1 / 3;
  return tally;
}

/** Whether the graph has anything of the kind that a column holds. */
async function isComparable({ graph, type, keys }: People, trial: Trial): Promise<boolean> {
  const { column, cells } = trial;
  if (matchesIn(trial) > 0 || column.texts.length > 0) return true;
  const isKeyless = ({ kind, prints }: ResolvedCell): boolean => kind === undefined && prints.length > 0;
  if (column.ids && (cells.some(isKeyless) || cells.every(({ kind }) => kind === undefined))) return true;
  const held = new Set(keys.map(namespaceOf));
  // The ids themselves may be addresses, numbers or their hashes.
  const ids = await graph.idsOf(type, range(0, Math.min(SAMPLE_IDS, graph.nodeCount(type))));
  if (ids.some((id) => idPrints(id).length > 1)) held.add(EMAIL).add(PHONE);
  const isHeld = ({ kind }: ResolvedCell): boolean =>
    kind === "hash"
      ? column.hashes.length === 0 && (column.ids || held.size > 0)
      : kind !== undefined && held.has(kind === "email" ? EMAIL : PHONE);
  return column.hashes.some((namespace) => held.has(namespace)) || cells.some(isHeld);
}

export async function surveyColumns(
  people: People,
  { header, records }: ListRecords,
  { purpose, match }: ListOptions,
): Promise<Survey> {
  const isGenerous = purpose === "exclusions";
  if (match !== undefined) findNamed("key", [{ name: "id" }, ...people.keys], match);
  const key = people.keys.find(({ name }) => name === match);
  const survey: Survey = { columns: [], others: [], notices: [], isComparable: false };
  const trials: Trial[] = [];
  for (const at of header.keys()) {
    const named = byHeader(header, at, people, key);
    const column = purpose === "seeds" && match !== undefined ? narrowed(named, key) : named;
    const texts = textsAt(records, at);
    const attempt = async (reading: ListColumn, isGuess: boolean): Promise<Trial> => ({
      column: reading,
      cells: await resolveCells(people, reading, texts, isGenerous),
      isGuess,
    });
    const plain = await attempt(column, false);
    const isNamed = column.ids || column.phones || column.texts.length > 0 || column.hashes.length > 0;
    if (isNamed || plain.cells.some(({ kind }) => kind !== undefined && kind !== "phone")) {
      trials.push(plain);
      continue;
    }
    const found = holdsKeys(plain) ? [plain] : [];
    for (const guess of guessesFor(column, texts, people)) {
      const trial = await attempt(guess, !guess.phones);
      if (matchesIn(trial) > 0) found.unshift(trial);
    }
    if (found.length > 0) trials.push(found.sort((a, b) => matchesIn(b) - matchesIn(a))[0]);
    else if (isGenerous) survey.others.push(column);
  }

  // Keys are trusted before ids, which another system may also have, and those before guesses.
  const rank = (trial: Trial): number => {
    if (trial.isGuess) return 4;
    return holdsKeys(trial) ? 0 : 1 + idRank(trial.column.name, people.type);
  };
  const trusted: Trial[] = [];
  for (const trial of trials.sort((a, b) => rank(a) - rank(b) || matchesIn(b) - matchesIn(a))) {
    const { column, cells, isGuess } = trial;
    const { same, other } = await compare(people, trial, trusted);
    const isContradicted = other > 0.9 && same < other / 4;
    const isTelling = cells.some(
      ({ nodes }, row) => nodes.length > 0 && !SMALL_NUMBER.test(records[row].cells[column.at] ?? ""),
    );
    if (isGuess && (isContradicted || !(isTelling || same > 2 * other))) continue;
    const finding = `the column ${quoted(column.name || String(column.at + 1))} names other users than the rest of its rows do`;
    if (isContradicted)
      survey.notices.push(isGenerous ? `${finding}. Both are kept out.` : `${finding}, so it is left out.`);
    if (isGenerous || !isContradicted) trusted.push(trial);
  }
  for (const trial of trusted) survey.isComparable ||= await isComparable(people, trial);
  survey.columns = trusted.map(({ column }) => column).sort((a, b) => a.at - b.at);
  return survey;
}
