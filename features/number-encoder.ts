import { z } from "zod";
import { deviation, mean } from "../core/arrays.js";

/** A rising curve through (inputs[i], outputs[i]), flat beyond its ends. */
export const numberEncodingShape = z.object({
  kind: z.literal("number"),
  inputs: z.array(z.number()),
  outputs: z.array(z.number()),
});
export type NumberEncoding = z.output<typeof numberEncodingShape>;

const KNOTS = 129;
const WIDEST_SCORE = 4;

export function encodeNumber({ inputs, outputs }: NumberEncoding, value: number): number {
  let low = 0;
  let high = inputs.length - 1;
  if (high < 0) return 0;
  if (value <= inputs[low]) return outputs[low];
  if (value >= inputs[high]) return outputs[high];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (inputs[middle] <= value) low = middle;
    else high = middle;
  }
  // The difference of two huge numbers stays finite only if they are halved, and that of two tiny ones only if they are not.
  const scale = Number.isFinite(inputs[high] - inputs[low]) ? 1 : 0.5;
  return (
    outputs[low] +
    (outputs[high] - outputs[low]) *
      ((scale * value - scale * inputs[low]) / (scale * inputs[high] - scale * inputs[low]))
  );
}

/** Maps a number's rank to a bell curve of mean 0 and deviation 1, so that neither skew nor outliers matter. */
export function fitNumber(present: ArrayLike<number>): NumberEncoding {
  const sorted = Float64Array.from(present).sort();
  const encoding: NumberEncoding = { kind: "number", inputs: [], outputs: [] };
  for (let knot = 0, start = 0; knot < KNOTS && sorted.length > 0; knot++) {
    // The logistic curve, scaled by 1.702, is within 0.01 of the normal distribution's.
    const share = 1 / (1 + Math.exp(-1.702 * WIDEST_SCORE * ((2 * knot) / (KNOTS - 1) - 1)));
    const value = sorted[knot === 0 ? 0 : knot === KNOTS - 1 ? sorted.length - 1 : Math.floor(share * sorted.length)];
    if (value === encoding.inputs.at(-1)) continue;
    while (sorted[start] < value) start++;
    let end = start;
    while (sorted[end] === value) end++;
    const rank = (start + end) / 2 / sorted.length;
    encoding.inputs.push(value);
    encoding.outputs.push(Math.max(-WIDEST_SCORE, Math.min(WIDEST_SCORE, Math.log(rank / (1 - rank)) / 1.702)));
  }
  const scores = sorted.map((value) => encodeNumber(encoding, value));
  const centre = mean(scores);
  const spread = deviation(scores) || 1;
  return {
    ...encoding,
    outputs: encoding.outputs.map((score) =>
      Math.max(-2 * WIDEST_SCORE, Math.min(2 * WIDEST_SCORE, (score - centre) / spread)),
    ),
  };
}
