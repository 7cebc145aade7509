/**
 * Reflection. proto-loader's descriptors are not protoc's: they list no imports, and spell map entries and the
 * well-known types their own way. Strict clients, such as grpcurl, refuse them until that is mended.
 */
import type { MessageTypeDefinition, PackageDefinition } from "@grpc/proto-loader";
import { ReflectionService } from "@grpc/reflection";
import descriptor, { type IDescriptorProto, type IFileDescriptorProto } from "protobufjs/ext/descriptor/index.js";
import { snakeCase } from "../../core/config-file.js";

const STRUCT = "google/protobuf/struct.proto";

function mendMessage({ field = [], nestedType = [] }: IDescriptorProto): void {
  for (const entry of nestedType.filter(({ options }) => options?.mapEntry)) {
    for (const each of field) if (each.typeName === entry.name) each.typeName = `${entry.name}Entry`;
    entry.name = `${entry.name}Entry`;
  }
  for (const each of field) each.name &&= snakeCase(each.name);
}

function mendFile(bytes: Buffer): Buffer {
  const file = descriptor.FileDescriptorProto.decode(bytes) as IFileDescriptorProto;
  if (file.package === "google.protobuf") file.name = STRUCT;
  else if (bytes.includes("google.protobuf.")) file.dependency = [STRUCT];
  file.messageType?.forEach(mendMessage);
  return Buffer.from(descriptor.FileDescriptorProto.encode(file).finish());
}

export function reflectionOf(...contracts: PackageDefinition[]): ReflectionService {
  const messages = contracts
    .flatMap((contract) => Object.values(contract) as MessageTypeDefinition<object, object>[])
    .filter((each) => each.fileDescriptorProtos);
  const fileDescriptorProtos = [...new Set(messages.flatMap((each) => each.fileDescriptorProtos))].map(mendFile);
  return new ReflectionService({ all: { ...messages[0], fileDescriptorProtos } });
}
