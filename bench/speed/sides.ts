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
  /** Also measures scoring, sampling and memory over 1,000 steps. */
  extras?: boolean;
}

const argumentsOf = ({ extras, ...trial }: Trial & { cache?: number }): string[] => [
  ...Object.entries(trial).flatMap(([name, value]) => [`--${name}`, String(value)]),
  ...(extras ? ["--extras"] : []),
];

export async function measureGraphkin(trial: Trial & { cache?: number }): Promise<Measured> {
  log(`Graphkin, ${trial.model}`);
  return JSON.parse(
    (await run(process.execPath, [join(ROOT, "dist/bench/speed/graphkin-side.js"), ...argumentsOf(trial)])).output,
  );
}

export async function measurePyg(python: string, trial: Trial): Promise<Measured> {
  // These pin an old kernel in some environments, and would slow PyG down.
  for (const name of ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]) delete process.env[name];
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
