/** The one way in which a new generation becomes live: build it, carry the updates over, approve it, and flip. */

import { setTimeout } from "node:timers/promises";
import { sum } from "../../core/arrays.js";
import { closingOnFailure } from "../../core/closing.js";
import { option, perSurface } from "../../core/controls.js";
import { badInput, GraphkinError, messageOf, systemCode } from "../../core/errors.js";
import { type Progress, silent } from "../../core/progress.js";
import { Graph } from "../graph.js";
import { carryHistory, type Snapshot } from "../history/carry.js";
import type { BulkWriter } from "../key-values.js";
import { markPurged, readErased } from "../maintenance/purge.js";
import { readCounts, readMeta } from "../meta.js";
import type { Pointer, Store } from "../store.js";
import { type Counts, ERASED_TABLE, type GraphMeta } from "../tables.js";
import { Carrier } from "./carrier.js";
import { type Changes, Copier } from "./copier.js";
import type { Erased } from "./survivors.js";

export interface ReplaceOptions {
  /** Builds the graph and counts it, and then leaves the store as it was. */
  dryRun?: boolean;
  /** Goes ahead where the new graph is much smaller, or updates would be lost. */
  force?: boolean;
  /** The most bytes to write in a second. */
  throttle?: number;
  progress?: Progress;
  /**
   * Sees the new graph before it takes the live one's place, and may throw. If it gives changes, a copy with those becomes
   * the new graph, and it is asked again.
   */
  prepare?(draft: Graph, live: Graph): Promise<Changes | undefined>;
}

export interface Replacement {
  fill(writer: BulkWriter, erased: Erased): Promise<void>;
  /** The generation that `fill` copies, if it does. It may be the live one, or in another store. */
  copies?: Graph;
  /** What `fill` takes from files, if it does. */
  snapshot?: Snapshot;
  /** It holds the same facts as the live graph, and so is not a step for a rollback to undo. */
  isSame?: boolean;
  mayShrink?: boolean;
  /** Throws where the live graph's updates cannot all be carried over. It runs before the build, and again before the flip. */
  check?(live: GraphMeta): void;
}

export interface Replaced extends Counts {
  /** Its address, without any password. */
  store: string;
  /** The live graph's counts, where there was one. */
  before?: Counts;
}

const MAX_SHRINKING = 0.2;

export function throttled({ append, ...rest }: BulkWriter, rate = Number.POSITIVE_INFINITY): BulkWriter {
  return {
    ...rest,
    async append(table, entries) {
      const due = performance.now() + (1000 * sum(entries.map(({ key, value }) => key.length + value.length))) / rate;
      await append(table, entries);
      if (due > performance.now()) await setTimeout(due - performance.now());
    },
  };
}

async function countsNow(graph: Graph): Promise<Counts> {
  Object.assign(graph.counts, await readCounts(graph.records, graph.meta));
  const { nodes, edges } = await graph.stats();
  return { nodes, edges };
}

function refuseShrinking(before: Counts, after: Counts): void {
  for (const kind of ["nodes", "edges"] as const) {
    const total = { name: kind, old: sum(Object.values(before[kind])), now: sum(Object.values(after[kind])) };
    // A large type that shrinks must not hide behind a larger one.
    const types = Object.entries(before[kind]).flatMap(([name, old]) =>
      old >= 1000 ? { name: `${name} ${kind}`, old, now: after[kind][name] ?? 0 } : [],
    );
    const shrunk = [...types, total].find(({ old, now }) => now < (1 - MAX_SHRINKING) * old);
    if (shrunk)
      throw badInput(
        `The new graph has ${shrunk.now} ${shrunk.name}, and the live one ${shrunk.old}: it is over ${100 * MAX_SHRINKING}% smaller.`,
        `Nothing was changed. Check that its files are whole; then use ${option("force", "Replace it even if data is lost")}${perSurface({ api: "", console: "", other: `, or another ${option("store")}` })}.`,
      );
  }
}

async function build(store: Store, erased: Erased, fill: (writer: BulkWriter) => Promise<void>): Promise<Graph> {
  const generation = await store.engine.create(async (writer) => {
    await writer.append(
      ERASED_TABLE,
      [...erased].sort().map((hash) => ({ key: Buffer.from(hash, "hex"), value: Buffer.of(1) })),
    );
    await fill(writer);
  });
  return Graph.open(store, "writer", generation);
}

