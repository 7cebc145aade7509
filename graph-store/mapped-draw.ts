/** Draws in native code, from the embedded store's mapped pages; see native/draw.h. They equal those of any other store. */
import { requireAddon } from "../core/addon.js";
import type { MappedTable } from "../storage/lsm/mapped-table.js";
import type { Adjacency } from "./adjacency.js";
import type { EdgeLists, Moments } from "./edge-lists.js";
import { TornRead } from "./edge-tree.js";

/** They match `Order` in native/draw.h. */
const ORDERS = ["uniform", "shuffled", "first", "last", "weighted", "heaviest"] as const;
export type Order = (typeof ORDERS)[number];

/** The first `count` of each node's edges, in an order that `key` may decide. */
export interface Prefix {
  order: Order;
  key: number;
  count: number;
}

export type MappedDraw = readonly [
  table: MappedTable,
  hasWeights: boolean,
  hasTimes: boolean,
  oldest: number,
  order: number,
  key: number,
  count: number,
];

type Drawn = [
  degrees: Int32Array,
  offsets: Int32Array,
  values: Int32Array,
  weights: Float64Array,
  times: Float64Array,
  oldest: Float64Array,
];

const addon = requireAddon<{
  /** Undefined where the store is damaged. */
  drawEdges(draw: MappedDraw, nodes: Int32Array, before: Float64Array | undefined): Drawn | undefined;
}>();

export function mappedDraw(
  { table, relation }: Adjacency,
  tableOf: (name: string) => MappedTable,
  now: number,
  { order, key, count }: Prefix,
): MappedDraw {
  const { weighted, timed, ttl } = relation.edge;
  const oldest = ttl === undefined ? Number.NEGATIVE_INFINITY : now - ttl + 1;
  const most = Math.min(count, 2 ** 31 - 1);
  return [tableOf(table), Boolean(weighted), Boolean(timed), oldest, ORDERS.indexOf(order), key >>> 0, most];
}

export const eachMoment = (moments: Moments | undefined, count: number): Float64Array | undefined =>
  typeof moments === "number" ? new Float64Array(count).fill(moments) : moments;

/** The adjacency must be one that is read `inPlace`. */
export function drawInPlace(
  adjacency: Adjacency,
  nodes: Int32Array,
  now: number,
  before: Moments | undefined,
  prefix: Prefix,
): EdgeLists & { degrees: Int32Array } {
  const { weighted, timed } = adjacency.relation.edge;
  const moments = timed ? eachMoment(before, nodes.length) : undefined;
  const drawn = adjacency.inPlace?.((tableOf) =>
    addon?.drawEdges(mappedDraw(adjacency, tableOf, now, prefix), nodes, moments),
  );
  if (!drawn) throw new TornRead();
  const [degrees, offsets, values, weights, times, oldest] = drawn;
  adjacency.noteOldest(nodes, oldest);
  return { offsets, values, weights: weighted ? weights : undefined, times: timed ? times : undefined, degrees };
}

export const degreesInPlace = (adjacency: Adjacency, nodes: Int32Array, now: number, before?: Moments): Int32Array =>
  drawInPlace(adjacency, nodes, now, before, { order: "first", key: 0, count: 0 }).degrees;
