/** A bounded queue that runs one job at a time. All the servers of a store share it. */

import type { Logger } from "pino";
import { closingOnFailure } from "../../core/closing.js";
import { coalesced } from "../../core/coalesce.js";
import { badInput, GraphkinError } from "../../core/errors.js";
import { removeAbandoned } from "../../core/temporary-folder.js";
import { DAY } from "../../core/time.js";
import { poll, repeat, within } from "../../core/waiting.js";
import { Store } from "../../graph-store/store.js";
import type { Lease } from "../../storage/contract.js";
import { taskNamed } from "../../tasks/tasks.js";
import type { ConsoleData } from "./console-data.js";
import { isOver, type JobRecord, type JobRecords } from "./records.js";
import type { Site } from "./site.js";
import { checkGraphOf, type JobSpec, uploadsOf } from "./spec.js";
import { emptyTrace } from "./trace.js";
import type { Uploads } from "./uploads.js";
import { cancellation, conclude, interruption, watchJob } from "./watch.js";
import { refuseReplacing } from "./work/replacing.js";

export const QUEUE_LIMITS = { waiting: 16, records: 200, days: 30 };
const LOOK_INTERVAL = 500;
const PRUNE_INTERVAL = 600_000;
const CANCEL_PATIENCE = 5000;
const CLOSING_PATIENCE = 1000;

export class JobQueue {
  readonly records: JobRecords;
  readonly uploads: Uploads;
  private readonly stopping = new AbortController();
  private readonly work = coalesced(() => this.runWaiting());
  private loop?: Promise<void>;
  private pruned = 0;
  private isRunning = false;
  /** The last id, when every job was last seen to be over. */
  private doneUpTo?: number;

  constructor(
    private readonly data: ConsoleData,
    readonly site: Site,
    private readonly limits = QUEUE_LIMITS,
  ) {
    this.records = data.records;
    this.uploads = data.uploads;
  }

  /** Begins to run what waits. After a failure to keep the records, it tries again. */
  start(logger?: Logger): void {
    this.loop = repeat(LOOK_INTERVAL, this.work, this.stopping.signal, logger, 0);
  }

  /** Ends this process's running job, if it has one. Those that wait stay in the queue. */
  async close(): Promise<void> {
    this.stopping.abort();
    const ended = this.work().catch(() => {});
    // A look at a store that is away need not be waited for.
    await (this.isRunning ? ended : within(CLOSING_PATIENCE, ended));
  }

  async submit(spec: JobSpec): Promise<JobRecord> {
    if (spec.kind === "load") checkGraphOf(spec);
    await this.checkStore(spec);
    const job = await this.records.locked(async () => {
      const files: JobRecord["files"] = {};
      for (const id of uploadsOf(spec)) files[id] = (await this.uploads.get(id)).name;
      if ((await this.records.list()).filter(({ state }) => state === "waiting").length >= this.limits.waiting)
        throw new GraphkinError(
          "overloaded",
          `The queue is full: ${this.limits.waiting} jobs are waiting.`,
          "Cancel one, or try again when one has ended.",
        );
      return this.records.add({ spec, files });
    });
    // A failure comes again at the next look, which reports it.
    if (this.loop) this.work().catch(() => {});
    return job;
  }

  /** Newest first. */
  async list(): Promise<JobRecord[]> {
    await this.settle();
    return (await this.records.list()).reverse();
  }

  async get(id: number): Promise<JobRecord> {
    await this.settle();
    return this.records.get(id);
  }

  /** Returns the job once it has stopped. One that is over stays as it is. */
  async cancel(id: number): Promise<JobRecord> {
    const { records } = this;
    await records.locked(async () => {
      const job = await records.get(id);
      if (job.state === "waiting") await conclude(records, job, emptyTrace(), cancellation());
      if (job.state === "running") await records.askToCancel(id);
    });
    await poll(async () => isOver(await this.get(id)), 50, CANCEL_PATIENCE);
    return records.get(id);
  }

