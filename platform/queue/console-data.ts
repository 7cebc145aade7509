/** The console's jobs and uploads. They are kept with the graph's store, so that all its servers show the same. */

import { resolve } from "node:path";
import { serverOption } from "../../core/controls.js";
import { removeAbandoned } from "../../core/temporary-folder.js";
import { DEFAULT_STORE } from "../../graph-store/store.js";
import { isRedis } from "../../storage/is-redis.js";
import { openStorage } from "../../storage/open.js";
import { JobRecords } from "./records.js";
import { DEFAULT_DATA } from "./site.js";
import { UPLOAD_LIMITS, Uploads } from "./uploads.js";

/** On Redis they take the graph's memory. It is the limit for uploads, and again for audiences. */
const REDIS_BYTES = 2 * 2 ** 30;

export interface ConsoleData {
  records: JobRecords;
  uploads: Uploads;
  /** The parent of its temporary folders. */
  scratch: string;
  /** The most bytes of audiences to keep. The latest is kept whatever its size. */
  resultBytes: number;
  /** Removes what killed processes have left. */
  sweep(): Promise<void>;
  close(): Promise<void>;
}

export async function openConsoleData(
  { store = DEFAULT_STORE, data = DEFAULT_DATA }: { store?: string; data?: string },
  limits = UPLOAD_LIMITS,
): Promise<ConsoleData> {
  const storage = await openStorage(store, "console");
  const most = isRedis(store, serverOption("store")) ? REDIS_BYTES : Number.POSITIVE_INFINITY;
  const scratch = resolve(data, "scratch");
  const records = new JobRecords(storage);
  const uploads = new Uploads(storage, scratch, { ...limits, totalBytes: Math.min(most, limits.totalBytes) });
  return {
    records,
    uploads,
    scratch,
    resultBytes: most,
    async sweep() {
      removeAbandoned(scratch);
      for (const each of [uploads, records]) await each.sweep();
    },
    close: () => storage.close(),
  };
}
