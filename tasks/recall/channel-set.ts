/** The channels of one model, and the candidates that they put forward. */
import { concatenate, range } from "../../core/arrays.js";
import { nodeType } from "../../core/schema.js";
import type { GraphDataset } from "../../gnn/graph-dataset.js";
import { socialRelations } from "../../gnn/towers/metapaths.js";
import { Towers } from "../../gnn/towers/towers.js";
import type { VectorIndex } from "../../gnn/towers/vector-index.js";
import type { Cut, Visibility } from "../../sampling/sample-spec.js";
import type { Behaviors } from "./behaviors.js";
import type { Signals } from "./blend/blend.js";
import { CONTEXT_SIGNALS, contextSignals, dislikeSignal } from "./blend/context.js";
import { type ChannelLists, pooled } from "./blend/picks.js";
import type { Catalogue } from "./catalogue.js";
import type { Asked, Asker, Channel, ChannelScores, Scores, Signal } from "./channels/channel.js";
import { ContentChannel } from "./channels/content.js";
import { CooccurrenceChannel } from "./channels/cooccurrence.js";
import { EmbeddingChannel } from "./channels/embedding.js";
import { FilterChannel } from "./channels/filter.js";
import { friendsChannel, friendsItems } from "./channels/friends.js";
import { historyChannel } from "./channels/history.js";
import { ItemVectors } from "./channels/item-vectors.js";
import { PopularityChannel } from "./channels/popularity.js";
import { TransitionsChannel } from "./channels/transitions.js";
import { FreshPairs, type FreshRows, walkedFrom } from "./counts/fresh-pairs.js";
import { degreeNow, LiveCounts } from "./counts/live-counts.js";
import { DUE_PLACE, duePlaces, NEW_ITEM_SHARE, rankUntaken } from "./exploration.js";
import type { ChannelTables } from "./format.js";
import type { History } from "./histories.js";
import type { ItemEmbedder } from "./new-items.js";
import type { ChannelName } from "./options.js";
import { TowerRunner } from "./towers/runner.js";
import { WITHHELD } from "./towers/walks.js";

export const INDEXED = ["gnn", "dnn", "content"] as const;
export type Indexes = Partial<Record<(typeof INDEXED)[number], VectorIndex>>;

/** Those that read pair tables, and those that use friends' items where there is no history. */
const PAIRED: ChannelName[] = ["cooccurrence", "transitions", "filter"];
const FROM_FRIENDS: ChannelName[] = ["cooccurrence", "filter"];

/** Of the items that have no event, this many are scored for each user, and the best few become candidates. */
const MAX_NEW_ITEMS = 2000;
const NEW_CANDIDATES = 5;

/** Which items may be put forward. */
export interface Limits {
  repeat?: boolean;
  /** The share of a blended list's places that go to items with no event. */
  newItems?: number;
  accept?: (items: Int32Array) => Promise<Uint8Array>;
  exclude?: ReadonlySet<number>;
  onStage?(stage: string, seconds: number): void;
}

/** Some users, and what to ask about them. */
export interface Request {
  /** -1 for someone of whom the graph says nothing. */
  users: Int32Array;
  histories: readonly History[];
  /** Whether those are just what the store has. */
  isStored?: boolean;
  visibility?: Visibility;
  /** The channels to ask. */
  channels: Record<Standing, readonly ChannelName[]>;
  depth: number;
  /** For each user, slots that get signals even where no channel puts them forward. */
  also?: readonly Int32Array[];
}

/** What is known of a user: nothing; other edges or attributes, but no history; or a history. Each has its own blend. */
export type Standing = "blank" | "cold" | "warm";

/** One user's candidates. */
export interface Slate {
  asker: Asker;
  standing: Standing;
  slots: Int32Array;
  lists: ChannelLists;
  signals: Signals;
  /** What each channel makes of any item. */
  scores: ReadonlyMap<ChannelName, Scores>;
}

const standingOf = ({ user, slots }: Asker, isDescribed: boolean): Standing =>
  slots.length > 0 ? "warm" : user < 0 || !isDescribed ? "blank" : "cold";

/** The slots that a user never gets: their dislikes, themselves, and unless items may repeat, what they have. */
export function barredOf(
  catalogue: Catalogue,
  { target }: Behaviors,
  user: number,
  { events, dislikes }: History,
  repeat = false,
): Set<number> {
  const barred = new Set(catalogue.slotsOf(dislikes));
  for (let at = 0; !repeat && at < events.items.length; at++)
    if (events.levels[at] === 1) barred.add(catalogue.slotOf(events.items[at]));
  if (target.from === target.to && user >= 0) barred.add(catalogue.slotOf(user));
  return barred;
}

export class ChannelSet {
  readonly channels = new Map<ChannelName, Channel>();
  /** The channel whose embeddings are the model's. */
  readonly network?: EmbeddingChannel;
  /** Each has its own vectors for items. */
  readonly embedders: ItemEmbedder[] = [];
  private readonly runners: TowerRunner[] = [];
  private readonly freshPairs?: FreshPairs;
  private unseen?: Int32Array;

