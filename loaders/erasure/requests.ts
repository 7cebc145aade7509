/** Whom a list asks to have erased. Erasure cannot be undone, so a row counts only for those whom it surely means. */
import { option } from "../../core/controls.js";
import { quoted } from "../../core/errors.js";
import type { Progress } from "../../core/progress.js";
import { MAX_ID_BYTES } from "../../core/schema.js";
import type { Graph } from "../../graph-store/graph.js";
import type { ErasedPerson } from "../../storage/erasure-list.js";
import { meaningOf } from "../people/column-names.js";
import type { IdList } from "../people/id-list.js";
import { isFiller } from "../people/identifiers.js";
import { People } from "../people/people.js";
import { type ResolvedRows, resolveRows } from "../people/resolver.js";
import { badRow } from "../tables/files.js";
import { erasedPerson } from "./remember.js";

export interface Requests {
  rows: number;
  matched: number;
  nodes: number;
  ids: string[];
  /** The keys in the list, which uploads may have even where the graph has not. */
  people: ErasedPerson[];
}

interface Cell {
  text: string;
  isId: boolean;
  nodes: number[];
  prints: bigint[];
}

const isKey = ({ isId, prints }: Cell): boolean => !isId && prints.length > 0;

function cellsOf({ survey, rows, cells }: ResolvedRows, line: number, { type, keys }: People): Cell[] {
  return survey.columns.flatMap(({ at, name, ids }, place) => {
    const text = rows[line].cells[at] ?? "";
    const { kind, nodes, prints } = cells[place][line];
    // A column whose cells merely look like ids names only those whom the graph has.
    const saysIds = name === "" || meaningOf(name, type, keys).ids;
    const isId = ids && kind === undefined && (saysIds || nodes.length > 0);
    return isFiller(text.trim()) ? [] : [{ text, isId, nodes, prints }];
  });
}

/** Another system's ids may happen to be other people's here. */
async function refuseMixed(people: People, source: string, row: number, cells: Cell[]): Promise<void> {
  const id = cells.find(({ isId, nodes }) => isId && nodes.length > 0);
  const keys = cells.filter(isKey);
  if (!id || keys.length === 0 || keys.some(({ nodes }) => nodes.includes(id.nodes[0]))) return;
  const [storedKeys] = await people.graph.keysOf(people.type, Int32Array.of(id.nodes[0]));
  if (storedKeys.every((value) => value === null) && keys.every(({ nodes }) => nodes.length === 0)) return;
  throw badRow(
    source,
    row,
    `the ${people.type} ${quoted(id.text)} does not have ${quoted(keys[0].text)}, so the row may name two people`,
    `Nobody was erased. Correct it, or choose the column that counts with ${option("match")}.`,
  );
}

/** `graphs` has the live one first. */
export async function readRequests(
  graphs: readonly Graph[],
  type: string,
  list: IdList,
  { match, country, progress }: { match?: string; country?: string; progress: Progress },
): Promise<Requests> {
  const found = new Set<string>();
  const unknown = new Set<string>();
  const matched = new Set<string>();
  const requests: Pick<Requests, "rows" | "people"> = { rows: 0, people: [] };
  for (const graph of graphs) {
    const isLive = graph === graphs[0];
    const people = People.of(graph, type, country);
    if (!isLive && match !== undefined && match !== "id" && !people.keys.some(({ name }) => name === match)) continue;
    for await (const batch of resolveRows(people, list, { purpose: "seeds", match })) {
      const { source, survey, rows } = batch;
      if (isLive) for (const notice of survey.notices.splice(0)) progress.notice(`${source}: ${notice}`);
      // A key that has changed hands since the last load is its new owner's.
      const open = rows.filter(({ row, status }) => status === "matched" && !matched.has(`${row} ${source}`));
      for (const id of await graph.idsOf(type, Int32Array.from(open.flatMap(({ nodes }) => nodes)))) found.add(id);
      for (const [line, { row, status }] of rows.entries()) {
        if (status === "blank") continue;
        const cells = cellsOf(batch, line, people);
        if (!matched.has(`${row} ${source}`)) await refuseMixed(people, source, row, cells);
        if (status === "matched") matched.add(`${row} ${source}`);
        if (!isLive) continue;
        requests.rows++;
        const keys = cells.filter(isKey);
        const texts = { ids: [], keys: keys.map(({ text }) => text.trim()) };
        const prints = keys.flatMap((key) => key.prints);
        if (keys.length > 0) requests.people.push(erasedPerson(type, prints, texts));
        // Beside keys, an id that the graph lacks may be another system's, and a later user's here.
        const lone = status === "unknown" && keys.length === 0 ? cells.filter(({ isId }) => isId) : [];
        for (const { text } of lone) if (Buffer.byteLength(text) <= MAX_ID_BYTES) unknown.add(text);
      }
    }
  }
  return { ...requests, matched: matched.size, nodes: found.size, ids: [...new Set([...found, ...unknown])] };
}
