/**
 * Release 0.1.0 kept a server's jobs and uploads in its `--data` directory:
 *
 *     uploads/ID/upload.json, uploads/ID/table/NAME
 *     jobs/counter.json, jobs/ID/job.json, trace.json, audience.csv, audience.html
 */
import { copyFile, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { namesIn } from "../../core/atomic-file.js";
import { unlessMissing } from "../../core/errors.js";
import { TemporaryFolder } from "../../core/temporary-folder.js";
import type { ConsoleData } from "./console-data.js";
import type { JobRecord } from "./records.js";
import { emptyTrace, type Trace } from "./trace.js";
import { type Upload, uploadId } from "./uploads.js";
import { parseVersioned } from "./versioned-record.js";

const RESULTS = ["audience.csv", "audience.html"];

const read = async <T>(path: string): Promise<T | undefined> =>
  parseVersioned(await readFile(path).catch(unlessMissing), path);

async function adoptJob(folder: string, { records, scratch }: ConsoleData): Promise<void> {
  const job = await read<JobRecord>(join(folder, "job.json"));
  if (!job) return;
  const isSame = ({ created, spec }: JobRecord): boolean =>
    created === job.created && JSON.stringify(spec) === JSON.stringify(job.spec);
  if ((await records.list()).some(isSame)) return;
  // Another server's jobs may have come first.
  const id = Math.max(job.id, (await records.lastId()) + 1);
  const trace = (await read<Trace>(join(folder, "trace.json"))) ?? emptyTrace();
  const publish = async (): Promise<void> => {
    await records.write({ ...job, id }, trace);
    await records.reserve(id);
  };
  const files = (await namesIn(folder)).filter((name) => RESULTS.includes(name));
  if (files.length === 0) return publish();
  await TemporaryFolder.use(async (directory) => {
    for (const name of files) await copyFile(join(folder, name), join(directory, name));
    await records.results.put(String(id), directory, publish);
  }, scratch);
}

/** Moves them into the store. The originals go last, so it may be killed at any point, and repeated. */
export async function adoptOldData(directory: string, data: ConsoleData): Promise<void> {
  const [jobs, uploads] = ["jobs", "uploads"].map((name) => join(directory, name));
  const oldUploads = async (): Promise<string[]> =>
    (await namesIn(uploads)).filter((id) => uploadId.safeParse(id).success);
  const counter = join(jobs, "counter.json");
  if ((await oldUploads()).length === 0 && !(await read(counter))) return;
  await data.records.locked(async () => {
    const present = new Set((await data.uploads.list()).map(({ id }) => id));
    for (const id of await oldUploads()) {
      const upload = await read<Upload>(join(uploads, id, "upload.json"));
      if (upload && !present.has(id)) await data.uploads.keep(upload, join(uploads, id, "table"));
    }
    const ids = (await namesIn(jobs)).filter((name) => /^\d+$/.test(name)).sort((a, b) => Number(a) - Number(b));
    for (const id of ids) await adoptJob(join(jobs, id), data);
    await data.records.reserve((await read<{ last: number }>(counter))?.last ?? 0);
    const originals = [
      ...(await oldUploads()).map((id) => join(uploads, id)),
      ...ids.map((id) => join(jobs, id)),
      counter,
    ];
    for (const path of originals) await rm(path, { recursive: true, force: true });
  });
}
