/** Commands that several processes can share: under `mpirun`, or with `--workers N` on this machine. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism, cpus } from "node:os";
import { Option } from "commander";
import { badInput, GraphkinError, systemCode } from "../core/errors.js";
import { sharedBy } from "../core/memory.js";
import { silent } from "../core/progress.js";
import type { TeamOptions } from "../tasks/resuming.js";
import { buildMpi, INSTALL_MPI, launchedWorkers } from "../training/distributed/mpi.js";
import type { Context } from "./context.js";
import { checkpointsOption } from "./upkeep.js";
import { duration, wholeNumber } from "./values.js";

/** Tells a process that `--workers` started it, and holds its standard input open. */
const LAUNCHED = "GRAPHKIN_LAUNCHED";

/**
 * That of a thread. Node 24 sizes it for a process that has the machine to itself, at 100 MB more. A network's batches
 * would outlive so small a one, and their buffers bring on a full collection every second.
 */
const SMALL_YOUNG_GENERATION = "--max-semi-space-size=16";

export const workersOption = (): Option =>
  new Option("--workers <n>", "share the work among this many processes").argParser(wholeNumber(1, 256));

export const checkpointOptions = (): Option[] => [
  new Option("--resume", "go on from the last checkpoint, if there is one"),
  new Option("--or-restart", "with --resume: start afresh where the checkpoint is of another run, or damaged"),
  checkpointsOption(),
  new Option("--checkpoint-interval <time>", "how often to write one (default: 1m)")
    .argParser(duration)
    .env("GRAPHKIN_CHECKPOINT_INTERVAL"),
];

/** The command as it was typed, less `--workers`. */
function thisCommand(takesSteps = false): string[] {
  const words = process.argv.slice(1);
  const kept = words.filter((word, at) => !/^--workers(=|$)/.test(word) && words[at - 1] !== "--workers");
  return [process.execPath, ...(takesSteps ? [] : [SMALL_YOUNG_GENERATION]), ...process.execArgv, ...kept];
}

const threadsEach = (cores: number, workers: number): number => Math.max(1, Math.min(16, Math.floor(cores / workers)));

async function launch(context: Context, workers: number, [program, ...words]: string[]): Promise<number> {
  const threads = context.options.threads ?? threadsEach(availableParallelism(), workers);
  const child = spawn(program, words, {
    stdio: ["pipe", "inherit", "inherit"],
    env: { ...process.env, ...sharedBy(workers), GRAPHKIN_THREADS: String(threads), [LAUNCHED]: "1" },
  });
  // Ctrl-C reaches the whole process group, and a second signal would cut a worker's clean stop short.
  process.on("SIGINT", () => {}).on("SIGTERM", () => child.kill());
  const [code] = await once(child, "exit");
  return code ?? 128;
}

/** Workers do not outlive a launcher that was killed. */
export function endWithLauncher(): void {
  if (!process.env[LAUNCHED] || Number(process.env.OMPI_COMM_WORLD_RANK ?? 0) > 0) return;
  process.stdin
    .on("end", () => process.kill(process.pid, "SIGKILL"))
    .resume()
    .unref();
}

/** Workers that share a parameter store. One may end without the others. */
export async function runCopies(context: Context, workers: number): Promise<void> {
  process.setMaxListeners(workers + 10);
  const codes = await Promise.all(Array.from({ length: workers }, () => launch(context, workers, thisCommand())));
  process.exitCode = codes.includes(2) ? 2 : Number(codes.some((code) => code !== 0));
}

async function runUnderMpi(context: Context, workers: number, takesSteps: boolean): Promise<void> {
  if (launchedWorkers() > 1) throw badInput("mpirun has already started the workers.", "Drop --workers.");
  buildMpi();
  const flags =
    "--quiet --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader --mca mpi_yield_when_idle 1";
  const command = [
    "mpirun",
    ...flags.split(" "),
    "--host",
    `localhost:${workers}`,
    "-n",
    String(workers),
    ...thisCommand(takesSteps),
  ];
  const code = await launch(context, workers, command).catch((error: unknown) => {
    throw systemCode(error) === "ENOENT" ? new GraphkinError("unavailable", "There is no mpirun.", INSTALL_MPI) : error;
  });
  if (code > 2)
    throw new GraphkinError(
      "failed",
      `A worker ended abruptly, with the status ${code}, and so did the job.`,
      "Check that the machine has the memory for every worker. Training can go on with --resume.",
    );
  process.exitCode = code;
}

/** Runs `work` here, or in each worker. Only the leader reports: it alone shows progress, and gets the result or the error. */
export async function withWorkers<T>(
  context: Context,
  workers: number | undefined,
  work: (options: TeamOptions) => Promise<T>,
  { takesSteps = false } = {},
): Promise<T | undefined> {
  if (workers !== undefined && workers > 1) return void (await runUnderMpi(context, workers, takesSteps));
  if (launchedWorkers() === 1) return work(context.job);
  endWithLauncher();
  const team = (await import("../training/distributed/team.js")).Team.join();
  const neighbors = Number(process.env.OMPI_COMM_WORLD_LOCAL_SIZE ?? 1);
  const threads = context.options.threads ?? Math.min(availableParallelism(), threadsEach(cpus().length, neighbors));
  const progress = team.isLeader ? context.progress : silent;
  try {
    const result = await team.together(() => work({ ...context.job, threads, progress, team }));
    if (team.isLeader) return result;
  } catch (error) {
    // Were another worker to exit with a failure, mpirun could end the leader before it had said why.
    if (team.isLeader) throw error;
  } finally {
    team.leave();
  }
}
