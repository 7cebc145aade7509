/** Matrix products on one thread, by CPU time, beside the core's peak and two libraries. */
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { loadAddon } from "../../tensor/cpu/addon.js";
import { createEnvironment, run } from "../command.js";
import type { Figures } from "../figures.js";
import { CACHE, ROOT, WORK } from "../places.js";
import { dropBlasPins } from "./sides.js";

type Shape = [m: number, n: number, k: number, transposeA: boolean, transposeB: boolean];

/** Those of a step of GraphSAGE on the synthetic graph. */
const SHAPES: Record<string, Shape> = {
  "the first layer": [7500, 128, 128, false, false],
  "its weights' gradient": [128, 128, 7500, true, false],
  "the second layer": [512, 128, 128, false, false],
  "its inputs' gradient": [512, 128, 128, false, true],
};
const TRIES = 40;

async function peakRate(): Promise<number> {
  const program = join(WORK, "peak");
  await mkdir(WORK, { recursive: true });
  const flags = ["-O2", "-march=native", "-ffp-contract=fast"];
  await run(process.env.CXX ?? "c++", [...flags, join(ROOT, "bench/speed/peak.cc"), "-o", program]);
  return Number((await run(program, [])).output);
}

async function openBlas(): Promise<string> {
  const prefix = join(CACHE, "openblas");
  const library = join(prefix, "lib/libopenblas.so.0");
  if (!existsSync(library)) await createEnvironment(prefix, ["libopenblas"]);
  return library;
}

function ownRate([m, n, k, transposeA, transposeB]: Shape): number {
  const addon = loadAddon();
  addon?.setThreads(1);
  const [a, b, out] = [m * k, k * n, m * n].map((length) => Float32Array.from({ length }, Math.random));
  const times = Array.from({ length: TRIES }, () => {
    const before = process.cpuUsage();
    addon?.matmul(a, b, m, n, k, transposeA, transposeB, out);
    const { user, system } = process.cpuUsage(before);
    return user + system;
  });
  // The system counts CPU time in ticks of its own, so a rare reading is too short.
  return (2e-3 * m * n * k) / times.sort((x, y) => x - y)[1];
}

export async function benchProducts(figures: Figures, python: string): Promise<void> {
  dropBlasPins();
  const peak = await peakRate();
  const asked = [join(ROOT, "bench/speed/products_side.py"), await openBlas(), JSON.stringify(Object.values(SHAPES))];
  const { output } = await run(python, asked, { OMP_NUM_THREADS: "1", OPENBLAS_NUM_THREADS: "1" });
  const peers: Record<string, number>[] = JSON.parse(output);
  figures.add("one core's peak: GFLOP/s", peak);
  for (const [at, [name, shape]] of Object.entries(SHAPES).entries())
    for (const [side, rate] of Object.entries({ Graphkin: ownRate(shape), ...peers[at] }))
      figures.add(`${name}, ${shape.slice(0, 3).join(" × ")}, ${side}: share of the peak`, rate / peak);
}
