import { range } from "../../core/arrays.js";
import type { ModelGraph } from "../model-graph.js";

/** Today's items beside those of training, by whose rows a model's tables go. */
export class Catalogue {
  /** For each item, its row, or -1 for a newcomer. */
  readonly rows: Int32Array;
  /** For each row, its item, or -1 for one that is gone. */
  readonly items: Int32Array;

  /** In training, the items were `count` nodes of the view, from `first`. */
  constructor(
    data: ModelGraph,
    readonly type: string,
    { first, count }: { first: number; count: number },
  ) {
    const start = data.view.firstOf(type);
    this.rows = data.memory
      .rowsOf(range(start, start + data.graph.nodeCount(type)))
      .map((row) => (row < 0 ? -1 : row - first));
    this.items = new Int32Array(count).fill(-1);
    for (const [item, row] of this.rows.entries()) if (row >= 0) this.items[row] = item;
  }

  get count(): number {
    return this.rows.length;
  }
}
