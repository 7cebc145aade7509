/** Carries attributes' history over a reload, by id. A value that the files change holds from the time of their snapshot. */
import { groupBy, sum } from "../../core/arrays.js";
import type { Progress } from "../../core/progress.js";
import type { AttributeValue, NodeType } from "../../core/schema.js";
import { formatTime } from "../../core/time.js";
import { decodeAttributes, decodeVersioned } from "../attribute-codec.js";
import { type Erased, isErased } from "../generations/survivors.js";
import type { Graph } from "../graph.js";
import type { Entry, Write } from "../key-values.js";
import { attributeTable, historyOf, historyTable, nodeKeys } from "../tables.js";
import { claim } from "../updates/claims.js";
import { decodeChunk, decodeHistory, type History } from "./codec.js";
import { HistoryEdit, historySlot } from "./edit.js";
import * as rules from "./series.js";

/** What a load took from files. */
export interface Snapshot {
  /** By default, when the load began. */
  time?: number;
  /** By default, all. */
  types?: readonly string[];
}

/** A node's records in the old generation. */
interface Past {
  attributes?: Buffer;
  history: Entry[];
}

const byNode = (entries: readonly Entry[]): Map<number, Entry[]> => groupBy(entries, ({ key }) => key.readUInt32BE());

/** A history with its chunks taken back in, from a node's records in the order of their keys. */
function wholeHistory([head, ...chunks]: readonly Entry[]): History {
  const history = decodeHistory(head?.value);
  for (const [name, series] of history.series) {
    const own = chunks.filter(({ key }) => key.toString("utf8", 8) === name);
    series.changes = own.flatMap(({ value }) => decodeChunk(value).changes).concat(series.changes);
    series.chunks = 0;
  }
  return history;
}

class TypeCarrier {
  /** The attributes that both generations have. Any other holds for all time, as those of a first load do. */
  readonly shared: { name: string; old: number; now: number }[];
  changed = 0;
  private readonly horizon: number;

  /** A read at the snapshot's own time must see it, so its changes have `time`, just before. */
  constructor(
    private readonly live: Graph,
    private readonly draft: Graph,
    private readonly old: NodeType,
    private readonly type: NodeType,
    private readonly time: number,
  ) {
    this.shared = type.attributes.flatMap(({ name, kind }, now) => {
      const at = old.attributes.findIndex((each) => each.name === name && each.kind === kind && !each.derived);
      return at < 0 ? [] : [{ name, old: at, now }];
    });
    this.horizon = Date.now() - historyOf(draft.meta);
  }

  async carry(erased: Erased): Promise<void> {
    const { live, draft } = this;
    const { name } = this.type;
    const places = new Int32Array(live.nodeCount(name));
    const isKept = new Uint8Array(draft.nodeCount(name));
    for (const nodes of live.scanIndexes(name)) {
      const found = await draft.lookUp(name, await live.idsOf(name, nodes));
      places.set(found, nodes[0]);
      for (const node of found) if (node >= 0) isKept[node] = 1;
    }
    const kept = sum(isKept);
    // With so few ids in common it is another graph, whose past this one is not.
    if (kept === 0 || 2 * kept < Math.min(live.meta.loaded[name], isKept.length)) return;
    for (const nodes of live.scanIndexes(name)) await this.carryOld(nodes, places, erased);
    for (const all of draft.scanIndexes(name)) {
      const nodes = [...all].filter((node) => !isKept[node]);
      const rows = await this.rowsOf(nodes);
      await this.write(nodes.map((node, at) => [node, this.historyAfter({ history: [] }, rows[at])]));
    }
  }

