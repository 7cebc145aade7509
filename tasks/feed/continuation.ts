/** One round of `train --follow`. Recall trains on as it does alone, and the whole job runs again once the ranker has much to learn. */
import { sum } from "../../core/arrays.js";
import { silent } from "../../core/progress.js";
import type { RuntimeOptions } from "../../gnn/graph-dataset.js";
import { continueRecall } from "../recall/continuation.js";
import type { Continuation } from "../task.js";
import type { FeedEvaluation } from "./format.js";
import { FeedModel } from "./model.js";
import { rankingBy } from "./ordering.js";
import { readLogged } from "./read-logged.js";
import { feedVerdict } from "./report.js";
import { storedEvents, trainFeed } from "./train.js";

/** The ranker is tried again when the events or the logged lists have grown by this share, and by this many events or clicks. */
const GROWTH = { share: 0.25, least: 100 };

type Tried = FeedEvaluation["tried"];

const laterOf = (first: Tried, second = first): Tried => ({
  events: Math.max(first.events, second.events),
  lists: Math.max(first.lists, second.lists),
  latestList: Math.max(first.latestList, second.latestList),
});

async function isDue({ retriever, settings, name }: FeedModel, tried: Tried): Promise<boolean> {
  if (storedEvents(retriever) - tried.events >= Math.max(GROWTH.least, GROWTH.share * tried.events)) return true;
  const { lists } = await readLogged(retriever.data.graph, settings, { name, until: Date.now(), progress: silent });
  const fresh = lists.filter(({ time }, at) => (time === undefined ? at >= tried.lists : time > tried.latestList));
  const clicks = sum(fresh.map(({ items }) => items.filter(({ isTaken }) => isTaken).length));
  return fresh.length >= GROWTH.share * tried.lists && clicks >= GROWTH.least;
}

export async function continueFeed(
  live: FeedModel,
  options: RuntimeOptions,
  passedOver?: FeedEvaluation,
): Promise<Continuation<FeedModel>> {
  const { device, threads, cacheBytes, progress } = options;
  const runtime = { device, threads, cacheBytes, progress };
  const { retriever, ranker, state, settings, evaluation, name } = live;
  // A whole job that was refused counts as a try, and each continuation hands that on.
  const tried = laterOf(evaluation.tried, passedOver?.tried);
  if (await isDue(live, tried)) {
    const model = await trainFeed(retriever.data.graph, { ...settings, ...runtime, name });
    return { model, verdict: feedVerdict(model.evaluation) };
  }
  // As at the gate, events do not judge a ranker that needs a request's context.
  const ranking = ranker && evaluation.source === "events" ? rankingBy(ranker, state.depth) : undefined;
  const round = { ranking, triedUpTo: passedOver?.trainedUpTo };
  const { model: recall, ...continued } = await continueRecall(retriever, options, round);
  if (!recall) return continued;
  const { trainedUpTo } = recall.evaluation;
  const next = { ...evaluation, recallVerdict: continued.verdict, trainedUpTo, tried };
  return { ...continued, model: await FeedModel.open(recall, { state, settings, evaluation: next }, runtime) };
}
