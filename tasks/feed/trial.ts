/** Tries a ranker: recall learns from the earlier events, the ranker from what came next, and both are judged on the latest. */
import { sum } from "../../core/arrays.js";
import { asideOf, silent } from "../../core/progress.js";
import type { Column } from "../../features/feature-set.js";
import type { RuntimeOptions } from "../../gnn/graph-dataset.js";
import type { Run } from "../../training/run.js";
import type { RecallModel } from "../recall/model.js";
import { type Lead, Z_95 } from "../recall/scorecard.js";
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

const isClear = (lead?: Lead): boolean => lead !== undefined && lead.mean > Z_95 * lead.error;

/** A ranker, and the samples that it has not learned from. */
interface Fold extends Fitted {
  judged: Sample[];
}

/**
 * A ranker may only mend the blend that it learned on, and the served blend was fitted on other events. So it must lead again
 * on the lists that `served` makes. That blend has seen the judged events, so it can refuse a ranker, but gives no reported figure.
 */
async function judge(trial: Trial, folds: Fold[], served: SampleMaker): Promise<Judgement> {
  const { progress = silent } = trial.runtime;
  const { propensities } = folds[0].baseline;
  const { heldBack, learning } = folds[0].ranker.model.evaluation;
  const resultsBy = async (maker?: SampleMaker): Promise<Judgement["results"]> => {
    const scored: Scored[][] = [];
    for (const { ranker, judged } of folds) {
      const questions = judged.map(({ question }) => question);
      scored.push(await scoredBy(ranker, maker ? await maker.make(questions, progress) : judged, progress));
    }
    return resultsOf(outcomesOf(scored.flat(), propensities));
  };
  const results = await resultsBy();
  const asServed = isClear(results.all?.ndcg.lead) ? await resultsBy(served) : {};
  const servedLead = asServed.all?.ndcg.lead;
  return {
    ...untried(trial),
    results,
    servedLead,
    isKept: isClear(servedLead),
    skipped: GROUPS.filter((group) => [results, asServed].some((each) => (each[group]?.ndcg.lead.mean ?? 0) < 0)),
    propensities,
    importance: heldBack?.importance ?? [],
    learning,
  };
}

/** `earlier` has been trained with the holdout's cut. */
export async function tryAfter(earlier: RecallModel, trial: Trial): Promise<Tried> {
  const { recall, holdout, depth, context } = trial;
  const { run: _, ...runtime } = trial.runtime;
  const signals = sharedSignals(earlier, recall);
  const options = { cut: holdout.cut, set: earlier.set, depth, signals };
  const maker = new SampleMaker(earlier, options);
  const asked = await maker.make([...holdout.learned, ...holdout.judged], runtime.progress ?? silent);
  // Where only the earlier model had too few users to fit its blend on, the ranker would mend a fault that the served one lacks.
  const unlike = GROUPS.filter(
    (group) => !context && recall.evaluation.validation[group] && !earlier.evaluation.validation[group],
  );
  const alike = (some: Sample[]): Sample[] => some.filter(({ list }) => !unlike.includes(list.group));
  const learned = alike(asked.slice(0, holdout.learned.length));
  const judged = alike(asked.slice(holdout.learned.length));
  if (!teachesEnough(learned)) return { judgement: untried(trial) };
  const fit = (some: Sample[]): Promise<Fitted> => fitRanker({ recall, signals, context, runtime }, instructive(some));
  const folds: Fold[] = [{ ...(await fit(learned)), judged }];
  try {
    // Neither half of the users comes first, so each judges the other's ranker, and the figures are of them all.
    if (holdout.judgedFrom === undefined && teachesEnough(judged))
      folds.push({ ...(await fit(judged)), judged: learned });
    const state = { ...earlier.state, choosers: recall.state.choosers };
    const judgement = await judge(trial, folds, new SampleMaker({ ...earlier, state }, options));
    const { skipped, propensities } = judgement;
    skipped.push(...unlike);
    const before = holdout.judgedFrom === undefined ? [] : await scoredBy(undefined, learned);
    judgement.results = asForecast(judgement.results, resultsOf(outcomesOf(before, propensities)));
    if (!judgement.isKept) return { judgement };
    const { ranker } = await fit(alike(asked));
    await ranker.model.close();
    return { judgement, ranker: ranker.stored(skipped), judgedRanker: folds[0].ranker.stored(skipped) };
  } finally {
    for (const { ranker } of folds) await ranker.model.close();
  }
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
