/**
 * Forgets old attribute values, and releases the ids of nodes that have long been gone, while writers carry on.
 *
 * A node that is gone is first stamped as idle. A writer takes the stamp off before it writes to the node, and the
 * sweep releases only a node whose stamp is still there. Both change one record atomically, so only one can win.
 */
import { type NodeType, relationsOf } from "../../core/schema.js";
import type { Graph } from "../graph.js";
import { HistoryEdit, historySlot } from "../history/edit.js";
import type { Slot } from "../key-values.js";
import { decodeState, encodeState, type NodeState } from "../node-state.js";
import * as tables from "../tables.js";
import { commitEach, type Job, transact } from "../transaction.js";
import { announcing } from "../updates/announcer.js";
import { type IndexedId, release } from "../updates/claims.js";

/** A writer that looked an id up just before it was released must still find its state. */
const RELEASED_STATE_TIME = 60_000;

function editingHistory(type: string, node: number, horizon: number | "all"): Job {
  return function* () {
    const head = historySlot(type, node);
    yield [head];
    const edit = new HistoryEdit(node, head);
    yield* horizon === "all" ? edit.clear() : edit.forgetBefore(horizon);
    return { slots: edit.finish() };
  };
}

export async function sweepHistory(
  { records, meta }: Graph,
  type: string,
  nodes: Int32Array,
  now: number,
): Promise<void> {
  const entries = await records.range(tables.historyTable(type), nodes[0], nodes[nodes.length - 1] + 1);
  const heads = entries.filter(({ key }) => key.length === 4);
  await transact(
    records,
    heads.map(({ key }) => editingHistory(type, key.readUInt32BE(), now - tables.historyOf(meta))),
  );
}

/** Those of `nodes` that have an id, and neither exist nor have any edge or tombstone. */
async function goneAmong(graph: Graph, type: string, nodes: Int32Array): Promise<IndexedId[]> {
  const present = await graph.present(type, nodes);
  let gone = nodes.filter((_, at) => !present[at]);
  for (const relation of relationsOf(graph.schema, type)) {
    const heads = await graph.records.get(tables.edgeTable(relation), Array.from(gone, tables.headKey));
    gone = gone.filter((_, at) => !heads[at]);
  }
  return (await graph.idsOf(type, gone)).flatMap((id, at) => (id === "" ? [] : { type, id, index: gone[at] }));
}

export async function releaseGone(graph: Graph, type: NodeType, nodes: Int32Array, now: number): Promise<void> {
  const { records, meta } = graph;
  const table = tables.stateTable(type.name);
  const patience = Math.max(meta.retention, type.attributes.length > 0 ? tables.historyOf(meta) : 0);
  // Read before the nodes are judged, so that any write since makes the change below fail.
  const entries = await records.range(table, nodes[0], nodes[nodes.length - 1] + 1);
  const states = new Map(entries.map(({ key, value }) => [key.readUInt32BE(), value]));
  const gone = await goneAmong(graph, type.name, nodes);
  const changes = gone.flatMap((node): (IndexedId & { state: NodeState })[] => {
    const state = decodeState(states.get(node.index));
    if (state.erased) return [];
    if (state.released !== undefined || (state.idle ?? now) < now - patience)
      return [{ ...node, state: { released: now } }];
    return state.idle === undefined ? [{ ...node, state: { ...state, idle: now } }] : [];
  });
  const slotAt = (index: number): Slot => ({ table, key: tables.nodeKey(index), before: states.get(index) });
  const stamps = changes.map(({ index, state }) => ({ ...slotAt(index), after: encodeState(state) }));
  const done = await commitEach(records, stamps);
  const released = changes.filter(({ state }, at) => done[at] && state.released !== undefined);
  if (released.length > 0)
    await announcing(records, now, async (view, announcer) => {
      await announcer.touch([[tables.attributeTable(type.name), Int32Array.from(released, ({ index }) => index)]]);
      await release(view, released);
      await announcer.log([]);
    });

  const earlier = [...states].flatMap(([index, bytes]) => {
    const time = decodeState(bytes).released;
    return time === undefined ? [] : [{ index, time }];
  });
  await transact(
    records,
    [...released, ...earlier].map(({ index }) => editingHistory(type.name, index, "all")),
  );
  // A released node needs no state, unless it was loaded: no other node exists without one.
  const named = new Set(gone.map(({ index }) => index));
  const spent = earlier.flatMap(({ index, time }) =>
    index >= meta.loaded[type.name] && !named.has(index) && time < now - RELEASED_STATE_TIME ? slotAt(index) : [],
  );
  await commitEach(records, spent);
}
