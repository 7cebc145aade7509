/** One pass over files: beside Vowpal Wabbit, within a budget, and through a kill. */
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { RankEvaluation } from "../../tasks/rank/format.js";
import type { TrainResult } from "../../tasks/train-options.js";
import { auc } from "../../training/metrics.js";
import { graphkin, run } from "../command.js";
import { type Figures, log, median } from "../figures.js";
import { CACHE } from "../places.js";
import { privateMemory } from "../proc.js";
import { until } from "../services/server.js";
import { type Click, clickLog, writeLog } from "./click-log.js";
import { StreamJob } from "./job.js";

const [ROWS, LOG] = [5_000_000, { fields: 40, largest: 1_000_000 }];
/** Graphkin's defaults, and a table with room for every key. */
const VW_FLAGS = "--quiet --ftrl --ftrl_alpha 0.1 --ftrl_beta 1 --l1 0.5 --loss_function logistic -b 24".split(" ");

interface Race {
  ours: number;
  theirs: number;
  evaluation?: RankEvaluation;
  vw(...more: string[]): ReturnType<typeof run>;
}

async function vowpalWabbit(): Promise<string> {
  const prefix = join(CACHE, "vowpal-wabbit");
  if (!existsSync(join(prefix, "bin/pip"))) await run("python3", ["-m", "venv", prefix]);
  await run(join(prefix, "bin/pip"), ["install", "--quiet", "--disable-pip-version-check", "vowpalwabbit~=9.11"]);
  return join(prefix, "bin/python");
}

/** Runs each command three times, in turn, and gives the medians of their seconds. */
async function race(directory: string, csv: string, text: string): Promise<Race> {
  const python = await vowpalWabbit();
  const vw: Race["vw"] = (...more) => run(python, ["-m", "vowpalwabbit", "-d", text, ...VW_FLAGS, ...more]);
  const [ours, theirs]: number[][] = [[], []];
  let evaluation: RankEvaluation | undefined;
  for (let round = 0; round < 3; round++) {
    const { args } = await StreamJob.write(directory, { samples: csv });
    const { result, seconds } = await graphkin<TrainResult>(...args);
    evaluation = result.metrics as RankEvaluation;
    ours.push(seconds);
    theirs.push((await vw("-f", join(directory, "model.vw"))).seconds);
  }
  return { ours: median(ours), theirs: median(theirs), evaluation, vw };
}

/** The shape of Criteo's log, with every id in quotes. */
export async function benchNumbers(figures: Figures, directory: string): Promise<void> {
  const [csv, text] = ["mixed.csv", "mixed.vw"].map((name) => join(directory, name));
  for (const path of [csv, text]) await writeLog(path, clickLog(ROWS / 2, { ...LOG, numbers: 13 }), '"');
  const { ours, theirs } = await race(directory, csv, text);
  figures.add("FTRL, 2.5M rows of 13 numbers and 27 quoted ids: seconds", ours);
  figures.add("FTRL with numbers and quotes: speed over Vowpal Wabbit's", theirs / ours, ">=", 0.5);
  await Promise.all([csv, text].map((path) => rm(path)));
}

export async function benchFtrl(figures: Figures, directory: string): Promise<void> {
  const [csv, text, predictions] = ["log.csv", "log.vw", "predictions"].map((name) => join(directory, name));
  log("Writing the click log");
  const labels: number[] = [];
  function* noting(clicks: Iterable<Click>): Generator<Click> {
    for (const click of clicks) if (labels.push(click.label)) yield click;
  }
  await writeLog(csv, noting(clickLog(ROWS, LOG)));
  await writeLog(text, clickLog(ROWS, LOG));
  const { ours, theirs, evaluation, vw } = await race(directory, csv, text);
  await vw("-p", predictions);
  const scores = (await readFile(predictions, "utf8")).trimEnd().split("\n").map(Number);
  const peer = auc(
    scores.filter((_, at) => labels[at] === 1),
    scores.filter((_, at) => labels[at] === 0),
  );
  figures.add("FTRL, 5M rows of 40 fields: seconds", ours);
  figures.add("FTRL: speed over Vowpal Wabbit's", theirs / ours, ">=", 1);
  figures.add("FTRL: Vowpal Wabbit's progressive AUC", peer);
  figures.add("FTRL: progressive AUC", evaluation?.stream?.progressiveAuc ?? 0, ">=", peer - 0.002);
  await Promise.all([csv, text].map((path) => rm(path)));
}

