import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import * as tf from "@tensorflow/tfjs-core";
import { serverOption } from "../core/controls.js";
import { GraphkinError, messageOf } from "../core/errors.js";
import { type Progress, silent } from "../core/progress.js";
import { loadAddon } from "./cpu/addon.js";
import { registerCpu } from "./cpu/register.js";
import { showWorkersCudaCard } from "./gpu/card.js";

export type DeviceName = "auto" | "cpu" | "gpu" | "cuda";

export interface DeviceOptions {
  device?: DeviceName;
  /** Threads for sampling and the CPU's kernels. Results do not depend on it. */
  threads?: number;
  progress?: Progress;
}

export interface Device {
  name: Exclude<DeviceName, "auto">;
  description: string;
  /** Whether a tensor made from an array uses that array, rather than a copy elsewhere. */
  sharesMemory: boolean;
  maxTensorBytes: number;
}

/** Batches are small enough that more threads than this only get in one another's way. */
const MAX_DEFAULT_THREADS = 16;

export const defaultThreads = (): number =>
  Number(process.env.GRAPHKIN_THREADS) || Math.min(availableParallelism(), MAX_DEFAULT_THREADS);

async function useCpu({ threads = defaultThreads(), progress = silent }: DeviceOptions): Promise<Device> {
  const addon = loadAddon();
  if (!addon)
    progress.notice(
      "The native kernels are not built, so the slow portable operators run. Install g++ or clang++, then run `npm rebuild`.",
    );
  await tf.setBackend(registerCpu(addon));
  const description = addon ? `${addon.instructionSets().at(-1)}, ${threads} threads` : "portable operators";
  return { name: "cpu", description, sharesMemory: true, maxTensorBytes: 2 ** 33 };
}

async function useGpu(): Promise<Device> {
  const gpu = await (await import("./gpu/register.js")).findGpu();
  if (typeof gpu === "string") {
    throw new GraphkinError(
      "unavailable",
      `There is no GPU: ${gpu}.`,
      `Install the card's Vulkan driver and the optional package webgpu, or set ${serverOption("device")} to cpu.`,
    );
  }
  await tf.setBackend(await gpu.register());
  return {
    name: "gpu",
    description: `${gpu.description}${gpu.isSoftware ? " (software)" : ""}`,
    sharesMemory: false,
    maxTensorBytes: gpu.maxTensorBytes,
  };
}

async function useCuda(): Promise<Device> {
  const peer = "@tensorflow/tfjs-node-gpu";
  const missing = (reason: string): Error =>
    new GraphkinError(
      "unavailable",
      `There is no CUDA device: ${reason}.`,
      `Install CUDA 11, cuDNN 8 and ${peer}@4.22.0, or set ${serverOption("device")} to gpu, which needs none of them.`,
    );
  // Its last release calls two functions that Node 23 removed.
  const util = createRequire(import.meta.url)("node:util");
  util.isNullOrUndefined ??= (value: unknown): boolean => value === null || value === undefined;
  util.isArray ??= Array.isArray;
  showWorkersCudaCard();
  await import(peer).catch((error: unknown) => {
    throw missing(`${peer} does not load (${messageOf(error).split("\n")[0]})`);
  });
  const backend = tf.findBackend("tensorflow");
  if (!backend || Reflect.get(backend, "isUsingGpuDevice") !== true) throw missing("TensorFlow sees no card");
  await tf.setBackend("tensorflow");
  return { name: "cuda", description: "libtensorflow", sharesMemory: false, maxTensorBytes: 2 ** 31 };
}

let inUse: DeviceOptions = {};

/** What `useDevice` was last given: for loading another model beside one that is in use, without moving either. */
export const deviceInUse = (): DeviceOptions => inUse;

/**
 * Makes a device the one that tensors are computed on, for the whole process. A device that is missing is an error.
 * `auto` is the CPU: a GPU gains little at the default sizes, and results would depend on which card there is.
 */
export function useDevice(options: DeviceOptions = {}): Promise<Device> {
  inUse = { device: options.device, threads: options.threads };
  // They sample on any device.
  loadAddon()?.setThreads(options.threads ?? defaultThreads());
  if (options.device === "gpu") return useGpu();
  return options.device === "cuda" ? useCuda() : useCpu(options);
}
