/** The keys of a rank job that learns from a stream. */
import { z } from "zod";
import { strictKeys } from "../../../core/config-file.js";
import { SIZE } from "../../../core/sizes.js";
import { DURATION } from "../../../core/time.js";
import { connectionKeys } from "../../../loaders/kafka/settings.js";
import { OPTIMIZERS } from "../../../training/sparse/optimizers.js";

const duration = z.string().regex(DURATION, "expected a time such as 30s, 10m or 2h");
const topic = z.string().min(1);
const columns = z.preprocess(
  (value) => (typeof value === "string" ? value.split(/\s*,\s*/) : value),
  z.array(z.string()).min(1).max(8),
);

const kafka = strictKeys({
  ...connectionKeys,
  topic,
  /** With this topic, `topic` has impressions, and the two are joined. */
  clicks: topic.optional(),
  on: columns.optional(),
  window: duration.optional(),
  lateness: duration.optional(),
  group: z.string().optional(),
  dead_letter: topic.optional(),
  /** Goes on where Kafka has deleted messages that were not learned from. */
  accept_gap: z.boolean().optional(),
});

const gate = strictKeys({
  auc: z.number().min(0).max(1).optional(),
  /** How far predicted over observed may be from 1. */
  calibration: z.number().positive().optional(),
  mae: z.number().positive().optional(),
  rmse: z.number().positive().optional(),
});

export const streamSettings = {
  /** Reads `samples` once, in the order of the files' names. */
  stream: z.boolean().optional(),
  kafka: kafka.optional(),
  gate: gate.optional(),
  optimizer: z.enum(OPTIMIZERS).optional(),
  l1: z.number().min(0).max(1e6).optional(),
  l2: z.number().min(0).max(1e6).optional(),
  /** See `SparsePlan`. */
  halfLife: z.int().min(1000).optional(),
  stale: z.int().min(1000).optional(),
  admit: z.int().min(1).max(1e6).optional(),
  lazy: z.int().min(1).max(16).optional(),
  grow: z.int().min(1).optional(),
  memory: z.string().regex(SIZE, "expected a size such as 512MB or 4GB").optional(),
};

export type KafkaSettings = z.output<typeof kafka>;
export type GateSettings = z.output<typeof gate>;
