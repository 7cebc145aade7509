import { closing, closingOnFailure } from "../../core/closing.js";
import { checkShape, readText, strictKeys } from "../../core/config-file.js";
import { fileKey } from "../../core/controls.js";
import { badInput } from "../../core/errors.js";
import type { Progress } from "../../core/progress.js";
import { type RuntimeOptions, splitRuntime } from "../../gnn/graph-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { findColumn } from "../../loaders/tables/column-names.js";
import { dialectOf } from "../../loaders/tables/dialect.js";
import { Workspace } from "../../loaders/tables/workspace.js";
import type { RankPlan } from "../../ranking/network.js";
import { useDevice } from "../../tensor/device.js";
import { Registry } from "../../training/registry/registry.js";
import { readSaved } from "../../training/registry/saved-format.js";
import { TRAINER_KEYS } from "../../training/settings.js";
import { isModule } from "../../training/user-code.js";
import { countOf, type Dataset, prepareDataset } from "./dataset.js";
import { evaluateRanker } from "./evaluation.js";
import { fitForests } from "./fit-forests.js";
import { type Fitted, fitNetwork } from "./fit-network.js";
import { type InputsState, type RankState, rankFormat } from "./format.js";
import { imported } from "./imported.js";
import { Inputs } from "./inputs.js";
import { RankModel } from "./model.js";
import { type Label, labelsOf, type RankSettings, type Roles, rankSettings, refuseUnused } from "./options.js";
import { planInputs } from "./planning.js";
import { rolesOf } from "./roles.js";
import { previewTable } from "./sample-table.js";
import { type ScorerState, scorerOf } from "./scorer.js";
import { streamSettings } from "./stream/options.js";

export type RankOptions = RankSettings & RuntimeOptions & { models?: string };

type Earlier = Omit<RankState, "scorer"> & { scorer: ScorerState };

const kindOfModel = (model: string): string => (isModule(model) ? "own" : model);
const kindOfScorer = (scorer: ScorerState): string => (scorer.kind === "network" ? scorer.plan.model : "gbdt");

async function planNetwork(
  model: string,
  { features, labels, averages }: Dataset,
  settings: RankSettings,
): Promise<RankPlan> {
  const { hidden = [128, 64], embedding = 16, experts = 4 } = settings;
  const past = features.plan.features.flatMap(({ name, type, use }) =>
    use && (type === "sequence" || type === "nearby") ? [{ name, kind: type } as const] : [],
  );
  const needed = { sequence: "sequence", spatiotemporal: "nearby" }[model];
  if (needed && !past.some(({ kind }) => kind === needed))
    throw badInput(
      `The model ${model} needs a feature of the type ${needed}.`,
      "Add one under `features`; docs/ranking-features.md has its keys.",
    );
  const starts = labels.map(({ objective }, at) =>
    objective === "binary" ? Math.log(averages[at] / (1 - averages[at])) : 0,
  );
  const encoded = ["lr", "fm", "dnn", "wide_deep"].includes(model) ? [] : past;
  return {
    model: kindOfModel(model),
    hidden,
    embedding,
    experts,
    encoded,
    starts,
    code: isModule(model) ? await readText(model) : undefined,
  };
}

async function fit(
  data: Dataset,
  model: string,
  settings: RankSettings,
  progress: Progress,
  earlier?: Earlier,
): Promise<Fitted> {
  const start = earlier?.scorer;
  // The kind adds nothing to the rest, and checkpoints have the digest without it.
  await data.run.agree("the model to start from", start && { ...start, kind: undefined });
  if (start?.kind === "network") return fitNetwork(data, start.plan, settings, progress, start);
  if (model === "gbdt") return fitForests(data, settings, progress, start);
  return fitNetwork(data, await planNetwork(model, data, settings), settings, progress);
}

async function earlierModel(reference: string, settings: RankSettings, models?: string): Promise<Earlier> {
  const loaded = await Registry.use(models, (registry) => registry.load(reference));
  if (loaded.task !== "rank") throw badInput(`${reference} is a ${loaded.task} model.`, "Start from a rank model.");
  const { scorer, ...earlier } = readSaved(rankFormat, loaded).state;
  if (scorer.kind === "stream")
    throw badInput(`${reference} has learned from a stream.`, "Run its own job again: it goes on from where it was.");
  const { model } = settings;
  const kind = kindOfScorer(scorer);
  const labels = (all: Label[]): string => all.map(({ name }) => name.toLowerCase()).join();
  if (
    (model && kindOfModel(model) !== kind) ||
    (settings.label && labels(labelsOf(settings)) !== labels(earlier.labels))
  )
    throw badInput(
      `${reference} is a ${kind} model of ${labels(earlier.labels)}.`,
      "A warm start keeps the model and its labels: drop `model` and `label`, or `warm_start`.",
    );
  return { ...earlier, scorer };
}

