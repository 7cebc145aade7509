import { mean } from "../../../core/arrays.js";
import { bestEpoch, type Schedule } from "../../../training/early-stopping.js";
import { midRank } from "../../../training/metrics.js";
import { fieldsOf, type Resumable } from "../../../training/run.js";
import { scheduleOf, type TrainerSettings } from "../../../training/settings.js";
import { type Learner, Trainer } from "../../../training/trainer.js";
import {
  type CrossValidation,
  type FoldScores,
  meanOverSeeds,
  standingsOf,
  type Trial,
  validationAuc,
} from "../cross-validation.js";
import type { PartState } from "../format.js";

/** Enough held-back seeds for a stopping epoch that is not just noise. */
const VALIDATION_SEEDS = 40;

/** A model that learns without the seeds of one fold, or from all. */
export interface FoldLearner extends Learner<PartState[]> {
  readonly checkpointState: readonly [Resumable];
  trainEpoch(): Promise<number>;
  validationScores(): Promise<FoldScores>;
}

export interface EpochsOptions extends Schedule {
  name: string;
  /** How many folds to try. */
  folds: number;
  /** The number of epochs where nothing can be held back. */
  fixedEpochs: number;
}

/** The folds' learners, in step. Its state is every epoch's scores, for each fold. */
function inStep(learners: readonly FoldLearner[]): Learner<FoldScores[][]> {
  const kept = { history: [] as FoldScores[][] };
  return {
    checkpointState: [...learners.map(({ checkpointState: [whole] }) => whole), fieldsOf(kept, "history")],
    async trainEpoch() {
      const losses: number[] = [];
      const folds: FoldScores[] = [];
      for (const learner of learners) {
        losses.push(await learner.trainEpoch());
        folds.push(await learner.validationScores());
      }
      kept.history.push(folds);
      return mean(losses);
    },
    evaluate: () => validationAuc(kept.history[kept.history.length - 1]),
    state: () => kept.history,
    dispose() {
      for (const learner of learners) learner.dispose?.();
    },
  };
}

/** The validation AUC of one half of each fold's seeds. */
function halfAuc(folds: readonly FoldScores[], side: number): number {
  const isOnSide = folds.flatMap(({ seeds }, fold) => Array.from(seeds, (_, at) => (at + fold) % 2 === side));
  return meanOverSeeds(folds, standingsOf(folds).map(midRank), isOnSide);
}

/**
 * Trains until the held-back seeds stop gaining, and then again on every seed for the best number of epochs.
 * The best epoch's own score flatters it. So each half of the held-back seeds reports from the epoch that the other chose.
 */
export async function tryInEpochs(
  cv: CrossValidation,
  options: EpochsOptions,
  start: (fold?: number) => FoldLearner,
): Promise<Trial> {
  const { name } = options;
  const trainer = new Trainer(cv.data);
  const learners = Array.from({ length: options.folds }, (_, fold) => start(fold));
  const trying = { stage: `trying ${name}`, epochs: options, keepsLast: true, curve: name, label: `Trying ${name}` };
  const tried = learners.length > 0 ? await trainer.fit(inStep(learners), trying) : undefined;
  const { state: history = [], learning = [], epoch: epochs = options.fixedEpochs } = tried ?? {};
  const chosenBy = [0, 1].map((side) =>
    bestEpoch(
      history.map((folds) => halfAuc(folds, side)),
      options.minEpochs,
    ),
  );
  const folds = learners.map((_, fold): FoldScores => {
    const [first, second] = [1, 0].map((side) => history[chosenBy[side] - 1][fold]);
    // A seed keeps its rank, and takes the score that this rank has among the first half's reference users.
    const sorted = first.reference.toSorted();
    const ranks = standingsOf([second]).map(midRank);
    const moved = (at: number): number =>
      ranks[at] >= 1
        ? Math.max(second.seeds[at], sorted[sorted.length - 1] + 1e-3)
        : sorted[Math.floor(ranks[at] * sorted.length)];
    return {
      ...first,
      seeds: first.seeds.map((score, at) => ((at + fold) % 2 === 0 || first === second ? score : moved(at))),
    };
  });
  const finish = async (): Promise<PartState[]> => {
    const final = await trainer.fit(start(), {
      stage: `training ${name}`,
      epochs,
      curve: `${name}, on every seed`,
      label: `Training ${name}`,
    });
    if (!tried) learning.push(...final.learning);
    return final.state;
  };
  return { folds, learning, finish };
}

/** A network's usual schedule, with the user's settings in its place, on as few folds as will do. */
export function networkEpochs(
  cv: CrossValidation,
  settings: TrainerSettings,
  usual: Omit<EpochsOptions, "folds">,
): EpochsOptions {
  const folds = Math.min(cv.folds.length, Math.ceil(VALIDATION_SEEDS / (cv.folds[0]?.length ?? 1)));
  return { ...usual, ...scheduleOf(settings, usual), folds, fixedEpochs: settings.rounds ?? usual.fixedEpochs };
}
