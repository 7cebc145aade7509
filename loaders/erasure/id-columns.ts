/** Which node type's ids a column holds. The user 42 is not the item 42, nor an age of 42. */

import { relationsOf } from "../../core/schema.js";
import { idRank, meaningOf } from "../people/column-names.js";
import type { Erasures } from "./erasures.js";

const SAMPLE = 1000;
const END_NAMES = /^(src|dst|source|target|from|to|\d*)$|(^|[\W_])id$/i;

/** Several types, where the column could be of any of them. `header` is empty for a list that has none. */
export async function idTypesOf(erasures: Erasures, header: string, cells: readonly string[]): Promise<string[]> {
  const { graph } = erasures;
  const types = graph.schema.nodes.map(({ name }) => name);
  const [, side, relation] = /^(user|item)\.history\.([^.]+)$/.exec(header) ?? [];
  const step = side && relationsOf(graph.schema).find(({ name }) => name === relation);
  if (step) return [step.to];
  // `user_id` suits every type, and so counts only where no other is named.
  const named = types.filter((type) => idRank(header, type) === 0 && (idRank(header, "") !== 0 || type === "user"));
  if (named.length > 0) return named;

  const values = [...new Set(cells)].filter((cell) => cell !== "").slice(0, SAMPLE);
  const saysIds = END_NAMES.test(header) || meaningOf(header, "", []).ids;
  if (!saysIds && values.every((value) => Number.isFinite(Number(value)))) return [];
  const shares = new Map<string, number>();
  for (const type of types) {
    const nodes = await graph.lookUp(type, values);
    const known = values.filter((value, at) => nodes[at] >= 0 || erasures.hasWord(type, value));
    shares.set(type, known.length / values.length);
  }
  // A list may be mostly of people whom the graph does not have. A type is ruled out by one that has many more of them.
  const least = saysIds ? 0.8 * Math.max(...shares.values()) : 0.5;
  return types.filter((type) => (shares.get(type) ?? 0) >= least);
}
