/** Whether a stream's model may go live, by how it scored samples that it had not yet learned from. */
import { concatenate, mean, sum } from "../../../core/arrays.js";
import { aucSignificance } from "../../../training/metrics.js";
import { evaluateLabel } from "../evaluation.js";
import type { LabelResult } from "../format.js";
import { aucOver, byGroup, lossOf, type Targets, weightedMean } from "../measures.js";
import type { Label, Objective } from "../options.js";
import type { GateSettings } from "./options.js";

/** A batch's margins, labels, weights and groups, one after another. Groups are the bits of their words. */
export type Scored = Float32Array;

/** The latest so many samples are judged, and no fewer than the second. */
export const [MOST_EVALUATED, LEAST_EVALUATED] = [262_144, 200];
/** Standard errors above chance, over all and in the latest third. A stream is judged thousands of times, and luck must not pass. */
const [SURE, SURE_LATELY] = [5, 3];
const CALIBRATION = 0.25;
/** A fall of this much from the live version's merit is refused, unless it lasts: then the world has changed. */
const [MAX_FALL, LASTING] = [0.05, 3];

export function scoredOf(margins: Float32Array, { labels, weights, groups }: Targets): Scored {
  const scored = new Float32Array(4 * margins.length);
  for (const [at, values] of [margins, labels, weights].entries()) scored.set(values, at * margins.length);
  new Int32Array(scored.buffer).set(groups, 3 * margins.length);
  return scored;
}

export const rowsIn = (batches: readonly Scored[]): number => sum(batches.map(({ length }) => length / 4));

type Rows = Targets & { margins: Float32Array };

function joined(batches: readonly Scored[]): Rows {
  const [margins, labels, weights, groups] = [0, 1, 2, 3].map((column) => {
    const parts = batches.map(
      ({ buffer, byteOffset, length }) => new Int32Array(buffer, byteOffset + column * length, length / 4),
    );
    return new Float32Array(concatenate(parts).buffer);
  });
  return { margins, labels, weights, groups: new Int32Array(groups.buffer) };
}

function latest({ margins, labels, weights, groups }: Rows, share: number): Rows {
  const from = Math.floor((1 - share) * labels.length);
  return {
    margins: margins.subarray(from),
    labels: labels.subarray(from),
    weights: weights.subarray(from),
    groups: groups.subarray(from),
  };
}

/** How well the margins order the labels, from 0 to 1 with ½ for chance; and the standard error that chance would have. */
function signalOf(objective: Objective, { margins, labels, groups }: Rows): { merit: number; error: number } {
  if (objective === "binary") {
    const clicks = sum(labels);
    return { merit: aucOver(margins, labels), error: 0.5 / aucSignificance(1, clicks, labels.length - clicks) };
  }
  // Each term is as likely above 0 as below it where there is no signal.
  const agreement = (rows: number[]): number[] =>
    rows.flatMap((a, at) =>
      rows
        .slice(at + 1, at + 33)
        .flatMap((b) =>
          labels[a] === labels[b] ? [] : [Math.sign(margins[a] - margins[b]) * Math.sign(labels[a] - labels[b])],
        ),
    );
  const sets =
    objective === "pairwise"
      ? byGroup(groups)
      : Array.from({ length: labels.length >> 2 }, (_, at) => [0, 1, 2, 3].map((row) => 4 * at + row));
  const terms = sets.map(agreement).flatMap((signs) => (signs.length > 0 ? [mean(signs)] : []));
  return { merit: (1 + mean(terms)) / 2, error: Math.sqrt(mean(terms.map((term) => term * term)) / terms.length) / 2 };
}

export interface GateResult {
  rows: number;
  result: LabelResult;
  merit: number;
  /** Why it may not go live. */
  refusal?: string;
  hasFallen?: boolean;
}

/** `live` has the merit of the version that this run last promoted, and how often a fall from it has been refused. */
export function evaluateGate(
  label: Label,
  batches: readonly Scored[],
  limits: GateSettings = {},
  live: { merit?: number; falls: number } = { falls: 0 },
): GateResult {
  const { objective } = label;
  const all = joined(batches);
  const rows = all.labels.length;
  const lately = latest(all, 1 / 3);
  const averageOf = ({ labels, weights }: Rows): number => weightedMean(weights, (row) => labels[row]);
  const groups = objective === "pairwise" ? all.groups : undefined;
  const result = { ...evaluateLabel(label, all.margins, all, groups, averageOf(all)), giveaways: [] };
  const [whole, { merit, error }, last] = [all, lately, latest(all, 1 / 30)].map((each) => signalOf(objective, each));
  const refused = (refusal: string, hasFallen?: boolean): GateResult => ({ rows, result, merit, refusal, hasFallen });
  if (!(whole.merit - 0.5 > SURE * whole.error)) return refused("its scores are no better than chance");
  if (!(merit - 0.5 > SURE_LATELY * error)) return refused("its latest scores are no better than chance");
  if (last.merit + SURE_LATELY * last.error < merit - MAX_FALL) return refused("its scores have just collapsed");
  const usual = averageOf(lately);
  const flat = lately.margins.map(() => (objective === "binary" ? Math.log(usual / (1 - usual)) : usual));
  if (objective !== "pairwise" && !(lossOf(objective, lately.margins, lately) < lossOf(objective, flat, lately)))
    return refused("its latest loss is above a constant's");
  const ratio = result.predictedOverObserved ?? 1;
  const allowed =
    limits.calibration ??
    (objective === "binary" ? CALIBRATION + 3 / Math.sqrt(sum(all.labels)) : Number.POSITIVE_INFINITY);
  if (Math.abs(ratio - 1) > allowed) return refused(`it predicts ${ratio.toFixed(2)} times what was observed`);
  if ((result.auc ?? 1) < (limits.auc ?? 0)) return refused(`its AUC is below ${limits.auc}`);
  for (const name of ["mae", "rmse"] as const)
    if ((result[name] ?? 0) > (limits[name] ?? Number.POSITIVE_INFINITY))
      return refused(`its ${name.toUpperCase()} is above ${limits[name]}`);
  if (merit + SURE_LATELY * error < (live.merit ?? 0) - MAX_FALL && live.falls < LASTING)
    return refused("it orders samples much worse than the live version did", true);
  return { rows, result: { ...result, beatsConstant: true }, merit };
}