  constructor(
    private readonly data: GraphDataset,
    private readonly behaviors: Behaviors,
    private readonly tables: ChannelTables,
    readonly catalogue: Catalogue,
    indexes: Indexes = {},
    private readonly live?: LiveCounts,
    /** One whose towers and item vectors it shares. */
    sharing?: ChannelSet,
  ) {
    const { names, networks, counts, cooccurrence, transitions, basis, content } = tables;
    const all: Partial<Record<ChannelName, Channel>> = { history: historyChannel, friends: friendsChannel };
    for (const name of INDEXED) all[name] = sharing?.channels.get(name);
    for (const name of ["gnn", "dnn"] as const) {
      if (!networks[name] || sharing) continue;
      const { towers, vectors } = networks[name];
      const runner = new TowerRunner(data, Towers.frozen(towers));
      const channel = new EmbeddingChannel(name, runner, new ItemVectors(vectors, indexes[name]), catalogue);
      all[name] = channel;
      all.dnn ??= new EmbeddingChannel("dnn", runner, channel.vectors, catalogue, WITHHELD.paths);
      this.network ??= channel;
      this.runners.push(runner);
      this.embedders.push(channel);
    }
    this.embedders.push(...(sharing?.embedders ?? []));
    if (content && !sharing) {
      const channel = new ContentChannel(data, new ItemVectors(content, indexes.content), catalogue, tables.links);
      all.content = channel;
      this.embedders.push(channel);
    }
    const near = cooccurrence && new CooccurrenceChannel(cooccurrence, counts);
    all.cooccurrence = near;
    all.filter = near && basis && new FilterChannel(basis, counts, near);
    all.transitions = transitions && new TransitionsChannel(transitions);
    for (const name of ["trending", "popularity"] as const)
      if (names.includes(name)) all[name] = new PopularityChannel(name, counts[name], catalogue, live);
    for (const name of names) this.channels.set(name, all[name] as Channel);
    this.freshPairs = live && new FreshPairs(sharing ? live.view : data.cachedView, behaviors, catalogue, counts, live);
  }

  get names(): ChannelName[] {
    return this.tables.names;
  }

  /** The channels that can say how alike items are, the best at it first. */
  get likeners(): ChannelName[] {
    return this.names.filter((name) => this.channels.get(name)?.alike);
  }

  /** The same channels, whose live counts leave out what a cut hides. It needs no disposing. */
  async without(cut: Pick<Cut, "hidden">): Promise<ChannelSet> {
    const { data, behaviors, tables, catalogue } = this;
    const live = this.live && new LiveCounts(data.view.withCut(cut), behaviors, catalogue, tables.counts);
    await live?.refresh();
    return new ChannelSet(data, behaviors, tables, catalogue, {}, live, this);
  }

  /** What a slate of these channels has. */
  signalsOf(names: readonly ChannelName[]): Signal[] {
    return [...names.flatMap((name) => this.channels.get(name)?.signals ?? []), ...CONTEXT_SIGNALS];
  }

  /** How alike each item is to some slots. */
  async alike(basket: Int32Array, name = this.likeners[0]): Promise<Scores> {
    const fresh = PAIRED.includes(name) ? await this.freshPairs?.rowsOf(basket) : undefined;
    return this.channels.get(name)?.alike?.(basket, fresh) as Promise<Scores>;
  }

  /** Each channel puts forward `depth` items for each user, and then scores those of all the channels. */
  async slates(request: Request, limits: Limits): Promise<Slate[]> {
    const spent = new Map<string, number>();
    let last = performance.now();
    const ended = (stage: string): void => {
      const start = last;
      last = performance.now();
      spent.set(stage, (spent.get(stage) ?? 0) + (last - start) / 1000);
    };
    const { asked, names } = await this.prepare(request, limits);
    ended("read");
    const answers = new Map<ChannelName, (row: number) => ChannelScores>();
    for (const name of names) {
      answers.set(name, await (this.channels.get(name) as Channel).ask(asked));
      ended(name);
    }
    const untaken = names.includes("content") ? this.untaken() : new Int32Array(0);
    const slates: Slate[] = [];
    for (const [row, asker] of asked.askers.entries()) {
      const standing = standingOf(asker, this.tables.isDescribed);
      const scores = new Map<ChannelName, ChannelScores>();
      const found = new Map<ChannelName, Int32Array>();
      for (const name of request.channels[standing]) {
        const answer = (answers.get(name) as (row: number) => ChannelScores)(row);
        scores.set(name, answer);
        found.set(name, await this.firstAllowed(answer, request.depth, asker.barred, limits));
        ended(name);
      }
      const alike = found.get("content");
      const share = limits.newItems ?? NEW_ITEM_SHARE;
      let fresh: Int32Array = new Int32Array(0);
      if (alike?.length) {
        const ranked = rankUntaken(untaken, scores.get("content") as Scores, scores.get("gnn") ?? scores.get("dnn"));
        const count = Math.max(NEW_CANDIDATES, Math.floor(share * request.depth));
        fresh = await this.firstAllowed(ranked, count, asker.barred, limits);
        // They come after a whole list, so the channel alone never gets to them.
        found.set("content", concatenate([alike, fresh.filter((slot) => !alike.includes(slot))]));
      }
      const { slots: offered, lists } = pooled(found);
      const slots = request.also ? Int32Array.from(new Set([...offered, ...request.also[row]])) : offered;
      const signals = await this.contextOf(asker, slots);
      const due = fresh.filter((slot) => share > 0 && this.isNew(slot));
      if (due.length > 0) signals.set(DUE_PLACE, duePlaces(slots, signals, due, share));
      ended("candidates");
      for (const [name, answer] of scores) {
        const columns = answer.signals(slots);
        for (const [at, signal] of (this.channels.get(name) as Channel).signals.entries())
          signals.set(signal.name, columns[at]);
        ended(name);
      }
      slates.push({ asker, standing, slots, lists, signals, scores });
    }
    for (const [stage, seconds] of spent) limits.onStage?.(stage, seconds);
    return slates;
  }

