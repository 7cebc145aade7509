/** One request's way through a scene: read what its rules need, recall, rank, and arrange. A rule that is not set costs nothing. */
import { badInput, hasCode } from "../core/errors.js";
import { Condition, identifierOf } from "../core/expression.js";
import { keyOf, uniformAt } from "../core/random.js";
import type { Given } from "../graph-store/node-filter.js";
import type { Sighting } from "../storage/served/records.js";
import type { Prediction } from "../tasks/rank/model.js";
import type { RecallModel } from "../tasks/recall/model.js";
import type { Scene } from "./config.js";
import type { LiveStore } from "./live-store.js";
import type { ExploreCounts, ExplorePool } from "./loop/explore-counts.js";
import type { UserHistories } from "./loop/user-histories.js";
import type { Reply, SceneItem, Versioned } from "./messages.js";
import { LIMITS, type RecallRequest, type Request } from "./requests.js";
import { arrange, type Candidates, type Placed } from "./rules/arrange.js";
import { cursorAfter, shownBefore } from "./rules/cursor.js";
import { explorePlaces } from "./rules/explore.js";
import {
  crowdingOf,
  described,
  fullGroups,
  linkedItems,
  promising,
  readsAttributes,
  screenOf,
  userAttributes,
} from "./rules/facts.js";
import { both, type Plan, readsGiven } from "./rules/plan.js";
import { boosted, byScore, interleaved } from "./rules/scoring.js";
import { restingAt } from "./rules/seen.js";
import type { ServedModel } from "./served-model.js";
import type { Stages } from "./stages.js";

/** Diversity chooses among at least this many candidates for each place, and exploring among this many new items. */
const CHOICE = 4;
/** Before diversity gives way, it asks so many times for at least this many items of the kinds that the page has room for. */
const FURTHER_ROUNDS = 4;
const FURTHER_TOP = 100;

/** What the rules read, besides the models. */
export interface Sources {
  store: LiveStore;
  histories: UserHistories;
  explored: ExploreCounts;
}

export type SceneReply = Pick<Reply<"recommend">, "scene" | "items" | "models" | "degraded" | "cursor">;

/** A reply, and how it came about. */
export interface Outcome {
  reply: SceneReply;
  plan: Plan;
  /** How many items the earlier pages had. */
  offset: number;
  given: Given;
  /** For each of `exclude_edges`, its items. */
  linked: string[][];
  resting: Sighting[];
  pool?: ExplorePool;
  /** The candidates in the order that they had before any boost. */
  unboosted: SceneItem[];
  candidates: Candidates<SceneItem>;
  placed: Placed<SceneItem>[];
}

type Outsiders = Pick<Candidates<SceneItem>, "pins" | "explore">;

export class ListRequest {
  private readonly model: RecallModel;
  /** The ranker, once it has answered. */
  private ranker?: Versioned;
  private degraded = false;
  private given: Record<"filters" | "others", Given> = { filters: {}, others: {} };
  private pool?: ExplorePool;

  /** `served` has a version for each of the scene's sources. */
  constructor(
    private readonly sources: Sources,
    private readonly stages: Stages,
    private readonly scene: Scene,
    private readonly served: readonly ServedModel[],
    private readonly plan: Plan,
    private readonly request: Request<"recommend">,
  ) {
    this.model = served[0].needs("retriever", "a scene");
  }

  async answer(): Promise<Outcome> {
    const { scene, plan, request, model } = this;
    const { user, top, cursor } = request;
    const shown = cursor === undefined ? [] : shownBefore(scene.name, user, cursor);
    const [linked, resting] = await Promise.all([
      plan.excluded.length > 0 ? this.sources.store.unlessDown(() => linkedItems(model, user, plan.excluded)) : [],
      this.resting(),
      this.readGiven(),
    ]);
    const exclude = (request.exclude ?? []).concat(shown, ...linked);
    const restingIds = resting.map(([id]) => id);
    const outsiders: Outsiders =
      scene.pin?.length || scene.explore
        ? await this.optional(() => this.outsiders(exclude, restingIds, shown.length), {})
        : {};
    const others = [...(outsiders.pins ?? []).map(({ item }) => item), ...(outsiders.explore?.items ?? [])];
    const { ranked, unboosted, scoreOf, hasMore } = await this.ranked(exclude.concat(restingIds), others);
    const candidates: Candidates<SceneItem> = {
      ranked,
      pins: outsiders.pins?.map(({ item, place }) => ({ item: scoreOf(item), place })),
      explore: outsiders.explore && { ...outsiders.explore, items: outsiders.explore.items.map(scoreOf) },
    };
    // Resting items are left out of recall, or they could crowd out all the others. They come back once it has run short.
    if (ranked.length < top && resting.length > 0)
      candidates.rested = (await this.ranked(exclude.concat(ranked.map(({ id }) => id)), [], "resting")).ranked;
    let placed = await this.arranged(candidates, others);
    // A user's best candidates may all be of a few kinds, though the catalogue has others.
    for (let round = 0, mayHaveMore = hasMore; mayHaveMore && round < FURTHER_ROUNDS; round++) {
      if (!plan.groupsBy || !scene.diversity || !placed.some(({ by }) => by === "diversity")) break;
      const outside = { attribute: plan.groupsBy, groups: fullGroups(placed, plan.groupsBy, scene.diversity.most) };
      const further = await this.further(exclude.concat(restingIds), outside, candidates.ranked);
      candidates.ranked = candidates.ranked.concat(further.items);
      placed = await this.arranged(candidates, others);
      mayHaveMore = further.hasMore;
    }
    const items = placed.map(({ item }) => this.asAsked(item));
    const reply = {
      scene: scene.name,
      items,
      models: [...this.served.map(({ label }) => label), ...(this.ranker ? [this.ranker] : [])],
      degraded: this.degraded,
      cursor: items.length < top ? "" : cursorAfter(scene.name, user, shown.concat(items.map(({ id }) => id))),
    };
    const given = { ...this.given.filters, ...this.given.others };
    return {
      reply,
      plan,
      offset: shown.length,
      given,
      linked,
      resting,
      pool: this.pool,
      unboosted,
      candidates,
      placed,
    };
  }

