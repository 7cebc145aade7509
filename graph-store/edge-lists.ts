/** A list of numbers for each of a batch of nodes: list i is `values[offsets[i]]` up to `values[offsets[i + 1]]`. */
export interface Lists {
  offsets: Int32Array;
  values: Int32Array;
}

/** Some edges of each of a batch of nodes. The values are the neighbours. */
export interface EdgeLists extends Lists {
  weights?: Float64Array;
  times?: Float64Array;
  /** Each edge's attributes, packed, where the adjacency was asked for them. */
  attributes?: (Buffer | undefined)[];
  /** Where a draw gives it: the number of edges that each node's were drawn from. */
  degrees?: Int32Array;
}

/** One time for a whole batch of nodes, or one for each. */
export type Moments = number | Float64Array;

export const momentAt = (moments: Moments, row: number): number =>
  typeof moments === "number" ? moments : moments[row];

/** For each of a batch of nodes, the positions of its visible edges: from `starts[i]` up to `ends[i]`. */
export interface Windows {
  starts: Int32Array;
  ends: Int32Array;
}

/** A batch of nodes whose edges can be read by position. */
export interface OpenNodes extends Windows {
  read(positions: Lists): Promise<EdgeLists>;
}

/** Empty lists with room for up to `limit` positions from each window. */
export function listsFor({ starts, ends }: Windows, limit: number): Lists {
  const offsets = new Int32Array(starts.length + 1);
  for (let at = 0; at < starts.length; at++) offsets[at + 1] = offsets[at] + Math.min(limit, ends[at] - starts[at]);
  return { offsets, values: new Int32Array(offsets[starts.length]) };
}

/** The first `limit` positions of each window, or the last, counting down. */
export function consecutivePositions(windows: Windows, limit: number, from: "first" | "last"): Lists {
  const { offsets, values } = listsFor(windows, limit);
  const step = from === "first" ? 1 : -1;
  for (let row = 0; row + 1 < offsets.length; row++) {
    let position = from === "first" ? windows.starts[row] : windows.ends[row] - 1;
    for (let at = offsets[row]; at < offsets[row + 1]; at++, position += step) values[at] = position;
  }
  return { offsets, values };
}

/** For each value of `lists`, the node whose list it is in. */
export function ownersOf(nodes: Int32Array, { offsets, values }: Lists): Int32Array {
  const owners = new Int32Array(values.length);
  for (let row = 0; row < nodes.length; row++) owners.fill(nodes[row], offsets[row], offsets[row + 1]);
  return owners;
}

/** Some lists of a batch: list i is that of the batch's row `rows[i]`. */
export interface Piece {
  rows: ArrayLike<number>;
  lists: EdgeLists;
  /** 1 for each edge to keep. Without it, all are kept. */
  kept?: Uint8Array;
}

/** Puts pieces together as `count` lists. A row that is in several pieces gets their edges in turn. */
export function joinPieces(count: number, pieces: readonly Piece[]): EdgeLists {
  const offsets = new Int32Array(count + 1);
  for (const { rows, lists, kept } of pieces) {
    for (let at = 0; at < rows.length; at++) {
      let length = lists.offsets[at + 1] - lists.offsets[at];
      if (kept) for (let slot = lists.offsets[at]; slot < lists.offsets[at + 1]; slot++) length -= 1 - kept[slot];
      offsets[rows[at] + 1] += length;
    }
  }
  for (let row = 0; row < count; row++) offsets[row + 1] += offsets[row];
  const column = (name: "weights" | "times"): Float64Array | undefined =>
    pieces.length > 0 && pieces.every(({ lists }) => lists[name]) ? new Float64Array(offsets[count]) : undefined;
  const [values, weights, times] = [new Int32Array(offsets[count]), column("weights"), column("times")];
  const attributes = pieces.some(({ lists }) => lists.attributes) ? new Array(offsets[count]) : undefined;
  const next = offsets.slice();
  for (const { rows, lists, kept } of pieces) {
    for (let at = 0; at < rows.length; at++) {
      let place = next[rows[at]];
      for (let slot = lists.offsets[at]; slot < lists.offsets[at + 1]; slot++) {
        if (kept && kept[slot] === 0) continue;
        if (weights && lists.weights) weights[place] = lists.weights[slot];
        if (times && lists.times) times[place] = lists.times[slot];
        if (attributes) attributes[place] = lists.attributes?.[slot];
        values[place++] = lists.values[slot];
      }
      next[rows[at]] = place;
    }
  }
  return { offsets, values, weights, times, ...(attributes && { attributes }) };
}
