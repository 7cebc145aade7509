import * as tf from "@tensorflow/tfjs-core";
import { messageOf } from "../../core/errors.js";
import { GPU_BACKEND, registerKernels } from "../kernel-contract.js";
import { onWorkersCard } from "./card.js";
import { splitLargeOperations } from "./split.js";

export interface FoundGpu {
  description: string;
  isSoftware: boolean;
  maxTensorBytes: number;
  /** Registers the backend, and returns its name. */
  register(): Promise<string>;
}

/** Dawn frees its instance, and crashes, if the object that `create` returned is collected. */
let dawn: { gpu: GPU; globals: object } | undefined;

/** A device gets these as high as its adapter allows. */
const RAISED_LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxComputeWorkgroupStorageSize",
  "maxComputeWorkgroupSizeX",
  "maxComputeInvocationsPerWorkgroup",
] as const;

const tensorLimit = ({ limits }: GPUAdapter): number =>
  Math.min(limits.maxBufferSize, limits.maxStorageBufferBindingSize, 2 ** 31);

async function register(adapter: GPUAdapter, { gpu, globals }: { gpu: GPU; globals: object }): Promise<string> {
  if (tf.findBackendFactory(GPU_BACKEND)) return GPU_BACKEND;
  const requiredLimits = Object.fromEntries(RAISED_LIMITS.map((name) => [name, adapter.limits[name]]));
  const device = await adapter.requestDevice({ requiredLimits });
  const [{ GpuBackend }, { gpuKernels }] = await Promise.all([import("./backend.js"), import("./kernels.js")]);
  // The backend was written for browsers, and looks for these among the globals.
  Object.assign(globalThis, globals);
  Object.assign(globalThis, "navigator" in globalThis ? {} : { navigator: {} });
  Object.defineProperty(navigator, "gpu", { value: gpu, configurable: true });
  tf.env().set("WEBGPU_CPU_FORWARD", false);
  tf.registerBackend(GPU_BACKEND, () => new GpuBackend(device, adapter.info, tensorLimit(adapter)), -1);
  for (const stock of tf.getKernelsForBackend("webgpu")) tf.registerKernel({ ...stock, backendName: GPU_BACKEND });
  registerKernels(GPU_BACKEND, gpuKernels);
  splitLargeOperations();
  return GPU_BACKEND;
}

/** The machine's best WebGPU adapter, or the reason that there is none. */
export async function findGpu(): Promise<FoundGpu | string> {
  try {
    const { create, globals } = await import("webgpu");
    dawn ??= { gpu: create([]), globals };
  } catch (error) {
    return `the package webgpu does not load (${messageOf(error).split("\n")[0]})`;
  }
  const instance = dawn;
  const adapter = await onWorkersCard(() =>
    instance.gpu.requestAdapter({ powerPreference: "high-performance" }).catch(() => null),
  );
  if (!adapter) return "no driver offers an adapter";
  const { vendor, architecture, device, description } = adapter.info;
  const names = [vendor, architecture, device, description].filter(Boolean).join(", ");
  return {
    description: names,
    isSoftware:
      Reflect.get(adapter.info, "isFallbackAdapter") === true ||
      /swiftshader|llvmpipe|lavapipe|software|warp|basic render/i.test(names),
    maxTensorBytes: tensorLimit(adapter),
    register: () => register(adapter, instance),
  };
}
