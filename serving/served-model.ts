import { setImmediate } from "node:timers/promises";
import { range } from "../core/arrays.js";
import { GraphkinError } from "../core/errors.js";
import { RecentProfiles } from "../features/recent-profiles.js";
import type { Graph } from "../graph-store/graph.js";
import { folded } from "../loaders/tables/column-names.js";
import { embeddedType, embedWith } from "../tasks/embedder.js";
import type { Candidates } from "../tasks/feed/feed.js";
import { type Capabilities, capabilityOf, type OpenVersion } from "../tasks/model.js";
import { scoreIds } from "../tasks/node-scorer.js";
import { type IdPair, scoreIdPairs } from "../tasks/pair-scorer.js";
import type { Prediction, RowsListener } from "../tasks/rank/model.js";
import type { Recommendation } from "../tasks/recall/model.js";
import { Batcher, gaveUp } from "./batcher.js";
import type { Embedding, NodeScore, PairScore, Versioned } from "./messages.js";
import type { ServerMetrics } from "./metrics.js";
import { LIMITS, type RecallRequest, type Request } from "./requests.js";
import type { Gist, Shadow } from "./shadow.js";

/** Past these, a larger batch saves nothing, and only keeps other requests waiting. */
const BATCH_USERS = 16;
const BATCH_IDS = 32;
const WARM_ROUNDS = 30;

/** Requests share a batch only if they differ in nothing but their users. */
const batchKey = ({ top, where, given, outside, channel, exclude, items, fields, context }: RecallRequest): string =>
  JSON.stringify([top, where, given, outside, channel, exclude, items, fields, context]);

/** Of a feed's candidates, this many of the best are compared. */
const FEED_TOP = 20;

const scoresGist = (answers: readonly { score?: number; label?: string }[]): Gist => ({
  scores: answers.map(({ score }) => score),
  labels: answers.map(({ label }) => label),
});

const listGist = (items: readonly Recommendation[]): Gist => ({ items: items.map(({ id }) => id) });

function feedGist({ items, ranking }: Candidates): Gist {
  const scored = items.map((item, at) => ({ ...item, score: ranking?.scores[at] ?? item.score }));
  return listGist(scored.sort((a, b) => b.score - a.score).slice(0, FEED_TOP));
}

/** One version in a server: its queues, and what it answers with when the store is out of reach. */
export class ServedModel {
  readonly label: Versioned;
  /** The rows that it has scored, for a ranker that knows how those of its training were spread. */
  readonly recent?: RecentProfiles;
  /** While this version is live, the one that repeats some of its requests. */
  shadow?: Shadow<ServedModel>;
  private readonly scores: Batcher<readonly string[], NodeScore[]>;
  private readonly links: Batcher<readonly IdPair[], PairScore[]>;
  private readonly embeddings: Batcher<readonly { id: string; type: string }[], Embedding[]>;
  private readonly lists: Batcher<RecallRequest, Recommendation[]>;
  private readonly feeds: Batcher<RecallRequest, Candidates>;
  private readonly onStage: (stage: string, seconds: number) => void;
  private popular: Recommendation[] = [];
  private popularAt = -1;

  constructor(
    readonly open: OpenVersion,
    private readonly graph: Graph,
    metrics?: ServerMetrics,
  ) {
    const { name, version, model } = open;
    this.label = { model: name, version };
    const trained = model.rowScorer?.inputs.state.plan.profiles;
    this.recent = trained && new RecentProfiles(trained);
    const onStage = (stage: string, seconds: number): void => metrics?.stages.observe({ model: name, stage }, seconds);
    this.onStage = onStage;
    const onWait = (seconds: number): void => onStage("queue", seconds);
    /** For requests that are lists, with an answer for each entry. */
    const queue = <Entry, Answer>(
      stage: string,
      answer: (entries: Entry[]) => Promise<Answer[]>,
    ): Batcher<readonly Entry[], Answer[]> => {
      const run = async (requests: (readonly Entry[])[]): Promise<Answer[][]> => {
        const start = performance.now();
        const rows = await answer(requests.flat());
        onStage(stage, (performance.now() - start) / 1000);
        return requests.map(({ length }) => rows.splice(0, length));
      };
      return new Batcher(run, { most: BATCH_IDS, sizeOf: ({ length }) => length + 1 }, onWait);
    };
    this.scores = queue("score", (ids) => this.scoreNodes(ids));
    this.links = queue("link", (pairs) => this.scorePairs(pairs));
    this.embeddings = queue("embed", (nodes) => this.embedNodes(nodes));
    const recommend = (requests: RecallRequest[]): Promise<Recommendation[][]> =>
      this.needs("retriever", "recall").recommend(
        requests.map(({ user }) => user),
        { ...requests[0], onStage },
      );
    const rank = (requests: RecallRequest[]): Promise<Candidates[]> =>
      this.needs("feed", "a scene").candidates(
        requests.map(({ user }) => user),
        { ...requests[0], onStage },
      );
    const limit = { most: BATCH_USERS, sizeOf: ({ top }: RecallRequest) => Math.ceil(top / 100) };
    this.lists = new Batcher(recommend, limit, onWait);
    this.feeds = new Batcher(rank, limit, onWait);
  }

