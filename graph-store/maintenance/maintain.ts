/** What a store needs done from time to time. Each step does only what is due, and writers carry on meanwhile. */
import { setImmediate } from "node:timers/promises";
import { closing } from "../../core/closing.js";
import { silent } from "../../core/progress.js";
import { relationsOf } from "../../core/schema.js";
import { DAY } from "../../core/time.js";
import { Graph } from "../graph.js";
import { Store } from "../store.js";
import { type GraphMeta, historyOf, idTable, META_TABLE, SWEEP_KEY, stateTable } from "../tables.js";
import { amend } from "../transaction.js";
import { logAbandoned } from "../updates/announcer.js";
import { trimLog } from "../updates/change-log.js";
import { needsPurge, purge, readErased } from "./purge.js";
import { sweepEdges } from "./sweep-edges.js";
import { releaseGone, sweepHistory } from "./sweep-nodes.js";

/** Sweeps take at most a tenth of the time. */
const REST = 9;

const using = <T>(store: Store, generation: string | undefined, work: (graph: Graph) => Promise<T>): Promise<T> =>
  closing(Graph.open(store, "writer", generation), work);

/** A quarter of the shortest time for which anything is kept, so that little is kept for longer. */
function sweepInterval(meta: GraphMeta): number {
  const spans = [meta.retention, historyOf(meta) || DAY, ...meta.schema.edges.flatMap(({ ttl }) => ttl ?? [])];
  return Math.min(DAY, ...spans.map((span) => span / 4));
}

/** An index is never used again, so under churn most have neither an id nor a state, and a sweep must not pay for those. */
async function inUse({ records, meta }: Graph, type: string, nodes: Int32Array): Promise<Int32Array> {
  const end = nodes[0] + nodes.length;
  if (end <= meta.loaded[type]) return nodes;
  const held = await Promise.all([idTable(type), stateTable(type)].map((table) => records.range(table, nodes[0], end)));
  return Int32Array.from(new Set(held.flat().map(({ key }) => key.readUInt32BE()))).sort();
}

export async function sweep(graph: Graph, { edges = true } = {}): Promise<void> {
  const now = Date.now();
  for (const type of graph.schema.nodes) {
    const relations = relationsOf(graph.schema, type.name);
    for (const indexes of graph.scanIndexes(type.name)) {
      await setImmediate();
      const nodes = await inUse(graph, type.name, indexes);
      if (nodes.length === 0) continue;
      for (const relation of edges ? relations : []) await sweepEdges(graph, relation, nodes, now);
      if (type.attributes.length > 0) await sweepHistory(graph, type.name, nodes, now);
      await releaseGone(graph, type, nodes, now);
    }
  }
}

async function sweepIfDue(graph: Graph): Promise<void> {
  const { records, meta } = graph;
  if (!meta.isUpdated && meta.schema.edges.every(({ ttl }) => ttl === undefined)) return;
  const [due] = await records.get(META_TABLE, [SWEEP_KEY]);
  if (Date.now() < Number(due?.toString() ?? meta.built + sweepInterval(meta))) return;
  const start = performance.now();
  await sweep(graph);
  const pause = Math.max(sweepInterval(meta), REST * (performance.now() - start));
  await amend(records, META_TABLE, SWEEP_KEY, () => Buffer.from(String(Math.round(Date.now() + pause))));
}

/** The generations that still hold bytes of someone whom the live one has marked as erased. */
async function unpurged(store: Store, generations: readonly string[]): Promise<[erased: Set<string>, names: string[]]> {
  const erased = await using(store, undefined, ({ records }) => readErased(records));
  const names: string[] = [];
  for (const name of erased.size > 0 ? generations : []) {
    const records = await store.engine.attach(name, "writer");
    if (records && (await needsPurge(records, erased).finally(() => records.close()))) names.push(name);
  }
  return [erased, names];
}

/** Returns once no generation or log holds a byte of anyone who had been erased at the call, whoever is reading it. */
export function purgeStore(address?: string): Promise<void> {
  return Store.use(address, async (store) => {
    if (!(await store.pointer()) || (await unpurged(store, await store.engine.generations()))[1].length === 0) return;
    await store.replace(async () => {
      const [erased, names] = await unpurged(store, await store.engine.generations());
      for (const name of names) await using(store, name, (graph) => purge(graph, erased));
    }, silent);
  });
}

/** One pass. With `purge: false` it is cheap enough for every few seconds. */
export async function maintainStore(address?: string, { purge = true } = {}): Promise<void> {
  await Store.use(address, async (store) => {
    if (!(await store.pointer())) return;
    await using(store, undefined, async (graph) => {
      await logAbandoned(graph.records);
      while (await trimLog(graph.records, graph.meta.retention));
      await sweepIfDue(graph);
      await graph.records.reclaim?.(false);
    });
    await store.removeUnused();
  });
  if (purge) await purgeStore(address);
}