  /** For what only improves a list, which does without it while the store is out of reach. */
  private async optional<T>(read: () => Promise<T>, otherwise: T): Promise<T> {
    try {
      return await this.sources.store.unlessDown(read);
    } catch (error) {
      if (!hasCode(error, "unavailable")) throw error;
      this.degraded = true;
      return otherwise;
    }
  }

  private async resting(): Promise<Sighting[]> {
    const { seen } = this.plan;
    const { user } = this.request;
    if (!seen || !user) return [];
    const sightings = await this.optional(() => this.sources.histories.sightingsOf(this.scene.name, user), []);
    return restingAt(sightings, seen, Date.now());
  }

  private async readGiven(): Promise<void> {
    const { scene, model, plan } = this;
    const { user: id, where, context } = this.request;
    const asked = where === undefined ? [] : [Condition.of(where)].filter(readsGiven);
    for (const condition of asked) plan.scope.check(condition);
    const filters = plan.personal.filters.concat(asked);
    const { others } = plan.personal;
    if (filters.length + others.length > 0) {
      const read = () => userAttributes(model, id);
      const row = readsAttributes(filters)
        ? await this.sources.store.unlessDown(read)
        : readsAttributes(others)
          ? await this.optional(read, undefined)
          : undefined;
      // Apart, since requests share a batch and a filter's verdicts only where the filters' values are the same.
      this.given = {
        filters: plan.scope.given(filters, { id, row }, context),
        others: plan.scope.given(others, { id, row }, context),
      };
    }
    if (
      context &&
      scene.ranker === undefined &&
      !scene.feed &&
      !scene.takesAnyContext &&
      this.contextNames.length === 0
    )
      throw badInput(`The scene ${scene.name} has no ranker or rule to read a context.`, "Leave it out.");
  }

  private get contextNames(): string[] {
    return Object.keys({ ...this.given.filters, ...this.given.others }).filter((name) => name.startsWith("context."));
  }

  private get fields(): string[] | undefined {
    const { fields } = this.request;
    return this.plan.fields.length === 0 ? fields : [...new Set([...(fields ?? []), ...this.plan.fields])];
  }

  /** Without the attributes that only the rules wanted. */
  private asAsked(item: SceneItem): SceneItem {
    if (this.plan.fields.length === 0) return item;
    const { attributes, ...rest } = item;
    const { fields = [] } = this.request;
    if (!attributes || fields.length === 0) return rest;
    return { ...rest, attributes: Object.fromEntries(fields.map((name) => [name, attributes[name]])) };
  }

  private recallRequests(exclude: string[]): RecallRequest[] {
    const { scene, plan, fields } = this;
    const { user, items, top, where } = this.request;
    const wanted = scene.diversity ? Math.min(LIMITS.recallTop, CHOICE * top) : top;
    return scene.recall.map((source, at) => ({
      model: source.model,
      channel: source.channel,
      user,
      items,
      fields,
      exclude,
      top: Math.max(wanted, scene.feed ? this.served[at].needs("feed", "a scene").depth : source.top),
      where: both(plan.filters[at], where),
      given: this.given.filters,
    }));
  }

