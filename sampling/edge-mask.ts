import { badInput } from "../core/errors.js";

/** Edges of one type that no draw may take, in either direction. */
export interface EdgeMask {
  edge: string;
  /** A hash set of (src + 1, dst) pairs, by open addressing. It lies in shared memory, so a thread gets it without a copy. */
  pairs: Int32Array;
  hasEvery: boolean;
}

/** As a `dst`, it stands for all of them. */
export const EVERY = -2;

/** Where a pair is, or else the empty slot where it would be. */
function slotOf(pairs: Int32Array, src: number, dst: number): number {
  const last = pairs.length - 1;
  const hash = Math.imul(Math.imul(src, 0x85ebca6b) ^ dst, 0x9e3779b1);
  let slot = (hash >>> Math.clz32(last)) & ~1;
  while (pairs[slot] !== 0 && (pairs[slot] !== src + 1 || pairs[slot + 1] !== dst)) slot = (slot + 2) & last;
  return slot;
}

/** Hides every edge of a type from `src[i]` to `dst[i]`. Each is an index within its own node type. */
export function edgeMask(edge: string, src: ArrayLike<number>, dst: ArrayLike<number>): EdgeMask {
  if (src.length !== dst.length)
    throw badInput(`The mask of ${edge} has ${src.length} src and ${dst.length} dst.`, "Give one of each for an edge.");
  const slots = 2 ** Math.ceil(Math.log2(1.5 * src.length + 2));
  const pairs = new Int32Array(new SharedArrayBuffer(8 * slots));
  let hasEvery = false;
  for (let at = 0; at < src.length; at++) {
    const slot = slotOf(pairs, src[at], dst[at]);
    pairs[slot] = src[at] + 1;
    pairs[slot + 1] = dst[at];
    hasEvery ||= dst[at] === EVERY;
  }
  return { edge, pairs, hasEvery };
}

export function hides({ pairs, hasEvery }: EdgeMask, src: number, dst: number): boolean {
  return pairs[slotOf(pairs, src, dst)] !== 0 || (hasEvery && pairs[slotOf(pairs, src, EVERY)] !== 0);
}

/** The part of a mask that `keeps` chooses. */
export function maskWhere({ edge, pairs }: EdgeMask, keeps: (src: number, dst: number) => boolean): EdgeMask {
  const src: number[] = [];
  const dst: number[] = [];
  for (let slot = 0; slot < pairs.length; slot += 2) {
    if (pairs[slot] === 0 || !keeps(pairs[slot] - 1, pairs[slot + 1])) continue;
    src.push(pairs[slot] - 1);
    dst.push(pairs[slot + 1]);
  }
  return edgeMask(edge, src, dst);
}
