import { closingOnFailure } from "../../core/closing.js";
import type { GraphDataset, RuntimeOptions } from "../../gnn/graph-dataset.js";
import type { Graph } from "../../graph-store/graph.js";
import { nest, readNested } from "../../training/registry/nested.js";
import type { SavedModel } from "../../training/registry/registry.js";
import type { Loaded } from "../../training/registry/saved-format.js";
import type { Embedder } from "../embedder.js";
import type { Slate } from "../recall/channel-set.js";
import { recallFormat } from "../recall/migrations.js";
import { RecallModel, type Recommendation } from "../recall/model.js";
import { describe } from "./candidate-list.js";
import type { Candidates, Feed, FeedOptions } from "./feed.js";
import type { FeedEvaluation, SavedFeed, StoredRanker } from "./format.js";
import type { FeedSettings } from "./options.js";
import { orderSlate } from "./ordering.js";
import { FeedRanker } from "./ranker.js";

type OwnState = Omit<SavedFeed["state"], "recall">;

type Parts = Pick<FeedModel, "state" | "settings" | "evaluation" | "name" | "isFresh" | "judgedRanker">;

export class FeedModel implements Feed {
  private constructor(
    readonly retriever: RecallModel,
    readonly ranker: FeedRanker | undefined,
    readonly state: OwnState,
    readonly settings: FeedSettings,
    readonly evaluation: FeedEvaluation,
    /** That under which servers keep its lists. */
    readonly name?: string,
    /** Only a model that has just been trained can be judged as it was before its final refit; with this ranker, if any. */
    readonly isFresh?: boolean,
    readonly judgedRanker?: StoredRanker,
  ) {}

  /** It takes over `recall`, and closes it with itself. */
  static async open(recall: RecallModel, parts: Parts, runtime: RuntimeOptions): Promise<FeedModel> {
    const { state, settings, evaluation, name, isFresh, judgedRanker } = parts;
    const ranker = state.ranker && (await FeedRanker.restore(recall.data.graph, state.ranker, runtime));
    return new FeedModel(recall, ranker, state, settings, evaluation, name, isFresh, judgedRanker);
  }

  static async restore(graph: Graph, saved: Loaded<SavedFeed>, options: RuntimeOptions): Promise<FeedModel> {
    const { job: settings, metrics: evaluation, name } = saved;
    const { recall: nested, ...state } = saved.state;
    const recall = await RecallModel.restore(graph, { ...saved, ...readNested(recallFormat, name, nested) }, options);
    return closingOnFailure(recall, () => FeedModel.open(recall, { state, settings, evaluation, name }, options));
  }

  get feed(): Feed {
    return this;
  }

  get embedder(): Embedder {
    return this.retriever.embedder;
  }

  get data(): GraphDataset {
    return this.retriever.data;
  }

  get depth(): number {
    return this.state.depth;
  }

  get ranks(): boolean {
    return this.ranker !== undefined;
  }

  async candidates(users: readonly string[], { context, debug, ...options }: FeedOptions = {}): Promise<Candidates[]> {
    const { retriever, ranker } = this;
    const { graph } = retriever.data;
    const slates = new Map<number, Slate>();
    const keep = (slate: Slate): void => void slates.set(slate.asker.user, slate);
    const lists = await retriever.recommend(users, { ...options, top: options.top ?? this.depth }, ranker && keep);
    if (!ranker) return lists.map((items) => ({ items }));
    const start = performance.now();
    const nodes = await graph.indexesOf(retriever.target.from, users);
    const answers: Candidates[] = [];
    for (const [row, items] of lists.entries()) {
      const ids = items.map(({ id }) => id);
      const list = await describe(retriever, ranker.plan.signals, {
        user: users[row] || null,
        context,
        slate: (slates.get(nodes[row]) ?? slates.get(-1)) as Slate,
        items: await graph.indexesOf(retriever.target.to, ids),
        ids,
        scores: items.map(({ score }) => score),
      });
      answers.push({ items, ranking: await ranker.rank(list, debug) });
    }
    options.onStage?.("rank", (performance.now() - start) / 1000);
    return answers;
  }

  order(slate: Slate, top: number, time?: number): Promise<Int32Array> {
    return orderSlate(this.retriever, this.ranker, slate, { depth: this.depth, top, time });
  }

  /** Each user's best items, with no scene's rules. */
  async recommend(users: readonly string[], { top = 20, ...options }: FeedOptions = {}): Promise<Recommendation[][]> {
    // It refuses a `top` that is out of range.
    await this.retriever.limitsOf({ top });
    const answers = await this.candidates(users, { ...options, top: Math.max(top, this.depth) });
    return answers.map(({ items, ranking }) =>
      items
        .map((item, at) => ({ ...item, score: ranking?.scores[at] ?? item.score }))
        .sort((a, b) => b.score - a.score)
        .slice(0, top),
    );
  }

  async saved(): Promise<SavedModel> {
    const recall = await this.retriever.saved();
    const state = { ...this.state, recall: nest(recallFormat, recall) };
    return { ...recall, task: "feed", job: this.settings, metrics: this.evaluation, state };
  }

  async close(): Promise<void> {
    await this.ranker?.model.close();
    await this.retriever.close();
  }
}
