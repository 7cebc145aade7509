/** Release 0.1.0 kept an encoding for each attribute. Each is the state of an extractor that gives the same numbers. */
import { z } from "zod";
import { ATTRIBUTE_KINDS } from "../core/schema.js";
import { float32Shape } from "../core/shapes.js";
import type { Feature, FeaturePlan } from "./feature-set.js";
import { profileShape } from "./profile.js";

const encodingShape1 = z.looseObject({
  name: z.string(),
  kind: z.enum(ATTRIBUTE_KINDS),
  marksMissing: z.boolean(),
  profile: profileShape.optional(),
  centre: float32Shape.optional(),
});
type Encoding1 = z.output<typeof encodingShape1>;

function featureOf({ name, marksMissing, profile: _, ...state }: Encoding1, column: number): Feature {
  const feature = { name, options: {}, inputs: [column], use: true, state, mayBeMissing: marksMissing };
  if (state.kind === "number") return { ...feature, type: "scale" };
  if (state.kind !== "vector") return { ...feature, type: "tfidf", options: { as: state.kind } };
  if (state.centre?.length) return { ...feature, type: "vector" };
  // A vector that no node had in training gave only its missing mark, as an empty vocabulary does.
  return { ...feature, type: "tfidf", options: { as: "tokens" }, state: { terms: [], rarity: new Float32Array(0) } };
}

export function planOfEncodings(encodings: readonly Encoding1[]): FeaturePlan {
  const profiles = encodings.flatMap(({ profile }) => profile ?? []);
  return {
    columns: encodings.map(({ name, kind }) => ({ name, kind })),
    features: encodings.map(featureOf),
    profiles: profiles.length === encodings.length ? profiles : undefined,
  };
}

const typeInputsShape1 = z.looseObject({
  type: z.string(),
  encodings: z.array(encodingShape1),
  degrees: z.array(z.unknown()),
});

/** If a part of a version or a checkpoint of that release is a node type's inputs: the same, as they are kept today. */
export function upgradedInputs(part: object): object | undefined {
  const old = "encodings" in part ? typeInputsShape1.safeParse(part).data : undefined;
  if (!old) return undefined;
  const { encodings, ...rest } = old;
  return { ...rest, plan: planOfEncodings(encodings) };
}
