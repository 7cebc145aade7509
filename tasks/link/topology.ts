/** What the graph around a pair says of it. A network that embeds each node apart cannot count what two have in common (Zhang et al., 2021). */
import { concatenate, range } from "../../core/arrays.js";
import { directionsOf, type Relation } from "../../core/schema.js";
import type { GraphDataset } from "../../gnn/graph-dataset.js";
import { countShared } from "../../gnn/structure/neighbor-sets.js";
import { WHOLE_FANOUT } from "../../gnn/structure/whole-graph.js";
import type { Lists } from "../../graph-store/edge-lists.js";

/** A two-step walk follows this many edges of each relation at each step. */
const WALK_FANOUT = [40, 60];
const NONE = new Int32Array(0);

/** Ascending nodes, and the chance that a walk ends at each. */
export interface Reach {
  nodes: Int32Array;
  chances: Float32Array;
}

export interface Neighborhood {
  /** Distinct and ascending: over all relations, and in each. */
  neighbors: Int32Array;
  byRelation: Map<string, Int32Array>;
  twoSteps: Reach;
}

const distinct = (nodes: Int32Array): Int32Array => nodes.toSorted().filter((node, at, all) => node !== all[at - 1]);
const listAt = ({ offsets, values }: Lists, row: number): Int32Array => values.subarray(offsets[row], offsets[row + 1]);

/** Where a walk ends, one step on from each of `starts`. It never ends at `roots[i]`. */
export async function stepFrom(
  data: GraphDataset,
  starts: readonly Reach[],
  roots: Int32Array,
  fanout: number,
): Promise<Reach[]> {
  const middles = distinct(concatenate(starts.map(({ nodes }) => nodes)));
  const lists = await data.cachedView.neighbors(middles, fanout, data.seed, -3);
  const rows = new Map(Array.from(middles, (node, row) => [node, row]));
  // Numbering the ends afresh lets their chances add up in one array.
  const ends = distinct(lists.values);
  const places = new Map(Array.from(ends, (node, place) => [node, place]));
  const renumbered = { offsets: lists.offsets, values: lists.values.map((node) => places.get(node) as number) };
  const totals = new Float64Array(ends.length);
  return starts.map(({ nodes, chances }, at) => {
    const reached: number[] = [];
    for (const [each, middle] of nodes.entries()) {
      const next = listAt(renumbered, rows.get(middle) as number);
      for (const place of next) {
        if (ends[place] === roots[at]) continue;
        if (totals[place] === 0) reached.push(place);
        totals[place] += chances[each] / next.length;
      }
    }
    const sorted = new Int32Array(reached).sort();
    const reach = { nodes: sorted.map((place) => ends[place]), chances: new Float32Array(sorted.length) };
    for (let each = 0; each < sorted.length; each++) reach.chances[each] = totals[sorted[each]];
    for (const place of reached) totals[place] = 0;
    return reach;
  });
}

/** `nodes` are numbered as in the view. */
export async function neighborhoodsOf(data: GraphDataset, nodes: Int32Array): Promise<Neighborhood[]> {
  const { cachedView: view, seed } = data;
  const byRelation = Array.from(nodes, () => new Map<string, Int32Array>());
  const drawn = await view.draw(nodes, { fanout: WHOLE_FANOUT, stream: -1 }, { randomSeed: seed });
  for (const { relation, rows, lists } of drawn)
    for (let at = 0; at < rows.length; at++) byRelation[rows[at]].set(relation.name, distinct(listAt(lists, at)));
  const first = await view.neighbors(nodes, WALK_FANOUT[0], seed, -2);
  const oneStep = Array.from(nodes, (_, row): Reach => {
    const middles = listAt(first, row);
    return { nodes: middles, chances: new Float32Array(middles.length).fill(1 / middles.length) };
  });
  const twoSteps = await stepFrom(data, oneStep, nodes, WALK_FANOUT[1]);
  return byRelation.map((lists, row) => ({
    neighbors: distinct(concatenate([...lists.values()])).filter((node) => node !== nodes[row]),
    byRelation: lists,
    twoSteps: twoSteps[row],
  }));
}

