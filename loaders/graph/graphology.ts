/**
 * To and from graphology. The node attribute `nodeType` and the edge attribute `edgeType` carry the types. Where there
 * are several node types, a node's key is `type:id`.
 */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { AbstractGraph, Attributes, GraphOptions } from "graphology-types";
import { sum } from "../../core/arrays.js";
import { badInput } from "../../core/errors.js";
import type { Attribute, AttributeKind, AttributeValue } from "../../core/schema.js";
import { TemporaryFolder } from "../../core/temporary-folder.js";
import type { Graph } from "../../graph-store/graph.js";
import { allEdges } from "../../graph-store/queries.js";
import { shortFloat } from "../tables/table-writer.js";
import { EDGE_PARTS, type GraphFile } from "./graph-file.js";
import { type LoadOptions, type LoadResult, loadGraph } from "./load.js";

/** graphology keeps an object for every node and edge, and Node's default heap holds about this many. */
const MAX_IN_MEMORY = 3_000_000;

/** A graph that is about to be given `size` nodes and edges. Above the limit, an error with `remedy`. */
export async function emptyGraphology(size: number, options: GraphOptions, remedy: string): Promise<AbstractGraph> {
  if (size > MAX_IN_MEMORY)
    throw badInput(`This needs ${size} nodes and edges in memory, and the limit is ${MAX_IN_MEMORY}.`, remedy);
  const Graphology = (await import("graphology")).default as unknown as new (options: GraphOptions) => AbstractGraph;
  return new Graphology(options);
}

function presentValues(attributes: readonly Attribute[], values: readonly (AttributeValue | number[])[]): Attributes {
  const entries = attributes.map(({ name, kind }, at) => {
    const value = values[at];
    return [name, value !== null && kind === "vector" ? Array.from(value as ArrayLike<number>, shortFloat) : value];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== null));
}

export async function toGraphology(graph: Graph): Promise<AbstractGraph> {
  const { nodes, edges } = graph.schema;
  const size = sum(Object.values(graph.counts.nodes)) + sum(Object.values(graph.counts.edges));
  const type = edges.every(({ undirected }) => undirected)
    ? "undirected"
    : edges.some(({ undirected }) => undirected)
      ? "mixed"
      : "directed";
  const result = await emptyGraphology(
    size,
    { type, multi: edges.length > 1 || edges.some(({ timed }) => timed) },
    "Export the graph as tables.",
  );
  const keyOf = (nodeType: string, id: string): string => (nodes.length > 1 ? `${nodeType}:${id}` : id);
  for (const { name, attributes } of nodes) {
    for await (const batch of graph.scanNodes(name)) {
      const rows = await graph.attributesOf(name, batch);
      for (const [at, id] of (await graph.idsOf(name, batch)).entries()) {
        result.addNode(keyOf(name, id), { ...presentValues(attributes, rows[at]), nodeType: name });
      }
    }
  }
  for (const edge of edges) {
    for await (const batch of allEdges(graph, edge)) {
      for (const { src, dst, weight, time, attributes: values = {} } of batch) {
        const present = presentValues(edge.attributes ?? [], edge.attributes?.map(({ name }) => values[name]) ?? []);
        const attributes = { ...present, edgeType: edge.name, ...(edge.weighted && { weight }), ...(time && { time }) };
        // Generated keys are random, and an export should be the same every time.
        result[edge.undirected ? "addUndirectedEdgeWithKey" : "addDirectedEdgeWithKey"](
          `e${result.size}`,
          keyOf(edge.from, src),
          keyOf(edge.to, dst),
          attributes,
        );
      }
    }
  }
  return result;
}

export interface GraphologyOptions extends Omit<LoadOptions, "team"> {
  /** The type of nodes that have no `nodeType`. */
  node?: string;
  /** The type of edges that have no `edgeType`. */
  edge?: string;
  /** What parallel edges with different weights or attributes mean. */
  duplicates?: "sum" | "last";
}

function kindOf(values: unknown[]): AttributeKind {
  if (values.every((value) => typeof value === "number")) return "number";
  if (!values.every(Array.isArray)) return "category";
  return values.flat().every((item) => typeof item === "number") &&
    new Set(values.map(({ length }) => length)).size === 1
    ? "vector"
    : "tokens";
}

