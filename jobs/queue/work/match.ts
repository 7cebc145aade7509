import { maskOf } from "../../../core/arrays.js";
import { nodeType } from "../../../core/schema.js";
import { openGraph } from "../../../graph-store/graph.js";
import { NodeFilter } from "../../../graph-store/node-filter.js";
import { ListMatcher } from "../../../loaders/id-list.js";
import type { Place } from "../site.js";

export interface Matched {
  /** Distinct entries in the list, and those of them that the graph has. */
  given: number;
  matched: number;
  /** A few of the others. Keys are personal, and so only ids are shown. */
  unknown: string[];
  /** The seed users who meet the filter, and the other users who do. */
  within_filter: number;
  candidates: number;
}

export async function match(
  { path, node, key, where }: { path: string; node: string; key?: string; where?: string },
  { store }: Place,
): Promise<Matched> {
  const graph = await openGraph(store);
  try {
    const { name } = nodeType(graph.schema, node);
    const { nodes, given, unknown } = await new ListMatcher(graph, name, key).match(path);
    const users = await new NodeFilter(graph, name, where).all();
    const meets = maskOf(graph.nodeCount(name), users);
    const withinFilter = nodes.filter((seed) => meets[seed]).length;
    return {
      given,
      matched: given - unknown.length,
      unknown: key === undefined ? unknown.slice(0, 5).map((id) => id.slice(0, 80)) : [],
      within_filter: withinFilter,
      candidates: users.length - withinFilter,
    };
  } finally {
    await graph.close();
  }
}
