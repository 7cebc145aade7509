/**
 * The tables of a generation and their keys. NODE is a node's index and PART a part's number, each a big-endian u32.
 *
 *     meta               "graph"          JSON: see `GraphMeta`
 *                        "nodes:TYPE"     decimal: the next free index, once updates have claimed any
 *                        "deletes"        decimal: it rises with every batch that deletes a node
 *                        "erasures"       decimal: it rises after every entry of the log that erases one
 *                        "purged"         see maintenance/purge.ts
 *                        "sweep"          decimal: when the next sweep is due
 *     index:TYPE         id, in UTF-8     NODE
 *     erased             SHA-256          see `erasedKey`: the NODE that the id had in this generation, or else one byte
 *     id:TYPE            NODE             id, in UTF-8
 *     attributes:TYPE    NODE             see attribute-codec.ts; absent where all values are missing
 *     history:TYPE       NODE ...         see history/codec.ts
 *     states:TYPE        NODE             see node-state.ts; absent where no update has changed whether the node exists
 *     edges:RELATION     NODE 0x00 PART   a block or a page; see part-codec.ts
 *                        NODE 0x01        the head; absent where the node has no edges and no tombstones
 *                        NODE 0x02 NODE   a tombstone: the time of the delete, and of its arrival, as little-endian doubles
 *                        NODE 0x02 NODE TIME  the same for the one event at TIME, a big-endian double; its time is a version
 *
 * A head sorts after its parts because a bulk load knows it last, and writes in key order.
 */
import { createHash } from "node:crypto";
import { type Relation, relationsOf, type Schema } from "../core/schema.js";

export const META_TABLE = "meta";
export const META_KEY = Buffer.from("graph");
export const DELETES_KEY = Buffer.from("deletes");
export const ERASURES_KEY = Buffer.from("erasures");
export const PURGED_KEY = Buffer.from("purged");
export const SWEEP_KEY = Buffer.from("sweep");
export const ERASED_TABLE = "erased";

export const DEFAULT_HISTORY = 90 * 86_400_000;

export interface Counts {
  nodes: Record<string, number>;
  /** An undirected edge counts once. */
  edges: Record<string, number>;
}

/** A node or edge type's source in graph.yaml, as far as updates follow it. */
export interface StreamSource {
  topic?: string;
  where?: string;
  /** Its other keys in graph.yaml, with the file's base name, from which the console starts a reload. */
  reading?: Record<string, unknown>;
  /** The names of its columns, or of its events' fields. */
  fields: { id?: string; src?: string; dst?: string; weight?: string; time?: string };
}

export type ByType<T> = Record<keyof Counts, Record<string, T>>;

export interface GraphMeta {
  schema: Schema;
  /** When the generation began to be built. */
  built: number;
  /** As they were then. Updates add to them through "nodes:TYPE" and the engine's tallies. */
  counts: Counts;
  /** For each node type: the indexes below this came from files, and so exist unless their state says otherwise. */
  loaded: Record<string, number>;
  sources: ByType<StreamSource>;
  /** The time of each type's snapshot. Earlier updates are ignored. */
  floors: ByType<number>;
  /** The length of each vector attribute that has had a value, by `TYPE.ATTRIBUTE` or `edgeLengthKey`. */
  lengths: Record<string, number>;
  /** Milliseconds for which tombstones and the change log are kept. */
  retention: number;
  /** Milliseconds for which an attribute's earlier values are kept. By default, `DEFAULT_HISTORY`. */
  history?: number;
  /** Whether updates may have changed it. */
  isUpdated?: boolean;
  /** The latest arrival, and the latest time, of the updates that have left the change log. */
  forgotten?: { arrived: number; time: number };
}

export const historyOf = ({ history = DEFAULT_HISTORY }: GraphMeta): number => history;

export const indexTable = (type: string): string => `index:${type}`;
export const idTable = (type: string): string => `id:${type}`;
export const attributeTable = (type: string): string => `attributes:${type}`;
export const historyTable = (type: string): string => `history:${type}`;
export const stateTable = (type: string): string => `states:${type}`;
export const edgeTable = (relation: Relation): string => `edges:${relation.name}`;
/** The tables whose changes can alter what is known of a node of the type. */
export const tablesOf = (schema: Schema, type: string): string[] => [
  attributeTable(type),
  ...relationsOf(schema, type).map(edgeTable),
];
export const isByNode = (table: string): boolean => /^(id|attributes|history|states|edges):/.test(table);

export const edgeLengthKey = (edge: string, attribute: string): string => `edges:${edge}.${attribute}`;
export const nodeCountKey = (type: string): Buffer => Buffer.from(`nodes:${type}`);
export const erasedKey = (type: string, id: string): Buffer => createHash("sha256").update(`${type}:${id}`).digest();

export const [PART, HEAD, TOMBSTONE] = [0, 1, 2];

export function nodeKey(node: number, length = 4): Buffer {
  const key = Buffer.allocUnsafe(length);
  key.writeUInt32BE(node);
  return key;
}

export const nodeKeys = (nodes: ArrayLike<number>): Buffer[] => Array.from(nodes, (node) => nodeKey(node));

export function headKey(node: number): Buffer {
  const key = nodeKey(node, 5);
  key[4] = HEAD;
  return key;
}

export function partKey(node: number, part: number, kind = PART): Buffer {
  const key = nodeKey(node, 9);
  key[4] = kind;
  key.writeUInt32BE(part, 5);
  return key;
}

export function tombstoneKey(node: number, neighbor: number, event?: number): Buffer {
  const key = partKey(node, neighbor, TOMBSTONE);
  if (event === undefined) return key;
  const longer = Buffer.concat([key], 17);
  longer.writeDoubleBE(event, 9);
  return longer;
}
