/**
 * Sorts sealed logs into runs, and merges runs. A table's newer runs are merged into an older one once they are together
 * half its size. So it has a logarithmic number of runs, and takes at most about twice the space of its records.
 *
 * New files are flushed, then named in the manifest, and only then are the old ones removed. A merger that is killed
 * leaves files that nothing names, and the next removes them.
 */
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { sum } from "../../core/arrays.js";
import { flushEntry } from "../../core/atomic-file.js";
import { closing } from "../../core/closing.js";
import { waitForLock } from "../../core/file-lock.js";
import { MergedCursor, type Segment } from "./cursor.js";
import { LOG_NAME, LogFile } from "./log-file.js";
import { MANIFEST, type Manifest, parseManifest, RUN_NAME, type RunInfo, writeManifest } from "./manifest.js";
import { MAX_LOGS } from "./options.js";
import { FIRST_PLACE, HOMES, isDeletion } from "./record.js";
import { RunFile } from "./run-file.js";
import { RunWriter } from "./run-writer.js";

export interface MergePlan {
  directory: string;
  fileBytes: number;
  /** Leaves each table as one run, and so leaves no byte of a record that was replaced or deleted. */
  isWhole?: boolean;
}

/** How many of a table's newest runs are due to become one. */
function dueCount(runs: readonly RunInfo[]): number {
  let due = 0;
  for (const measure of ["bytes", "count"] as const) {
    const sizes = runs.map((run) => sum(run.map((file) => file[measure])));
    for (let at = 1; at < sizes.length; at++) if (2 * sum(sizes.slice(0, at)) >= sizes[at]) due = Math.max(due, at + 1);
  }
  return due;
}

export class Merger {
  private readonly directory: string;
  /** The bytes of the logs that it has sorted. */
  private flushed = 0;

  constructor(
    private readonly plan: MergePlan,
    private readonly manifest: Manifest,
  ) {
    this.directory = plan.directory;
  }

  async run(): Promise<void> {
    await this.removeStrays();
    try {
      await this.settle();
      if (!this.plan.isWhole) return;
      for (const [table, runs] of this.manifest.tables) if (runs.length > 1) await this.merge(table, runs, new Set());
    } catch (error) {
      await new Merger(this.plan, parseManifest(this.directory)).removeStrays();
      throw error;
    }
  }

  /**
   * Does all that is due, except with the runs that an outer merge is `busy` with, and those below them. It sorts no
   * further log once `flushed` has reached `until`.
   */
  private async settle(busy: ReadonlySet<RunInfo> = new Set(), until = Number.POSITIVE_INFINITY): Promise<void> {
    const { tables } = this.manifest;
    for (let steps = 1; steps > 0; ) {
      steps = 0;
      while (steps < MAX_LOGS && this.flushed < until && (await this.flushLog())) steps++;
      for (const [table, runs] of tables) {
        const first = runs.findIndex((run) => busy.has(run));
        const count = dueCount(first < 0 ? runs : runs.slice(0, first));
        if (count === 0) continue;
        await this.merge(table, runs.slice(0, count), busy);
        steps++;
      }
    }
  }

  private async flushLog(): Promise<boolean> {
    const { manifest, directory } = this;
    const log = new LogFile(directory, manifest.log);
    try {
      log.catchUp();
      if (log.next === undefined) return false;
      for (const [table, records] of log.tables) {
        const below = manifest.tables.get(table) ?? [];
        const run = await this.write([[records.sorted(FIRST_PLACE, HOMES)]], below.length === 0);
        if (run.length > 0) manifest.tables.set(table, [run, ...below]);
      }
      manifest.log = log.next;
      this.flushed += log.end;
    } finally {
      log.close();
    }
    await this.publish([log.name]);
    return true;
  }

  private async merge(table: string, runs: readonly RunInfo[], busy: ReadonlySet<RunInfo>): Promise<void> {
    const { tables } = this.manifest;
    const files = runs.map((run) => run.map((info) => new RunFile(this.directory, info)));
    const isBottom = runs.at(-1) === tables.get(table)?.at(-1);
    // Writers wait for the logs, so a long merge gives way to them after each file. It lets in half as many bytes as it
    // has written: so it ends, merges within it are ever smaller, and writers that outrun it are slowed to its pace.
    let until = this.flushed;
    const giveWay = (): Promise<void> => {
      until += this.plan.fileBytes / 2;
      return this.settle(new Set([...busy, ...runs]), until);
    };
    const merged = await this.write(files.map(verified), isBottom, giveWay).finally(() => {
      for (const file of files.flat()) file.close();
    });
    const kept = (tables.get(table) ?? []).flatMap((run) =>
      run === runs[0] ? [merged] : runs.includes(run) ? [] : [run],
    );
    tables.set(
      table,
      kept.filter((run) => run.length > 0),
    );
    await this.publish(runs.flat().map(({ name }) => name));
  }

  /** At the bottom there is nothing left for a deletion to hide. */
  private write(sources: Iterable<Segment>[], isBottom: boolean, between?: () => Promise<void>): Promise<RunInfo> {
    return closing(new RunWriter(this.directory, this.plan.fileBytes), async (writer) => {
      const merged = new MergedCursor(sources);
      while (writeFile(merged, writer, isBottom)) await between?.();
      return writer.finish();
    });
  }

  private async publish(replaced: readonly string[]): Promise<void> {
    await flushEntry(this.directory);
    await writeManifest(this.directory, this.manifest);
    for (const name of replaced) await rm(join(this.directory, name), { force: true });
  }

  private async removeStrays(): Promise<void> {
    const { log, tables } = this.manifest;
    const named = new Set([...tables.values()].flat(2).map(({ name }) => name));
    for (const name of await readdir(this.directory)) {
      const isDraft = name.startsWith(".draft-") && name.endsWith(MANIFEST);
      if (isDraft || (RUN_NAME.test(name) && !named.has(name)) || (LOG_NAME.test(name) && name < log))
        await rm(join(this.directory, name));
    }
  }
}

/** Returns false once the records have run out. */
function writeFile(merged: MergedCursor, writer: RunWriter, isBottom: boolean): boolean {
  for (let at = merged.next(); at; at = merged.next())
    if (!(isBottom && isDeletion(at.bytes, at.start)) && writer.add(at.home, at.bytes, at.start, at.end)) return true;
  return false;
}

/** A damaged file must not get a good checksum by being merged. */
function* verified(files: readonly RunFile[]): Generator<Segment> {
  for (const file of files) {
    file.verify();
    yield file.from(FIRST_PLACE);
    file.close();
  }
}

export async function mergeDirectory(plan: MergePlan): Promise<void> {
  const lock = await waitForLock(join(plan.directory, "merge.lock"));
  try {
    await new Merger(plan, parseManifest(plan.directory)).run();
  } finally {
    lock.release();
  }
}
