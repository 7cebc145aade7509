/** Plain data as an outline and its arrays. The arrays travel as they lie, so that their size has no limit. */
import { largeArray } from "../../core/large-arrays.js";
import { Matrix } from "../../tensor/matrix.js";

const KINDS = { Uint8Array, Int32Array, Uint32Array, Float32Array, Float64Array };
type Kind = keyof typeof KINDS;

export interface Parcel {
  value: unknown;
  arrays: ArrayBufferView[];
}

function mapParts(value: object, inner: (part: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map(inner);
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, inner(part)]));
}

export function outlineOf(whole: unknown): Parcel {
  const arrays: ArrayBufferView[] = [];
  const outline = (value: unknown): unknown => {
    if (value === null || typeof value !== "object") return value;
    if (value instanceof Matrix) return { $matrix: [value.rows, value.columns, outline(value.values)] };
    if (!ArrayBuffer.isView(value)) return mapParts(value, outline);
    arrays.push(value);
    return { $array: [(value as Uint8Array)[Symbol.toStringTag], (value as Uint8Array).length] };
  };
  return { value: outline(whole), arrays };
}

/** The data of an outline, with arrays that are still to be filled. */
export function blankOf(outline: unknown): Parcel {
  const arrays: ArrayBufferView[] = [];
  const blank = (value: unknown): unknown => {
    if (value === null || typeof value !== "object") return value;
    if ("$matrix" in value) {
      const [rows, columns, values] = value.$matrix as [number, number, unknown];
      return new Matrix(rows, columns, blank(values) as Float32Array);
    }
    if (!("$array" in value)) return mapParts(value, blank);
    const [kind, length] = value.$array as [Kind, number];
    return arrays[arrays.push(largeArray<ArrayBufferView>(KINDS[kind], length)) - 1];
  };
  return { value: blank(outline), arrays };
}
