import { range } from "../core/arrays.js";
import { closingOnFailure } from "../core/closing.js";
import { GraphkinError, quoted } from "../core/errors.js";
import { enlarged, largeArray } from "../core/large-arrays.js";
import {
  type AttributeValue,
  directionsOf,
  type EdgeType,
  MAX_ID_BYTES,
  nodeType,
  type Relation,
  relationsOf,
  type Schema,
} from "../core/schema.js";
import { Adjacency } from "./adjacency.js";
import { decodeAttributes } from "./attribute-codec.js";
import type { ChangeFeed } from "./changes.js";
import { consecutivePositions, type EdgeLists } from "./edge-lists.js";
import { emptyGeneration, NO_GENERATION } from "./empty-generation.js";
import { Expiries } from "./expiries.js";
import { Follower } from "./follower.js";
import { attributesBefore, lastChanges } from "./history/read.js";
import type { KeyValues } from "./key-values.js";
import { readCounts, readMeta } from "./meta.js";
import { decodeState, standsAlone } from "./node-state.js";
import { Store } from "./store.js";
import * as tables from "./tables.js";

export const SCAN_NODES = 2048;
const LOOK_UP_IDS = 512;
const SCAN_EDGES = 65_536;

export interface GraphStats extends tables.Counts {
  bytes: number;
}

/** What another thread needs in order to see the same nodes. */
export interface GraphPin {
  generation: string;
  nodes: Record<string, number>;
}

/**
 * One generation of a stored graph. Later loads leave it as it is; close it to let it go. It sees updates as they
 * are written, except for nodes that were added after it was opened; see `openLiveGraph`.
 */
export class Graph {
  private hasDeletes = false;

  private constructor(
    readonly store: Store,
    readonly records: KeyValues,
    readonly meta: tables.GraphMeta,
    /** What is stored: edges that have expired, and the indexes of nodes that are gone, are included. */
    readonly counts: tables.Counts,
    private readonly follower: Follower,
    readonly close: () => Promise<void>,
  ) {}

  /** Opens the live generation, or a named one. A writer's reads never go to a replica. */
  static async open(store: Store, role: "reader" | "writer", generation?: string, ownsStore = false): Promise<Graph> {
    const records = generation === NO_GENERATION ? emptyGeneration() : await store.open(role, generation);
    const close = async (): Promise<void> => {
      await records.close();
      if (ownsStore) await store.close();
    };
    return closingOnFailure(records, async () => {
      const [position, meta] = await Promise.all([records.log.last(), readMeta(records)]);
      const counts = await readCounts(records, meta);
      return new Graph(store, records, meta, counts, new Follower(records, meta, position), close);
    });
  }

  /** Whether its counts rise as nodes are added, at each `refresh`. */
  get isLive(): boolean {
    return this.follower.live?.counts === this.counts;
  }

  /** From now on, `refresh` also brings in new nodes, and tells the caches of edges that have expired. */
  goLive(): this {
    this.follower.live ??= { counts: this.counts, expiries: new Expiries() };
    return this;
  }

  /** The same graph, with no nodes but those that it has now: for work that needs one set of nodes. It needs no closing. */
  snapshot(): Graph {
    if (!this.isLive) return this;
    return new Graph(this.store, this.records, this.meta, structuredClone(this.counts), this.follower, async () => {});
  }

  /** The same graph, read and written through another view of its records. It needs no closing. */
  through(records: KeyValues): Graph {
    if (records === this.records) return this;
    return new Graph(this.store, records, this.meta, this.counts, this.follower, async () => {});
  }

  get changes(): ChangeFeed {
    return this.follower.changes;
  }

  /** When `refresh` last saw an update. */
  get updatedAt(): number | undefined {
    return this.follower.updatedAt;
  }

  /** Whether a graph has been loaded; see `openAnyGraph`. */
  get exists(): boolean {
    return this.generation !== NO_GENERATION;
  }

  mustExist(): this {
    if (this.exists) return this;
    throw this.store.absence();
  }

  get schema(): Schema {
    return this.meta.schema;
  }

  get pin(): GraphPin {
    return { generation: this.generation, nodes: this.counts.nodes };
  }

  get generation(): string {
    return this.records.generation;
  }

