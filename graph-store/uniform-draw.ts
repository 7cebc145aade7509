import { mix, shuffle, uniformAt } from "../core/random.js";
import { type Lists, listsFor, type Windows } from "./edge-lists.js";

/**
 * Up to `fanout` positions from each window, without replacement: the first steps of a Fisher-Yates shuffle.
 * A window that fits is taken whole and in order, unless `shuffled` asks for a random order there too.
 */
export function uniformPositions(
  nodes: Int32Array,
  windows: Windows,
  fanout: number,
  key: number,
  shuffled: boolean,
): Lists {
  const { offsets, values } = listsFor(windows, fanout);
  for (let row = 0; row < nodes.length; row++) {
    const start = windows.starts[row];
    const degree = windows.ends[row] - start;
    const first = offsets[row];
    const count = offsets[row + 1] - first;
    if (count === degree && !shuffled) {
      for (let at = 0; at < count; at++) values[first + at] = start + at;
      continue;
    }
    const nodeKey = mix(key, nodes[row]);
    for (let at = 0; at < count; at++) values[first + at] = at + uniformAt(nodeKey, at) * (degree - at);
    shuffle(values, first, count, degree);
    for (let at = 0; at < count; at++) values[first + at] += start;
  }
  return { offsets, values };
}