  score(ids: readonly string[], isCancelled: () => boolean): Promise<NodeScore[]> {
    this.needs("nodeScorer", "score");
    return this.mirrored((model, gone) => model.scores.add("", ids, gone), isCancelled, scoresGist);
  }

  link(pairs: readonly IdPair[], isCancelled: () => boolean): Promise<PairScore[]> {
    this.needs("pairScorer", "link");
    return this.mirrored((model, gone) => model.links.add("", pairs, gone), isCancelled, scoresGist);
  }

  embed(ids: readonly string[], node: string | undefined, isCancelled: () => boolean): Promise<Embedding[]> {
    const type = embeddedType(this.needs("embedder", "embed"), node);
    return this.embeddings.add(
      type,
      ids.map((id) => ({ id, type })),
      isCancelled,
    );
  }

  recall(request: RecallRequest, isCancelled: () => boolean): Promise<Recommendation[]> {
    return this.mirrored((model, gone) => model.lists.add(batchKey(request), request, gone), isCancelled, listGist);
  }

  /** A feed's recall, with its ranker's scores. */
  candidates(request: RecallRequest, isCancelled: () => boolean): Promise<Candidates> {
    return this.mirrored((model, gone) => model.feeds.add(batchKey(request), request, gone), isCancelled, feedGist);
  }

  /** What the model must be able to do, for `caller` to use it. */
  needs<Name extends keyof Capabilities>(capability: Name, caller: string): Capabilities[Name] {
    return capabilityOf(this.open, capability, caller);
  }

  /** A caller sends the context for the rules and for every variant's ranker, and a ranker refuses columns that it does not know. */
  knownContext(
    context: Request<"predict">["context"],
    mayIgnore: (key: string) => boolean,
  ): Request<"predict">["context"] {
    const { rowScorer } = this.open.model;
    if (!context || !rowScorer) return context;
    const known = new Set(rowScorer.state.inputs.header.map(folded));
    return Object.fromEntries(Object.entries(context).filter(([name]) => known.has(folded(name)) || !mayIgnore(name)));
  }

  /** Whether `predict` needs the store. */
  get readsStore(): boolean {
    return this.needs("rowScorer", "predict").inputs.usesGraph;
  }

  predict(request: Request<"predict">, isCancelled: () => boolean, onRows?: RowsListener): Promise<Prediction> {
    return this.mirrored(
      (model, gone) => model.rank(request, gone, model === this ? onRows : undefined),
      isCancelled,
      ({ scores }) => ({ scores: [...scores] }),
    );
  }

  /** The shadow answers after the caller has gone. */
  private mirrored<T>(
    ask: (model: ServedModel, isCancelled: () => boolean) => Promise<T>,
    isCancelled: () => boolean,
    gistOf: (answer: T) => Gist,
  ): Promise<T> {
    if (!this.shadow) return ask(this, isCancelled);
    return this.shadow.mirror(this, (model) => ask(model, model === this ? isCancelled : () => false), gistOf);
  }