  /** Every index of the type is below this. */
  nodeCount(type: string): number {
    return this.counts.nodes[nodeType(this.schema, type).name];
  }

  /** Tells the caches of every update that was written before the call. Calls at the same moment share the work. */
  refresh(): Promise<void> {
    return this.follower.refresh();
  }

  async stats(): Promise<GraphStats> {
    const edges = { ...this.counts.edges };
    for (const edge of this.schema.edges) if (edge.ttl !== undefined) edges[edge.name] = await this.countVisible(edge);
    const nodes: Record<string, number> = {};
    for (const { name } of this.schema.nodes) nodes[name] = (await this.members(name)).length;
    return { nodes, edges, bytes: await this.records.bytes() };
  }

  /** 1 for each node that exists, and 0 for one that was deleted or erased. */
  async present(type: string, nodes: Int32Array): Promise<Uint8Array> {
    const loaded = this.meta.loaded[type];
    const present = new Uint8Array(nodes.length).fill(1);
    const inDoubt = range(0, nodes.length).filter(
      (await this.mayHaveDeletes()) ? () => true : (at) => nodes[at] >= loaded,
    );
    if (inDoubt.length === 0) return present;
    const keys = Array.from(inDoubt, (at) => tables.nodeKey(nodes[at]));
    const states = (await this.records.get(tables.stateTable(type), keys)).map(decodeState);
    for (const [place, at] of inDoubt.entries()) present[at] = Number(standsAlone(states[place], nodes[at] < loaded));
    const unsure = inDoubt.filter((at, place) => !present[at] && !states[place].erased);
    const nodesInDoubt = unsure.map((at) => nodes[at]);
    for (const relation of unsure.length > 0 ? relationsOf(this.schema, type) : []) {
      const degrees = await this.adjacency(relation).degrees(nodesInDoubt, Date.now());
      for (const [place, at] of unsure.entries()) if (degrees[place] > 0) present[at] = 1;
    }
    return present;
  }

  /** Every node of a type that exists. */
  async members(type: string): Promise<Int32Array> {
    let members = largeArray(Int32Array, this.nodeCount(type));
    let size = 0;
    for await (const nodes of this.scanNodes(type)) {
      // A live graph may have grown since.
      members = enlarged(members, size + nodes.length);
      members.set(nodes, size);
      size += nodes.length;
    }
    return members.subarray(0, size);
  }

  /** The index of each id, or -1 for one that the graph does not have. */
  async indexesOf(type: string, ids: readonly string[]): Promise<Int32Array> {
    const count = this.nodeCount(type);
    const indexes = (await this.lookUp(type, ids)).map((index) => (index < count ? index : -1));
    const present = await this.present(
      type,
      indexes.filter((index) => index >= 0),
    );
    let next = 0;
    return indexes.map((index) => (index >= 0 && present[next++] ? index : -1));
  }

