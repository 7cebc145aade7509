import type { GraphFile } from "../../../loaders/graph/graph-file.js";
import { loadGraph } from "../../../loaders/graph/load.js";
import type { Loaded } from "../results.js";
import type { Place } from "../site.js";
import { refuseReplacing } from "./replacing.js";

export async function load(
  { graph, replace, ...options }: { graph: GraphFile; replace?: boolean; force?: boolean; asOf?: string },
  { store, progress }: Place,
): Promise<Loaded> {
  await refuseReplacing(store, replace);
  const { nodes, edges, before } = await loadGraph(graph, { ...options, store, progress });
  return { kind: "load", nodes, edges, before };
}
