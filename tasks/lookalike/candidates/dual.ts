/**
 * DualGNN, for few seeds. CrossGAT predicts; a GraphSAGE-mean model, which sees only the friends' predictions, corrects
 * them; users whom both rank highly join the positives; and CrossGAT trains on. The final score is the mean of the two.
 */
import { concatenate, pick } from "../../../core/arrays.js";
import { keyOf } from "../../../core/random.js";
import { type NetworkPlan, type NetworkState, PLAIN_PLAN } from "../../../gnn/network.js";
import { MatrixRows } from "../../../sampling/row-source.js";
import { Matrix } from "../../../tensor/matrix.js";
import { sigmoid } from "../../../training/metrics.js";
import { fieldsOf, joined } from "../../../training/run.js";
import type { CrossValidation, Trial } from "../cross-validation.js";
import { type Examples, without } from "../examples.js";
import { type NetworkSettings, SeedLearner } from "../seed-learner.js";
import { type FoldLearner, networkEpochs, tryInEpochs } from "./epochs.js";

const CORRECTOR: NetworkPlan = { ...PLAIN_PLAN, fanout: [50], hidden: 16, neighborsOnly: true };
const FIRST_EPOCHS = 6;
const LATER_EPOCHS = 2;
const CORRECTOR_EPOCHS = 6;
/** Both models must give a user at least this probability. */
const CONFIDENCE = 0.7;

interface Correction {
  table: Matrix;
  corrector: NetworkState;
  scores: Float32Array;
}

interface DualState {
  examples: Examples;
  rounds: number;
  last?: Correction;
}

function dualLearner(cv: CrossValidation, plan: NetworkPlan, settings: NetworkSettings, fold?: number): FoldLearner {
  const { data } = cv;
  const seed = keyOf(data.seed, "fold", fold ?? -1);
  const given = cv.examplesFor(fold);
  const predictor = new SeedLearner(data, plan, settings, seed);
  const state: DualState = { examples: given, rounds: 0 };
  const last = (): Correction => state.last as Correction;

  const correct = async (table: Matrix): Promise<{ corrector: NetworkState; corrected: Float32Array }> => {
    const rows = new MatrixRows(table, data.device);
    const learner = new SeedLearner(data, CORRECTOR, { ...settings, drawNegatives: "random" }, seed, {
      rows,
      width: table.columns,
    });
    try {
      for (let epoch = 0; epoch < CORRECTOR_EPOCHS; epoch++) await learner.trainEpoch(given, cv.weightOf);
      return { corrector: await learner.network.state(), corrected: (await learner.scoreAll()).values };
    } finally {
      learner.dispose();
      rows.dispose();
    }
  };
  return {
    checkpointState: [joined(joined(...predictor.checkpointState), fieldsOf(state, "examples", "rounds", "last"))],
    async trainEpoch() {
      let loss = 0;
      for (let left = state.rounds++ === 0 ? FIRST_EPOCHS : LATER_EPOCHS; left > 0; left--)
        loss = await predictor.trainEpoch(state.examples, cv.weightOf);
      // Nodes of other types are predicted too, so that a user's items can vouch for them as friends do.
      const predicted = (await predictor.scoreAll(data.view.nodeCount)).values;
      const table = new Matrix(predicted.length, 2);
      for (const [node, logit] of predicted.entries())
        table.values.set([4 * sigmoid(logit) - 2, Math.max(-6, Math.min(6, logit)) / 2], 2 * node);
      const { corrector, corrected } = await correct(table);
      state.last = { table, corrector, scores: corrected.map((logit, node) => (logit + predicted[node]) / 2) };
      const agreed = (node: number): number => Math.min(predicted[node], corrected[node]);
      const confident = given.unlabelled
        .filter((node) => sigmoid(agreed(node)) >= CONFIDENCE)
        .sort((a, b) => agreed(b) - agreed(a) || a - b);
      // They are chosen afresh in each round, so that an early mistake can be undone, and their number grows slowly.
      const most = Math.min(state.rounds * given.seeds.length, Math.floor(given.unlabelled.length / 4));
      const added = confident.subarray(0, most);
      state.examples = {
        ...given,
        seeds: concatenate([given.seeds, added]),
        unlabelled: without(given.unlabelled, added, data.count),
      };
      return loss;
    },
    validationScores: () => cv.ask(fold ?? 0, async (nodes) => pick(last().scores, nodes)),
    state: async () => [
      { kind: "network", weight: 0.5, network: await predictor.network.state() },
      { kind: "network", weight: 0.5, network: last().corrector, table: last().table },
    ],
    dispose: () => predictor.dispose(),
  };
}

export function tryDual(cv: CrossValidation, plan: NetworkPlan, settings: NetworkSettings): Promise<Trial> {
  const usual = { name: "dual", minEpochs: 2, maxEpochs: 8, patience: 2, fixedEpochs: 2 };
  return tryInEpochs(cv, networkEpochs(cv, settings, usual), (fold) => dualLearner(cv, plan, settings, fold));
}
