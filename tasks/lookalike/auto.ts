/** The default model: a blend of whatever helps on held-back seeds. */

import { deviation, sum } from "../../core/arrays.js";
import { PLAIN_PLAN } from "../../gnn/network.js";
import { blendOutOfFold, weighCandidates } from "./blend-weights.js";
import { tryActivity } from "./candidates/activity.js";
import { tryCloseness, tryNearness } from "./candidates/closeness.js";
import { type FoldLearner, tryInEpochs } from "./candidates/epochs.js";
import { networkLearner } from "./candidates/network.js";
import { tryPropagated } from "./candidates/propagated.js";
import { tryTrees } from "./candidates/trees.js";
import { type CrossValidation, inOneGo, type Trial, validationAuc } from "./cross-validation.js";
import type { CandidateResult, PartState } from "./format.js";
import type { NetworkSettings } from "./seed-learner.js";

export type CandidateName = keyof typeof PRIORS | "activity";

/** The weights that stand until held-back seeds say otherwise. */
const PRIORS = { propagated: 0.8, closeness: 0.2, nearness: 0, trees: 0.1, sage: 0.2 };
const NETWORK = { ...PLAIN_PLAN, fanout: [8, 4], hidden: 32, dropout: 0.3 };
/** With fewer, one fold cannot show whether a network helps. */
const NETWORK_MIN_SEEDS = 100;

/** A network costs more than all the others together, so it must first beat them on one fold. */
async function tryNetworkIfPromising(
  cv: CrossValidation,
  settings: NetworkSettings,
  others: [name: string, Trial][],
): Promise<Trial | { auc?: number; skipped: string }> {
  if (cv.seedsFor() < NETWORK_MIN_SEEDS || cv.folds.length === 0)
    return { skipped: `it needs ${NETWORK_MIN_SEEDS} seeds` };
  const schedule = { name: "sage", minEpochs: 3, maxEpochs: 60, patience: 2, folds: 1, fixedEpochs: 0 };
  const start = (fold?: number): FoldLearner => networkLearner(cv, NETWORK, settings, fold);
  const auc = validationAuc((await tryInEpochs(cv, schedule, start)).folds);
  const best = Math.max(...others.map(([, { folds }]) => validationAuc(folds.slice(0, 1))));
  if (auc <= best) return { auc, skipped: `on the first fold, a simpler model reached ${best.toFixed(3)}` };
  return tryInEpochs(cv, { ...schedule, patience: 4, folds: cv.folds.length }, start);
}

const spreadOf = ({ folds }: Trial): number => deviation(folds[0]?.reference ?? [-1, 1]);

export async function tryAuto(
  cv: CrossValidation,
  settings: NetworkSettings,
): Promise<Trial & { candidates: CandidateResult[] }> {
  const { progress, run, inputs, cachesAllRows } = cv.data;
  if (run.team.size > 1 || !cachesAllRows) await inputs.encodeAll(run.team, progress);
  const learned: [keyof typeof PRIORS, Trial][] = [];
  const simple = [
    ["propagated", tryPropagated],
    ["closeness", tryCloseness],
    ["nearness", tryNearness],
  ] as const;
  for (const [name, attempt] of simple) {
    progress.step("Trying simple models", learned.length, simple.length);
    learned.push([name, await inOneGo(cv, name, attempt, { isShared: true })]);
  }
  progress.step("Trying simple models", 1, 1);
  learned.push(["trees", await tryTrees(cv)]);
  const network = await tryNetworkIfPromising(cv, settings, learned);
  if ("folds" in network) learned.push(["sage", network]);

  const tried: [CandidateName, Trial][] = [...learned, ["activity", await inOneGo(cv, "activity", tryActivity)]];
  const scores = tried.map(([, { folds }]) => folds);
  const priors = learned.map(([name]) => PRIORS[name]);
  const { weights, bias } = weighCandidates(scores, priors);
  const spreads = tried.map(([, trial], at) => weights[at] * spreadOf(trial));
  const candidates: CandidateResult[] = tried.map(([name, { folds }], at) => ({
    name,
    auc: folds.length > 0 ? validationAuc(folds) : undefined,
    weight: weights[at],
    share: spreads[at] / (sum(spreads) || 1),
  }));
  if (!("folds" in network)) candidates.push({ name: "sage", weight: 0, share: 0, ...network });
  const leader = tried
    .filter(([, { learning }]) => learning.length > 0)
    .reduce((a, b) => (spreads[tried.indexOf(b)] > spreads[tried.indexOf(a)] ? b : a));
  const finish = async (): Promise<PartState[]> => {
    const parts: PartState[] = [{ kind: "constant", weight: bias }];
    for (const [at, [, trial]] of tried.entries()) {
      if (weights[at] > 0)
        for (const part of await trial.finish()) parts.push({ ...part, weight: part.weight * weights[at] });
    }
    return parts;
  };
  return { folds: blendOutOfFold(scores, priors), learning: leader[1].learning, candidates, finish };
}
