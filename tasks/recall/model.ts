import { join } from "node:path";
import { batches } from "../../core/arrays.js";
import { closingOnFailure } from "../../core/closing.js";
import { badInput, choices, GraphkinError, quoted } from "../../core/errors.js";
import { IndexSet } from "../../core/index-set.js";
import { findNamed, nodeType, type Relation } from "../../core/schema.js";
import { GraphDataset, type RuntimeOptions } from "../../gnn/graph-dataset.js";
import { reversed, type Side } from "../../gnn/towers/metapaths.js";
import type { TowersState } from "../../gnn/towers/towers.js";
import { MAX_EXACT_ITEMS, VectorIndex } from "../../gnn/towers/vector-index.js";
import type { Graph } from "../../graph-store/graph.js";
import type { Visibility } from "../../sampling/sample-spec.js";
import type { Matrix } from "../../tensor/matrix.js";
import type { LoadedModel, SavedModel } from "../../training/registry/registry.js";
import type { Embedder } from "../embedder.js";
import { vectorsOf } from "./assembly.js";
import { type Behaviors, behaviorsOf } from "./behaviors.js";
import { Catalogue } from "./catalogue.js";
import { ChannelSet, INDEXED, type Indexes, type Limits, type Slate } from "./channel-set.js";
import { type Chosen, channelsFor, choose } from "./choosing.js";
import { LiveCounts } from "./counts/live-counts.js";
import { type ItemConditions, ItemFilters } from "./filters/item-filters.js";
import { UserScreen } from "./filters/user-screen.js";
import type { RecallEvaluation, RecallState, SavedRecall } from "./format.js";
import { type History, NO_HISTORY, readHistories, withSession } from "./histories.js";
import { listed, type Recommendation } from "./listing.js";
import { NewItems } from "./new-items.js";
import { type ChannelName, MAX_SESSION, type RecallSettings } from "./options.js";
import { StoredHistories } from "./stored-histories.js";

export type { Recommendation };

export const MAX_TOP = 10_000;
/** The users who are asked about at once. The slates of more would outlive young collections, and hold hundreds of megabytes. */
const LIST_BATCH = 64;

export interface RecallOptions extends ItemConditions {
  top?: number;
  /** One channel alone, in the place of the blend. */
  channel?: string;
  /** Ids of items that count as the user's latest, the very latest last. Nothing is written. */
  items?: readonly string[];
  /** Attributes to return with each item. */
  fields?: readonly string[];
  /** Hears how long each stage of a batch took. */
  onStage?: Limits["onStage"];
}

/** Where validation stopped learning, with its towers then, and the steps that they took afterwards. The gate starts from it. */
export interface LastFold {
  before: number;
  towers?: TowersState;
  steps: number;
}

export class RecallModel {
  readonly behaviors: Behaviors;
  readonly target: Relation;
  readonly set: ChannelSet;
  readonly histories: StoredHistories;
  /** Only a model that has just been trained, on events with times, has it. */
  lastFold?: LastFold;
  private readonly newItems: NewItems;
  private readonly live?: LiveCounts;
  private readonly filters: ItemFilters;

  private constructor(
    readonly data: GraphDataset,
    readonly state: RecallState,
    readonly indexes: Indexes,
    readonly settings: RecallSettings,
    readonly evaluation: RecallEvaluation,
    private readonly catalogue: Catalogue,
  ) {
    const { graph, view } = data;
    this.behaviors = behaviorsOf(graph.schema, settings, state.usualWeights);
    this.target = this.behaviors.target;
    if (settings.liveCounts !== false) this.live = new LiveCounts(view, this.behaviors, catalogue, state.counts);
    this.set = new ChannelSet(data, this.behaviors, state, catalogue, indexes, this.live);
    this.histories = new StoredHistories(data, this.behaviors);
    this.filters = new ItemFilters(graph, catalogue, settings.eligible);
    const haveEvents = async (items: Int32Array): Promise<Uint8Array> =>
      Uint8Array.from(await view.samplerOf(reversed(this.target)).degrees(items), (degree) => Number(degree > 0));
    const unseen = { rows: this.set.network?.runner.towers.unseen, haveEvents };
    this.newItems = new NewItems(graph, catalogue, this.set.embedders, this.filters.eligible, unseen);
  }

  /** It takes over `data`, even where it fails. */
  static open(
    data: GraphDataset,
    state: RecallState,
    indexes: Indexes,
    settings: RecallSettings,
    evaluation: RecallEvaluation,
  ): Promise<RecallModel> {
    return closingOnFailure(data, async () => {
      const catalogue = await Catalogue.open(data, behaviorsOf(data.graph.schema, settings).target.to, state.items);
      return new RecallModel(data, state, indexes, settings, evaluation, catalogue);
    });
  }

