/** Questions that are asked and answered in external ids. */

import { z } from "zod";
import { checkShape } from "../core/config-file.js";
import { fileKey, option } from "../core/controls.js";
import { badInput, quoted } from "../core/errors.js";
import { Condition } from "../core/expression.js";
import { keyOf } from "../core/random.js";
import {
  directionsOf,
  type EdgeType,
  findNamed,
  metapath,
  nodeType,
  type Relation,
  relationsOf,
} from "../core/schema.js";
import { formatTime, parseTime } from "../core/time.js";
import { decodeEdgeValues } from "./attribute-codec.js";
import { EdgeFilter, stepNames } from "./edge-filter.js";
import { consecutivePositions, type EdgeLists } from "./edge-lists.js";
import type { Graph } from "./graph.js";
import { numberHop } from "./hop.js";
import { type Draw, excluding, NeighborSampler, STRATEGIES, type Strategy } from "./neighbor-sampler.js";
import type { UpdateValue } from "./updates/update.js";

const MAX_SAMPLE_EDGES = 10_000_000;
const DEFAULT_FANOUT = 10;

export interface Neighbor {
  id: string;
  weight: number;
  /** ISO 8601. Only on edge types that have times. */
  time?: string;
  /** Only on edge types that have attributes. A vector is a list of numbers. */
  attributes?: Record<string, UpdateValue>;
}

export interface SampledEdge extends Omit<Neighbor, "id"> {
  src: string;
  dst: string;
}

export interface SampledHop {
  edge: string;
  from: string;
  to: string;
  /** From the node that drew to the neighbour that was drawn. */
  edges: SampledEdge[];
}

export interface Subgraph {
  node: string;
  hops: SampledHop[];
}

export interface SampleOptions {
  /** Edge types to walk in turn; `^listen` walks one backwards. Needed unless only one leaves the node's type. */
  path?: readonly string[];
  /** The most edges to draw for one node, at each hop. One number serves every hop. */
  fanout?: readonly number[];
  strategy?: Strategy;
  /** Only edges strictly before this time. */
  before?: string | number | Date;
  /** Only neighbours and edges that meet this condition, at each hop whose types have the attributes that it names. */
  where?: string;
  /** Edges that are never drawn, in either direction. */
  exclude?: readonly { edge: string; src: string; dst: string }[];
  seed?: number;
}

const limits = z.object({
  fanout: z
    .array(
      z
        .number()
        .min(1)
        .refine((count) => count === Math.floor(count), "expected a whole number"),
    )
    .min(1)
    .optional(),
  strategy: z.enum(STRATEGIES).optional(),
});

/** Splits `user:42` into its type and id. The type may be left out where the graph has only one. */
export function parseNode(graph: Graph, node: string): { type: string; id: string } {
  const colon = node.indexOf(":");
  if (colon >= 0) return { type: nodeType(graph.schema, node.slice(0, colon)).name, id: node.slice(colon + 1) };
  const [first, ...others] = graph.schema.nodes;
  if (others.length === 0) return { type: first.name, id: node };
  throw badInput(`${quoted(node)} has no node type.`, `Write it as TYPE:ID, such as ${first.name}:${node}.`);
}

function onlyEdgeFrom(graph: Graph, type: string): string {
  const names = relationsOf(graph.schema, type).map(({ name }) => name);
  if (names.length === 1) return names[0];
  throw badInput(
    `${names.length} edge types start at ${type}.`,
    names.length ? `Name one of: ${names.join(", ")}.` : "Add one to graph.yaml.",
  );
}

function filtersFor(graph: Graph, steps: Relation[], where?: string, before?: number): (EdgeFilter | undefined)[] {
  if (where === undefined) return [];
  const { names } = new Condition(where);
  const fits = steps.map((step) => names.every((name) => stepNames(graph, step).has(name)));
  // Where no hop fits, the filter is built all the same, for its message about the unknown name.
  return steps.map((step, hop) =>
    fits[hop] || !fits.includes(true) ? new EdgeFilter(graph, step, where, before) : undefined,
  );
}

async function exclusionFor(
  graph: Graph,
  step: Relation,
  edges: SampleOptions["exclude"] = [],
): Promise<Draw["exclude"]> {
  const mine = edges.filter(({ edge }) => edge === step.edge.name);
  if (mine.length === 0) return undefined;
  const sources = await graph.indexesOf(
    step.edge.from,
    mine.map(({ src }) => src),
  );
  const targets = await graph.indexesOf(
    step.edge.to,
    mine.map(({ dst }) => dst),
  );
  const pairs = new Set(mine.map((_, at) => `${sources[at]} ${targets[at]}`));
  return excluding(step, (src, dst) => pairs.has(`${src} ${dst}`));
}

function namedValues(edge: EdgeType, bytes: Buffer | undefined): Record<string, UpdateValue> {
  const values = decodeEdgeValues(edge, bytes).map((value) => (value instanceof Float32Array ? [...value] : value));
  return Object.fromEntries((edge.attributes ?? []).map(({ name }, at) => [name, values[at]]));
}

async function describe(graph: Graph, step: Relation, nodes: Int32Array, drawn: EdgeLists): Promise<SampledEdge[]> {
  const neighborIds = await graph.idsOf(step.to, drawn.values);
  return (await graph.idsOf(step.from, nodes)).flatMap((src, row) =>
    neighborIds.slice(drawn.offsets[row], drawn.offsets[row + 1]).map((dst, at) => {
      const slot = drawn.offsets[row] + at;
      return {
        src,
        dst,
        weight: drawn.weights?.[slot] ?? 1,
        ...(drawn.times && { time: formatTime(drawn.times[slot]) }),
        ...(drawn.attributes && { attributes: namedValues(step.edge, drawn.attributes[slot]) }),
      };
    }),
  );
}

