import * as tf from "@tensorflow/tfjs-core";
import { registerKernels } from "../kernel-contract.js";
import type { Addon } from "./addon.js";
import { CpuBackend } from "./backend.js";
import { graphKernels } from "./graph-kernels.js";
import { queueingAddon, settle } from "./queue.js";
import { type Replacement, stockReplacements } from "./stock-kernels.js";

/** How often each kernel has run as TensorFlow.js's own JavaScript. Tests and the benchmark's profile read it. */
export const stockKernelCalls = new Map<string, number>();

export const NATIVE_BACKEND = "graphkin-native";

const VALUELESS = new Set(["Identity", "Reshape", "Fill"]);

/** Whether a stock kernel touches no tensor's values. Gradients cast floats to floats, which only renames them. */
const isValueless = (name: string, { inputs, attrs }: Parameters<tf.KernelFunc>[0]): boolean =>
  VALUELESS.has(name) || (name === "Cast" && inputs.x?.dtype === attrs?.dtype);

/** Registers a CPU backend, with the addon's kernels if it is given, and returns its name. */
export function registerCpu(addon: Addon | undefined): string {
  const backendName = addon ? NATIVE_BACKEND : "graphkin-portable";
  if (tf.findBackendFactory(backendName)) return backendName;
  // A negative priority keeps it from becoming the default of a program that uses TensorFlow.js for other things.
  tf.registerBackend(backendName, () => new CpuBackend(), -1);
  const queueing = addon && queueingAddon(addon);
  const replacements = queueing ? stockReplacements(queueing) : {};
  for (const stock of tf.getKernelsForBackend("cpu")) {
    const replacement = replacements[stock.kernelName] as Replacement | undefined;
    const kernelFunc: tf.KernelFunc = (call) => {
      const inputs = call.inputs as Record<string, tf.TensorInfo>;
      const applies = replacement && Object.values(inputs).every(({ dtype }) => dtype === "float32");
      const result = applies ? replacement(call.backend as CpuBackend, inputs, call.attrs as never) : undefined;
      if (!result) stockKernelCalls.set(stock.kernelName, (stockKernelCalls.get(stock.kernelName) ?? 0) + 1);
      if (!result && !isValueless(stock.kernelName, call)) settle();
      return result ?? stock.kernelFunc(call);
    };
    tf.registerKernel({ ...stock, backendName, kernelFunc });
  }
  if (queueing) registerKernels(backendName, graphKernels(queueing));
  return backendName;
}
