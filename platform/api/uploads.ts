import { z } from "zod";
import { strictKeys } from "../../core/config-file.js";
import { MAX_TYPES } from "../../loaders/graph/graph-file.js";
import { liveDialect } from "../../loaders/graph/guess/live-sources.js";
import { type Dialect, dialectKeys, dialectOf } from "../../loaders/tables/dialect.js";
import type { Envelope } from "../../serving/dispatcher.js";
import { jsonCall, uploadCall } from "../../serving/http/api-calls.js";
import { runErrand } from "../queue/errand.js";
import { type NamedFile, type Preview, UPLOAD_LIMITS, uploadId } from "../queue/uploads.js";
import type { Site } from "./site.js";

/** Tables may hold email addresses and phone numbers, so even to look at them needs the admin token. */
export function uploadsArea({ queue, store }: Site) {
  const { uploads, site } = queue;
  const read = (file: NamedFile, dialect: Dialect, call: Envelope): Promise<Preview> =>
    runErrand("preview", { path: file.path, ...dialect }, { site, files: [file], signal: call.signal() });
  /** A table is first read as the live graph read one of its name. */
  const readNew = (file: NamedFile, given: Dialect, call: Envelope): Promise<Preview> => {
    const live = liveDialect(store.graph.value.meta, file.path);
    if (Object.keys(live).length === 0) return read(file, given, call);
    return read(file, { ...live, ...given }, call).catch(() => read(file, given, call));
  };
  const add = uploadCall({
    summary: "Keeps a table, once all of it has been read; or, with kind=list, a list of ids.",
    request: strictKeys({
      name: z.string(),
      kind: z.enum(["table", "list"]).default("table"),
      encoding: dialectKeys.encoding,
      separator: dialectKeys.separator,
    }),
    maxBytes: UPLOAD_LIMITS.fileBytes,
    limit: 4,
    handle: ({ name, kind, ...dialect }, body, call) =>
      uploads.add(name, body, async (file) => (kind === "table" ? readNew(file, dialectOf(dialect), call) : undefined)),
  });
  const preview = jsonCall({
    summary: "A table's columns and first rows, when it is read with another header, separator, encoding or sheet.",
    needs: "admin",
    limit: 4,
    request: strictKeys({ upload: uploadId, ...dialectKeys }),
    handle: ({ upload, ...dialect }, call) => uploads.use([upload], ([file]) => read(file, dialect, call)),
  });
  const list = jsonCall({
    summary: "The uploads, newest first.",
    needs: "admin",
    request: strictKeys({}),
    handle: async () => ({ uploads: await uploads.list() }),
  });
  const limits = jsonCall({
    summary: "How large an upload may be, and how many are kept for how long.",
    needs: "read",
    request: strictKeys({}),
    async handle() {
      const { fileBytes, totalBytes, files, days } = uploads.limits;
      return { max_bytes: fileBytes, total_bytes: totalBytes, files, days };
    },
  });
  const guess = jsonCall({
    summary: "The nodes and edges that some tables seem to hold, as a load job takes them.",
    needs: "admin",
    limit: 2,
    request: strictKeys({
      uploads: z.array(uploadId).min(1).max(MAX_TYPES),
      dialects: z.record(uploadId, strictKeys(dialectKeys)).default({}),
      from_live: z.boolean().optional(),
    }),
    async handle({ uploads: ids, dialects, from_live: fromLive }, call) {
      const kept = new Map((await uploads.list()).map(({ id, preview }) => [id, preview?.dialect]));
      return uploads.use(ids, (files) => {
        const tables = ids.map((id, at) => ({
          upload: id,
          path: files[at].path,
          dialect: dialects[id] ?? kept.get(id),
        }));
        return runErrand("guess", { tables, fromLive }, { site, files, signal: call.signal() });
      });
    },
  });
  const remove = jsonCall({
    summary: "Deletes an upload, unless a job that has not ended needs it.",
    needs: "admin",
    request: strictKeys({ upload: uploadId }),
    handle: ({ upload }) => queue.removeUpload(upload).then(() => ({ deleted: upload })),
  });
  return { add, preview, list, limits, guess, delete: remove };
}
