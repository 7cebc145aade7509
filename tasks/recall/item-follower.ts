import { batches, concatenate, range } from "../../core/arrays.js";
import { coalesced } from "../../core/coalesce.js";
import type { Graph } from "../../graph-store/graph.js";
import { Watch } from "../../graph-store/watch.js";
import type { Catalogue } from "./catalogue.js";

/** Other work gets a turn after this many. */
const READ_BATCH = 512;

/** Keeps something of every item: it has each read once, and again whenever the change log names it in one of `tables`. */
export class ItemFollower {
  private readonly outdated = new Set<number>();
  private readonly forgotten: number[] = [];
  /** The items from this index on have never been read. */
  private known = 0;
  private readonly watch: Watch;

  constructor(
    graph: Graph,
    private readonly catalogue: Catalogue,
    tables: readonly string[],
    /** It gets items in ascending order, whose slots are settled. */
    private readonly read: (items: Int32Array) => Promise<void>,
  ) {
    this.watch = new Watch(graph.changes, (changed) => {
      if (!changed) this.known = 0;
      else if (tables.includes(changed.table)) for (const item of changed.nodes) this.outdated.add(item);
    });
  }

  /** When it returns, every change that the graph had seen before the call has been read. */
  readonly refresh = coalesced(async () => {
    const { outdated, catalogue } = this;
    const { count } = catalogue;
    this.watch.catchUp();
    for (const item of this.forgotten.splice(0)) outdated.add(item);
    if (outdated.size === 0 && this.known === count) return;
    const changed = Int32Array.from(outdated).filter((item) => item < this.known);
    for (const [items, offset] of batches(concatenate([changed.sort(), range(this.known, count)]), READ_BATCH)) {
      if (offset > 0) await catalogue.pause();
      // An update can bring back an item that a load left out.
      const newcomers = items.filter((item) => catalogue.rowOf(item) < 0);
      if (newcomers.length > 0) await catalogue.recognize(newcomers);
      await this.read(items);
      // Not before: after a failure, they are read again.
      for (let at = 0; outdated.size > 0 && at < items.length; at++) outdated.delete(items[at]);
      this.known = Math.max(this.known, items[items.length - 1] + 1);
    }
  });

  /** Has the next `refresh` read an item again. */
  forget(item: number): void {
    this.forgotten.push(item);
  }
}
