/**
 * Records a forward pass from the model's own code. The code runs as it always does, with real shapes, so its branches
 * and its work on indexes need no tracing. But TensorFlow.js's engine, which costs more than a small batch's arithmetic,
 * is bypassed: each kernel only adds its native calls to a plan. They are the calls that it makes outside a plan, so the
 * bits are the same.
 */
import * as tf from "@tensorflow/tfjs-core";
import { recordingAddon } from "../../core/tape.js";
import type { Addon } from "../cpu/addon.js";
import { CpuBackend } from "../cpu/backend.js";
import { graphKernels } from "../cpu/graph-kernels.js";
import { NATIVE_BACKEND } from "../cpu/register.js";
import { type Replacement, stockReplacements } from "../cpu/stock-kernels.js";
import { registeredName } from "../kernel-contract.js";
import { Matrix } from "../matrix.js";
import { Plan, PlannedTensor } from "./plan.js";

type Engine = ReturnType<typeof tf.engine>;
type Inputs = Record<string, tf.Tensor>;

/** The plan that is being recorded. */
let active: Plan | undefined;
let isInstalled = false;
let recording: unknown;

function kernelsForPlans(): Map<string, Replacement> {
  const addon = recordingAddon<Addon>((number, args) => active?.add(number, args));
  recording = addon;
  const view = (x: tf.TensorInfo, shape: number[]): PlannedTensor | undefined =>
    active && tf.util.sizeFromShape(shape) === tf.util.sizeFromShape(x.shape)
      ? new PlannedTensor(shape, x.dtype, active.floats(x), active)
      : undefined;
  const reshape: Replacement = (_, { x }, { shape }: tf.ReshapeAttrs) =>
    view(x, tf.util.inferFromImplicitShape(shape, tf.util.sizeFromShape(x.shape)));
  return new Map<string, Replacement>([
    ...Object.entries(stockReplacements(addon)),
    ...Object.entries(graphKernels(addon)).map(([name, kernel]) => [registeredName(name), kernel] as [string, never]),
    ["Reshape", reshape],
    ["Identity", (_, { x }) => view(x, x.shape)],
  ]);
}

function recordingInto<T>(plan: Plan | undefined, work: () => T): T {
  const outer = active;
  active = plan;
  try {
    return work();
  } finally {
    active = outer;
  }
}

/** Some kernels' inputs are a list, over which `for…in` would have V8 compile the caller again and again. */
const areFloats = (inputs: Inputs): boolean => Object.values(inputs).every(({ dtype }) => dtype === "float32");

/** A kernel that has no native version splits the plan: what came before runs now, and then the kernel does, as usual. */
function runOutside(plan: Plan, engine: Engine, name: string, inputs: Inputs, attrs?: tf.NamedAttrMap): unknown {
  plan.flush();
  const real = (tensor?: tf.Tensor): tf.Tensor | undefined =>
    tensor instanceof PlannedTensor ? engine.makeTensor(plan.floats(tensor), tensor.shape, tensor.dtype) : tensor;
  const planned = ({ dataId, shape, dtype }: tf.Tensor): PlannedTensor =>
    new PlannedTensor(shape, dtype, engine.readSync(dataId).slice(), plan);
  let result: unknown;
  recordingInto(undefined, () =>
    tf.tidy(() => {
      const given = Array.isArray(inputs)
        ? inputs.map(real)
        : Object.fromEntries(Object.entries(inputs).map(([key, tensor]) => [key, real(tensor)]));
      const outputs: tf.Tensor | tf.Tensor[] = engine.runKernel(name, given as Inputs, attrs);
      result = Array.isArray(outputs) ? outputs.map(planned) : planned(outputs);
    }),
  );
  return result;
}

/** Outside a recording, each method does what it did. */
function install(engine: Engine): void {
  const kernels = kernelsForPlans();
  const { runKernel, makeTensor, startScope, endScope, keep }: Engine = Object.getPrototypeOf(engine);
  Object.assign(engine, {
    runKernel(name: string, inputs: Inputs, attrs?: tf.NamedAttrMap): unknown {
      if (!active) return runKernel.call(engine, name, inputs, attrs);
      const kernel = kernels.get(name);
      const result = kernel && areFloats(inputs) ? kernel(active, inputs, attrs as never) : undefined;
      return result ?? runOutside(active, engine, name, inputs, attrs);
    },
    makeTensor: (...args: Parameters<Engine["makeTensor"]>): tf.Tensor =>
      active && args[2] !== "string"
        ? active.constant(args[0] as Float32Array, args[1], args[2] ?? "float32")
        : makeTensor.apply(engine, args),
    startScope: (name?: string): unknown => active ?? startScope.call(engine, name),
    endScope: (result?: tf.TensorContainer): unknown => active ?? endScope.call(engine, result),
    keep(tensor: tf.Tensor): tf.Tensor {
      if (tensor instanceof PlannedTensor && !tensor.kept) {
        // It outlives the plan's memory, so it gets its own.
        tensor.values = tensor.dataSync();
        tensor.dataId = keep.call(engine, makeTensor.call(engine, tensor.values, tensor.shape, tensor.dtype)).dataId;
      }
      return keep.call(engine, tensor);
    },
  });
}

/** Within a plan, a tensor that the plan fills by any of the addon's functions. Outside one, nothing. */
export function plannedTensor<Functions>(
  shape: [number, number],
  fill: (addon: Functions, out: Float32Array) => void,
): tf.Tensor2D | undefined {
  return active?.output(shape, (out) => fill(recording as Functions, out)) as tf.Tensor2D | undefined;
}

/** Native calls that read a pass's result. A plan runs them straight after its own; where there is none, this is not called. */
export type Sequel = (addon: never, result: Float32Array) => void;

/**
 * Runs a forward pass in one native call, and gives a copy of its result. The tensors that it reads must stay as they
 * are until then. On any device but the CPU with its addon, the pass runs a kernel at a time.
 */
export async function runPlan(compute: () => tf.Tensor2D, sequel?: Sequel): Promise<Matrix> {
  const backend = tf.backend();
  if (!(backend instanceof CpuBackend && tf.getBackend() === NATIVE_BACKEND)) return Matrix.of(compute);
  if (!isInstalled) install(tf.engine());
  isInstalled = true;
  const plan = new Plan(backend);
  try {
    const result = recordingInto(plan, compute);
    if (sequel) plan.append((addon: never) => sequel(addon, plan.floats(result)));
    const running = plan.finish();
    if (running) await running;
    return new Matrix(result.shape[0], result.shape[1], plan.floats(result).slice());
  } finally {
    plan.dispose();
  }
}
