/** What the rules read from the graph for one request, as plain data. */
import { largest } from "../../core/arrays.js";
import type { Condition } from "../../core/expression.js";
import { Random } from "../../core/random.js";
import type { Relation } from "../../core/schema.js";
import { NeighborSampler } from "../../graph-store/neighbor-sampler.js";
import { itemVectors, screenFor } from "../../tasks/recall/by-id.js";
import { listed } from "../../tasks/recall/listing.js";
import type { RecallModel, RecallOptions } from "../../tasks/recall/model.js";
import type { ExplorePool } from "../loop/explore-counts.js";
import type { SceneItem } from "../messages.js";
import type { Crowding, Placed } from "./arrange.js";
import { byGroups, byLikeness } from "./crowding.js";
import { drawRates } from "./explore.js";
import type { Plan } from "./plan.js";

const EVERY_EDGE = { fanout: Number.POSITIVE_INFINITY, strategy: "uniform", key: 0 } as const;

/** -1 for someone whom the graph does not have. */
async function nodeOf({ data: { graph }, target }: RecallModel, user: string): Promise<number> {
  await graph.refresh();
  return (await graph.indexesOf(target.from, [user]))[0];
}

export const readsAttributes = (conditions: readonly Condition[]): boolean =>
  conditions.some(({ names }) => names.some((name) => name.startsWith("user.") && name !== "user.id"));

export async function userAttributes(model: RecallModel, user: string) {
  const node = await nodeOf(model, user);
  return node < 0 ? undefined : (await model.data.graph.attributesOf(model.target.from, Int32Array.of(node)))[0];
}

/** For each step, the ids of the items that the user has such an edge to. */
export async function linkedItems(model: RecallModel, user: string, steps: readonly Relation[]): Promise<string[][]> {
  const { graph } = model.data;
  const node = await nodeOf(model, user);
  if (node < 0) return steps.map(() => []);
  return Promise.all(
    steps.map(async (step) => {
      // Not through the model's view, which has only the edge types that it reads.
      const { values } = await new NeighborSampler(graph.adjacency(step)).draw(Int32Array.of(node), EVERY_EDGE);
      return graph.idsOf(step.to, Int32Array.from(new Set(values)));
    }),
  );
}

/** Gives those of some items that are allowed. */
export type Screen = (items: Int32Array) => Promise<Set<number>>;

/** An item is allowed if any of the sources could have given it. */
export async function screenOf(user: string, sources: readonly [RecallModel, RecallOptions][]): Promise<Screen> {
  const [[{ data }]] = sources;
  // Just after a load, some models are still on the old graph, which numbers its items otherwise.
  const comparable = sources.filter(([model]) => model.data.graph === data.graph);
  const distinct = comparable.filter(
    ([model, { where }], at) => comparable.findIndex((other) => other[0] === model && other[1].where === where) === at,
  );
  const screens = await Promise.all(distinct.map(([model, options]) => screenFor(model, user, options)));
  return async (items) =>
    new Set((await Promise.all(screens.map((screen) => screen(items)))).flatMap((each) => [...each]));
}

/** Items that no channel put forward, with the score 0. */
export async function described(
  { data, set }: RecallModel,
  items: readonly number[],
  channel: "pin" | "explore",
  fields?: readonly string[],
): Promise<SceneItem[]> {
  const chosen = items.map((item) => ({ slot: set.catalogue.slotOf(item), score: 0, channel: "popularity" as const }));
  const [list] = await listed(data.graph, set.catalogue, [chosen], fields);
  return list.map((item) => ({ ...item, channel }));
}

/** Up to `count` of the pool's items, the most promising first. The same counts give the same ones for the same `seed`. */
export async function promising(
  { items, ids, shows, clicks, total }: ExplorePool,
  screen: Screen,
  resting: ReadonlySet<string>,
  seed: number,
  count: number,
): Promise<number[]> {
  const allowed = await screen(items);
  const rates = drawRates(shows, clicks, new Random(seed, total));
  for (let at = 0; at < items.length; at++)
    if (!allowed.has(items[at]) || resting.has(ids[at])) rates[at] = Number.NEGATIVE_INFINITY;
  return Array.from(largest(rates, count), (at) => items[at]);
}

/** The groups that an item is in, where diversity is by an attribute. */
export const groupsOf = ({ attributes }: SceneItem, name: string): (string | number)[] => {
  const value = attributes?.[name] ?? [];
  return Array.isArray(value) ? value : [value];
};

/** The groups that a page had no more room for when diversity gave way. */
export function fullGroups(placed: readonly Placed<SceneItem>[], name: string, most: number): (string | number)[] {
  const counts = new Map<string | number, number>();
  for (const { item, by } of placed)
    if (by !== "diversity" && by !== "seen")
      for (const group of new Set(groupsOf(item, name))) counts.set(group, (counts.get(group) ?? 0) + 1);
  return [...counts].flatMap(([group, count]) => (count >= most ? group : []));
}

export async function crowdingOf(
  model: RecallModel,
  { groupsBy, likenessBy }: Plan,
  items: readonly SceneItem[],
): Promise<Crowding<SceneItem>> {
  if (groupsBy) return byGroups((item) => groupsOf(item, groupsBy));
  if (likenessBy)
    return byLikeness(new Map(items.map((item) => [item.id, Float32Array.from(groupsOf(item, likenessBy), Number)])));
  const ids = [...new Set(items.map(({ id }) => id))];
  const nodes = await model.data.graph.lookUp(model.target.to, ids);
  const known = ids.filter((_, at) => nodes[at] >= 0);
  const vectors = await itemVectors(
    model,
    nodes.filter((node) => node >= 0),
  );
  return byLikeness(new Map(known.map((id, at) => [id, vectors[at]])));
}
