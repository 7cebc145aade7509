/**
 * `npm run bench:gpu`: checks the GPU against the CPU, and then times training beside PyG on CUDA, and recall's towers.
 * Sections: training, recall. `--small` uses a tiny graph, and accepts a software GPU, to try the benchmark itself.
 */
import { rm, writeFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import type { RecallEvaluation } from "../tasks/recall/format.js";
import { graphkin, run } from "./command.js";
import { Figures, log, wanted } from "./figures.js";
import { ROOT, WORK } from "./places.js";
import { powerLawGraph } from "./power-law.js";
import { measureGraphkin, measurePyg, type Trial } from "./speed/sides.js";
import { prepareWorkload } from "./speed/workload.js";

const figures = new Figures();
const isSmall = process.argv.includes("--small");
const python = process.env.GRAPHKIN_PYTHON ?? "python3";

async function compare(): Promise<void> {
  const directory = join(WORK, "speed-gpu");
  await prepareWorkload(
    await powerLawGraph(
      isSmall ? { nodes: 5000, edges: 20_000, features: 16 } : { nodes: 1_000_000, edges: 20_000_000, features: 128 },
    ),
    directory,
  );
  const probe = "import torch, torch_geometric; print(torch.cuda.is_available())";
  const hasPeer = await run(python, ["-c", probe]).then(
    ({ output }) => output.trim() === "True",
    () => false,
  );
  if (!hasPeer) log(`${python} has no PyG on CUDA, so the peer is left out. GRAPHKIN_PYTHON names another Python.`);
  for (const model of ["sage", "gat"] as const) {
    const trial: Trial = { directory, model, device: "gpu", threads: Math.min(16, availableParallelism()), epochs: 3 };
    const [onGpu, onCpu] = [await measureGraphkin(trial), await measureGraphkin({ ...trial, device: "cpu" })];
    figures.add(`${model} epoch on the GPU: seconds`, onGpu.epoch);
    figures.add(`${model} epoch on the GPU: times the CPU's speed`, onCpu.epoch / onGpu.epoch);
    figures.add(`${model} on the GPU: accuracy, against the CPU's`, onGpu.accuracy, ">=", onCpu.accuracy - 0.015);
    if (!hasPeer) continue;
    const peer = await measurePyg(python, { ...trial, device: "cuda", blocks: true });
    figures.add(`${model} epoch on the GPU: times PyG's speed on CUDA`, peer.epoch / onGpu.epoch, ">=", 1);
    figures.add(`${model} on the GPU: accuracy, against PyG's`, onGpu.accuracy, ">=", peer.accuracy - 0.015);
  }
}

/** The whole command, on each device. */
async function compareRecall(): Promise<void> {
  const size = isSmall ? { nodes: 300, edges: 2000, items: 100 } : { nodes: 100_000, edges: 2_000_000, items: 20_000 };
  const description = await powerLawGraph({ ...size, features: 0 });
  const [store, models, job] = ["store", "models", "job.yaml"].map((name) => join(WORK, `gpu-recall-${name}`));
  for (const path of [store, models]) await rm(path, { recursive: true, force: true });
  await graphkin("load", description, "--store", store);
  const settings = { task: "recall", target: "watch", channels: ["gnn"], rounds: 2, ...(isSmall && { hidden: 8 }) };
  const train = async (device: string): Promise<{ seconds: number; ndcg: number }> => {
    await writeFile(job, JSON.stringify({ ...settings, name: device }));
    const places = ["--store", store, "--models", models];
    const { result, seconds } = await graphkin<{ metrics: RecallEvaluation }>(
      "train",
      job,
      ...places,
      "--device",
      device,
    );
    return { seconds, ndcg: result.metrics.validation.all?.measures.gnn?.ndcg ?? Number.NaN };
  };
  const [onGpu, onCpu] = [await train("gpu"), await train("cpu")];
  figures.add("recall's towers on the GPU: seconds", onGpu.seconds);
  figures.add("recall's towers on the GPU: times the CPU's speed", onCpu.seconds / onGpu.seconds);
  figures.add("recall's towers on the GPU: NDCG, against the CPU's", onGpu.ndcg, ">=", 0.9 * onCpu.ndcg);
}

const checked = await run(process.execPath, [join(ROOT, "dist/bench/gpu/check.js")]).catch(() => undefined);
const { device, gaps }: { device: string; gaps: Record<string, number> } = JSON.parse(
  checked?.output ?? '{"device":"","gaps":{}}',
);
figures.add("the GPU is there, and agrees with the CPU", Number(checked !== undefined), ">=", 1);
if (checked) {
  const isReal = !device.endsWith("(software)");
  figures.add(`largest relative gap to the CPU, on ${device}`, Math.max(...Object.values(gaps)), "<", 1e-3);
  figures.add("the GPU is a real one", Number(isReal), ">=", 1);
  if ((isReal || isSmall) && wanted("training")) await compare();
  if ((isReal || isSmall) && wanted("recall")) await compareRecall();
}
figures.print();
