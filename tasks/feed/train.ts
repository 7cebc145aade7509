import { sum } from "../../core/arrays.js";
import { closingOnFailure } from "../../core/closing.js";
import { checkShape, strictKeys } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import { absolutePath } from "../../core/paths.js";
import { silent } from "../../core/progress.js";
import { parseTime } from "../../core/time.js";
import { type RuntimeOptions, splitRuntime } from "../../gnn/graph-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { GraphView } from "../../sampling/graph-view.js";

import { edgeNames } from "../recall/behaviors.js";
import { readSample } from "../recall/event-log.js";

import type { RecallModel } from "../recall/model.js";
import { trainRecall } from "../recall/train.js";
import { recallVerdict } from "../recall/verdict.js";
import { eventHoldout, listHoldout } from "./holdout.js";
import { type Logged, questionsOf } from "./logged-lists.js";
import { FeedModel } from "./model.js";
import { type FeedSettings, feedSettings, recallPart } from "./options.js";
import { readLogged } from "./read-logged.js";
import { isEnough, type Trial, tryRanker } from "./trial.js";

export interface FeedRuntime extends RuntimeOptions {
  /** The name under which servers have kept the lists that they served. */
  name?: string;
}

/** `--follow` reads the file again, perhaps from another directory. */
function withWholePath(settings: FeedSettings): FeedSettings {
  const { impressions } = settings;
  if (!impressions) return settings;
  const given = typeof impressions === "string" ? { file: impressions } : impressions;
  return { ...settings, impressions: { ...given, file: absolutePath(given.file) } };
}

export const storedEvents = ({ data, behaviors }: RecallModel): number =>
  sum(edgeNames(behaviors).map((name) => data.graph.counts.edges[name]));

/** Logged lists, where there are enough of them; and otherwise what users did next. */
async function chooseSamples(
  recall: RecallModel,
  { impressions }: FeedSettings,
  logged: Logged,
  { run, progress = silent }: Trial["runtime"],
): Promise<Pick<Trial, "holdout" | "source" | "context">> {
  const { data, behaviors, state, settings, evaluation } = recall;
  const before = settings.before === undefined ? undefined : parseTime(settings.before);
  const view = new GraphView(data.graph, data.view.plan, 0, evaluation.trainedUpTo, { before });
  const lists = logged.lists.filter(({ time = 0 }) => before === undefined || time < before);
  const questions = await questionsOf(recall, lists);
  if (impressions && lists.length > 0 && questions.length === 0)
    throw badInput(
      `None of the items in the impressions is in the graph, as a ${recall.target.to}.`,
      "Ids are exact text: check their letter case and leading zeros.",
    );
  const included = questions.map(({ user }) => user);
  const all = await readSample(view, behaviors, data.seed, {
    usualWeights: state.usualWeights,
    team: run.team,
    included,
  });
  const holdout = listHoldout(recall, all, questions);
  if (isEnough(holdout)) return { holdout, source: impressions ? "impressions" : "served", context: logged.context };
  if (impressions)
    progress.notice(
      "The impressions have too few clicks to learn from and judge by, so the ranker learns from the events.",
    );
  return { holdout: eventHoldout(recall, all), source: "events" };
}

/** Learns recall, and a ranker for its candidates if one helps. Close the model when you are done with it. */
export async function trainFeed(graph: Graph, options: FeedSettings & FeedRuntime): Promise<FeedModel> {
  const [runtime, { name, ...given }] = splitRuntime(options);
  const settings = checkShape(strictKeys(feedSettings), given, () => "The feed job");
  const { progress, run } = runtime;
  const until = await run.once("the feed's time", async () => Date.now());
  // First, so that a fault in the file is said before the training.
  const logged = await run.team.fromLeader("the impressions", () =>
    readLogged(graph, settings, { name, until, progress }),
  );
  return closingOnFailure(trainRecall(graph, { ...recallPart(settings), ...runtime }), async (recall) => {
    const depth = settings.candidates ?? recall.state.depth;
    const samples = await chooseSamples(recall, settings, logged, runtime);
    const { cut, learned } = samples.holdout;
    await run.agree("the ranker's samples", [samples.source, cut.before, learned.length]);
    const { judgement, ranker, judgedRanker } = await tryRanker({ ...samples, recall, depth, runtime });
    const evaluation = {
      ...judgement,
      recallVerdict: recallVerdict(recall.evaluation),
      trainedUpTo: recall.evaluation.trainedUpTo,
      tried: {
        events: storedEvents(recall),
        lists: logged.lists.length,
        latestList: logged.lists.reduce((latest, { time = 0 }) => Math.max(latest, time), 0),
      },
    };
    const parts = { state: { depth, ranker }, settings: withWholePath(settings), evaluation, name, judgedRanker };
    return FeedModel.open(recall, { ...parts, isFresh: true }, runtime);
  });
}
