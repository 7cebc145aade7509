/** Erases the people of a list everywhere, and waits until that is done. */

import { closing } from "../../core/closing.js";
import { checkShape } from "../../core/config-file.js";
import { option } from "../../core/controls.js";
import { type Progress, silent } from "../../core/progress.js";
import { nodeType, peopleType } from "../../core/schema.js";
import { poll } from "../../core/waiting.js";
import { Graph, openGraph } from "../../graph-store/graph.js";
import { DEFAULT_STORE } from "../../graph-store/store.js";
import { describeErased, openWriter, recordErased } from "../../loaders/erasure/remember.js";
import { readRequests } from "../../loaders/erasure/requests.js";
import type { IdList } from "../../loaders/people/id-list.js";
import { countryCode } from "../../loaders/people/phone.js";
import { eraseEverywhere } from "./erase-everywhere.js";
import type { Places } from "./erase-outside.js";
import type { Leftover } from "./pass.js";

export interface EraseOptions extends Places {
  /** The node type; by default `user`, or else the first. */
  node?: string;
  /** `id` or a key, to find people by it alone. */
  match?: string;
  /** Of phone numbers without a country code. */
  country?: string;
  /** Counts who would be erased, and changes nothing. */
  dryRun?: boolean;
  /** The most milliseconds to wait for what other processes are using. */
  wait?: number;
  progress?: Progress;
}

export interface EraseResult {
  /** The list's rows, and those that name somebody whom the store has, or had before the last load. */
  rows: number;
  matched: number;
  /** The nodes that they name. */
  nodes: number;
  /** What was rewritten or removed outside the store. */
  changed: string[];
  /** What still has someone. `serve`, `ingest` or another call will try again. */
  left: Omit<Leftover, "isPassing">[];
  /** What no erasure reaches. */
  outOfReach: string[];
}

const DEFAULT_WAIT = 180_000;
const RETRY_INTERVAL = 1000;
const BATCH = 2000;

function outOfReach({ store = DEFAULT_STORE, models = "", params }: Places): string[] {
  const usesRedis = [store, models, params ?? ""].some((address) => address.includes("://"));
  return [
    "backups and copies of the store that were made before now",
    "your own files, such as source tables, exports and downloaded audiences",
    "Kafka's topics, until their retention ends",
    ...(usesRedis ? ["Redis's own snapshot and append-only files, until it next rewrites them"] : []),
    ...(params === undefined ? [`any parameter store, since none was named`] : []),
  ];
}

/** A load keeps the graph that it replaced, which may have people and keys that the live one has not. */
function withGraphs<T>(address: string, work: (graphs: Graph[]) => Promise<T>): Promise<T> {
  return closing(openGraph(address), async (live) => {
    const previous = (await live.store.pointer())?.previous;
    if (!previous) return work([live]);
    return closing(Graph.open(live.store, "writer", previous.generation), (earlier) => work([live, earlier]));
  });
}

async function eraseInStore(address: string, type: string, ids: string[], progress: Progress): Promise<void> {
  await closing(openWriter(address), async (writer) => {
    for (let first = 0; first < ids.length; first += BATCH) {
      const batch = ids.slice(first, first + BATCH);
      await writer.writeDurably(batch.map((id) => ({ op: "erase", node: type, id, time: Date.now() })));
      progress.step("Erasing", first + batch.length, ids.length);
    }
  });
}

async function finishErasure(
  places: Places,
  deadline: number,
  progress: Progress,
): Promise<Pick<EraseResult, "changed" | "left">> {
  const changed = new Set<string>();
  let clean: string[] = [];
  return poll(async () => {
    const pass = await eraseEverywhere({ ...places, clean });
    const awaited = pass.left.filter(({ isPassing }) => isPassing);
    for (const each of pass.changed) changed.add(each);
    if (awaited.length === 0 || Date.now() >= deadline)
      return { changed: [...changed], left: pass.left.map(({ what, why }) => ({ what, why })) };
    progress.step(`Waiting for ${awaited[0].what}`, 0, 1);
    clean = pass.clean;
  }, RETRY_INTERVAL);
}

/** It is permanent, and safe to repeat. An id is erased even if the graph does not have it, so that it never will. */
export async function erasePeople(list: IdList, options: EraseOptions = {}): Promise<EraseResult> {
  const { store = DEFAULT_STORE, match, dryRun, wait = DEFAULT_WAIT, progress = silent } = options;
  const country = checkShape(countryCode.optional(), options.country, () => option("country"));
  const { type, ids, counts } = await withGraphs(store, async (graphs) => {
    const type = nodeType(graphs[0].schema, options.node ?? peopleType(graphs[0].schema)).name;
    const having = graphs.filter(({ schema }) => schema.nodes.some(({ name }) => name === type));
    const { ids, people, ...counts } = await readRequests(having, type, list, { match, country, progress });
    if (dryRun) return { type, ids, counts };
    await recordErased(graphs[0], people);
    for (const graph of having) await recordErased(graphs[0], await describeErased(graph, type, ids));
    return { type, ids, counts };
  });
  const result = { ...counts, changed: [], left: [], outOfReach: outOfReach(options) };
  if (dryRun) return result;
  await eraseInStore(store, type, ids, progress);
  progress.step("Taking them off the disk", 0, 1);
  return { ...result, ...(await finishErasure(options, Date.now() + wait, progress)) };
}
