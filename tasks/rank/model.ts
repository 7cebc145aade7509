import { closingOnFailure } from "../../core/closing.js";
import { badInput } from "../../core/errors.js";
import type { RawValue } from "../../features/extractors/extractor.js";
import type { FeatureSet } from "../../features/feature-set.js";
import { type ReadyRow, readyRow } from "../../features/samples.js";
import type { RuntimeOptions } from "../../gnn/graph-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { shortFloat } from "../../loaders/tables/table-writer.js";
import { useDevice } from "../../tensor/device.js";
import type { SavedModel } from "../../training/registry/registry.js";
import type { Loaded } from "../../training/registry/saved-format.js";
import type { InputsState, RankEvaluation, RankState, SavedRanker } from "./format.js";
import type { Holdout } from "./holdout.js";
import { Inputs } from "./inputs.js";
import type { RankSettings } from "./options.js";
import { type Row, RowReader, samplesOf } from "./requests.js";
import { openScorer, type RowsScorer, scoresOf } from "./scorer.js";
import type { StreamSource } from "./stream/scorer.js";

/** Give `rows`; or `items`, with a `user`; or `features`. `context` has the columns that all rows share. */
export interface PredictRequest {
  rows?: readonly Row[];
  user?: string;
  items?: readonly string[];
  context?: Row;
  features?: readonly ReadyRow[];
  debug?: boolean;
}

export interface Prediction {
  /** For the first label. */
  scores: number[];
  /** With several labels, each one's. */
  labels?: { name: string; scores: number[] }[];
  /** For each row: what each feature read and gave, and the row as `features` takes it. */
  debug?: { raw: Record<string, unknown>; encoded: Record<string, unknown>; features: ReadyRow }[];
}

export type RowsListener = (inputs: InputsState, rows: readonly RawValue[][]) => void;

type Contents = Pick<RankModel, "state" | "settings" | "evaluation">;

const plain = (value: unknown): unknown => (value instanceof Float32Array ? Array.from(value, shortFloat) : value);

export class RankModel {
  /** Only a model that has just been trained has it. */
  holdout?: Holdout;
  private readonly reader: RowReader;

  private constructor(
    readonly graph: Graph,
    readonly inputs: Inputs,
    readonly features: FeatureSet,
    private readonly scorer: RowsScorer,
    readonly state: RankState,
    readonly settings: RankSettings,
    readonly evaluation: RankEvaluation,
  ) {
    this.reader = new RowReader(inputs);
  }

  /** It takes over `inputs`, and closes it with itself. */
  static async open(
    graph: Graph,
    inputs: Inputs,
    { state, settings, evaluation }: Contents,
    source: StreamSource = {},
  ): Promise<RankModel> {
    const features = inputs.features();
    const scorer = await openScorer(state.scorer, features, state.labels, source);
    return new RankModel(graph, inputs, features, scorer, state, settings, evaluation);
  }

  /** Opens the inputs too. */
  static assemble(
    graph: Graph,
    contents: Contents,
    runtime: RuntimeOptions,
    source?: StreamSource,
  ): Promise<RankModel> {
    return closingOnFailure(Inputs.open(graph, contents.state.inputs, runtime), (inputs) =>
      RankModel.open(graph, inputs, contents, source),
    );
  }

  /** With `params`, a stream's model reads its workers' parameters as they are now. */
  static async restore(
    graph: Graph,
    saved: Loaded<SavedRanker>,
    options: RuntimeOptions & { params?: string },
  ): Promise<RankModel> {
    const { state, job: settings, metrics: evaluation } = saved;
    await useDevice(options);
    const source = {
      bases: saved.bases.flatMap(({ scorer }) => (scorer.kind === "stream" ? scorer : [])),
      live: options.params === undefined ? undefined : { address: options.params, name: saved.name },
    };
    return RankModel.assemble(graph, { state, settings, evaluation }, options, source);
  }

  get rowScorer(): RankModel {
    return this;
  }

