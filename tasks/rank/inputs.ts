/** From a sample's own columns to what a model reads. Training, batch scoring and serving all come through here. */

import { sum } from "../../core/arrays.js";
import { closingOnFailure } from "../../core/closing.js";
import { type Progress, silent } from "../../core/progress.js";
import type { Extractor, FitContext, RawValue } from "../../features/extractors/extractor.js";
import { KEY_EXTRACTORS } from "../../features/extractors/keys.js";
import { type Column, FeatureSet } from "../../features/feature-set.js";
import type { RuntimeOptions } from "../../gnn/graph-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { CacheBudget } from "../../sampling/cache-budget.js";
import { SOLO } from "../../training/distributed/team.js";
import { customExtractors } from "../../training/user-code.js";
import { noticeTooOld } from "../history-notice.js";
import { readTowers } from "../recall/kept-towers.js";
import { RecallModel } from "../recall/model.js";
import type { InputsState } from "./format.js";
import { type CrossFit, GraphReader, type Keys } from "./graph-reader.js";
import type { Roles } from "./options.js";

/** Those that a ranker has beside the built-in ones. */
export const extractorsOf = ({ isKeyed, code }: Pick<InputsState, "isKeyed" | "code">): Record<string, Extractor> => ({
  ...(isKeyed && KEY_EXTRACTORS),
  ...customExtractors(code),
});

type StandIn = (name: string, model: RecallModel) => CrossFit | Promise<CrossFit>;

export class Inputs {
  /** Those that a table or a request gives, in the order of a row's values. */
  readonly given: Column[];
  /** The rows since the last report that were older than the history of an attribute that they read. */
  tooOld = 0;
  private hidesTooOld = false;
  private standIn?: StandIn;
  private readonly sources: (readonly [isGiven: boolean, at: number])[];

  private constructor(
    readonly state: InputsState,
    private fromGraph: GraphReader | undefined,
  ) {
    const { plan, header } = state;
    this.given = plan.columns.filter(({ name }) => header.includes(name));
    const counts = [0, 0];
    this.sources = plan.columns.map(({ name }) => [header.includes(name), counts[Number(header.includes(name))]++]);
  }

  static async open(graph: Graph, state: InputsState, runtime: RuntimeOptions): Promise<Inputs> {
    const columns = state.plan.columns.filter(({ name }) => !state.header.includes(name));
    if (columns.length === 0) return new Inputs(state, undefined);
    graph.mustExist();
    const models = new Map<string, RecallModel>();
    const { cacheBudget = new CacheBudget(runtime.cacheBytes) } = runtime;
    const fromGraph = new GraphReader(graph, state.types, columns, models, cacheBudget);
    return closingOnFailure(new Inputs(state, fromGraph), async (inputs) => {
      for (const [name, towers] of Object.entries(state.towers)) {
        const saved = { ...readTowers(name, towers), files: {}, directory: "" };
        models.set(name, await RecallModel.restore(graph, saved, { ...runtime, cacheBudget }));
      }
      return inputs;
    });
  }

  /** Reads another graph from now on. */
  async moveTo(graph: Graph, runtime: RuntimeOptions): Promise<void> {
    const { fromGraph } = await Inputs.open(graph, this.state, runtime);
    await this.close();
    this.fromGraph = fromGraph;
    if (this.standIn) await this.crossFit(this.standIn);
  }

  get usesGraph(): boolean {
    return this.fromGraph !== undefined;
  }

  features(): FeatureSet {
    return new FeatureSet(this.state.plan, extractorsOf(this.state));
  }

  /** Fits the features on whole rows. */
  fit(rows: readonly RawValue[][], context: FitContext): Promise<FeatureSet> {
    return FeatureSet.fit(this.state.plan, rows, { ...context, custom: extractorsOf(this.state) });
  }

  /** Each of `rows` starts with the columns that are given. */
  keysOf(rows: readonly RawValue[][]): Keys {
    const cells = (role: keyof Roles, kind: Column["kind"]): RawValue[] => {
      const at = this.given.findIndex((column) => column.name === this.state.roles[role] && column.kind === kind);
      return rows.map((row) => (at < 0 ? null : row[at]));
    };
    return {
      user: cells("user", "id") as (string | null)[],
      item: cells("item", "id") as (string | null)[],
      times: new Float64Array(cells("time", "time").map((time) => Number(time ?? Number.POSITIVE_INFINITY))),
    };
  }

  /** For training: from now on, each recall model's columns come from what `standIn` makes of it. */
  async crossFit(standIn: StandIn): Promise<void> {
    this.standIn = standIn;
    for (const [name, model] of this.fromGraph?.models ?? [])
      this.fromGraph?.crossFits.set(name, await standIn(name, model));
  }

  /** The recall models themselves answer again. */
  async endCrossFit(): Promise<void> {
    for (const each of this.fromGraph?.crossFits.values() ?? []) await each.close();
    this.fromGraph?.crossFits.clear();
  }

  /** Rows with a value for each of the plan's columns. Each of `rows` starts with those that are given. */
  async complete(rows: RawValue[][]): Promise<RawValue[][]> {
    if (!this.fromGraph) return rows;
    const rules = { existsAsOf: this.state.existsAsOf, hidesTooOld: this.hidesTooOld };
    const { columns, tooOld } = await this.fromGraph.read(this.keysOf(rows), rules);
    this.tooOld += tooOld;
    return rows.map((given, row) => this.sources.map(([isGiven, at]) => (isGiven ? given[at] : columns[at][row])));
  }

  /** Makes rows as a run of the first edition did, so that its checkpoint fits them. */
  readWithoutHistory(progress: Progress): void {
    if (!this.usesGraph || this.state.roles.time === undefined) return;
    this.hidesTooOld = true;
    this.state.existsAsOf = false;
    progress.notice(
      "This run began before the store kept attributes' earlier values, and ends as it began: one that was set after a sample is missing, which can give the label away. Train afresh to read them as they were.",
    );
  }

  /** Every worker of the team must call it. */
  reportTooOld(progress: Progress = silent, team = SOLO): void {
    if (this.fromGraph)
      noticeTooOld(progress, this.fromGraph.graph, sum(team.gather("old samples", this.tooOld)), "samples");
    this.tooOld = 0;
  }

  async close(): Promise<void> {
    await this.endCrossFit();
    for (const model of this.fromGraph?.models.values() ?? []) await model.close();
  }
}
