/** The gate's evidence for a ranker: each label's loss or NDCG, beside a constant's and the live version's. */
import { pick, range } from "../../core/arrays.js";
import { folded } from "../../loaders/tables/column-names.js";
import { type Comparison, comparePaired } from "../../training/registry/comparison.js";
import type { LiveVersion } from "../task.js";
import type { Holdout, ScoredRows } from "./holdout.js";
import { byGroup, meanNdcg, NDCG_AT } from "./measures.js";
import type { RankModel } from "./model.js";
import type { Label } from "./options.js";

/** One sure mistake must not outweigh every other row. */
const LEAST_CHANCE = 1e-7;

/** `rival` has a score for each of the rows. */
export function compareScores(
  { name, objective }: Label,
  { scores, labels, weights, groups }: ScoredRows,
  rival: Float32Array,
  against: string,
): Comparison[] {
  if (objective === "pairwise") {
    const members = byGroup(groups ?? new Int32Array(labels.length)).map((rows) => Int32Array.from(rows));
    const gainsOf = (all: Float32Array): number[] =>
      members
        .map((rows) => meanNdcg(pick(all, rows), { labels: pick(labels, rows), weights, groups: rows.map(() => 0) }))
        .filter((gain) => !Number.isNaN(gain));
    const measure = `NDCG@${NDCG_AT} of ${name}`;
    return comparePaired({ against, measure, unit: "groups", candidate: gainsOf(scores), rival: gainsOf(rival) });
  }
  const lossesOf = (all: Float32Array): number[] =>
    Array.from(all, (score, row) =>
      objective === "regression"
        ? (score - labels[row]) ** 2
        : -Math.log(Math.max(LEAST_CHANCE, labels[row] > 0 ? score : 1 - score)),
    );
  const measure = `${objective === "regression" ? "squared error" : "log loss"} of ${name}`;
  const losses = { candidate: lossesOf(scores), rival: lossesOf(rival), isLoss: true };
  return comparePaired({ against, measure, unit: "rows", ...losses, weights, clusters: groups });
}

export const someRows = ({ scores, labels, weights, groups }: ScoredRows, rows: Int32Array): ScoredRows => ({
  scores: pick(scores, rows),
  labels: pick(labels, rows),
  weights: pick(weights, rows),
  groups: groups && rows.map((row) => groups[row]),
});

/** Where a version has the same label, or else -1. */
export const placeOfLabel = ({ state }: RankModel, { name, objective }: Label): number =>
  state.labels.findIndex((each) => folded(each.name) === folded(name) && each.objective === objective);

/** A version that does not say how far its rows went has learned from none after it was saved. */
export const horizonOf = ({ evaluation }: RankModel, created: number): number => evaluation.latest ?? created;

/** For each of its labels, the live version's scores for some held-out rows. It reads the table in its own way. */
async function liveScores(model: RankModel, live: RankModel, holdout: Holdout, rows: Int32Array) {
  // Only training needs DuckDB, which a server can then do without.
  const { Workspace } = await import("../../loaders/tables/workspace.js");
  const { SampleTable } = await import("./sample-table.js");
  const places = new Map(Array.from(rows, (row, at) => [holdout.ordinals[row], at]));
  const scores = live.state.labels.map(() => new Float32Array(rows.length));
  const { reading } = model.state.inputs;
  const missing = [...(reading.missing ?? []), ...(live.state.inputs.reading.missing ?? [])];
  await Workspace.use(async (workspace) => {
    const options = { ...reading, missing };
    const table = await SampleTable.open(workspace, holdout.table, options, { columns: live.inputs.given });
    for await (const part of table.read({ only: [...places.keys()] }))
      for (const [label, values] of (await live.score(await live.inputs.complete(part.rows))).entries())
        for (const [at, ordinal] of part.ordinals.entries()) scores[label][places.get(ordinal) as number] = values[at];
  });
  return scores;
}

export async function compareRanker(model: RankModel, live: LiveVersion<RankModel>): Promise<Comparison[]> {
  const { holdout } = model;
  if (!holdout) return [];
  const { labels } = model.state;
  const constants = holdout.labels.flatMap((scored, at) =>
    compareScores(labels[at], scored, scored.scores.slice().fill(holdout.averages[at]), "a constant"),
  );
  if (model.state.inputs.roles.time === undefined) return constants;
  const direct = await live.compareOn(model.graph, async (rival, created) => {
    const horizon = horizonOf(rival, created);
    const newer = range(0, holdout.times.length).filter((row) => holdout.times[row] > horizon);
    const places = labels.map((label) => placeOfLabel(rival, label));
    if (newer.length === 0 || places.every((place) => place < 0)) return [];
    const scores = await liveScores(model, rival, holdout, newer);
    return places.flatMap((place, at) =>
      place < 0 ? [] : compareScores(labels[at], someRows(holdout.labels[at], newer), scores[place], "live"),
    );
  });
  return [...constants, ...direct];
}
