import { keyOf } from "../../../core/random.js";
import type { NetworkPlan } from "../../../gnn/network.js";
import { joined } from "../../../training/run.js";
import type { CrossValidation, Trial } from "../cross-validation.js";
import { type NetworkSettings, SeedLearner } from "../seed-learner.js";
import { type FoldLearner, networkEpochs, tryInEpochs } from "./epochs.js";

export function networkLearner(
  cv: CrossValidation,
  plan: NetworkPlan,
  settings: NetworkSettings,
  fold?: number,
): FoldLearner {
  const learner = new SeedLearner(cv.data, plan, settings, keyOf(cv.data.seed, "fold", fold ?? -1));
  const examples = cv.examplesFor(fold);
  return {
    checkpointState: [joined(...learner.checkpointState)],
    trainEpoch: () => learner.trainEpoch(examples, cv.weightOf),
    validationScores: () => cv.ask(fold ?? 0, async (nodes) => (await learner.score(nodes)).values),
    state: async () => [{ kind: "network", weight: 1, network: await learner.network.state() }],
    dispose: () => learner.dispose(),
  };
}

/** GraphSAGE, GAT or CrossGAT, stopped early on held-back seeds. */
export function tryNetwork(cv: CrossValidation, plan: NetworkPlan, settings: NetworkSettings): Promise<Trial> {
  // More seeds can teach a network for longer before it learns them by heart.
  const maxEpochs = Math.min(200, 40 + Math.floor(cv.examples.seeds.length / 50));
  const usual = { name: plan.model, minEpochs: 6, maxEpochs, patience: 6, fixedEpochs: 8 };
  return tryInEpochs(cv, networkEpochs(cv, settings, usual), (fold) => networkLearner(cv, plan, settings, fold));
}