/** A spelling for missing values is enough to send a log through DuckDB. */
export async function benchModels(figures: Figures, directory: string): Promise<void> {
  const [rows, samples] = [1_000_000, join(directory, "short.csv")];
  await writeLog(samples, clickLog(rows, LOG));
  for (const [name, settings] of Object.entries({
    "lr, through the parser": { missing: ["n/a"] },
    fm: { model: "fm" },
    dnn: { model: "dnn" },
  })) {
    const { seconds } = await graphkin(...(await StreamJob.write(directory, { samples, ...settings })).args);
    figures.add(`${name}, 1M rows of 40 fields: rows a second`, rows / seconds);
  }
}

/** Every row has ten keys that no other has. */
export async function benchMemory(figures: Figures, directory: string): Promise<void> {
  const [budget, files, each] = [64, 8, 400_000];
  function* endless(file: number): Generator<Click> {
    let count = 10 * file * each;
    for (const { label, values } of clickLog(each, { fields: 5, largest: 1000, seed: file }))
      yield { label, values: [...values, ...Array.from({ length: 10 }, () => `n${(count++).toString(36)}`)] };
  }
  for (let file = 0; file < files; file++) await writeLog(join(directory, `endless-${file}.csv`), endless(file));
  const job = await StreamJob.write(directory, { samples: join(directory, "endless-*.csv"), memory: `${budget}MB` });
  const [child, sizes]: [ReturnType<StreamJob["start"]>, number[]] = [job.start(), []];
  while (await setTimeout(100, true).then(() => child.exitCode === null))
    sizes.push(1024 * privateMemory(child)[0] || Number.NaN);
  const quarter = (at: number): number =>
    median(sizes.slice((at * sizes.length) / 4, ((at + 1) * sizes.length) / 4).filter(Number.isFinite));
  const checkpoint = await readFile(join(job.directory, "checkpoints/ctr.stream.checkpoint"));
  figures.add(`32M new keys, budget ${budget} MiB: the process in the last quarter, MiB`, quarter(3));
  figures.add("new keys: memory in the last quarter over that in the second", quarter(3) / quarter(1), "<=", 1.1);
  figures.add(
    "new keys: the checkpoint, which has the whole table and 4 MiB of scores, MiB",
    checkpoint.length / 2 ** 20,
    "<=",
    budget + 5,
  );
}

export async function benchStreamResume(figures: Figures, directory: string): Promise<void> {
  const [samples, options] = [join(directory, "resumed.csv"), { fields: 10, largest: 100_000 }];
  await writeLog(samples, clickLog(400_000, options));
  const [broken, unbroken] = [
    await StreamJob.write(directory, { samples, model: "dnn" }),
    await StreamJob.write(directory, { samples, model: "dnn" }),
  ];
  const child = broken.start("--checkpoint-interval", "1s");
  await until("a checkpoint", () => existsSync(join(broken.directory, "checkpoints/ctr.stream.checkpoint")));
  await setTimeout(500);
  child.kill("SIGKILL");
  if ((await once(child, "exit"))[1] !== "SIGKILL") throw new Error("The job ended before it was killed.");
  for (const job of [broken, unbroken]) await graphkin(...job.args, "--resume");
  const [a, b] = await Promise.all(
    [broken, unbroken].map(({ models }) => readFile(join(models, "ctr/v1/weights.safetensors"))),
  );
  figures.add(
    "a stream's network after SIGKILL and --resume: bytes of its weights that differ",
    a.filter((byte, at) => byte !== b[at]).length + Math.abs(a.length - b.length),
    "<=",
    0,
  );
}
