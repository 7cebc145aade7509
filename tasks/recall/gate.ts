/** The gate's evidence for recall: NDCG beside popularity's, and beside the live version's on later events. */
import { batches, range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { GraphView } from "../../sampling/graph-view.js";
import type { Cut } from "../../sampling/sample-spec.js";
import { ndcg } from "../../training/metrics.js";
import { type Comparison, comparePaired } from "../../training/registry/comparison.js";
import type { LiveVersion } from "../task.js";
import { asTrained } from "./as-trained.js";
import type { ChannelSet, Slate } from "./channel-set.js";
import { channelsFor, choose } from "./choosing.js";
import { readSample } from "./event-log.js";
import { eventsOf } from "./events.js";
import type { RecallEvaluation } from "./format.js";
import { readHistories } from "./histories.js";
import type { RecallModel } from "./model.js";
import type { RecallSettings } from "./options.js";
import { refit } from "./refit.js";
import { K, USER_BATCH } from "./validation.js";
import { BASELINE_NAMES } from "./verdict.js";

export const MEASURE = `NDCG@${K}`;
const MOST_USERS = 4000;
/** A user's next events of this number are the right answers. */
const NEXT = 10;

/** By user, the items that they went on to have. */
export type Wanted = ReadonlyMap<number, readonly number[]>;

/** A feed's ranker: how many candidates it orders, and its best `K` items of a slate. */
export interface Ranking {
  depth: number;
  order(model: RecallModel, slate: Slate, time?: number): Promise<Int32Array>;
}

/** How lists are made, where that is not by the model's own blend or quotas. */
export interface Listing {
  quotas?: RecallSettings["quotas"];
  ranking?: Ranking;
}

/** Each user's NDCG, with the graph as `visibility` shows it. */
export async function gainsOf(
  model: RecallModel,
  set: ChannelSet,
  wanted: Wanted,
  visibility: Cut,
  { quotas = model.settings.quotas, ranking }: Listing = {},
): Promise<number[]> {
  const { state, data, behaviors } = model;
  const { limits } = await model.limitsOf({});
  const depth = Math.max(state.depth, ranking?.depth ?? 0);
  const gains: number[] = [];
  for (const [users] of batches(Int32Array.from(wanted.keys()), USER_BATCH)) {
    const histories = await readHistories(data.cachedView, behaviors, users, visibility);
    const channels = channelsFor(state, quotas);
    const slates = await set.slates({ users, histories, visibility, channels, depth }, limits);
    const lists = ranking
      ? await Promise.all(slates.map((slate) => ranking.order(model, slate, visibility.before)))
      : choose(state, slates, quotas, K).map((chosen) => chosen.map(({ slot }) => set.catalogue.itemOf(slot)));
    gains.push(...lists.map((items, at) => ndcg(items, wanted.get(users[at]) ?? [], K)));
  }
  return gains;
}

export function recallBaseline({ validation: { all } }: RecallEvaluation): Comparison[] {
  const baseline = all?.measures[all.baseline];
  if (!all?.measures.blend || !baseline?.lead) return [];
  return [
    {
      against: BASELINE_NAMES[all.baseline],
      measure: MEASURE,
      sample: `${all.users.toLocaleString("en")} users`,
      candidate: all.measures.blend.ndcg,
      rival: baseline.ndcg,
      lead: baseline.lead.mean,
      error: baseline.lead.error,
    },
  ];
}

const rulesOf = ({ target, settings }: RecallModel): string =>
  JSON.stringify([target.name, settings.eligible, settings.repeat === true]);

/** Some users' first new items from `start` on, among the events that the model was trained on. */
async function wantedFrom({ data, behaviors, state, settings }: RecallModel, start: number): Promise<Wanted> {
  const view = new GraphView(data.graph.snapshot(), data.view.plan, 0, Date.now(), { before: state.counts.horizon });
  const all = await readSample(view, behaviors, data.seed, { usualWeights: state.usualWeights });
  const { offsets, times = [] } = all;
  const active = range(0, offsets.length - 1).filter(
    (user) => offsets[user + 1] > offsets[user] && times[offsets[user]] >= start,
  );
  const wanted = new Map<number, number[]>();
  for (const user of new Random(data.seed, "gate").choose(active, MOST_USERS)) {
    const { items, levels, times = [] } = eventsOf(all, user);
    const had = new Set(settings.repeat ? [] : items.filter((_, at) => levels[at] === 1 && times[at] < start));
    const later = items.filter((item, at) => levels[at] === 1 && times[at] >= start && !had.has(item));
    if (later.length > 0) wanted.set(user, [...new Set(later.reverse())].slice(0, NEXT));
  }
  return wanted;
}

/** Runs `work` on a model's channels with no live counts, so that they know nothing of the events that judge them. */
export async function whileFrozen<T>(model: RecallModel, work: (set: ChannelSet) => Promise<T>): Promise<T> {
  await model.refresh();
  const set = await asTrained(model);
  return work(set).finally(() => set.dispose());
}

export const answerAlike = (model: RecallModel, rival: RecallModel): boolean => rulesOf(model) === rulesOf(rival);

/** The time up to which a version has learned from events. The first format has no horizon. */
export const learnedUntil = ({ state, evaluation }: RecallModel): number =>
  state.counts.horizon || evaluation.trainedUpTo;

/** For the candidate and its rival, where a feed ranks their lists; and the time up to which either ranker has learned. */
export interface Rankings {
  candidate?: Ranking;
  rival?: Ranking;
  until?: number;
}

/**
 * The new version's last fold stops some way back, and the live one may have learned from later events than those. So that
 * neither is the staler, the fold is first brought up to where the live one's events end. Both are then asked about the rest.
 */
export async function compareOnEvents(
  model: RecallModel,
  rival: RecallModel,
  rankings: Rankings = {},
): Promise<Comparison[]> {
  const { lastFold } = model;
  if (!lastFold || !answerAlike(model, rival)) return [];
  const before = Math.max(lastFold.before, learnedUntil(rival), rankings.until ?? 0);
  if (before >= model.state.counts.horizon) return [];
  const wanted = await wantedFrom(model, before);
  const earlier = await refit(model, { towers: lastFold.towers, steps: lastFold.steps, cut: { before } });
  if (!earlier) return [];
  const gainsBy = (recall: RecallModel, ranking: Ranking | undefined): Promise<number[]> =>
    whileFrozen(recall, (set) => gainsOf(recall, set, wanted, { before }, { ranking }));
  const candidate = await gainsBy(earlier, rankings.candidate).finally(() => earlier.close());
  const gains = await gainsBy(rival, rankings.rival);
  return comparePaired({ against: "live", measure: MEASURE, unit: "users' events", candidate, rival: gains });
}

export async function compareRecall(model: RecallModel, live: LiveVersion<RecallModel>): Promise<Comparison[]> {
  const direct = model.lastFold ? await live.compareOn(model.data.graph, (rival) => compareOnEvents(model, rival)) : [];
  return [...recallBaseline(model.evaluation), ...direct];
}
