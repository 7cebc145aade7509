import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";

const WORKER = fileURLToPath(new URL("worker.js", import.meta.url));
export const hasMpi = ["mpirun", "mpicxx"].every((program) => spawnSync(program, ["--version"]).status === 0);

/** How each call ended, in one process or several. */
export function workIn(directory, workers, calls) {
  const mpirun = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 -n".split(" ");
  const [program, ...words] = [
    ...(workers > 1 ? [...mpirun, workers] : []),
    process.execPath,
    WORKER,
    JSON.stringify(calls),
  ];
  const { stdout, stderr, status, signal } = spawnSync(program, words, {
    cwd: directory,
    encoding: "utf8",
    timeout: 600_000,
  });
  // mpirun reports a worker's signal as a shell does.
  const killed = workers > 1 ? 128 + 9 : "SIGKILL";
  expect(signal ?? status, stderr).toBe(calls.at(-1).killAt ? killed : 0);
  return stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}