/** An earlier model's inputs, with what may differ in a new table. */
const rereading = (kept: InputsState, { weight, group }: Roles, settings: RankSettings): InputsState => ({
  ...kept,
  roles: { ...kept.roles, weight, group },
  reading: { ...kept.reading, ...dialectOf(settings), where: settings.where },
});

/** Learns to score rows. Only features that name it read the graph. Close the model when you are done with it. */
export async function trainRanker(graph: Graph, { models, ...options }: RankOptions): Promise<RankModel> {
  const [{ run, ...runtime }, given] = splitRuntime(options);
  const { progress } = runtime;
  const settings = checkShape(strictKeys(rankSettings), given, () => "The rank job");
  const { samples, warmStart } = settings;
  const streaming = Object.keys(streamSettings).filter((key) => key !== "stream" || settings.stream);
  refuseUnused(settings, streaming as (keyof RankSettings)[], "unless a job.yaml learns from a stream");
  if (settings.model === "mf") throw badInput("The model mf learns from a stream.", "Add `stream: true`, or use fm.");
  await useDevice(runtime);
  if (settings.import !== undefined) {
    refuseUnused(settings, ["warmStart", "valid", "depth", "offset", ...TRAINER_KEYS], "on an imported model");
    const table =
      samples === undefined
        ? undefined
        : await Workspace.use((workspace) => previewTable(workspace, samples, [], settings));
    const state = await imported(settings.import, settings, table?.header);
    const evaluation = { model: "imported", rows: 0, learning: [] };
    return RankModel.assemble(graph, { state, settings, evaluation }, runtime);
  }
  if (samples === undefined) throw badInput("The job has no samples.", "Add `samples: train.csv`.");
  const earlier = warmStart === undefined ? undefined : await earlierModel(warmStart, settings, models);
  const labels = earlier?.labels ?? labelsOf(settings);
  const usual = labels.length > 1 ? "mmoe" : "gbdt";
  const model = earlier ? kindOfScorer(earlier.scorer) : (settings.model ?? usual);
  if (earlier || labels.length > 1) refuseUnused(settings, ["offset"], "with several labels, or `warm_start`");
  if (!earlier) refuseUnused(settings, ["freeze"], "without `warm_start`");
  refuseUnused(
    settings,
    model === "gbdt" ? ["hidden", "embedding", "experts", "freeze", "batch", "weightDecay"] : ["depth", "offset"],
    `on the model ${model}`,
  );
  if (labels.some(({ objective }) => objective !== "binary"))
    refuseUnused(settings, ["negativeRate", "negativesKept"], "without a binary objective");

  return Workspace.use(async (workspace) => {
    workspace.notice = (message) => progress.notice(message);
    const wanted = labels.map(({ name }) => name);
    const table = await previewTable(workspace, samples, wanted, settings);
    const names = wanted.map((name) => table.header[findColumn(table.header, name, samples)]);
    const inputsState = earlier
      ? rereading(earlier.inputs, rolesOf(table, settings), settings)
      : await planInputs(graph, table, settings, names, model, { models, progress });
    const hasUsers = (inputsState.roles.user ?? inputsState.roles.group) !== undefined;
    if (!hasUsers && labels.some(({ objective }) => objective === "pairwise"))
      throw badInput(
        "The pairwise objective compares the rows of one request or user.",
        `Name that column with ${fileKey("group", "Group column")}.`,
      );
    return closingOnFailure(Inputs.open(graph, inputsState, runtime), async (inputs) => {
      const reading = { workspace, inputs, settings, labels, count: table.count, runtime: { ...runtime, run } };
      const data = await prepareDataset({ ...reading, isFitted: earlier !== undefined });
      const { judged, final, learning } = await closing(data.spill, () =>
        fit(data, model, settings, progress, earlier),
      );
      const scorer = scorerOf(judged, data.layout, labels);
      const { heldBack, scored } = await evaluateRanker(data, scorer, hasUsers).finally(() => scorer.dispose());
      const { validation, latest, averages } = data;
      const evaluation = { model: kindOfModel(model), rows: countOf(data.all), latest, learning, heldBack };
      const state = { inputs: inputsState, labels, scorer: final };
      const ranker = await RankModel.open(graph, inputs, { state, settings, evaluation });
      const { ordinals, times } = validation ?? { ordinals: [], times: [] };
      ranker.holdout = { table: settings.valid ?? samples, ordinals, times, labels: scored, averages };
      return ranker;
    });
  });
}
