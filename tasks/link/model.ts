import { largest, lengthOf } from "../../core/arrays.js";
import { closingOnFailure } from "../../core/closing.js";
import { badInput } from "../../core/errors.js";
import { relation } from "../../core/schema.js";
import { GraphDataset, type RuntimeOptions } from "../../gnn/graph-dataset.js";
import { NetworkScorer } from "../../gnn/network-scorer.js";
import type { Graph } from "../../graph-store/graph.js";
import type { Matrix } from "../../tensor/matrix.js";
import type { Workers } from "../../training/distributed/workers.js";
import { sigmoid } from "../../training/metrics.js";
import type { SavedModel } from "../../training/registry/registry.js";
import type { Embedder } from "../embedder.js";
import { type IdPair, type PairScorer, scoreIdPairs } from "../pair-scorer.js";
import { logitsOf } from "./blend.js";
import { candidatesFor, MAX_CANDIDATES } from "./candidates.js";
import type { LinkEvaluation, LinkState, SavedLink } from "./format.js";
import type { Contests } from "./negatives.js";
import { type LinkView, signalsOf } from "./signals.js";
import type { Pairs, Queries } from "./split.js";

const scoreOf = (logit: number): number => Number(sigmoid(logit).toPrecision(10));

/** The test edges, and each one's reciprocal rank among its negatives. */
export interface LinkHoldout {
  test: Queries;
  contests: Contests;
  ranks: Record<"model" | "popularity", number[]>;
}

/** Says how likely an edge of one type is between two nodes. */
export class LinkModel {
  /** Only a model that has just been trained has it. */
  holdout?: LinkHoldout;
  private readonly view: LinkView;

  /** It takes over `data`, and closes it with itself. */
  constructor(
    readonly data: GraphDataset,
    readonly state: Omit<LinkState, "graph">,
    private readonly settings: object,
    readonly evaluation: LinkEvaluation,
    workers?: Workers,
  ) {
    const encoder = NetworkScorer.restore(data, state.network, { workers });
    const { isSymmetric, since } = state;
    this.view = { data, target: relation(data.graph.schema, state.target), isSymmetric, since, encoder };
  }

  static async restore(graph: Graph, { state, job, metrics }: SavedLink, options: RuntimeOptions): Promise<LinkModel> {
    const opening = GraphDataset.restore(graph, state.graph, options);
    return closingOnFailure(opening, (data) => new LinkModel(data, state, job, metrics, options.run?.team));
  }

  get pairScorer(): PairScorer {
    const { from, to } = this.view.target;
    return {
      from,
      to,
      scorePairs: async (sources, destinations) => Array.from(await this.logits({ sources, destinations }), scoreOf),
      likeliest: (source, top) => this.likeliest(source, top),
    };
  }

  get embedder(): Embedder {
    const { from, to } = this.view.target;
    return { types: [...new Set([from, to])], embed: (type, nodes) => this.embed(type, nodes) };
  }

  /** Scores from 0 to 1, or null where the graph lacks either id. A score does not depend on the other pairs. */
  score(pairs: readonly IdPair[]): Promise<(number | null)[]> {
    return scoreIdPairs(this.data.graph, this.pairScorer, pairs);
  }

  async saved(): Promise<SavedModel<LinkState>> {
    const state = { ...this.state, graph: await this.data.state() };
    return { task: "link", job: this.settings, schema: this.data.graph.schema, metrics: this.evaluation, state };
  }

  close(): Promise<void> {
    this.view.encoder.dispose();
    return this.data.close();
  }

  async logits(pairs: Pairs): Promise<Float32Array> {
    const logits = new Float32Array(pairs.sources.length);
    for await (const { signals, offset } of signalsOf(this.view, pairs))
      logits.set(logitsOf(this.state.blend, signals), offset);
    return logits;
  }

  private async likeliest(source: number, top: number): ReturnType<PairScorer["likeliest"]> {
    if (!(Number.isInteger(top) && top >= 1 && top <= MAX_CANDIDATES))
      throw badInput(`top is ${top}.`, `Give a whole number from 1 to ${MAX_CANDIDATES}.`);
    const destinations = await candidatesFor(this.view, source);
    const logits = await this.logits({ sources: destinations.map(() => source), destinations });
    return Array.from(largest(logits, top), (at) => ({ node: destinations[at], score: scoreOf(logits[at]) }));
  }

  /** Of length 1, so that a product is the cosine that the network learned. */
  private async embed(type: string, nodes: Int32Array): Promise<Matrix> {
    const first = this.data.view.firstOf(type);
    const vectors = await this.view.encoder.score(nodes.map((node) => first + node));
    for (let row = 0; row < vectors.rows; row++) {
      const vector = vectors.row(row);
      const length = lengthOf(vector) || 1;
      vector.set(vector.map((value) => value / length));
    }
    return vectors;
  }
}
