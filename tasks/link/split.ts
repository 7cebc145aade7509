/** Divides the target edges, so that no edge is in the graph from which it is predicted. */
import { grown, maskOf, range } from "../../core/arrays.js";
import { fileKey } from "../../core/controls.js";
import { badInput } from "../../core/errors.js";
import { Random } from "../../core/random.js";
import type { Relation } from "../../core/schema.js";
import type { Graph } from "../../graph-store/graph.js";
import { type EdgeMask, edgeMask, hides } from "../../sampling/edge-mask.js";
import type { Cut } from "../../sampling/sample-spec.js";
import { SOLO } from "../../training/distributed/team.js";

const MIN_EDGES = 100;
/** They are held in memory, at about 60 bytes each. */
const MAX_EDGES = 50_000_000;
/** Of the edges: the share that each part gets, and the most. `train` is for a split by time. */
const PARTS = {
  test: { share: 0.05, most: 2000 },
  validation: { share: 0.1, most: 5000 },
  train: { share: 0.25, most: 500_000 },
};
/** Where this share of a directed type's edges also run the other way, it is an undirected one that was loaded as two. */
const MUTUAL = 0.9;
/** The latest edges, by this share of all, are the recent ones. */
const RECENT = 0.25;

/** Each is an index within its own node type. */
export interface Pairs {
  sources: Int32Array;
  destinations: Int32Array;
}

export const pairsAt = ({ sources, destinations }: Pairs, rows: Int32Array): Pairs => ({
  sources: rows.map((row) => sources[row]),
  destinations: rows.map((row) => destinations[row]),
});

/** Edges to predict, and what the graph leaves out meanwhile. */
export interface Queries {
  edges: Pairs;
  cut: Cut;
  /** In a split by time, each edge's. */
  times?: Float64Array;
  /** In a split by time: from when on the edges that the graph has meanwhile count as recent. */
  since?: number;
}

export interface Split {
  /** At random, the training edges are in their graph, and each batch must hide its own. */
  by: "time" | "random";
  isSymmetric: boolean;
  train: Queries;
  validation: Queries;
  test: Queries;
  /** As for a part, in the whole graph. */
  since?: number;
  isEdge(source: number, destination: number): boolean;
  hide(edges: Pairs): EdgeMask[];
}

/** Each pair once, with the time of its first edge. Loops are left out. */
async function readPairs(graph: Graph, target: Relation, now: number): Promise<Pairs & { times: Float64Array }> {
  const stored = graph.counts.edges[target.name];
  if (stored > MAX_EDGES)
    throw badInput(
      `There are ${stored} ${target.name} edges, and link prediction trains on at most ${MAX_EDGES}.`,
      `Load fewer of edges.${target.name}, with ${fileKey("where", "Keep only rows where")}.`,
    );
  let sources = new Int32Array(stored);
  let destinations = new Int32Array(stored);
  let times = new Float64Array(stored);
  let count = 0;
  const lastSource = new Int32Array(graph.nodeCount(target.to)).fill(-1);
  for await (const [nodes, lists] of graph.scanEdges(target, now)) {
    const room = count + lists.values.length;
    [sources, destinations, times] = [grown(sources, room), grown(destinations, room), grown(times, room)];
    for (const [row, source] of nodes.entries()) {
      for (let at = lists.offsets[row]; at < lists.offsets[row + 1]; at++) {
        const destination = lists.values[at];
        if (lastSource[destination] === source || (target.from === target.to && source === destination)) continue;
        if (target.edge.undirected && source > destination) continue;
        lastSource[destination] = source;
        sources[count] = source;
        destinations[count] = destination;
        times[count++] = lists.times?.[at] ?? Number.NEGATIVE_INFINITY;
      }
    }
  }
  return {
    sources: sources.subarray(0, count),
    destinations: destinations.subarray(0, count),
    times: times.subarray(0, count),
  };
}

const sizeOf = (part: keyof typeof PARTS, count: number): number =>
  Math.min(PARTS[part].most, Math.ceil(PARTS[part].share * count));

type Division = Pick<Split, "by" | "train" | "validation" | "test" | "since">;

