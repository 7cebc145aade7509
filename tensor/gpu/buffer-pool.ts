import { sizeClass } from "../size-class.js";

/** Larger buffers are made too seldom to be worth holding on to. */
const LARGEST_POOLED = 64 << 20;

interface Pooled {
  /** Its place among all that the pool has made. */
  age: number;
  /** The free buffers of its size and usage, the oldest last. */
  peers: GPUBuffer[];
}

/**
 * In the place of the stock pool, which keeps every buffer for ever, under its exact size. The oldest free buffer is taken
 * first, so a kernel gets the same ones at each step, and with them the same bind group.
 */
export class BufferPool {
  private readonly free = new Map<string, GPUBuffer[]>();
  private readonly pooled = new Map<GPUBuffer, Pooled>();

  constructor(private readonly create: (size: number, usage: number) => GPUBuffer) {}

  get count(): number {
    return this.pooled.size;
  }

  acquire(bytes: number, usage: number, limit: number): GPUBuffer {
    if (bytes > LARGEST_POOLED) return this.create(bytes, usage);
    const size = Math.min(4 * sizeClass(Math.max(1, bytes / 4)), limit);
    const key = `${size} ${usage}`;
    const peers = this.free.get(key) ?? [];
    const spare = peers.pop();
    if (spare) return spare;
    const buffer = this.create(size, usage);
    this.free.set(key, peers);
    this.pooled.set(buffer, { age: this.pooled.size, peers });
    return buffer;
  }

  /** Returns whether it has kept the buffer. */
  release(buffer: GPUBuffer): boolean {
    const own = this.pooled.get(buffer);
    if (!own) return false;
    const place = own.peers.findLastIndex((peer) => (this.pooled.get(peer) as Pooled).age > own.age);
    own.peers.splice(place + 1, 0, buffer);
    return true;
  }
}