  /** The first `count` of a channel's slots that are allowed. It looks deeper until it has them, or the channel runs out. */
  async firstAllowed(
    scores: Pick<Scores, "top">,
    count: number,
    barred: ReadonlySet<number>,
    { accept, exclude }: Limits,
  ): Promise<Int32Array> {
    const { catalogue } = this;
    for (let depth = count + Math.min(count, barred.size + (exclude?.size ?? 0)); ; depth *= 3) {
      const best = scores.top(depth);
      const open = new Int32Array(best.length);
      let size = 0;
      for (const slot of best) {
        const item = catalogue.itemOf(slot);
        if (item >= 0 && !barred.has(slot) && !exclude?.has(item)) open[size++] = slot;
      }
      const accepted = await accept?.(catalogue.itemsOf(open.subarray(0, size)));
      let kept = 0;
      for (let at = 0; at < size; at++) if (!accepted || accepted[at]) open[kept++] = open[at];
      const allowed = open.subarray(0, kept);
      if (allowed.length >= count || best.length < depth) return allowed.subarray(0, count);
    }
  }

  dispose(): void {
    for (const { towers } of this.runners) towers.parameters.dispose();
  }

  /** The slots of the latest items that have no event yet. */
  private untaken(): Int32Array {
    const { counts } = this.tables;
    this.unseen ??= range(0, counts.degrees.length).filter((row) => counts.degrees[row] === 0);
    const later = this.embedders[0].vectors.laterSlots.filter((slot) => slot >= counts.degrees.length);
    const latest = concatenate([this.unseen.subarray(-MAX_NEW_ITEMS), later]).subarray(-MAX_NEW_ITEMS);
    return latest.filter((slot) => degreeNow(counts, this.live, slot) === 0);
  }

  /** For an item with no event. Without attributes, one that training had is taken to be merely unwanted. */
  private isNew(slot: number): boolean {
    const { type, trained } = this.catalogue;
    return slot >= trained.count || nodeType(this.data.graph.schema, type).attributes.length > 0;
  }

  private async contextOf(asker: Asker, slots: Int32Array): Promise<Map<string, Float32Array>> {
    const columns = contextSignals(this.tables.counts, this.live, asker, slots);
    if (asker.dislikes.length > 0 && this.likeners.length > 0)
      columns.push(await dislikeSignal((basket) => this.alike(basket), asker.slots, asker.dislikes, slots));
    else if (this.behaviors.negative.length > 0) columns.push(new Float32Array(slots.length));
    return new Map(columns.map((column, at) => [CONTEXT_SIGNALS[at].name, column]));
  }

  /** Reads what the channels share, and finds which of them anyone needs. */
  private async prepare(request: Request, { repeat }: Limits): Promise<{ asked: Asked; names: ChannelName[] }> {
    const { users, histories, isStored = false, visibility = {}, channels } = request;
    const { catalogue, data } = this;
    const { target } = this.behaviors;
    const askers = histories.map(({ events, dislikes: disliked }, row): Asker => {
      const slots = catalogue.slotsOf(events.items);
      const dislikes = catalogue.slotsOf(disliked);
      const barred = barredOf(catalogue, this.behaviors, users[row], histories[row], repeat);
      return { user: users[row], history: events, slots, dislikes, barred };
    });
    const asks = (asker: Asker, some: readonly ChannelName[]): boolean =>
      channels[standingOf(asker, this.tables.isDescribed)].some((name) => some.includes(name));
    const needsFriends = (asker: Asker): boolean =>
      asks(asker, ["friends"]) || (asker.slots.length === 0 && asks(asker, FROM_FRIENDS));
    if (socialRelations(data.view.relations, target).length > 0 && askers.some(needsFriends))
      for (const [row, friends] of (await friendsItems(data, target, catalogue, users, visibility)).entries())
        askers[row].friends = friends;
    const walked = askers
      .filter((asker) => asks(asker, PAIRED))
      .map(({ history, slots }) => walkedFrom(history, slots));
    const fresh: FreshRows | undefined = await this.freshPairs?.rowsOf(concatenate(walked));
    const names = this.names.filter((name) => askers.some((asker) => asks(asker, [name])));
    return { asked: { askers, visibility, isStored, fresh }, names };
  }
}
