/** A list of numbers for each of a batch of nodes: list i is `values[offsets[i]]` up to `values[offsets[i + 1]]`. */
export interface Lists {
  offsets: Int32Array;
  values: Int32Array;
}

/** Some edges of each of a batch of nodes. The values are the neighbours. */
export interface EdgeLists extends Lists {
  weights?: Float64Array;
  times?: Float64Array;
}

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
