import { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";
import * as tf from "@tensorflow/tfjs-core";
import { sizeClass } from "../size-class.js";

const WORKGROUP = 64;
/** Larger buffers are made too seldom to be worth holding on to. */
const LARGEST_POOLED = 64 << 20;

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

/** TensorFlow.js's WebGPU backend, fitted to batches whose shapes change at every step. */
export class GpuBackend extends WebGPUBackend {
  constructor(device: GPUDevice, info: GPUAdapterInfo) {
    super(device, info);
    // The stock pool keeps every buffer for ever, under its exact size.
    const pool = this.bufferManager;
    const [acquire, release] = [pool.acquireBuffer.bind(pool), pool.releaseBuffer.bind(pool)];
    pool.acquireBuffer = (size, ...rest) =>
      acquire(size > LARGEST_POOLED ? size : 4 * sizeClass(Math.max(1, size / 4)), ...rest);
    pool.releaseBuffer = (buffer, reuse = true) => {
      // Commands that name the buffer must reach the queue before it is destroyed.
      if (reuse && buffer.size > LARGEST_POOLED && Reflect.get(this, "commandEncoder")) this.flush();
      release(buffer, reuse && buffer.size <= LARGEST_POOLED);
    };
  }

  override async read(dataId: object): Promise<tf.backend_util.BackendValues> {
    const values = await super.read(dataId);
    const size = tf.util.sizeFromShape(this.tensorMap.get(dataId).shape);
    return Array.isArray(values) || values.length <= size ? values : values.subarray(0, size);
  }

  /** Runs a shader into a new tensor of the given shape, or in place on the given tensor. */
  run(
    { key, code, functions = "", inputs, integers = {}, floats = {}, threads }: Shader,
    output: number[] | tf.TensorInfo,
  ): tf.TensorInfo {
    const shape = Array.isArray(output) ? output : output.shape;
    const count = threads ?? tf.util.sizeFromShape(shape);
    const given = Object.entries(inputs).flatMap(([name, input]) => (input ? [{ name, input }] : []));
    const tensors = given.map(({ input }) =>
      input instanceof Int32Array ? this.makeTensorInfo([input.length], "int32", input) : input,
    );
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
    for (const [at, { input }] of given.entries())
      if (input instanceof Int32Array) this.disposeData(tensors[at].dataId);
    // A read leaves a copy on the host, which a change in place has now outdated.
    if (!Array.isArray(output)) Object.assign(this.tensorMap.get(output.dataId), { values: null });
    return result;
  }

  private flush(): void {
    this.endComputePassEncoder();
    this.submitQueue();
  }
}
