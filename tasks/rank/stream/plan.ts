/** From a streaming job and its first samples to the plan that it keeps for good. */
import { randomUUID } from "node:crypto";
import { closing } from "../../../core/closing.js";
import { badInput } from "../../../core/errors.js";
import { parseSize } from "../../../core/sizes.js";
import type { RuntimeOptions } from "../../../gnn/graph-dataset.js";
import type { Graph } from "../../../graph-store/graph.js";
import { findColumn, folded, hasColumn } from "../../../loaders/tables/column-names.js";
import type { SparsePlan } from "../../../training/sparse/contract.js";
import { afterTraining, unseenFrom } from "../cross-fit.js";
import type { InputsState } from "../format.js";
import { isGraphColumn } from "../graph-columns.js";
import { Inputs } from "../inputs.js";
import { fitScale, type Label, labelsOf, type RankSettings, refuseUnused } from "../options.js";
import { planInputs } from "../planning.js";
import { rolesOf } from "../roles.js";
import type { TablePreview } from "../sample-table.js";
import type { Feed } from "./feed.js";
import { SampleReader } from "./intake.js";
import type { RunPlan } from "./run.js";

const MODELS = ["lr", "fm", "mf", "dnn"];
const RATES = { ftrl: 0.1, adagrad: 0.1, adam: 0.01, amsgrad: 0.01 };
/** A served request is logged with these, and a ranker is not told them. */
const AFTER_THE_FACT = ["request", "position", "variant", "scene"];

/** Refuses what a stream cannot do, and returns its one label. */
export function checkStream(settings: RankSettings): Label {
  const { model = "lr", kafka, samples, optimizer = "ftrl" } = settings;
  if ((kafka === undefined) === (samples === undefined))
    throw badInput("A stream has one source.", "Give either `kafka`, or `samples` such as clicks/*.csv.");
  if (!MODELS.includes(model))
    throw badInput(`The model ${model} cannot learn from a stream.`, `Use one of: ${MODELS.join(", ")}.`);
  refuseUnused(settings, ["valid", "negativeRate", "negativesKept", "warmStart", "freeze", "import"], "on a stream");
  refuseUnused(settings, ["experts", "depth", "offset", "rounds", "patience", "weightDecay"], "on a stream");
  if (model !== "dnn")
    refuseUnused(settings, model === "lr" ? ["hidden", "embedding", "grow"] : ["hidden"], `on the model ${model}`);
  if (optimizer !== "ftrl") refuseUnused(settings, ["l1"], `with the optimizer ${optimizer}`);
  if (kafka?.clicks === undefined && (kafka?.on ?? kafka?.window ?? kafka?.lateness))
    throw badInput("There is nothing to join.", "Name the topic of `clicks`, or drop `on`, `window` and `lateness`.");
  const labels = labelsOf({ ...settings, label: settings.label ?? (kafka?.clicks === undefined ? "label" : "click") });
  if (labels.length > 1) throw badInput("A stream learns one label.", "Run a job for each.");
  return labels[0];
}

/** The limits may change from one run to the next. */
export function limitsOf({
  memory = "1GB",
  halfLife = 5_000_000,
  stale = 20 * halfLife,
}: RankSettings): Pick<SparsePlan, "memory" | "halfLife" | "stale"> {
  return { memory: parseSize(memory), halfLife, stale };
}

function sparsePlanOf(settings: RankSettings): SparsePlan {
  const {
    model = "lr",
    optimizer = "ftrl",
    rate = RATES[optimizer] / (model === "fm" ? 2 : 1),
    l1 = optimizer === "ftrl" ? 0.5 : 0,
    l2 = 0,
  } = settings;
  const { admit = 2, lazy = 2, grow = 32, embedding = model === "mf" ? 16 : 8 } = settings;
  const width = model === "lr" ? 0 : embedding;
  return { optimizer, rate, l1, l2, admit, lazy, grow, width, readsCounts: model === "dnn", ...limitsOf(settings) };
}

/** A young model needs many steps, and a large batch repeats more of its keys. It stays small beside the memory budget. */
export const usualBatch = ({ sparse, fields }: RunPlan["stream"], samples: number): number =>
  Math.max(128, Math.floor(Math.min(2048, samples / 1024, sparse.memory / (1024 * fields))));

/** How training reads samples. */
export const trainingInputs = ({ inputs, logged }: Pick<RunPlan, "inputs" | "logged">): InputsState => ({
  ...inputs,
  header: [...inputs.header, ...logged],
});

