import { mean } from "../../../core/arrays.js";
import { Random } from "../../../core/random.js";
import { nodeType } from "../../../core/schema.js";
import type { GraphDataset } from "../../../gnn/graph-dataset.js";
import { percent } from "../../../training/html.js";
import { auc } from "../../../training/metrics.js";
import { termShares } from "../explain.js";
import { countSeedFriends } from "../seed-friends.js";

/** One way in which an audience differs from the users that it was chosen from. */
export interface Trait {
  name: string;
  audience: string;
  everyone: string;
  /** From 0 to 1. For a share, the gap between the two; for a number, how far their ranks are from mixed. */
  gap: number;
}

export type Described = Pick<GraphDataset, "graph" | "type" | "view" | "seed">;

const SAMPLE = 2000;
const MAX_TRAITS = 14;
const MAX_PER_ATTRIBUTE = 5;
const MIN_GAP = 0.04;
/** A trait of fewer people than this could point to one of them. */
const MIN_PEOPLE = 5;

function numberTrait(name: string, [audience, everyone]: number[][]): Trait[] {
  if (audience.length < MIN_PEOPLE || everyone.length < MIN_PEOPLE) return [];
  const median = (values: number[]): string =>
    Float64Array.from(values).sort()[values.length >> 1].toLocaleString("en", { maximumSignificantDigits: 4 });
  const trait = {
    name: `${name} (median)`,
    audience: median(audience),
    everyone: median(everyone),
    gap: Math.abs(2 * auc(audience, everyone) - 1),
  };
  return trait.audience === trait.everyone ? [] : [trait];
}

const shareTrait = (name: string, audience: number, everyone: number): Trait => ({
  name,
  audience: percent(audience),
  everyone: percent(everyone),
  gap: Math.abs(audience - everyone),
});

export async function traitsOf(
  data: Described,
  seeds: Int32Array,
  audience: Int32Array,
  candidates: Int32Array,
): Promise<Trait[]> {
  const random = new Random(data.seed, "traits");
  const samples = [audience, candidates].map((nodes) => random.choose(nodes, SAMPLE).sort());
  const rows = await Promise.all(samples.map((nodes) => data.graph.attributesOf(data.type, nodes)));
  const traits = nodeType(data.graph.schema, data.type).attributes.flatMap(({ name, kind }, at): Trait[] => {
    if (kind === "number")
      return numberTrait(
        name,
        rows.map((group) => group.map((row) => row[at]).filter((value) => typeof value === "number")),
      );
    const [chosen, all] = rows.map((group) => termShares(group, at, kind));
    return [...chosen]
      .filter(([term, share]) => share * samples[0].length > MIN_PEOPLE - 0.5 && share > (all.get(term) ?? 0))
      .map(([term, share]) =>
        shareTrait(`${name} ${kind === "category" ? "is" : "has"} ${term}`, share, all.get(term) ?? 0),
      )
      .sort((a, b) => b.gap - a.gap)
      .slice(0, MAX_PER_ATTRIBUTE);
  });
  const degrees = await Promise.all(samples.map((nodes) => data.view.degrees(data.type, nodes)));
  for (const [at, { name }] of data.view.relations.filter(({ from }) => from === data.type).entries()) {
    const counts = degrees.map((group) => [...group[at]]);
    traits.push(...numberTrait(`Number of ${name} edges`, counts));
  }
  const friends = await countSeedFriends(data, seeds);
  const [near, usual] = samples.map((nodes) => mean(nodes.map((node) => Math.min(1, friends[node]))));
  traits.push(shareTrait("Has a friend among the seeds", near, usual));
  return traits
    .filter(({ gap }) => gap >= MIN_GAP)
    .sort((a, b) => b.gap - a.gap)
    .slice(0, MAX_TRAITS);
}
