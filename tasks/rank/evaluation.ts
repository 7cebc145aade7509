import { mean, pick, range, sum } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { type Layout, type Samples, SamplesBuilder } from "../../features/samples.js";
import { aucSignificance } from "../../training/metrics.js";
import type { Dataset } from "./dataset.js";
import type { LabelResult, RankEvaluation } from "./format.js";
import { findGiveaways } from "./giveaways.js";
import type { ScoredRows } from "./holdout.js";
import {
  aucOver,
  inBatches,
  lossOf,
  marginsOver,
  meanNdcg,
  NDCG_AT,
  perUserAuc,
  type Targets,
  weightedMean,
} from "./measures.js";
import { type Label, OFFSET } from "./options.js";
import { type Scorer, scoresOf } from "./scorer.js";

type Points = [x: number, y: number][];

const [IMPORTANCE_ROWS, MAX_FEATURES] = [4096, 200];
const unlessNan = (value: number): number | undefined => (Number.isFinite(value) ? value : undefined);

function curves(scores: Float32Array, { labels, weights }: Targets): Pick<LabelResult, "roc" | "calibration"> {
  const order = range(0, scores.length).sort((a, b) => scores[b] - scores[a]);
  const tenths = Array.from({ length: 10 }, (_, at) =>
    order.subarray(Math.floor((at * order.length) / 10), Math.floor(((at + 1) * order.length) / 10)),
  );
  const meanOver = (rows: Int32Array, values: Float32Array): number =>
    weightedMean(pick(weights, rows), (at) => values[rows[at]]);
  const positives = labels.filter((label) => label > 0).length;
  const roc: Points = [[0, 0]];
  for (let at = 0, hits = 0; at < order.length; at++) {
    hits += +(labels[order[at]] > 0);
    const point: Points[number] = [(at + 1 - hits) / (order.length - positives), hits / positives];
    if (
      scores[order[at + 1]] !== scores[order[at]] &&
      (sum(point) - sum(roc[roc.length - 1]) > 0.02 || at + 1 === order.length)
    )
      roc.push(point);
  }
  return {
    roc,
    calibration: tenths
      .filter(({ length }) => length > 0)
      .map((rows) => [meanOver(rows, scores), meanOver(rows, labels)]),
  };
}

export function evaluateLabel(
  label: Label,
  margins: Float32Array,
  targets: Targets,
  users: Int32Array | undefined,
  average: number,
): Omit<LabelResult, "giveaways"> {
  const { name, objective } = label;
  const { labels, weights } = targets;
  const scores = scoresOf(margins, label);
  const flat = margins.map(() => (objective === "binary" ? Math.log(average / (1 - average)) : average));
  const [loss, plain] = [margins, flat].map((each) => lossOf(objective, each, targets));
  const ndcg = users && unlessNan(meanNdcg(scores, targets));
  const isBinary = labels.every((value) => value === 0 || value === 1);
  const ranking = isBinary
    ? { auc: aucOver(scores, labels), userAuc: users && unlessNan(perUserAuc(scores, labels, users)) }
    : {};
  const { roc, calibration } = curves(scores, targets);
  const shared = { name, objective, ndcg, ...ranking, roc: isBinary ? roc : undefined };
  if (objective === "pairwise") return { ...shared, constant: 1 - plain, beatsConstant: loss < 0.95 * plain };
  const errors = {
    calibration,
    predictedOverObserved: unlessNan(
      weightedMean(weights, (row) => scores[row]) / weightedMean(weights, (row) => labels[row]),
    ),
    mae: weightedMean(weights, (row) => Math.abs(scores[row] - labels[row])),
    rmse: Math.sqrt(weightedMean(weights, (row) => (scores[row] - labels[row]) ** 2)),
  };
  if (objective === "regression")
    return { ...shared, ...errors, constant: Math.sqrt(plain), beatsConstant: loss < plain * (1 - 9 / labels.length) };
  const positives = sum(labels);
  return {
    ...shared,
    ...errors,
    logLoss: loss,
    constant: plain,
    beatsConstant: aucSignificance(ranking.auc ?? 0, positives, labels.length - positives) > 3,
  };
}

