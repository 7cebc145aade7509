/** One round of continuous training: learn from new events, and judge the result on newer ones. */
import { mean, range } from "../../core/arrays.js";
import type { RuntimeOptions } from "../../gnn/graph-dataset.js";
import { readLog } from "../../graph-store/updates/change-log.js";
import type { EdgeUpdate } from "../../graph-store/updates/update.js";
import { edgeMask } from "../../sampling/edge-mask.js";
import { Matrix } from "../../tensor/matrix.js";
import { type Comparison, comparePaired, isClearlyWorse } from "../../training/registry/comparison.js";
import type { Continuation } from "../task.js";
import { withoutEdges } from "./as-trained.js";
import { edgeNames } from "./behaviors.js";
import { gainsOf, type Listing, MEASURE } from "./gate.js";
import { RecallModel } from "./model.js";
import { refit } from "./refit.js";
import { recallVerdict } from "./verdict.js";

/** The latest events are not learned from until the next round, so that they can judge this one. */
const TEST = { share: 0.2, most: 5000, least: 100, users: 20 };
/** Where fewer users than this find what they took in its lists, a tie with the live version shows nothing. */
const MIN_HITS = 10;
/** The most new events that are kept in mind. Earlier ones are still in the graph, and are learned from as old ones are. */
const MAX_EVENTS = 500_000;
const STEPS = { least: 20, most: 500, events: 100 };

interface NewEvent {
  src: string;
  dst: string;
  arrived: number;
}

interface Round extends Pick<Listing, "ranking"> {
  /** Events that arrived before this time went into a version that is not live. On those alone, a round would make it again. */
  triedUpTo?: number;
}

/** The target edges that were upserted since a model's training data, in order of arrival. */
async function eventsSince({ data, target, evaluation }: RecallModel): Promise<NewEvent[]> {
  let events: NewEvent[] = [];
  for await (const entry of readLog(data.graph.records, undefined)) {
    if (entry.arrived < evaluation.trainedUpTo) continue;
    for (const { op, edge, src, dst } of entry.updates as EdgeUpdate[])
      if (op === "upsert" && edge === target.name) events.push({ src, dst, arrived: entry.arrived });
    if (events.length > 2 * MAX_EVENTS) events = events.slice(-MAX_EVENTS);
  }
  return events;
}

/**
 * The blend has learned what each band of the graph filter is worth, and a burst gives the bands other directions, which it
 * may then read the wrong way round. This is `model`, which it takes over, with the directions that the blend knows.
 */
async function withBasisOf(live: RecallModel, known: Matrix, model: RecallModel): Promise<RecallModel> {
  const { data, state, indexes, settings, evaluation } = model;
  const basis = new Matrix(state.items.count, known.columns);
  for (let item = 0; item < basis.rows; item++) {
    const row = live.set.catalogue.rowOf(item);
    if (row >= 0) basis.row(item).set(known.row(row));
  }
  const next = await RecallModel.open(data, { ...state, basis }, indexes, settings, evaluation);
  model.set.dispose();
  return next;
}

/** Trains on from `live`, on its graph. Both are then asked as they would be served, but for the events that are asked about. */
export async function continueRecall(
  live: RecallModel,
  options: RuntimeOptions,
  { triedUpTo = 0, ranking }: Round = {},
): Promise<Continuation<RecallModel>> {
  const { target, behaviors } = live;
  const events = await eventsSince(live);
  if ((events.at(-1)?.arrived ?? triedUpTo) < triedUpTo)
    return { verdict: "No event has come since the last version was tried." };
  const graph = live.data.graph.snapshot();
  const users = await graph.indexesOf(
    target.from,
    events.map(({ src }) => src),
  );
  const items = await graph.indexesOf(
    target.to,
    events.map(({ dst }) => dst),
  );
  const usable = range(0, events.length).filter((at) => users[at] >= 0 && items[at] >= 0);
  const test = usable.slice(usable.length - Math.min(TEST.most, Math.floor(TEST.share * usable.length)));
  const wanted = new Map<number, number[]>();
  for (const at of test) wanted.get(users[at])?.push(items[at]) ?? wanted.set(users[at], [items[at]]);
  const tooFew = { verdict: `${events.length} new events are too few to learn from and judge by.` };
  if (test.length < TEST.least || wanted.size < TEST.users) return tooFew;
  const tested = [users, items].map((ends) => test.map((at) => ends[at]));
  const cut = { hidden: edgeNames(behaviors).map((name) => edgeMask(name, tested[0], tested[1])) };
  const steps = Math.max(STEPS.least, Math.min(STEPS.most, Math.ceil(usable.length / STEPS.events)));
  const focus = Int32Array.from(new Set(usable.map((at) => users[at])));
  let model = await refit(live, { cut, steps, graph, focus }, options);
  if (!model) return tooFew;
  try {
    const before = await gainsOf(live, await withoutEdges(live, cut), wanted, cut, { ranking });
    const judge = async (next: RecallModel): Promise<{ candidate: number[]; comparisons: Comparison[] }> => {
      const set = await withoutEdges(next, cut);
      const candidate = await gainsOf(next, set, wanted, cut, { ranking });
      const popular = await gainsOf(next, set, wanted, cut, { quotas: { popularity: 1 } });
      const paired = { measure: MEASURE, unit: "users' events", candidate };
      const comparisons = [
        ...comparePaired({ ...paired, against: "live", rival: before }),
        ...comparePaired({ ...paired, against: "popularity", rival: popular }),
      ];
      return { candidate, comparisons };
    };
    let judged = await judge(model);
    if (live.state.basis && judged.comparisons.some(isClearlyWorse)) {
      model = await withBasisOf(live, live.state.basis, model);
      judged = await judge(model);
    }
    const { candidate, comparisons } = judged;
    // The events that judged it are in the graph for the next round, and must not judge that one too.
    model.evaluation.trainedUpTo = events[events.length - 1].arrived + 1;
    model.evaluation.continued = { events: test.length, ndcg: mean(candidate), before: mean(before) };
    const hits = candidate.filter((gain) => gain > 0).length;
    if (hits >= MIN_HITS || comparisons.some(isClearlyWorse))
      return { model, comparisons, verdict: recallVerdict(model.evaluation) };
    await model.close();
    return {
      verdict: `Only ${hits} of ${wanted.size} users took an item from its lists, which is too few to judge by.`,
    };
  } catch (error) {
    await model.close();
    throw error;
  }
}
