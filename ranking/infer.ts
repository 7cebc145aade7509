/** The features that a column's values suggest, for each kind of model. */
import type { ColumnKind } from "../features/extractors/extractor.js";
import type { FeatureSpec } from "../features/feature-set.js";

export interface Candidate {
  name: string;
  kind: ColumnKind | "sparse" | "items";
  /** About how many different values it has. */
  distinct: number;
}

/** Past this, a vocabulary from a sample of the rows would miss too many. */
const MAX_ENUM = 20_000;
const [MAX_CROSSED, MAX_CROSS_SIZE] = [8, 50];

/** `item` is the feature that gives the items' ids. */
function featuresOf({ name, kind, distinct }: Candidate, isTrees: boolean, item?: string): FeatureSpec[] {
  if (kind === "number")
    return isTrees
      ? [{ name, type: "raw" }]
      : [{ name, type: "scale" }, ...(distinct > 2 ? [{ name: `${name} bins`, type: "bins", column: name }] : [])];
  if (kind === "category" || kind === "id") return [{ name, type: distinct > MAX_ENUM && !isTrees ? "hash" : "enum" }];
  if (kind === "time")
    return ["hour", "weekday"].map((part) => ({ name: `${name} ${part}`, type: "clock", column: name, part }));
  if (kind === "items" && item !== undefined && !isTrees) return [{ name, type: "sequence", target: item }];
  return [{ name, type: kind === "vector" || kind === "sparse" ? kind : "words" }];
}

export function inferFeatures(candidates: readonly Candidate[], model: string, item?: string): FeatureSpec[] {
  // A sequence comes after its target.
  const ordered = candidates.toSorted((a, b) => Number(a.kind === "items") - Number(b.kind === "items"));
  const features = ordered.flatMap((candidate) => featuresOf(candidate, model === "gbdt", item));
  if (model !== "wide_deep") return features;
  const small = candidates
    .filter(({ kind, distinct }) => kind === "category" && distinct <= MAX_CROSS_SIZE)
    .slice(0, MAX_CROSSED);
  const crosses = small.flatMap((first, at) =>
    small.slice(at + 1).map((second) => ({
      name: `${first.name} × ${second.name}`,
      type: "cross",
      of: [first.name, second.name],
      buckets: 8 * first.distinct * second.distinct,
    })),
  );
  return [...features, ...crosses];
}