  static async restore(
    graph: Graph,
    saved: SavedRecall & Pick<LoadedModel, "files" | "directory">,
    options: RuntimeOptions,
  ): Promise<RecallModel> {
    const { graph: graphState, ...state } = saved.state;
    const indexes: Indexes = {};
    for (const name of INDEXED) {
      const vectors = vectorsOf(state, name);
      if (vectors && vectors.rows > MAX_EXACT_ITEMS && saved.files[`${name}.usearch`])
        indexes[name] = VectorIndex.load(join(saved.directory, `${name}.usearch`), vectors);
    }
    const data = await GraphDataset.restore(graph, graphState, options);
    return RecallModel.open(data, state, indexes, saved.job, saved.metrics);
  }

  get retriever(): RecallModel {
    return this;
  }

  get embedder(): Embedder {
    const { from, to } = this.target;
    return {
      types: [...new Set([from, to])],
      embed: (type, nodes) => this.embeddings(type === from ? "user" : "item", nodes),
    };
  }

  /** Each user's best items. Someone of whom neither the graph nor `items` says anything gets popular ones. */
  async recommend(
    users: readonly string[],
    options: RecallOptions = {},
    onSlate?: (slate: Slate) => void,
  ): Promise<Recommendation[][]> {
    const { data, set, state, target } = this;
    const { top, limits } = await this.limitsOf(options);
    const { channel } = options;
    if (channel !== undefined && !set.names.includes(channel as ChannelName))
      throw badInput(`This model has no channel ${quoted(channel)}.`, choices(channel, set.names));
    const quotas = channel === undefined ? this.settings.quotas : { [channel]: 1 };
    const session = await this.itemsOf(options.items ?? []);
    const ask = async (nodes: Int32Array, stored: History[], count: number, by = quotas): Promise<Chosen[][]> => {
      const gap = target.edge.timed ? state.counts.usualGap : undefined;
      const histories = session.length > 0 ? stored.map((history) => withSession(history, session, gap)) : stored;
      const request = { users: nodes, histories, isStored: session.length === 0, channels: channelsFor(state, by) };
      const slates = await set.slates(
        { ...request, depth: Math.max(count, state.depth), quotas: onSlate ? undefined : by },
        limits,
      );
      if (onSlate) for (const slate of slates) onSlate(slate);
      return choose(state, slates, by, count);
    };
    const askStranger = async (): Promise<Chosen[]> => {
      const stranger = Int32Array.of(-1);
      if (session.length > 0) return (await ask(stranger, [NO_HISTORY], top + 1))[0];
      const by = channel === "trending" ? quotas : quotas && { popularity: 1 };
      const [list] = await ask(stranger, [NO_HISTORY], top + 1, by);
      return by ? list : list.map((each) => ({ ...each, channel: "popularity" }));
    };

    const lists: Chosen[][] = [];
    let strangers: Chosen[] | undefined;
    const size = Math.ceil((LIST_BATCH * state.depth) / Math.max(top, state.depth));
    for (const [nodes] of batches(await data.graph.indexesOf(data.type, users), size)) {
      const known = await this.withEvidence(Int32Array.from(new Set(nodes.filter((node) => node >= 0))));
      const found = known.size > 0 ? await ask(Int32Array.from(known.keys()), [...known.values()], top) : [];
      const chosen = new Map([...known.keys()].map((node, row) => [node, found[row]]));
      for (const node of nodes) {
        if (!chosen.has(node)) strangers ??= await askStranger();
        const self = target.from === target.to && node >= 0 ? this.catalogue.slotOf(node) : -1;
        lists.push(chosen.get(node) ?? (strangers ?? []).filter(({ slot }) => slot !== self).slice(0, top));
      }
    }
    return listed(this.data.graph, this.catalogue, lists, options.fields);
  }

  /** The items for someone of whom nothing is known. */
  async popular(options: RecallOptions = {}): Promise<Recommendation[]> {
    return (await this.recommend([""], options))[0];
  }

  /** The items that are most like each item, or null for one that the graph does not have. A score is the likeness. */
  async similar(items: readonly string[], options: RecallOptions = {}): Promise<(Recommendation[] | null)[]> {
    const { top, limits } = await this.limitsOf(options);
    const lists: (Recommendation[] | null)[] = [];
    for (const item of await this.data.graph.indexesOf(this.target.to, items))
      lists.push(item < 0 ? null : await this.mostAlike(Int32Array.of(item), top, limits, options));
    return lists;
  }

  /** The items that are most like all of `items` together. */
  async similarToAll(items: readonly string[], options: RecallOptions = {}): Promise<Recommendation[]> {
    const { top, limits } = await this.limitsOf(options);
    const known = await this.itemsOf(items);
    if (known.length > 0) return this.mostAlike(known, top, limits, options);
    throw new GraphkinError(
      "not-found",
      `There is no ${this.target.to} with the id ${items
        .slice(0, 3)
        .map((id) => quoted(id))
        .join(" or ")}.`,
      "Ids are exact text: check their letter case and leading zeros.",
    );
  }

