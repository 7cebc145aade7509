import { sum } from "../core/arrays.js";
import type { AttributeValue, Relation } from "../core/schema.js";
import { encodeAttributes } from "./attribute-codec.js";
import type { BulkWriter, Entry } from "./key-values.js";
import { BLOCK_EDGES, type ChildSummary, encodeBlock, encodePage, PAGE_CHILDREN } from "./part-codec.js";
import * as tables from "./tables.js";

const FLUSH_BYTES = 1 << 20;

/** Gathers a table's records, so that the writer gets them in large batches. */
class TableBuilder {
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

  async flush(minimum = 0): Promise<void> {
    if (this.bytes < minimum) return;
    await this.writer.append(this.table, this.entries);
    this.entries = [];
    this.bytes = 0;
  }
}

/** Writes the dictionary of a node type. Ids come in the order of their UTF-8 bytes, and that order numbers them. */
export async function writeIds(writer: BulkWriter, type: string, batches: AsyncIterable<string[]>): Promise<void> {
  const tableNames = [tables.indexTable(type), tables.idTable(type)];
  const [indexes, ids] = tableNames.map((name) => new TableBuilder(writer, name));
  let node = 0;
  for await (const batch of batches) {
    for (const id of batch) {
      const [index, bytes] = [tables.nodeKey(node++), Buffer.from(id)];
      indexes.add(bytes, index);
      ids.add(index, bytes);
    }
    for (const table of [indexes, ids]) await table.flush(FLUSH_BYTES);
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
    await table.flush(FLUSH_BYTES);
  }
  await table.flush();
}

export function writeMeta(writer: BulkWriter, meta: tables.GraphMeta): Promise<void> {
  return writer.append(tables.META_TABLE, [{ key: tables.META_KEY, value: Buffer.from(JSON.stringify(meta)) }]);
}

/** Packs one direction of an edge type. Edges come sorted by node, then time, then neighbour. */
export class AdjacencyBuilder {
  private readonly table: TableBuilder;
  private readonly neighbors = new Int32Array(BLOCK_EDGES);
  private readonly weights = new Float64Array(BLOCK_EDGES);
  private readonly times = new Float64Array(BLOCK_EDGES);
  private length = 0;
  private node = -1;
  private children: ChildSummary[] = [];
  private parts = 0;

  constructor(
    writer: BulkWriter,
    private readonly relation: Relation,
  ) {
    this.table = new TableBuilder(writer, tables.edgeTable(relation));
  }

  add(node: number, neighbor: number, weight: number, time: number): void {
    if (node !== this.node) {
      this.endNode();
      this.node = node;
    } else if (this.length === BLOCK_EDGES) this.endBlock();
    this.neighbors[this.length] = neighbor;
    this.weights[this.length] = weight;
    this.times[this.length++] = time;
  }

  /** Call between batches of edges, to bound memory. */
  drain(): Promise<void> {
    return this.table.flush(FLUSH_BYTES);
  }

  finish(): Promise<void> {
    this.endNode();
    return this.table.flush();
  }

  private takeBlock(): Buffer {
    const { weighted, timed } = this.relation.edge;
    const columns = {
      neighbors: this.neighbors,
      weights: weighted ? this.weights : undefined,
      times: timed ? this.times : undefined,
    };
    const block = encodeBlock(columns, this.length);
    this.length = 0;
    return block;
  }

  private addPart(bytes: Buffer): number {
    this.table.add(tables.partKey(this.node, this.parts), bytes);
    return this.parts++;
  }

  private endBlock(): void {
    const { length, weights, times } = this;
    let totalWeight = 0;
    let topWeight = 0;
    for (let at = 0; at < length; at++) {
      totalWeight += weights[at];
      topWeight = Math.max(topWeight, weights[at]);
    }
    const part = this.addPart(this.takeBlock());
    this.children.push({
      part,
      degree: length,
      firstNeighbor: this.neighbors[0],
      totalWeight,
      topWeight,
      firstTime: times[0],
      lastTime: times[length - 1],
    });
  }

  private addPage(children: ChildSummary[]): ChildSummary {
    const part = this.addPart(encodePage(children, this.relation.edge));
    return {
      ...children[0],
      part,
      degree: sum(children.map(({ degree }) => degree)),
      totalWeight: sum(children.map(({ totalWeight }) => totalWeight)),
      topWeight: Math.max(...children.map(({ topWeight }) => topWeight)),
      lastTime: children[children.length - 1].lastTime,
    };
  }

  private endNode(): void {
    if (this.length === 0) return;
    if (this.children.length === 0) {
      this.table.add(tables.headKey(this.node), this.takeBlock());
      return;
    }
    this.endBlock();
    let level = this.children;
    while (level.length > PAGE_CHILDREN) {
      const pages: ChildSummary[] = [];
      for (let at = 0; at < level.length; at += PAGE_CHILDREN)
        pages.push(this.addPage(level.slice(at, at + PAGE_CHILDREN)));
      level = pages;
    }
    this.table.add(tables.headKey(this.node), encodePage(level, this.relation.edge));
    this.children = [];
    this.parts = 0;
  }
}
