/** What Linux says of a running process. */
import { readdirSync, readFileSync } from "node:fs";

interface Process {
  pid?: number;
}

/** What a process holds besides mapped files. For one that has died, NaN, which meets no bound. */
export const privateMiB = ({ pid }: Process): number =>
  Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;

/** That in GiB, for a process and each of its descendants. Nothing, for one that has ended. */
export function privateMemory({ pid }: Process): number[] {
  try {
    const children = readdirSync(`/proc/${pid}/task`).flatMap(
      (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
    );
    return [privateMiB({ pid }) / 1024 || 0, ...children.flatMap((child) => privateMemory({ pid: Number(child) }))];
  } catch {
    return [];
  }
}

/** User and system time: of all its threads, or of its children that have ended, with theirs. Linux counts hundredths of a second. */
export function cpuSeconds({ pid }: Process, whose: "own" | "children" = "own"): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").replace(/.*\) /s, "").split(" ");
  const at = whose === "own" ? 11 : 13;
  return (Number(fields[at]) + Number(fields[at + 1])) / 100;
}
