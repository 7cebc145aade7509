/** A server's config: its scenes, and the models that other services answer for. */
import { z } from "zod";
import { checkShape, readConfig, strictKeys } from "../core/config-file.js";
import { messageOf } from "../core/errors.js";
import { Condition } from "../core/expression.js";
import { LIMITS } from "./requests.js";

const source = z.preprocess(
  (value) => (typeof value === "string" ? { model: value } : value),
  strictKeys({
    model: z.string(),
    channel: z.string().optional(),
    top: z.int().min(1).max(LIMITS.recallTop).default(200),
    where: z.string().optional(),
  }),
);

const formula = z.string().transform((text, context) => {
  try {
    return new Condition(text, "value");
  } catch (error) {
    context.addIssue(messageOf(error));
    return z.NEVER;
  }
});

const scene = strictKeys({
  recall: z.preprocess((value) => [value].flat(), z.array(source).min(1).max(8)),
  ranker: z.string().optional(),
  /** A weight for each label, or an expression over them and `recall`, an item's recall score. */
  combine: z
    .union([z.record(z.string(), z.number()), formula], "expected a weight for each label, or a CEL expression")
    .optional(),
  concurrency: z.int().min(1).default(32),
});

const remote = strictKeys({
  grpc: z.string(),
  tls: z.boolean().optional(),
  /** The environment variable that holds its token. */
  token_env: z.string().optional(),
  timeout: z.int().min(1).default(1000),
});

const configShape = strictKeys({
  scenes: z.record(z.string(), scene).default({}),
  models: z.record(z.string(), remote).default({}),
});

export type ServerConfig = z.input<typeof configShape>;
export type CheckedConfig = z.output<typeof configShape>;
export type Scene = z.output<typeof scene>;

export async function configOf(given: string | ServerConfig = {}): Promise<CheckedConfig> {
  return typeof given === "string"
    ? readConfig(given, configShape)
    : checkShape(configShape, given, () => "The config");
}
