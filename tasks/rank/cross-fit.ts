/**
 * A recall model that has learned a sample's own edge gives its label away. So each sample is embedded by a model that has
 * not seen it: one that was trained before its period, or else without the edges of its fold. The version keeps the model
 * that the job named, which has not seen the requests that it will meet either.
 */
import { batches, range, sum } from "../../core/arrays.js";
import { Closers, closingOnFailure } from "../../core/closing.js";
import { badInput, hasCode } from "../../core/errors.js";
import { asideOf, silent } from "../../core/progress.js";
import { keyOf, uniformAt } from "../../core/random.js";
import type { Relation } from "../../core/schema.js";
import { parseTime } from "../../core/time.js";
import type { RuntimeOptions } from "../../gnn/graph-dataset.js";
import { SCAN_NODES } from "../../graph-store/graph.js";
import type { Cut } from "../../sampling/sample-spec.js";
import { edgeNames } from "../recall/behaviors.js";
import { readEdges } from "../recall/histories.js";
import type { RecallModel } from "../recall/model.js";
import { trainRecall } from "../recall/train.js";
import type { CrossFit, Keys } from "./graph-reader.js";
import { ownEdgeTypes, pairMasks } from "./own-edges.js";
import { rotationOnto, UnseenEmbeddings } from "./unseen-embeddings.js";

const FOLDS = 3;
/** A model of a period needs this share of the events to come before it. Up to half of the samples may be too early for any. */
const LEAST_EVENTS = 0.2;
const EARLIEST = [0, 0.1, 0.2, 0.3, 0.4, 0.5];
const TIME_SAMPLE = 100_000;

/** Reads all the samples' keys, as often as it is called. */
export type SampleKeys = () => AsyncIterable<Keys>;

interface FoldPlan {
  foldOf: CrossFit["foldOf"];
  /** For each fold, the time at which its model stops. */
  starts: (number | undefined)[];
  hides: Relation[];
}

/** The model's steps from users to items, or those of them that a sample's time does not cover. */
function stepsOf({ data, target }: RecallModel, hasTimes = false): Relation[] {
  return ownEdgeTypes(data.graph.schema, target, hasTimes).filter(({ edge }) =>
    data.view.plan.edges.includes(edge.name),
  );
}

async function edgesBefore({ data }: RecallModel, step: Relation, time?: number): Promise<number> {
  let count = 0;
  for (const [users] of batches(range(0, data.graph.nodeCount(step.from)), SCAN_NODES))
    count += sum(await data.view.samplerOf(step).degrees(users, time));
  return count;
}

const stoppedAt = ({ settings: { before }, evaluation }: RecallModel): number =>
  Math.min(evaluation.trainedUpTo, before === undefined ? Number.POSITIVE_INFINITY : parseTime(before));

/** Whether it has learned from any timed edge between users and items that is not before `time`. */
async function hasSeen(model: RecallModel, time: number): Promise<boolean> {
  // The first format has no horizon.
  const { horizon } = model.state.counts;
  if (time < horizon) return true;
  for (const step of stepsOf(model)) {
    if (!step.edge.timed || (horizon > 0 && edgeNames(model.behaviors).includes(step.name))) continue;
    if ((await edgesBefore(model, step, stoppedAt(model))) > (await edgesBefore(model, step, time))) return true;
  }
  return false;
}

/** The earliest time, and an even sample of the others, in order. There are none unless most samples have one. */
async function timesOf(samples: SampleKeys, count: number): Promise<Float64Array> {
  const kept: number[] = [];
  let earliest = Number.POSITIVE_INFINITY;
  let dated = 0;
  let rows = 0;
  for await (const { times } of samples()) {
    rows += times.length;
    for (const time of times.filter(Number.isFinite)) {
      earliest = Math.min(earliest, time);
      if (uniformAt(0, dated++) * count < TIME_SAMPLE) kept.push(time);
    }
  }
  return Float64Array.from(dated > rows / 2 ? [earliest, ...kept] : []).sort();
}

async function byTime(model: RecallModel, times: Float64Array): Promise<FoldPlan | undefined> {
  const { target } = model;
  if (times.length === 0 || !target.edge.timed) return undefined;
  const timeAt = (share: number): number => times[Math.floor(share * times.length)];
  const all = await edgesBefore(model, target);
  for (const share of EARLIEST) {
    const isUnseen = !(await hasSeen(model, timeAt(share)));
    if (!isUnseen && (await edgesBefore(model, target, timeAt(share))) < Math.max(1, LEAST_EVENTS * all)) continue;
    const shares = Array.from({ length: isUnseen ? 1 : FOLDS }, (_, at) => share + ((1 - share) * at) / FOLDS);
    const starts = [...new Set(shares.map(timeAt))];
    return {
      starts,
      hides: stepsOf(model, true),
      foldOf: (_, __, time) => (Number.isFinite(time) ? starts.findLastIndex((start) => start <= time) : -1),
    };
  }
  return undefined;
}

