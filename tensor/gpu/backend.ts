import { WebGPUBackend, type WebGPUProgram } from "@tensorflow/tfjs-backend-webgpu";
import * as tf from "@tensorflow/tfjs-core";
import { messageOf } from "../../core/errors.js";
import { BufferPool } from "./buffer-pool.js";
import { DeviceErrors, tooLarge } from "./errors.js";
import { Launches, type Uniform } from "./launches.js";

const WORKGROUP = 64;
/** Each submit has a cost of its own, and no buffer is used again before the next. */
const SUBMIT = { launches: 96, bytes: 512 << 20 };
const MAX_INDEX_BYTES = 256 << 20;

const CONSTANTS = [Number.NaN, Number.POSITIVE_INFINITY].map((value) => ({ type: "float32", data: [value] }));

export interface Shader {
  /** Names the code, for the cache of compiled pipelines. */
  key: string;
  /** The body of a WGSL function of `index`, which runs once for each thread. It writes to `result`. */
  code: string;
  /** Functions that the code calls. */
  functions?: string;
  inputs: Record<string, tf.TensorInfo | Int32Array | undefined>;
  integers?: Record<string, number>;
  floats?: Record<string, number>;
  /** One for each element of the output, unless given. */
  threads?: number;
}

/** From a start up to an end. */
export type Span = [start: number, end: number];

/** Some rows of a table, from `first` on. */
export interface TableShard {
  tensor: tf.TensorInfo;
  first: number;
}

/** What the stock backend keeps to itself, in the release that package.json pins. */
interface Internals {
  commandEncoder: GPUCommandEncoder | null;
  computePassEncoder: GPUComputePassEncoder | null;
  /** The tensors that commands name and that have yet to be submitted. Their buffers are not freed before that. */
  commandQueueOwnedIds: WeakSet<object>;
}

/** TensorFlow.js's WebGPU backend, fitted to batches whose shapes change at every step. */
export class GpuBackend extends WebGPUBackend {
  readonly pool: BufferPool;
  private readonly errors: DeviceErrors;
  private readonly launches: Launches;
  private readonly internals = this as unknown as Internals;
  /** The tables that no one buffer can hold. */
  private readonly shards = new Map<object, TableShard[]>();
  private readonly indexes = new Map<Int32Array, tf.TensorInfo>();
  private indexBytes = 0;
  private unsentBytes = 0;
  private isInStep = false;

  constructor(
    device: GPUDevice,
    info: GPUAdapterInfo,
    public maxTensorBytes: number,
  ) {
    super(device, info);
    this.errors = new DeviceErrors(device);
    this.launches = new Launches(device);
    this.pool = new BufferPool((size, usage) => device.createBuffer({ size, usage }));
    this.bufferManager.acquireBuffer = (size, usage) => {
      if (size > this.maxTensorBytes) throw tooLarge(size, this.maxTensorBytes);
      return this.pool.acquire(size, usage, this.maxTensorBytes);
    };
    this.bufferManager.releaseBuffer = (buffer) => this.pool.release(buffer) || buffer.destroy();
    Object.assign(this, { recordAndSubmit: this.launch });
  }

  override submitQueue(): void {
    this.launches.send();
    this.unsentBytes = 0;
    super.submitQueue();
  }

  override async read(dataId: object): Promise<tf.backend_util.BackendValues> {
    const size = tf.util.sizeFromShape(this.tensorMap.get(dataId).shape);
    const shards = this.shards.get(dataId);
    if (shards) return this.readShards(shards, size);
    const values = await super.read(dataId).catch(async (error: unknown) => {
      await this.errors.check();
      throw this.errors.fail(`could not be read: ${messageOf(error)}`);
    });
    await this.errors.check();
    return Array.isArray(values) || values.length <= size ? values : values.subarray(0, size);
  }