  /** A request's rows are a batch already. It first lets the server read others, so that a flood is counted, and refused. */
  private async rank(
    request: Request<"predict">,
    isCancelled: () => boolean,
    onRows?: RowsListener,
  ): Promise<Prediction> {
    const ranker = this.needs("rowScorer", "predict");
    await setImmediate();
    if (isCancelled()) throw gaveUp();
    const start = performance.now();
    const listener: RowsListener = (inputs, rows) => {
      if (!request.debug) this.recent?.add(rows);
      onRows?.(inputs, rows);
    };
    return ranker.predict(request, listener).finally(() => this.onStage("rank", (performance.now() - start) / 1000));
  }

  /** Popular items as they last were. They cannot be held to a filter, nor to what the user already has. */
  fallback({ top, where, exclude = [], items = [] }: Request<"recall">): Recommendation[] {
    if (where !== undefined)
      throw new GraphkinError(
        "unavailable",
        "The store is out of reach, so the filter cannot be checked.",
        "Try again, or ask without `where` for popular items.",
      );
    const excluded = new Set([...exclude, ...items]);
    return this.popular.filter(({ id }) => !excluded.has(id)).slice(0, top);
  }

  async renewFallback(): Promise<void> {
    const { retriever } = this.open.model;
    if (!retriever) return;
    const { position } = this.graph.changes;
    if (position !== this.popularAt) this.popular = await retriever.popular({ top: LIMITS.recallTop });
    this.popularAt = position;
  }

  /** Answers some made-up requests, so that a version which cannot answer is found out, and the first real one is not slow. */
  async warm(pause: () => Promise<void> = setImmediate): Promise<void> {
    const { nodeScorer, pairScorer, retriever, rowScorer, feed } = this.open.model;
    const check = (scores: (number | undefined)[]): Promise<void> => {
      if (scores.some((score) => score !== undefined && !Number.isFinite(score)))
        throw new GraphkinError("incompatible", "It gives scores that are not numbers.", "Train again.");
      return pause();
    };
    for (let round = 0; rowScorer && round < WARM_ROUNDS; round++)
      await check((await rowScorer.predict({ rows: new Array(20).fill({}) })).scores);
    for (const id of nodeScorer ? await this.someIds(nodeScorer.type) : [])
      await check((await this.score([id], () => false)).flatMap(({ score, probabilities }) => probabilities ?? score));
    const [dst] = pairScorer ? await this.someIds(pairScorer.to) : [];
    for (const src of pairScorer && dst !== undefined ? await this.someIds(pairScorer.from) : [])
      await check((await this.link([{ src, dst }], () => false)).map(({ score }) => score));
    for (const user of retriever ? await this.someIds(retriever.target.from) : [])
      await check((await this.recall({ model: "", user, top: 20 }, () => false)).map(({ score }) => score));
    for (const user of feed?.ranks ? await this.someIds(feed.retriever.target.from) : [])
      await check((await this.candidates({ model: "", user, top: 20 }, () => false)).ranking?.scores ?? []);
    await this.renewFallback();
  }

  /** The first node is left out, since it is often the busiest, and its request the slowest. */
  private someIds(type: string): Promise<string[]> {
    const { graph } = this;
    const count = Math.min(WARM_ROUNDS, graph.nodeCount(type));
    return graph.idsOf(
      type,
      range(0, count).map((at) => Math.floor(((at + 0.5) * graph.meta.counts.nodes[type]) / count)),
    );
  }

  private async scoreNodes(ids: string[]): Promise<NodeScore[]> {
    const answers = await scoreIds(this.graph, this.needs("nodeScorer", "score"), ids);
    return ids.map((id, at) => ({ id, ...(answers[at] ?? { unknown: true }) }));
  }

  private async scorePairs(pairs: IdPair[]): Promise<PairScore[]> {
    const scores = await scoreIdPairs(this.graph, this.needs("pairScorer", "link"), pairs);
    return scores.map((score, at) => ({ ...pairs[at], ...(score === null ? { unknown: true } : { score }) }));
  }

  /** A batch is of one type. */
  private async embedNodes(nodes: { id: string; type: string }[]): Promise<Embedding[]> {
    const ids = nodes.map(({ id }) => id);
    const vectors = await embedWith(this.graph, this.needs("embedder", "embed"), ids, nodes[0]?.type);
    return vectors.map((values, at) => (values ? { id: ids[at], values } : { id: ids[at], values: [], unknown: true }));
  }
}
