import type { Graph } from "../graph-store/graph.js";
import { idColumnOf, readIdTable, refuseDamagedIds } from "./tables/id-table.js";

/** Ids, or the path of a file that lists them. */
export type IdList = string | readonly string[];

export interface MatchedIds {
  /** The distinct nodes, in ascending order, so that the order of the list does not matter. */
  nodes: Int32Array;
  /** The distinct ids that the graph does not have. */
  unknown: string[];
}

/** Finds the nodes that a list names. */
export async function matchIds(graph: Graph, type: string, list: IdList): Promise<MatchedIds> {
  const nodes = new Set<number>();
  const unknown = new Set<string>();
  const match = async (ids: readonly string[]): Promise<Int32Array> => {
    const indexes = await graph.indexesOf(type, ids);
    for (const [at, index] of indexes.entries()) index < 0 ? unknown.add(ids[at]) : nodes.add(index);
    return indexes;
  };
  if (typeof list !== "string") await match(list.map(String));
  else {
    const idColumn = idColumnOf(graph, type);
    for await (const { rows } of readIdTable(list, idColumn)) {
      const indexes = await match(rows.map(({ id }) => id));
      await refuseDamagedIds(
        rows.filter((_, at) => indexes[at] < 0),
        idColumn,
      );
    }
  }
  return { nodes: Int32Array.from(nodes).sort(), unknown: [...unknown] };
}
