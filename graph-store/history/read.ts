/** Attributes as they were at a time. */

import type { AttributeValue, NodeType } from "../../core/schema.js";
import { retry } from "../../core/waiting.js";
import { decodeVersioned } from "../attribute-codec.js";
import { TornRead } from "../edge-tree.js";
import type { KeyValues } from "../key-values.js";
import { attributeTable, historyTable, nodeKeys } from "../tables.js";
import { type Chunk, chunkKey, decodeChunk, decodeHistory, type History, type StoredSeries } from "./codec.js";
import { type Series, seriesOf, valueBefore } from "./series.js";

const TRIES = 8;

/** A value that lies in one of the chunks from `low` up to `high`. */
interface Search {
  row: number;
  column: number;
  series: StoredSeries;
  low: number;
  high: number;
}

interface Current extends ReturnType<typeof decodeVersioned> {
  history: History;
}

async function currentOf(records: KeyValues, type: string, nodes: Int32Array, withHistory = true): Promise<Current[]> {
  const keys = nodeKeys(nodes);
  // In this order, an attribute that has no series was not changed between the two reads.
  const [rows, heads] = await Promise.all([
    records.get(attributeTable(type), keys),
    withHistory ? records.get(historyTable(type), keys) : [],
  ]);
  const none = decodeHistory(undefined);
  return rows.map((bytes, row) => {
    const { values = [], versions } = bytes ? decodeVersioned(bytes) : {};
    return { values, versions, history: heads[row] ? decodeHistory(heads[row]) : none };
  });
}

async function readOnce(
  records: KeyValues,
  { name: type, attributes }: NodeType,
  nodes: Int32Array,
  times: Float64Array,
): Promise<{ rows: AttributeValue[][]; tooOld: [row: number, column: number][] }> {
  const current = await currentOf(
    records,
    type,
    nodes,
    times.some((time) => time !== Number.POSITIVE_INFINITY),
  );
  const rows = current.map(({ values }) => attributes.map((_, column) => values[column] ?? null));
  const tooOld: [number, number][] = [];
  const answer = (row: number, column: number, series: Series): void => {
    const { value, isTooOld } = valueBefore(series, current[row].history.deletes, times[row]);
    rows[row][column] = value;
    if (isTooOld) tooOld.push([row, column]);
  };
  let searches: Search[] = [];
  for (const [row, { versions, history }] of current.entries()) {
    if (!versions && history.series.size === 0) continue;
    for (const [column, { name }] of attributes.entries()) {
      const series = history.series.get(name);
      if (!series) answer(row, column, seriesOf(rows[row][column], versions?.[column]));
      else if (series.chunks === 0 || times[row] > series.changes[0].time) answer(row, column, series);
      else searches.push({ row, column, series, low: 0, high: series.chunks });
    }
  }
  while (searches.length > 0) {
    const middles = searches.map(({ low, high }) => (low + high) >>> 1);
    const keys = searches.map(({ row, column }, at) => chunkKey(nodes[row], attributes[column].name, middles[at]));
    const chunks = await chunksAt(records, type, keys);
    searches = searches.filter((search, at) => {
      const { until, changes } = chunks[at];
      if (times[search.row] > until) search.low = middles[at] + 1;
      else if (times[search.row] <= changes[0].time && middles[at] > 0) search.high = middles[at];
      else {
        answer(search.row, search.column, { from: search.series.from, changes });
        return false;
      }
      if (search.low >= search.high) throw new TornRead();
      return true;
    });
  }
  return { rows, tooOld };
}

/** Many samples of one node start their searches with the same chunks, which are read once. */
async function chunksAt(records: KeyValues, type: string, keys: readonly Buffer[]): Promise<Chunk[]> {
  const names = keys.map((key) => key.toString("latin1"));
  const distinct = new Map(names.map((name, at) => [name, keys[at]]));
  const found = await records.get(historyTable(type), [...distinct.values()]);
  if (found.includes(undefined)) throw new TornRead();
  const chunks = new Map([...distinct.keys()].map((name, at) => [name, decodeChunk(found[at] as Buffer)]));
  return names.map((name) => chunks.get(name) as Chunk);
}

/** Each node's attributes just before its time. `onTooOld` hears of each value that is only the oldest kept. */
export async function attributesBefore(
  records: KeyValues,
  type: NodeType,
  nodes: Int32Array,
  times: Float64Array,
  onTooOld?: (row: number, attribute: number) => void,
): Promise<AttributeValue[][]> {
  const { rows, tooOld } = await retry(() => readOnce(records, type, nodes, times), {
    when: (error, attempt) => error instanceof TornRead && attempt < TRIES,
  });
  for (const [row, column] of tooOld) onTooOld?.(row, column);
  return rows;
}

/** For each node, the time of the last change to its attributes, or minus infinity. */
export async function lastChanges(records: KeyValues, type: NodeType, nodes: Int32Array): Promise<Float64Array> {
  return Float64Array.from(await currentOf(records, type.name, nodes), ({ versions = [], history }) =>
    Math.max(
      ...versions.slice(0, type.attributes.length).filter((version) => version !== null),
      ...history.deletes.slice(-1),
      ...[...history.series.values()].flatMap(({ changes }) => changes.slice(-1).map(({ time }) => time)),
    ),
  );
}
