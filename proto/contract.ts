import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { loadSync, type PackageDefinition } from "@grpc/proto-loader";

const FOLDER = join(dirname(createRequire(import.meta.url).resolve("#package")), "proto");

/** A .proto file's messages, as plain objects. Without `defaults`, they have only the fields that were set. */
export const loadContract = (file: string, defaults = false): PackageDefinition =>
  loadSync(file, { includeDirs: [FOLDER], keepCase: true, longs: Number, enums: String, defaults });

interface Value {
  nullValue?: unknown;
  numberValue?: number;
  stringValue?: string;
  boolValue?: boolean;
  structValue?: Struct;
  listValue?: { values?: Value[] };
}

/** google.protobuf.Struct */
export interface Struct {
  fields?: Record<string, Value>;
}

function fromValue({ numberValue, stringValue, boolValue, structValue, listValue }: Value): unknown {
  if (listValue) return (listValue.values ?? []).map(fromValue);
  return structValue ? fromStruct(structValue) : (numberValue ?? stringValue ?? boolValue ?? null);
}

export function fromStruct({ fields = {} }: Struct): Record<string, unknown> {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, fromValue(value)]));
}

function toValue(value: unknown): Value {
  if (value === null || value === undefined) return { nullValue: 0 };
  if (value instanceof Date) return { stringValue: value.toISOString() };
  if (Array.isArray(value) || value instanceof Float32Array)
    return { listValue: { values: Array.from(value, toValue) } };
  if (typeof value === "object") return { structValue: toStruct(value) };
  return typeof value === "number"
    ? { numberValue: value }
    : typeof value === "boolean"
      ? { boolValue: value }
      : { stringValue: String(value) };
}

export function toStruct(values: object): Struct {
  return {
    fields: Object.fromEntries(
      Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : [[name, toValue(value)]])),
    ),
  };
}

/** The contract's fields that hold a Struct, or a list of them; and those that hold messages which do. */
const STRUCTS = new Set(["attributes", "context", "rows", "raw", "encoded"]);
const HOLDERS = new Set(["updates", "debug", "hops", "edges", "neighbors", "items"]);

/** A message, with `convert` applied to each Struct in it. One that has no such field is not copied. */
export function mapStructs<T extends object>(message: T, convert: (struct: object) => object): T {
  let mapped = message;
  for (const name in message) {
    const value: unknown = message[name];
    if (typeof value !== "object" || !(STRUCTS.has(name) || HOLDERS.has(name))) continue;
    // A request's `items` are ids.
    const each = (inner: unknown): unknown =>
      typeof inner !== "object" || inner === null
        ? inner
        : STRUCTS.has(name)
          ? convert(inner)
          : mapStructs(inner, convert);
    if (mapped === message) mapped = { ...message };
    Reflect.set(mapped, name, Array.isArray(value) ? value.map(each) : each(value));
  }
  return mapped;
}
