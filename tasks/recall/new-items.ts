import { setImmediate } from "node:timers/promises";
import { batches } from "../../core/arrays.js";
import { coalesced } from "../../core/coalesce.js";
import { Mutex } from "../../core/mutex.js";
import type { Graph } from "../../graph-store/graph.js";
import { tablesOf } from "../../graph-store/tables.js";
import { Watch } from "../../graph-store/watch.js";
import { Matrix } from "../../tensor/matrix.js";
import type { Catalogue } from "./catalogue.js";
import type { ItemVectors } from "./channels/item-vectors.js";
import { Dependents } from "./dependents.js";
import type { ItemFilter } from "./filters/item-filter.js";
import type { Reads } from "./towers/walks.js";

export interface ItemEmbedder {
  vectors: ItemVectors;
  embedItems(items: Int32Array, onReads: (item: number, reads: Reads) => void): Promise<Matrix>;
}

/** The items that training had, but with no event; and which of some items have one now. */
export interface Unseen {
  rows?: Uint8Array;
  haveEvents(items: Int32Array): Promise<Uint8Array>;
}

/** Other work gets a turn after this many. */
const EMBED_BATCH = 128;

/**
 * Keeps the vectors of eligible items that came after training, or had their first event after it, as a fresh process
 * would compute them. An item is embedded again once its own records have changed, or any that its walks read.
 */
export class NewItems {
  private readonly outdated = new Set<number>();
  /** For each channel. */
  private readonly dependents: Dependents[];
  /** The changes that have been heard of and not yet acted on: for each table, its nodes. */
  private readonly changed = new Map<string, number[]>();
  private readonly watch: Watch;
  private readonly turns = new Mutex();

  constructor(
    private readonly graph: Graph,
    private readonly catalogue: Catalogue,
    private readonly channels: readonly ItemEmbedder[],
    private readonly eligible: Pick<ItemFilter, "accept">,
    private readonly unseen: Unseen,
  ) {
    this.outdateUntrained();
    this.dependents = channels.map(() => new Dependents());
    this.watch = new Watch(graph.changes, (changed) => {
      if (!changed) return this.outdateUntrained();
      const nodes = this.changed.get(changed.table) ?? [];
      this.changed.set(changed.table, nodes);
      for (const node of changed.nodes) nodes.push(node);
    });
  }

  /** When it returns, the channels know of every change that the graph had read before the call. */
  readonly refresh = coalesced(() => this.refreshOnly());

  /** The same for some items. The others wait until they are asked for. */
  refreshOnly(wanted?: Int32Array): Promise<void> {
    // Runs take turns, so what changes during one is found by the next, among the reads that this one notes.
    return this.turns.run(async () => {
      const { outdated } = this;
      this.watch.catchUp();
      this.findOutdated();
      const due = Int32Array.from(wanted ? new Set(wanted.filter((item) => outdated.has(item))) : outdated).sort();
      if (due.length > 0) await this.embed(due);
      // Not before: after a failure, they are all tried again.
      for (const item of due) outdated.delete(item);
    });
  }

  private isUntrained(item: number): boolean {
    const row = this.catalogue.rowOf(item);
    return row < 0 || this.unseen.rows?.[row] === 1;
  }

  private outdateUntrained(): void {
    const { count } = this.catalogue;
    for (let item = 0; item < count; item++) if (this.isUntrained(item)) this.outdated.add(item);
  }

  private findOutdated(): void {
    if (this.changed.size === 0) return;
    const { graph, catalogue, outdated } = this;
    const own = tablesOf(graph.schema, catalogue.type);
    const { count } = catalogue;
    for (const [table, nodes] of this.changed) {
      if (own.includes(table)) for (const item of nodes) if (item < count && this.isUntrained(item)) outdated.add(item);
      for (const dependents of this.dependents) for (const item of dependents.take(table, nodes)) outdated.add(item);
    }
    this.changed.clear();
  }

  private async embed(outdated: Int32Array): Promise<void> {
    const { catalogue } = this;
    await catalogue.recognize(outdated);
    const accepted = await this.eligible.accept(outdated);
    const hasEvents = await this.unseen.haveEvents(outdated);
    const isWanted = (item: number, at: number): boolean =>
      accepted[at] === 1 && this.isUntrained(item) && (catalogue.rowOf(item) < 0 || hasEvents[at] === 1);
    const items = outdated.filter(isWanted);
    const dropped = outdated.filter((item, at) => !isWanted(item, at));
    for (const [at, channel] of this.channels.entries()) {
      const dependents = this.dependents[at];
      const vectors = new Matrix(items.length, channel.vectors.width);
      for (const [batch, offset] of batches(items, EMBED_BATCH)) {
        if (offset > 0) await setImmediate();
        const embedded = await channel.embedItems(batch, (item, reads) => dependents.set(item, reads));
        vectors.values.set(embedded.values, offset * vectors.columns);
      }
      for (const item of dropped) dependents.delete(item);
      channel.vectors.admit(catalogue.slotsOf(items), vectors, catalogue.slotsOf(dropped));
    }
  }
}
