/** Judges a version on the user's own test rows. */
import { batches, mean, range } from "../../core/arrays.js";
import { closing } from "../../core/closing.js";
import { badInput } from "../../core/errors.js";
import { type Progress, silent } from "../../core/progress.js";
import type { Graph } from "../../graph-store/graph.js";
import type { Visibility } from "../../sampling/sample-spec.js";
import { ndcg as ndcgOf } from "../../training/metrics.js";
import type { Feed } from "../feed/feed.js";
import { capabilityOf } from "../model.js";
import type { JobOptions } from "../task.js";
import { openVersion } from "../tasks.js";
import { asTrained } from "./as-trained.js";
import { choose } from "./choosing.js";
import { sliceEvents } from "./events.js";
import { type History, NO_HISTORY } from "./histories.js";
import type { RecallModel } from "./model.js";
import { type Lead, leadOf, type Results, Scorecard } from "./scorecard.js";
import { groupOf } from "./split.js";
import { readTruth, type Truth } from "./truth.js";
import { baselineOf, byStanding, K, USER_BATCH, withOnly } from "./validation.js";

export interface EvaluateJob {
  /** A table of users and the items that they went on to have. */
  truth: string;
  /** The length of the lists. */
  top?: number;
}

export interface Evaluated {
  top: number;
  /** Distinct rows that count, and their users. */
  rows: number;
  users: number;
  /** The blend's, over all those users. */
  recall: number;
  ndcg: number;
  groups: Results;
  /** For a feed that has a ranker: the same figures with it, and its NDCG less the blend's. */
  feed?: { recall: number; ndcg: number; lead: Lead };
}

interface Query {
  user: number;
  history: History;
  wanted: Int32Array;
  /** Where the graph has a right answer that came after training: the time of the first. */
  time?: number;
}

/** A user is asked about just before the first of their test rows that the graph has, or else now. */
function queryOf(
  { state, settings }: RecallModel,
  user: number,
  { events, dislikes }: History,
  right: Set<number>,
): Query {
  const { items, times, levels } = events;
  const first = items.findLastIndex(
    (item, at) => times && times[at] >= state.counts.horizon && levels[at] === 1 && right.has(item),
  );
  const time = times?.[first];
  const start = time === undefined ? 0 : (times as Float64Array).findLastIndex((each) => each >= time) + 1;
  const history = sliceEvents(events, start, items.length);
  const barred = new Set(settings.repeat ? [] : history.items.filter((_, at) => history.levels[at] === 1));
  return {
    user,
    history: { events: history, dislikes },
    wanted: Int32Array.from(right).filter((item) => !barred.has(item)),
    time,
  };
}

async function queriesOf(model: RecallModel, truth: Truth, path: string, progress: Progress): Promise<Query[]> {
  const queries: Query[] = [];
  for (const [users] of batches(Int32Array.from(truth.keys()), USER_BATCH)) {
    const known = await model.withEvidence(users.filter((user) => user >= 0));
    for (const user of users)
      queries.push(
        queryOf(model, known.has(user) ? user : -1, known.get(user) ?? NO_HISTORY, truth.get(user) as Set<number>),
      );
  }
  const all = [...truth.values()].reduce((total, { size }) => total + size, 0);
  const had = all - queries.reduce((total, { wanted }) => total + wanted.length, 0);
  if (had > all / 2)
    throw badInput(
      `For ${had} of the ${all} rows of ${path}, the user already had the item in training.`,
      "Train with `before:` a time ahead of the test rows, or on a graph without them.",
    );
  if (had > 0)
    progress.notice(
      `For ${had} of its rows, the user already had the item. No list can hold those, so they are left out.`,
    );
  return queries.filter(({ wanted }) => wanted.length > 0);
}

