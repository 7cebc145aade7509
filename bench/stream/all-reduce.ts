/** The all-reduce and checkpoint sections of `bench:stream`, on synthetic data. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Random } from "../../core/random.js";
import { buildMpi } from "../../training/distributed/mpi.js";
import { sigmoid } from "../../training/metrics.js";
import { Registry } from "../../training/registry/registry.js";
import { graphkin, run } from "../command.js";
import type { Figures } from "../figures.js";
import { COMMAND, ROOT, WORK } from "../places.js";
import { COMMUNITIES, powerLawGraph } from "../power-law.js";
import { until } from "../services/server.js";
import { largestDifference } from "./difference.js";

const DIRECTORY = join(WORK, "all-reduce");
const [NODES, ROWS, FIELDS, IDS] = [100_000, 60_000, 12, 1000];
const RANKER = { task: "rank", samples: "clicks.csv", label: "label", model: "wide_deep" };
/** Each ends before it could stop early, which rounding would make one worker and two do at different epochs. */
const JOBS = {
  gnn: { task: "lookalike", seeds: "seeds.csv", model: "sage", hidden: 128, batch: 3072, rounds: 12 },
  ranker: { ...RANKER, hidden: [512, 256], batch: 4096, rounds: 4 },
  small: { ...RANKER, batch: 512, rounds: 4 },
};
type JobName = keyof typeof JOBS;
const TITLES: Record<JobName, string> = {
  gnn: "GraphSAGE 128 wide, batch 3072",
  ranker: "Wide & Deep 512-256, batch 4096",
  small: "Wide & Deep 128-64, batch 512",
};

function clicks(): string {
  const random = new Random("clicks");
  const effects = Array.from({ length: FIELDS * IDS }, () => random.normal() / 2);
  const fields = Array.from({ length: FIELDS }, (_, field) => field);
  const rows = Array.from({ length: ROWS }, () => {
    const ids = fields.map(() => Math.floor(IDS * random.uniform() ** 3));
    const logit = ids.reduce((total, id, field) => total + effects[field * IDS + id], -1);
    return [...ids.map((id) => `v${id}`), Number(random.uniform() < sigmoid(logit))].join(",");
  });
  return `${[[...fields.map((field) => `f${field}`), "label"].join(","), ...rows].join("\n")}\n`;
}

let prepared: Promise<void> | undefined;

async function prepare(): Promise<void> {
  await rm(DIRECTORY, { recursive: true, force: true });
  await mkdir(DIRECTORY, { recursive: true });
  const description = await powerLawGraph({ nodes: NODES, edges: 5 * NODES, features: 32 });
  await graphkin("load", description, "--store", join(DIRECTORY, "store"));
  const seeds = Array.from({ length: 2000 }, (_, at) => at * COMMUNITIES);
  await writeFile(join(DIRECTORY, "seeds.csv"), `id\n${seeds.join("\n")}\n`);
  await writeFile(join(DIRECTORY, "clicks.csv"), clicks());
  for (const [name, job] of Object.entries(JOBS))
    await writeFile(join(DIRECTORY, `${name}.yaml`), JSON.stringify({ ...job, name }));
}

const difference = (a: string, b: string): Promise<number> =>
  Registry.use(join(DIRECTORY, "models"), async (registry) =>
    largestDifference((await registry.load(a)).state, (await registry.load(b)).state),
  );

/** Each worker is bound to one core, which its sampling thread then shares. */
async function timed(name: JobName, workers: number): Promise<{ reference: string; rounds: number; whole: number }> {
  const flags = ["--allow-run-as-root", "--bind-to", "core", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"];
  const program = [process.execPath, join(ROOT, "dist/bench/stream/timed-job.js"), DIRECTORY, `${name}.yaml`];
  const { output, seconds: whole } = await run("mpirun", [...flags, "-n", String(workers), ...program]);
  const { reference, seconds } = JSON.parse(output);
  return { reference, rounds: seconds, whole };
}

export async function benchAllReduce(figures: Figures): Promise<void> {
  prepared ??= prepare();
  await prepared;
  buildMpi();
  for (const name of Object.keys(JOBS) as JobName[]) {
    const [one, two] = [await timed(name, 1), await timed(name, 2)];
    const title = `all-reduce, ${TITLES[name]}, two workers against one`;
    figures.add(`${title}: largest difference in a weight`, await difference(one.reference, two.reference), "<=", 1e-4);
    figures.add(`${title}: speed of training`, one.rounds / two.rounds, ">=", 1.6);
    figures.add(`${title}: speed of the whole job`, one.whole / two.whole);
    figures.add(`${title}: seconds of training, for two`, two.rounds);
  }
}

export async function benchResume(figures: Figures): Promise<void> {
  prepared ??= prepare();
  await prepared;
  for (const name of ["gnn", "ranker"] as const) {
    const places = ["--store", join(DIRECTORY, "store"), "--models", join(DIRECTORY, "models")];
    const command = ["train", join(DIRECTORY, `${name}.yaml`), ...places];
    const unbroken = await graphkin<{ version: number }>(...command);
    const child = spawn(process.execPath, [COMMAND, ...command, "--checkpoint-interval", "1s"], {
      stdio: "ignore",
    });
    const ended = once(child, "exit");
    await until("a checkpoint", () => existsSync(join(DIRECTORY, "checkpoints", `${name}.checkpoint`)), 600);
    await setTimeout(500);
    child.kill("SIGKILL");
    const [, signal] = await ended;
    if (signal !== "SIGKILL") throw new Error(`The job ${name} ended before it was killed.`);
    const resumed = await graphkin<{ version: number }>(...command, "--resume");
    const gap = await difference(`${name}@${unbroken.result.version}`, `${name}@${resumed.result.version}`);
    figures.add(`SIGKILL and --resume, ${TITLES[name]}: largest difference in a weight`, gap, "<=", 0);
  }
}
