/** What a feed's version holds. Its recall and its ranker each keep their own format, with its number. */

import { z } from "zod";
import { learningShape } from "../../core/progress.js";
import { figureShape } from "../../core/shapes.js";
import { type Nested, nestedShape, readNested } from "../../training/registry/nested.js";
import { importanceShape, rankFormat, type SavedRanker } from "../rank/format.js";
import { recallFormat } from "../recall/migrations.js";
import { leadShape } from "../recall/scorecard.js";
import { GROUPS } from "../recall/split.js";
import { feedSettings } from "./options.js";

const names = z.array(z.string());

const rankerPlan = z.object({
  /** For each kind of user, the signals that recall gave in training and also gives now. */
  signals: z.object({ blank: names, cold: names, warm: names }),
  context: names,
  /** The trees add to slope × recall's log odds + shift. */
  slope: z.number(),
  shift: z.number(),
  /** The users whom it did not help, who get recall's order. */
  skipped: z.array(z.enum(GROUPS)),
});
export type RankerPlan = z.output<typeof rankerPlan>;

const storedRanker = z.object({ plan: rankerPlan, model: nestedShape });
export type StoredRanker = z.output<typeof storedRanker>;

const state = z.object({
  recall: nestedShape,
  depth: z.int(),
  ranker: storedRanker.optional(),
});

/** Each figure is a mean over users, with its standard error as a forecast. `lead` is the paired difference, with its own. */
const comparison = z.object({ alone: leadShape, ranked: leadShape, lead: leadShape });
const result = z.object({ users: z.int(), ndcg: comparison, recall: comparison.optional() });
export type Comparison = z.output<typeof comparison>;
export type FeedResult = z.output<typeof result>;

const judgement = z.object({
  /** What the ranker learned from, and how many lists of those there were before the judged ones. */
  source: z.enum(["events", "impressions", "served"]),
  lists: z.int(),
  /** The times at which the ranker's samples start, and the judged ones. Without the latter, those are of other users. */
  learnedFrom: z.number().optional(),
  judgedFrom: z.number().optional(),
  /** A group is missing where it has too few users. */
  results: z.partialRecord(z.enum(["all", ...GROUPS]), result),
  /** Its lead in NDCG under the served model's blend. Only a ranker with a clear lead in `results` is tried there. */
  servedLead: leadShape.optional(),
  isKept: z.boolean(),
  skipped: z.array(z.enum(GROUPS)),
  /** The chance that each position is looked at, beside the first's. */
  propensities: z.array(figureShape),
  importance: importanceShape,
  learning: learningShape,
});
export type Judgement = z.output<typeof judgement>;

const metrics = judgement.extend({
  recallVerdict: z.string(),
  /** As recall's. */
  trainedUpTo: z.number(),
  /** When the ranker was last tried: the numbers of events and of logged lists, and the time of the latest list, or 0. */
  tried: z.object({ events: z.int(), lists: z.int(), latestList: z.number() }),
});
export type FeedEvaluation = z.output<typeof metrics>;

const job = z.object(feedSettings);
export type SavedFeed = { job: z.output<typeof job>; metrics: FeedEvaluation; state: z.output<typeof state> };

export const readRecall = (recall: Nested) => readNested(recallFormat, "the feed's recall", recall);
export const readRanker = (model: Nested) => readNested<SavedRanker>(rankFormat, "the feed's ranker", model);

const offers = ({ recall }: SavedFeed["state"]): string[] => recallFormat.offers?.(readRecall(recall).state) ?? [];

export const feedFormat = { job, metrics, state, offers };
