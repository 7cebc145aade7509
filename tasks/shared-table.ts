/** Batch scoring that workers share. */
import { writeAtomically } from "../core/atomic-file.js";
import type { Graph } from "../graph-store/graph.js";
import { type OutputColumn, type RowBatch, writeTable } from "../loaders/tables/table-writer.js";
import type { Team } from "../training/distributed/team.js";
import { Registry } from "../training/registry/registry.js";
import { Run } from "../training/run.js";
import type { OpenVersion } from "./model.js";
import { checkOutput } from "./output.js";
import { hashFiles, shared, type TeamOptions } from "./resuming.js";
import type { JobOptions } from "./task.js";
import { openVersion, taskNamed } from "./tasks.js";

/** In an output's name, it has each worker write a file of its own. */
const PART = "{part}";

export const writesRows = (team: Team, out: string): boolean => team.isLeader || out.includes(PART);

/** The name tells how many there are, so that parts from a run with other workers cannot pass for this one's. */
const pathFor = ({ rank, size }: Team, out: string): string =>
  out.replaceAll(PART, [rank, size].map((number) => String(number).padStart(5, "0")).join("-of-"));

/** Opens on every worker the version that is live for the leader. Its graph networks then score a shard on each. */
async function openShared(
  graph: Graph,
  reference: string,
  inputs: readonly (string | undefined)[],
  team: Team,
  options: JobOptions,
): Promise<OpenVersion> {
  if (team.size === 1) return openVersion(graph, reference, options);
  const run = new Run(team);
  for (const path of inputs) if (path !== undefined) await run.agree(`their copy of ${path}`, await hashFiles(path));
  const { name, version, task } = await team.fromLeader("the version", () =>
    Registry.use(options.models, async (registry) => {
      const { name, version, task } = await registry.manifest(reference);
      return { name, version, task };
    }),
  );
  return openVersion(graph, `${name}@${version}`, {
    ...options,
    run: taskNamed(task).scoresTogether ? run : undefined,
  });
}

/** Runs `work` on every worker, with the same version of a model, once the output has been checked. */
export function batchJob<T>(
  graph: Graph,
  reference: string,
  { inputs, out }: { inputs: readonly (string | undefined)[]; out: string },
  { team: members, ...options }: TeamOptions,
  work: (open: OpenVersion, team: Team) => Promise<T>,
): Promise<T> {
  return shared(graph, members, async (team) => {
    if (writesRows(team, out)) await checkOutput(pathFor(team, out), inputs);
    const open = await openShared(graph, reference, inputs, team, options);
    return work(open, team).finally(() => open.model.close());
  });
}

/** Writes rows that the workers compute together. The leader writes, or else each writes every nth batch to its part. */
export async function writeShared(
  team: Team,
  out: string,
  columns: OutputColumn[],
  rows: AsyncIterable<RowBatch>,
): Promise<void> {
  async function* own(): AsyncGenerator<RowBatch> {
    let turn = 0;
    for await (const batch of rows) if (turn++ % team.size === team.rank) yield batch;
  }
  if (out.includes(PART))
    await writeAtomically(pathFor(team, out), async (draft) => {
      await writeTable(draft, columns, own());
      // No part appears until all are written.
      await team.meet("the parts", undefined);
    });
  else if (team.isLeader) await writeAtomically(out, (draft) => writeTable(draft, columns, rows));
  else for await (const _ of rows);
}
