/** Recall alone beside recall and its ranker, on the same users' later samples. */
import { largest, mean, sum } from "../../core/arrays.js";
import { silent } from "../../core/progress.js";
import { ndcg } from "../../training/metrics.js";
import { byUser, type Lead, leadOf } from "../recall/scorecard.js";
import { GROUPS, type Group, MIN_USERS } from "../recall/split.js";
import { K } from "../recall/validation.js";
import type { Comparison, FeedResult, Judgement } from "./format.js";
import type { FeedRanker } from "./ranker.js";
import type { Sample } from "./samples.js";

/** A sample, with the ranker's scores for its items. */
export interface Scored extends Sample {
  scores: ArrayLike<number>;
}

type Both = [alone: number, ranked: number];

export interface Outcome {
  user: number;
  group: Group;
  ndcg: Both;
  recall?: Both;
}

/** No click counts for more than one over this. */
const LEAST_PROPENSITY = 0.05;
const POOLED = 10;

/** Against all that the user went on to have, whether or not recall found it. */
function eventOutcome({ question: { user, wanted }, list, scores }: Scored): Outcome {
  const lists = [list.items.subarray(0, K), largest(scores, K).map((at) => list.items[at])];
  return {
    user,
    group: list.group,
    ndcg: lists.map((items) => ndcg(items, wanted, K)) as Both,
    recall: lists.map((items) => items.filter((item) => wanted.includes(item)).length / wanted.length) as Both,
  };
}

/** Impressions that came one at a time have no order of their own, so those of like contexts are put together. */
function pooled(samples: readonly Scored[]): Scored[][] {
  if (samples.filter(({ labels }) => labels.length > 1).length > samples.length / 2)
    return samples.map((each) => [each]);
  const keyed = samples.map((sample) => ({ sample, key: JSON.stringify([sample.list.context, sample.list.user]) }));
  keyed.sort((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key)));
  return Array.from({ length: Math.ceil(keyed.length / POOLED) }, (_, at) =>
    keyed.slice(at * POOLED, (at + 1) * POOLED).map(({ sample }) => sample),
  );
}

/** Reorders each logged list. A click counts for one over the chance that its position was looked at (Joachims et al., 2017). */
function listOutcomes(samples: readonly Scored[], propensities: readonly number[]): Outcome[] {
  const propensityOf = (position = 0): number =>
    Math.max(LEAST_PROPENSITY, propensities[Math.min(position, propensities.length - 1)] ?? 1);
  const lists = pooled(samples).flatMap((parts) => {
    const gains = parts.flatMap(({ labels, positions }) =>
      Array.from(labels, (label, at) => label / propensityOf(positions?.[at])),
    );
    if (sum(gains) === 0) return [];
    const gainBy = (scores: number[]): number =>
      sum(Array.from(largest(scores, K), (at, rank) => gains[at] / Math.log2(rank + 2)));
    const alone = gainBy(parts.flatMap(({ list }) => [...list.logOdds]));
    const ranked = gainBy(parts.flatMap(({ scores }) => Array.from(scores)));
    return { user: parts[0].question.user, group: parts[0].list.group, alone, ranked, best: gainBy(gains) };
  });
  // Divided by its own best, a list with one click would lose that click's weight.
  const usual = mean(byUser(lists).map((some) => mean(some.map(({ best }) => best))));
  return lists.map(({ user, group, alone, ranked }) => ({ user, group, ndcg: [alone / usual, ranked / usual] }));
}

export const outcomesOf = (scored: readonly Scored[], propensities: readonly number[]): Outcome[] =>
  scored[0]?.positions ? listOutcomes(scored, propensities) : scored.map(eventOutcome);

export async function scoredBy(
  ranker: FeedRanker | undefined,
  samples: readonly Sample[],
  progress = silent,
): Promise<Scored[]> {
  const scored: Scored[] = [];
  for (const sample of samples) {
    // With no hit among the candidates, their order changes nothing.
    const matters = sample.positions || sample.labels.includes(1);
    const ranking = matters ? await ranker?.rank(sample.list) : undefined;
    scored.push({ ...sample, scores: ranking?.scores ?? sample.list.logOdds });
    progress.step("Judging the feed", scored.length, samples.length);
  }
  return scored;
}

/** Each user counts the same, however often they were asked. */
function resultOf(users: Outcome[][]): FeedResult {
  const compare = (measure: "ndcg" | "recall"): Comparison => {
    const [alone, ranked] = [0, 1].map((side) =>
      users.map((some) => mean(some.map((each) => each[measure]?.[side] ?? 0))),
    );
    return { alone: leadOf(alone), ranked: leadOf(ranked), lead: leadOf(ranked.map((gain, at) => gain - alone[at])) };
  };
  return { users: users.length, ndcg: compare("ndcg"), recall: users[0][0].recall && compare("recall") };
}

export function resultsOf(outcomes: readonly Outcome[]): Judgement["results"] {
  const results: Judgement["results"] = {};
  for (const group of ["all", ...GROUPS] as const) {
    const users = byUser(outcomes.filter((each) => group === "all" || each.group === group));
    if (users.length >= MIN_USERS) results[group] = resultOf(users);
  }
  return results;
}

/**
 * A figure is read as a forecast: of what as many other users, or the next period, would show. Their chance adds to its
 * own, which doubles its variance. Periods differ by more than that, so it also gains the square of recall's own step from
 * the `earlier` one, less what chance explains of it. A lead is of the same users in the same period, and stays as it is.
 */
export function asForecast(results: Judgement["results"], earlier: Judgement["results"] = {}): Judgement["results"] {
  const widened = (now: Comparison, { alone: before }: Comparison = now): Comparison => {
    const drift = Math.max(0, (now.alone.mean - before.mean) ** 2 - now.alone.error ** 2 - before.error ** 2);
    const wider = ({ mean, error }: Lead): Lead => ({ mean, error: Math.sqrt(2 * error ** 2 + drift) });
    return { ...now, alone: wider(now.alone), ranked: wider(now.ranked) };
  };
  return Object.fromEntries(
    Object.entries(results).map(([group, { users, ndcg, recall }]) => {
      const before = earlier[group as keyof typeof earlier];
      return [group, { users, ndcg: widened(ndcg, before?.ndcg), recall: recall && widened(recall, before?.recall) }];
    }),
  );
}
