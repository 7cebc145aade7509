/** A run in one process. Its checkpoint has the parameters and the marks as they were after the same batch. */

import { rename } from "node:fs/promises";
import { basename } from "node:path";
import { option } from "../../../core/controls.js";
import { badInput, GraphkinError } from "../../../core/errors.js";
import type { Progress } from "../../../core/progress.js";
import { DirectoryLeases } from "../../../storage/directory/leases.js";
import { MemoryTables } from "../../../storage/memory-tables.js";
import {
  CheckpointFile,
  type CheckpointOptions,
  type Fingerprint,
  UnusableCheckpoint,
} from "../../../training/checkpoint.js";
import { type MemoryState, MemoryStore } from "../../../training/sparse/memory-store.js";
import { Journal, type JournalState } from "./journal.js";
import type { Run, RunPlan } from "./run.js";
import { newStatistics, type StreamStatistics } from "./statistics.js";

interface State extends JournalState {
  plan: RunPlan;
  parameters?: MemoryState;
  tally: StreamStatistics;
}

export async function openCheckpointedRun(
  directory: string,
  name: string,
  fingerprint: Fingerprint,
  { orRestart, progress }: CheckpointOptions & { progress?: Progress },
): Promise<Run> {
  const file = new CheckpointFile<State>(directory, `${name}.stream`, fingerprint);
  const lease = await new DirectoryLeases(directory).tryAcquire(basename(file.path));
  if (!lease)
    throw badInput(
      `Another process is training ${name} from its stream.`,
      `Stop it, or give both the same ${option("params")}.`,
    );
  const saved = await file.read().catch(async (error: unknown) => {
    if (orRestart && error instanceof UnusableCheckpoint) {
      // It may hold months of learning, so it is set aside.
      const aside = `${file.path}.${Date.now()}`;
      progress?.notice(`${error.problem} It is now ${aside}, and the job starts afresh.`);
      return void (await rename(file.path, aside));
    }
    await lease.release();
    if (!(error instanceof GraphkinError)) throw error;
    throw new GraphkinError(
      error.code,
      error.problem,
      "To start afresh, remove that file, or give the job another name.",
    );
  });
  const tables = new MemoryTables();
  const journal = new Journal(tables, saved?.tally ?? newStatistics(), false);
  await journal.start(saved);
  tables.isChanged = false;
  let begun: { plan: RunPlan; store: MemoryStore } | undefined;
  return {
    journal,
    planned: async () => saved?.plan,
    async begin(plan, limits) {
      Object.assign(plan.stream.sparse, limits);
      begun = { plan, store: new MemoryStore(plan.stream.sparse, saved?.parameters) };
      // The store replaces its arrays as it grows, and the first ones must not stay in memory.
      if (saved) saved.parameters = undefined;
      return begun;
    },
    async checkpoint() {
      if (begun && tables.isChanged)
        await file.write({
          marks: await journal.marks(),
          ...(await journal.gateState()),
          plan: begun.plan,
          parameters: begun.store.state,
          tally: journal.statistics,
        });
      tables.isChanged = false;
    },
    close: () => lease.release(),
  };
}