const plainValues = (attributes: Attributes): Attributes =>
  Object.fromEntries(
    Object.entries(attributes).map(([name, value]) => [
      name,
      value instanceof Float32Array || value instanceof Float64Array ? [...value] : value,
    ]),
  );

function featuresOf(rows: Attributes[], reserved: readonly string[]): Record<string, AttributeKind> {
  const names = new Set(rows.flatMap(Object.keys).filter((name) => !reserved.includes(name.toLowerCase())));
  const present = [...names].map(
    (name) => [name, rows.map((row) => row[name]).filter((value) => value != null)] as const,
  );
  return Object.fromEntries(present.flatMap(([name, values]) => (values.length > 0 ? [[name, kindOf(values)]] : [])));
}

/** Replaces the graph in a store with a graphology graph. Attributes of nodes and edges become features, typed by their values. */
export async function loadGraphology(
  source: AbstractGraph,
  { node = "user", edge = "friend", duplicates, ...options }: GraphologyOptions = {},
): Promise<LoadResult> {
  const typeOf = (key: string): string => String(source.getNodeAttribute(key, "nodeType") ?? node);
  const nodeRows = new Map<string, Attributes[]>(
    source.order === 0 ? [[node, []]] : source.mapNodes((key) => [typeOf(key), []]),
  );
  const isPrefixed = nodeRows.size > 1 && source.everyNode((key) => key.startsWith(`${typeOf(key)}:`));
  const idOf = (key: string): string => (isPrefixed ? key.slice(typeOf(key).length + 1) : key);
  source.forEachNode((key, { nodeType: _, ...attributes }) => {
    nodeRows.get(typeOf(key))?.push({ ...plainValues(attributes), id: idOf(key) });
  });
  const edgeRows = new Map<string, { ends: { from: string; to: string; undirected: boolean }; rows: Attributes[] }>();
  source.forEachEdge((key, { edgeType = edge, weight, ...attributes }, src, dst, _from, _to, undirected) => {
    const ends = { from: typeOf(src), to: typeOf(dst), undirected };
    const group = edgeRows.get(edgeType) ?? { ends, rows: [] };
    if (JSON.stringify(group.ends) !== JSON.stringify(ends)) {
      throw badInput(
        `Edge ${key} differs from the other ${edgeType} edges in its node types or its direction.`,
        "Give each kind of edge its own `edgeType` attribute.",
      );
    }
    // JSON would turn NaN into null, which means no weight.
    const parts = { src: idOf(src), dst: idOf(dst), weight: weight == null ? undefined : String(weight) };
    group.rows.push({ ...plainValues(attributes), ...parts });
    edgeRows.set(edgeType, group);
  });

  return TemporaryFolder.use(async (folder) => {
    let files = 0;
    const write = async (name: string, rows: Attributes[]): Promise<{ file: string; verbatim: true; decimal: "." }> => {
      const file = join(folder, `${files++}-${encodeURIComponent(name)}.jsonl`);
      const lines = function* (): Generator<string> {
        for (let at = 0; at < rows.length; at += 4096)
          yield rows
            .slice(at, at + 4096)
            .map((row) => `${JSON.stringify(row)}\n`)
            .join("");
      };
      await writeFile(file, lines());
      return { file, verbatim: true, decimal: "." };
    };
    const description: GraphFile & { edges: Record<string, object> } = { nodes: {}, edges: {} };
    for (const [name, rows] of nodeRows)
      description.nodes[name] = { ...(await write(name, rows)), features: featuresOf(rows, ["id"]) };
    for (const [name, { ends, rows }] of edgeRows) {
      const has = (column: string): string | undefined =>
        rows.some((row) => row[column] != null) ? column : undefined;
      description.edges[name] = {
        ...ends,
        ...(await write(name, rows)),
        weight: has("weight"),
        time: has("time"),
        features: featuresOf(rows, EDGE_PARTS),
        duplicates,
      };
    }
    return loadGraph(description, options);
  });
}