/** Where the graph has test rows, the counts are those of training, since live ones would know the answers. */
export async function evaluateModel(
  model: RecallModel,
  { truth, top = K }: EvaluateJob,
  progress = silent,
  feed?: Feed,
): Promise<Evaluated> {
  const { state, settings, target } = model;
  const { limits } = await model.limitsOf({ top });
  const queries = await queriesOf(model, await readTruth(model, truth, progress), truth, progress);
  const isPast = queries.some(({ time }) => time !== undefined);
  const set = isPast ? await asTrained(model) : model.set;
  const { names, catalogue } = set;
  const scorecard = new Scorecard(top, catalogue.count, ["blend", ...names], baselineOf(names, target.edge.timed));
  const isNew = (item: number): boolean => item >= 0 && !(state.counts.degrees[catalogue.slotOf(item)] > 0);
  const ranked: { recall: number; ndcg: number; alone: number }[] = [];
  try {
    for (const [places, first] of batches(range(0, queries.length), USER_BATCH)) {
      const some = queries.slice(first, first + places.length);
      const before = Float64Array.from(some, ({ time = Number.POSITIVE_INFINITY }) => time);
      const visibility: Visibility = isPast ? { before, sharedBefore: state.counts.horizon } : {};
      const users = Int32Array.from(some, ({ user }) => user);
      const request = { users, histories: some.map(({ history }) => history), isStored: !isPast, visibility };
      const slates = await set.slates(
        { ...request, channels: byStanding(() => names), depth: Math.max(top, state.depth, feed?.depth ?? 0) },
        limits,
      );
      const entries = some.map(({ history, wanted }, at) =>
        scorecard.ask(first + at, groupOf(history.events), wanted, isNew),
      );
      const served = slates.map((slate) => ({
        ...slate,
        ...withOnly(slate, state.choosers[slate.standing].blend.channels),
      }));
      for (const method of ["blend", ...names] as const) {
        const quotas = method === "blend" ? settings.quotas : { [method]: 1 };
        for (const [at, chosen] of choose(state, quotas ? slates : served, quotas, top).entries()) {
          const owners = method === "blend" ? chosen.map(({ channel }) => channel) : [];
          scorecard.answer(
            entries[at],
            method,
            chosen.map(({ slot }) => catalogue.itemOf(slot)),
            owners,
          );
        }
      }
      for (const [at, { wanted, time }] of feed?.ranks ? some.entries() : []) {
        const items = await (feed as Feed).order(served[at], top, time);
        const hits = wanted.filter((item) => items.includes(item)).length;
        const [, alone = 0] = entries[at].gains.get("blend") ?? [];
        ranked.push({ recall: hits / wanted.length, ndcg: ndcgOf(items, wanted, top), alone });
      }
      progress.step("Evaluating", first + some.length, queries.length);
    }
  } finally {
    if (isPast) set.dispose();
  }
  const groups = scorecard.results(1);
  const { recall = 0, ndcg = 0 } = groups.all?.measures.blend ?? {};
  const rows = queries.reduce((total, { wanted }) => total + wanted.length, 0);
  const evaluated: Evaluated = { top, rows, users: queries.length, recall, ndcg, groups };
  if (ranked.length > 0)
    evaluated.feed = {
      recall: mean(ranked.map((each) => each.recall)),
      ndcg: mean(ranked.map((each) => each.ndcg)),
      lead: leadOf(ranked.map((each) => each.ndcg - each.alone)),
    };
  return evaluated;
}

/** Judges the saved recall model `reference`. */
export async function evaluateRecall(
  graph: Graph,
  reference: string,
  job: EvaluateJob,
  options: JobOptions = {},
): Promise<Evaluated & { name: string; version: number }> {
  const opened = await openVersion(graph, reference, options);
  return closing(opened.model, async ({ feed }) => {
    const evaluated = await evaluateModel(capabilityOf(opened, "retriever", "evaluate"), job, options.progress, feed);
    return { name: opened.name, version: opened.version, ...evaluated };
  });
}
