/** Erasure in the console's data: its uploads, and what its jobs have left. */

import { readFile, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { namesIn, removeDrafts, replaceFile } from "../../core/atomic-file.js";
import { closing } from "../../core/closing.js";
import { peopleType } from "../../core/schema.js";
import type { Erasures } from "../../loaders/erasure/erasures.js";
import { redactJson, redactPage } from "../../loaders/erasure/quotations.js";
import { suppressErased } from "../../loaders/erasure/remember.js";
import { eraseFromTable, findInFile } from "../../loaders/erasure/table-files.js";
import { type ConsoleData, openConsoleData } from "../queue/console-data.js";
import { adoptOldData } from "../queue/format-1.js";
import { isOver, type JobRecord, type JobRecords } from "../queue/records.js";
import type { Upload } from "../queue/uploads.js";
import { preview } from "../queue/work/tables.js";
import { InUse, type Pass } from "./pass.js";
import { hintsFor, mayExclude } from "./upload-hints.js";

async function eraseFromUpload(
  erasures: Erasures,
  upload: Upload,
  path: string,
  { uploads, records }: ConsoleData,
): Promise<"rewritten" | "removed" | false> {
  const { graph } = erasures;
  const readersOf = async (): Promise<JobRecord[]> =>
    (await records.list()).filter(({ files }) => upload.id in files).reverse();
  const unlessRead = (needsIt: (job: JobRecord) => boolean, work: () => Promise<void>): Promise<void> =>
    records.locked(async () => {
      const reader = (await readersOf()).find(needsIt);
      if (reader) throw new InUse(`The job ${reader.id} needs it until it ends.`);
      await work();
    });
  const readers = await readersOf();
  await removeDrafts(dirname(path));
  const dialect = upload.preview?.dialect;
  const found = await findInFile(erasures, path, { ...hintsFor(upload, readers, graph), dialect });
  if (!found) return false;
  // Someone who leaves an exclusion list must not come back into audiences under another account.
  if (mayExclude(upload, readers)) await suppressErased(graph, found.people);
  const isRewritten = await eraseFromTable(erasures, path, found, dialect, async (draft) => {
    const shown = upload.preview && (await preview({ path: draft, ...dialect }));
    await unlessRead(
      ({ state }) => state === "running",
      () => uploads.replace({ ...upload, preview: shown }, draft),
    );
  });
  if (isRewritten) return "rewritten";
  await unlessRead(
    (job) => !isOver(job),
    () => uploads.remove(upload.id),
  );
  return "removed";
}

async function eraseFromResult(erasures: Erasures, path: string, type: string): Promise<boolean> {
  if (path.endsWith(".html")) {
    const page = await readFile(path, "utf8");
    const redacted = redactPage(erasures, page);
    if (redacted !== page) await replaceFile(path, redacted);
    return redacted !== page;
  }
  const found =
    path.endsWith(".csv") && (await findInFile(erasures, path, { columns: [["id", type]], likeliest: type }));
  if (found && !(await eraseFromTable(erasures, path, found))) await rm(path);
  return Boolean(found);
}

async function eraseFromJob(erasures: Erasures, job: JobRecord, records: JobRecords): Promise<"rewritten" | false> {
  const type = job.result?.kind === "audience" ? job.result.node : peopleType(erasures.graph.schema);
  const eraseIn = async (directory: string): Promise<boolean> => {
    let isErased = false;
    await removeDrafts(directory);
    for (const name of await namesIn(directory))
      if (await eraseFromResult(erasures, join(directory, name), type)) isErased = true;
    return isErased;
  };
  const { results } = records;
  const isChanged =
    (await results.bytesOf(String(job.id))) !== undefined && (await results.edit(String(job.id), eraseIn));
  const said = { error: job.error, result: job.result, trace: await records.trace(job.id) };
  const { trace, ...redacted } = redactJson(erasures, said);
  if (JSON.stringify({ ...redacted, trace }) === JSON.stringify(said)) return isChanged && "rewritten";
  await records.locked(async () => records.write({ ...(await records.get(job.id)), ...redacted }, trace));
  return "rewritten";
}

async function eraseFromKept(pass: Pass, data: ConsoleData): Promise<void> {
  const { erasures } = pass;
  const { records, uploads } = data;
  for (const upload of await uploads.list())
    await pass.visit(`upload ${upload.name}`, upload.id, () =>
      uploads.use([upload.id], ([{ path }]) => eraseFromUpload(erasures, upload, path, data)),
    );
  for (const job of await records.list()) {
    await pass.visit(`console job ${job.id}`, job.ended, async () => {
      if (job.state === "running" && (job.started ?? 0) <= erasures.time)
        throw new InUse("It began before the erasure, and is still running.");
      return isOver(job) && eraseFromJob(erasures, job, records);
    });
  }
}

/** `directory` is a server's `--data`. */
export async function eraseFromData(pass: Pass, directory: string): Promise<void> {
  await closing(openConsoleData({ store: pass.erasures.graph.store.address, data: directory }), async (data) => {
    await pass.visit(`the files in ${directory}`, undefined, () => adoptOldData(directory, data).then(() => false));
    await data.sweep();
    await eraseFromKept(pass, data);
  });
}
