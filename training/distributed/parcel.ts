/** Plain data as an outline and its arrays. The arrays travel as they lie, so that their size has no limit. */

import { largeArray } from "../../core/large-arrays.js";
import { Matrix } from "../../tensor/matrix.js";
import { withPartsReplaced } from "../registry/state-file.js";

const KINDS = { Uint8Array, Int32Array, Uint32Array, Float32Array, Float64Array };
type Kind = keyof typeof KINDS;

export interface Parcel {
  value: unknown;
  arrays: ArrayBufferView[];
}

export function outlineOf(whole: unknown): Parcel {
  const arrays: ArrayBufferView[] = [];
  const outline = (part: object): unknown => {
    if (part instanceof Matrix) return { $matrix: [part.rows, part.columns, outline(part.values)] };
    if (!ArrayBuffer.isView(part)) return undefined;
    arrays.push(part);
    return { $array: [(part as Uint8Array)[Symbol.toStringTag], (part as Uint8Array).length] };
  };
  return { value: withPartsReplaced(whole, outline), arrays };
}

/** The data of an outline, with arrays that are still to be filled. */
export function blankOf(outline: unknown): Parcel {
  const arrays: ArrayBufferView[] = [];
  const blank = (part: object): unknown => {
    if ("$matrix" in part) {
      const [rows, columns, values] = part.$matrix as [number, number, object];
      return new Matrix(rows, columns, blank(values) as Float32Array);
    }
    if (!("$array" in part)) return undefined;
    const [kind, length] = part.$array as [Kind, number];
    return arrays[arrays.push(largeArray<ArrayBufferView>(KINDS[kind], length)) - 1];
  };
  return { value: withPartsReplaced(outline, blank), arrays };
}
