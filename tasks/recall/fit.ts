/**
 * Goes through the folds in turn. The towers and the counts learn from what each fold may see, and are then asked about
 * what it holds out. The blend learns from all those answers. In the end, the towers and counts take in every event.
 */
import { release } from "../../core/large-arrays.js";
import type { Towers, TowersPlan, TowersState } from "../../gnn/towers/towers.js";
import type { TrainingDataset } from "../../gnn/training-dataset.js";
import type { Cut } from "../../sampling/sample-spec.js";
import type { Matrix } from "../../tensor/matrix.js";
import { countTables, embedItems } from "./assembly.js";
import { Catalogue } from "./catalogue.js";
import { ChannelSet } from "./channel-set.js";
import { releaseTable } from "./counts/pair-counting.js";
import type { Survey } from "./counts/survey.js";
import type { EventLog } from "./event-log.js";
import type { Interactions } from "./events.js";
import type { ChannelTables, RecallEvaluation, RecallState } from "./format.js";
import { readDislikes } from "./histories.js";
import type { LastFold } from "./model.js";
import type { RecallSettings } from "./options.js";
import type { RecallPlan } from "./planning.js";
import { type EvalQuery, type Fold, Splitter } from "./split.js";
import { probeTowers, visibilityOf } from "./towers/probe.js";
import { startTowers } from "./towers/start.js";
import { type FittedTowers, resumed, TowerTrainer } from "./towers/trainer.js";
import { DEPTH, Validation } from "./validation.js";

/** On each later fold, and then on all events, the towers take this share of their first steps again, and more for the share of events that are new. */
const CATCH_UP = { least: 0.1, last: 0.25, forNew: 1.5 };

export interface RecallFit {
  data: TrainingDataset;
  settings: RecallSettings;
  plan: RecallPlan;
  towersPlan: TowersPlan;
  log: EventLog;
  survey: Survey;
}

export type Fitted = { state: RecallState; lastFold?: LastFold } & Pick<
  RecallEvaluation,
  "validation" | "cutOffs" | "learning" | "lossWeights"
>;

/** Frees the large tables that no later fold starts from. */
function releaseFold({ cooccurrence, transitions, content, networks }: ChannelTables): void {
  releaseTable(cooccurrence);
  releaseTable(transitions);
  release(content?.values, networks.gnn?.vectors.values, networks.dnn?.vectors.values);
}

export class RecallFitter {
  private first?: FittedTowers;
  private towers?: TowersState;
  private basis?: Matrix;
  /** The number of events that the last tables were of. */
  private learned = 0;
  private lastSteps = 0;

  constructor(private readonly job: RecallFit) {}

  async fit(): Promise<Fitted> {
    const { data, settings, plan, log, survey } = this.job;
    const { behaviors } = log;
    const { horizon } = survey;
    const { progress, run, seed } = data;
    const { target } = behaviors;
    const items = { first: data.view.firstOf(target.to), count: log.itemCount };
    const catalogue = await Catalogue.open(data, target.to, items);
    const sample = await log.sample();
    const splitter = new Splitter(sample, {
      behaviors,
      repeat: settings.repeat === true,
      isDescribed: plan.isDescribed,
      seed,
    });
    const validation = new Validation(plan, settings, items.count, target.edge.timed);
    const withSet = async <T>(tables: ChannelTables, use: (set: ChannelSet) => Promise<T>): Promise<T> => {
      const set = new ChannelSet(data, behaviors, tables, catalogue);
      return use(set).finally(() => set.dispose());
    };
    const cutOffs: number[] = [];
    for (const fold of splitter.folds()) {
      const { train, cut } = fold;
      if (cut.before !== undefined) cutOffs.push(cut.before);
      const tables = await this.learn(train, cut, cut.before ?? horizon, fold);
      const dislikesOf = (some: readonly EvalQuery[]): Promise<Int32Array[]> =>
        readDislikes(
          data.view,
          behaviors,
          Int32Array.from(some, ({ user }) => user),
          visibilityOf(some, cut),
        );
      const onProgress = (done: number, total: number): void => progress.step("Validating", done, total);
      const asking = { degrees: tables.counts.degrees, dislikesOf, team: run.team, onProgress };
      await withSet(tables, (set) => validation.ask(set, fold, asking));
      releaseFold(tables);
    }
    const { towers } = this;
    const tables = await this.learn(sample, {}, horizon);
    progress.step("Fitting the blend", 0, 1);
    const { choosers, results } = await run.once("the blend", () =>
      withSet(tables, (set) => validation.finish((names) => set.signalsOf(names), seed)),
    );
    progress.step("Fitting the blend", 1, 1);
    const basis = plan.names.includes("filter") ? tables.basis : undefined;
    return {
      state: { ...tables, basis, items, usualWeights: log.usualWeights, depth: DEPTH, choosers },
      validation: results,
      cutOffs,
      lastFold: cutOffs.length > 0 ? { before: cutOffs[cutOffs.length - 1], towers, steps: this.lastSteps } : undefined,
      learning: this.first?.learning ?? [],
      lossWeights: this.first?.lossWeights ?? {},
    };
  }

  /** The tables of these events. The towers go on from where they were; the first time, they stop early by `fold`. */
  private async learn(train: Interactions, cut: Cut, horizon: number, fold?: Fold): Promise<ChannelTables> {
    const { data, settings, plan, towersPlan, log, survey } = this.job;
    const { arrivals } = survey;
    const { network: name, names } = plan;
    const { repeat } = settings;
    const startsAnew = !fold && this.first?.memorizes && towersPlan.history !== undefined;
    const needsBasis = name !== undefined && (!this.first || startsAnew);
    const counting = {
      data,
      names,
      isDescribed: plan.isDescribed,
      log,
      keeps: fold?.keeps,
      repeat,
      before: cut.before,
      needsBasis,
      basis: this.basis,
    };
    const { tables, events } = await countTables(train, horizon, counting);
    const { learned } = this;
    this.basis = tables.basis;
    this.learned = train.items.length;
    if (!name) return tables;
    const job = { data, name, settings, behaviors: log.behaviors };
    const { degrees } = tables.counts;
    const fresh = (): Towers => startTowers(towersPlan, data.seed, degrees, tables.basis as Matrix);
    if (this.first && this.towers) {
      const share = CATCH_UP[fold ? "least" : "last"] + CATCH_UP.forNew * (1 - learned / train.items.length);
      const steps = Math.ceil(share * this.first.steps);
      this.lastSteps = steps;
      this.towers = startsAnew
        ? await new TowerTrainer(job, fresh(), events, cut).retrain(this.first.rounds)
        : await new TowerTrainer(job, resumed(this.towers, events), events, cut).catchUp(steps);
    } else {
      const trainer = new TowerTrainer(job, fresh(), events, cut);
      const probe = { degrees, arrivals, repeat };
      this.first = await trainer.fit(fold && (() => probeTowers(data, trainer.runner, fold, probe)));
      // A checkpoint of the first edition has a plan with fewer keys.
      this.towers = { ...this.first.state, plan: towersPlan };
    }
    return { ...tables, networks: { [name]: await embedItems(data, this.towers, cut, arrivals) } };
  }
}
