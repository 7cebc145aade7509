import { hasCode } from "../../../core/errors.js";
import type { Graph } from "../../../graph-store/graph.js";
import type { Catalogue } from "../catalogue.js";
import { FilterIndex } from "./filter-index.js";

/** One condition on items. It judges them as requests meet them, until an index is worth making; which changes no answer. */
export class ItemFilter {
  private index?: FilterIndex;
  private building?: Promise<void>;
  private searched = 0;
  private isClosed = false;

  constructor(
    private readonly graph: Graph,
    private readonly catalogue: Catalogue,
    /** 1 for each item that passes, and 0 for the others. */
    readonly accept: (items: Int32Array) => Promise<Uint8Array>,
  ) {}

  /** Its index, if it has one, with every change that the graph had read before the call. */
  async indexed(): Promise<FilterIndex | undefined> {
    const { index } = this;
    try {
      await index?.refresh();
      return index;
    } catch (error) {
      if (!hasCode(error, "bad-input")) throw error;
      // A condition that cannot be evaluated for some item fails only the requests that meet that item.
      this.index = undefined;
      return undefined;
    }
  }

  /** Hears that a request had to look at so many more items. Once that has cost what an index would, one is made meanwhile. */
  noteSearch(count: number): void {
    this.searched += count;
    if (this.searched >= this.catalogue.count / 2) void this.build();
  }

  /** Makes the index, once. It never fails: without one, requests meet any error themselves. */
  build(): Promise<void> {
    this.building ??= this.make();
    return this.building;
  }

  /** Stops making the index. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.building;
  }

  private async make(): Promise<void> {
    const index = new FilterIndex(this.graph, this.catalogue, (items) =>
      this.isClosed && !this.index ? Promise.reject(new Error("The filter is closed.")) : this.accept(items),
    );
    try {
      await index.refresh();
      this.index = index;
    } catch (error) {
      if (!hasCode(error, "bad-input")) this.building = undefined;
    }
  }
}
