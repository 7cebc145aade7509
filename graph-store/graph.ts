import { batches, range } from "../core/arrays.js";
import { GraphkinError, quoted } from "../core/errors.js";
import {
  type AttributeValue,
  directionsOf,
  type EdgeType,
  MAX_ID_BYTES,
  nodeType,
  type Relation,
  type Schema,
} from "../core/schema.js";
import { Adjacency } from "./adjacency.js";
import { decodeAttributes } from "./attribute-codec.js";
import { consecutivePositions, type EdgeLists } from "./edge-lists.js";
import type { KeyValues } from "./key-values.js";
import { DEFAULT_STORE, storeAt } from "./store-address.js";
import * as tables from "./tables.js";

const SCAN_NODES = 2048;
const SCAN_EDGES = 65_536;

export interface GraphStats extends tables.Counts {
  bytes: number;
}

/** One generation of a stored graph. It stays as it is while later loads replace it; close it to let it go. */
export class Graph {
  readonly schema: Schema;
  /** What is stored, expired edges included. */
  readonly counts: tables.Counts;

  private constructor(
    readonly address: string,
    readonly records: KeyValues,
    meta: tables.GraphMeta,
  ) {
    this.schema = meta.schema;
    this.counts = meta.counts;
  }

  static async over(address: string, records: KeyValues): Promise<Graph> {
    const [meta] = await records.get(tables.META_TABLE, [tables.META_KEY]);
    if (meta) return new Graph(address, records, JSON.parse(meta.toString()));
    await records.close();
    throw new GraphkinError("incompatible", "The store has lost its schema.", "Load the graph again.");
  }

  get generation(): string {
    return this.records.generation;
  }

  nodeCount(type: string): number {
    return this.counts.nodes[nodeType(this.schema, type).name];
  }

  async stats(): Promise<GraphStats> {
    const edges = { ...this.counts.edges };
    for (const edge of this.schema.edges) if (edge.ttl !== undefined) edges[edge.name] = await this.countVisible(edge);
    return { nodes: this.counts.nodes, edges, bytes: await this.records.bytes() };
  }

  /** The index of each id, or -1 for one that the graph does not have. */
  async indexesOf(type: string, ids: readonly string[]): Promise<Int32Array> {
    const table = tables.indexTable(nodeType(this.schema, type).name);
    const keys = ids.map((id) => Buffer.from(id));
    const fits = (key: Buffer): boolean => key.length > 0 && key.length <= MAX_ID_BYTES;
    const found = await this.records.get(table, keys.filter(fits));
    let at = 0;
    return Int32Array.from(keys, (key) => (fits(key) ? (found[at++]?.readUInt32BE() ?? -1) : -1));
  }

  async indexOf(type: string, id: string): Promise<number> {
    const [index] = await this.indexesOf(type, [id]);
    if (index >= 0) return index;
    throw new GraphkinError(
      "not-found",
      `There is no ${type} with the id ${quoted(id)}.`,
      "Ids are exact text: check its letter case and leading zeros.",
    );
  }

  async idsOf(type: string, nodes: Int32Array): Promise<string[]> {
    const keys = Array.from(nodes, (node) => tables.nodeKey(node));
    return (await this.records.get(tables.idTable(type), keys)).map((id, at) => {
      if (id) return id.toString();
      throw new RangeError(`There is no ${type} with the index ${nodes[at]}.`);
    });
  }

  /** Each node's values, in the order of its type's attributes. */
  async attributesOf(type: string, nodes: Int32Array): Promise<AttributeValue[][]> {
    const { attributes, keys } = nodeType(this.schema, type);
    const rows = await this.valuesOf(type, nodes);
    return keys.length === 0 ? rows : rows.map((row) => row.slice(0, attributes.length));
  }

  /** Each node's keys, in the order of its type's. */
  async keysOf(type: string, nodes: Int32Array): Promise<(string | null)[][]> {
    const { attributes } = nodeType(this.schema, type);
    return (await this.valuesOf(type, nodes)).map((row) => row.slice(attributes.length) as (string | null)[]);
  }

  /** Each node's attributes and then its keys. */
  async valuesOf(type: string, nodes: Int32Array): Promise<AttributeValue[][]> {
    const { attributes, keys } = nodeType(this.schema, type);
    const missing = [...attributes, ...keys].map(() => null);
    if (missing.length === 0) return Array.from(nodes, () => missing);
    const records = await this.records.get(
      tables.attributeTable(type),
      Array.from(nodes, (node) => tables.nodeKey(node)),
    );
    return records.map((bytes) => (bytes ? decodeAttributes(bytes) : missing));
  }

  adjacency(relation: Relation): Adjacency {
    return new Adjacency(this.records, relation);
  }

  /** The nodes of a type, in batches. */
  *scanNodes(type: string): Generator<Int32Array> {
    for (const [nodes] of batches(range(0, this.nodeCount(type)), SCAN_NODES)) yield nodes;
  }

  /** Every visible edge of a relation, in batches of bounded size. An undirected edge comes from both ends. */
  async *scanEdges(relation: Relation, now = Date.now()): AsyncGenerator<[nodes: Int32Array, edges: EdgeLists]> {
    const adjacency = this.adjacency(relation);
    for (const nodes of this.scanNodes(relation.from)) {
      const { starts, ends, read } = await adjacency.open(nodes, now);
      for (let row = 0; row < nodes.length; ) {
        const taken = { starts: starts.slice(), ends: starts.slice() };
        for (let room = SCAN_EDGES; room > 0 && row < nodes.length; row += starts[row] === ends[row] ? 1 : 0) {
          const count = Math.min(room, ends[row] - starts[row]);
          starts[row] += count;
          taken.ends[row] += count;
          room -= count;
        }
        yield [nodes, await read(consecutivePositions(taken, SCAN_EDGES, "first"))];
      }
    }
  }

  close(): Promise<void> {
    return this.records.close();
  }

  private async countVisible(edge: EdgeType): Promise<number> {
    let count = 0;
    for await (const [nodes, { offsets, values }] of this.scanEdges(directionsOf(edge)[0])) {
      for (const [row, node] of nodes.entries()) {
        for (let at = offsets[row]; at < offsets[row + 1]; at++) if (!edge.undirected || node <= values[at]) count++;
      }
    }
    return count;
  }
}

/** Opens the live graph of a store, or the generation of it that another reader holds. */
export async function openGraph(address: string = DEFAULT_STORE, generation?: string): Promise<Graph> {
  return Graph.over(address, await storeAt(address).open(generation));
}
