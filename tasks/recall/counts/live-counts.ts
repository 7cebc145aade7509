/**
 * How far each item's counts have moved since training. It is read from the item's edges as they are, and not added up
 * from updates, so a server that has run for a week has the figures of a process that has just started.
 */
import { range } from "../../../core/arrays.js";
import { reversed } from "../../../gnn/towers/metapaths.js";
import type { EdgeLists } from "../../../graph-store/edge-lists.js";
import { edgeTable } from "../../../graph-store/tables.js";
import { Watch } from "../../../graph-store/watch.js";
import type { GraphView } from "../../../sampling/graph-view.js";
import type { Behavior, Behaviors } from "../behaviors.js";
import type { Catalogue } from "../catalogue.js";
import { countEdges, readEdges } from "../histories.js";
import { ItemFollower } from "../item-follower.js";
import { type Growth, GrowthTable, RECENT } from "./growth.js";
import type { ItemCounts } from "./item-counts.js";

/** This many of an item's new edges show what share of them are distinct users, with a weight above 0. */
const SAMPLE = 64;

/** Sums of such numbers are exact, so totals do not depend on the order of the updates. */
const snapped = (value: number): number => Math.round(value * 1024) / 1024;

/** Among the first `most` edges of a list, the share that are distinct users with a weight above 0. */
function shareOfUsers({ offsets, values, weights }: EdgeLists, row: number, most: number): number {
  const end = Math.min(offsets[row + 1], offsets[row] + most);
  const users = new Set<number>();
  for (let at = offsets[row]; at < end; at++) if (!weights || weights[at] > 0) users.add(values[at]);
  return users.size / Math.max(1, end - offsets[row]);
}

export class LiveCounts {
  readonly growth: GrowthTable;
  /** It rises with each change to the events. */
  version = 0;
  private readonly follower: ItemFollower;
  private readonly watch: Watch;
  private recentFrom = Number.NaN;

  /** `view` has no cache, since each item is read once for each change. */
  constructor(
    readonly view: GraphView,
    private readonly behaviors: Behaviors,
    private readonly catalogue: Catalogue,
    private readonly counts: ItemCounts,
  ) {
    this.growth = new GrowthTable(counts.degrees);
    const tables = behaviors.all.map(({ step }) => edgeTable(reversed(step)));
    const others = [...behaviors.all.map(({ step }) => step), ...behaviors.negative].map(edgeTable);
    // Even an item with no event is read: one that comes back after a load left it out has lost its trained ones.
    this.follower = new ItemFollower(view.graph, catalogue, tables, (items) => this.read(items));
    this.watch = new Watch(view.graph.changes, (changed) => {
      if (!changed || others.includes(changed.table)) this.version++;
    });
  }

  /** When it returns, the counts hold every change that the graph had read before the call. */
  refresh(): Promise<void> {
    const { catalogue, growth, follower } = this;
    const { trendSpan, horizon } = this.counts;
    this.watch.catchUp();
    const recentFrom = Math.max(horizon, (Math.floor(Date.now() / trendSpan) - 1) * trendSpan);
    if (recentFrom !== this.recentFrom)
      for (const slot of growth.slots())
        if (growth.cells[growth.rowOf(slot) + RECENT] > 0) follower.forget(catalogue.itemOf(slot));
    this.recentFrom = recentFrom;
    return follower.refresh();
  }

  private async read(items: Int32Array): Promise<void> {
    const { catalogue, counts, growth } = this;
    const { recentFrom } = this;
    const found = Array.from(items, (): Growth => ({ fresh: 0, recent: 0, undated: 0, kept: 0 }));
    const rows = items.map((item) => catalogue.rowOf(item));
    const trained = new Float64Array(items.length);
    for (const [kind, behavior] of this.behaviors.all.entries()) {
      const stored = rows.map((row) => (row < 0 ? 0 : counts.stored[kind][row]));
      await this.readBehavior(behavior, items, stored, found);
      for (const [at, edges] of stored.entries()) trained[at] += edges;
    }
    for (const [at, item] of items.entries())
      growth.set(catalogue.slotOf(item), { ...found[at], kept: trained[at] > 0 ? found[at].kept / trained[at] : 1 });
    // The span may have moved on meanwhile.
    if (recentFrom !== this.recentFrom) for (const item of items) this.follower.forget(item);
    this.version++;
  }

  /** Adds to `found`, with `kept` as a number of edges. */
  private async readBehavior(
    { step, level }: Behavior,
    items: Int32Array,
    stored: Int32Array,
    found: Growth[],
  ): Promise<void> {
    const { view, recentFrom } = this;
    const back = reversed(step);
    const count = (nodes: Int32Array, before?: number): Promise<Int32Array> => countEdges(view, back, nodes, before);
    const [all, old = all] = await Promise.all([
      count(items),
      step.edge.timed ? count(items, this.counts.horizon) : undefined,
    ]);
    for (let at = 0; at < items.length; at++) found[at].kept += Math.min(old[at], stored[at]);
    const grown = range(0, items.length).filter((at) => all[at] > Math.min(old[at], stored[at]));
    if (grown.length === 0) return;
    const asked = grown.map((at) => items[at]);
    // With neither times nor weights, every edge is a distinct user's event.
    const [earlier, sample] = await Promise.all([
      step.edge.timed ? count(asked, recentFrom) : undefined,
      step.edge.timed || step.edge.weighted ? readEdges(view, back, asked, {}, SAMPLE) : undefined,
    ]);
    for (const [row, at] of grown.entries()) {
      const undated = Math.max(0, old[at] - stored[at]);
      const fresh = all[at] - old[at] + undated;
      const amount = level * (sample ? shareOfUsers(sample, row, undated > 0 ? SAMPLE : fresh) : 1);
      found[at].fresh += snapped(amount * fresh);
      found[at].undated += snapped(amount * undated);
      found[at].recent += earlier ? snapped(amount * Math.min(fresh, Math.max(0, all[at] - earlier[row]))) : 0;
    }
  }
}
