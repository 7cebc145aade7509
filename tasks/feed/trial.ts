/** Tries a ranker: recall learns from the earlier events, the ranker from what came next, and both are judged on the latest. */
import { sum } from "../../core/arrays.js";
import { asideOf, silent } from "../../core/progress.js";
import type { Column } from "../../features/feature-set.js";
import type { RuntimeOptions } from "../../gnn/graph-dataset.js";
import type { Run } from "../../training/run.js";
import type { RecallModel } from "../recall/model.js";
import { Z_95 } from "../recall/scorecard.js";
import { GROUPS, MIN_USERS } from "../recall/split.js";
import { sharedSignals } from "./candidate-list.js";
import { type Fitted, fitRanker, instructive } from "./fit-ranker.js";
import type { Judgement, StoredRanker } from "./format.js";
import { type Holdout, trainWithCut } from "./holdout.js";
import { asForecast, outcomesOf, resultsOf, type Scored, scoredBy } from "./judge.js";
import { type Sample, SampleMaker } from "./samples.js";

export interface Trial {
  /** The model that is served, which has learned from every event. */
  recall: RecallModel;
  holdout: Holdout;
  source: Judgement["source"];
  context?: Column[];
  depth: number;
  runtime: RuntimeOptions & { run: Run };
}

export interface Tried {
  judgement: Judgement;
  /** Where it is kept: as it is served, and as it was judged, before it learned from the judged samples too. */
  ranker?: StoredRanker;
  judgedRanker?: StoredRanker;
}

const LEAST_HITS = 50;

/** Whether there is enough both to learn from and to judge by. */
export function isEnough({ learned, judged }: Holdout): boolean {
  const hits = sum(learned.map(({ wanted }) => wanted.length));
  const misses = learned.some(({ shown, wanted }) => !shown || shown.items.length > wanted.length);
  const users = new Set(judged.filter(({ wanted }) => wanted.length > 0).map(({ user }) => user));
  return hits >= LEAST_HITS && misses && users.size >= MIN_USERS;
}

const teachesEnough = (samples: Sample[]): boolean =>
  sum(instructive(samples).map(({ labels }) => sum(labels))) >= LEAST_HITS;

const untried = ({ source, holdout }: Trial): Judgement => ({
  source,
  lists: holdout.learned.length,
  learnedFrom: holdout.cut.before,
  judgedFrom: holdout.judgedFrom,
  results: {},
  isKept: false,
  skipped: [],
  propensities: [],
  importance: [],
  learning: [],
});

/** `ranker` is one of those that gave the scores. */
function judge(trial: Trial, { ranker, baseline }: Fitted, scored: Scored[]): Judgement {
  const { propensities } = baseline;
  const results = resultsOf(outcomesOf(scored, propensities));
  const lead = results.all?.ndcg.lead;
  const { heldBack, learning } = ranker.model.evaluation;
  return {
    ...untried(trial),
    results,
    isKept: lead !== undefined && lead.mean > Z_95 * lead.error,
    skipped: GROUPS.filter((group) => (results[group]?.ndcg.lead.mean ?? 0) < 0),
    propensities,
    importance: heldBack?.importance ?? [],
    learning,
  };
}

/** `earlier` has been trained with the holdout's cut. */
async function tryAfter(earlier: RecallModel, trial: Trial): Promise<Tried> {
  const { recall, holdout, depth, context } = trial;
  const { run: _, ...runtime } = trial.runtime;
  const signals = sharedSignals(earlier, recall);
  const maker = new SampleMaker(earlier, { cut: holdout.cut, set: earlier.set, depth, signals });
  const asked = await maker.make([...holdout.learned, ...holdout.judged], runtime.progress ?? silent);
  // Where only the earlier model had too few users to fit its blend on, the ranker would mend a fault that the served one lacks.
  const unlike = GROUPS.filter(
    (group) => !context && recall.evaluation.validation[group] && !earlier.evaluation.validation[group],
  );
  const alike = (some: Sample[]): Sample[] => some.filter(({ list }) => !unlike.includes(list.group));
  const learned = alike(asked.slice(0, holdout.learned.length));
  const judged = alike(asked.slice(holdout.learned.length));
  if (!teachesEnough(learned)) return { judgement: untried(trial) };
  const job = { recall, signals, context, runtime };
  const tryOn = async (some: Sample[], others: Sample[]): Promise<Fitted & { scored: Scored[] }> => {
    const fitted = await fitRanker(job, instructive(some));
    const scored = await scoredBy(fitted.ranker, others, runtime.progress).finally(() => fitted.ranker.model.close());
    return { ...fitted, scored };
  };
  const first = await tryOn(learned, judged);
  // Neither half of the users comes first, so each judges the other's ranker, and the figures are of them all.
  const second = holdout.judgedFrom === undefined && teachesEnough(judged) ? await tryOn(judged, learned) : undefined;
  const judgement = judge(trial, first, [...first.scored, ...(second?.scored ?? [])]);
  judgement.skipped.push(...unlike);
  const before = holdout.judgedFrom === undefined ? [] : await scoredBy(undefined, learned);
  judgement.results = asForecast(judgement.results, resultsOf(outcomesOf(before, judgement.propensities)));
  if (!judgement.isKept) return { judgement };
  const { ranker } = await fitRanker(job, instructive(alike(asked)));
  await ranker.model.close();
  return { judgement, ranker: ranker.stored(judgement.skipped), judgedRanker: first.ranker.stored(judgement.skipped) };
}

/** Every worker shares in recall, and the leader grows the trees. */
export async function tryRanker(trial: Trial): Promise<Tried> {
  const { recall, holdout, runtime } = trial;
  if (!isEnough(holdout)) return { judgement: untried(trial) };
  const { run, progress = silent } = runtime;
  return run.stage("the ranker", async () => {
    const aside = asideOf(progress, "on earlier events");
    const earlier = await trainWithCut(recall, holdout.cut, { ...runtime, progress: aside });
    return run.team.fromLeader("the trial", () => tryAfter(earlier, trial)).finally(() => earlier.close());
  });
}
