import { closing } from "../../core/closing.js";
import { badInput } from "../../core/errors.js";
import type { Graph } from "../../graph-store/graph.js";
import { parseNode } from "../../graph-store/queries.js";
import { capabilityOf } from "../model.js";
import type { JobOptions } from "../task.js";
import { openVersion } from "../tasks.js";

/** The nodes to which `node` (`user:42`) is likeliest to get an edge, by a saved link model, best first. */
export async function suggestLinks(
  graph: Graph,
  reference: string,
  node: string,
  { top = 10, ...options }: JobOptions & { top?: number } = {},
): Promise<{ id: string; score: number }[]> {
  const { type, id } = parseNode(graph, node);
  const open = await openVersion(graph, reference, options);
  return closing(open.model, async () => {
    const scorer = capabilityOf(open, "pairScorer", "suggest");
    if (type !== scorer.from)
      throw badInput(`${open.name} predicts edges from ${scorer.from} nodes.`, `Name one, as in ${scorer.from}:42.`);
    await graph.refresh();
    const found = await scorer.likeliest(await graph.indexOf(type, id), top);
    const ids = await graph.idsOf(
      scorer.to,
      Int32Array.from(found, (each) => each.node),
    );
    return found.map(({ score }, at) => ({ id: ids[at], score }));
  });
}
