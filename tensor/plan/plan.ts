import * as tf from "@tensorflow/tfjs-core";
import { type Argument, Tape } from "../../core/tape.js";
import type { CpuBackend, KernelMemory } from "../cpu/backend.js";

/** Floats. A plan takes its memory from the backend's pool, in blocks of at least this many. */
const BLOCK = 1 << 17;
/** A cache line. */
const ALIGNMENT = 16;
/** Values from the host are copied if there are no more than this, so the code that made them may use its array again. */
const MAX_COPIED = 1 << 16;
/** A thread takes about as long to wake and to answer as a plan that writes, or gathers, this many floats takes to run. */
const THREAD_WORK = 150_000;
/** An index usually names a row to gather, of about this width. Offsets and indexes are counted alike. */
const WORK_PER_INDEX = 32;

type Values = tf.backend_util.BackendValues;

/** A tensor in a plan. It has its shape at once, and its values once the calls before it have run. */
export class PlannedTensor extends tf.Tensor {
  constructor(
    shape: number[],
    dtype: tf.DataType,
    public values: Values,
    private readonly plan: Plan,
  ) {
    super(shape, dtype, plan, -1);
  }

  /** The test that it inherits would pass any tensor. */
  static override [Symbol.hasInstance](value?: object): boolean {
    return value?.constructor === PlannedTensor;
  }

  override async data<D extends tf.DataType = tf.NumericDataType>(): Promise<tf.DataTypeMap[D]> {
    return this.dataSync<D>();
  }

  override dataSync<D extends tf.DataType = tf.NumericDataType>(): tf.DataTypeMap[D] {
    if (!this.kept) this.plan.flush();
    return this.values.slice() as tf.DataTypeMap[D];
  }
}

/** The native calls of one forward pass, and the memory of all that they write. */
export class Plan implements KernelMemory {
  private readonly tape = new Tape();
  private readonly blocks: tf.TensorInfo[] = [];
  private block: Float32Array = new Float32Array(0);
  private used = 0;
  private work = 0;
  private hasEnded = false;

  constructor(private readonly backend: CpuBackend) {}

  floats(tensor: tf.TensorInfo): Float32Array {
    if (!(tensor instanceof PlannedTensor)) return this.backend.floats(tensor);
    if (tensor.dataId !== this && !tensor.kept) throw new Error("Tensor is disposed.");
    return tensor.values as Float32Array;
  }

  output(shape: number[], fill: (values: Float32Array) => void): PlannedTensor {
    const values = this.take(tf.util.sizeFromShape(shape));
    this.work += values.length;
    fill(values);
    return new PlannedTensor(shape, "float32", values, this);
  }

  /** A tensor whose values are known. */
  constant(values: Values, shape: number[], dtype: tf.DataType): PlannedTensor {
    if (values.length > MAX_COPIED) return new PlannedTensor(shape, dtype, values, this);
    if (!(values instanceof Float32Array)) return new PlannedTensor(shape, dtype, values.slice(), this);
    const copy = this.take(values.length);
    copy.set(values);
    return new PlannedTensor(shape, dtype, copy, this);
  }

  /** Indexes are copied, so none can change between its check and its use. */
  add(number: number, args: Argument[]): void {
    for (let at = 0; at < args.length; at++) {
      const indexes = args[at];
      if (!(indexes instanceof Int32Array)) continue;
      const start = this.reserve(indexes.length);
      const copy = new Int32Array(this.block.buffer, 4 * start, indexes.length);
      copy.set(indexes);
      args[at] = copy;
      this.work += WORK_PER_INDEX * indexes.length;
    }
    this.tape.add(number, args);
  }

  /** Adds calls that are worth a thread. Their arrays are not copied. */
  append<Functions>(work: (addon: Functions) => void): void {
    this.tape.record(work);
    this.work += THREAD_WORK;
  }

  /** Runs the calls so far, here. */
  flush(): void {
    if (this.hasEnded) throw new Error("Tensor is disposed.");
    this.work = 0;
    this.tape.run();
  }

  /** Runs the calls that are left: on a thread, where they are worth one. */
  finish(): Promise<void> | void {
    return this.work < THREAD_WORK ? this.flush() : this.tape.runOnThread();
  }

  dispose(): void {
    this.hasEnded = true;
    for (const { dataId } of this.blocks) this.backend.disposeData(dataId);
  }

  private take(length: number): Float32Array {
    const start = this.reserve(length);
    return new Float32Array(this.block.buffer, 4 * start, length);
  }

  /** The start of `length` unused floats in `block`. */
  private reserve(length: number): number {
    if (this.used + length >= this.block.length) {
      const keep = (values: Float32Array): void => {
        this.block = values;
      };
      this.blocks.push(this.backend.output([Math.max(BLOCK, length)], keep));
      this.tape.useBlock(this.block);
      this.used = 0;
    }
    const start = this.used;
    this.used += Math.ceil(length / ALIGNMENT) * ALIGNMENT;
    return start;
  }
}
