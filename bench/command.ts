import { spawn } from "node:child_process";
import { text } from "node:stream/consumers";
import { COMMAND } from "./places.js";

export interface Finished {
  output: string;
  seconds: number;
}

/** Runs a program to its end. What it writes to standard error passes through. */
export async function run(
  program: string,
  args: readonly string[],
  env: Record<string, string> = {},
): Promise<Finished> {
  const start = performance.now();
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "inherit"], env: { ...process.env, ...env } });
  const ended = new Promise((resolve, reject) => child.on("close", resolve).on("error", reject));
  const [output, code] = await Promise.all([text(child.stdout), ended]);
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} ended with ${code}.`);
  return { output, seconds: (performance.now() - start) / 1000 };
}

/** Makes an environment of conda-forge's packages. It needs micromamba. */
export const createEnvironment = (prefix: string, packages: readonly string[]): Promise<Finished> =>
  run("micromamba", ["create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", ...packages]);

const REPORT_PEAK = `data:text/javascript,import{isMainThread as m}from"node:worker_threads";if(m)process.on("exit",()=>console.log(process.resourceUsage().maxRSS))`;

/** Runs a command of the CLI in its own process, and measures it from outside. */
export async function graphkin<Result>(
  ...args: string[]
): Promise<{ result: Result; seconds: number; peakGiB: number }> {
  const { output, seconds } = await run(process.execPath, ["--import", REPORT_PEAK, COMMAND, "--json", ...args]);
  const [result, peak] = output.trim().split("\n");
  return { result: JSON.parse(result), seconds, peakGiB: Number(peak) / 2 ** 20 };
}
