import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { closing } from "../../../core/closing.js";
import { checkShape, strictKeys } from "../../../core/config-file.js";
import { planView } from "../../../gnn/graph-dataset.js";
import { type Graph, openAnyGraph, openGraph } from "../../../graph-store/graph.js";
import { People } from "../../../loaders/people/people.js";
import { Shortlist } from "../../../loaders/people/shortlist.js";
import { fromYaml } from "../../../tasks/job-file.js";
import { cutAudience } from "../../../tasks/lookalike/audience/export.js";
import { AudienceTable } from "../../../tasks/lookalike/audience/table.js";
import { verdictOf } from "../../../tasks/lookalike/evaluation.js";
import { lookalikeJobSettings, saveWithCut, trainingSettings } from "../../../tasks/lookalike/job.js";
import { scoreOf } from "../../../tasks/lookalike/model.js";
import { lookalikeReport } from "../../../tasks/lookalike/report/page.js";
import { trainLookalike } from "../../../tasks/lookalike/train.js";
import { runJob } from "../../../tasks/train.js";
import { figuresOf, type RankedAudience, type TrainedModel } from "../results.js";
import type { Place } from "../site.js";
import { storeRanking } from "./stored-ranking.js";

/** `job` is the content of a job.yaml. */
export async function train(job: Record<string, unknown>, { store, ...options }: Place): Promise<TrainedModel> {
  const path = join(tmpdir(), "job.yaml");
  await writeFile(path, JSON.stringify(job));
  // Beside the registry, its checkpoint would take the place of one that `graphkin train` left under the same name.
  const training = (graph: Graph) => runJob(graph, path, { ...options, checkpoints: tmpdir() });
  const { name, version, verdict, metrics } = await closing(openAnyGraph(store), training);
  return { kind: "train", model: { name, version }, verdict, figures: figuresOf(metrics) };
}

/** Ranks everyone, so that an audience of any size and form can be cut afterwards. */
export async function rankAudience(
  given: Record<string, unknown>,
  { store, models, params: _, ...runtime }: Place,
): Promise<RankedAudience> {
  const job = checkShape(strictKeys(lookalikeJobSettings), fromYaml(given, "."), () => "The audience");
  return closing(openGraph(store), async (graph) => {
    const position = await graph.records.log.last();
    const people = People.of(graph, planView(graph, job).node, job.country);
    const { written } = new AudienceTable(people, job);
    const model = await trainLookalike(graph, { ...trainingSettings(job), ...runtime });
    const { evaluation, settings, data } = model;
    const screening = await model.screening();
    const { nodes, logits } = await model.rank();
    const shortlist = await Shortlist.of(nodes, { ...screening, written });
    const { chosen } = cutAudience(shortlist, "all");
    const table = new AudienceTable(people, {});
    const rows = table.rows(nodes, { scoreOf: (node) => scoreOf(logits[node]) });
    const built = { generation: graph.generation, position, plan: data.view.plan, settings, evaluation };
    await storeRanking(job.out, table.columns, rows, screening.rules, built);
    const saved =
      job.name === undefined
        ? undefined
        : await saveWithCut(
            model,
            job.name,
            job,
            await lookalikeReport(model, shortlist, "all", `Model ${job.name}`),
            models,
          );
    await model.close();
    const { signal, seeds, candidates, heldBack } = evaluation;
    return {
      kind: "audience",
      node: people.type,
      rows: chosen.length,
      verdict: verdictOf(evaluation),
      signal,
      seeds: { given: seeds.given, matched: seeds.matched },
      candidates,
      reach: heldBack?.reach,
      figures: figuresOf(evaluation),
      model: saved && { name: saved.name, version: saved.version },
    };
  });
}
