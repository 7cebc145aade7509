import { z } from "zod";
import { strictKeys } from "../../core/config-file.js";
import { runErrand } from "../../jobs/queue/errand.js";
import { JobQueue } from "../../jobs/queue/queue.js";
import { type NamedFile, UPLOAD_LIMITS, uploadId } from "../../jobs/queue/uploads.js";
import { MAX_TYPES } from "../../loaders/graph/graph-file.js";
import { type Area, jsonCall, uploadCall } from "./calls.js";
import type { Site } from "./site.js";

/** Tables may hold email addresses and phone numbers, so even to look at them needs the admin token. */
export function uploadsArea({ data, options: site }: Site) {
  const queue = new JobQueue(data, site);
  const { uploads } = queue;
  const add = uploadCall({
    summary: "Keeps a table, once all of it has been read; or, with kind=list, a list of ids.",
    request: strictKeys({ name: z.string(), kind: z.enum(["table", "list"]).default("table") }),
    maxBytes: UPLOAD_LIMITS.fileBytes,
    limit: 4,
    handle: ({ name, kind }, body, call) =>
      uploads.add(name, body, async (file) =>
        kind === "table" ? runErrand("preview", file, { site, files: [file], signal: call.signal() }) : undefined,
      ),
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
      const { fileBytes, totalBytes, files, days } = UPLOAD_LIMITS;
      return { max_bytes: fileBytes, total_bytes: totalBytes, files, days };
    },
  });
  const guess = jsonCall({
    summary: "The nodes and edges that some tables seem to hold, as a load job takes them.",
    needs: "admin",
    limit: 2,
    request: strictKeys({ uploads: z.array(uploadId).min(1).max(MAX_TYPES) }),
    async handle({ uploads: ids }, call) {
      const files: NamedFile[] = [];
      for (const id of ids) files.push(await uploads.file(id));
      const order = { uploads: Object.fromEntries(files.map(({ path }, at) => [path, ids[at]])) };
      return runErrand("guess", order, { site, files, signal: call.signal() });
    },
  });
  const remove = jsonCall({
    summary: "Deletes an upload, unless a job that has not ended needs it.",
    needs: "admin",
    request: strictKeys({ upload: uploadId }),
    handle: ({ upload }) => queue.removeUpload(upload).then(() => ({ deleted: upload })),
  });
  return { calls: { add, list, limits, guess, delete: remove } } satisfies Area;
}
