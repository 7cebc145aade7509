/** Stores values that were computed from a graph, by writing a new generation of it. */
import { badInput, GraphkinError } from "../core/errors.js";
import type { Progress } from "../core/progress.js";
import {
  type Attribute,
  type AttributeValue,
  directionsOf,
  type EdgeType,
  type NodeType,
  type Schema,
} from "../core/schema.js";
import { AdjacencyBuilder, type NodeRow, writeAttributes, writeMeta } from "./bulk-build.js";
import { ownersOf } from "./edge-lists.js";
import { type Graph, openGraph } from "./graph.js";
import type { BulkWriter } from "./key-values.js";
import { storeAt } from "./store-address.js";
import * as tables from "./tables.js";

/** Writes `schema`, has `write` fill the tables in `changed`, and copies the others. */
async function rewrite(
  graph: Graph,
  schema: Schema,
  changed: string[],
  write: (writer: BulkWriter) => Promise<void>,
  progress: Progress,
): Promise<void> {
  await storeAt(graph.address).replace(async (writer) => {
    const live = await openGraph(graph.address);
    await live.close();
    if (live.generation !== graph.generation)
      throw new GraphkinError(
        "unavailable",
        "The graph was replaced while its features were computed.",
        "Nothing was stored. Run the command again.",
      );
    const all = [
      ...schema.nodes.flatMap(({ name }) => [
        tables.indexTable(name),
        tables.idTable(name),
        tables.attributeTable(name),
      ]),
      ...schema.edges.flatMap(directionsOf).map(tables.edgeTable),
    ];
    for (const table of all.filter((each) => !changed.includes(each))) {
      for await (const entries of graph.records.scan(table)) await writer.append(table, entries);
    }
    await write(writer);
    await writeMeta(writer, { schema, counts: graph.counts });
  }, progress);
}

export interface DerivedAttribute extends Attribute {
  valueFor(node: number): AttributeValue;
}

export function checkAttributeNames({ name: type, attributes, keys }: NodeType, names: readonly string[]): void {
  const loaded = [...attributes.filter(({ derived }) => !derived), ...keys].find(({ name }) =>
    names.includes(name.toLowerCase()),
  );
  if (loaded)
    throw badInput(
      `The node type ${type} already has a loaded attribute ${loaded.name}, which would be lost.`,
      "Write this feature to a table with --out instead.",
    );
}

/** Adds attributes to a node type, in the place of any of the same names that were computed before. */
export function storeAttributes(
  graph: Graph,
  type: NodeType,
  added: readonly DerivedAttribute[],
  progress: Progress,
): Promise<void> {
  checkAttributeNames(
    type,
    added.map(({ name }) => name),
  );
  const isKept = (at: number): boolean => !added.some(({ name }) => name === type.attributes[at].name);
  const attributes = [
    ...type.attributes.filter((_, at) => isKept(at)),
    ...added.map(({ name, kind }) => ({ name, kind, derived: true })),
  ];
  async function* rows(): AsyncGenerator<NodeRow[]> {
    for (const nodes of graph.scanNodes(type.name)) {
      yield (await graph.valuesOf(type.name, nodes)).map((values, row): NodeRow => {
        const kept = values.slice(0, type.attributes.length).filter((_, at) => isKept(at));
        return [
          nodes[row],
          [...kept, ...added.map((each) => each.valueFor(nodes[row])), ...values.slice(type.attributes.length)],
        ];
      });
    }
  }
  const schema = {
    ...graph.schema,
    nodes: graph.schema.nodes.map((each) => (each.name === type.name ? { ...each, attributes } : each)),
  };
  return rewrite(
    graph,
    schema,
    [tables.attributeTable(type.name)],
    (writer) => writeAttributes(writer, type.name, rows()),
    progress,
  );
}

/** Gives an edge type weights. `weigh` gets the two ends of some edges, either way round. */
export function storeWeights(
  graph: Graph,
  edge: EdgeType,
  weigh: (nodes: Int32Array, neighbors: Int32Array) => Promise<ArrayLike<number>>,
  progress: Progress,
): Promise<void> {
  if (edge.weighted && !edge.derived)
    throw badInput(
      `Edges of type ${edge.name} have loaded weights, which would be lost.`,
      "Load them without `weight:`, or write a table with --out.",
    );
  const weighted = { ...edge, weighted: true, derived: true };
  const write = async (writer: BulkWriter): Promise<void> => {
    for (const [at, relation] of directionsOf(edge).entries()) {
      const builder = new AdjacencyBuilder(writer, directionsOf(weighted)[at]);
      // Expired edges are copied too, so that the stored counts stay true.
      for await (const [nodes, lists] of graph.scanEdges(relation, Number.NEGATIVE_INFINITY)) {
        const owners = ownersOf(nodes, lists);
        const weights = await weigh(owners, lists.values);
        for (const [slot, node] of owners.entries())
          builder.add(node, lists.values[slot], weights[slot], lists.times?.[slot] ?? 0);
        await builder.drain();
      }
      await builder.finish();
    }
  };
  const schema = {
    ...graph.schema,
    edges: graph.schema.edges.map((each) => (each.name === edge.name ? weighted : each)),
  };
  return rewrite(graph, schema, directionsOf(edge).map(tables.edgeTable), write, progress);
}
