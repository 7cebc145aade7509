/** A vector is centred, and scaled as a whole, so that its geometry is kept. */
import { badInput } from "../../core/errors.js";
import { floats } from "../../core/slabs.js";
import { asList, asNumber, type BuiltFeature, extractor, type RawValue, type VectorEncoding } from "./extractor.js";

/** In root-mean-square units: one wild vector must not swamp a model. */
const LIMIT = 10;

export function fitVector(present: readonly Float32Array[]): VectorEncoding {
  const width = present[0]?.length ?? 0;
  const totals = new Float64Array(width);
  for (const vector of present) for (let at = 0; at < width; at++) totals[at] += vector[at];
  const centre = Float32Array.from(totals, (total) => total / present.length);
  let squares = 0;
  for (const vector of present) for (let at = 0; at < width; at++) squares += (vector[at] - centre[at]) ** 2;
  return { kind: "vector", centre, scale: squares > 0 ? Math.sqrt((present.length * width) / squares) : 1 };
}

const asVector = (value: RawValue): Float32Array =>
  value instanceof Float32Array ? value : Float32Array.from(asList(value), asNumber);

export function vectorFeature({ centre, scale }: VectorEncoding): BuiltFeature {
  return {
    kind: "vector",
    size: centre.length,
    extract([value]) {
      if (value === null || centre.length === 0) return null;
      const out = floats(centre.length);
      const given = asVector(value);
      if (given.length !== out.length)
        throw badInput(
          `It has ${given.length} numbers, and had ${out.length} in training.`,
          "Give as many, or train again.",
        );
      for (let at = 0; at < out.length; at++) {
        const scaled = (given[at] - centre[at]) * scale;
        out[at] = scaled > LIMIT ? LIMIT : Math.max(scaled, -LIMIT);
      }
      return out;
    },
  };
}

export const vector = extractor({
  options: {},
  reads: "vector",
  fit: (values) => fitVector(values.map(asVector)),
  build: (_, encoding) => ({ ...vectorFeature(encoding), encoding }),
});
