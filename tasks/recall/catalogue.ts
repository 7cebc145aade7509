import { batches, grown, range } from "../../core/arrays.js";
import { integers } from "../../core/slabs.js";
import type { GraphDataset } from "../../gnn/graph-dataset.js";

/** Other work gets a turn after this many. */
const OPEN_BATCH = 2048;

/**
 * Today's items beside those of training. Channels know an item by its slot: its row in the model's tables, or for a
 * newcomer, its index after all those rows.
 */
export class Catalogue {
  /** It rises whenever an item has got another slot. */
  version = 0;
  /** For each row, its item, or -1 for one that the graph lacks. */
  private readonly items: Int32Array;
  /** For each item, its row plus 1. */
  private rows = new Int32Array(0);
  /** The items below this are their own rows, as all are until a reload. That spares a request thousands of scattered reads. */
  private unmoved = 0;

  private constructor(
    private readonly data: GraphDataset,
    readonly type: string,
    readonly trained: { first: number; count: number },
  ) {
    this.items = new Int32Array(trained.count).fill(-1);
  }

  /** In training, the items were `count` nodes of the view, from `first`. */
  static async open(data: GraphDataset, type: string, trained: Catalogue["trained"]): Promise<Catalogue> {
    const catalogue = new Catalogue(data, type, trained);
    for (const [items, offset] of batches(range(0, catalogue.count), OPEN_BATCH)) {
      if (offset > 0) await data.pause();
      await catalogue.recognize(items);
    }
    return catalogue;
  }

  get count(): number {
    return this.data.graph.nodeCount(this.type);
  }

  /** For work over all the items, between its slices. */
  pause(): Promise<void> {
    return this.data.pause();
  }

  /** -1 for a newcomer. */
  rowOf(item: number): number {
    if (item < this.unmoved) return item;
    return item < this.rows.length ? this.rows[item] - 1 : -1;
  }

  slotOf(item: number): number {
    const row = this.rowOf(item);
    return row < 0 ? this.items.length + item : row;
  }

  /** The items may be numbered from `first`, as in a view. */
  slotsOf(items: Int32Array, first = 0): Int32Array {
    const slots = integers(items.length);
    for (let at = 0; at < slots.length; at++) slots[at] = this.slotOf(items[at] - first);
    return slots;
  }

  /** -1 for one that the graph lacks. */
  itemOf(slot: number): number {
    if (slot < this.unmoved) return slot;
    return slot < this.items.length ? this.items[slot] : slot - this.items.length;
  }

  /** Whether it is the slot of an item that the graph has an index for. */
  has(slot: number): boolean {
    const item = this.itemOf(slot);
    return item >= 0 && item < this.count && this.slotOf(item) === slot;
  }

  itemsOf(slots: Int32Array): Int32Array {
    const items = integers(slots.length);
    for (let at = 0; at < items.length; at++) items[at] = this.itemOf(slots[at]);
    return items;
  }

  newcomers(): Int32Array {
    return range(0, this.count).filter((item) => this.rowOf(item) < 0);
  }

  /** Finds which of `items` were trained on. An update can bring back one that a load left out. */
  async recognize(items: Int32Array): Promise<void> {
    const { view, idMapping } = this.data;
    const start = view.firstOf(this.type);
    const rows = await idMapping.rowsOf(items.map((item) => start + item));
    for (let at = 0; at < items.length; at++) {
      if (rows[at] < 0) continue;
      const row = rows[at] - this.trained.first;
      if (this.rowOf(items[at]) !== row) this.version++;
      this.rows = grown(this.rows, items[at] + 1);
      this.rows[items[at]] = row + 1;
      this.items[row] = items[at];
      if (row !== items[at]) this.unmoved = Math.min(this.unmoved, row, items[at]);
    }
    while (this.items[this.unmoved] === this.unmoved && this.rows[this.unmoved] === this.unmoved + 1) this.unmoved++;
  }
}
