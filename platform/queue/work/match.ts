import { maskOf } from "../../../core/arrays.js";
import { closing } from "../../../core/closing.js";
import { nodeType } from "../../../core/schema.js";
import { openGraph } from "../../../graph-store/graph.js";
import { NodeFilter } from "../../../graph-store/node-filter.js";
import type { ListOptions } from "../../../loaders/people/column-survey.js";
import type { ListFile } from "../../../loaders/people/id-list.js";
import { matchList, rowsIn } from "../../../loaders/people/lists.js";
import { People } from "../../../loaders/people/people.js";
import { writeUnmatched } from "../../../tasks/lookalike/audience/unmatched.js";
import type { Place } from "../site.js";

export interface ListOrder extends ListOptions {
  list: ListFile;
  node: string;
  country?: string;
  where?: string;
  /** Where to write the rows that name nobody. */
  out?: string;
}

export interface Matched {
  /** The rows of the list; those that name someone in the graph; and those that are blank. */
  given: number;
  matched: number;
  blank: number;
  /** A few of the others. Keys are personal, and so only ids are shown. */
  unknown: string[];
  /** The columns that name people, and what is odd about them. */
  columns: string[];
  notices: string[];
  /** Whether so many rows all miss that a job would refuse the list. */
  is_missed: boolean;
  /** The listed users who meet the filter, and the other users who do. */
  within_filter: number;
  candidates: number;
}

export async function match(
  { list, node, country, where, out, ...options }: ListOrder,
  { store }: Place,
): Promise<Matched> {
  return closing(openGraph(store), async (graph) => {
    const { name } = nodeType(graph.schema, node);
    const people = People.of(graph, name, country);
    if (out !== undefined) await writeUnmatched(out, people, [[list, options]]);
    const { nodes, rows, examples, columns, notices, missed } = await matchList(people, list, options);
    const users = await new NodeFilter(graph, name, where).all();
    const meets = maskOf(graph.nodeCount(name), users);
    const withinFilter = nodes.filter((seed) => meets[seed]).length;
    return {
      given: rowsIn(rows),
      matched: rows.matched,
      blank: rows.blank,
      unknown: examples.map((id) => id.slice(0, 80)),
      columns,
      notices,
      is_missed: missed !== undefined,
      within_filter: withinFilter,
      candidates: users.length - withinFilter,
    };
  });
}
