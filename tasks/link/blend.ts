/** A pair's logit is a weighted sum of its signals. The weights are fitted on edges that the network never saw. */
import { mean } from "../../core/arrays.js";
import { Matrix } from "../../tensor/matrix.js";
import { fitLogistic } from "../../training/logistic.js";
import type { Blend } from "./format.js";
import type { Contests } from "./negatives.js";
import { type LinkView, signalNames, signalsOf } from "./signals.js";

/** On the weights of signals in standard units, where an edge weighs 1. One source's edges tell much the same, so it is multiplied by their mean number. */
const PENALTY = 2;

export function logitsOf({ weights, bias }: Blend, signals: Matrix): Float32Array {
  return Float32Array.from({ length: signals.rows }, (_, row) =>
    signals.row(row).reduce((total, signal, at) => total + weights[at] * signal, bias),
  );
}

/** Logistic regression, in which the edges weigh as much as their negatives. Also gives each weight in standard units. */
export async function fitBlend(
  view: LinkView,
  contests: Contests,
): Promise<[Blend, { signal: string; weight: number }[]]> {
  const names = signalNames(view);
  const all = new Matrix(contests.sources.length, names.length);
  for await (const { signals, offset } of signalsOf(view, contests))
    all.values.set(signals.values, offset * all.columns);
  const edges = contests.starts.subarray(0, -1);
  const labels = new Float32Array(all.rows);
  for (const row of edges) labels[row] = 1;
  const rowWeights = labels.map((label) => label || edges.length / (all.rows - edges.length));
  const average = (values: Float32Array): number =>
    mean(values.map((value, row) => value * rowWeights[row])) / mean(rowWeights);
  const centers = names.map((_, at) => average(all.column(at)));
  const spreads = names.map((_, at) => Math.sqrt(average(all.column(at).map((value) => (value - centers[at]) ** 2))));
  const factors = spreads.map((spread) => (spread > 1e-5 ? 1 / spread : 0));
  all.values.set(all.values.map((value, at) => (value - centers[at % all.columns]) * factors[at % all.columns]));
  const penalty = (PENALTY * edges.length) / new Set(edges.map((row) => contests.sources[row])).size;
  const [{ dense, bias }] = await fitLogistic({ dense: all }, labels, [{ weights: rowWeights, penalty }]);
  const weights = dense.map((weight, at) => weight * factors[at]);
  return [
    { weights, bias: weights.reduce((total, weight, at) => total - weight * centers[at], bias) },
    names.flatMap((signal, at) => (factors[at] > 0 ? [{ signal, weight: dense[at] }] : [])),
  ];
}
