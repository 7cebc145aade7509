import { relationsOf } from "../../core/schema.js";
import type { Graph } from "../../graph-store/graph.js";
import { erasedIndexes } from "../../graph-store/updates/claims.js";

export interface Arrival {
  user: string;
  time: number;
}

/** Whether each user had an edge of the type before they arrived. Where edges have no times, it is whether they have one now. */
export async function haveHistory(
  graph: Graph,
  edge: string,
  arrivals: readonly Arrival[],
): Promise<(boolean | "erased")[]> {
  const answers = arrivals.map((): boolean | "erased" => false);
  // A later load may have dropped the type.
  const relation = relationsOf(graph.schema).find(({ name }) => name === edge);
  if (!relation) return answers;
  const users = arrivals.map(({ user }) => user);
  const nodes = await graph.indexesOf(relation.from, users);
  const absent = [...nodes.keys()].filter((at) => nodes[at] < 0);
  const absentUsers = absent.map((at) => users[at]);
  const marks = await erasedIndexes(graph, relation.from, absentUsers);
  for (const [row, at] of absent.entries()) if (marks[row] !== undefined) answers[at] = "erased";
  const known = [...nodes.keys()].filter((at) => nodes[at] >= 0);
  const degrees = await graph.adjacency(relation).degrees(
    Int32Array.from(known, (at) => nodes[at]),
    Date.now(),
    Float64Array.from(known, (at) => arrivals[at].time),
  );
  for (const [row, at] of known.entries()) answers[at] = degrees[row] > 0;
  return answers;
}
