import { grown } from "../../../core/arrays.js";
import type { Graph } from "../../../graph-store/graph.js";
import { readColumns } from "../../../graph-store/node-columns.js";
import { attributeTable } from "../../../graph-store/tables.js";
import type { Catalogue } from "../catalogue.js";
import { ItemFollower } from "../item-follower.js";
import { type Passing, slotsOf } from "./filter-index.js";

export type Group = string | number;

/**
 * One attribute of every item, dictionary-encoded. An item is in the group of its value, or of each of its tokens. Every
 * request leaves out other groups, so none could keep a filter's verdicts; from here they take a nanosecond an item.
 */
export class GroupIndex {
  /** When it returns, the codes hold every change that the graph had read before the call. */
  readonly refresh: () => Promise<void>;
  /** For each slot, the code of its value. 0 is that of none. */
  private codes = new Int32Array(0);
  private readonly byValue = new Map<Group, number>();
  /** For each group, the codes of the values that are in it. */
  private readonly members = new Map<Group, number[]>();

  constructor(
    graph: Graph,
    private readonly catalogue: Catalogue,
    column: number,
  ) {
    const { type } = catalogue;
    this.refresh = new ItemFollower(graph, catalogue, [attributeTable(type)], async (items) => {
      const [values] = await readColumns(graph, type, [column], items);
      for (const [at, item] of items.entries()) {
        const slot = catalogue.slotOf(item);
        this.codes = grown(this.codes, slot + 1);
        if (catalogue.itemOf(slot) === item) this.codes[slot] = this.codeOf(values[at] as Group | Group[] | null);
      }
    }).refresh;
  }

  /** Those of `passing`, or of all the items, that are in none of `groups`. */
  outside(groups: readonly Group[], passing?: Passing): Passing {
    const { codes, catalogue } = this;
    const isOpen = new Uint8Array(this.byValue.size + 1).fill(1);
    for (const group of groups) for (const code of this.members.get(group) ?? []) isOpen[code] = 0;
    const mask =
      passing?.mask.slice(0, codes.length) ?? Uint8Array.from(codes, (_, slot) => Number(catalogue.has(slot)));
    let count = 0;
    for (let slot = 0; slot < mask.length; slot++) {
      mask[slot] &= isOpen[codes[slot]];
      count += mask[slot];
    }
    let slots: Int32Array | undefined;
    return {
      mask,
      count,
      get slots() {
        slots ??= slotsOf(mask, count);
        return slots;
      },
    };
  }

  private codeOf(value: Group | Group[] | null): number {
    if (value === null) return 0;
    const key = Array.isArray(value) ? JSON.stringify(value) : value;
    const known = this.byValue.get(key);
    if (known) return known;
    const code = this.byValue.size + 1;
    this.byValue.set(key, code);
    for (const group of new Set([value].flat()))
      if (!this.members.get(group)?.push(code)) this.members.set(group, [code]);
    return code;
  }
}