function featuresOf(settings: RankSettings, preview: TablePreview, logged: string[]): RankSettings["features"] {
  if (settings.features !== undefined) return settings.features;
  if (settings.model !== "mf") return ["*", ...logged.filter((name) => !settings.ignore?.includes(name))];
  const { user, item } = rolesOf(preview, settings);
  if (user === undefined || item === undefined)
    throw badInput("Matrix factorisation needs a user and an item.", "Name their columns with `user:` and `item:`.");
  return [user, item].map((name) => ({ name, type: "key" }));
}

/** Nothing, where there are no samples yet. */
export async function planRun(
  graph: Graph,
  feed: Feed,
  { settings: given, label: wanted }: { settings: RankSettings; label: Label },
  options: RuntimeOptions & Required<Pick<RuntimeOptions, "progress">> & { models?: string },
): Promise<RunPlan | undefined> {
  const all = await feed.preview();
  if (!all) return undefined;
  const { model = "lr", kafka, hidden = [64, 32], seed = 0 } = given;
  const source = given.samples ?? `The topic ${kafka?.topic}`;
  const isImplicit = model === "mf" && given.label === undefined && !hasColumn(all.header, wanted.name);
  const label = isImplicit ? wanted : { ...wanted, name: all.header[findColumn(all.header, wanted.name, source)] };
  if (isImplicit && label.objective === "regression")
    throw badInput("A regression needs a label.", "Name its column with `label:`.");
  const logged = graph.exists ? all.header.filter(isGraphColumn) : [];
  const unlogged = <T>(values: T[]): T[] => values.filter((_, at) => !logged.includes(all.header[at]));
  const preview = { ...all, header: unlogged(all.header), cells: unlogged(all.cells) };
  const hindsight = preview.header.filter(
    (name) => kafka?.clicks !== undefined && AFTER_THE_FACT.includes(folded(name)),
  );
  const settings = {
    ...given,
    samples: source,
    group:
      given.group ??
      (label.objective === "pairwise" ? preview.header.find((name) => folded(name) === "request") : undefined),
    features: featuresOf(given, preview, logged),
    ignore: [...(given.ignore ?? []), ...hindsight],
  };
  const state = await planInputs(graph, preview, settings, [label.name], "stream", options);
  const { roles, plan } = state;
  const ordered = plan.features.find(({ type }) => type === "sequence" || type === "nearby");
  if (ordered) throw badInput(`A stream cannot read the order of ${ordered.name}.`, "Give it the type `keys`.");
  const embedded = plan.features.find(({ type }) => type === "sentence");
  if (embedded)
    throw badInput(`A stream cannot wait for a sentence encoder to read ${embedded.name}.`, "Give it the type `text`.");
  if (label.objective === "pairwise" && !isImplicit && (roles.group ?? roles.user) === undefined)
    throw badInput(
      "The pairwise objective compares the rows of one request or user.",
      "Name that column with `group:`.",
    );
  const drawn = isImplicit
    ? plan.features.findIndex(({ name, type }) => name === roles.item && type === "key")
    : undefined;
  if (drawn === -1)
    throw badInput("Negatives are drawn from the items.", "Give the item's column the type `key` under `features`.");

  return closing(Inputs.open(graph, trainingInputs({ inputs: state, logged }), options), async (inputs) => {
    const samples = await feed.first(new SampleReader(inputs, isImplicit ? undefined : label));
    if (samples.length === 0) throw badInput(`The filter drops the first samples of ${source}.`, "Check `where`.");
    const rows = samples.map(({ row }) => row);
    await inputs.crossFit((name, recall) => {
      // What a topic brings with no time is of now. A file may be of any age.
      const isLater = (time: number): boolean =>
        time >= unseenFrom(recall) && (kafka !== undefined || Number.isFinite(time));
      if (inputs.keysOf(rows).times.some(isLater)) return afterTraining(recall, roles.time !== undefined);
      throw badInput(
        `${name} may have learned from the first samples of ${source}, and a stream cannot be read twice to leave them out.`,
        "Give the samples a time column, and name a recall model that was trained `before` them; or learn from a table.",
      );
    });
    await inputs.fit(await inputs.complete(rows), { seed });
    const values = samples.map((sample) => sample.label);
    if (label.objective === "regression") fitScale(label, values);
    const clickRate = isImplicit
      ? 0.2
      : (values.filter((value) => value > label.centre).length + 1) / (values.length + 2);
    const start = label.objective === "binary" ? Math.log(clickRate / (1 - clickRate)) : 0;
    const kind = model === "mf" ? "fm" : (model as "lr" | "fm" | "dnn");
    const stream = {
      id: randomUUID(),
      model: kind,
      sparse: sparsePlanOf(given),
      hidden,
      fields: plan.features.length + 1,
      start,
      clickRate,
      seed,
    };
    return { inputs: state, logged, label, drawn, stream };
  });
}
