/**
 * The gate's evidence for a feed: its whole pipeline beside the live one's, on what came after all that either learned from.
 * A ranker is asked the question that it was trained for. One that learned from logged lists needs their context, so it is
 * judged on those, and the events then judge what recall finds.
 */
import { hasCode } from "../../core/errors.js";
import { silent } from "../../core/progress.js";
import type { Cut } from "../../sampling/sample-spec.js";
import { deviceInUse } from "../../tensor/device.js";
import { type Comparison, comparePaired } from "../../training/registry/comparison.js";
import { answerAlike, compareOnEvents, learnedUntil, MEASURE, recallBaseline, whileFrozen } from "../recall/gate.js";
import type { RecallModel } from "../recall/model.js";
import { refit } from "../recall/refit.js";
import { MIN_USERS } from "../recall/split.js";
import type { LiveVersion } from "../task.js";
import { hidingPairs, type Question, trainWithCut } from "./holdout.js";
import { outcomesOf, type Scored, scoredBy } from "./judge.js";
import { type LoggedList, questionsOf } from "./logged-lists.js";
import type { FeedModel } from "./model.js";
import { rankingBy } from "./ordering.js";
import { FeedRanker } from "./ranker.js";
import { readLogged } from "./read-logged.js";
import { SampleMaker } from "./samples.js";

const MOST_LISTS = 4000;
const NO_SIGNALS = { blank: [], cold: [], warm: [] };

const readsLists = ({ ranks, evaluation }: FeedModel): boolean => ranks && evaluation.source !== "events";

/** The time up to which the ranker that was judged has learned. Where other users judged it, that is all its samples. */
function rankedUntil({ ranks, evaluation: { source, judgedFrom, tried } }: FeedModel): number {
  return ranks ? (judgedFrom ?? (source === "events" ? 0 : tried.latestList + 1)) : 0;
}

/** The new job's lists; or if it reads none that are late enough, those that the live version's job would read now. */
async function listsFrom(start: number, model: FeedModel, rival: FeedModel): Promise<LoggedList[]> {
  for (const { settings } of [model, rival]) {
    const reading = readLogged(model.data.graph, settings, { name: rival.name, until: Date.now(), progress: silent });
    // The live version's file may have been moved since.
    const logged = await reading.catch((error: unknown) => {
      if (!hasCode(error, "bad-input", "not-found")) throw error;
    });
    const later = logged?.lists.filter(({ time = 0 }) => time >= start) ?? [];
    if (new Set(later.map(({ user }) => user)).size >= MIN_USERS) return later;
  }
  return [];
}

/** The new recall, as it would be without what the cut hides. */
function recallBefore(recall: RecallModel, cut: Cut): Promise<RecallModel | undefined> {
  const { lastFold } = recall;
  if (lastFold) return refit(recall, { towers: lastFold.towers, steps: lastFold.steps, cut });
  return trainWithCut(recall, cut, deviceInUse());
}

function answersOf(
  recall: RecallModel,
  ranker: FeedRanker | undefined,
  questions: Question[],
  cut: Cut,
): Promise<Scored[]> {
  return whileFrozen(recall, async (set) => {
    const options = { cut, set, depth: 0, signals: ranker?.plan.signals ?? NO_SIGNALS };
    return scoredBy(ranker, await new SampleMaker(recall, options).make(questions, silent));
  });
}

async function compareOnLists(
  model: FeedModel,
  ranker: FeedRanker | undefined,
  rival: FeedModel,
): Promise<Comparison[]> {
  const { retriever } = model;
  const isTimed = retriever.target.edge.timed;
  const before = isTimed ? Math.max(retriever.lastFold?.before ?? 0, learnedUntil(rival.retriever)) : undefined;
  const start = Math.max(before ?? 0, rival.evaluation.tried.latestList + 1, rankedUntil(model));
  const questions = (await questionsOf(retriever, await listsFrom(start, model, rival))).slice(-MOST_LISTS);
  if (questions.length === 0) return [];
  const cut = hidingPairs(retriever, { before }, questions);
  const earlier = await recallBefore(retriever, cut);
  if (!earlier) return [];
  const ours = await answersOf(earlier, ranker, questions, cut).finally(() => earlier.close());
  const theirs = await answersOf(rival.retriever, rival.ranker, questions, cut);
  // Each model leaves out the items that it could not have known, so the live one's scores are put on the new one's lists.
  const aligned = ours.map((sample, row) => {
    const { list, scores } = theirs[row];
    const reordered = Array.from(sample.list.items, (item) => scores[list.items.indexOf(item)] ?? -Infinity);
    return { ...sample, scores: reordered };
  });
  const { propensities } = (readsLists(model) ? model : rival).evaluation;
  const [candidate, live] = [ours, aligned].map((scored) => outcomesOf(scored, propensities));
  return comparePaired({
    against: "live",
    measure: MEASURE,
    unit: "logged lists",
    candidate: candidate.map(({ ndcg }) => ndcg[1]),
    rival: live.map(({ ndcg }) => ndcg[1]),
    clusters: candidate.map(({ user }) => user),
  });
}

async function compareWith(model: FeedModel, rival: FeedModel): Promise<Comparison[]> {
  const { retriever, judgedRanker, depth } = model;
  if (!answerAlike(retriever, rival.retriever)) return [];
  const ranker = judgedRanker && (await FeedRanker.restore(retriever.data.graph, judgedRanker, deviceInUse()));
  try {
    if (readsLists(model) || readsLists(rival))
      return [...(await compareOnEvents(retriever, rival.retriever)), ...(await compareOnLists(model, ranker, rival))];
    return await compareOnEvents(retriever, rival.retriever, {
      candidate: ranker && rankingBy(ranker, depth),
      rival: rival.ranker && rankingBy(rival.ranker, rival.depth),
      until: rankedUntil(model),
    });
  } finally {
    await ranker?.model.close();
  }
}

export async function compareFeed(model: FeedModel, live: LiveVersion<FeedModel>): Promise<Comparison[]> {
  const direct = model.isFresh ? await live.compareOn(model.data.graph, (rival) => compareWith(model, rival)) : [];
  return [...recallBaseline(model.retriever.evaluation), ...direct];
}