/** The samples, with one feature's values taken from other rows. */
function shuffled(layout: Layout, samples: Samples, name: string): Samples {
  const { rows, columns, values } = samples.numbers;
  const [builder, others] = [new SamplesBuilder(rows, layout), new Random(name).choose(range(0, rows))];
  const { start = 0, size = 0 } = layout.numbers.find((each) => each.name === name) ?? {};
  builder.numbers.values.set(values);
  for (const [row, other] of others.entries()) {
    for (let at = start; at < start + size; at++)
      builder.numbers.values[row * columns + at] = values[other * columns + at];
    for (const [field, placed] of layout.fields.entries())
      builder.copyField(samples, placed.name === name ? other : row, field);
  }
  return builder.finish();
}

export async function evaluateRanker(
  { validation, labels, layout, split, averages }: Dataset,
  scorer: Scorer,
  hasUsers: boolean,
): Promise<Pick<RankEvaluation, "heldBack"> & { scored: ScoredRows[] }> {
  if (!validation) return { scored: [] };
  const batches = inBatches(layout, validation.samples);
  const margins = await marginsOver(scorer, batches);
  const targets = validation.labels.map((values) => ({ ...validation, labels: values }));
  const results = labels.map((label, at) => ({
    ...evaluateLabel(label, margins[at], targets[at], hasUsers ? validation.users : undefined, averages[at]),
    giveaways: findGiveaways(layout, validation, at, label),
  }));
  const some = inBatches(layout, validation.samples, Math.min(IMPORTANCE_ROWS, validation.weights.length));
  const lossesOn = async (all: Samples[]): Promise<number[]> =>
    (await marginsOver(scorer, all)).map((values, at) => lossOf(labels[at].objective, values, targets[at]));
  const [usual, rises]: [number[], { name: string; share: number }[]] = [await lossesOn(some), []];
  const features = [...layout.numbers, ...layout.fields].filter(({ name }) => name !== OFFSET);
  for (const { name } of features.slice(0, MAX_FEATURES)) {
    const losses = await lossesOn(some.map((batch) => shuffled(layout, batch, name)));
    rises.push({ name, share: Math.max(0, mean(losses.map((loss, at) => (loss - usual[at]) / (usual[at] + 1e-9)))) });
  }
  const total = sum(rises.map(({ share }) => share)) || 1;
  const importance = rises.map(({ name, share }) => ({ name, share: share / total })).sort((a, b) => b.share - a.share);
  const scored = labels.map((label, at) => ({
    scores: scoresOf(margins[at], label),
    labels: validation.labels[at],
    weights: validation.weights,
    groups: hasUsers ? validation.groups : undefined,
  }));
  return { heldBack: { rows: validation.weights.length, split, labels: results, importance }, scored };
}

export const giveawayWarning = ({ name, giveaways }: LabelResult): string =>
  `Warning: ${giveaways.join(", ")} alone ${giveaways.length > 1 ? "each give" : "gives"} ${name} away. If it is not known at the time of a request, list its column under \`ignore\`.`;

export function rankVerdict({ heldBack, model }: RankEvaluation): string {
  if (!heldBack)
    return model === "imported"
      ? "The model was imported, and has not been judged."
      : "There were too few rows of each kind to hold any back, so the quality is unknown.";
  const lines = heldBack.labels.flatMap((result) => {
    const { name, objective, auc, logLoss, rmse, ndcg, constant, beatsConstant, giveaways } = result;
    const measure = {
      binary: `AUC ${auc?.toFixed(4)}, log loss ${logLoss?.toFixed(4)}`,
      regression: `RMSE ${rmse?.toPrecision(4)}`,
      pairwise: `NDCG@${NDCG_AT} ${ndcg?.toFixed(4)}`,
    }[objective];
    const line = `${beatsConstant ? "" : "No signal. "}${name}: ${measure} on ${heldBack.rows.toLocaleString("en")} ${heldBack.split === "future" ? "rows before it learned from them" : "held-back rows"}, against ${constant.toPrecision(4)} for a constant.`;
    return giveaways.length > 0 ? [line, giveawayWarning(result)] : [line];
  });
  return lines.join("\n");
}
