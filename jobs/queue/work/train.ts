import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { LookalikeModel } from "../../../gnn/lookalike/model.js";
import type { LookalikeSettings } from "../../../gnn/lookalike/options.js";
import { LookalikeTrainer } from "../../../gnn/lookalike/trainer.js";
import { openAnyGraph, openGraph } from "../../../graph-store/graph.js";
import { fromYaml } from "../../job-file.js";
import { type LookalikeJob, runCampaign } from "../../lookalike.js";
import { runJob } from "../../train.js";
import { figuresOf, type RankedAudience, type TrainedModel } from "../results.js";
import type { Place } from "../site.js";

/** `job` is the content of a job.yaml. */
export async function train(job: Record<string, unknown>, { store, ...options }: Place): Promise<TrainedModel> {
  const path = join(tmpdir(), "job.yaml");
  await writeFile(path, JSON.stringify(job));
  const graph = await openAnyGraph(store);
  // Beside the registry, its checkpoint would take the place of one that `graphkin train` left under the same name.
  const training = runJob(graph, path, { ...options, checkpoints: tmpdir() });
  const { name, version, verdict, metrics } = await training.finally(() => graph.close());
  return { kind: "train", model: { name, version }, verdict, figures: figuresOf(metrics) };
}

/** A campaign's result leaves out the reach curve, which its model has. */
class RememberingTrainer extends LookalikeTrainer {
  model?: LookalikeModel;

  override async train(settings: LookalikeSettings): Promise<LookalikeModel> {
    this.model = await super.train(settings);
    return this.model;
  }
}

/** Ranks everyone, so that an audience of any size can be cut afterwards. The ids are kept, whatever the columns. */
export async function rankAudience(
  settings: Record<string, unknown>,
  { store, models, params: _, ...runtime }: Place,
): Promise<RankedAudience> {
  const job = fromYaml(settings, ".") as LookalikeJob;
  const graph = await openGraph(store);
  const trainer = new RememberingTrainer(graph, runtime);
  try {
    const columns = job.columns && ["id", ...job.columns];
    const [{ rows, verdict, saved }] = await runCampaign(trainer, { ...job, columns, top: "all" }, models);
    const { evaluation, data } = trainer.model as LookalikeModel;
    const { signal, seeds, candidates, heldBack } = evaluation;
    return {
      kind: "audience",
      node: data.type,
      rows,
      verdict,
      signal,
      seeds: { given: seeds.given, matched: seeds.matched },
      candidates,
      reach: heldBack?.reach,
      figures: figuresOf(evaluation),
      model: saved && { name: saved.name, version: saved.version },
    };
  } finally {
    await trainer.close();
    await graph.close();
  }
}
