/** Runs a command, and measures its processes from outside. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { ROOT } from "../places.js";

export interface Cost {
  seconds: number;
  /** Of all its processes. */
  cpuSeconds: number;
  /** The peak of private memory (RssAnon), of all its processes together and of the largest. */
  privateGiB: number;
  largestGiB: number;
}

const TICKS_A_SECOND = 100;
const SAMPLE_MS = 100;

/** In GiB, for a process and each of its descendants. */
export function privateMemory(pid: number): number[] {
  try {
    const own = Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) / 2 ** 20;
    const children = readdirSync(`/proc/${pid}/task`).flatMap(
      (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
    );
    return [own, ...children.map(Number).flatMap(privateMemory)];
  } catch {
    // It has just ended.
    return [];
  }
}

/** Of the children that have ended, with theirs. */
function childrenCpuSeconds(): number {
  const fields = readFileSync("/proc/self/stat", "utf8").split(") ")[1].split(" ");
  return (Number(fields[13]) + Number(fields[14])) / TICKS_A_SECOND;
}

export const COMMAND = join(ROOT, "dist/cli/main.js");

/** `launcher` goes before it, such as `taskset -c 0`. Run one at a time. */
export async function measured<Result>(
  args: readonly string[],
  launcher: readonly string[] = [],
): Promise<Cost & { result: Result }> {
  const started = performance.now();
  const cpuBefore = childrenCpuSeconds();
  const [program, ...words] = [...launcher, process.execPath, COMMAND, "--json", ...args];
  const child = spawn(program, words, { stdio: ["ignore", "pipe", "inherit"] });
  let privateGiB = 0;
  let largestGiB = 0;
  const sampling = setInterval(() => {
    const each = privateMemory(child.pid as number);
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
    cpuSeconds: childrenCpuSeconds() - cpuBefore,
    privateGiB,
    largestGiB,
  };
}
