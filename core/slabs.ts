/**
 * Zeroed arrays for the span of one request. A typed array with its own memory costs ten times what a view does, to make
 * and to collect, and a request makes a hundred. Nothing is reused, so a view is safe to keep; but it keeps its whole slab.
 */
const SLAB_BYTES = 1 << 18;
const LARGEST_VIEW = SLAB_BYTES / 16;

let slab = new ArrayBuffer(0);
let used = SLAB_BYTES;

/** Where `length` words start in `slab`, which it may replace. */
function reserve(length: number): number {
  if (used + 4 * length > SLAB_BYTES) {
    slab = new ArrayBuffer(SLAB_BYTES);
    used = 0;
  }
  used += 4 * length;
  return used - 4 * length;
}

export function floats(length: number): Float32Array {
  if (length > LARGEST_VIEW || length === 0) return new Float32Array(length);
  const start = reserve(length);
  return new Float32Array(slab, start, length);
}

export function integers(length: number): Int32Array {
  if (length > LARGEST_VIEW || length === 0) return new Int32Array(length);
  const start = reserve(length);
  return new Int32Array(slab, start, length);
}
