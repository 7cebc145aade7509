/** What a model can say of items that its channels did not choose, such as pinned ones, and of items that are new to it. */
import { range } from "../../core/arrays.js";
import { IndexSet } from "../../core/index-set.js";
import { UserScreen } from "./filters/user-screen.js";
import { NO_HISTORY, withSession } from "./histories.js";
import type { RecallModel, RecallOptions } from "./model.js";

const SCAN = 4096;

/** A function that keeps those items which `recommend` would be allowed to give this user. -1 is no item. */
export async function screenFor(
  model: RecallModel,
  user: string,
  options: RecallOptions,
): Promise<(items: Int32Array) => Promise<Int32Array>> {
  const { data, set, target } = model;
  const { catalogue } = set;
  const { limits } = await model.limitsOf(options);
  const [[node], session] = await Promise.all([
    data.graph.indexesOf(target.from, [user]),
    data.graph.indexesOf(target.to, options.items ?? []),
  ]);
  const [stored] = node < 0 ? [NO_HISTORY] : await model.histories.of(Int32Array.of(node));
  const known = session.filter((item) => item >= 0);
  const { barred } = set.askers.of(node, known.length > 0 ? withSession(stored, known) : stored, limits.repeat);
  const screen = new UserScreen(catalogue, barred, limits);
  return async (items) => catalogue.itemsOf(await screen.allowed(catalogue.slotsOf(items.filter((item) => item >= 0))));
}

/** Whether the item had no event when the model was trained. */
export function isNewItem({ set, state }: RecallModel, item: number): boolean {
  const row = set.catalogue.rowOf(item);
  return row < 0 || state.counts.degrees[row] === 0;
}

/** For each model: its new items among the first `count`, which never change. */
const scanned = new WeakMap<RecallModel, { count: number; items: number[] }>();

/** Up to `most` of the new items that are eligible, the latest first. */
export async function latestNewItems(model: RecallModel, most: number): Promise<Int32Array> {
  const { limits } = await model.limitsOf({});
  const { catalogue } = model.set;
  const screen = new UserScreen(catalogue, new IndexSet(new Int32Array(0)), limits);
  const known = scanned.get(model) ?? { count: 0, items: [] };
  scanned.set(model, known);
  for (const item of range(known.count, model.set.catalogue.count)) if (isNewItem(model, item)) known.items.push(item);
  known.count = model.set.catalogue.count;
  const found: number[] = [];
  for (let end = known.items.length; end > 0 && found.length < most; end -= SCAN) {
    const items = Int32Array.from(known.items.slice(Math.max(0, end - SCAN), end)).reverse();
    found.push(...catalogue.itemsOf(await screen.allowed(catalogue.slotsOf(items))));
  }
  return Int32Array.from(found.slice(0, most));
}

export const hasItemVectors = ({ set, state }: RecallModel): boolean =>
  Boolean(set.network ?? state.basis ?? state.content);

/** A vector for each item, such that alike ones point the same way: the network's, or else the filter's or the content's. */
export async function itemVectors(model: RecallModel, items: Int32Array): Promise<(Float32Array | undefined)[]> {
  const { set, state } = model;
  if (set.network) {
    const embeddings = await model.embeddings("item", items);
    // The last number is the item's bias, which says how popular it is and not what it is like.
    return Array.from(items, (_, at) => embeddings.row(at).subarray(0, -1));
  }
  const table = state.basis ?? state.content;
  return Array.from(items, (item) =>
    set.catalogue.rowOf(item) < 0 ? undefined : table?.row(set.catalogue.rowOf(item)),
  );
}
