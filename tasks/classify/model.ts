import { closingOnFailure } from "../../core/closing.js";
import { badInput } from "../../core/errors.js";
import { GraphDataset, type RuntimeOptions } from "../../gnn/graph-dataset.js";
import { NetworkScorer } from "../../gnn/network-scorer.js";
import type { Graph } from "../../graph-store/graph.js";
import type { Matrix } from "../../tensor/matrix.js";
import type { Workers } from "../../training/distributed/workers.js";
import type { SavedModel } from "../../training/registry/registry.js";
import { NetworkEmbedder, withoutHead } from "../embedder.js";
import { askByIds, type NodeAnswer, type NodeScorer, scoreIds } from "../node-scorer.js";
import type { ClassEvaluation, ClassifierState, SavedClassifier } from "./format.js";
import type { Labelled } from "./labels.js";
import { OBJECTIVES } from "./objectives.js";

/** Gives each node a class, several classes, or a number. */
export class Classifier {
  readonly embedder: NetworkEmbedder;
  /** Only a model that has just been trained has it. */
  holdout?: { train: Labelled; validation: Labelled };
  private readonly scorer: NetworkScorer;

  /** It takes over `data`, and closes it with itself. */
  constructor(
    readonly data: GraphDataset,
    readonly state: Omit<ClassifierState, "graph">,
    private readonly settings: object,
    readonly evaluation: ClassEvaluation,
    workers?: Workers,
  ) {
    const { network } = state;
    this.scorer = NetworkScorer.restore(data, network, { workers });
    this.embedder = new NetworkEmbedder(data, () => withoutHead(network), workers);
  }

  static async restore(
    graph: Graph,
    { state, job, metrics }: SavedClassifier,
    options: RuntimeOptions,
  ): Promise<Classifier> {
    const opening = GraphDataset.restore(graph, state.graph, options);
    return closingOnFailure(opening, (data) => new Classifier(data, state, job, metrics, options.run?.team));
  }

  /** In the order of the probabilities. A regression has none. */
  get classes(): string[] {
    return this.state.output.classes;
  }

  get nodeScorer(): NodeScorer {
    const { type } = this.data;
    const { objective, classes } = this.state.output;
    if (objective === "regression")
      return { type, column: { name: "score", type: "double" }, score: (nodes) => this.numbers(nodes) };
    return {
      type,
      column: { name: "label" },
      score: (nodes) => this.predict(nodes),
      classes: {
        names: classes,
        isMultilabel: objective === "multilabel",
        probabilities: (nodes) => this.probabilities(nodes),
        choose: (probabilities) => this.choose(probabilities),
      },
    };
  }

  /** The same model, for the graph of which this one has a snapshot. */
  async following(graph: Graph): Promise<Classifier> {
    return new Classifier(await this.data.following(graph), this.state, this.settings, this.evaluation);
  }

  /** Each id's label, or null for one that the graph does not have. Several classes have `;` between them. */
  classify(ids: readonly string[]): Promise<(string | null)[]> {
    return askByIds(this.data.graph, this.data.type, ids, (nodes) => this.predict(nodes));
  }

  /** Each id's label and probabilities, or its number, as the server gives them. */
  score(ids: readonly string[]): Promise<(NodeAnswer | null)[]> {
    return scoreIds(this.data.graph, this.nodeScorer, ids);
  }

  async predict(nodes: Int32Array): Promise<string[]> {
    if (this.classes.length === 0) throw badInput("This model predicts a number, and no class.", "Call `score`.");
    const probabilities = await this.probabilities(nodes);
    return Array.from(nodes, (_, row) => this.choose(probabilities.row(row)).join(";"));
  }

  async saved(): Promise<SavedModel<ClassifierState>> {
    const state = { ...this.state, graph: await this.data.state() };
    return { task: "classify", job: this.settings, schema: this.data.graph.schema, metrics: this.evaluation, state };
  }

  close(): Promise<void> {
    this.scorer.dispose();
    this.embedder.dispose();
    return this.data.close();
  }

  private async probabilities(nodes: Int32Array): Promise<Matrix> {
    const { objective, scale } = this.state.output;
    const outputs = await this.scorer.score(nodes);
    for (let row = 0; row < outputs.rows; row++)
      outputs.row(row).set(OBJECTIVES[objective].expected(outputs.row(row).map((logit) => scale * logit)));
    return outputs;
  }

  private choose(probabilities: Float32Array): string[] {
    return OBJECTIVES[this.state.output.objective].decide(probabilities).map((at) => this.classes[at]);
  }

  private async numbers(nodes: Int32Array): Promise<number[]> {
    const { center, scale } = this.state.output;
    // The digits that mean anything are counted from the labels' spread, which may be tiny beside their size.
    const digits = 7 + Math.ceil(Math.log10(1 + Math.abs(center) / scale));
    const { values } = await this.scorer.score(nodes);
    return Array.from(values, (value) => Number((center + scale * value).toPrecision(Math.min(17, digits))));
  }
}
