/** Removes edges that have expired and tombstones that are past the retention, in place, while writers carry on. */
import type { Relation } from "../../core/schema.js";
import { encodeTombstone } from "../edge-tree.js";
import type { Graph } from "../graph.js";
import { decodePart, hasTombstones, markClearing, withoutTombstones } from "../part-codec.js";
import { edgeTable, headKey, tombstoneKey } from "../tables.js";
import { commitEach } from "../transaction.js";
import { announcing } from "../updates/announcer.js";
import { editEdges } from "../updates/edge-edit.js";
import { EdgeOps } from "../updates/edge-ops.js";

function firstTime(head: Buffer): number {
  const part = decodePart(head);
  const times = part.kind === "block" ? part.times : part.firstTimes;
  return times && part.degree > 0 ? times.at(0) : Number.POSITIVE_INFINITY;
}

async function removeExpired({ records }: Graph, relation: Relation, nodes: Int32Array, time: number): Promise<void> {
  const ops = new EdgeOps();
  for (const node of nodes) ops.addAt(relation, node, { kind: "expire", neighbor: -1, time, weight: 1 });
  // No read sees these edges, but a draw by weight depends on how the others lie in their blocks.
  if (!relation.edge.weighted) return editEdges(records, ops, Date.now());
  await announcing(records, Date.now(), async (view, announcer) => {
    await announcer.touch(ops.touched);
    await editEdges(view, ops, Date.now());
    await announcer.log([]);
  });
}

/**
 * A head says whether its node has tombstones, and a new tombstone need not change it. So before that is taken back,
 * the head gets a mark that any writer removes, and only then are the tombstones counted.
 */
async function removeTombstones(graph: Graph, relation: Relation, nodes: Int32Array, horizon: number): Promise<void> {
  const { records } = graph;
  const table = edgeTable(relation);
  const read = () => graph.adjacency(relation).families(nodes[0], nodes[nodes.length - 1] + 1);
  const families = (await read()).filter(({ head }) => hasTombstones(head));
  const old = families.flatMap(({ node, tombstones }) =>
    tombstones
      .filter(({ arrived }) => arrived < horizon)
      .map((each) => ({ table, key: tombstoneKey(node, each.neighbor, each.event), before: encodeTombstone(each) })),
  );
  await commitEach(records, old);
  const emptied = families.filter(({ tombstones }) => tombstones.every(({ arrived }) => arrived < horizon));
  if (emptied.length === 0) return;
  const marked = new Map(emptied.map(({ node, head }) => [node, markClearing(head as Buffer)]));
  const marks = emptied.map(({ node, head }) => ({ table, key: headKey(node), before: head, after: marked.get(node) }));
  await commitEach(records, marks);
  const cleared = (await read()).flatMap(({ node, tombstones }) => {
    const before = marked.get(node);
    if (!before || tombstones.length > 0) return [];
    return { table, key: headKey(node), before, after: withoutTombstones(before) };
  });
  await commitEach(records, cleared);
}

/** A job may read as of the time at which it began, so an edge is kept for a while after it has expired. */
const MAX_GRACE = 86_400_000;

export async function sweepEdges(graph: Graph, relation: Relation, nodes: Int32Array, now: number): Promise<void> {
  const { retention } = graph.meta;
  const oldest = now - (relation.edge.ttl ?? Number.POSITIVE_INFINITY) - Math.min(retention, MAX_GRACE);
  const heads = await graph.records.get(edgeTable(relation), Array.from(nodes, headKey));
  const expired = Number.isFinite(oldest) ? nodes.filter((_, at) => heads[at] && firstTime(heads[at]) < oldest) : [];
  if (expired.length > 0) await removeExpired(graph, relation, expired as Int32Array, oldest);
  const marked = nodes.filter((_, at) => hasTombstones(heads[at]));
  if (marked.length > 0) await removeTombstones(graph, relation, marked, now - retention);
}
