/** What the ranker's samples are made of, and what the recall model that is asked for them may not have seen. */

import { countBelow, range } from "../../core/arrays.js";
import { keyOf, Random, uniformAt } from "../../core/random.js";
import { DAY } from "../../core/time.js";
import type { RuntimeOptions } from "../../gnn/graph-dataset.js";
import type { Cut } from "../../sampling/sample-spec.js";
import { ownEdgeTypes, pairMasks } from "../rank/own-edges.js";
import type { Row } from "../rank/requests.js";
import { edgeNames } from "../recall/behaviors.js";
import { type Events, eventsOf, type Interactions, loggedCount, sampleTimes } from "../recall/events.js";
import type { RecallModel } from "../recall/model.js";
import { Splitter } from "../recall/split.js";
import { trainRecall } from "../recall/train.js";

/** One moment of one user. */
export interface Question {
  /** The user's index, or a negative number of their own for one that the graph lacks. */
  user: number;
  time?: number;
  /** Without it, it is read from the graph, and goes on with `session`. */
  history?: Events;
  session?: Int32Array;
  context?: Row;
  /** The items that the user took. */
  wanted: Int32Array;
  /** For a logged list: its items, and their positions, from 0, or -1 for none. Otherwise recall makes the list. */
  shown?: { items: Int32Array; positions: Int32Array };
}

export interface Holdout {
  cut: Cut;
  learned: Question[];
  judged: Question[];
  /** Where the judged ones are the latest: the time from which they come. Otherwise the two are halves of the users. */
  judgedFrom?: number;
}

/** Each of the two periods, as a share of the events. */
const PERIOD = { share: 0.08, most: 250_000 };
const MAX_QUESTIONS = 6000;
/** Recall keeps the first of these shares of the events, if half the logged lists come after those; and at least the second. */
const KEPT_EVENTS = { usual: 0.7, least: 0.1 };
const JUDGED_LISTS = 1 / 3;

const quantile = (sorted: Float64Array, share: number): number => sorted[Math.floor(share * sorted.length)];

function byUsers(questions: Question[], seed: number): Pick<Holdout, "learned" | "judged"> {
  const key = keyOf(seed, "judged users");
  const isJudged = ({ user }: Question): boolean => uniformAt(key, user) < 0.5;
  return { learned: questions.filter((each) => !isJudged(each)), judged: questions.filter(isJudged) };
}

/** Also hides the questions' pairs in the edge types between users and items that the cut's time does not cover. */
export function hidingPairs(
  { data, target }: RecallModel,
  cut: Cut,
  questions: Question[],
  except: string[] = [],
): Cut {
  const steps = ownEdgeTypes(data.graph.schema, target, cut.before !== undefined);
  const pairs = questions.map(({ user, shown, wanted }) => ({ user, items: [...(shown?.items ?? wanted)] }));
  const known = pairs.filter(({ user }) => user >= 0);
  const masks = pairMasks(
    steps.filter(({ name }) => !except.includes(name)),
    known.flatMap(({ user, items }) => items.map(() => user)),
    known.flatMap(({ items }) => items),
  );
  const hidden = [...(cut.hidden ?? []), ...masks];
  return { before: cut.before, hidden: hidden.length > 0 ? hidden : undefined };
}

/** A second recall model, with the same settings, that has seen nothing that the cut hides. */
export function trainWithCut({ data, settings }: RecallModel, cut: Cut, runtime: RuntimeOptions): Promise<RecallModel> {
  const before = cut.before === undefined ? settings.before : new Date(cut.before);
  return trainRecall(data.graph, { ...settings, ...runtime, before, hiddenEdges: cut.hidden, liveCounts: false });
}

/** The starts of the last two periods. There are none if the times are too alike. */
function periodsOf(all: Interactions): [learned: number, judged: number] | undefined {
  const sorted = sampleTimes(all, 1);
  const length = Math.ceil(sorted.length * Math.min(PERIOD.share, PERIOD.most / loggedCount(all)));
  const judged = sorted[sorted.length - length];
  const learned = sorted[countBelow(sorted, judged) - length];
  return countBelow(sorted, learned) > sorted.length / 3 ? [learned, judged] : undefined;
}

/** What users did next: in the last two periods, or with no times in a random share of their events. */
export function eventHoldout(model: RecallModel, all: Interactions): Holdout {
  const { behaviors, settings, state, data } = model;
  const periods = periodsOf(all);
  const splitter = new Splitter(all, {
    behaviors,
    repeat: settings.repeat === true,
    isDescribed: state.isDescribed,
    // In time, newcomers come by themselves.
    keepsUsers: periods !== undefined,
    // With the same seed, the second recall would find its own validation edges gone.
    seed: keyOf(data.seed, "feed"),
  });
  if (!periods) {
    const { cut, queries } = splitter.atRandom();
    return { cut: hidingPairs(model, cut, queries, edgeNames(behaviors)), ...byUsers(queries, data.seed) };
  }
  const [before, judgedFrom] = periods;
  const learned = splitter.byTime(before, judgedFrom).queries.slice(0, MAX_QUESTIONS);
  const judged = splitter.byTime(judgedFrom).queries.slice(0, MAX_QUESTIONS);
  return { cut: hidingPairs(model, { before }, [...learned, ...judged]), learned, judged, judgedFrom };
}

/** An event may be dated a little before the list that led to it, as where events have only their day. */
function beforeOwnEvents(all: Interactions, question: Question): Question {
  const { user, shown } = question;
  const asked = question.time as number;
  if (user < 0 || user + 1 >= all.offsets.length) return question;
  const { items, times = [] } = eventsOf(all, user);
  let time = asked;
  for (let at = 0; at < times.length && times[at] > asked - DAY; at++)
    if (times[at] < time && shown?.items.includes(items[at])) time = times[at];
  return { ...question, time };
}

/** The logged lists that come after most events; or else a random share of them, whose pairs are hidden. */
export function listHoldout(model: RecallModel, all: Interactions, lists: Question[]): Holdout {
  const { seed } = model.data;
  const timesOf = (some: Question[]): Float64Array => Float64Array.from(some.flatMap(({ time }) => time ?? [])).sort();
  const [shown, events] = [timesOf(lists), sampleTimes(all, 1)];
  const start = Math.max(shown[0], Math.min(quantile(events, KEPT_EVENTS.usual), quantile(shown, 0.5)));
  const isInTime = countBelow(events, start) > KEPT_EVENTS.least * events.length;
  let chosen: Question[];
  if (isInTime) {
    const dated = lists.filter(({ time }) => time !== undefined).map((each) => beforeOwnEvents(all, each));
    chosen = dated.filter(({ time = 0 }) => time >= start);
  } else {
    const taken = lists.reduce((total, { wanted }) => total + wanted.length, 0);
    const count = Math.ceil(lists.length * Math.min(1, ((1 - KEPT_EVENTS.usual) * loggedCount(all)) / taken));
    chosen = Array.from(new Random(seed, "lists").choose(range(0, lists.length), count).sort(), (at) => lists[at]);
  }
  const cut = hidingPairs(model, { before: isInTime ? start : undefined }, chosen);
  const times = timesOf(chosen);
  const judgedFrom = quantile(times, 1 - JUDGED_LISTS);
  if (!(countBelow(times, judgedFrom) > chosen.length / 3)) return { cut, ...byUsers(chosen, seed) };
  const isJudged = ({ time = Number.NEGATIVE_INFINITY }: Question): boolean => time >= judgedFrom;
  return { cut, learned: chosen.filter((each) => !isJudged(each)), judged: chosen.filter(isJudged), judgedFrom };
}
