/** The channels of one model, and the candidates that they put forward. */
import { setImmediate } from "node:timers/promises";
import { concatenate, countBelow, range } from "../../core/arrays.js";
import { nodeType } from "../../core/schema.js";
import { Tape } from "../../core/tape.js";
import type { GraphDataset } from "../../gnn/graph-dataset.js";
import { socialRelations } from "../../gnn/towers/metapaths.js";
import { Towers } from "../../gnn/towers/towers.js";
import type { VectorIndex } from "../../gnn/towers/vector-index.js";
import type { Cut, Visibility } from "../../sampling/sample-spec.js";
import { Askers } from "./askers.js";
import type { Behaviors } from "./behaviors.js";
import type { Signals } from "./blend/blend.js";
import { CONTEXT_SIGNALS, contextSignals, DISLIKES, dislikeSignal } from "./blend/context.js";
import { type ChannelLists, pooled } from "./blend/picks.js";
import type { Catalogue } from "./catalogue.js";
import type { Asked, Asker, Channel, ChannelScores, Scores, Signal } from "./channels/channel.js";
import { ContentChannel } from "./channels/content.js";
import { CooccurrenceChannel } from "./channels/cooccurrence.js";
import { EmbeddingChannel } from "./channels/embedding.js";
import { FilterChannel } from "./channels/filter.js";
import { friendsChannel, friendsItems } from "./channels/friends.js";
import { historyChannel } from "./channels/history.js";
import { ItemVectors, MAX_INDEX_RESULTS } from "./channels/item-vectors.js";
import { numbered } from "./channels/places.js";
import { PopularityChannel } from "./channels/popularity.js";
import { TransitionsChannel } from "./channels/transitions.js";
import { FreshPairs, walkedFrom } from "./counts/fresh-pairs.js";
import { GrowthTable } from "./counts/growth.js";
import { LiveCounts } from "./counts/live-counts.js";
import { DUE_PLACE, duePlaces, NEW_ITEM_SHARE, rankUntaken } from "./exploration.js";
import { type Admission, UserScreen } from "./filters/user-screen.js";
import type { ChannelTables } from "./format.js";
import type { History } from "./histories.js";
import type { ItemEmbedder } from "./new-items.js";
import type { ChannelName } from "./options.js";
import { Stopwatch } from "./stopwatch.js";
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
/** The signals of fewer users are made sooner than a thread would have answered. */
const THREAD_USERS = 4;

/** Which items may be put forward. */
export interface Limits extends Admission {
  repeat?: boolean;
  /** The share of a blended list's places that go to items with no event. */
  newItems?: number;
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
  /** With these, a slate is good only for choosing by them: it has no more than that takes. */
  quotas?: Partial<Record<ChannelName, number>>;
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

/** A channel's scores for one user, and its candidates. */
interface Offer {
  answer: ChannelScores;
  best: Int32Array;
}

/** A slate in the making. `row` is its place in the request. */
interface Draft {
  asker: Asker;
  row: number;
  screen: UserScreen;
  offers: Map<ChannelName, Offer>;
}

/** A slate whose signals are still to come. `due` are its items with no event that are owed a place. */
interface Pool extends Slate {
  signals: Map<string, Float32Array>;
  scores: Map<ChannelName, ChannelScores>;
  due?: Int32Array;
}

const standingOf = ({ user, slots }: Asker, isDescribed: boolean): Standing =>
  slots.length > 0 ? "warm" : user < 0 || !isDescribed ? "blank" : "cold";

export class ChannelSet {
  readonly channels = new Map<ChannelName, Channel>();
  /** The channel whose embeddings are the model's. */
  readonly network?: EmbeddingChannel;
  /** Each has its own vectors for items. */
  readonly embedders: ItemEmbedder[] = [];
  readonly askers: Askers;
  private readonly runners: TowerRunner[] = [];
  private readonly freshPairs?: FreshPairs;
  private readonly growth: GrowthTable;
  private unseen?: Int32Array;
  private untakenAt?: { position: number; later: Int32Array; slots: Int32Array };

