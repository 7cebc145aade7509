/** How much two nodes' neighbourhoods overlap. */
import { batches, concatenate, range } from "../../core/arrays.js";
import { countShared, type NeighborSets } from "./neighbor-sets.js";

export const PAIR_FEATURES = ["common_neighbors", "jaccard", "tie_strength"] as const;
export type PairFeature = (typeof PAIR_FEATURES)[number];

/** `tie_strength` is Jaccard's index with each node among its own neighbours, so that no edge has a strength of 0. */
export type Tie = Record<PairFeature, number>;

function tieOf(first: number, second: number, ofFirst: Int32Array, ofSecond: Int32Array): Tie {
  const common = countShared(ofFirst, ofSecond);
  const union = ofFirst.length + ofSecond.length - common;
  const areFriends = countShared(Int32Array.of(second), ofFirst) > 0;
  const strength = first === second ? 1 : areFriends ? (common + 2) / union : common / (union + 2);
  return { common_neighbors: common, jaccard: union > 0 ? common / union : 0, tie_strength: strength };
}

export async function tiesOf(sets: NeighborSets, firsts: Int32Array, seconds: Int32Array): Promise<Tie[]> {
  const ties: Tie[] = [];
  for (const [batch, offset] of batches(firsts, 4096)) {
    const lists = await sets.get(batch);
    const others = seconds.subarray(offset, offset + batch.length);
    await sets.each((neighbors, at) => ties.push(tieOf(batch[at], others[at], lists[at], neighbors)), others);
  }
  return ties;
}

/** Each node's share of pairs of neighbours that are neighbours themselves (Watts and Strogatz, 1998). */
export async function clustering(sets: NeighborSets): Promise<Float64Array> {
  const closed = new Float64Array(sets.view.nodeCount);
  const degrees = new Int32Array(closed.length);
  for (const [nodes] of batches(range(0, closed.length), 512)) {
    const lists = await sets.get(nodes);
    const higher = lists.map((list, at) => list.filter((neighbor) => neighbor > nodes[at]));
    const rows = concatenate(higher.map((list, at) => list.map(() => at)));
    const others = concatenate(higher);
    await sets.each((neighbors, at) => {
      const triangles = countShared(lists[rows[at]], neighbors);
      closed[nodes[rows[at]]] += triangles;
      closed[others[at]] += triangles;
    }, others);
    for (const [at, node] of nodes.entries()) degrees[node] = lists[at].length;
  }
  return closed.map((count, node) => (count > 0 ? count / (degrees[node] * (degrees[node] - 1)) : 0));
}

/** Friends of friends who are not yet friends, among the first `count` nodes: by common neighbours, then tie strength. */
export async function friendsOfFriends(
  sets: NeighborSets,
  node: number,
  count: number,
  top: number,
): Promise<{ node: number; tie: Tie }[]> {
  const [friends] = await sets.get(Int32Array.of(node));
  const common = new Int32Array(count);
  const reached: number[] = [];
  await sets.each((neighbors) => {
    for (const other of neighbors) if (other < count && common[other]++ === 0) reached.push(other);
  }, friends);
  for (const known of [node, ...friends]) if (known < count) common[known] = 0;
  const ranked = Int32Array.from(reached.filter((other) => common[other] > 0)).sort(
    (a, b) => common[b] - common[a] || a - b,
  );
  const contenders = ranked.filter((other) => common[other] >= common[ranked[Math.min(top, ranked.length) - 1]]);
  const ties = await tiesOf(
    sets,
    contenders.map(() => node),
    contenders,
  );
  return ties
    .map((tie, at) => ({ node: contenders[at], tie }))
    .sort(
      (a, b) =>
        b.tie.common_neighbors - a.tie.common_neighbors || b.tie.tie_strength - a.tie.tie_strength || a.node - b.node,
    )
    .slice(0, top);
}
