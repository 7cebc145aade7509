/** Runs a job with its workers and its checkpoints. */

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { messageOf } from "../core/errors.js";
import { type Progress, silent } from "../core/progress.js";
import { onDisk } from "../core/s3/staging.js";
import type { Graph } from "../graph-store/graph.js";
import { expandFiles } from "../loaders/tables/files.js";
import {
  CheckpointFile,
  type CheckpointOptions,
  checkpointDirectory,
  UnusableCheckpoint,
} from "../training/checkpoint.js";
import { fromFormat1 } from "../training/checkpoint-1.js";
import { SOLO, type Team } from "../training/distributed/team.js";
import { Registry } from "../training/registry/registry.js";
import { RefusedVersion } from "../training/registry/review.js";
import { Run, type RunState, type SharedInputs } from "../training/run.js";
import { isModule } from "../training/user-code.js";
import { INPUT_KEYS } from "./job-file.js";
import type { JobOptions } from "./task.js";

export interface TeamOptions extends JobOptions {
  /** The workers that share the job. Each makes the same call; only the leader writes. */
  team?: Team;
}

export type RunOptions = TeamOptions & CheckpointOptions;

export interface JobIdentity {
  /** Of the checkpoint's file. */
  name: string;
  /** The settings of the job, or of each of its parts. */
  settings: readonly object[];
  /** False where the job itself checks whatever it reads of the graph. */
  readsGraph: boolean;
}

const isInput = ([key, value]: [string, unknown]): boolean =>
  typeof value === "string" && (INPUT_KEYS.includes(key) || (key === "model" && isModule(value)));

/** A setting may also name its files as `{ file }`, and list several. */
function filesOf([key, value]: [string, unknown]): string[] {
  if (isInput([key, value])) return [value as string];
  return INPUT_KEYS.includes(key)
    ? [value].flat().flatMap((each) => (each as { file?: string } | null)?.file ?? [])
    : [];
}

export async function hashFiles(pattern: string): Promise<string> {
  const hash = createHash("sha256");
  for (const path of await expandFiles(pattern))
    for await (const chunk of createReadStream(onDisk(path))) hash.update(chunk);
  return hash.digest("hex");
}

/** It changes with every load and update. */
export const graphIdentity = async (graph: Graph): Promise<unknown> => [
  graph.generation,
  await graph.records.log.last(),
];

/** Makes every worker see the same nodes: they open the store at different moments, and it may be taking updates. */
async function seeAlike(graph: Graph, team: Team): Promise<void> {
  await new Run(team).agree("their graph", graph.generation);
  const all = team.gather("counts", graph.counts);
  for (const kind of ["nodes", "edges"] as const)
    for (const type of Object.keys(graph.counts[kind]))
      graph.counts[kind][type] = Math.min(...all.map((counts) => counts[kind][type]));
}

/** A job can do without them, so a registry that is read-only, full or away does not stop it. */
export function inputsIn(models: string | undefined, progress: Progress): SharedInputs {
  const began = Date.now();
  return {
    find: (key) => Registry.use(models, ({ shared }) => shared.findInput(key)).catch(() => undefined),
    keep: (key, bytes) =>
      Registry.use(models, ({ shared }) => shared.keepInput(key, bytes, began)).catch((error: unknown) =>
        progress.notice(
          `The nodes' places in the graph were not kept for later jobs: ${messageOf(error, progress.surface)}`,
        ),
      ),
  };
}

/** Runs `work`, which needs no checkpoints, on every worker. */
export function shared<T>(graph: Graph, team: Team | undefined, work: (team: Team) => Promise<T>): Promise<T> {
  if (!team || team.size === 1) return work(SOLO);
  return team.together(async () => {
    await seeAlike(graph, team);
    return work(team);
  });
}

/** Runs `work` on every worker, with checkpoints that are removed once it has saved its work. */
export function resumable<T>(
  graph: Graph,
  { name, settings, readsGraph }: JobIdentity,
  options: RunOptions,
  work: (run: Run) => Promise<T>,
): Promise<T> {
  const { resume, orRestart, checkpointInterval: interval, progress = silent } = options;
  return shared(graph, options.team, async (team) => {
    // Files count by their contents, so that a job may be resumed from another directory.
    const entries = settings.flatMap((each) =>
      Object.entries(each)
        .filter(([, value]) => value !== undefined)
        .sort(([a], [b]) => (a < b ? -1 : 1)),
    );
    const rest = entries.map((entry) => (isInput(entry) ? entry[0] : entry));
    const data: string[] = [];
    // The job itself says what is wrong with a file that cannot be read.
    for (const path of entries.flatMap(filesOf)) data.push(await hashFiles(path).catch(() => ""));
    await new Run(team).agree("their job or its files", [rest, data]);
    const file = new CheckpointFile<RunState>(checkpointDirectory(options), name, {
      settings: rest,
      files: data,
      graph: readsGraph && (await graphIdentity(graph)),
    });
    const passOver = (error: unknown): undefined => {
      if (!(orRestart && error instanceof UnusableCheckpoint)) throw error;
      progress.notice(error.problem);
    };
    const saved = resume
      ? await team.fromLeader("the checkpoint", () => file.read(fromFormat1).catch(passOver))
      : undefined;
    if (resume)
      progress.notice(
        saved
          ? `Resuming from ${file.path}.`
          : `There is no checkpoint to resume at ${file.path}, so this starts afresh.`,
      );
    const inputs = inputsIn(options.models, progress);
    const attempt = (from?: RunState): Promise<T> =>
      work(new Run(team, { file, interval, saved: from, progress }, inputs));
    // Some differences, such as in features that come from the graph, show only once the job has read its inputs.
    const finish = async (): Promise<void> => {
      if (team.isLeader) await file.remove().catch(() => {});
    };
    const result = await attempt(saved)
      .catch((error: unknown) => {
        passOver(error);
        progress.notice("Starting afresh.");
        return attempt();
      })
      .catch(async (error: unknown) => {
        if (error instanceof RefusedVersion) await finish();
        throw error;
      });
    await finish();
    return result;
  });
}
