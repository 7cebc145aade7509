/** Rounds a buffer's length up by at most a quarter, so that it can be reused: no two sampled batches are the same size. */
export function sizeClass(length: number): number {
  const step = 2 ** Math.max(0, 29 - Math.clz32(length));
  return Math.ceil(length / step) * step;
}
