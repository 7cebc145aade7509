import { mix, uniformAt } from "../core/random.js";
import { type Lists, listsFor, type Windows } from "./edge-lists.js";

const SCRATCH_LENGTH = 1 << 16;

/** The identity permutation. A draw swaps within it and then puts it back, so its cost follows the fan-out. */
const scratch = Int32Array.from({ length: SCRATCH_LENGTH }, (_, at) => at);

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
    const moved = degree > SCRATCH_LENGTH ? new Map<number, number>() : undefined;
    for (let at = 0; at < count; at++) {
      const other = (at + uniformAt(nodeKey, at) * (degree - at)) | 0;
      if (moved) {
        values[first + at] = start + (moved.get(other) ?? other);
        moved.set(other, moved.get(at) ?? at);
      } else {
        values[first + at] = start + scratch[other];
        scratch[other] = scratch[at];
      }
    }
    if (moved) continue;
    // A slot at or beyond `count` was overwritten only after its own value was drawn.
    for (let at = 0; at < count; at++) {
      const drawn = values[first + at] - start;
      scratch[drawn] = drawn;
      scratch[at] = at;
    }
  }
  return { offsets, values };
}
