import type { ErrorCode } from "../core/errors.js";

/** 2 for bad usage or input, and 1 for any other failure. */
export function exitCodeOf(code: ErrorCode): number {
  return code === "bad-input" || code === "not-found" ? 2 : 1;
}
