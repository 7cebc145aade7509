import { mkdir, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { isVacant, writeAtomically } from "../../core/atomic-file.js";
import { checkShape, readConfig } from "../../core/config-file.js";
import { option, perSurface } from "../../core/controls.js";
import { badInput } from "../../core/errors.js";
import { isS3, pathWithin } from "../../core/paths.js";
import { silent } from "../../core/progress.js";
import { bringFolder } from "../../core/s3/staging.js";
import { formatTime, parsePastTime } from "../../core/time.js";
import { copyStore } from "../../graph-store/generations/maintenance.js";
import {
  type Replaced,
  type Replacement,
  type ReplaceOptions,
  replaceGraph,
  throttled,
} from "../../graph-store/generations/replace.js";
import type { Erased } from "../../graph-store/generations/survivors.js";
import type { BulkWriter } from "../../graph-store/key-values.js";
import { Store } from "../../graph-store/store.js";
import type { GraphMeta } from "../../graph-store/tables.js";
import { type LoadTeam, ONE_LOADER } from "../tables/load-team.js";
import { Workspace } from "../tables/workspace.js";
import { type BuildNotes, type BuildPlan, build } from "./build.js";
import { type CheckedGraphFile, type GraphFile, graphFileShape } from "./graph-file.js";

export interface LoadOptions extends ReplaceOptions {
  store?: string;
  /** The time of the snapshot in the files. They replace what came before it, and later updates are carried over. */
  asOf?: string | number | Date;
  /** The node and edge types to replace. The rest stay as they are. */
  only?: readonly string[];
  /** The processes that share a load into Redis. Each makes the same call. */
  team?: LoadTeam;
}

export type LoadResult = Replaced & BuildNotes;

function checkAsOf(asOf: number | undefined, isUpdated: boolean | undefined, forgotten: GraphMeta["forgotten"]): void {
  if (asOf === undefined && isUpdated)
    throw badInput(
      "This store has taken updates, which a plain load would lose.",
      `Give the time of the snapshot in the files as ${option("asOf", "Time of these tables")}, and later updates are carried over.`,
    );
  if (asOf !== undefined && forgotten && forgotten.time >= asOf)
    throw badInput(
      `Updates up to ${formatTime(forgotten.time)} have left the change log, so those since ${formatTime(asOf)} cannot be carried over.`,
      `Load a later snapshot, or use ${option("force", "Replace it even if data is lost")} to go on without them.${perSurface({ api: "", console: "", other: " A longer `retention:` keeps more." })}`,
    );
}

async function graphFileAt(path: string): Promise<string> {
  const isFolder = isS3(path)
    ? !/\.(ya?ml|json)$/i.test(path)
    : (await stat(path).catch(() => undefined))?.isDirectory();
  return isFolder ? pathWithin(path, "graph.yaml") : path;
}

/** What the first worker tells the others: a generation to help with, and in the end, the result. */
type Order = { generation: string; file: CheckedGraphFile; base: string } | { result: LoadResult };
const ORDER = "the load";

const buildIn = (writer: BulkWriter, erased: Erased, plan: BuildPlan): Promise<BuildNotes> =>
  Workspace.use((workspace) => build(workspace, writer, erased, plan), writer.scratch);

async function help(team: LoadTeam, { store: address, throttle }: LoadOptions): Promise<LoadResult> {
  const [order] = (await team.meet<Order | undefined>(ORDER, undefined)) as [Order];
  if ("result" in order) return order.result;
  const plan = { file: order.file, base: order.base, progress: silent, team };
  const fill = async (writer: BulkWriter): Promise<void> =>
    void (await buildIn(throttled(writer, throttle), new Set(), plan));
  await team.together(() => Store.use(address, async ({ engine }) => engine.join?.(order.generation, fill)));
  return help(team, {});
}

/**
 * Replaces the graph in a store with the one that a graph.yaml, or a backup, describes. Given the content rather than
 * a path, its files are relative to the working directory.
 */
export function loadGraph(description: string | GraphFile, given: LoadOptions = {}): Promise<LoadResult> {
  const { team = ONE_LOADER } = given;
  const options = { ...given, throttle: given.throttle && given.throttle / team.size };
  return team.together(async () => {
    if (team.rank > 0) return help(team, options);
    const result = await lead(description, team, options);
    await team.meet<Order>(ORDER, { result });
    return result;
  });
}

async function lead(
  description: string | GraphFile,
  team: LoadTeam,
  { store: address, only, ...options }: LoadOptions,
): Promise<LoadResult> {
  let notes: BuildNotes = { implied: {}, erased: {} };
  const path = typeof description === "string" ? await graphFileAt(description) : undefined;
  const backup = path && (await readConfig(path, z.looseObject({ backup: z.string().optional() }))).backup;
  if (path && backup) {
    if (only || options.asOf !== undefined)
      throw badInput(
        "A backup is restored whole, and knows its own time.",
        `Drop ${option("only")} and ${option("asOf")}.`,
      );
    const source = await bringFolder(pathWithin(dirname(path), backup));
    return { ...(await copyStore(source, address, { ...options, mayReplace: true })), ...notes };
  }
  const file = path
    ? await readConfig(path, graphFileShape)
    : checkShape(graphFileShape, description, () => "The graph");
  const asOf = options.asOf === undefined ? undefined : parsePastTime(options.asOf);
  const { force, dryRun, progress = silent } = options;
  const replaced = await Store.use(address, (store) =>
    replaceGraph(
      store,
      (live): Replacement => {
        if (only && !live)
          throw badInput(
            `There is no graph in ${store.name} to keep the other types of.`,
            "Load the whole graph first.",
          );
        const plan = {
          file,
          base: path ? dirname(path) : ".",
          asOf,
          partial: only && live && { only, live },
          progress,
        };
        // Updates that begin during a plain load are later than its facts, and are all carried over.
        const wasUpdated = live?.meta.isUpdated;
        return {
          snapshot: { time: asOf, types: only },
          check: ({ forgotten }) => checkAsOf(asOf, wasUpdated, force || dryRun ? undefined : forgotten),
          async fill(writer, erased) {
            if (writer.shared) await team.meet<Order>(ORDER, { generation: writer.shared, file, base: plan.base });
            else if (team.size > 1)
              progress.notice("Only Redis takes a load from several workers, so one does it all.");
            const builders = writer.shared ? team : ONE_LOADER;
            // A failure waits here until every worker has stopped, so that none writes to a generation that is being removed.
            notes = await builders.together(() => buildIn(writer, erased, { ...plan, team: builders }));
          },
        };
      },
      options,
    ),
  );
  return { ...replaced, ...notes };
}

/** Writes a snapshot of a store into a new directory, which `loadGraph` restores. Writers carry on meanwhile. */
export async function backUp(
  directory: string,
  { store, ...options }: Pick<LoadOptions, "store" | "progress" | "throttle"> = {},
): Promise<Replaced> {
  if (!(await isVacant(directory))) throw badInput(`${directory} is not empty.`, "Name a new directory.");
  return writeAtomically(directory, async (draft) => {
    await mkdir(draft);
    await writeFile(join(draft, "graph.yaml"), "# A backup. `graphkin load` restores it.\nbackup: store\n");
    return { ...(await copyStore(store, join(draft, "store"), { ...options, isBackup: true })), store: directory };
  });
}
