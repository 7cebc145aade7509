import { status } from "@grpc/grpc-js";
import type { ErrorCode } from "../../core/errors.js";

export const SERVICE = "graphkin.Graphkin";

export const GRPC_STATUS: Record<ErrorCode, status> = {
  "bad-input": status.INVALID_ARGUMENT,
  "not-found": status.NOT_FOUND,
  unavailable: status.UNAVAILABLE,
  incompatible: status.FAILED_PRECONDITION,
  unauthenticated: status.UNAUTHENTICATED,
  forbidden: status.PERMISSION_DENIED,
  overloaded: status.RESOURCE_EXHAUSTED,
  cancelled: status.DEADLINE_EXCEEDED,
  failed: status.INTERNAL,
};
