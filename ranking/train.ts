import { checkShape, strictKeys } from "../core/config-file.js";
import { badInput } from "../core/errors.js";
import { type Progress, silent } from "../core/progress.js";
import { planFeatures } from "../features/feature-set.js";
import type { RuntimeOptions } from "../gnn/model-graph.js";
import type { Graph } from "../graph-store/graph.js";
import { findColumn } from "../loaders/tables/column-names.js";
import { Workspace } from "../loaders/tables/workspace.js";
import { useDevice } from "../tensor/device.js";
import { Registry } from "../training/registry/registry.js";
import { importXgboost } from "../training/trees/xgboost.js";
import { isModule, readModule } from "../training/user-code.js";
import { countOf, type Dataset, prepareDataset } from "./dataset.js";
import { judgeRanker } from "./evaluation.js";
import { fitForests } from "./fit-forests.js";
import { type Fitted, fitNetwork } from "./fit-network.js";
import { Inputs, type InputsState } from "./inputs.js";
import { RankModel, type RankState } from "./model.js";
import type { RankPlan } from "./network.js";
import { type Label, type RankSettings, rankSettings } from "./options.js";
import { planInputs, rolesOf } from "./planning.js";
import { glance } from "./sample-table.js";
import { scorerOf } from "./scorer.js";

export type RankOptions = RankSettings & RuntimeOptions & { models?: string };

function refuseUnused(settings: RankSettings, keys: readonly (keyof RankSettings)[], reason: string): void {
  const unused = keys
    .find((key) => settings[key] !== undefined)
    ?.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  if (unused) throw badInput(`\`${unused}\` has no effect ${reason}.`, "Drop it.");
}

function labelsOf({ label = "label", objective = "binary" }: RankSettings): Label[] {
  const names = [label].flat();
  if (new Set(names).size < names.length || (Array.isArray(objective) && objective.length !== names.length))
    throw badInput(
      "The labels and their objectives do not pair up.",
      "Name each label once, and give one objective, or one for each.",
    );
  return names.map((name, at) => ({
    name,
    objective: Array.isArray(objective) ? objective[at] : objective,
    centre: 0,
    spread: 1,
  }));
}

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
    model: isModule(model) ? "own" : model,
    hidden,
    embedding,
    experts,
    encoded,
    starts,
    code: isModule(model) ? await readModule(model) : undefined,
  };
}

async function fit(
  data: Dataset,
  model: string,
  settings: RankSettings,
  progress: Progress,
  earlier?: RankState,
): Promise<Fitted> {
  const start = earlier?.scorer;
  if (start)
    return "plan" in start
      ? fitNetwork(data, start.plan, settings, progress, start)
      : fitForests(data, settings, progress, start);
  return model === "gbdt"
    ? fitForests(data, settings, progress)
    : fitNetwork(data, await planNetwork(model, data, settings), settings, progress);
}

/** An XGBoost model reads its columns by its own names; or else the job's `features`, the table's columns or f0, f1 and so on, in order. */
async function imported(path: string, settings: RankSettings, header?: string[]): Promise<RankState> {
  const { forest, objective, names, width } = await importXgboost(path);
  const [label] = labelsOf({ ...settings, objective });
  const listed = Array.isArray(settings.features)
    ? settings.features.filter((each) => typeof each === "string")
    : undefined;
  const columns =
    names.length > 0
      ? names
      : (listed ??
        header?.filter((name) => name !== label.name && !settings.ignore?.includes(name)) ??
        Array.from({ length: width }, (_, at) => `f${at}`));
  if (columns.length !== width)
    throw badInput(
      `${path} reads ${width} columns, and there are ${columns.length}.`,
      "List their names in order under `features`.",
    );
  const plan = planFeatures(
    columns.map((name) => ({ name, type: "raw" })),
    ({ name }) => ({ name, kind: "number" }),
  );
  const { missing, decimal } = settings;
  const inputs = {
    plan,
    header: [...new Set([...columns, ...(header ?? [])])],
    roles: {},
    types: {},
    reading: { missing, decimal },
    towers: {},
  };
  return { inputs, labels: [label], scorer: { forests: [forest], terms: [] } };
}

