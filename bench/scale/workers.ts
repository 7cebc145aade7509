import type { Figures } from "../figures.js";
import type { Size } from "./graph.js";
import { loadIntoRedis, withinBudget } from "./load.js";
import { lookalike } from "./lookalike.js";
import type { Cost } from "./measure.js";
import { recallLists, trainRecall } from "./recall.js";

/** It gets its further options, and what to launch it with. The workers divide the size's budget. */
type Job = (size: Size, options: string[], launcher: string[]) => Promise<Cost>;

export const SHARED_JOBS: Record<string, Job> = {
  load: (size, options, launcher) => loadIntoRedis(size, [...withinBudget(size), ...options], launcher),
  lookalike: (size, options, launcher) => lookalike(size, [...withinBudget(size), ...options], { launcher }),
  recall: trainRecall,
  lists: recallLists,
};

/** Two workers with a core each, beside one process with one core. */
export async function benchTwoWorkers(figures: Figures, job: string, size: Size, run: Job): Promise<void> {
  const one = await run(size, ["--threads", "1"], ["taskset", "-c", "0"]);
  const two = await run(size, ["--threads", "1", "--workers", "2"], ["taskset", "-c", "0,1"]);
  const name = `${job}, ${size.name}, two workers over one`;
  figures.add(`${name}: speed`, one.seconds / two.seconds, ">=", 1.6);
  figures.add(`${name}: private memory of each`, two.largestGiB / one.largestGiB, "<=", 0.65);
  figures.add(`${job}, ${size.name}, one worker: seconds`, one.seconds);
  figures.add(`${job}, ${size.name}, one worker: private GiB`, one.largestGiB);
  figures.add(`${name}: CPU time of both`, two.cpuSeconds / one.cpuSeconds);
}
