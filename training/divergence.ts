import { badInput } from "../core/errors.js";

/** Ends training at a loss, gradient or weight that is NaN or infinite. */
export function mustBeFinite(values: Float32Array): void {
  // Either has every bit of its exponent set, so that adding one to the exponent carries into the sign.
  const bits = new Int32Array(values.buffer, values.byteOffset, values.length);
  let carries = 0;
  for (let at = 0; at < bits.length; at++) carries |= (bits[at] & 0x7f800000) + 0x00800000;
  if (carries >= 0) return;
  throw badInput(
    "Training diverged.",
    "Scale any raw numbers, lower `rate` if the job has one, and check any model of your own.",
  );
}
