/** Features that are the label in disguise, such as one that is filled in only after a click. */
import { deviation, groupBy, mean, pick, sum } from "../../core/arrays.js";
import type { Layout } from "../../features/samples.js";
import { aucOver } from "./measures.js";
import type { Label } from "./options.js";
import type { Labelled } from "./spill-file.js";

const [MIN_ROWS, MAX_ROWS] = [30, 20_000];
const [NEAR_PERFECT, MIN_CLASS] = [0.99, 5];

/** Each row's guess is the mean label of the other rows that have its key. */
function guessesBy(keys: readonly number[], labels: Float32Array): Float32Array {
  const guesses = labels.slice().fill(mean(labels));
  for (const rows of groupBy(keys.keys(), (row) => keys[row]).values()) {
    const total = sum(pick(labels, rows));
    if (rows.length > 1) for (const row of rows) guesses[row] = (total - labels[row]) / (rows.length - 1);
  }
  return guesses;
}

function correlation(a: Float32Array, b: Float32Array): number {
  const [first, second] = [a, b].map(mean);
  const products = Float64Array.from(a, (value, at) => (value - first) * (b[at] - second));
  return mean(products) / (deviation(a) * deviation(b));
}

export function findGiveaways(
  layout: Layout,
  { samples, labels: all }: Labelled,
  at: number,
  { objective }: Label,
): string[] {
  const labels = all[at].subarray(0, MAX_ROWS);
  const positives = labels.filter((label) => label > 0).length;
  if (
    labels.length < MIN_ROWS ||
    (objective === "binary" && Math.min(positives, labels.length - positives) < MIN_CLASS)
  )
    return [];
  const tells = (guesses: Float32Array): boolean =>
    objective === "binary"
      ? Math.abs(2 * aucOver(guesses, labels) - 1) >= 2 * NEAR_PERFECT - 1
      : Math.abs(correlation(guesses, labels)) >= NEAR_PERFECT;
  const isKey = (keys: number[]): boolean => {
    const guesses = guessesBy(keys, labels);
    // Leaving a row out moves its guess away from its label, so only a positive relation counts.
    return correlation(guesses, labels) > 0 && tells(guesses);
  };
  const numbers = layout.numbers.filter(({ kind, start }) => {
    const values = samples.numbers.column(start).subarray(0, labels.length);
    return (
      isKey(Array.from(values, (value) => +Number.isNaN(value))) ||
      (kind === "number" && tells(values.map((value) => value || 0)))
    );
  });
  const fields = layout.fields.filter(
    ({ isWide }, field) =>
      !isWide &&
      isKey(Array.from(labels, (_, row) => samples.entries.row(row * layout.fields.length + field)[0] ?? -1)),
  );
  return [...numbers, ...fields].map(({ name }) => name);
}
