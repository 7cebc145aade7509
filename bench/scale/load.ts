import { existsSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { TemporaryFolder } from "../../core/temporary-folder.js";
import { run } from "../command.js";
import type { Figures } from "../figures.js";
import { startRedis, urlOf } from "../services/redis.js";
import { folderOf, generate, SIZES, type Size } from "./graph.js";
import { type Cost, measured } from "./measure.js";

/** The budget, in GiB. It is also the floor for private memory. */
export const budgetOf = (size: Size): number => (size === SIZES.wide ? 8 : 4);
export const withinBudget = (size: Size): string[] => ["--memory", `${budgetOf(size)}GB`];

/** The size's store, with what it cost to load. It is kept for later runs. */
export async function loaded(size: Size, afresh = false): Promise<Cost & { store: string }> {
  const store = join(folderOf(size), "store");
  const record = join(folderOf(size), "load.json");
  if (afresh || !existsSync(record)) {
    const description = await generate(size);
    for (const path of [record, store]) await rm(path, { recursive: true, force: true });
    const cost = await measured(["load", description, "--store", store, ...withinBudget(size)]);
    await writeFile(record, JSON.stringify(cost));
  }
  return { ...JSON.parse(await readFile(record, "utf8")), store };
}

/** Into a Redis of its own, which runs on the workers' cores too. `launcher` is `taskset -c CORES`. */
export async function loadIntoRedis(size: Size, options: string[], launcher: string[]): Promise<Cost> {
  const description = await generate(size);
  return TemporaryFolder.use(async (directory) => {
    const redis = await startRedis(directory);
    await run("taskset", ["--all-tasks", "--pid", ...launcher.slice(1), String(redis.pid)]);
    return measured(["load", description, "--store", urlOf(redis), ...options], launcher).finally(() => redis.stop());
  });
}

export function addCost(figures: Figures, job: string, size: Size, cost: Cost): void {
  figures.add(`${job}, ${size.name}: private GiB`, cost.privateGiB, "<=", budgetOf(size));
  figures.add(`${job}, ${size.name}: CPU seconds`, cost.cpuSeconds);
  figures.add(`${job}, ${size.name}: seconds`, cost.seconds);
}

/** Runs a job at each size, and sets the full size's time beside that of a tenth. */
export async function atEachSize<Result extends Cost>(
  figures: Figures,
  job: string,
  sizes: readonly Size[],
  run: (size: Size) => Promise<Result>,
): Promise<Map<Size, Result>> {
  const results = new Map<Size, Result>();
  for (const size of sizes) {
    const result = await run(size);
    results.set(size, result);
    addCost(figures, job, size, result);
  }
  const [tenth, full] = [results.get(SIZES.tenth), results.get(SIZES.full)];
  if (tenth && full) {
    figures.add(`${job}: time for ten times the graph, as a ratio`, full.seconds / tenth.seconds, "<=", 13);
    figures.add(`${job}: the same, in CPU time`, full.cpuSeconds / tenth.cpuSeconds, "<=", 13);
  }
  return results;
}
