/** The features of a node type: each attribute's usual one, unless the job has another. */
import { z } from "zod";
import { badInput } from "../core/errors.js";
import { type Attribute, type AttributeValue, findNamed } from "../core/schema.js";
import type { Extractor, InputName } from "./extractors/extractor.js";
import {
  type Column,
  type FeaturePlan,
  FeatureSet,
  type FeatureSpec,
  type FitOptions,
  planFeatures,
} from "./feature-set.js";
import { measureOf, profileOf } from "./profile.js";

/** By name: a type of feature, a whole feature, or `false` to leave an attribute out. */
export const nodeFeaturesShape = z.record(
  z.string(),
  z.union(
    [z.string(), z.literal(false), z.looseObject({ type: z.string() })],
    "expected a type such as bins, a feature such as { type: bins, bins: 8 }, or false",
  ),
);
export type NodeFeatures = z.output<typeof nodeFeaturesShape>;

function usualFeature({ name, kind }: Attribute): FeatureSpec {
  if (kind === "number") return { name, type: "scale" };
  return kind === "vector" ? { name, type: "vector" } : { name, type: "tfidf", as: kind };
}

export function planNodeFeatures(
  attributes: readonly Attribute[],
  given: NodeFeatures = {},
  custom?: Record<string, Extractor>,
): FeaturePlan {
  const listed = Object.entries(given).flatMap(([name, spec]): FeatureSpec[] => {
    if (spec !== false) return [typeof spec === "string" ? { name, type: spec } : { ...spec, name }];
    findNamed("attribute", attributes, name);
    return [];
  });
  const findColumn = ({ name, kind: wanted }: InputName, must: boolean): Column | undefined => {
    if (!must && !attributes.some((each) => each.name === name)) return undefined;
    const { kind } = findNamed("attribute", attributes, name);
    if (wanted === "text" && (kind === "number" || kind === "vector"))
      throw badInput(`${name} is a ${kind}, and not a text.`, "Give it another type.");
    return { name, kind };
  };
  const usual = attributes.filter(({ name }) => !Object.hasOwn(given, name)).map(usualFeature);
  return planFeatures([...usual, ...listed], findColumn, custom);
}

/** Returns a function from nodes' stored values to the plan's columns. `attributes` may have gained others, or changed order, since the plan was made. */
export function columnReader(
  { columns }: FeaturePlan,
  attributes: readonly Attribute[],
): (rows: readonly AttributeValue[][]) => AttributeValue[][] {
  const places = columns.map(({ name, kind }) => {
    const place = attributes.findIndex((each) => each.name === name && each.kind === kind);
    if (place >= 0) return place;
    throw badInput(
      `The model reads the ${kind} attribute ${name}, which this graph does not have.`,
      "Load a graph that has it, or train again.",
    );
  });
  return (rows) => rows.map((row) => places.map((place) => row[place]));
}

/** Fits `plan` in place, and notes the spread of each attribute that it reads. */
export async function fitNodeFeatures(
  plan: FeaturePlan,
  attributes: readonly Attribute[],
  stored: readonly AttributeValue[][],
  options: FitOptions,
): Promise<void> {
  const rows = columnReader(plan, attributes)(stored);
  await FeatureSet.fit(plan, rows, { ...options, isForDenseRows: true });
  const valuesAt = (column: number): AttributeValue[] => rows.map((row) => row[column]);
  plan.profiles = plan.columns.map(({ kind }, at) => profileOf(measureOf(kind), valuesAt(at)));
}
