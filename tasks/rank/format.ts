/** What a rank version holds. */
import { z } from "zod";
import { learningShape } from "../../core/progress.js";
import { figureShape } from "../../core/shapes.js";
import { featurePlanShape } from "../../features/feature-set.js";
import { dialectKeys } from "../../loaders/tables/dialect.js";
import { streamPlanShape } from "../../ranking/keyed-network.js";
import { rankPlanShape } from "../../ranking/network.js";
import { weightsShape } from "../../training/parameters.js";
import { nestedShape } from "../../training/registry/nested.js";
import { rankerOffers } from "../../training/registry/offers.js";
import type { Migration } from "../../training/registry/saved-format.js";
import { changesShape } from "../../training/sparse/contract.js";
import { forestShape } from "../../training/trees/forest.js";
import { labelShape, rankSettings } from "./options.js";

const settings = z.object(rankSettings);

const inputs = z.object({
  plan: featurePlanShape,
  /** The training table's columns. The plan's others come from the graph. */
  header: z.array(z.string()),
  roles: settings.pick({ user: true, item: true, time: true, weight: true, group: true }),
  types: z.object({ user: z.string(), item: z.string() }).partial(),
  reading: settings
    .pick({ where: true, missing: true, decimal: true, timeFormat: true, verbatim: true })
    .extend(dialectKeys),
  /** Recall versions with only their networks, which a ranker keeps its own copies of. */
  towers: z.record(z.string(), nestedShape),
  /** The source of the job's `extractors`. */
  code: z.string().optional(),
  /** Whether its features give 64-bit keys, as a stream's do. */
  isKeyed: z.boolean().optional(),
  /**
   * Whether a node exists for a sample only if it had an attribute or an edge by then. Otherwise the click that created
   * it, or its later deletion, would show in which values are missing. Versions without it go by today's nodes.
   */
  existsAsOf: z.boolean().optional(),
});

const network = z.object({ kind: z.literal("network"), plan: rankPlanShape, weights: weightsShape });
/** `terms` are the indexes of bags that get a column each, after the numbers and the fields of one id. */
const forests = z.object({ kind: z.literal("forests"), forests: z.array(forestShape), terms: z.array(z.int()) });
/** `changes` are since the version that this one is based on, or else everything. */
const stream = z.object({ kind: z.literal("stream"), stream: streamPlanShape, changes: changesShape });

const state = z.object({
  inputs,
  labels: z.array(labelShape).min(1),
  scorer: z.discriminatedUnion("kind", [network, forests, stream]),
});

const figure = figureShape.optional();
const points = z.array(z.tuple([figureShape, figureShape])).optional();

const labelResult = labelShape.pick({ name: true, objective: true }).extend({
  auc: figure,
  userAuc: figure,
  logLoss: figure,
  predictedOverObserved: figure,
  mae: figure,
  rmse: figure,
  ndcg: figure,
  /** The log loss, RMSE or NDCG of giving every row the same score. */
  constant: figureShape,
  beatsConstant: z.boolean(),
  roc: points,
  /** The mean score and label of each tenth of the rows. */
  calibration: points,
  giveaways: z.array(z.string()),
});

/** Each feature's share of the rise in loss that shuffling features one at a time brings. */
export const importanceShape = z.array(z.object({ name: z.string(), share: figureShape }));

const validation = z.object({
  rows: z.number(),
  split: z.enum(["random", "time", "file", "future"]),
  labels: z.array(labelResult),
  importance: importanceShape,
});

const metrics = z.object({
  model: z.string(),
  rows: z.number(),
  /** The time of the latest row, where they have times. */
  latest: z.number().optional(),
  learning: learningShape,
  heldBack: validation.optional(),
  /** For a stream, over its whole pass; with several workers, over the share of the one that made the version. */
  stream: z
    .object({ progressiveAuc: figure, malformed: z.int(), unsound: z.int(), unmatched: z.int(), exportedKeys: figure })
    .optional(),
});

/** Format 1 does not name the scorer's kind. */
const withKind: Migration = {
  state({ scorer, ...rest }: { scorer: object }) {
    const kind = "plan" in scorer ? "network" : "stream" in scorer ? "stream" : "forests";
    return { ...rest, scorer: { kind, ...scorer } };
  },
};

const offers = (saved: z.output<typeof state>): string[] => rankerOffers(saved);

export const rankFormat = {
  job: settings.omit({ kafka: true }),
  metrics,
  state,
  migrations: [withKind],
  offers,
};

export type InputsState = z.output<typeof inputs>;
export type NetworkState = z.output<typeof network>;
export type ForestsState = z.output<typeof forests>;
export type StreamState = z.output<typeof stream>;
export type RankState = z.output<typeof state>;
export type Importance = z.output<typeof importanceShape>;
export type LabelResult = z.output<typeof labelResult>;
export type RankEvaluation = z.output<typeof metrics>;
export type SavedRanker = { job: z.output<typeof rankFormat.job>; metrics: RankEvaluation; state: RankState };