/** An edge whose end was erased while it was read has an empty id there. */
const isWhole = ({ src, dst }: SampledEdge): boolean => src !== "" && dst !== "";

/** Draws a subgraph around `node` (`user:42`) along a metapath. */
export async function sampleSubgraph(graph: Graph, node: string, options: SampleOptions = {}): Promise<Subgraph> {
  const finite = options.fanout?.map((count) => Math.min(count, Number.MAX_SAFE_INTEGER));
  checkShape(limits, { ...options, fanout: finite }, () => "The sample");
  const { type, id } = parseNode(graph, node);
  const { fanout = [DEFAULT_FANOUT], strategy = "uniform", seed = 0 } = options;
  const steps = metapath(graph.schema, type, options.path ?? fanout.map(() => onlyEdgeFrom(graph, type)));
  if (fanout.length !== 1 && fanout.length !== steps.length) {
    throw badInput(
      `The path has ${steps.length} hops and the fan-out ${fanout.length}.`,
      "Give one fan-out for each hop, or one for all.",
    );
  }
  const before = options.before === undefined ? undefined : parseTime(options.before);
  if (before !== undefined && !steps.some(({ edge }) => edge.timed)) {
    throw badInput(
      `No edge type on this path has times, so ${option("before")} would select nothing.`,
      `Load one with ${fileKey("time", "Time column")}, or drop ${option("before")}.`,
    );
  }
  for (const { edge } of options.exclude ?? []) findNamed("edge type", graph.schema.edges, edge);
  const filters = filtersFor(graph, steps, options.where, before);
  const hops: SampledHop[] = [];
  let nodes: Int32Array = Int32Array.of(await graph.indexOf(type, id));
  for (const [hop, step] of steps.entries()) {
    const sampler = new NeighborSampler(graph.adjacency(step).withAttributes(), Date.now());
    const draw: Draw = {
      fanout: fanout[hop] ?? fanout[0],
      strategy,
      key: keyOf(seed, hop, step.name),
      before,
      accept: filters[hop]?.accept,
      exclude: await exclusionFor(graph, step, options.exclude),
    };
    if (nodes.length * draw.fanout > MAX_SAMPLE_EDGES) {
      const total = (await sampler.degrees(nodes)).reduce((count, degree) => count + Math.min(degree, draw.fanout), 0);
      if (total > MAX_SAMPLE_EDGES)
        throw badInput(
          `Hop ${hop + 1} would have ${total} edges.`,
          `Lower the fan-out: the limit is ${MAX_SAMPLE_EDGES}.`,
        );
    }
    const drawn = await sampler.draw(nodes, draw);
    hops.push({
      edge: step.name,
      from: step.from,
      to: step.to,
      edges: (await describe(graph, step, nodes, drawn)).filter(isWhole),
    });
    nodes = numberHop(new Int32Array(0), drawn).sources;
  }
  return { node: `${type}:${id}`, hops };
}

const neighborOf = ({ src: _, dst, ...rest }: SampledEdge): Neighbor => ({ id: dst, ...rest });

export interface NeighborOptions extends Pick<SampleOptions, "before" | "where"> {
  edge?: string;
}

/** All of a node's edges of one type, by time where they have one, and then by id. */
export async function neighborsOf(
  graph: Graph,
  node: string,
  { edge, ...options }: NeighborOptions = {},
): Promise<Neighbor[]> {
  const path = edge === undefined ? undefined : [edge];
  const { hops } = await sampleSubgraph(graph, node, { ...options, path, fanout: [Number.POSITIVE_INFINITY] });
  return hops[0].edges.map(neighborOf);
}

/** A stretch of a node's edges, the latest first where they have times. Its cost does not grow with the degree. */
export async function neighborPage(
  graph: Graph,
  step: Relation,
  node: number,
  offset: number,
  limit: number,
): Promise<{ degree: number; neighbors: Neighbor[] }> {
  const [adjacency, nodes, { timed }] = [graph.adjacency(step).withAttributes(), Int32Array.of(node), step.edge];
  const [degree, lists] = await adjacency.retryTornRead(async (whole) => {
    const { starts, ends, read } = await adjacency.open(nodes, Date.now(), undefined, whole);
    const degree = ends[0] - starts[0];
    const count = Math.max(0, Math.min(limit, degree - offset));
    const first = count === 0 ? starts[0] : timed ? ends[0] - offset - count : starts[0] + offset;
    const stretch = { starts: Int32Array.of(first), ends: Int32Array.of(first + count) };
    return [degree, await read(consecutivePositions(stretch, limit, "first"))] as const;
  });
  const edges = (await describe(graph, step, nodes, adjacency.withoutNewcomers(lists))).filter(isWhole);
  return { degree, neighbors: (timed ? edges.reverse() : edges).map(neighborOf) };
}

/** Every visible edge of a type, once, in batches. */
export async function* allEdges(graph: Graph, edge: EdgeType): AsyncGenerator<SampledEdge[]> {
  for await (const [nodes, lists] of graph.scanEdges(directionsOf(edge)[0], Date.now(), true)) {
    let row = 0;
    yield (await describe(graph, directionsOf(edge)[0], nodes, lists)).filter((each, slot) => {
      while (lists.offsets[row + 1] <= slot) row++;
      return isWhole(each) && (!edge.undirected || nodes[row] <= lists.values[slot]);
    });
  }
}
