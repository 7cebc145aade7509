/** Gives new ids their indexes. An index is never used twice, or one user could get another's edges. */
import { GraphkinError } from "../../core/errors.js";
import { MAX_NODES } from "../../core/schema.js";
import type { Graph } from "../graph.js";
import { ERASED_TABLE, erasedKey, idTable, indexTable, META_TABLE, nodeCountKey, nodeKey } from "../tables.js";
import { changing, increase, transact } from "../transaction.js";

async function areErased({ records }: Graph, type: string, ids: readonly string[]): Promise<boolean[]> {
  return (
    await records.get(
      ERASED_TABLE,
      ids.map((id) => erasedKey(type, id)),
    )
  ).map((mark) => mark !== undefined);
}

/** Takes ids out of the dictionary, where they still have these indexes. */
export function release(
  { records }: Graph,
  type: string,
  pairs: readonly (readonly [id: string, node: number])[],
): Promise<void> {
  const jobs = pairs.flatMap(([id, node]) => [
    changing(indexTable(type), Buffer.from(id), (before) => (before?.readUInt32BE() === node ? undefined : before)),
    changing(idTable(type), nodeKey(node), (before) => (before?.toString() === id ? undefined : before)),
  ]);
  return transact(records, jobs);
}

/** The index of each of `ids`, which were not in the dictionary. An erased id gets none. */
export async function claim(graph: Graph, type: string, ids: readonly string[]): Promise<Map<string, number>> {
  const { records, meta } = graph;
  const claimed = new Map<string, number>();
  const erased = await areErased(graph, type, ids);
  for (let open = ids.filter((_, at) => !erased[at]); open.length > 0; open = open.filter((id) => !claimed.has(id))) {
    const end = await increase(records, META_TABLE, nodeCountKey(type), meta.counts.nodes[type], open.length);
    if (end > MAX_NODES)
      throw new GraphkinError(
        "unavailable",
        `The type ${type} has used all ${MAX_NODES} indexes.`,
        "Export the graph and load it again, which numbers it afresh.",
      );
    const pairs = open.map((id, at) => [id, end - open.length + at] as const);
    // A counter that a failover has set back gives indexes that are taken, and those stay with their owners.
    const isFree = await records.commit(
      pairs.map(([id, node]) => ({ slots: [{ table: idTable(type), key: nodeKey(node), after: Buffer.from(id) }] })),
    );
    await records.confirm();
    const reserved = pairs.filter((_, at) => isFree[at]);
    await records.commit(
      reserved.map(([id, node]) => ({
        slots: [{ table: indexTable(type), key: Buffer.from(id), after: nodeKey(node) }],
      })),
    );
    const own = reserved.map(([id]) => id);
    // An erasure marks the id and then looks it up. This claims it and then looks for the mark, so one sees the other.
    const [winners, isErased] = [await graph.lookUp(type, own), await areErased(graph, type, own)];
    await release(
      graph,
      type,
      reserved.filter(([, node], at) => isErased[at] || winners[at] !== node),
    );
    for (const [at, id] of own.entries())
      if (isErased[at] || winners[at] >= 0) claimed.set(id, isErased[at] ? -1 : winners[at]);
  }
  return new Map([...claimed].filter(([, node]) => node >= 0));
}
