/** From what a request asks of its items to the indexes and filters that admit them. */
import { LRUCache } from "lru-cache";
import { IndexSet } from "../../../core/index-set.js";
import { findNamed, nodeType } from "../../../core/schema.js";
import type { Graph } from "../../../graph-store/graph.js";
import { NodeCache } from "../../../graph-store/node-cache.js";
import { NodeColumns } from "../../../graph-store/node-columns.js";
import { type Given, NodeCondition, NodeFilter } from "../../../graph-store/node-filter.js";
import { attributeTable } from "../../../graph-store/tables.js";
import type { Catalogue } from "../catalogue.js";
import { type Group, GroupIndex } from "./group-index.js";
import { ItemFilter } from "./item-filter.js";
import type { Admission } from "./user-screen.js";

/** A filter takes about 4 bytes an item. As many are kept as fit in this, within these numbers. */
const KEPT = { bytes: 1 << 27, least: 32, most: 1024 };

export interface ItemConditions {
  /** A condition on items, beyond the job's `eligible`. */
  where?: string;
  /** The values of the user's and the context's that `where` names. */
  given?: Given;
  /** Ids of items to leave out. */
  exclude?: readonly string[];
  /** Leaves out the items that have any of these as the attribute's value, or among its tokens. */
  outside?: { attribute: string; groups: readonly Group[] };
}

export class ItemFilters {
  /** Passes the items that exist and meet the job's `eligible`. */
  readonly eligible: ItemFilter;
  private readonly kept: LRUCache<string, ItemFilter>;
  private readonly groups = new Map<string, GroupIndex>();
  private readonly columns: NodeColumns;

  constructor(
    private readonly graph: Graph,
    private readonly catalogue: Catalogue,
    eligible?: string,
  ) {
    this.columns = NodeColumns.of(graph, catalogue.type);
    this.eligible = new ItemFilter(graph, catalogue, new NodeFilter(graph, catalogue.type, eligible).accept);
    this.kept = new LRUCache({
      max: Math.max(KEPT.least, Math.min(KEPT.most, Math.floor(KEPT.bytes / (4 * catalogue.count)))),
      dispose: (filter) => void filter.close(),
    });
  }

  /** It holds every change that the graph had read before the call. */
  async admission({ where, given, exclude = [], outside }: ItemConditions): Promise<Admission> {
    const { eligible } = this;
    const filter = where === undefined ? eligible : this.meeting(where, given);
    const groups = outside && this.groupsBy(outside.attribute);
    await eligible.build();
    const [own, common, excluded] = await Promise.all([
      filter.indexed(),
      filter === eligible ? undefined : eligible.indexed(),
      exclude.length > 0 ? this.columns.lookUp(exclude) : undefined,
      groups?.refresh(),
    ]);
    const passing = own ?? common;
    return {
      passing: groups ? groups.outside(outside.groups, passing) : passing,
      filter: own ? undefined : filter,
      exclude: excluded && new IndexSet(excluded),
    };
  }

  async close(): Promise<void> {
    await Promise.all([this.eligible, ...this.kept.values()].map((filter) => filter.close()));
  }

  /** Passes the eligible items that meet `where`. */
  private meeting(where: string, given?: Given): ItemFilter {
    const { graph, catalogue, columns, eligible } = this;
    const key = JSON.stringify([where, given]);
    const known = this.kept.get(key);
    if (known) return known;
    const condition = new NodeCondition(nodeType(graph.schema, catalogue.type), where, given);
    const verdicts = new NodeCache(graph, [attributeTable(catalogue.type)], Uint8Array, (items) =>
      condition.judge(items, (wanted, nodes) => columns.read(wanted, nodes)),
    );
    const filter = new ItemFilter(graph, catalogue, async (items) => {
      const [passing, meeting] = await Promise.all([eligible.accept(items), verdicts.of(items)]);
      for (let at = 0; at < items.length; at++) passing[at] &= meeting[at];
      return passing;
    });
    this.kept.set(key, filter);
    return filter;
  }

  private groupsBy(name: string): GroupIndex {
    const { attributes } = nodeType(this.graph.schema, this.catalogue.type);
    const column = attributes.indexOf(findNamed("attribute", attributes, name));
    const index = this.groups.get(name) ?? new GroupIndex(this.graph, this.catalogue, column);
    this.groups.set(name, index);
    return index;
  }
}