  /** Through the queue. The stock backend makes and destroys a buffer for each upload, which takes a card's driver longer than a kernel. */
  override uploadToGPU(dataId: object): void {
    const stored = this.tensorMap.get(dataId);
    const { values, resource, dtype } = stored;
    if (resource) return;
    Object.assign(stored, { values: null });
    super.uploadToGPU(dataId);
    if (!values) return;
    const Words = dtype === "float32" ? Float32Array : Int32Array;
    const words = values instanceof Words ? values : new Words(values as ArrayLike<number>);
    this.queue.writeBuffer(
      stored.resource as GPUBuffer,
      0,
      words as Float32Array<ArrayBuffer> | Int32Array<ArrayBuffer>,
    );
  }

  override disposeData(dataId: object, force = false): boolean {
    const isGone = super.disposeData(dataId, force);
    for (const { tensor } of isGone ? (this.shards.get(dataId) ?? []) : []) super.disposeData(tensor.dataId);
    if (isGone) this.shards.delete(dataId);
    return isGone;
  }

  /** Whether one buffer can hold each of these many numbers. */
  fits(...sizes: number[]): boolean {
    return 4 * Math.max(...sizes) <= this.maxTensorBytes;
  }

  /** A matrix of any size, from a function that computes some of its rows. */
  fromRows(rows: number, width: number, compute: (rows: Span) => tf.Tensor2D): tf.TensorInfo {
    if (this.fits(rows * width)) return tf.tidy(() => compute([0, rows]));
    const each = this.shardRows(width);
    const shards: TableShard[] = [];
    for (let first = 0; first < rows; first += each) {
      const result = tf.tidy(() => compute([first, Math.min(rows, first + each)]));
      const { dataId, shape, dtype } = result;
      this.incRef(dataId);
      result.dispose();
      shards.push({ tensor: { dataId, shape, dtype }, first });
    }
    const whole = this.makeTensorInfo([rows, width], "float32");
    this.shards.set(whole.dataId, shards);
    return whole;
  }

  /** A table in as few buffers as hold it. */
  shardsOf(table: tf.TensorInfo): TableShard[] {
    const [rows, width] = table.shape;
    const known = this.shards.get(table.dataId);
    // A reshaped tensor shares its data with the one that was split.
    if (known && known[0].tensor.shape[1] !== width) throw tooLarge(4 * rows * width, this.maxTensorBytes);
    if (known || this.fits(rows * width)) return known ?? [{ tensor: table, first: 0 }];
    const stored = this.tensorMap.get(table.dataId);
    const each = this.shardRows(width);
    const shards: TableShard[] = [];
    for (let first = 0; first < rows; first += each) {
      const values = (stored.values as Float32Array).subarray(first * width, (first + each) * width);
      shards.push({ tensor: this.makeTensorInfo([values.length / width, width], "float32", values), first });
    }
    Object.assign(stored, { values: null });
    this.shards.set(table.dataId, shards);
    return shards;
  }

  /** Runs a shader into a new tensor of the given shape, or in place on the given tensor. */
  run(
    { key, code, functions = "", inputs, integers = {}, floats = {}, threads }: Shader,
    output: number[] | tf.TensorInfo,
  ): tf.TensorInfo {
    const shape = Array.isArray(output) ? output : output.shape;
    const count = threads ?? tf.util.sizeFromShape(shape);
    const given = Object.entries(inputs).flatMap(([name, input]) => (input ? [{ name, input }] : []));
    const tensors = given.map(({ input }) => (input instanceof Int32Array ? this.uploaded(input) : input));
    const wholes = { ...integers, threads: count };
    const uniforms = [
      ...Object.entries(wholes).map(([name, value]) => ({ name, type: "int32", data: [value | 0] })),
      ...Object.entries(floats).map(([name, value]) => ({ name, type: "float32", data: [value] })),
    ];
    const program = {
      shaderKey: `graphkin_${key}_${given.map(({ name }) => name)}`,
      variableNames: given.map(({ name }) => name),
      uniforms: uniforms.map(({ name, type }) => `${name} : ${type === "int32" ? "i32" : "f32"},`).join(" "),
      outputShape: shape,
      workgroupSize: [WORKGROUP, 1, 1] as [number, number, number],
      dispatchLayout: { x: shape.map((_, axis) => axis) },
      dispatch: [Math.max(1, Math.ceil(count / WORKGROUP)), 1, 1] as [number, number, number],
      getUserCode: () => `${functions}\nfn main(index : i32) { if (index >= uniforms.threads) { return; }\n${code} }`,
    };
    const result = this.runWebGPUProgram(
      program,
      tensors,
      "float32",
      uniforms,
      Array.isArray(output) ? undefined : output,
    );
    if (!this.isInStep || this.indexBytes > MAX_INDEX_BYTES) this.forgetIndexes();
    // A read leaves a copy on the host, which a change in place has now outdated.
    if (!Array.isArray(output)) Object.assign(this.tensorMap.get(output.dataId), { values: null });
    return result;
  }

