/** What must be done while the store still knows who an erased node was. */

import { type Fingerprint, FingerprintCollector } from "../../core/fingerprints.js";
import { nodeType, relationsOf } from "../../core/schema.js";
import { keysOf } from "../../core/text-keys.js";
import type { Graph } from "../../graph-store/graph.js";
import { DEFAULT_STORE } from "../../graph-store/store.js";
import { erasedIndexes } from "../../graph-store/updates/claims.js";
import type { NodeUpdate, Update } from "../../graph-store/updates/update.js";
import { GraphWriter } from "../../graph-store/updates/writer.js";
import { addErased, type ErasedPerson } from "../../storage/erasure-list.js";
import { parseCatalogue } from "../../storage/ledger/catalogue-text.js";
import { withLedger } from "../../storage/ledger/open-ledger.js";
import { eraseRecords } from "../../storage/ledger/user-key.js";
import { withRecords } from "../../storage/open.js";
import { SuppressionList } from "../../storage/suppression-list.js";
import { idPrints, keyPrints } from "../people/identifiers.js";
import { MAX_ACCOUNTS, People } from "../people/people.js";

/** Whether a text would not be anything else by chance, as `42` and `london` would. */
export const isDistinctive = (text: string): boolean =>
  /.@.|^\+\d{8}/.test(text) || (text.length >= 8 && /\d/.test(text) && /\p{L}/u.test(text));

/** A bag of words has its texts in lower case. */
const keysOfSpellings = (texts: readonly string[]): number[] => [
  ...keysOf([...new Set(texts.flatMap((text) => [text, text.toLowerCase()]))]),
];

export function erasedPerson(
  type: string,
  prints: readonly Fingerprint[],
  texts: { ids: readonly string[]; keys: readonly string[] },
): ErasedPerson {
  return {
    type,
    time: Date.now(),
    prints: [...new Set(prints)].map((print) => print.toString(16)),
    idKeys: keysOfSpellings(texts.ids),
    otherKeys: keysOfSpellings([...texts.ids, ...texts.keys].filter(isDistinctive)),
  };
}

export const printsOfPerson = ({ prints }: ErasedPerson): Fingerprint[] => prints.map((hex) => BigInt(`0x${hex}`));

/** Each id with the keys that it has in `graph`, and those that `updates` give it. */
export async function describeErased(
  graph: Graph,
  type: string,
  ids: readonly string[],
  updates: readonly NodeUpdate[] = [],
): Promise<ErasedPerson[]> {
  const { keys } = nodeType(graph.schema, type);
  const nodes = await graph.lookUp(type, ids);
  const known = ids.filter((_, at) => nodes[at] >= 0);
  const stored = await graph.keysOf(
    type,
    nodes.filter((node) => node >= 0),
  );
  const rows = new Map(ids.map((id): [string, unknown[][]] => [id, []]));
  for (const [at, id] of known.entries()) rows.get(id)?.push(stored[at]);
  for (const { id, attributes } of updates) rows.get(id)?.push(keys.map(({ name }) => attributes?.[name]));
  return [...rows].map(([id, rowsOfId]) => {
    const values = rowsOfId.flatMap((row) =>
      keys.flatMap((key, at) => (typeof row[at] === "string" ? [{ key, text: row[at] }] : [])),
    );
    const prints = [...idPrints(id), ...values.flatMap(({ key, text }) => keyPrints(key, text))];
    return erasedPerson(type, prints, { ids: [id], keys: values.map(({ text }) => text) });
  });
}

/** Suppresses their keys, except placeholders, which are not theirs. An erased id can never come back. */
export async function suppressErased(graph: Graph, people: Iterable<ErasedPerson>): Promise<void> {
  const list = SuppressionList.of(graph.store);
  const listed = await list.read();
  const prints = new FingerprintCollector();
  for (const person of people) {
    const keys = printsOfPerson(person)
      .slice(person.idKeys.length > 0 ? 1 : 0)
      .filter((print) => !listed.has(print));
    if (keys.length === 0) continue;
    const index = await People.of(graph, person.type).index();
    prints.add(keys.filter((print) => index.ownersOf(print, MAX_ACCOUNTS + 1).length <= MAX_ACCOUNTS));
  }
  await list.add(prints.finish());
}

/** The graph linked a suppressed id to its keys, and so to the person's other accounts. From now on only the list can. */
export async function recordErased(graph: Graph, people: readonly ErasedPerson[]): Promise<void> {
  if (people.length === 0) return;
  const listed = await SuppressionList.of(graph.store).read();
  const suppressed = people.filter((person) => printsOfPerson(person).some((print) => listed.has(print)));
  await suppressErased(graph, suppressed);
  await withRecords(graph.store.address, (records) => addErased(records, people));
}

function eraseFromExperiments({ store, schema }: Graph, type: string, ids: readonly string[]): Promise<void> {
  const relations = relationsOf(schema);
  return withLedger(store.address, async (ledger) => {
    for (const { salt, history, stopped } of parseCatalogue(await ledger.catalogue())) {
      // A later load may have dropped the relation.
      const users = relations.find(({ name }) => name === history)?.from ?? type;
      if (!stopped && users === type) await eraseRecords(ledger, salt, ids);
    }
  });
}

async function beforeErase(graph: Graph, updates: readonly Update[]): Promise<void> {
  for (const { name: type } of graph.schema.nodes) {
    const ofType = updates.filter((update): update is NodeUpdate => "node" in update && update.node === type);
    const ids = ofType.filter(({ op }) => op === "erase").map(({ id }) => id);
    if (ids.length === 0) continue;
    await eraseFromExperiments(graph, type, ids);
    const marks = await erasedIndexes(graph, type, ids);
    const fresh = ids.filter((_, at) => marks[at] === undefined);
    await recordErased(graph, await describeErased(graph, type, fresh, ofType));
  }
}

/** The writer for users' updates, which may hold erasures. */
export function openWriter(store = DEFAULT_STORE): Promise<GraphWriter> {
  return GraphWriter.open(store, beforeErase);
}
