/**
 * A node's edges in one direction form a small B+ tree of parts. Its root is the head; its leaves are blocks.
 *
 *     flags   1 byte: 1 = page, 2 = has weights, 4 = has times, 8 = has versions
 *     length  u16, little-endian: edges in a block, or children of a page
 *
 * Then come packed columns (column-codec.ts), each only where its flag is set:
 *
 *     block   neighbour, weight, time, version
 *     page    part number, running count of edges, first neighbour, total weight, top weight, first time, last time
 *
 * A head is a block where the node's edges fit in one, and otherwise a page. Edges are sorted by neighbour, or by
 * time and then neighbour. Children are named by number rather than position, so a split rewrites no sibling.
 *
 * A version is the time of the write that set the edge, and decides between updates that come out of order. A block
 * with no versions holds loaded facts, which are older than any update. Blocks hold live edges only, so that a
 * sampler can draw by position.
 */
import { Column, maxColumnBytes, writeColumn } from "./column-codec.js";

export const BLOCK_EDGES = 128;
export const PAGE_CHILDREN = 256;

const PAGE = 1;
const WEIGHTS = 2;
const TIMES = 4;
const VERSIONS = 8;

export interface BlockColumns<Values> {
  neighbors: Values;
  weights?: Values;
  times?: Values;
  versions?: Values;
}

export interface EdgeBlock extends BlockColumns<Column> {
  kind: "block";
  degree: number;
}

export interface Page {
  kind: "page";
  degree: number;
  parts: Column;
  /** The number of edges in each child and those before it. */
  ends: Column;
  firstNeighbors: Column;
  totalWeights?: Column;
  topWeights?: Column;
  firstTimes?: Column;
  lastTimes?: Column;
}

export type Part = EdgeBlock | Page;

/** What a page records about one child. */
export interface ChildSummary {
  part: number;
  degree: number;
  firstNeighbor: number;
  totalWeight: number;
  topWeight: number;
  firstTime: number;
  lastTime: number;
}

const scratch = Buffer.alloc(3 + 7 * maxColumnBytes(PAGE_CHILDREN));

function encode(flags: number, length: number, columns: (ArrayLike<number> | undefined)[]): Buffer {
  scratch[0] = flags;
  let end = scratch.writeUInt16LE(length, 1);
  for (const column of columns) if (column) end = writeColumn(scratch, end, column, length);
  const bytes = Buffer.allocUnsafe(end);
  scratch.copy(bytes, 0, 0, end);
  return bytes;
}

export function encodeBlock(
  { neighbors, weights, times, versions }: BlockColumns<ArrayLike<number>>,
  length: number,
): Buffer {
  const flags = (weights ? WEIGHTS : 0) | (times ? TIMES : 0) | (versions ? VERSIONS : 0);
  return encode(flags, length, [neighbors, weights, times, versions]);
}

export function encodePage(children: readonly ChildSummary[], has: { weighted: boolean; timed: boolean }): Buffer {
  const column = (field: keyof ChildSummary): number[] => children.map((child) => child[field]);
  const ends = column("degree");
  for (let at = 1; at < ends.length; at++) ends[at] += ends[at - 1];
  return encode(PAGE | (has.weighted ? WEIGHTS : 0) | (has.timed ? TIMES : 0), children.length, [
    column("part"),
    ends,
    column("firstNeighbor"),
    ...(has.weighted ? [column("totalWeight"), column("topWeight")] : []),
    ...(has.timed ? [column("firstTime"), column("lastTime")] : []),
  ]);
}

/** Finds the columns of a part. Their values stay packed until they are asked for. */
export function decodePart(bytes: Buffer): Part {
  const flags = bytes[0];
  const length = bytes[1] | (bytes[2] << 8);
  let offset = 3;
  const next = (): Column => {
    const column = new Column(bytes, offset, length);
    offset = column.end;
    return column;
  };
  const nextIf = (flag: number): Column | undefined => (flags & flag ? next() : undefined);
  if (!(flags & PAGE)) {
    return {
      kind: "block",
      degree: length,
      neighbors: next(),
      weights: nextIf(WEIGHTS),
      times: nextIf(TIMES),
      versions: nextIf(VERSIONS),
    };
  }
  const parts = next();
  const ends = next();
  return {
    kind: "page",
    degree: ends.at(length - 1),
    parts,
    ends,
    firstNeighbors: next(),
    totalWeights: nextIf(WEIGHTS),
    topWeights: nextIf(WEIGHTS),
    firstTimes: nextIf(TIMES),
    lastTimes: nextIf(TIMES),
  };
}

/** The position, within a page, of a child's first edge. */
export function childStart(page: Page, child: number): number {
  return child === 0 ? 0 : page.ends.at(child - 1);
}

/** The head of a node with no edges. */
export const NO_EDGES: Part = decodePart(encodeBlock({ neighbors: [] }, 0));
