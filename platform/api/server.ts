import { createRequire } from "node:module";
import { strictKeys } from "../../core/config-file.js";
import { jsonCall } from "../../serving/http/api-calls.js";
import type { Site } from "./site.js";

export function serverArea({ access, store }: Site) {
  const { version }: { version: string } = createRequire(import.meta.url)("#package");
  const status = jsonCall({
    summary: "The release, what the caller's token may do, and the state of the store.",
    needs: "read",
    request: strictKeys({}),
    handle: async (_, { authorization }) => ({
      version,
      role: access.check(authorization, "read"),
      has_graph: store.graph.value.exists,
      store_up: store.isUp,
    }),
  });
  return { status };
}
