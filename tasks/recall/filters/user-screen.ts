import type { IndexSet } from "../../../core/index-set.js";
import { integers } from "../../../core/slabs.js";
import type { Catalogue } from "../catalogue.js";
import type { Among, Scores, Screen } from "../channels/channel.js";
import type { Passing } from "./filter-index.js";
import type { ItemFilter } from "./item-filter.js";
import { unbarred } from "./unbarred.js";

/** Which items a request may have, whoever it is for. */
export interface Admission {
  /** What the indexes leave, and a filter that has none. */
  passing?: Passing;
  filter?: ItemFilter;
  /** Items, not slots. */
  exclude?: IndexSet;
}

/** A filter that passes less than this share is searched within, rather than applied to what a search has found. */
const SELECTIVE = 1 / 2;

export class UserScreen implements Screen {
  readonly among?: Among;

  constructor(
    private readonly catalogue: Catalogue,
    /** The slots that this user never gets. */
    private readonly barred: IndexSet,
    private readonly admission: Admission,
  ) {
    const { passing } = admission;
    const isSelective = passing !== undefined && passing.count < SELECTIVE * catalogue.count;
    this.among = unbarred(catalogue, barred, passing) ?? (isSelective ? passing : undefined);
  }

  depthFor(count: number): number {
    return count + Math.min(count, this.barred.size + (this.admission.exclude?.size ?? 0));
  }

  async allowed(slots: Int32Array, count = slots.length): Promise<Int32Array> {
    const { catalogue } = this;
    const { filter } = this.admission;
    if (!filter) return this.open(slots, count);
    const open = this.open(slots, slots.length);
    let kept = 0;
    // In growing steps, so that no more are judged than it takes.
    for (let start = 0, step = 2 * count; start < open.length && kept < count; start += step, step *= 2) {
      const accepted = await filter.accept(catalogue.itemsOf(open.subarray(start, start + step)));
      if (start > 0) filter.noteSearch(accepted.length);
      for (let at = 0; at < accepted.length; at++) if (accepted[at]) open[kept++] = open[start + at];
    }
    return open.subarray(0, Math.min(count, kept));
  }

  /**
   * The first `count` of a channel's slots that are allowed. It looks deeper until it has them, or the channel runs out.
   * Down to `approximateTo` the channel's search is not exact, and so is made the same way with an index or without.
   */
  async first(scores: Pick<Scores, "top">, count: number, approximateTo = 0): Promise<Int32Array> {
    let within: Among | undefined;
    for (let depth = this.depthFor(count); ; ) {
      if (this.among && !within && depth > approximateTo) {
        within = this.among;
        depth = this.depthFor(count);
      }
      const best = scores.top(depth, within);
      const allowed = await this.allowed(best, count);
      if (allowed.length === count || best.length < depth) return allowed;
      depth = Math.ceil(depth * Math.max(3, (1.5 * count) / (allowed.length + 1)));
    }
  }

  /** The first `count` that nothing rules out but a filter with no index. */
  private open(slots: Int32Array, count: number): Int32Array {
    const { catalogue, barred } = this;
    const mask = this.admission.passing?.mask;
    const exclude = this.admission.exclude?.size ? this.admission.exclude : undefined;
    const open = integers(Math.min(count, slots.length));
    let size = 0;
    for (let at = 0; at < slots.length && size < count; at++) {
      const slot = slots[at];
      const passes = mask ? slot < mask.length && mask[slot] === 1 : catalogue.itemOf(slot) >= 0;
      if (passes && !barred.has(slot) && !exclude?.has(catalogue.itemOf(slot))) open[size++] = slot;
    }
    return size < open.length ? open.subarray(0, size) : open;
  }
}
