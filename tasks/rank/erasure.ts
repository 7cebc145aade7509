/** Takes erased people out of a ranker. One who is asked about afterwards is scored as anyone whom it never met. */
import type { Vocabulary } from "../../features/extractors/tfidf.js";
import { type Feature, FeatureSet } from "../../features/feature-set.js";
import { saltsOf } from "../../features/key-encoder.js";
import { layoutOf } from "../../features/samples.js";
import type { Erasures } from "../../loaders/erasure/erasures.js";
import { idTypesOf } from "../../loaders/erasure/id-columns.js";
import { firstRowsOf, ID_TABLES } from "../../ranking/dense-store.js";
import { forgetChanges } from "../../training/sparse/forgetting.js";
import type { StateEraser } from "../graph-erasure.js";
import { eraseFromRecall } from "../recall/erasure.js";
import { readTowers } from "../recall/kept-towers.js";
import type { InputsState, RankState } from "./format.js";
import { extractorsOf } from "./inputs.js";

/** It keeps a term's place in a vocabulary, and is no cell's text. */
const ERASED_TERM = "\0";
/** The id of a vocabulary's first term, by extractor. */
const FIRST_IDS: Record<string, number> = { enum: 2, words: 0, tfidf: 0 };

const isVocabulary = (state: unknown): state is string[] =>
  Array.isArray(state) && state.every((term) => typeof term === "string");

/** The node types whose ids a column has, of which these are some. */
async function typesOf(erasures: Erasures, inputs: InputsState, name: string, values: string[]): Promise<string[]> {
  const known = erasures.graph.schema.nodes.map((type) => type.name);
  const side = (["user", "item"] as const).find((each) => inputs.roles[each] === name);
  const type = side && (inputs.types[side] ?? known.find((each) => each === side));
  if (type) return [type];
  // Another node's attribute keeps its value in the store, and so must keep its meaning in the model.
  if (!inputs.header.includes(name) && !/\.history\.[^.]+$/.test(name)) return [];
  return idTypesOf(erasures, side && values.length > 0 ? "id" : name, values);
}

/** Returns the places of the terms that it has erased. */
async function eraseTerms(
  eraser: StateEraser,
  inputs: InputsState,
  column: string,
  terms: string[],
): Promise<number[]> {
  const { erasures } = eraser;
  const left = terms.filter((term) => term !== ERASED_TERM);
  const types = await typesOf(erasures, inputs, column, left);
  const isErased = (term: string): boolean =>
    types.some((type) => erasures.hasWord(type, term)) || erasures.isNamedBy(term);
  const places = [...terms.keys()].filter((at) => isErased(terms[at]));
  for (const at of places) terms[at] = ERASED_TERM;
  eraser.isChanged ||= places.length > 0;
  return places;
}

const columnOf = ({ plan }: InputsState, { inputs: [input] }: Feature): string | undefined => plan.columns[input]?.name;

/** Returns, by feature, the ids that it gave to erased people. */
export async function eraseFromInputs(eraser: StateEraser, inputs: InputsState): Promise<Map<string, number[]>> {
  const { columns, features, profiles = [] } = inputs.plan;
  const erased = new Map<string, number[]>();
  for (const feature of features) {
    const { name, type } = feature;
    const state = type === "tfidf" ? (feature.state as Vocabulary).terms : feature.state;
    if (!isVocabulary(state)) continue;
    const places = await eraseTerms(eraser, inputs, columnOf(inputs, feature) ?? name, state);
    if (places.length === 0 || !(type in FIRST_IDS)) continue;
    const ids = places.map((place) => FIRST_IDS[type] + place);
    erased.set(name, ids);
  }
  for (const [at, { terms }] of profiles.entries()) await eraseTerms(eraser, inputs, columns[at].name, terms);
  for (const [name, stored] of Object.entries(inputs.towers)) {
    const towers = readTowers(name, stored);
    eraseFromRecall(eraser, towers.state);
    inputs.towers[name] = towers;
  }
  return erased;
}

/** The keys that a stream's features give to erased people. Those of crosses cannot be listed, and go stale instead. */
export async function erasedKeys(erasures: Erasures, inputs: InputsState): Promise<Int32Array> {
  const keys: number[] = [];
  for (const feature of inputs.plan.features) {
    if (!["key", "keys"].includes(feature.type) || feature.inputs.length > 1) continue;
    const types = await typesOf(erasures, inputs, columnOf(inputs, feature) ?? feature.name, []);
    const salt = saltsOf([feature]);
    for (const { type, idKeys, otherKeys } of erasures.people)
      for (const [at, word] of [...otherKeys, ...(types.includes(type) ? idKeys : [])].entries())
        keys.push(word ^ salt[at % 2]);
  }
  return new Int32Array(keys);
}

export async function eraseFromRanker(eraser: StateEraser, { inputs, scorer }: RankState): Promise<void> {
  const erased = await eraseFromInputs(eraser, inputs);
  if (scorer.kind === "stream" && forgetChanges(scorer.changes, await erasedKeys(eraser.erasures, inputs)))
    eraser.isChanged = true;
  // A tree knows a term only by its place, which now has no name.
  if (scorer.kind !== "network" || erased.size === 0) return;
  const layout = layoutOf(new FeatureSet(inputs.plan, extractorsOf(inputs)));
  for (const { name, isWide } of Object.values(ID_TABLES)) {
    const { starts } = firstRowsOf(layout, isWide);
    for (const [feature, ids] of erased) {
      const start = starts.get(feature);
      const rows = start === undefined ? [] : ids.map((id) => start + id);
      eraser.zeroRows(scorer.weights[name], rows);
    }
  }
}
