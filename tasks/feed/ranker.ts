/** A feed's ranker: boosted trees that correct recall's log odds. */
import { largest } from "../../core/arrays.js";
import type { RuntimeOptions } from "../../gnn/graph-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { findColumn, hasColumn } from "../../loaders/tables/column-names.js";
import { nest } from "../../training/registry/nested.js";
import { rankFormat } from "../rank/format.js";
import { type Prediction, RankModel } from "../rank/model.js";
import type { CandidateList } from "./candidate-list.js";
import { type RankerPlan, readRanker, type StoredRanker } from "./format.js";

/** The columns of its samples that have roles. No context column has such a name. */
export const ROLES = { user: "feed.user", item: "feed.item", time: "feed.time", offset: "feed.offset" };

/** Moves each reserved item up to its place, if it lies lower, and gives every item the score of the place that it then has. */
function keepingPlaces(scores: number[], reserved: readonly number[]): number[] {
  if (reserved.length === 0) return scores;
  const order = [...largest(scores, scores.length)];
  const descending = order.map((at) => scores[at]);
  for (const place of reserved) {
    const earned = order.indexOf(place);
    if (earned > place) order.splice(place, 0, ...order.splice(earned, 1));
  }
  return scores.map((_, at) => descending[order.indexOf(at)]);
}

export class FeedRanker {
  constructor(
    readonly model: RankModel,
    readonly plan: RankerPlan,
  ) {}

  static async restore(graph: Graph, { plan, model }: StoredRanker, runtime: RuntimeOptions = {}): Promise<FeedRanker> {
    const { state, job: settings, metrics: evaluation } = readRanker(model);
    return new FeedRanker(await RankModel.assemble(graph, { state, settings, evaluation }, runtime), plan);
  }

  stored(skipped: RankerPlan["skipped"]): StoredRanker {
    const { settings, evaluation, state } = this.model;
    // The table of samples is gone.
    const model = nest(rankFormat, { job: { ...settings, samples: undefined }, metrics: evaluation, state });
    return { plan: { ...this.plan, skipped }, model };
  }

  /** Nothing, for a user who gets recall's order. */
  async rank(list: CandidateList, debug?: boolean): Promise<Prediction | undefined> {
    const { slope, shift, skipped } = this.plan;
    const { user, time, context, ids, logOdds, columns } = list;
    if (skipped.includes(list.group) || ids.length === 0) return undefined;
    // The graph may have gained attributes since.
    const read = [...columns].filter(([name]) => this.model.state.inputs.header.includes(name));
    const rows = ids.map((id, at) => {
      const row: Record<string, unknown> = { [ROLES.item]: id, [ROLES.offset]: slope * logOdds[at] + shift };
      for (const [name, values] of read) if (Number.isFinite(values[at])) row[name] = values[at];
      return row;
    });
    const isTimed = time !== undefined && this.model.state.inputs.roles.time !== undefined;
    const shared = { ...this.known(context), [ROLES.user]: user, ...(isTimed && { [ROLES.time]: new Date(time) }) };
    const prediction = await this.model.predict({ rows, context: shared, debug });
    return { ...prediction, scores: keepingPlaces(prediction.scores, list.reserved) };
  }

  private known(context: CandidateList["context"] = {}): CandidateList["context"] {
    return Object.fromEntries(
      Object.entries(context)
        .filter(([name]) => hasColumn(this.plan.context, name))
        .map(([name, value]) => [this.plan.context[findColumn(this.plan.context, name, "The context")], value]),
    );
  }
}