/** Three windows of the latest edges, each predicted from the graph as it was when the window began. Times that are too alike give none. */
function splitByTime(all: Pairs, times: Float64Array, random: Random): Division | undefined {
  const sorted = times.toSorted();
  // An edge with no time is older than any, and a version cannot store an infinite time.
  const sinceAmong = (count: number): number =>
    Math.max(Number.MIN_SAFE_INTEGER, sorted[Math.floor((1 - RECENT) * count)]);
  const parts: Queries[] = [];
  let end = Number.POSITIVE_INFINITY;
  let earlier = sorted.length;
  for (const name of ["test", "validation", "train"] as const) {
    const size = sizeOf(name, sorted.length);
    const before = sorted[Math.max(0, earlier - size)];
    earlier = sorted.indexOf(before);
    if (earlier < sorted.length / 5) return undefined;
    const rows = range(0, times.length).filter((row) => times[row] >= before && times[row] < end);
    const chosen = random.choose(rows, PARTS[name].most);
    parts.push({
      edges: pairsAt(all, chosen),
      cut: { before },
      times: Float64Array.from(chosen, (row) => times[row]),
      since: sinceAmong(earlier),
    });
    end = before;
  }
  const [test, validation, train] = parts;
  return { by: "time", train, validation, test, since: sinceAmong(sorted.length) };
}

function splitAtRandom(all: Pairs, hide: Split["hide"], random: Random): Division {
  const rows = range(0, all.sources.length);
  const tested = sizeOf("test", rows.length);
  const hidden = random.choose(rows, tested + sizeOf("validation", rows.length));
  const isHidden = maskOf(rows.length, hidden);
  const cut = { hidden: hide(pairsAt(all, hidden)) };
  const shown = rows.filter((row) => !isHidden[row]);
  const test = pairsAt(all, hidden.subarray(0, tested));
  return {
    by: "random",
    train: { edges: pairsAt(all, shown), cut },
    validation: { edges: pairsAt(all, hidden.subarray(tested)), cut },
    test: { edges: test, cut: { hidden: hide(test) } },
  };
}

export async function splitEdges(
  graph: Graph,
  target: Relation,
  now: number,
  seed: number,
  team = SOLO,
): Promise<Split> {
  const { name, undirected, timed } = target.edge;
  // Workers must draw the same batches, and the store may be taking updates.
  const stored = await team.fromLeader("the target edges", () => readPairs(graph, target, now));
  const known = edgeMask(name, stored.sources, stored.destinations);
  const every = range(0, stored.sources.length);
  const isMutual = (row: number): boolean => hides(known, stored.destinations[row], stored.sources[row]);
  const isSymmetric =
    target.from === target.to && (undirected || every.filter(isMutual).length >= MUTUAL * every.length);
  const rows = isSymmetric
    ? every.filter((row) => stored.sources[row] < stored.destinations[row] || !isMutual(row))
    : every;
  if (rows.length < MIN_EDGES)
    throw badInput(
      `${rows.length} pairs have a ${name} edge, and link prediction needs ${MIN_EDGES}.`,
      "Load more, or rank by common neighbours with `graphkin suggest`.",
    );
  const hide: Split["hide"] = ({ sources, destinations }) => [
    edgeMask(name, sources, destinations),
    ...(isSymmetric && !undirected ? [edgeMask(name, destinations, sources)] : []),
  ];
  const random = new Random(seed, "link split");
  const all = pairsAt(stored, rows);
  // The store's order would otherwise make the older node of every pair its source.
  for (let row = 0; isSymmetric && row < rows.length; row++)
    if (random.uniform() < 0.5) [all.sources[row], all.destinations[row]] = [all.destinations[row], all.sources[row]];
  const times = timed && Float64Array.from(rows, (row) => stored.times[row]);
  const byTime = times ? splitByTime(all, times, random) : undefined;
  return {
    ...(byTime ?? splitAtRandom(all, hide, random)),
    isSymmetric,
    isEdge: (source, destination) =>
      hides(known, source, destination) || (isSymmetric && hides(known, destination, source)),
    hide,
  };
}
