/** Runs one job in a child process, and keeps its record up to date until it ends. */

import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { errorBody, GraphkinError, hasCode, messageOf } from "../../core/errors.js";
import { TemporaryFolder } from "../../core/temporary-folder.js";
import { pause } from "../../core/waiting.js";
import { type ChildOptions, runChild } from "./child.js";
import type { ConsoleData } from "./console-data.js";
import type { Report } from "./orders.js";
import type { JobRecord, JobRecords } from "./records.js";
import type { JobResult } from "./results.js";
import type { Site } from "./site.js";
import { graphFileOf, settingsOf } from "./spec.js";
import { addLearned, addLine, addUsage, emptyTrace, type Trace } from "./trace.js";
import type { NamedFile } from "./uploads.js";

const SAVE_INTERVAL = 250;

export const interruption = (): GraphkinError =>
  new GraphkinError("unavailable", "The server stopped while the job was running.", "Run it again.");

function take(job: JobRecord, trace: Trace, report: Report): void {
  if ("stage" in report) {
    if (report.stage !== job.progress?.stage) addLine(trace, report.stage);
    job.progress = report;
  } else if ("notice" in report) addLine(trace, report.notice, true);
  else if ("curve" in report) addLearned(trace, report.curve, report.point);
  else {
    job.usage = report;
    addUsage(trace, { time: Date.now(), cpu_seconds: report.cpu_seconds, memory_bytes: report.memory_bytes });
  }
}

async function run(
  { id: job, spec, files }: JobRecord,
  records: JobRecords,
  directory: string,
  given: ChildOptions & { files: NamedFile[] },
): Promise<JobResult> {
  const pathOf = (id: string): string => given.files[Object.keys(files).indexOf(id)].path;
  const options = { ...given, parent: directory };
  if (spec.kind === "load") {
    const { replace, force, only, as_of: asOf } = spec;
    return runChild("load", { graph: graphFileOf(spec, pathOf), replace, force, only, asOf }, options);
  }
  const settings = settingsOf(spec, pathOf, files);
  if (spec.kind === "train") return runChild("train", { task: spec.task, name: spec.name, ...settings }, options);
  const out = join(directory, "out");
  await mkdir(out);
  const result = await runChild("audience", { ...settings, name: spec.name, out: join(out, "audience.csv") }, options);
  await records.results.put(String(job), out);
  return result;
}

/** Records how a job ended. Without an error, it succeeded. */
export function conclude(records: JobRecords, job: JobRecord, trace: Trace, error?: unknown): Promise<JobRecord> {
  const state = error === undefined ? "succeeded" : hasCode(error, "cancelled") ? "cancelled" : "failed";
  const failure = state === "failed" ? errorBody(error) : undefined;
  addLine(trace, error === undefined ? "Done." : messageOf(error, "console"));
  return records.write({ ...job, state, ended: Date.now(), progress: undefined, error: failure }, trace);
}

export const cancellation = (): GraphkinError => new GraphkinError("cancelled", "Cancelled.", "");

/** `mustStop` says that the server is stopping, or that another may have taken its place. */
export async function watchJob(
  job: JobRecord,
  { records, uploads, scratch }: ConsoleData,
  site: Site,
  mustStop: () => boolean,
): Promise<void> {
  const trace = emptyTrace();
  const ending = new AbortController();
  const ended = new AbortController();
  let isChanged = false;
  const save = async (): Promise<void> => {
    while (await pause(SAVE_INTERVAL, ended.signal)) {
      if (mustStop()) ending.abort(interruption());
      if (await records.isAskedToCancel(job.id)) ending.abort(cancellation());
      if (!isChanged) continue;
      isChanged = false;
      await records.write(job, trace);
    }
  };
  // A job whose record cannot be kept could not be cancelled either.
  const saving = save().catch((error: unknown) => ending.abort(error));
  let failure: unknown;
  try {
    const onReport = (report: Report): void => {
      take(job, trace, report);
      isChanged = true;
    };
    job.result = await uploads.use(Object.keys(job.files), (files) =>
      TemporaryFolder.use((path) => run(job, records, path, { site, files, signal: ending.signal, onReport }), scratch),
    );
  } catch (error) {
    failure = error;
  }
  ended.abort();
  await saving;
  await conclude(records, job, trace, failure);
}