const byPairs = (model: RecallModel): FoldPlan => ({
  starts: new Array(FOLDS).fill(undefined),
  hides: stepsOf(model),
  foldOf: (user, item) => Math.floor(FOLDS * uniformAt(keyOf(user ?? "", item ?? ""), 0)),
});

/** For each fold, the pairs of its samples that have an edge to hide. */
async function ownEdges(
  { data: { graph, view }, target }: RecallModel,
  { foldOf, starts, hides }: FoldPlan,
  samples: SampleKeys,
): Promise<Record<"users" | "items", number[]>[]> {
  const idOrBlank = (id: string | null): string => id ?? "";
  const folds = starts.map((): Record<"users" | "items", number[]> => ({ users: [], items: [] }));
  for await (const keys of hides.length > 0 ? samples() : []) {
    const users = await graph.indexesOf(target.from, keys.user.map(idOrBlank));
    const items = await graph.indexesOf(target.to, keys.item.map(idOrBlank));
    const distinct = Int32Array.from(new Set(users.filter((user, row) => user >= 0 && items[row] >= 0)));
    const lists = await Promise.all(hides.map((step) => readEdges(view, step, distinct)));
    const places = new Map(Array.from(distinct, (user, at) => [user, at]));
    for (const [row, user] of users.entries()) {
      const at = places.get(user);
      if (at === undefined) continue;
      if (!lists.some(({ offsets, values }) => values.subarray(offsets[at], offsets[at + 1]).includes(items[row])))
        continue;
      const fold = folds[foldOf(keys.user[row], keys.item[row], keys.times[row])];
      fold?.users.push(user);
      fold?.items.push(items[row]);
    }
  }
  return folds;
}

async function trainWithout(name: string, model: RecallModel, cut: Cut, runtime: RuntimeOptions): Promise<RecallModel> {
  const [network] = model.state.names;
  const before = cut.before === undefined ? model.settings.before : new Date(Math.min(cut.before, stoppedAt(model)));
  // With quotas, there is no blend to fit.
  const settings = { ...model.settings, channels: [network], quotas: { [network]: 1 }, before };
  return trainRecall(model.data.graph, { ...settings, ...runtime, hiddenEdges: cut.hidden }).catch((error: unknown) => {
    if (!hasCode(error, "bad-input")) throw error;
    throw badInput(
      `${name} has learned from the samples' own edges, and cannot be trained again without them: ${error.problem}`,
      "Name a recall model that was trained `before` the samples, or drop its features.",
    );
  });
}

/** `name` is the model's, and `count` the number of samples. */
export async function crossFit(
  name: string,
  model: RecallModel,
  { samples, count, hasItems }: { samples: SampleKeys; count: number; hasItems: boolean },
  { progress = silent, ...runtime }: RuntimeOptions,
): Promise<CrossFit> {
  const times = await timesOf(samples, count);
  const inTime = await byTime(model, times);
  if (!inTime && !hasItems && times.length > 0 && model.target.edge.timed)
    throw badInput(
      `${name} has learned from what came after the samples, and too few events came before them to train it again.`,
      "Load earlier events, give later samples, or drop its features.",
    );
  const plan = inTime ?? byPairs(model);
  const own = await ownEdges(model, plan, samples);
  const folds: UnseenEmbeddings[] = [];
  let isTold = false;
  // Which model embeds a sample must not follow its label.
  const hasOwn = own.some(({ users }) => users.length > 0);
  return closingOnFailure(new Closers(), async (trained) => {
    for (const [at, before] of plan.starts.entries()) {
      if (!hasOwn && !(before !== undefined && (await hasSeen(model, before)))) {
        folds.push(new UnseenEmbeddings(model, plan.hides));
        continue;
      }
      if (!isTold)
        progress.notice(
          `${name} has seen these samples, so it is trained again without them: ${inTime ? "before each of their periods" : `in ${FOLDS} folds`}.`,
        );
      isTold = true;
      const hidden = hasOwn ? pairMasks(plan.hides, own[at].users, own[at].items) : undefined;
      const aside = asideOf(progress, `for part ${at + 1} of the samples`);
      const other = trained.add(await trainWithout(name, model, { before, hidden }, { ...runtime, progress: aside }));
      folds.push(new UnseenEmbeddings(other, plan.hides, await rotationOnto(other, model)));
    }
    return { folds, foldOf: plan.foldOf, close: () => trained.close() };
  });
}

/** A sample from this time on is later than all that the model has seen. */
export function unseenFrom(model: RecallModel): number {
  if (stepsOf(model, true).length > 0) return model.evaluation.trainedUpTo;
  const hasOthers = stepsOf(model).some(({ name }) => !edgeNames(model.behaviors).includes(name));
  return (!hasOthers && model.state.counts.horizon) || stoppedAt(model);
}

/** A stream is read once, so nothing can be trained again. A sample that the model may have seen gets missing values. */
export function afterTraining(model: RecallModel, hasTimes: boolean): CrossFit {
  const from = unseenFrom(model);
  return {
    folds: [new UnseenEmbeddings(model, stepsOf(model, hasTimes))],
    foldOf: (_, __, time) => (time >= from ? 0 : -1),
    close: async () => {},
  };
}