  /** [nodes, width + 1]. The product of a user's row and an item's is the network's score for the pair. */
  async embeddings(side: Side, nodes: Int32Array, visibility?: Visibility): Promise<Matrix> {
    const { graph, cachedView } = this.data;
    await graph.refresh();
    const { network } = this.set;
    if (!network) throw badInput("This model has no embeddings.", "Train it with the channel gnn or dnn.");
    if (side === "item") {
      await this.newItems.refreshOnly(nodes);
      return network.vectorsOf(this.catalogue.slotsOf(nodes));
    }
    const isNow = visibility?.before === undefined && visibility?.sharedBefore === undefined && !visibility?.hidden;
    const read =
      network.runner.towers.plan.history &&
      (await (isNow ? this.histories.of(nodes) : readHistories(cachedView, this.behaviors, nodes, visibility)));
    return network.runner.embed({ side, nodes, histories: read?.map(({ events }) => events), visibility });
  }

  async saved(): Promise<SavedModel> {
    const { data } = this;
    const writers = Object.fromEntries(
      Object.entries(this.indexes).map(([name, index]) => [`${name}.usearch`, (path: string) => index.save(path)]),
    );
    const state = { ...this.state, graph: await data.state() };
    return { task: "recall", job: this.settings, schema: data.graph.schema, metrics: this.evaluation, state, writers };
  }

  async close(): Promise<void> {
    this.set.dispose();
    await this.filters.close();
    await this.data.close();
  }

  /** Reads the latest changes, counts the new events, and embeds the items that were added after training. */
  async refresh(): Promise<void> {
    await this.data.graph.refresh();
    await Promise.all([this.newItems.refresh(), this.live?.refresh()]);
  }

  async limitsOf(options: RecallOptions): Promise<{ top: number; limits: Limits }> {
    const { top = 20, fields = [], onStage } = options;
    if (!(Number.isInteger(top) && top >= 1 && top <= MAX_TOP))
      throw badInput(`top is ${top}.`, `Give a whole number from 1 to ${MAX_TOP}.`);
    const { graph } = this.data;
    for (const name of fields) findNamed("attribute", nodeType(graph.schema, this.target.to).attributes, name);
    await graph.refresh();
    const [admission] = await Promise.all([
      this.filters.admission(options),
      this.newItems.refresh(),
      this.live?.refresh(),
    ]);
    const { repeat, newItems } = this.settings;
    return { top, limits: { ...admission, repeat, newItems, onStage } };
  }

  /** Those of the ids that the graph has. */
  private async itemsOf(ids: readonly string[]): Promise<Int32Array> {
    if (ids.length > MAX_SESSION)
      throw badInput(`There are ${ids.length} items.`, `Give the latest ${MAX_SESSION}, at the most.`);
    if (ids.length === 0) return new Int32Array(0);
    return (await this.data.graph.indexesOf(this.target.to, ids)).filter((item) => item >= 0);
  }

  /** The histories of those users who have an event, a dislike, or anything else that the model reads. */
  async withEvidence(users: Int32Array): Promise<Map<number, History>> {
    const { cachedView, graph, type } = this.data;
    const histories = await this.histories.of(users);
    const known = new Map(Array.from(users, (user, row) => [user, histories[row]]));
    let blank = users.filter((_, row) => histories[row].events.items.length + histories[row].dislikes.length === 0);
    if (this.state.isDescribed && blank.length > 0) {
      const degrees = await cachedView.totalDegrees(blank);
      blank = blank.filter((_, at) => degrees[at] === 0);
      const rows = nodeType(graph.schema, type).attributes.length > 0 ? await graph.attributesOf(type, blank) : [];
      blank = blank.filter((_, at) => !rows[at]?.some((value) => value !== null));
    }
    for (const user of blank) known.delete(user);
    return known;
  }

  private async mostAlike(
    items: Int32Array,
    top: number,
    limits: Limits,
    options: RecallOptions,
  ): Promise<Recommendation[]> {
    const { set } = this;
    const { likeners } = set;
    const channel = likeners.find((each) => each === (options.channel ?? likeners[0]));
    if (!channel)
      throw badInput(
        "Similar items need one of the channels gnn, dnn, cooccurrence and content.",
        choices(options.channel ?? "", likeners),
      );
    const basket = this.catalogue.slotsOf(items);
    const scores = await set.alike(basket, channel);
    const slots = await set.firstAllowed(
      channel,
      scores,
      top,
      new UserScreen(this.catalogue, new IndexSet(basket), limits),
    );
    const chosen = Array.from(scores.of(slots), (score, at) => ({ slot: slots[at], score, channel }));
    return (
      await listed(this.data.graph, this.catalogue, [chosen.sort((a, b) => b.score - a.score)], options.fields)
    )[0];
  }
}
