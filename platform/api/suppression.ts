import { z } from "zod";
import { strictKeys } from "../../core/config-file.js";
import { countryCode } from "../../loaders/people/phone.js";
import { jsonCall } from "../../serving/http/api-calls.js";
import { people } from "../../serving/requests.js";
import { suppress, suppressed } from "../../tasks/lookalike/audience/suppress.js";
import { runErrand } from "../queue/errand.js";
import { uploadId } from "../queue/uploads.js";
import type { Site } from "./site.js";

const reading = { node: z.string().optional(), country: countryCode.optional() };

const changeShape = strictKeys({
  people: people.min(1).optional(),
  upload: uploadId.optional(),
  allow_unmatched: z.boolean().optional(),
  ...reading,
}).refine(
  (request) => (request.people === undefined) !== (request.upload === undefined),
  "expected either people or upload",
);

export function suppressionArea({ queue: { uploads, site }, store }: Site) {
  const change = (summary: string, remove: boolean) =>
    jsonCall({
      summary,
      needs: "admin",
      limit: 16,
      request: changeShape,
      async handle({ people: entries = [], upload, allow_unmatched: allowUnmatched, ...rest }, call) {
        const options = { ...rest, allowUnmatched, remove };
        if (upload === undefined) return store.withGraph((graph) => suppress(graph, entries, options));
        return uploads.use([upload], ([file]) => {
          const list = { file: file.path, name: file.name };
          return runErrand("suppress", { list, ...options }, { site, files: [file], signal: call.signal() });
        });
      },
    });
  return {
    add: change("Keeps people out of every audience, from now on: by id, email address or phone number.", false),
    remove: change("Takes people off the suppression list.", true),
    status: jsonCall({
      summary: "How many users of the graph the suppression list keeps out.",
      needs: "read",
      limit: 2,
      request: strictKeys(reading),
      handle: (request) => store.withGraph(async (graph) => ({ users: await suppressed(graph, request) })),
    }),
  };
}
