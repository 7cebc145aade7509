/** A model's blend, over tables that are counted again and towers that train on, from the events that a cut shows. */
import { concatenate, range } from "../../core/arrays.js";
import { closingOnFailure } from "../../core/closing.js";
import { relation } from "../../core/schema.js";
import type { GraphDataset, RuntimeOptions } from "../../gnn/graph-dataset.js";
import { ITEM_TABLES, Towers, type TowersState } from "../../gnn/towers/towers.js";
import { TrainingDataset } from "../../gnn/training-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { GraphView } from "../../sampling/graph-view.js";
import type { Cut } from "../../sampling/sample-spec.js";
import { Matrix } from "../../tensor/matrix.js";
import type { Weights } from "../../training/parameters.js";
import { countTables, embedItems, indexesFor, NETWORKS } from "./assembly.js";
import { survey } from "./counts/survey.js";
import { EventLog } from "./event-log.js";
import { firstEvents } from "./events.js";
import { RecallModel } from "./model.js";
import { TowerRunner } from "./towers/runner.js";
import { tablesOf } from "./towers/start.js";
import { resumed, TowerTrainer } from "./towers/trainer.js";

export interface Refit {
  cut: Cut;
  steps: number;
  /** By default, the model's own. */
  towers?: TowersState;
  /** By default, the model's as it is now. */
  graph?: Graph;
  /** Users to draw more often. */
  focus?: Int32Array;
}

/** Towers with a row of their tables for each of today's nodes. */
async function renumbered(old: TowersState, live: GraphDataset, data: GraphDataset): Promise<TowersState> {
  const { plan, weights, unseen } = old;
  const tables = tablesOf(data, relation(data.graph.schema, plan.target), plan.paths);
  const nodes = concatenate(tables.map(({ first, count }) => range(first, first + count)));
  const runner = new TowerRunner(live, new Towers(plan, weights, unseen));
  const rows = await runner
    .idRows(live.view.renumber(nodes, data.view))
    .finally(() => runner.towers.parameters.dispose());
  const moved = (table: Matrix, count: number): Matrix => {
    const result = new Matrix(count, table.columns);
    for (let at = 0; at < count; at++) if (rows[at] >= 0) result.row(at).set(table.row(rows[at]));
    return result;
  };
  const next: Weights = { ...weights, ids: moved(weights.ids, rows.length) };
  for (const name of ITEM_TABLES) if (weights[name]) next[name] = moved(weights[name], tables[0].count);
  return { plan: { ...plan, tables }, weights: next };
}

/** Nothing, where the cut leaves no event. */
export async function refit(
  model: RecallModel,
  { cut, steps, towers, graph = model.data.graph.snapshot(), focus }: Refit,
  options: RuntimeOptions = {},
): Promise<RecallModel | undefined> {
  const { settings, target, state, behaviors } = model;
  const view = new GraphView(graph, model.data.view.plan, 0, Date.now(), cut);
  const { usualWeights, names, isDescribed } = state;
  return EventLog.use(view, behaviors, model.data.seed, { usualWeights }, async (log) => {
    if (log.size === 0) return undefined;
    return closingOnFailure(TrainingDataset.resume(model.data, graph, options), async (data) => {
      const { repeat } = settings;
      const horizon = cut.before ?? (await survey(log, view.now)).horizon;
      const counting = { data, names, isDescribed, log, repeat, before: cut.before };
      const { tables, events } = await countTables(await log.sample(), horizon, counting);
      if (focus && events.sample.share !== 1) {
        const wider = await log.sample(focus);
        events.sample = repeat ? wider : firstEvents(wider, log.itemCount);
      }
      for (const name of NETWORKS) {
        const own = state.networks[name]?.towers;
        if (!own) continue;
        const start = resumed(await renumbered(towers ?? own, model.data, data), events);
        const trainer = new TowerTrainer({ data, name, settings, behaviors }, start, events, cut, focus);
        tables.networks[name] = await embedItems(data, await trainer.catchUp(steps), cut);
      }
      const next = { ...state, ...tables, items: { first: data.view.firstOf(target.to), count: log.itemCount } };
      const evaluation = { ...model.evaluation, items: log.itemCount, interactions: log.size };
      return RecallModel.open(data, next, indexesFor(tables, data.progress), settings, evaluation);
    });
  });
}
