import { grown } from "../core/arrays.js";
import { type AttributeValue, nodeType } from "../core/schema.js";
import type { Graph } from "./graph.js";
import { attributeTable } from "./tables.js";
import { Watch } from "./watch.js";

/** In the place of an attribute's number: the id, and the time of the last change to any attribute. */
export const ID_COLUMN = -1;
const CHANGED_COLUMN = -2;

/** Past about this much, it starts afresh. */
const MAX_BYTES = 1 << 27;

interface Column {
  /** For each node, its place among the values, or 0. */
  places: Int32Array;
  values: AttributeValue[];
}

function bytesOf(value: AttributeValue): number {
  if (typeof value === "string") return 32 + 2 * value.length;
  if (value instanceof Float32Array) return 200 + value.byteLength;
  return Array.isArray(value) ? value.reduce((bytes, token) => bytes + bytesOf(token), 32) : 24;
}

/** For each of `columns`, which are places among the type's attributes or `ID_COLUMN`: each node's value in the store. */
export async function readColumns(
  graph: Graph,
  type: string,
  columns: readonly number[],
  nodes: Int32Array,
): Promise<AttributeValue[][]> {
  const [ids, rows, changes] = await Promise.all([
    columns.includes(ID_COLUMN) ? graph.idsOf(type, nodes) : [],
    columns.some((column) => column >= 0) ? graph.attributesOf(type, nodes) : [],
    columns.includes(CHANGED_COLUMN) ? graph.attributesChangedAt(type, nodes) : [],
  ]);
  return columns.map((column) =>
    column === ID_COLUMN ? ids : column === CHANGED_COLUMN ? [...changes] : rows.map((row) => row[column] ?? null),
  );
}

const shared = new WeakMap<Graph, Map<string, NodeColumns>>();

/**
 * Today's ids and attributes of one type's nodes, decoded, a column for each that has been asked for. It is for nodes that
 * requests meet again and again, such as items. Callers share the values, and must not change them.
 */
export class NodeColumns {
  private readonly columns = new Map<number, Column>();
  /** A node stands for its id only while the column of ids agrees. */
  private readonly byId = new Map<string, number>();
  private readonly watch: Watch;
  private bytes = 0;

  private constructor(
    private readonly graph: Graph,
    private readonly type: string,
  ) {
    // Whatever gives a node an id, or takes it away, is logged as a change to its attributes.
    this.watch = new Watch(graph.changes, (changed) => {
      if (!changed) this.clear();
      else if (changed.table === attributeTable(type)) this.forget(changed.nodes);
    });
  }

  /** The one for all readers of a graph. */
  static of(graph: Graph, type: string): NodeColumns {
    const byType = shared.get(graph) ?? new Map<string, NodeColumns>();
    const columns = byType.get(type) ?? new NodeColumns(graph, type);
    shared.set(graph, byType.set(type, columns));
    return columns;
  }

  /** As `Graph.attributesAsOf`. Only a node that has changed since its time is read from the store. */
  async attributesAsOf(
    nodes: Int32Array,
    times: Float64Array,
    onTooOld?: (row: number, attribute: number) => void,
  ): Promise<AttributeValue[][]> {
    const { graph, type } = this;
    const { attributes } = nodeType(graph.schema, type);
    if (attributes.length === 0) return Array.from(nodes, () => []);
    const isToday = times.every((time) => time === Number.POSITIVE_INFINITY);
    const columns = await this.read([...attributes.keys(), ...(isToday ? [] : [CHANGED_COLUMN])], nodes);
    const changes = isToday ? [] : (columns.pop() as number[]);
    const rows = Array.from(nodes, (_, row) => columns.map((values) => values[row]));
    const past = changes.flatMap((changed, row) => (changed < times[row] ? [] : row));
    if (past.length === 0) return rows;
    const earlier = await graph.attributesAsOf(
      type,
      Int32Array.from(past, (row) => nodes[row]),
      Float64Array.from(past, (row) => times[row]),
      onTooOld && ((at, attribute) => onTooOld(past[at], attribute)),
    );
    for (const [at, row] of past.entries()) rows[row] = earlier[at];
    return rows;
  }

  /** As `readColumns`. */
  async read(wanted: readonly number[], nodes: Int32Array): Promise<AttributeValue[][]> {
    this.watch.catchUp();
    const absent: number[] = [];
    const found = wanted.map(() => new Array<AttributeValue>(nodes.length));
    const columns = wanted.map((column) => this.columnOf(column));
    for (let row = 0; row < nodes.length; row++) {
      for (let at = 0; at < columns.length; at++) {
        const { places, values } = columns[at];
        const place = nodes[row] < places.length ? places[nodes[row]] : 0;
        found[at][row] = values[place];
        if (place === 0 && absent.at(-1) !== row) absent.push(row);
      }
    }
    if (absent.length === 0) return found;
    const some = Int32Array.from(absent, (row) => nodes[row]);
    await this.watch.fill(
      () => readColumns(this.graph, this.type, wanted, some),
      (read) => {
        for (const [at, values] of read.entries()) {
          for (let each = 0; each < absent.length; each++) found[at][absent[each]] = values[each];
          this.keep(wanted[at], some, values);
        }
      },
    );
    return found;
  }

  /** As `Graph.lookUp`. */
  async lookUp(ids: readonly string[]): Promise<Int32Array> {
    this.watch.catchUp();
    const { places, values } = this.columnOf(ID_COLUMN);
    const nodes = new Int32Array(ids.length);
    const absent: number[] = [];
    for (let row = 0; row < ids.length; row++) {
      const node = this.byId.get(ids[row]);
      if (node !== undefined && values[places[node]] === ids[row]) nodes[row] = node;
      else absent.push(row);
    }
    if (absent.length === 0) return nodes;
    const some = absent.map((row) => ids[row]);
    await this.watch.fill(
      () => this.graph.lookUp(this.type, some),
      (found) => {
        this.keep(ID_COLUMN, found, some);
        for (let at = 0; at < absent.length; at++) {
          nodes[absent[at]] = found[at];
          if (found[at] >= 0) this.byId.set(some[at], found[at]);
        }
        this.bytes += 40 * absent.length;
      },
    );
    return nodes;
  }

  private columnOf(number: number): Column {
    let column = this.columns.get(number);
    if (!column) {
      column = { places: new Int32Array(0), values: [null] };
      this.columns.set(number, column);
    }
    return column;
  }

  private keep(number: number, nodes: Int32Array, values: readonly AttributeValue[]): void {
    if (this.bytes > MAX_BYTES) this.clear();
    const column = this.columnOf(number);
    for (let at = 0; at < nodes.length; at++) {
      // An index is given out before its id is written.
      if (nodes[at] < 0 || (number === ID_COLUMN && values[at] === "")) continue;
      column.places = grown(column.places, nodes[at] + 1);
      column.places[nodes[at]] ||= column.values.length;
      const value = values[at];
      // A decoded vector is a view of a pooled buffer, all of which it would keep.
      column.values[column.places[nodes[at]]] = value instanceof Float32Array ? value.slice() : value;
      this.bytes += bytesOf(value);
    }
  }

  private forget(nodes: Int32Array): void {
    for (const [number, { places, values }] of this.columns) {
      for (const node of nodes) {
        if (!(places[node] > 0)) continue;
        if (number === ID_COLUMN) this.byId.delete(values[places[node]] as string);
        values[places[node]] = null;
        places[node] = 0;
      }
    }
  }

  private clear(): void {
    this.columns.clear();
    this.byId.clear();
    this.bytes = 0;
  }
}
