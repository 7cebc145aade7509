/**
 * A node's attributes, in MessagePack: `[values]`, with room after it for the versions of updated values.
 * Values are in the schema's order, keys last: a number, a string, a list of strings, binary (little-endian 32-bit floats) or nil.
 */
import { Packr } from "msgpackr";
import type { AttributeValue } from "../core/schema.js";

type PackedValue = Exclude<AttributeValue, Float32Array> | Uint8Array;

const packr = new Packr({ useRecords: false });

export function encodeAttributes(values: readonly AttributeValue[]): Buffer {
  const packed = values.map((value) =>
    value instanceof Float32Array ? Buffer.from(value.buffer, value.byteOffset, value.byteLength) : value,
  );
  return packr.pack([packed]);
}

export function decodeAttributes(bytes: Buffer): AttributeValue[] {
  const [values] = packr.unpack(bytes) as [PackedValue[]];
  return values.map((value) => {
    if (!(value instanceof Uint8Array)) return value;
    // The copy aligns the floats, and comes from Node's pool, which is far cheaper than a buffer of its own.
    const copy = Buffer.from(value);
    return new Float32Array(copy.buffer, copy.byteOffset, copy.length / 4);
  });
}
