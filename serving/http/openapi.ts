/** The OpenAPI document, from the same contract as gRPC. */
import { createRequire } from "node:module";
import type { MessageTypeDefinition, ServiceDefinition } from "@grpc/proto-loader";
import { loadContract } from "../../proto/contract.js";
import { SERVICE } from "../grpc/status.js";

interface Descriptor {
  name: string;
  field: { name: string; label: string; type: string; typeName: string }[];
}

const SCALARS: Record<string, string> = {
  TYPE_STRING: "string",
  TYPE_DOUBLE: "number",
  TYPE_BOOL: "boolean",
  TYPE_UINT32: "integer",
  TYPE_INT32: "integer",
};
const referTo = (name: string): object => ({ $ref: `#/components/schemas/${name}` });

function schemaOf({ field }: Descriptor): object {
  const properties = field.map(({ name, label, type, typeName }) => {
    const one =
      type in SCALARS
        ? { type: SCALARS[type] }
        : typeName.endsWith("Struct")
          ? { type: "object" }
          : referTo(typeName.replace(/.*\./, ""));
    return [name, label === "LABEL_REPEATED" ? { type: "array", items: one } : one];
  });
  return { type: "object", properties: Object.fromEntries(properties) };
}

export function openApi(): object {
  const contract = loadContract("graphkin.proto");
  const descriptorOf = (definition: unknown): Descriptor =>
    (definition as MessageTypeDefinition<object, object>).type as Descriptor;
  const messages = Object.entries(contract).flatMap(([name, each]) =>
    name.startsWith("graphkin.") && name !== SERVICE ? [descriptorOf(each)] : [],
  );
  const content = (name: string, type = "application/json"): object => ({ [type]: { schema: referTo(name) } });
  const paths = Object.entries(contract[SERVICE] as ServiceDefinition).map(
    ([name, { requestType, responseType, responseStream }]) => {
      const reply = content(descriptorOf(responseType).name, responseStream ? "application/x-ndjson" : undefined);
      const responses = {
        200: {
          description: responseStream
            ? "One message on each line. If it breaks off, the last is an Error."
            : "The reply.",
          content: reply,
        },
        default: { description: "What went wrong, and the remedy.", content: content("Error") },
      };
      return [
        `/v1/${name.toLowerCase()}`,
        {
          post: {
            operationId: name,
            requestBody: { required: true, content: content(descriptorOf(requestType).name) },
            responses,
          },
        },
      ];
    },
  );
  const error = { type: "object", properties: { code: { type: "string" }, message: { type: "string" } } };
  return {
    openapi: "3.0.3",
    info: {
      title: "Graphkin",
      version: createRequire(import.meta.url)("#package").version,
      description: "proto/graphkin.proto describes each field.",
    },
    paths: Object.fromEntries(paths),
    security: [{ token: [] }],
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      schemas: {
        ...Object.fromEntries(messages.map((each) => [each.name, schemaOf(each)])),
        Error: { type: "object", properties: { error } },
      },
    },
  };
}