  remove(id: number): Promise<void> {
    return this.records.locked(async () => {
      if (!isOver(await this.records.get(id))) throw badInput(`The job ${id} has not ended.`, "Cancel it first.");
      await this.records.remove([id]);
    });
  }

  removeUpload(id: string): Promise<void> {
    return this.records.locked(async () => {
      const { name } = await this.uploads.get(id);
      const reader = (await this.records.list()).find((job) => !isOver(job) && id in job.files);
      if (reader) throw badInput(`The job ${reader.id} needs ${name}.`, "Cancel it, or wait until it ends.");
      await this.uploads.remove(id);
    });
  }

  /** Removes the jobs and the uploads that are past their limits. */
  async prune(now = Date.now()): Promise<void> {
    const { records, limits } = this;
    const jobs = await records.list();
    const old: number[] = [];
    let bytes = 0;
    for (const [at, { id, ended = now }] of jobs.filter(isOver).reverse().entries()) {
      const size = (await records.results.bytesOf(String(id))) ?? 0;
      const isTooLarge = size > 0 && bytes > 0 && bytes + size > this.data.resultBytes;
      if (at >= limits.records || now - ended > limits.days * DAY || isTooLarge) old.push(id);
      else bytes += size;
    }
    await records.remove(old);
    const inUse = jobs.flatMap((job) => (isOver(job) ? [] : Object.keys(job.files)));
    await this.uploads.prune(inUse, now);
    await this.data.sweep();
  }

  private async checkStore(spec: JobSpec): Promise<void> {
    if (spec.kind === "load") return refuseReplacing(this.site.store, spec.replace);
    if (spec.kind === "train" && taskNamed(spec.task).standsAlone) return;
    if (await Store.use(this.site.store, (store) => store.pointer("reader"))) return;
    if ((await this.records.list()).some((job) => !isOver(job) && job.spec.kind === "load")) return;
    throw new GraphkinError("not-found", "No graph has been loaded.", "Load one first.");
  }

  /** The runner's lock, if it is free. A job that is then marked as running has lost its server, and is marked failed. */
  private async claim(): Promise<Lease | undefined> {
    const { records } = this;
    const lock = await records.claimRunner();
    if (!lock) return undefined;
    return closingOnFailure({ close: () => lock.release() }, async () => {
      for (const job of (await records.list()).filter(({ state }) => state === "running")) {
        await conclude(records, job, await records.trace(job.id), interruption());
        removeAbandoned(this.data.scratch);
      }
      return lock;
    });
  }

  /** After this, a job is marked as running only if it is. Claims are made under the queue's lock, so none is half done. */
  private async settle(): Promise<void> {
    if ((await this.records.list()).some(({ state }) => state === "running"))
      await this.records.locked(async () => (await this.claim())?.release());
  }

  private async runWaiting(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted && (await this.runNext())) this.pruned = 0;
    if (signal.aborted || Date.now() - this.pruned < PRUNE_INTERVAL) return;
    this.pruned = Date.now();
    this.doneUpTo = undefined;
    await this.prune();
  }

  private async runNext(): Promise<boolean> {
    const { records } = this;
    const { signal } = this.stopping;
    const last = await records.lastId();
    if (last === this.doneUpTo) return false;
    if ((await records.list()).every(isOver)) this.doneUpTo = last;
    if (last === this.doneUpTo || signal.aborted) return false;
    this.isRunning = true;
    let lock: Lease | undefined;
    try {
      const job = await records.locked(async () => {
        lock = await this.claim();
        const next = lock && (await records.list()).find(({ state }) => state === "waiting");
        return next && records.write({ ...next, state: "running", started: Date.now() });
      });
      if (job) await watchJob(job, this.data, this.site, () => signal.aborted || Boolean(lock?.isLost));
      return job !== undefined;
    } finally {
      await lock?.release();
      this.isRunning = false;
    }
  }
}
