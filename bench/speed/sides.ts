import { join } from "node:path";
import { run } from "../command.js";
import { log } from "../figures.js";
import { ROOT } from "../places.js";
import type { Measured } from "./workload.js";

export interface Trial {
  directory: string;
  model: "sage" | "gat";
  device: "cpu" | "gpu" | "cuda";
  threads: number;
  /** The first warms up, and is reported apart. */
  epochs: number;
  /** Also measures scoring and sampling. */
  extras?: boolean;
  /** Graphkin's: its cache in bytes, and whether it also measures memory over 1,000 steps. */
  cache?: number;
  growth?: boolean;
  /** PyG's: each layer gets a block that is cut by hand from pyg-lib's sample, in the place of a loader's batch. */
  blocks?: boolean;
}

const argumentsOf = (trial: Trial): string[] =>
  Object.entries(trial).flatMap(([name, value]) =>
    typeof value !== "boolean" ? [`--${name}`, String(value)] : value ? [`--${name}`] : [],
  );

export async function measureGraphkin(trial: Trial): Promise<Measured> {
  log(`Graphkin, ${trial.model}`);
  return JSON.parse(
    (await run(process.execPath, [join(ROOT, "dist/bench/speed/graphkin-side.js"), ...argumentsOf(trial)])).output,
  );
}

/** These pin an old kernel in some environments, and would slow a peer down. */
export function dropBlasPins(): void {
  for (const name of ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]) delete process.env[name];
}

export async function measurePyg(python: string, trial: Trial): Promise<Measured> {
  dropBlasPins();
  const ask = async <T>(...more: string[]): Promise<T> =>
    JSON.parse(
      (
        await run(python, [join(ROOT, "bench/speed/pyg_side.py"), ...argumentsOf(trial), ...more], {
          OMP_NUM_THREADS: String(trial.threads),
        })
      ).output,
    );
  const settings = await ask<string>();
  log(`PyG, ${trial.model}, with its fastest settings: ${settings}`);
  return ask("--settings", settings);
}