  private async carryOld(nodes: Int32Array, places: Int32Array, erased: Erased): Promise<void> {
    const { live, draft, old, type } = this;
    const [attributes, histories] = await Promise.all(
      [attributeTable, historyTable].map(async (table) =>
        byNode(await live.records.range(table(type.name), nodes[0], nodes[0] + nodes.length)),
      ),
    );
    const pastOf = (node: number): Past => ({
      attributes: attributes.get(node)?.[0].value,
      history: histories.get(node) ?? [],
    });
    const kept = [...nodes].filter((node) => places[node] >= 0);
    const rows = await this.rowsOf(kept.map((node) => places[node]));
    const isAlike = JSON.stringify(old.attributes) === JSON.stringify(type.attributes);
    await this.write(
      kept.map((node, at) => {
        const past = pastOf(node);
        const isSame = isAlike && past.history.length === 0 && rows[at] && past.attributes?.equals(rows[at]);
        return [places[node], isSame ? undefined : this.historyAfter(past, rows[at])];
      }),
    );

    // An id that the files no longer have keeps its past, or having left would show in samples from before.
    const gone = nodes.filter((node) => places[node] < 0 && (attributes.has(node) || histories.has(node)));
    const remembered = (await live.idsOf(type.name, gone)).flatMap((id, at) => {
      const history = id === "" || isErased(erased, type.name, id) ? undefined : this.historyAfter(pastOf(gone[at]));
      return history && this.isRecent(history) ? [{ id, history }] : [];
    });
    const indexes = await claim(
      draft,
      type.name,
      remembered.map(({ id }) => id),
    );
    await this.write(remembered.map(({ id, history }) => [indexes.get(id) as number, history]));
  }

  /** What came at or after the snapshot is left out, since the change log brings it back. */
  private historyAfter(past: Past, row?: Buffer): History {
    const { time, horizon } = this;
    const { values: before = [], versions = [] } = past.attributes ? decodeVersioned(past.attributes) : {};
    const values: AttributeValue[] = row ? decodeAttributes(row) : [];
    const old = wholeHistory(past.history);
    const history: History = { deletes: old.deletes.filter((deleted) => deleted < time), series: new Map() };
    let isChanged = false;
    for (const { name, old: place, now } of this.shared) {
      const whole = old.series.get(name) ?? rules.seriesOf(before[place] ?? null, versions[place]);
      const from = whole.from < time ? whole.from : Number.POSITIVE_INFINITY;
      const series = { from, changes: whole.changes.filter((change) => change.time < time), chunks: 0 };
      const value = values[now] ?? null;
      const isUnknown = from < time && series.changes.length === 0;
      if (!isUnknown && !rules.isSameValue(value, rules.valueBefore(series, history.deletes, time).value)) {
        rules.addChange(series, { time, lag: rules.RELOADED, value });
        isChanged = true;
      }
      rules.forgetBefore(series, horizon);
      const isConstant = history.deletes.length === 0 && series.changes.at(-1)?.time === Number.NEGATIVE_INFINITY;
      if (series.changes.length > 0 && !isConstant) history.series.set(name, series);
    }
    history.deletes = rules.deletesToKeep(history.deletes, [...history.series.values()], horizon);
    if (isChanged && past.attributes && row) this.changed++;
    return history;
  }

  private isRecent({ deletes, series }: History): boolean {
    const isChanged = [...series.values()].some(({ changes }) =>
      changes.some((each) => !rules.isOlder(each, this.horizon)),
    );
    return isChanged || (series.size > 0 && deletes.some((deleted) => deleted >= this.horizon));
  }

  private rowsOf(nodes: readonly number[]): Promise<(Buffer | undefined)[]> {
    return this.draft.records.get(attributeTable(this.type.name), nodeKeys(nodes));
  }

  private async write(histories: readonly (readonly [node: number, history: History | undefined])[]): Promise<void> {
    const writes = histories.flatMap(([node, history]): Write[] => {
      if (!history?.series.size) return [];
      const edit = new HistoryEdit(node, historySlot(this.type.name, node));
      Object.assign(edit.history, history);
      return [{ slots: edit.finish() }];
    });
    await this.draft.records.commit(writes);
  }
}

/** `draft` has been built from files, and has taken no updates yet. */
export async function carryHistory(
  live: Graph,
  draft: Graph,
  { time = draft.meta.built, types }: Snapshot,
  erased: Erased,
  progress: Progress,
): Promise<void> {
  if (historyOf(draft.meta) === 0) return;
  for (const type of draft.schema.nodes) {
    const old = live.schema.nodes.find(({ name }) => name === type.name);
    const carrier = old && (types?.includes(type.name) ?? true) && new TypeCarrier(live, draft, old, type, time - 1);
    if (!carrier || carrier.shared.length === 0) continue;
    progress.step(`Carrying ${type.name} history over`, 0, 1);
    await carrier.carry(erased);
    progress.step(`Carrying ${type.name} history over`, 1, 1);
    if (carrier.changed > 0)
      progress.notice(
        `${carrier.changed} ${type.name} nodes have changed attributes. Samples from before ${formatTime(time)} read the earlier values.`,
      );
  }
}
