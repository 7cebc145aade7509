import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { loadSync, type PackageDefinition } from "@grpc/proto-loader";

const FOLDER = join(dirname(createRequire(import.meta.url).resolve("#package")), "proto");

/** A .proto file's messages, as plain objects that have only the fields that were set. */
export const loadContract = (file: string): PackageDefinition =>
  loadSync(file, { includeDirs: [FOLDER], longs: Number, enums: String });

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
