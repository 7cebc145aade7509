import { mean } from "../../core/arrays.js";
import { aucSignificance, midRank, recallAt, type Standing } from "../../training/metrics.js";
import { type CrossValidation, type FoldScores, standingsOf, type Trial } from "./cross-validation.js";
import type { Evaluation } from "./format.js";
import { countSeedFriends } from "./seed-friends.js";

/**
 * The standard errors above chance that make a signal. Folds that learn from the same seeds err together: on random seeds,
 * a fitted model's AUC varies about 1.3 times as much as the standard error says.
 */
const SIGNIFICANT = { unfitted: 3, fitted: 3.5 };
const CURVE_POINTS = 60;

async function friendsOfSeeds(cv: CrossValidation, folds: number): Promise<Standing[]> {
  const all = await countSeedFriends(cv.data, cv.allSeeds);
  const scores: FoldScores[] = [];
  for (const [fold, seeds] of cv.folds.slice(0, folds).entries()) {
    const inFold = await countSeedFriends(cv.data, seeds);
    scores.push(await cv.ask(fold, async (nodes) => Float32Array.from(nodes, (node) => all[node] - inFold[node])));
  }
  return standingsOf(scores);
}

export async function evaluate(
  cv: CrossValidation,
  { folds, learning }: Trial,
  candidates: number,
): Promise<Pick<Evaluation, "signal" | "heldBack">> {
  if (folds.length === 0) return { signal: "unknown" };
  const model = standingsOf(folds);
  const friends = await friendsOfSeeds(cv, folds.length);
  const [auc, friendsAuc] = [model, friends].map((each) => mean(each.map(midRank)));
  const gains = model.map((standing, at) => midRank(standing) - midRank(friends[at]));
  const error = Math.sqrt(mean(gains.map((gain) => (gain - (auc - friendsAuc)) ** 2)) / gains.length);
  const spread = Math.sqrt(mean(model.map((standing) => (midRank(standing) - auc) ** 2)) / model.length);
  // Below a few reference users, a share cannot be measured.
  const smallest = Math.max(1, (2 * candidates) / cv.reference.length);
  const sizes = Array.from({ length: CURVE_POINTS }, (_, at) =>
    Math.round(smallest * (candidates / smallest) ** (at / (CURVE_POINTS - 1))),
  );
  const reach = [...new Set(sizes)].map((size) => ({
    size,
    model: recallAt(model, size / candidates),
    friends: recallAt(friends, size / candidates),
  }));
  const significant = SIGNIFICANT[learning.length > 0 ? "fitted" : "unfitted"];
  return {
    signal: aucSignificance(auc, model.length, cv.reference.length) >= significant ? "found" : "none",
    heldBack: {
      seeds: model.length,
      auc,
      friendsAuc,
      beatsFriends: auc - friendsAuc > 2 * error,
      errors: { auc: spread, gain: error },
      reach,
    },
  };
}

/** The result in plain words, for the terminal and the report alike. */
export function verdictOf({ signal, heldBack: validation }: Evaluation): string {
  if (!validation)
    return "There are too few seeds or users to hold any back, so the quality of this audience is unknown. Give at least 20 seeds.";
  const auc = `AUC ${validation.auc.toFixed(3)} on ${validation.seeds} held-back seeds`;
  if (signal === "none")
    return `No signal: the model is not clearly better than chance (${auc}, where chance is 0.5). Do not rely on this audience. Give more seeds, or seeds with more in common.`;
  const friends = `friends of seeds (${validation.friendsAuc.toFixed(3)})`;
  return validation.beatsFriends
    ? `The model beats chance and ${friends}: ${auc}.`
    : `The model beats chance (${auc}), but is not clearly better than ${friends}.`;
}
