import { closing } from "../../../core/closing.js";
import { openGraph } from "../../../graph-store/graph.js";
import type { ListFile } from "../../../loaders/people/id-list.js";
import type { SuppressionChange } from "../../../loaders/people/suppression.js";
import { type SuppressOptions, suppress } from "../../../tasks/lookalike/audience/suppress.js";
import type { Place } from "../site.js";

export async function suppressUpload(
  { list, ...options }: { list: ListFile } & Omit<SuppressOptions, "progress">,
  { store }: Place,
): Promise<SuppressionChange> {
  return closing(openGraph(store), (graph) => suppress(graph, list, options));
}