  /** Refuses a model whose features have keys in the place of indexes. */
  get encoded(): NonNullable<RowsScorer["encoded"]> {
    if (this.scorer.encoded) return this.scorer.encoded;
    throw badInput("A model that has learned from a stream has no encoded form of a row.", "Give it raw rows.");
  }

  /** For each label, the score of each whole row. */
  async score(rows: readonly RawValue[][]): Promise<number[][]> {
    return this.scoresOf(rows.length > 0 ? await this.scorer.margins(rows) : []);
  }

  /** `onRows` sees the raw rows that are scored, with what the graph added to them. */
  async predict(request: PredictRequest, onRows?: RowsListener): Promise<Prediction> {
    const forms = [request.rows, request.items, request.features].filter((form) => form?.length);
    if (forms.length > 1)
      throw badInput("The request has more than one of rows, items and features.", "Send one of them.");
    if (request.features?.length) {
      const { encoder, scorer } = this.encoded;
      const samples = samplesOf(encoder.layout, request.features);
      const explain = (_: unknown, at: number) => ({
        raw: {},
        encoded: {},
        features: readyRow(encoder.layout, samples, at),
      });
      const debug = request.debug ? request.features.map(explain) : undefined;
      return this.predictionOf(this.scoresOf(await scorer.margins(samples)), debug);
    }
    const rows = await this.inputs.complete(this.rowsOf(request));
    onRows?.(this.state.inputs, rows);
    return this.predictionOf(await this.score(rows), request.debug ? await this.explain(rows) : undefined);
  }

  async saved(): Promise<SavedModel> {
    if (this.state.scorer.kind === "stream")
      throw badInput("A stream's versions build on one another.", "Let its job save them.");
    return { task: "rank", job: this.settings, schema: this.graph.schema, metrics: this.evaluation, state: this.state };
  }

  close(): Promise<void> {
    this.scorer.dispose();
    return this.inputs.close();
  }

  private scoresOf(margins: Float32Array[]): number[][] {
    return this.state.labels.map((label, at) =>
      margins[at] ? Array.from(scoresOf(margins[at], label), shortFloat) : [],
    );
  }

  private predictionOf(scores: number[][], debug: Prediction["debug"]): Prediction {
    return {
      scores: scores[0],
      ...(scores.length > 1 && { labels: this.state.labels.map(({ name }, at) => ({ name, scores: scores[at] })) }),
      ...(debug && { debug }),
    };
  }

  private async explain(rows: RawValue[][]): Promise<Prediction["debug"]> {
    const { features } = this;
    const encoder = this.scorer.encoded?.encoder;
    const samples = await encoder?.encode(rows);
    return (await features.transform(rows)).map((outputs, row) => {
      const raw = features.plan.features.map((feature) => {
        const read = features.inputsOf(feature, rows[row], outputs).map(plain);
        return [feature.name, read.length === 1 ? read[0] : read];
      });
      return {
        raw: Object.fromEntries(raw),
        encoded: Object.fromEntries(raw.map(([name], place) => [name, plain(outputs[place])])),
        features: encoder && samples ? readyRow(encoder.layout, samples, row) : { indexes: [], values: [] },
      };
    });
  }

  private rowsOf({ rows = [], user, items = [], context }: PredictRequest): RawValue[][] {
    const { roles } = this.state.inputs;
    const column = (role: "user" | "item"): string => {
      if (roles[role] !== undefined) return roles[role];
      throw badInput(
        `The model's samples had no ${role}.`,
        `Send whole rows, or train with \`${role}:\` naming that column.`,
      );
    };
    const shared = this.reader.read({
      ...(roles.time && { [roles.time]: new Date() }),
      ...(user && { [column("user")]: user }),
    });
    return this.reader.readAll(
      items.length > 0 ? items.map((item) => ({ [column("item")]: item })) : rows,
      this.reader.read(context ?? {}, shared),
    );
  }
}