  /** What the dictionary has for each id, or -1, whether or not the node exists. */
  async lookUp(type: string, ids: readonly string[]): Promise<Int32Array> {
    const table = tables.indexTable(nodeType(this.schema, type).name);
    const indexes = new Int32Array(ids.length).fill(-1);
    // Slices keep the keys and values from outliving a young collection. A server gets them all in one round trip.
    const size = this.records.draw ? ids.length : LOOK_UP_IDS;
    for (let first = 0; first < ids.length; first += size) {
      const places: number[] = [];
      const keys: Buffer[] = [];
      for (let at = first; at < Math.min(ids.length, first + size); at++) {
        const key = Buffer.from(ids[at]);
        if (key.length > 0 && key.length <= MAX_ID_BYTES) places[keys.push(key) - 1] = at;
      }
      const found = await this.records.get(table, keys);
      for (let at = 0; at < found.length; at++) indexes[places[at]] = found[at]?.readUInt32BE() ?? -1;
    }
    return indexes;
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

  /** A node that has been erased has the empty id. */
  async idsOf(type: string, nodes: Int32Array): Promise<string[]> {
    return (await this.records.get(tables.idTable(type), tables.nodeKeys(nodes))).map((id) => id?.toString() ?? "");
  }

  /** Each node's values, in the order of its type's attributes. */
  async attributesOf(type: string, nodes: Int32Array): Promise<AttributeValue[][]> {
    const { attributes, keys } = nodeType(this.schema, type);
    const rows = await this.valuesOf(type, nodes);
    return keys.length === 0 ? rows : rows.map((row) => row.slice(0, attributes.length));
  }

  /** The same, as they were just before each node's time. `onTooOld` hears of each value that is only the oldest kept. */
  attributesAsOf(
    type: string,
    nodes: Int32Array,
    times: Float64Array,
    onTooOld?: (row: number, attribute: number) => void,
  ): Promise<AttributeValue[][]> {
    return attributesBefore(this.records, nodeType(this.schema, type), nodes, times, onTooOld);
  }

  /** For each node, the time of the last change to its attributes. At any later time they are today's. */
  attributesChangedAt(type: string, nodes: Int32Array): Promise<Float64Array> {
    return lastChanges(this.records, nodeType(this.schema, type), nodes);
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
    const records = await this.records.get(tables.attributeTable(type), tables.nodeKeys(nodes));
    return records.map((bytes) => (bytes ? decodeAttributes(bytes) : missing));
  }

  adjacency(relation: Relation): Adjacency {
    return new Adjacency(this.records, relation, () => this.counts.nodes[relation.to], this.follower.live?.expiries);
  }

  /** The nodes of a type that exist, in batches. */
  async *scanNodes(type: string): AsyncGenerator<Int32Array> {
    const isWhole = !(await this.mayHaveDeletes());
    for (const nodes of this.scanIndexes(type)) {
      const present =
        isWhole && nodes[nodes.length - 1] < this.meta.loaded[type] ? undefined : await this.present(type, nodes);
      yield present ? nodes.filter((_, at) => present[at]) : nodes;
    }
  }

  /** Every index of a type, in batches. */
  *scanIndexes(type: string): Generator<Int32Array> {
    for (let first = 0, count = this.nodeCount(type); first < count; first += SCAN_NODES)
      yield range(first, Math.min(count, first + SCAN_NODES));
  }

  /** Every visible edge of a relation, in batches of bounded size. An undirected edge comes from both ends. */
  async *scanEdges(
    relation: Relation,
    now = Date.now(),
    withAttributes = false,
  ): AsyncGenerator<[nodes: Int32Array, edges: EdgeLists]> {
    const adjacency = withAttributes ? this.adjacency(relation).withAttributes() : this.adjacency(relation);
    for (const nodes of this.scanIndexes(relation.from)) {
      const { starts, ends, read } = await adjacency.open(nodes, now, undefined, "whole");
      for (let row = 0; row < nodes.length; ) {
        const taken = { starts: starts.slice(), ends: starts.slice() };
        for (let room = SCAN_EDGES; room > 0 && row < nodes.length; row += starts[row] === ends[row] ? 1 : 0) {
          const count = Math.min(room, ends[row] - starts[row]);
          starts[row] += count;
          taken.ends[row] += count;
          room -= count;
        }
        yield [nodes, adjacency.withoutNewcomers(await read(consecutivePositions(taken, SCAN_EDGES, "first")))];
      }
    }
  }

  private async mayHaveDeletes(): Promise<boolean> {
    this.hasDeletes ||= (await this.records.get(tables.META_TABLE, [tables.DELETES_KEY]))[0] !== undefined;
    return this.hasDeletes;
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

/** Opens the live graph of a store, or the one that another reader holds. */
export async function openGraph(address?: string, pin?: GraphPin): Promise<Graph> {
  const graph = await openReader(address, async () => pin?.generation);
  Object.assign(graph.counts.nodes, pin?.nodes);
  return graph;
}

async function openReader(
  address: string | undefined,
  generationOf: (store: Store) => Promise<string | undefined>,
): Promise<Graph> {
  return closingOnFailure(Store.at(address), async (store) =>
    Graph.open(store, "reader", await generationOf(store), true),
  );
}

/** Opens the live graph or, where none has been loaded, an empty one. It is for models that may not need a graph. */
export function openAnyGraph(address?: string): Promise<Graph> {
  return openReader(address, async (store) => ((await store.pointer("reader")) ? undefined : NO_GENERATION));
}

/** Opens the live graph, so that each `refresh` brings in the nodes that have been added since. */
export async function openLiveGraph(address?: string, open = openGraph): Promise<Graph> {
  return (await open(address)).goLive();
}
