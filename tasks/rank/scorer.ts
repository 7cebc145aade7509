/** What has been learned, whichever way. */

import type { RawValue } from "../../features/extractors/extractor.js";
import type { FeatureSet } from "../../features/feature-set.js";
import { type Layout, SampleEncoder, type Samples } from "../../features/samples.js";
import { DenseStore } from "../../ranking/dense-store.js";
import { RankNetwork } from "../../ranking/network.js";
import { Matrix } from "../../tensor/matrix.js";
import { runPlan } from "../../tensor/plan/recorder.js";
import { sigmoid } from "../../training/metrics.js";
import { scoring } from "../../training/pass.js";
import { predictForest } from "../../training/trees/forest.js";
import type { ForestsState, NetworkState, StreamState } from "./format.js";
import { type Label, OFFSET } from "./options.js";
import { openStreamScorer, type StreamSource } from "./stream/scorer.js";

export type ScorerState = NetworkState | ForestsState;

export interface Scorer<Batch = Samples> {
  /** For each label, each sample's margin: a logit, or a value. */
  margins(batch: Batch): Promise<Float32Array[]>;
  dispose(): void;
}

/** A scorer of whole raw rows. */
export interface RowsScorer extends Scorer<readonly RawValue[][]> {
  /** Where its features have a fixed vocabulary, rows also have an encoded form. */
  encoded?: { encoder: SampleEncoder; scorer: Scorer };
}

/** What trees read. An id that a bag lacks is a missing value. */
export function treeInputs(
  { fields, width }: Layout,
  terms: ReadonlyMap<number, number>,
  { numbers, entries, values }: Samples,
): Matrix {
  if (fields.length === 0) return numbers;
  const singles = fields.filter(({ kind }) => kind === "id").length;
  const inputs = new Matrix(numbers.rows, width + singles + terms.size);
  inputs.values.fill(Number.NaN);
  for (let row = 0; row < numbers.rows; row++) {
    const first = row * inputs.columns;
    if (width > 0) inputs.values.set(numbers.row(row), first);
    for (let field = 0, single = first + width; field < fields.length; field++) {
      const [{ kind, start }, cell] = [fields[field], row * fields.length + field];
      for (let at = entries.offsets[cell]; at < entries.offsets[cell + 1]; at++) {
        const term = kind === "id" ? undefined : terms.get(entries.indexes[at]);
        if (kind === "id") inputs.values[single] = entries.indexes[at] - start;
        else if (term !== undefined) inputs.values[first + width + singles + term] = values[at];
      }
      if (kind === "id") single++;
    }
  }
  return inputs;
}

/** The column of the trees' inputs that they add to, if the job has an `offset`. */
export const offsetColumn = ({ numbers }: Layout): number | undefined =>
  numbers.find(({ name }) => name === OFFSET)?.start;

export function networkScorer(network: RankNetwork<Samples>, labels: readonly Label[]): Scorer {
  return {
    async margins(samples) {
      const logits = await runPlan(() => network.apply(samples, scoring));
      return labels.map(({ centre, spread }, at) => logits.column(at).map((logit) => centre + spread * logit));
    },
    dispose: () => network.parameters.dispose(),
  };
}

export function scorerOf(state: ScorerState, layout: Layout, labels: readonly Label[]): Scorer {
  if (state.kind === "network")
    return networkScorer(new RankNetwork(state.plan, new DenseStore(layout), state.weights), labels);
  const offset = offsetColumn(layout);
  const terms = new Map(state.terms.map((index, at) => [index, at]));
  return {
    async margins(samples) {
      const inputs = treeInputs(layout, terms, samples);
      return state.forests.map((forest) => predictForest(forest, inputs, offset));
    },
    dispose() {},
  };
}

export async function openScorer(
  state: ScorerState | StreamState,
  features: FeatureSet,
  labels: readonly Label[],
  source: StreamSource,
): Promise<RowsScorer> {
  if (state.kind === "stream") return openStreamScorer(state, features, labels[0], source);
  const encoder = new SampleEncoder(features);
  const scorer = scorerOf(state, encoder.layout, labels);
  return {
    margins: async (rows) => scorer.margins(await encoder.encode(rows)),
    dispose: scorer.dispose,
    encoded: { encoder, scorer },
  };
}

/** A binary label's score is a probability. */
export const scoresOf = (margins: Float32Array, { objective }: Label): Float32Array =>
  objective === "binary" ? margins.map(sigmoid) : margins;