async function earlierModel(reference: string, settings: RankSettings, models?: string): Promise<RankState> {
  const { task, state } = await Registry.use(models, (registry) => registry.load(reference));
  if (task !== "rank") throw badInput(`${reference} is a ${task} model.`, "Start from a rank model.");
  const earlier = state as RankState;
  const [{ scorer }, { model }] = [earlier, settings];
  const kind = "plan" in scorer ? scorer.plan.model : "gbdt";
  const labels = (all: Label[]): string => all.map(({ name }) => name.toLowerCase()).join();
  if (
    (model && (isModule(model) ? "own" : model) !== kind) ||
    (settings.label && labels(labelsOf(settings)) !== labels(earlier.labels))
  )
    throw badInput(
      `${reference} is a ${kind} model of ${labels(earlier.labels)}.`,
      "A warm start keeps the model and its labels: drop `model` and `label`, or `warm_start`.",
    );
  return earlier;
}

/** Learns to score rows. Only features that name it read the graph. Close the model when you are done with it. */
export async function trainRanker(
  graph: Graph,
  { device, threads, cacheBytes, progress = silent, models, ...given }: RankOptions,
): Promise<RankModel> {
  const settings = checkShape(strictKeys(rankSettings), given, () => "The rank job");
  const { samples, warmStart } = settings;
  const runtime = { device, threads, cacheBytes, progress };
  await useDevice(runtime);
  if (settings.import !== undefined) {
    refuseUnused(settings, ["warmStart", "valid", "rounds", "depth", "rate"], "on an imported model");
    const table =
      samples === undefined ? undefined : await Workspace.use((workspace) => glance(workspace, samples, []));
    const state = await imported(settings.import, settings, table?.header);
    return new RankModel(graph, await Inputs.open(graph, state.inputs, runtime), state, settings, {
      model: "imported",
      rows: 0,
      learning: [],
    });
  }
  if (samples === undefined) throw badInput("The job has no samples.", "Add `samples: train.csv`.");
  const earlier = warmStart === undefined ? undefined : await earlierModel(warmStart, settings, models);
  const labels = earlier?.labels ?? labelsOf(settings);
  const usual = labels.length > 1 ? "mmoe" : "gbdt";
  const model = earlier ? ("plan" in earlier.scorer ? earlier.scorer.plan.model : "gbdt") : (settings.model ?? usual);
  if (!earlier) refuseUnused(settings, ["freeze"], "without `warm_start`");
  refuseUnused(
    settings,
    model === "gbdt" ? ["hidden", "embedding", "experts", "freeze"] : ["depth"],
    `on the model ${model}`,
  );
  if (labels.some(({ objective }) => objective !== "binary"))
    refuseUnused(settings, ["negativeRate", "negativesKept"], "without a binary objective");

  return Workspace.use(async (workspace) => {
    const table = await glance(
      workspace,
      samples,
      labels.map(({ name }) => name),
      settings.missing,
    );
    const names = labels.map(({ name }) => table.header[findColumn(table.header, name, samples)]);
    const { where, weight, group } = { ...settings, ...rolesOf(table, settings) };
    const kept = earlier?.inputs;
    const inputsState: InputsState = kept
      ? { ...kept, roles: { ...kept.roles, weight, group }, reading: { ...kept.reading, where } }
      : await planInputs(graph, table, settings, names, model, { models, progress });
    const hasUsers = (inputsState.roles.user ?? inputsState.roles.group) !== undefined;
    if (!hasUsers && labels.some(({ objective }) => objective === "pairwise"))
      throw badInput(
        "The pairwise objective compares the rows of one request or user.",
        "Name that column with `group:`.",
      );
    const inputs = await Inputs.open(graph, inputsState, runtime);
    try {
      const data = await prepareDataset({
        workspace,
        inputs,
        settings,
        labels,
        isFitted: kept !== undefined,
        count: table.count,
        progress,
      });
      const { judged, final, learning } = await fit(data, model, settings, progress, earlier).finally(() =>
        data.piles.close(),
      );
      const scorer = scorerOf(judged, data.features.layout, labels);
      const heldBack = await judgeRanker(data, scorer, hasUsers).finally(() => scorer.dispose());
      const evaluation = { model: isModule(model) ? "own" : model, rows: countOf(data.all), learning, heldBack };
      return new RankModel(graph, inputs, { inputs: inputsState, labels, scorer: final }, settings, evaluation);
    } catch (error) {
      await inputs.close();
      throw error;
    }
  });
}
