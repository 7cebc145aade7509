import type { AttributeValue, Relation } from "../core/schema.js";
import { encodeAttributes } from "./attribute-codec.js";
import { encodeTombstone, summarizeBlock, summarizePage, type Tombstone } from "./edge-tree.js";
import type { BulkWriter, Entry } from "./key-values.js";
import {
  BLOCK_EDGES,
  type ChildSummary,
  encodeBlock,
  encodePage,
  LOADED,
  markTombstones,
  PAGE_CHILDREN,
} from "./part-codec.js";
import * as tables from "./tables.js";

const FLUSH_BYTES = 1 << 20;

/** Gathers a table's records, so that the writer gets them in large batches. */
export class TableBuilder {
  private entries: Entry[] = [];
  private bytes = 0;

  constructor(
    private readonly writer: BulkWriter,
    private readonly table: string,
  ) {}

  add(key: Buffer, value: Buffer): void {
    this.entries.push({ key, value });
    this.bytes += value.length + 128;
  }

  /** Call between batches of records, to bound memory. */
  drain(): Promise<void> {
    return this.flush(FLUSH_BYTES);
  }

  async flush(minimum = 0): Promise<void> {
    if (this.bytes < minimum) return;
    await this.writer.append(this.table, this.entries);
    this.entries = [];
    this.bytes = 0;
  }
}

/** Writes the dictionary of a node type. Ids come in the order of their nodes, from `first`; an empty one leaves its index unused. */
export async function writeIds(
  writer: BulkWriter,
  type: string,
  batches: AsyncIterable<string[]>,
  first = 0,
): Promise<void> {
  const tableNames = [tables.indexTable(type), tables.idTable(type)];
  const [indexes, ids] = tableNames.map((name) => new TableBuilder(writer, name));
  let node = first;
  for await (const batch of batches) {
    for (const id of batch) {
      const [index, bytes] = [tables.nodeKey(node++), Buffer.from(id)];
      if (id === "") continue;
      indexes.add(bytes, index);
      ids.add(index, bytes);
    }
    for (const table of [indexes, ids]) await table.drain();
  }
  for (const table of [indexes, ids]) await table.flush();
}

export type NodeRow = [node: number, values: AttributeValue[]];

/** Writes the attributes of a node type, given in the order of the nodes. */
export async function writeAttributes(
  writer: BulkWriter,
  type: string,
  batches: AsyncIterable<NodeRow[]>,
): Promise<void> {
  const table = new TableBuilder(writer, tables.attributeTable(type));
  for await (const batch of batches) {
    for (const [node, values] of batch) {
      if (values.some((value) => value !== null)) table.add(tables.nodeKey(node), encodeAttributes(values));
    }
    await table.drain();
  }
  await table.flush();
}

/** `hasDeletes` tells readers that some loaded nodes may be gone. */
export function writeMeta(writer: BulkWriter, meta: tables.GraphMeta, hasDeletes: boolean): Promise<void> {
  const deletes = hasDeletes ? [{ key: tables.DELETES_KEY, value: Buffer.from("1") }] : [];
  return writer.append(tables.META_TABLE, [
    ...deletes,
    { key: tables.META_KEY, value: Buffer.from(JSON.stringify(meta)) },
  ]);
}

/** Packs one direction of an edge type. Edges come sorted by node, then time, then neighbour. */
export class AdjacencyBuilder {
  private readonly table: TableBuilder;
  private readonly neighbors = new Int32Array(BLOCK_EDGES);
  private readonly weights = new Float64Array(BLOCK_EDGES);
  private readonly times = new Float64Array(BLOCK_EDGES);
  private readonly versions = new Float64Array(BLOCK_EDGES);
  private readonly values?: (Buffer | undefined)[];
  private tombstones: readonly Tombstone[] = [];
  private length = 0;
  private node = -1;
  private children: ChildSummary[] = [];
  private parts = 0;

  constructor(
    writer: BulkWriter,
    private readonly relation: Relation,
  ) {
    this.table = new TableBuilder(writer, tables.edgeTable(relation));
    if (relation.edge.attributes?.length) this.values = new Array(BLOCK_EDGES);
  }

  /** `values` are the edge's attributes, from `encodeEdgeValues`. */
  add(node: number, neighbor: number, weight: number, time: number, version = LOADED, values?: Buffer): void {
    if (node !== this.node) this.startNode(node, []);
    else if (this.length === BLOCK_EDGES) this.endBlock();
    this.neighbors[this.length] = neighbor;
    this.weights[this.length] = weight;
    this.versions[this.length] = version;
    if (this.values) this.values[this.length] = values;
    this.times[this.length++] = time;
  }

  /** Needed only for a node that has tombstones. */
  startNode(node: number, tombstones: readonly Tombstone[]): void {
    this.endNode();
    this.node = node;
    this.tombstones = tombstones;
  }

  /** Call between batches of edges, to bound memory. */
  drain(): Promise<void> {
    return this.table.drain();
  }

  finish(): Promise<void> {
    this.endNode();
    return this.table.flush();
  }

  private takeBlock(): Buffer {
    const { neighbors, weights, times, versions, values, length } = this;
    this.length = 0;
    return encodeBlock(
      { neighbors, weights, times: this.relation.edge.timed ? times : undefined, versions, values },
      length,
    );
  }

  private addPart(bytes: Buffer): number {
    this.table.add(tables.partKey(this.node, this.parts), bytes);
    return this.parts++;
  }

  private endBlock(): void {
    const { neighbors, weights, times, length } = this;
    this.children.push(summarizeBlock(this.addPart(this.takeBlock()), { neighbors, weights, times }, length));
  }

  private takePages(): Buffer {
    const { timed } = this.relation.edge;
    this.endBlock();
    let level = this.children;
    while (level.length > PAGE_CHILDREN) {
      const pages: ChildSummary[] = [];
      for (let at = 0; at < level.length; at += PAGE_CHILDREN) {
        const children = level.slice(at, at + PAGE_CHILDREN);
        pages.push(summarizePage(this.addPart(encodePage(children, timed)), children));
      }
      level = pages;
    }
    const head = encodePage(level, timed, this.parts);
    this.children = [];
    this.parts = 0;
    return head;
  }

  private endNode(): void {
    const { node, tombstones } = this;
    if (this.length === 0 && tombstones.length === 0) return;
    const head = this.children.length === 0 ? this.takeBlock() : this.takePages();
    this.table.add(tables.headKey(node), tombstones.length > 0 ? markTombstones(head) : head);
    for (const each of tombstones)
      this.table.add(tables.tombstoneKey(node, each.neighbor, each.event), encodeTombstone(each));
    this.tombstones = [];
  }
}