  /** The pinned and the new items that may be shown on this page. */
  private async outsiders(exclude: string[], resting: string[], offset: number): Promise<Outsiders> {
    const { scene, model, fields } = this;
    const { user, items: session = [], top } = this.request;
    const pins = (scene.pin ?? []).filter(({ position }) => position > offset && position <= offset + top);
    const seed = keyOf(scene.name, user, ...(user ? [] : session));
    const places = scene.explore ? explorePlaces(scene.explore.share, uniformAt(seed, 0), offset, top) : [];
    if (pins.length + places.length === 0) return {};
    const screen = await screenOf(
      user,
      this.recallRequests(exclude).map((each, at) => [this.served[at].needs("retriever", "a scene"), each]),
    );
    const nodes = await model.data.graph.indexesOf(
      model.target.to,
      pins.map(({ item }) => item),
    );
    const allowed = await screen(nodes);
    const standing = [...pins.keys()].filter((at) => allowed.has(nodes[at]));
    this.pool = places.length > 0 ? await this.sources.explored.poolOf(scene.name, model) : undefined;
    // Up to `top` of them may be among the leaders already, which are not explored.
    const wanted = CHOICE * places.length + top;
    const [pinned, fresh] = await Promise.all([
      described(
        model,
        standing.map((at) => nodes[at]),
        "pin",
        fields,
      ),
      this.pool &&
        promising(this.pool, screen, new Set(resting), keyOf(seed, offset), wanted).then((items) =>
          described(model, items, "explore", fields),
        ),
    ]);
    return {
      pins: pinned.map((item, row) => ({ item, place: pins[standing[row]].position - 1 - offset })),
      explore: fresh && { places, items: fresh },
    };
  }

  /** The candidates, the best first. A ranker also scores `others`, which are then found by `scoreOf`. */
  private async ranked(exclude: string[], others: readonly SceneItem[], round?: "resting") {
    const { scene, plan, stages, served } = this;
    const { context } = this.request;
    const requests = this.recallRequests(exclude);
    const recalled = await Promise.all(
      requests.map((request, at) =>
        scene.feed
          ? stages.feed(served[at], { ...request, context, round })
          : stages.recall(served[at], { ...request, round }),
      ),
    );
    this.degraded ||= recalled.some(({ degraded }) => degraded);
    const lists: SceneItem[][] = recalled.map(({ items }) => items);
    const items = interleaved(lists);
    const isCandidate = (other: SceneItem): boolean => items.some(({ id }) => id === other.id);
    const all = scene.ranker === undefined ? items : items.concat(others.filter((other) => !isCandidate(other)));
    const scores = await this.scores(all, recalled[0].ranking);
    const scored = scores ? all.map((item, at) => ({ ...item, score: scores[at] })) : all;
    const unboosted = scores ? byScore(scored.slice(0, items.length)) : items;
    const lift = (list: SceneItem[]): SceneItem[] => boosted(list, plan.boosts, this.given.others);
    // With no score in common, the sources take turns, and a boost lifts an item within its own.
    const ranked = scores ? lift(unboosted) : interleaved(lists.map(lift));
    const scoreOf = (other: SceneItem): SceneItem => ({
      ...other,
      score: (ranked.find(({ id }) => id === other.id) ?? scored.find(({ id }) => id === other.id) ?? other).score,
    });
    return { ranked, unboosted, scoreOf, hasMore: lists.some(({ length }, at) => length === requests[at].top) };
  }

  /** The best items outside the groups that are full, less those that are `known`, in the order of recall. No ranker scores them. */
  private async further(exclude: string[], outside: RecallRequest["outside"], known: readonly SceneItem[]) {
    const top = Math.min(LIMITS.recallTop, Math.max(FURTHER_TOP, CHOICE * this.request.top));
    const recalled = await Promise.all(
      this.recallRequests(exclude).map((request, at) =>
        this.stages.recall(this.served[at], { ...request, top, outside, round: "further" }),
      ),
    );
    this.degraded ||= recalled.some(({ degraded }) => degraded);
    const ids = new Set(known.map(({ id }) => id));
    const lists = recalled.map(({ items }) => boosted(items, this.plan.boosts, this.given.others));
    const items = interleaved(lists).filter(({ id }) => !ids.has(id));
    return { items, hasMore: items.length > 0 && lists.some(({ length }) => length === top) };
  }

  private async arranged(
    candidates: Candidates<SceneItem>,
    others: readonly SceneItem[],
  ): Promise<Placed<SceneItem>[]> {
    const { scene, model, plan, request } = this;
    if (!scene.diversity) return arrange(candidates, request.top);
    const all = [...candidates.ranked, ...others, ...(candidates.rested ?? [])];
    const crowding = await this.optional(() => crowdingOf(model, plan, all), undefined);
    return arrange({ ...candidates, diversity: crowding && { most: scene.diversity.most, crowding } }, request.top);
  }

  /** None, where the items stay in the order of recall. `ranking` is a feed's. */
  private async scores(items: SceneItem[], ranking?: Prediction): Promise<number[] | undefined> {
    const { scene, plan } = this;
    const combined = (by?: Prediction): number[] | undefined =>
      plan.combination ? plan.combination.scores(items, by, this.given.others) : by?.scores;
    if (items.length === 0) return undefined;
    if (scene.ranker === undefined) return combined(ranking);
    const { user, context } = this.request;
    try {
      const reply = await this.stages.predict(
        { model: scene.ranker, user: user || undefined, items: items.map(({ id }) => id), context },
        (key) => scene.takesAnyContext || this.contextNames.includes(`context.${identifierOf(key)}`),
      );
      this.ranker = { model: reply.model, version: reply.version };
      return combined(reply);
    } catch (error) {
      if (!hasCode(error, "unavailable")) throw error;
      this.degraded = true;
      return undefined;
    }
  }
}
