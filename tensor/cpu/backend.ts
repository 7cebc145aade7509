import { MathBackendCPU } from "@tensorflow/tfjs-backend-cpu";
import type * as tf from "@tensorflow/tfjs-core";
import { largeArray } from "../../core/large-arrays.js";
import { memoryFor } from "../../core/memory.js";
import { sizeClass } from "../size-class.js";
import { keepOrder, settle } from "./queue.js";

/** Smaller buffers are cheap to make. */
const SMALLEST_POOLED = 1024;
/** Larger ones are made too seldom to be worth holding on to. */
const LARGEST_POOLED = 1 << 24;

/** What a native kernel needs of its backend. In a plan, the values are not there until the plan has run. */
export type KernelMemory = Pick<CpuBackend, "floats" | "output">;

/** TensorFlow.js's CPU backend, with buffers that are reused: a fresh one costs a page fault for every 4 KiB. */
export class CpuBackend extends MathBackendCPU {
  /** The idle buffers, the most recently used last. */
  private readonly idle: ArrayBufferLike[] = [];
  private idleBytes = 0;
  private readonly maxIdleBytes = memoryFor("tensors");
  /** For each pooled buffer, how many tensors use it. A stock slice shares the buffer of its input. */
  private readonly users = new WeakMap<ArrayBufferLike, number>();

  constructor() {
    super();
    // The stock backend greets its first user with advice on the console.
    Object.assign(this, { firstUse: false });
  }

  floats({ dataId }: tf.TensorInfo): Float32Array {
    keepOrder();
    return this.data.get(dataId).values as Float32Array;
  }

  /** A tensor whose values `fill` writes. The buffer comes as its last user left it. */
  output(shape: number[], fill: (values: Float32Array) => void): tf.TensorInfo {
    keepOrder();
    const values = this.take(shape.reduce((size, length) => size * length, 1));
    fill(values);
    return { dataId: this.write(values, shape, "float32"), shape, dtype: "float32" };
  }

  override readSync(dataId: object): tf.backend_util.BackendValues {
    settle();
    return super.readSync(dataId);
  }

  override write(values: tf.backend_util.BackendValues, shape: number[], dtype: tf.DataType): object {
    if (values instanceof Float32Array) this.count(values.buffer, 1);
    return super.write(values, shape, dtype);
  }

  override disposeData(dataId: object, force = false): boolean {
    const values = this.data.has(dataId) ? this.data.get(dataId).values : undefined;
    const isFreed = super.disposeData(dataId, force);
    if (isFreed && values instanceof Float32Array && this.count(values.buffer, -1) === 0) {
      this.idle.push(values.buffer);
      this.idleBytes += values.buffer.byteLength;
      while (this.idleBytes > this.maxIdleBytes) this.idleBytes -= this.idle.shift()?.byteLength ?? 0;
    }
    return isFreed;
  }

  private count(buffer: ArrayBufferLike, change: number): number | undefined {
    const users = this.users.get(buffer);
    if (users === undefined) return undefined;
    this.users.set(buffer, users + change);
    return users + change;
  }

  private take(length: number): Float32Array {
    if (length < SMALLEST_POOLED || length > LARGEST_POOLED) return largeArray(Float32Array, length);
    const bytes = 4 * sizeClass(length);
    const at = this.idle.findLastIndex(({ byteLength }) => byteLength >= bytes && byteLength <= 1.5 * bytes);
    const buffer = at < 0 ? new ArrayBuffer(bytes) : this.idle.splice(at, 1)[0];
    if (at >= 0) this.idleBytes -= buffer.byteLength;
    this.users.set(buffer, 0);
    return new Float32Array(buffer, 0, length);
  }
}