export interface Topology {
  commonNeighbors: number;
  /** Σ 1 / log(degree) over the common neighbours; and Σ 1 / degree. */
  adamicAdar: number;
  resourceAllocation: number;
  /** Each of these is for the source and then the destination. The first two count only the target's edges, out and in. */
  targetDegrees: number[];
  recentDegrees: number[];
  degrees: number[];
  /** The chance that a two-step walk from one ends beside the other. */
  threeSteps: number[];
  /** How alike the ends of their two-step walks are, from 0 to 1 (Bhattacharyya's coefficient). */
  fourSteps: number;
  /** For each of `otherRelations`, 1 if it joins them already. */
  joined: number[];
}

/** The other ways from a source to a destination, such as the target's own reverse. */
export const otherRelations = ({ view }: GraphDataset, target: Relation): Relation[] =>
  view.relations.filter(({ name, from, to }) => name !== target.name && from === target.from && to === target.to);

function endsBeside({ twoSteps }: Neighborhood, { neighbors }: Neighborhood): number {
  let chance = 0;
  countShared(twoSteps.nodes, neighbors, (at) => {
    chance += twoSteps.chances[at];
  });
  return chance;
}

function likeness(first: Reach, second: Reach): number {
  let total = 0;
  countShared(first.nodes, second.nodes, (at, other) => {
    total += Math.sqrt(first.chances[at] * second.chances[other]);
  });
  return total;
}

/** Each node's edges along `step` from the time `since` on. */
async function recentDegreesOf(
  { cachedView: view }: GraphDataset,
  step: Relation,
  nodes: Int32Array,
  since?: number,
): Promise<Int32Array> {
  const counts = new Int32Array(nodes.length);
  if (since === undefined) return counts;
  const { rows, nodes: local } = view.byType(nodes)[view.types.indexOf(step.from)];
  const all = await view.samplerOf(step).degrees(local, view.cut.before);
  const older = await view.samplerOf(step).degrees(local, since);
  for (const [at, row] of rows.entries()) counts[row] = Math.max(0, all[at] - older[at]);
  return counts;
}

/** Each pair is two places among `nodes`, which are distinct and numbered as in the view. */
export async function topologyOf(
  data: GraphDataset,
  target: Relation,
  nodes: Int32Array,
  pairs: readonly (readonly [number, number])[],
  since?: number,
): Promise<Topology[]> {
  const around = await neighborhoodsOf(data, nodes);
  const common = pairs.map(([source, destination]) => {
    const { neighbors } = around[source];
    const shared: number[] = [];
    countShared(neighbors, around[destination].neighbors, (at) => void shared.push(neighbors[at]));
    return shared;
  });
  const middles = Int32Array.from(new Set(common.flat())).sort();
  const degrees = await data.cachedView.totalDegrees(middles);
  const degreeOf = new Map(Array.from(range(0, middles.length), (at) => [middles[at], Math.max(2, degrees[at])]));
  const backwards = directionsOf(target.edge).at(-1) as Relation;
  const recentOut = await recentDegreesOf(data, target, nodes, since);
  const recentIn = await recentDegreesOf(data, backwards, nodes, since);
  const others = otherRelations(data, target);
  return pairs.map((pair, row) => {
    const [source, destination] = pair.map((place) => around[place]);
    const sumOver = (term: (degree: number) => number): number =>
      common[row].reduce((total, middle) => total + term(degreeOf.get(middle) as number), 0);
    return {
      commonNeighbors: common[row].length,
      adamicAdar: sumOver((degree) => 1 / Math.log(degree)),
      resourceAllocation: sumOver((degree) => 1 / degree),
      targetDegrees: [
        source.byRelation.get(target.name)?.length ?? 0,
        destination.byRelation.get(backwards.name)?.length ?? 0,
      ],
      recentDegrees: [recentOut[pair[0]], recentIn[pair[1]]],
      degrees: [source.neighbors.length, destination.neighbors.length],
      threeSteps: [endsBeside(source, destination), endsBeside(destination, source)],
      fourSteps: likeness(source.twoSteps, destination.twoSteps),
      joined: others.map(({ name }) => Number((source.byRelation.get(name) ?? NONE).includes(nodes[pair[1]]))),
    };
  });
}
