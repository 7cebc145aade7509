/** `--workers N`: this command, run N times on this machine. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import type { Context } from "./context.js";

/** The command as it was typed, less `--workers`. */
function ownCommand(): string[] {
  const words = process.argv.slice(1);
  const kept = words.filter((word, at) => !/^--workers(=|$)/.test(word) && words[at - 1] !== "--workers");
  return [process.execPath, ...process.execArgv, ...kept];
}

function sharedThreads(context: Context, workers: number): NodeJS.ProcessEnv {
  const threads = context.options.threads ?? Math.max(1, Math.min(16, Math.floor(availableParallelism() / workers)));
  return { GRAPHKIN_THREADS: String(threads) };
}

async function run([program, ...words]: string[], env: NodeJS.ProcessEnv): Promise<number> {
  const child = spawn(program, words, { stdio: ["ignore", "inherit", "inherit"], env: { ...process.env, ...env } });
  for (const name of ["SIGTERM", "SIGINT"] as const) process.on(name, () => child.kill(name));
  const [code] = await once(child, "exit");
  return code === 0 || code === 2 ? code : 1;
}

/** Workers that share a parameter store, numbered as an Indexed Job's pods are. One may end without the others. */
export async function runCopies(context: Context, workers: number): Promise<void> {
  process.setMaxListeners(workers + 10);
  const codes = await Promise.all(
    Array.from({ length: workers }, (_, index) =>
      run(ownCommand(), { ...sharedThreads(context, workers), JOB_COMPLETION_INDEX: String(index) }),
    ),
  );
  process.exitCode = Math.max(...codes);
}
