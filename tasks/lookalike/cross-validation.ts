import { concatenate, sum } from "../../core/arrays.js";
import type { LearningPoint } from "../../core/progress.js";
import { Random } from "../../core/random.js";
import type { TrainingDataset } from "../../gnn/training-dataset.js";
import { midRank, type Standing, standings } from "../../training/metrics.js";
import { drawNegatives, type Examples, without } from "./examples.js";
import type { PartState } from "./format.js";
import { type SeedValues, type SeedWeights, seedWeights } from "./seed-weights.js";

const FOLDS = 5;
/** With fewer seeds, or fewer other users, nothing is held back. */
const MIN_SEEDS = FOLDS;
const MIN_OTHERS = 12;
const MAX_REFERENCE = 2000;
const ENOUGH_INSIDE = 50;
/** Models that are fitted on one fixed table see this many seeds at most, and about as many others. */
const MAX_TABLE_SEEDS = 10_000;
const MIN_TABLE_OTHERS = 3000;

/** A model's scores for the seeds of one fold, none of which it was trained on, and for the reference users. */
export interface FoldScores {
  seeds: Float32Array;
  reference: Float32Array;
  /** How much each of those seeds counts. Without it, each counts once. */
  weights?: Float32Array;
}

/** A model that has been tried on held-back seeds. */
export interface Trial {
  /** For the first folds, or all of them. */
  folds: FoldScores[];
  learning: LearningPoint[];
  /** The model, trained on every seed. */
  finish(): Promise<PartState[]>;
}

/**
 * A trial that has no rounds to stop between. A resumed run repeats it only if it must finish it. The leader runs it alone,
 * unless it `isShared`: one that divides its own work among the workers. Even so the leader's numbers count, since another kind
 * of processor may round otherwise.
 */
export async function inOneGo(
  cv: CrossValidation,
  name: string,
  attempt: (cv: CrossValidation) => Promise<Trial>,
  { isShared = false } = {},
): Promise<Trial> {
  const { run } = cv.data;
  let trial: Trial | undefined;
  const stage = <T>(title: string, read: (trial: Trial) => T | Promise<T>): Promise<T> =>
    run.stage(title, async () => {
      if (isShared) trial ??= await attempt(cv);
      return run.team.fromLeader(title, async () => {
        trial ??= await attempt(cv);
        return read(trial);
      });
    });
  const tried = await stage(`trying ${name}`, ({ folds, learning }) => ({ folds, learning }));
  return { ...tried, finish: () => stage(`training ${name}`, (done) => done.finish()) };
}

/** Early stopping, the choice of epochs and the report all ask about the same scores. */
const knownStandings = new WeakMap<FoldScores, Standing[]>();

export const standingsOf = (folds: readonly FoldScores[]): Standing[] =>
  folds.flatMap((fold) => {
    const known = knownStandings.get(fold) ?? standings(fold.seeds, fold.reference);
    knownStandings.set(fold, known);
    return known;
  });

export const weightsOf = (folds: readonly FoldScores[]): number[] =>
  folds.flatMap(({ seeds, weights }) => Array.from(seeds, (_, at) => weights?.[at] ?? 1));

/** The mean of `values`, which has one for each seed of `folds`: over them all, or those that `counts` marks. */
export function meanOverSeeds(folds: readonly FoldScores[], values: ArrayLike<number>, counts?: boolean[]): number {
  const weights = weightsOf(folds).map((weight, at) => (counts?.[at] === false ? 0 : weight));
  return sum(weights.map((weight, at) => weight * values[at])) / sum(weights);
}

/** The chance that a held-back seed, drawn by its weight, outscores a reference user. */
export function validationAuc(folds: readonly FoldScores[]): number {
  return meanOverSeeds(folds, standingsOf(folds).map(midRank));
}

/** How one campaign's examples are divided, so that every model is evaluated on the same users, and on none that it saw. */
export class CrossValidation {
  /** The seeds that each fold holds back. There are no folds where there are too few users. */
  readonly folds: Int32Array[];
  /** Users that held-back seeds are ranked against. No model trains on them. */
  readonly reference: Int32Array;
  readonly examples: Examples;
  /** With those who do not meet the filter, which the examples may lack. */
  readonly allSeeds: Int32Array;
  /** One fixed sample: the seeds fold by fold, then others to learn against, then the reference users. */
  readonly table: Int32Array;
  readonly labels: Float32Array;
  readonly weightOf: SeedWeights;
  private readonly foldStarts = [0];
  private readonly seedRows: number;

