/**
 * Takes every byte of erased people out of a generation, in place, so that readers and a rollback keep it. Only hashes
 * are left of them, so it looks for those among all the ids, and in the whole change log.
 *
 * A generation's "purged" record is how many marks there were, and its own count of erasures, when that was last done.
 */
import { LRUCache } from "lru-cache";
import { type Erased, isErased } from "../generations/survivors.js";
import type { Graph } from "../graph.js";
import type { KeyValues } from "../key-values.js";
import { ERASED_TABLE, ERASURES_KEY, META_TABLE, PURGED_KEY } from "../tables.js";
import { amend } from "../transaction.js";
import { awaitWriters } from "../updates/announcer.js";
import { applyBatch } from "../updates/batch.js";
import { decodeEntry, encodeEntry } from "../updates/change-log.js";
import { markErased } from "../updates/claims.js";
import { type Update, withoutErased } from "../updates/update.js";

/** A writer that began before an erasure may still log the id. */
const WRITERS_PATIENCE = 5000;

export async function readErased(records: KeyValues): Promise<Set<string>> {
  return new Set((await records.all(ERASED_TABLE)).map(({ key }) => key.toString("hex")));
}

/** Gives a generation the marks that it lacks. */
export async function addMarks(records: KeyValues, erased: Erased): Promise<void> {
  const held = await readErased(records);
  const missing = [...erased].filter((hash) => !held.has(hash)).map((hash) => Buffer.from(hash, "hex"));
  await markErased(records, missing);
}

async function stateOf(records: KeyValues, erased: Erased): Promise<{ now: string; purged?: string }> {
  const [erasures, purged] = await records.get(META_TABLE, [ERASURES_KEY, PURGED_KEY]);
  return { now: `${erased.size} ${erasures ?? 0}`, purged: purged?.toString() };
}

export async function needsPurge(records: KeyValues, erased: Erased): Promise<boolean> {
  const { now, purged } = await stateOf(records, erased);
  return erased.size > 0 && now !== purged;
}

/** For a generation that has just been built without the erased. */
export async function markPurged(records: KeyValues, erased: Erased): Promise<void> {
  if (erased.size > 0) await amend(records, META_TABLE, PURGED_KEY, () => Buffer.from(`${erased.size} 0`));
}

/** The caller holds the load lock, since a load relies on the erasures in the log. */
export async function purge(graph: Graph, erased: Erased): Promise<void> {
  const { records, schema } = graph;
  for (const { name } of schema.nodes) {
    for (const nodes of graph.scanIndexes(name)) {
      const ids = (await graph.idsOf(name, nodes)).filter((id) => id !== "" && isErased(erased, name, id));
      const updates = ids.map((id): Update => ({ op: "erase", node: name, id, time: Date.now() }));
      if (updates.length > 0) await applyBatch(graph, updates, Date.now());
    }
  }
  await addMarks(records, erased);
  const { now } = await stateOf(records, erased);
  await awaitWriters(records, WRITERS_PATIENCE);
  const isGone = remembering(erased);
  await records.log.rewrite((bytes) => {
    const entry = decodeEntry(bytes);
    const updates = entry.updates.flatMap((update) => withoutErased(update, schema, isGone));
    const isSame = updates.length === entry.updates.length && updates.every((each, at) => each === entry.updates[at]);
    return isSame ? bytes : encodeEntry({ ...entry, updates });
  });
  await records.reclaim?.(true);
  await amend(records, META_TABLE, PURGED_KEY, () => Buffer.from(now));
  await records.confirm();
}

/** A log names the same ids over and over, and a hash costs more than a look-up. */
function remembering(erased: Erased): (type: string, id: string) => boolean {
  const known = new LRUCache<string, boolean>({ max: 1 << 18 });
  return (type, id) => {
    const name = `${type}:${id}`;
    const answer = known.get(name) ?? isErased(erased, type, id);
    known.set(name, answer);
    return answer;
  };
}