  constructor(
    private readonly data: GraphDataset,
    private readonly behaviors: Behaviors,
    private readonly tables: ChannelTables,
    readonly catalogue: Catalogue,
    private readonly indexes: Indexes = {},
    private readonly live?: LiveCounts,
    /** One whose towers and item vectors it shares. */
    sharing?: ChannelSet,
  ) {
    const { names, networks, counts, cooccurrence, transitions, basis, content } = tables;
    this.askers = new Askers(catalogue, behaviors);
    this.growth = live?.growth ?? new GrowthTable(counts.degrees);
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
      if (names.includes(name)) all[name] = new PopularityChannel(name, counts[name], catalogue, this.growth);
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
    return new ChannelSet(data, behaviors, tables, catalogue, this.indexes, live, this);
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
    const askers = request.histories.map((history, row) => this.askers.of(request.users[row], history, limits.repeat));
    const standings = askers.map((asker) => standingOf(asker, this.tables.isDescribed));
    const wanted = standings.map((standing) => request.channels[standing]);
    const names = this.names.filter((name) => wanted.some((some) => some.includes(name)));
    const watch = new Stopwatch(["read", ...names, "candidates"]);
    const { visibility = {}, isStored = false, depth } = request;
    const asked: Asked = { askers, visibility, isStored, depth };
    const answers = new Map<ChannelName, (row: number) => ChannelScores>();
    const drafts = askers.map(
      (asker, row): Draft => ({
        asker,
        row,
        screen: new UserScreen(this.catalogue, asker.barred, limits),
        offers: new Map(),
      }),
    );
    const offerOf = async ({ row, screen }: Draft, name: ChannelName): Promise<Offer> => {
      const answer = (answers.get(name) as (row: number) => ChannelScores)(row);
      const best = await (answer.candidates?.(depth, screen) ?? this.firstAllowed(name, answer, depth, screen));
      watch.ended(name);
      return { answer, best };
    };
    // While a network runs on its thread, the channels that have answered find their candidates.
    const meanwhile = async (): Promise<void> => {
      watch.ended("read");
      for (const draft of request.quotas ? [] : drafts) {
        if (answers.size === names.length) return;
        for (const name of wanted[draft.row]) if (answers.has(name)) draft.offers.set(name, await offerOf(draft, name));
        await setImmediate();
      }
    };
    const readShared = async (): Promise<void> => {
      // Reads in place take this thread's time, so a network gets to its own thread first.
      if (this.network && this.data.graph.records.inPlace) await setImmediate();
      await this.readShared(asked, wanted);
    };
    // All at once, so that their round trips to a remote store are shared.
    await Promise.all([
      readShared().then(meanwhile),
      ...names.map(async (name) => {
        answers.set(name, await (this.channels.get(name) as Channel).ask(asked));
        watch.ended(name);
      }),
    ]);
    const pools: Pool[] = [];
    for (const draft of drafts) {
      pools.push(await this.poolOf(draft, offerOf, request, limits));
      watch.ended("candidates");
    }
    await this.addSignals(pools, request, limits, watch);
    if (limits.onStage) watch.report(limits.onStage);
    return pools;
  }

  /** The first `count` of a channel's slots that are allowed. */
  firstAllowed(name: ChannelName, scores: Scores, count: number, screen: UserScreen): Promise<Int32Array> {
    const indexed = name === "dnn" && !this.tables.networks.dnn ? "gnn" : name;
    return screen.first(scores, count, this.indexes[indexed as keyof Indexes] ? MAX_INDEX_RESULTS : 0);
  }

  dispose(): void {
    for (const { towers } of this.runners) towers.parameters.dispose();
  }

  private async poolOf(
    draft: Draft,
    offerOf: (draft: Draft, name: ChannelName) => Promise<Offer>,
    { channels, depth, also, quotas }: Request,
    limits: Limits,
  ): Promise<Pool> {
    const { asker, row, screen, offers } = draft;
    const standing = standingOf(asker, this.tables.isDescribed);
    const scores = new Map<ChannelName, ChannelScores>();
    const found = new Map<ChannelName, Int32Array>();
    let isFull = false;
    for (const name of channels[standing]) {
      // A channel with no quota only fills a list.
      if (quotas && isFull && !quotas[name]) continue;
      const { answer, best } = offers.get(name) ?? (await offerOf(draft, name));
      scores.set(name, answer);
      found.set(name, best);
      isFull ||= best.length >= depth;
    }
    const alike = found.get("content");
    const share = limits.newItems ?? NEW_ITEM_SHARE;
    let due: Int32Array | undefined;
    if (alike?.length && this.untaken.length > 0) {
      const ranked = rankUntaken(this.untaken, scores.get("content") as Scores, scores.get("gnn") ?? scores.get("dnn"));
      const fresh = await screen.first(ranked, Math.max(NEW_CANDIDATES, Math.floor(share * depth)));
      // They come after a whole list, so the channel alone never gets to them.
      found.set("content", concatenate([alike, fresh.filter((slot) => !alike.includes(slot))]));
      due = fresh.filter((slot) => share > 0 && this.isNew(slot));
    }
    const { slots: offered, lists } = pooled(found);
    const slots = also ? numbered([offered, also[row]]).slots : offered;
    return { asker, standing, slots, lists, signals: new Map(), scores, due };
  }