  /** `given.seeds` meet the filter, and only they are held back. The seeds in `outside` do not. */
  constructor(
    readonly data: TrainingDataset,
    given: Examples,
    outside: Int32Array = new Int32Array(0),
    values?: SeedValues,
  ) {
    const random = new Random(data.seed, "study");
    const others = given.unlabelled.length + given.negatives.length;
    const inside = random.choose(given.seeds, MAX_TABLE_SEEDS);
    // Set against users who all meet the filter, seeds who do not would teach a model the filter. So they are a last resort.
    const extra = inside.length < ENOUGH_INSIDE ? outside : new Int32Array(0);
    const count = inside.length >= MIN_SEEDS && others >= MIN_OTHERS ? FOLDS : 0;
    this.folds = Array.from({ length: count }, (_, fold) => inside.filter((_, at) => at % FOLDS === fold));
    const size = count > 0 ? Math.min(MAX_REFERENCE, Math.floor(others / 3)) : 0;
    const { unlabelled, negatives: known } = given;
    this.reference = random
      .places(others, size)
      .map((at) => (at < unlabelled.length ? unlabelled[at] : known[at - unlabelled.length]))
      .sort();
    const rest = (nodes: Int32Array): Int32Array => without(nodes, this.reference, data.count);
    this.allSeeds = concatenate([given.seeds, outside]);
    this.weightOf = seedWeights(this.allSeeds, values);
    this.examples = {
      seeds: concatenate([given.seeds, extra]),
      unlabelled: rest(given.unlabelled),
      negatives: rest(given.negatives),
    };

    for (const fold of this.folds) this.foldStarts.push(this.foldStarts[this.foldStarts.length - 1] + fold.length);
    const seeds = concatenate([...(count > 0 ? this.folds : [inside]), random.choose(extra, MAX_TABLE_SEEDS)]);
    const negatives = drawNegatives(this.examples, Math.max(MIN_TABLE_OTHERS, seeds.length), random);
    this.seedRows = seeds.length;
    this.table = concatenate([seeds, negatives, this.reference]);
    this.labels = new Float32Array(this.table.length).fill(1, 0, seeds.length);
  }

  /** The examples without a fold's seeds, which then take no part at all. With no fold, all of them. */
  examplesFor(fold?: number): Examples {
    return fold === undefined
      ? this.examples
      : { ...this.examples, seeds: without(this.examples.seeds, this.folds[fold], this.data.count) };
  }

  /** The number of the table's seeds that a fold's model learns from. */
  seedsFor(fold?: number): number {
    return this.seedRows - (fold === undefined ? 0 : this.folds[fold].length);
  }

  /** Each table row's weight for a fold's model. Seeds and others weigh the same, and `total` together. */
  weightsFor(fold: number | undefined, total: number): Float32Array {
    const end = this.table.length - this.reference.length;
    const weights = new Float32Array(this.table.length).fill(total / 2 / (end - this.seedRows), this.seedRows, end);
    const seeds = Float64Array.from(this.table.subarray(0, this.seedRows), this.weightOf);
    if (fold !== undefined) seeds.fill(0, this.foldStarts[fold], this.foldStarts[fold + 1]);
    const scale = total / 2 / sum(seeds);
    weights.set(seeds.map((weight) => weight * scale));
    return weights;
  }

  /** A fold's share of scores that have its seeds from `start`, and end with the reference users: by default, the whole table's. */
  foldScores(fold: number, scores: Float32Array, start = this.foldStarts[fold]): FoldScores {
    return {
      seeds: scores.slice(start, start + this.folds[fold].length),
      reference: scores.slice(scores.length - this.reference.length),
      weights: Float32Array.from(this.folds[fold], this.weightOf),
    };
  }

  /** Asks a model about a fold's seeds and the reference users. */
  async ask(fold: number, score: (nodes: Int32Array) => Promise<Float32Array>): Promise<FoldScores> {
    return this.foldScores(fold, await score(concatenate([this.folds[fold], this.reference])), 0);
  }
}
