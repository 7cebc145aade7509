/** The gate's evidence for recall: NDCG beside popularity's, and beside the live version's on later events. */
import { batches, range } from "../../core/arrays.js";
import { Random } from "../../core/random.js";
import { GraphView } from "../../sampling/graph-view.js";
import type { Cut } from "../../sampling/sample-spec.js";
import { ndcg } from "../../training/metrics.js";
import { type Comparison, comparePaired } from "../../training/registry/comparison.js";
import type { LiveVersion } from "../task.js";
import { asTrained } from "./as-trained.js";
import type { ChannelSet } from "./channel-set.js";
import { channelsFor, choose } from "./choosing.js";
import { readSample } from "./event-log.js";
import { eventsOf } from "./events.js";
import type { RecallEvaluation } from "./format.js";
import { readHistories } from "./histories.js";
import type { RecallModel } from "./model.js";
import { refit } from "./refit.js";
import { K, USER_BATCH } from "./validation.js";
import { BASELINE_NAMES } from "./verdict.js";

export const MEASURE = `NDCG@${K}`;
const MOST_USERS = 4000;
/** A user's next events of this number are the right answers. */
const NEXT = 10;

/** By user, the items that they went on to have. */
export type Wanted = ReadonlyMap<number, readonly number[]>;

/** Each user's NDCG, with the graph as `visibility` shows it. */
export async function gainsOf(
  model: RecallModel,
  set: ChannelSet,
  wanted: Wanted,
  visibility: Cut,
  quotas = model.settings.quotas,
): Promise<number[]> {
  const { state, data, behaviors } = model;
  const { limits } = await model.limitsOf({});
  const gains: number[] = [];
  for (const [users] of batches(Int32Array.from(wanted.keys()), USER_BATCH)) {
    const histories = await readHistories(data.cachedView, behaviors, users, visibility);
    const channels = channelsFor(state, quotas);
    const slates = await set.slates({ users, histories, visibility, channels, depth: state.depth }, limits);
    for (const [at, chosen] of (await choose(state, slates, quotas, K)).entries()) {
      const items = chosen.map(({ slot }) => set.catalogue.itemOf(slot));
      gains.push(ndcg(items, wanted.get(users[at]) ?? [], K));
    }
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

async function frozenGains(model: RecallModel, wanted: Wanted, before: number): Promise<number[]> {
  await model.refresh();
  const set = await asTrained(model);
  return gainsOf(model, set, wanted, { before }).finally(() => set.dispose());
}

/**
 * The new version's last fold stops some way back, and the live one may have learned from later events than those. So that
 * neither is the staler, the fold is first brought up to where the live one's events end. Both are then asked about the rest.
 */
export async function compareRecall(model: RecallModel, live: LiveVersion<RecallModel>): Promise<Comparison[]> {
  const { lastFold } = model;
  const baseline = recallBaseline(model.evaluation);
  if (!lastFold) return baseline;
  const direct = await live.compareOn(model.data.graph, async (rival) => {
    const before = Math.max(lastFold.before, rival.state.counts.horizon || rival.evaluation.trainedUpTo);
    if (before >= model.state.counts.horizon || rulesOf(rival) !== rulesOf(model)) return [];
    const wanted = await wantedFrom(model, before);
    const earlier = await refit(model, { towers: lastFold.towers, steps: lastFold.steps, cut: { before } });
    if (!earlier) return [];
    const candidate = await frozenGains(earlier, wanted, before).finally(() => earlier.close());
    const gains = await frozenGains(rival, wanted, before);
    return comparePaired({ against: "live", measure: MEASURE, unit: "users' events", candidate, rival: gains });
  });
  return [...baseline, ...direct];
}
