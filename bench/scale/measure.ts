/** Runs a command, and measures its processes from outside. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { COMMAND } from "../places.js";
import { cpuSeconds, privateMemory } from "../proc.js";

export interface Cost {
  seconds: number;
  /** Of all its processes. */
  cpuSeconds: number;
  /** The peak of private memory (RssAnon), of all its processes together and of the largest. */
  privateGiB: number;
  largestGiB: number;
}

const SAMPLE_MS = 100;

/** `launcher` goes before it, such as `taskset -c 0`. Run one at a time. */
export async function measured<Result>(
  args: readonly string[],
  launcher: readonly string[] = [],
): Promise<Cost & { result: Result }> {
  const started = performance.now();
  const cpuBefore = cpuSeconds(process, "children");
  const [program, ...words] = [...launcher, process.execPath, COMMAND, "--json", ...args];
  const child = spawn(program, words, { stdio: ["ignore", "pipe", "inherit"] });
  let privateGiB = 0;
  let largestGiB = 0;
  const sampling = setInterval(() => {
    const each = privateMemory(child);
    privateGiB = Math.max(
      privateGiB,
      each.reduce((total, one) => total + one, 0),
    );
    largestGiB = Math.max(largestGiB, ...each);
  }, SAMPLE_MS);
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, "close")]).finally(() =>
    clearInterval(sampling),
  );
  if (code !== 0) throw new Error(`graphkin ${args.join(" ")} ended with ${code}.`);
  return {
    result: JSON.parse(output),
    seconds: (performance.now() - started) / 1000,
    cpuSeconds: cpuSeconds(process, "children") - cpuBefore,
    privateGiB,
    largestGiB,
  };
}
