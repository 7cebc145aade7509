import type { Figures } from "../figures.js";
import type { Size } from "./graph.js";
import type { Cost } from "./measure.js";

/** Two workers with a core each, beside one process with one core. `run` gets its further options, and what to launch it with. */
export async function benchTwoWorkers(
  figures: Figures,
  job: string,
  size: Size,
  run: (options: string[], launcher: string[]) => Promise<Cost>,
): Promise<void> {
  const one = await run(["--threads", "1"], ["taskset", "-c", "0"]);
  const two = await run(["--threads", "1", "--workers", "2"], ["taskset", "-c", "0,1"]);
  const name = `${job}, ${size.name}, two workers over one`;
  figures.add(`${name}: speed`, one.seconds / two.seconds, ">=", 1.6);
  figures.add(`${name}: private memory of each`, two.largestGiB / one.largestGiB, "<=", 0.65);
  figures.add(`${job}, ${size.name}, one worker: seconds`, one.seconds);
  figures.add(`${job}, ${size.name}, one worker: private GiB`, one.largestGiB);
  figures.add(`${name}: CPU time of both`, two.cpuSeconds / one.cpuSeconds);
}
