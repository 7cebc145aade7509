import { batches } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { type Attribute, type AttributeKind, type AttributeValue, nodeType } from "../../core/schema.js";
import { termsOf } from "../../features/terms.js";
import { Matrix } from "../../tensor/matrix.js";
import type { LookalikeModel } from "./model.js";
import { countSeedFriends } from "./seed-friends.js";

export interface Explanation {
  /** The user's own attributes that raised their score most, such as `city: Paris`. */
  reasons: string[];
  seedFriends: number;
}

const MAX_REASONS = 3;
/** In logits. A smaller effect is noise. */
const MIN_EFFECT = 0.05;

/** Explains scores by setting one attribute at a time to the average user's, and seeing how far the score falls. */
export async function explainerOf(model: LookalikeModel): Promise<(distinct: Int32Array) => Promise<Explanation[]>> {
  const { data, blend } = model;
  const { attributes } = nodeType(data.graph.schema, data.type);
  const seeds = await model.seeds();
  const everyone = new Random(data.seed, "explain").places(data.count, 2000);
  const [ofSeeds, ofAll] = await Promise.all(
    [seeds.subarray(0, 10_000), everyone].map((nodes) => data.graph.attributesOf(data.type, nodes)),
  );
  const seedShares = attributes.map(({ kind }, at) => {
    const all = termShares(ofAll, at, kind);
    return new Map([...termShares(ofSeeds, at, kind)].map(([term, share]) => [term, share - (all.get(term) ?? 0)]));
  });
  const average = (await data.rows.read(everyone)).centre();
  const friends = await countSeedFriends(data, seeds);
  const groups = data.inputs.groups.filter(({ isOfScoredType, origin }) => isOfScoredType && origin === "attribute");

  return async (nodes) => {
    const explanations: Explanation[] = [];
    for (const [batch] of batches(nodes, 1024)) {
      const rows = await data.rows.read(batch);
      const values = await data.graph.attributesOf(data.type, batch);
      const logits = await blend.score(batch);
      const effects: Float32Array[] = [];
      for (const { name, start, width } of groups) {
        const plain = new Matrix(rows.rows, rows.columns, rows.values.slice());
        for (let row = 0; row < plain.rows; row++) plain.row(row).set(average.subarray(start, start + width), start);
        const lessened = await blend.score(batch, { rows: plain, bags: await data.inputs.bags(batch, name) });
        effects.push(lessened.map((logit, row) => logits[row] - logit));
      }
      for (const [row, node] of batch.entries()) {
        const strongest = [...groups.keys()]
          .filter((at) => effects[at][row] >= MIN_EFFECT)
          .sort((a, b) => effects[b][row] - effects[a][row]);
        const reasons = strongest.map((group) => {
          const at = attributes.findIndex(({ name }) => name === groups[group].attribute);
          return at < 0 ? groups[group].name : describe(attributes[at], values[row][at], seedShares[at]);
        });
        explanations.push({ reasons: [...new Set(reasons)].slice(0, MAX_REASONS), seedFriends: friends[node] });
      }
    }
    return explanations;
  };
}

/** `seedShares` says how much commoner each term is among the seeds. */
function describe({ name, kind }: Attribute, value: AttributeValue, seedShares: Map<string, number>): string {
  if (value instanceof Float32Array) return name;
  if (value === null || kind === "number") return `${name}: ${value ?? "missing"}`;
  const excess = (term: string): number => seedShares.get(term) ?? -1;
  const terms = [...new Set(termsOf(kind, value))].sort((a, b) => excess(b) - excess(a));
  return `${name}: ${terms.slice(0, 3).join(" ")}`;
}

/** The share of rows that have each category, word or token. */
export function termShares(
  rows: readonly AttributeValue[][],
  column: number,
  kind: AttributeKind,
): Map<string, number> {
  const shares = new Map<string, number>();
  for (const { [column]: value } of rows) {
    for (const term of new Set(termsOf(kind, value))) shares.set(term, (shares.get(term) ?? 0) + 1 / rows.length);
  }
  return shares;
}