  /** In the place of the stock `recordAndSubmit`, with the uniforms that it gives every program. */
  private launch(program: WebGPUProgram, output: tf.TensorInfo, inputs: tf.TensorInfo[], own: Uniform[] = []): void {
    const { internals, launches } = this;
    const fields: Uniform[] = [...CONSTANTS];
    for (const { shape } of [...inputs, output])
      fields.push({ type: "int32", data: shape }, { type: "int32", data: tf.util.computeStrides(shape) });
    if (program.size)
      fields.push({
        type: "int32",
        data: [tf.util.sizeFromShape(program.outputShape) / (program.outputComponent ?? 1)],
      });
    const buffers = [output, ...inputs].map(({ dataId }) => {
      internals.commandQueueOwnedIds.add(dataId);
      return this.tensorMap.get(dataId).resource as GPUBuffer;
    });
    const pipeline = program.pipeline as GPUComputePipeline;
    internals.commandEncoder ??= this.device.createCommandEncoder();
    internals.computePassEncoder ??= internals.commandEncoder.beginComputePass();
    internals.computePassEncoder.setPipeline(pipeline);
    internals.computePassEncoder.setBindGroup(0, launches.bind(pipeline, buffers, [...fields, ...own]));
    internals.computePassEncoder.dispatchWorkgroups(...program.dispatch);
    this.unsentBytes += buffers[0].size;
    if (launches.unsent >= SUBMIT.launches || this.unsentBytes >= SUBMIT.bytes) this.flush();
    if (!this.isInStep) this.beginStep();
  }

  /** A step lasts until the outermost `tidy` ends, which disposes of whatever it tracks. */
  private beginStep(): void {
    const [scope] = tf.engine().state.scopeStack;
    const dispose = (): void => {
      this.isInStep = false;
      this.flush();
      this.launches.rewind();
      this.forgetIndexes();
    };
    scope?.track.push({ dispose } as tf.Tensor);
    this.isInStep = scope !== undefined;
  }

  /** Indexes go to the device once for all the kernels of a step, forwards and backwards, unless they pass a bound. */
  private uploaded(values: Int32Array): tf.TensorInfo {
    const known = this.indexes.get(values);
    if (known) return known;
    const tensor = this.makeTensorInfo([values.length], "int32", values);
    this.indexes.set(values, tensor);
    this.indexBytes += values.byteLength;
    return tensor;
  }

  private forgetIndexes(): void {
    for (const { dataId } of this.indexes.values()) this.disposeData(dataId);
    this.indexes.clear();
    this.indexBytes = 0;
  }

  /** A power of two, so that the shards of a table of half the width start at the same rows. */
  private shardRows(width: number): number {
    if (!this.fits(width)) throw tooLarge(4 * width, this.maxTensorBytes);
    return 2 ** Math.floor(Math.log2(this.maxTensorBytes / (4 * width)));
  }

  private async readShards(shards: readonly TableShard[], size: number): Promise<Float32Array> {
    const parts = await Promise.all(shards.map(({ tensor }) => this.read(tensor.dataId)));
    const values = new Float32Array(size);
    for (const [at, { tensor, first }] of shards.entries())
      values.set(parts[at] as Float32Array, first * tensor.shape[1]);
    return values;
  }

  private flush(): void {
    if (!this.internals.commandEncoder) return;
    this.endComputePassEncoder();
    this.submitQueue();
  }
}
