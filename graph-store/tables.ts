/**
 * The tables of a generation and their keys. NODE is a node's index and PART a part's number, each a big-endian u32.
 *
 *     meta               "graph"          JSON: the schema and the counts
 *     index:TYPE         id, in UTF-8     NODE
 *     id:TYPE            NODE             id, in UTF-8
 *     attributes:TYPE    NODE             see attribute-codec.ts; absent where all values are missing
 *     edges:RELATION     NODE 0x00 PART   a block or a page; see part-codec.ts
 *                        NODE 0x01        the head; absent where the node has no edges
 *
 * A head sorts after its parts because a bulk load knows it last, and writes in key order.
 */
import type { Relation, Schema } from "../core/schema.js";

export const META_TABLE = "meta";
export const META_KEY = Buffer.from("graph");

export interface Counts {
  nodes: Record<string, number>;
  /** An undirected edge counts once. */
  edges: Record<string, number>;
}

export interface GraphMeta {
  schema: Schema;
  counts: Counts;
}

export const indexTable = (type: string): string => `index:${type}`;
export const idTable = (type: string): string => `id:${type}`;
export const attributeTable = (type: string): string => `attributes:${type}`;
export const edgeTable = (relation: Relation): string => `edges:${relation.name}`;

export function nodeKey(node: number, length = 4): Buffer {
  const key = Buffer.allocUnsafe(length);
  key.writeUInt32BE(node);
  return key;
}

export function headKey(node: number): Buffer {
  const key = nodeKey(node, 5);
  key[4] = 1;
  return key;
}

export function partKey(node: number, part: number): Buffer {
  const key = nodeKey(node, 9);
  key[4] = 0;
  key.writeUInt32BE(part, 5);
  return key;
}
