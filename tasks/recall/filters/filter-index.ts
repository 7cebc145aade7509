import { concatenate, grown } from "../../../core/arrays.js";
import type { Graph } from "../../../graph-store/graph.js";
import { tablesOf } from "../../../graph-store/tables.js";
import type { Catalogue } from "../catalogue.js";
import type { Among } from "../channels/channel.js";
import { ItemFollower } from "../item-follower.js";

/** The items that pass a filter, and how many they are. */
export interface Passing extends Among {
  readonly count: number;
}

/** The slots that a mask has, which are `count`. */
export function slotsOf(mask: Uint8Array, count: number): Int32Array {
  const slots = new Int32Array(count + 1);
  for (let slot = 0, next = 0; slot < mask.length; next += mask[slot++]) slots[next] = slot;
  return slots.subarray(0, count);
}

/** A filter's verdict on every item. The change log says which to judge again. */
export class FilterIndex implements Passing {
  mask = new Uint8Array(0);
  count = 0;
  /** When it returns, the verdicts hold every change that the graph had read before the call. */
  readonly refresh: () => Promise<void>;
  private sorted?: Int32Array;
  /** The slots whose verdicts have changed since `sorted` was made. */
  private flipped: number[] = [];

  constructor(
    graph: Graph,
    private readonly catalogue: Catalogue,
    accept: (items: Int32Array) => Promise<Uint8Array>,
  ) {
    const judge = async (items: Int32Array): Promise<void> => this.keep(items, await accept(items));
    this.refresh = new ItemFollower(graph, catalogue, tablesOf(graph.schema, catalogue.type), judge).refresh;
  }

  get slots(): Int32Array {
    const { mask, sorted, flipped } = this;
    if (sorted && flipped.length === 0) return sorted;
    const all = sorted && concatenate([sorted, flipped]).sort();
    this.sorted = all?.filter((slot, at) => mask[slot] === 1 && slot !== all[at + 1]) ?? slotsOf(mask, this.count);
    this.flipped = [];
    return this.sorted;
  }

  private keep(items: Int32Array, verdicts: Uint8Array): void {
    const { catalogue } = this;
    for (let at = 0; at < items.length; at++) {
      const slot = catalogue.slotOf(items[at]);
      // An id that has come back with a new index has taken the row of the old one, and left a newcomer's slot.
      if (catalogue.itemOf(slot) === items[at]) this.set(slot, verdicts[at]);
      if (slot < catalogue.trained.count) this.set(catalogue.trained.count + items[at], 0);
    }
  }

  private set(slot: number, verdict: number): void {
    if (verdict === (slot < this.mask.length ? this.mask[slot] : 0)) return;
    this.mask = grown(this.mask, slot + 1);
    this.mask[slot] = verdict;
    this.count += verdict === 1 ? 1 : -1;
    if (this.sorted && this.flipped.push(slot) > this.count) this.sorted = undefined;
  }
}