  /** A thread reads the long rows of the channels' tables, for the whole batch. */
  private async addSignals(pools: Pool[], { quotas }: Request, limits: Limits, watch: Stopwatch): Promise<void> {
    const tape = new Tape();
    const begun = pools.map(
      ({ scores, slots }) => new Map(Array.from(scores, ([name, answer]) => [name, answer.signals(slots, tape)])),
    );
    const blended = quotas ? [] : pools;
    for (const { asker, slots, signals } of blended)
      for (const [at, column] of contextSignals(this.tables.counts, this.growth, asker, slots, tape).entries())
        signals.set(CONTEXT_SIGNALS[at].name, column);
    const addDislikes = async (): Promise<void> => {
      for (const { asker, slots, signals, due } of blended) {
        if (asker.dislikes.length > 0 && this.likeners.length > 0)
          signals.set(DISLIKES, await dislikeSignal((basket) => this.alike(basket), asker, slots));
        else if (this.behaviors.negative.length > 0) signals.set(DISLIKES, new Float32Array(slots.length));
        if (due?.length) signals.set(DUE_PLACE, duePlaces(slots, signals, due, limits.newItems ?? NEW_ITEM_SHARE));
      }
    };
    await Promise.all([pools.length < THREAD_USERS ? tape.run() : tape.runOnThread(), addDislikes()]);
    watch.ended("candidates");
    // A user at a time, so that the channels find in the CPU's cache what the one before has read of the same items.
    for (const [row, { signals }] of pools.entries()) {
      for (const [name, columnsOf] of begun[row]) {
        const channel = this.channels.get(name) as Channel;
        for (const [at, column] of columnsOf().entries()) signals.set(channel.signals[at].name, column);
        watch.ended(name);
      }
    }
  }

  /** The slots of the latest items that have no event yet. */
  private get untaken(): Int32Array {
    const { growth, untakenAt } = this;
    const { degrees } = this.tables.counts;
    const later = this.embedders[0].vectors.laterSlots;
    if (untakenAt?.position === growth.position && untakenAt.later === later) return untakenAt.slots;
    this.unseen ??= range(0, degrees.length)
      .filter((row) => degrees[row] === 0)
      .slice(-MAX_NEW_ITEMS);
    const newcomers = later.subarray(countBelow(later, degrees.length)).subarray(-MAX_NEW_ITEMS);
    const latest = concatenate([this.unseen, newcomers]).subarray(-MAX_NEW_ITEMS);
    let count = 0;
    for (let at = 0; at < latest.length; at++) if (growth.degreeOf(latest[at]) === 0) latest[count++] = latest[at];
    this.untakenAt = { position: growth.position, later, slots: latest.subarray(0, count) };
    return this.untakenAt.slots;
  }

  /** For an item with no event. Without attributes, one that training had is taken to be merely unwanted. */
  private isNew(slot: number): boolean {
    const { type, trained } = this.catalogue;
    return slot >= trained.count || nodeType(this.data.graph.schema, type).attributes.length > 0;
  }

  /** Reads what the channels share. `wanted` are those that each asker asks. */
  private async readShared(asked: Asked, wanted: readonly (readonly ChannelName[])[]): Promise<void> {
    const { askers, visibility } = asked;
    const { catalogue, data } = this;
    const { target } = this.behaviors;
    const asks = (row: number, some: readonly ChannelName[]): boolean =>
      wanted[row].some((name) => some.includes(name));
    const needsFriends = ({ slots }: Asker, row: number): boolean =>
      wanted[row].includes("friends") || (slots.length === 0 && asks(row, FROM_FRIENDS));
    const walked: number[] = [];
    for (const [row, { history, slots }] of askers.entries())
      if (asks(row, PAIRED)) for (const slot of walkedFrom(history, slots)) walked.push(slot);
    const hasFriends = askers.some(needsFriends) && socialRelations(data.view.relations, target).length > 0;
    const users = Int32Array.from(askers, ({ user }) => user);
    const [friends, fresh] = await Promise.all([
      hasFriends ? friendsItems(data, target, catalogue, users, visibility) : [],
      walked.length > 0 ? this.freshPairs?.rowsOf(walked) : undefined,
    ]);
    for (const [row, theirs] of friends.entries()) askers[row].friends = theirs;
    asked.fresh = fresh;
  }
}
