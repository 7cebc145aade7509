/** The numbers from which a pair's score is made: how alike the two nodes are, and what lies between them. */

import { concatenate, dot } from "../../core/arrays.js";
import type { Relation } from "../../core/schema.js";
import type { Bags } from "../../features/bags.js";
import type { GraphDataset } from "../../gnn/graph-dataset.js";
import type { NetworkScorer } from "../../gnn/network-scorer.js";
import { distinctOf } from "../../graph-store/hop.js";
import { Matrix } from "../../tensor/matrix.js";
import type { LinkState } from "./format.js";
import type { Pairs } from "./split.js";
import { otherRelations, type Topology, topologyOf } from "./topology.js";

/** The neighbourhoods of about this many nodes are in memory at once. */
const CHUNK_NODES = 1024;
/** Below this, a chance is as good as none. */
const FAINT = 1e-3;

/** A model's view of the target edge type. */
export interface LinkView extends Pick<LinkState, "isSymmetric" | "since"> {
  data: GraphDataset;
  target: Relation;
  encoder: NetworkScorer;
}

export function cosine(first: Float32Array, second: Float32Array): number {
  const product = dot(first, second);
  return product === 0 ? 0 : product / Math.sqrt(dot(first, first) * dot(second, second));
}

function bagCosine({ csr, weights }: Bags, first: number, second: number): number {
  const terms = new Map<number, number>();
  let product = 0;
  let firstSquares = 0;
  let secondSquares = 0;
  for (let at = csr.offsets[first]; at < csr.offsets[first + 1]; at++) {
    terms.set(csr.indexes[at], weights.values[at]);
    firstSquares += weights.values[at] ** 2;
  }
  for (let at = csr.offsets[second]; at < csr.offsets[second + 1]; at++) {
    product += weights.values[at] * (terms.get(csr.indexes[at]) ?? 0);
    secondSquares += weights.values[at] ** 2;
  }
  return product === 0 ? 0 : product / Math.sqrt(firstSquares * secondSquares);
}

/** The pairs' nodes, numbered as in the view. The sources' type comes first there. */
export function inView({ data, target }: Pick<LinkView, "data" | "target">, { sources, destinations }: Pairs): Pairs {
  const first = data.view.firstOf(target.to);
  return { sources, destinations: destinations.map((node) => first + node) };
}

/** The distinct nodes of some pairs, and each pair's places among them. It stops once it has `most` nodes. */
function numberPairs(
  { sources, destinations }: Pairs,
  start: number,
  most: number,
): { nodes: Int32Array; places: [number, number][] } {
  const found = new Map<number, number>();
  const placeOf = (node: number): number => found.get(node) ?? found.set(node, found.size).size - 1;
  const places: [number, number][] = [];
  for (let row = start; row < sources.length && found.size < most && places.length < 16 * most; row++)
    places.push([placeOf(sources[row]), placeOf(destinations[row])]);
  return { nodes: Int32Array.from(found.keys()), places };
}

/** The cosine of each pair's embeddings. */
export async function similarities(view: LinkView, pairs: Pairs): Promise<Float32Array> {
  const { sources, destinations } = inView(view, pairs);
  const { distinct, places } = distinctOf(concatenate([sources, destinations]));
  const vectors = await view.encoder.score(distinct);
  const vectorAt = (at: number): Float32Array => vectors.row(places[at]);
  return Float32Array.from(sources, (_, row) => cosine(vectorAt(row), vectorAt(sources.length + row)));
}

export function signalNames({ data, target, isSymmetric }: Omit<LinkView, "encoder">): string[] {
  const both = (name: string): string[] =>
    isSymmetric
      ? [`${name}, the lower`, `${name}, the higher`]
      : [`${name} of the source`, `${name} of the destination`];
  return [
    "Embeddings",
    "Positions in the graph",
    "Shared tokens and categories",
    "Any common neighbour",
    "Common neighbours",
    "Adamic-Adar",
    "Resource allocation",
    "Four-step walks",
    ...both("Three-step walks"),
    ...both("Target edges"),
    ...both("Recent target edges"),
    ...both("Neighbours"),
    ...otherRelations(data, target).map(({ name }) => `Joined by ${name}`),
  ];
}

function topologySignals(pair: Topology, isSymmetric: boolean): number[] {
  const both = (values: number[]): number[] => (isSymmetric ? values.toSorted((a, b) => a - b) : values);
  const amounts = [
    pair.commonNeighbors,
    pair.adamicAdar,
    pair.resourceAllocation,
    ...[pair.fourSteps, ...both(pair.threeSteps)].map((chance) => chance / FAINT),
    ...both(pair.targetDegrees),
    ...both(pair.recentDegrees),
    ...both(pair.degrees),
  ];
  return [Number(pair.commonNeighbors > 0), ...amounts.map(Math.log1p), ...pair.joined];
}

/** Each pair's signals, in the order of their names, a chunk at a time. */
export async function* signalsOf(
  view: LinkView,
  pairs: Pairs,
): AsyncGenerator<{ signals: Matrix; topology: Topology[]; offset: number }> {
  const { data, target, isSymmetric, since } = view;
  const { structure } = data.inputs;
  const embedded = await similarities(view, pairs);
  const numbered = inView(view, pairs);
  for (let offset = 0; offset < embedded.length; ) {
    const { nodes, places } = numberPairs(numbered, offset, CHUNK_NODES);
    const topology = await topologyOf(data, target, nodes, places, since);
    const positions = structure && (await data.idMapping.read(structure, nodes));
    const bags = await data.inputs.bags(nodes);
    const signals = new Matrix(places.length, signalNames(view).length);
    for (const [row, [source, destination]] of places.entries())
      signals
        .row(row)
        .set([
          embedded[offset + row],
          positions ? cosine(positions.row(source), positions.row(destination)) : 0,
          bagCosine(bags, source, destination),
          ...topologySignals(topology[row], isSymmetric),
        ]);
    yield { signals, topology, offset };
    offset += places.length;
  }
}