/** A copy of a draft, which nobody else writes to, with its change log. */
async function changed(source: Graph, changes: Changes, { throttle }: ReplaceOptions): Promise<Graph> {
  Object.assign(source.meta, await readMeta(source.records));
  const erased = await readErased(source.records);
  const fill = (writer: BulkWriter): Promise<void> =>
    new Copier(source, throttled(writer, throttle), erased).all(changes);
  return closingOnFailure(build(source.store, erased, fill), async (copy) => {
    await markPurged(copy.records, erased);
    await new Carrier(source, erased, await source.records.log.last()).catchUp(copy, true);
    return copy;
  });
}

async function replaceLive(
  store: Store,
  live: Graph | undefined,
  replacement: Replacement,
  options: ReplaceOptions,
  publish: (draft: Graph, lastStep: () => Promise<void>) => Promise<void>,
): Promise<Replaced> {
  const { copies, check } = replacement;
  const { progress = silent } = options;
  if (live) check?.(live.meta);
  const sources = [...new Set([copies?.store === store ? undefined : copies, live])].filter(
    (graph) => graph !== undefined,
  );
  const starts = await Promise.all(sources.map((graph) => (graph === copies ? graph.records.log.last() : undefined)));
  // Counted after that, since the entries up to there are not replayed, and so the copy must have all of their nodes.
  if (copies) Object.assign(copies.counts, await readCounts(copies.records, copies.meta));
  if (copies) Object.assign(copies.meta, await readMeta(copies.records));
  const marks = await Promise.all(sources.map(({ records }) => readErased(records)));
  const erased = new Set(marks.flatMap((each) => [...each]));
  const epoch = await store.engine.epoch();
  let draft = await build(store, erased, (writer) => replacement.fill(throttled(writer, options.throttle), erased));
  try {
    await markPurged(draft.records, erased);
    if (live && replacement.snapshot) await carryHistory(live, draft, replacement.snapshot, erased, progress);
    const carriers = sources.map((graph, at) => new Carrier(graph, erased, starts[at]));
    const catchUp = async (): Promise<void> => {
      for (const [at, carrier] of carriers.entries()) await carrier.catchUp(draft, at === 0);
    };
    progress.step("Carrying updates over", 0, 1);
    await catchUp();
    const replaced = { store: store.name, ...(await countsNow(draft)), before: live && (await countsNow(live)) };
    if (replaced.before && !replacement.isSame && !replacement.mayShrink && !options.force && !options.dryRun)
      refuseShrinking(replaced.before, replaced);
    while (live) {
      const source = draft;
      const changes = await options.prepare?.(source, live);
      if (!changes) break;
      draft = await changed(source, changes, options);
      await source.close();
    }
    await draft.records.reclaim?.(false);
    // Writers wait for the last pass, so this one leaves it little to do.
    await catchUp();
    progress.step("Carrying updates over", 1, 1);
    const lastStep = async (): Promise<void> => {
      await catchUp();
      if (live) check?.(await readMeta(live.records));
      await draft.records.confirm();
      if ((await store.engine.epoch()) !== epoch)
        throw new GraphkinError(
          "unavailable",
          `A server of ${store.name} failed over or restarted during the load.`,
          "The previous graph is as it was. Load again.",
        );
    };
    if (!options.dryRun) await publish(draft, lastStep);
    return replaced;
  } finally {
    await draft.close();
  }
}

/** `plan` runs once no other load can, and gets the live graph and the pointer. Readers see the old graph or the new. */
export async function replaceGraph(
  store: Store,
  plan: (live: Graph | undefined, pointer: Pointer | undefined) => Promise<Replacement> | Replacement,
  options: ReplaceOptions = {},
): Promise<Replaced> {
  const work = store.replace(async (pointer, publish) => {
    const live = pointer && (await Graph.open(store, "writer"));
    let replacement: Replacement | undefined;
    try {
      replacement = await plan(live, pointer);
      const { isSame } = replacement;
      return await replaceLive(store, live, replacement, options, async (draft, lastStep) => {
        const previous = isSame ? pointer?.previous : live && { generation: live.generation, until: Date.now() };
        await publish({ generation: draft.generation, previous }, lastStep);
      });
    } finally {
      for (const graph of new Set([live, replacement?.copies])) await graph?.close();
    }
  }, options.progress ?? silent);
  return work.catch((error: unknown) => {
    // DuckDB's errors have no codes.
    const isFull = /No space left|quota exceeded|File too large|max_temp_directory_size/i.test(messageOf(error));
    if (error instanceof GraphkinError || !(isFull || systemCode(error) === "EFBIG")) throw error;
    throw new GraphkinError(
      "unavailable",
      `The load could not write to ${store.name}: ${messageOf(error).split("\n")[0]}.`,
      "The previous graph is as it was. Free some disk space and load again.",
    );
  });
}
