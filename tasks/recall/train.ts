import { sum } from "../../core/arrays.js";
import { checkShape, readText, strictKeys } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import { formatTime, parseTime } from "../../core/time.js";
import { type RuntimeOptions, splitRuntime } from "../../gnn/graph-dataset.js";
import { describePaths } from "../../gnn/towers/metapaths.js";
import type { TowersPlan } from "../../gnn/towers/towers.js";
import { TrainingDataset } from "../../gnn/training-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { NodeFilter } from "../../graph-store/node-filter.js";
import type { Cut } from "../../sampling/sample-spec.js";
import { isModule } from "../../training/user-code.js";
import { noticeTooOld } from "../history-notice.js";
import { indexesFor } from "./assembly.js";
import { type Behaviors, behaviorsOf, edgeNames } from "./behaviors.js";
import { survey as surveyOf } from "./counts/survey.js";
import { EventLog } from "./event-log.js";
import { type Fitted, RecallFitter } from "./fit.js";
import type { RecallEvaluation } from "./format.js";
import { RecallModel } from "./model.js";
import { type RecallSettings, recallSettings } from "./options.js";
import { planRecall, type RecallPlan } from "./planning.js";
import { historyOf, regularizationOf, tablesOf } from "./towers/start.js";
import { blendable } from "./validation.js";

const WIDTH = 64;

function nothingToLearn(graph: Graph, behaviors: Behaviors, before?: number): Error {
  const { name } = behaviors.target;
  if (graph.counts.edges[name] > 0)
    return before === undefined
      ? badInput(`Every ${name} edge has expired, is disliked, or has the weight 0.`, "Load some that count.")
      : badInput(`There are no ${name} edges before ${formatTime(before)}.`, "Set `before` to a later time.");
  const filled = graph.schema.edges.filter((edge) => graph.counts.edges[edge.name] > 0).map((edge) => edge.name);
  return badInput(
    `There are no ${name} edges to learn from.`,
    `Load some${filled.length > 0 ? `, or choose a target that has: ${filled.join(", ")}` : ""}.`,
  );
}

async function learn(
  data: TrainingDataset,
  settings: RecallSettings,
  plan: RecallPlan,
  log: EventLog,
): Promise<Pick<Fitted, "state" | "lastFold"> & { evaluation: RecallEvaluation }> {
  const { graph, view, inputs, progress, run } = data;
  const { behaviors } = log;
  const survey = await surveyOf(log, view.now);
  if (!survey.hasTarget) throw nothingToLearn(graph, behaviors, view.cut.before);
  const { target } = behaviors;
  const { paths, names } = plan;
  if (plan.network === "gnn")
    progress.notice(`User metapaths: ${describePaths(paths.user)}\nItem metapaths: ${describePaths(paths.item)}`);
  const towersPlan: TowersPlan = {
    target: target.name,
    paths,
    width: settings.hidden ?? WIDTH,
    ...regularizationOf(survey.eventsPerItem, target.edge.timed),
    inputs: inputs.groups.length > 0 ? inputs.width : 0,
    tables: tablesOf(data, target, paths),
    // A run that began with the first edition goes on with the weights that its checkpoint has.
    history: run.edition > 1 ? historyOf(survey.eventsPerItem, target.edge.timed) : undefined,
    module: isModule(settings.model) ? await readText(settings.model) : undefined,
  };
  const fitter = new RecallFitter({ data, settings, plan, towersPlan, log, survey });
  const { state, lastFold, ...found } = await fitter.fit();
  noticeTooOld(progress, graph, sum(run.team.gather("old reads", inputs.tooOld)), "reads of a node");
  const evaluation = {
    ...found,
    target: edgeNames(behaviors).join(", "),
    trainedUpTo: view.now,
    paths,
    items: log.itemCount,
    interactions: log.size,
    byTime: found.cutOffs.length > 0,
    skipped: blendable(names).warm.filter((name) => !state.choosers.warm.blend.channels.includes(name)),
  };
  return { state, lastFold, evaluation };
}

/** The model answers from `source`, of which `data` has a snapshot. */
async function fit(
  source: Graph,
  data: TrainingDataset,
  settings: RecallSettings,
  plan: RecallPlan,
): Promise<RecallModel> {
  const { graph, view, seed, progress, run } = data;
  const behaviors = behaviorsOf(graph.schema, settings);
  const { state, lastFold, evaluation } = await EventLog.use(
    view,
    behaviors,
    seed,
    { team: run.team, progress },
    (log) => learn(data, settings, plan, log),
  );
  const indexes = indexesFor(state, progress);
  const model = await RecallModel.open(await data.following(source), state, indexes, settings, evaluation);
  return Object.assign(model, { lastFold });
}

/** Learns which items to put forward for each user, from all but `hiddenEdges`. Close the model when you are done with it. */
export async function trainRecall(
  source: Graph,
  options: RecallSettings & RuntimeOptions & { hiddenEdges?: Cut["hidden"] },
): Promise<RecallModel> {
  const [runtime, { hiddenEdges, ...given }] = splitRuntime(options);
  const graph = source.snapshot();
  const settings = checkShape(strictKeys(recallSettings), given, () => "The recall job");
  const plan = planRecall(graph.schema, settings, runtime.run.edition);
  const { target } = behaviorsOf(graph.schema, settings);
  if (settings.eligible !== undefined) new NodeFilter(graph, target.to, settings.eligible);
  const before = settings.before === undefined ? undefined : parseTime(settings.before);
  if (before !== undefined) {
    if (!target.edge.timed)
      throw badInput(
        `The job has \`before\`, and ${target.name} edges have no times.`,
        "Load them with times, or drop it.",
      );
    settings.before = formatTime(before);
  }
  const { seed, nodeFeatures, extractors } = settings;
  const cut = { before, hidden: hiddenEdges };
  const view = { ...runtime, node: target.from, edges: plan.edges, seed, nodeFeatures, extractors, cut };
  const data = await TrainingDataset.fit(graph, view, "attributes");
  return fit(source, data, settings, plan).finally(() => data.close());
}
