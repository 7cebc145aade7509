/** Gives new ids their indexes. An index is never used twice, or one user could get another's edges. */
import { GraphkinError } from "../../core/errors.js";
import { MAX_NODES } from "../../core/schema.js";
import type { Graph } from "../graph.js";
import type { KeyValues } from "../key-values.js";
import { decodeState, encodeState } from "../node-state.js";
import {
  ERASED_TABLE,
  erasedKey,
  idTable,
  indexTable,
  META_TABLE,
  nodeCountKey,
  nodeKey,
  stateTable,
} from "../tables.js";
import { changing, commitEach, increase, transact } from "../transaction.js";

/** An entry of a node type's dictionary. */
export interface IndexedId {
  type: string;
  id: string;
  index: number;
}

/** For each id that has been erased: the index that it had in this generation, or -1. */
export async function erasedIndexes(
  { records }: Graph,
  type: string,
  ids: readonly string[],
): Promise<(number | undefined)[]> {
  const marks = await records.get(
    ERASED_TABLE,
    ids.map((id) => erasedKey(type, id)),
  );
  return marks.map((mark) => mark && (mark.length === 4 ? mark.readUInt32BE() : -1));
}

/** Adds these keys to the marks of the erased. A mark that is there stays as it is. */
export function markErased(records: KeyValues, keys: readonly Buffer[]): Promise<void> {
  const jobs = keys.map((key) => changing(ERASED_TABLE, key, (before) => before ?? Buffer.of(1)));
  return transact(records, jobs);
}

/** Takes erased ids out of the dictionary. Their marks keep the index, so that a batch which was cut short can still be mended. */
export async function forget(records: KeyValues, nodes: readonly IndexedId[]): Promise<void> {
  const jobs = nodes.map(({ type, id, index }) =>
    changing(ERASED_TABLE, erasedKey(type, id), (mark) => (mark?.length === 4 ? mark : nodeKey(index))),
  );
  await transact(records, jobs);
  await release(records, nodes);
}

/** Takes ids out of the dictionary, where they still have these indexes. */
export function release(records: KeyValues, nodes: readonly IndexedId[]): Promise<void> {
  const jobs = nodes.flatMap(({ type, id, index }) => [
    changing(indexTable(type), Buffer.from(id), (before) => (before?.readUInt32BE() === index ? undefined : before)),
    changing(idTable(type), nodeKey(index), (before) => (before?.toString() === id ? undefined : before)),
  ]);
  return transact(records, jobs);
}

/** Keeps a sweep from releasing these ids. Returns whether it already had any of them, which are then out of the dictionary. */
export async function wake(records: KeyValues, nodes: readonly IndexedId[]): Promise<boolean> {
  const released = new Set<IndexedId>();
  const jobs = nodes.map((node) =>
    changing(stateTable(node.type), nodeKey(node.index), (before) => {
      const { idle, ...state } = decodeState(before);
      if (state.released !== undefined) released.add(node);
      return idle === undefined ? before : encodeState(state);
    }),
  );
  await transact(records, jobs);
  await release(records, [...released]);
  return released.size > 0;
}

/** The index of each of `ids`, which were not in the dictionary. */
export async function claim(graph: Graph, type: string, ids: readonly string[]): Promise<Map<string, number>> {
  const { records, meta } = graph;
  const claimed = new Map<string, number>();
  for (let open = ids; open.length > 0; open = open.filter((id) => !claimed.has(id))) {
    const end = await increase(records, META_TABLE, nodeCountKey(type), meta.counts.nodes[type], open.length);
    if (end > MAX_NODES)
      throw new GraphkinError(
        "unavailable",
        `The type ${type} has used all ${MAX_NODES} indexes.`,
        "Export the graph and load it again, which numbers it afresh.",
      );
    const nodes = open.map((id, at) => ({ type, id, index: end - open.length + at }));
    // A counter that a failover has set back gives indexes that are taken, and those stay with their owners.
    const slots = nodes.map(({ id, index }) => ({ table: idTable(type), key: nodeKey(index), after: Buffer.from(id) }));
    const isFree = await commitEach(records, slots);
    await records.confirm();
    const reserved = nodes.filter((_, at) => isFree[at]);
    await commitEach(
      records,
      reserved.map(({ id, index }) => ({ table: indexTable(type), key: Buffer.from(id), after: nodeKey(index) })),
    );
    const own = reserved.map(({ id }) => id);
    const winners = await graph.lookUp(type, own);
    const losers = reserved.filter(({ index }, at) => winners[at] !== index);
    await release(records, losers);
    for (const [at, id] of own.entries()) if (winners[at] >= 0) claimed.set(id, winners[at]);
  }
  return claimed;
}
