/** The destinations that are worth scoring for one source. */
import { largest, pick } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import type { LinkView } from "./signals.js";
import { neighborhoodsOf, type Reach, stepFrom } from "./topology.js";

export const MAX_CANDIDATES = 5000;
/** The third step starts from this many of the likeliest ends of the second, and follows this many edges. */
const THIRD_STEP = { starts: 500, fanout: 30 };

function likeliest({ nodes, chances }: Reach, count: number): Reach {
  const places = largest(chances, count);
  return { nodes: places.map((place) => nodes[place]), chances: pick(chances, places) };
}

/** Those that short walks reach, and then others, so a small type is scored whole. None has a target edge from `source` yet. */
export async function candidatesFor({ data, target }: LinkView, source: number): Promise<Int32Array> {
  const { graph, cachedView: view } = data;
  const root = Int32Array.of(source);
  const [{ neighbors, twoSteps }] = await neighborhoodsOf(data, root);
  const [threeSteps] = await stepFrom(data, [likeliest(twoSteps, THIRD_STEP.starts)], root, THIRD_STEP.fanout);
  const reached = [neighbors, ...[twoSteps, threeSteps].map((reach) => likeliest(reach, reach.nodes.length).nodes)];
  const near = reached.flatMap((nodes) => [...view.byType(nodes)[view.types.indexOf(target.to)].nodes]);
  const others = new Random(data.seed, "candidates").places(graph.nodeCount(target.to), MAX_CANDIDATES);
  const found = new Set([...near, ...others]);
  const linked = await view
    .samplerOf(target)
    .draw(root, { fanout: Number.POSITIVE_INFINITY, strategy: "uniform", key: 0 });
  for (const node of linked.values) found.delete(node);
  if (target.from === target.to) found.delete(source);
  const nodes = Int32Array.from(found).subarray(0, MAX_CANDIDATES).sort();
  const isPresent = await graph.present(target.to, nodes);
  return nodes.filter((_, at) => isPresent[at]);
}
