import { Condition, type ExpressionValue, identifierOf, type ValueType } from "../core/expression.js";
import { type AttributeKind, type AttributeValue, type NodeType, nodeType, VALUE_TYPES } from "../core/schema.js";
import type { Graph } from "./graph.js";
import { NodeCache } from "./node-cache.js";
import { ID_COLUMN, readColumns } from "./node-columns.js";
import { tablesOf } from "./tables.js";

/** The names that a filter on nodes of a type may use. */
export function filterNames(type: NodeType): Map<string, ValueType> {
  return new Map([
    ["id", "text"],
    ...type.attributes.map(({ name, kind }) => [identifierOf(name), VALUE_TYPES[kind]] as const),
  ]);
}

/** The values of names that a filter reads from elsewhere than the node, such as `user.country`. */
export type Given = Readonly<Record<string, ExpressionValue>>;

/** An item's attribute may be written with its scope or without. */
export const withoutItemScope = (name: string): string => name.replace(/^item\./, "");

export const scopedNames = (scope: string, type: NodeType): [string, ValueType][] =>
  Array.from(filterNames(type), ([name, holds]) => [`${scope}.${name}`, holds]);

export function expressionValue(value: AttributeValue, kind: AttributeKind): ExpressionValue {
  if (value instanceof Float32Array) return Array.from(value);
  return value ?? (kind === "tokens" ? [] : null);
}

/** For each of some places among a type's attributes, or `ID_COLUMN`: the value of each node. */
type ReadColumns = (columns: readonly number[], nodes: Int32Array) => Promise<AttributeValue[][]>;

/** A condition on the id and attributes of one type's nodes. */
export class NodeCondition {
  private readonly condition: Condition;
  /** The names that it reads from the node, and their columns. */
  private readonly names: string[];
  private readonly columns: number[];

  constructor(
    private readonly type: NodeType,
    source: string,
    /** With this, the node is an item: the filter may also name `item.NAME`, and these. */
    private readonly given?: Given,
  ) {
    this.condition = Condition.of(source);
    const known = new Map<string, ValueType | "any">(filterNames(type));
    for (const [name, holds] of given ? scopedNames("item", type) : []) known.set(name, holds);
    for (const name of Object.keys(given ?? {})) known.set(name, "any");
    this.condition.check(known, type.name);
    this.names = this.condition.names.filter((name) => !Object.hasOwn(given ?? {}, name));
    this.columns = this.names.map((name) => {
      const column = type.attributes.findIndex((each) => identifierOf(each.name) === withoutItemScope(name));
      return column < 0 ? ID_COLUMN : column;
    });
  }

  /** 1 for each node that meets it, whether or not the node exists. */
  async judge(nodes: Int32Array, read: ReadColumns): Promise<Uint8Array> {
    const { type, condition, names, columns } = this;
    const values = { ...this.given };
    const verdicts = new Uint8Array(nodes.length);
    if (names.length === 0) return verdicts.fill(Number(condition.holds(values)));
    const cells = await read(columns, nodes);
    const kinds = columns.map((column) => (column === ID_COLUMN ? "category" : type.attributes[column].kind));
    // Most filters read one category, whose few values are each judged once.
    const byValue = names.length === 1 && kinds[0] === "category" ? new Map<AttributeValue, boolean>() : undefined;
    for (let row = 0; row < nodes.length; row++) {
      let holds = byValue?.get(cells[0][row]);
      if (holds === undefined) {
        for (let at = 0; at < names.length; at++) values[names[at]] = expressionValue(cells[at][row], kinds[at]);
        holds = condition.holds(values);
        byValue?.set(cells[0][row], holds);
      }
      verdicts[row] = Number(holds);
    }
    return verdicts;
  }
}

/** Passes the nodes of one type that exist and meet a condition on their id and attributes. It judges a node again only when that changes. */
export class NodeFilter {
  private readonly verdicts: NodeCache<Uint8Array>;

  constructor(
    private readonly graph: Graph,
    private readonly type: string,
    source = "true",
  ) {
    const condition = new NodeCondition(nodeType(graph.schema, type), source);
    const read: ReadColumns = (columns, nodes) => readColumns(graph, type, columns, nodes);
    // Edges count too: a deleted node exists again for as long as it has one.
    this.verdicts = new NodeCache(graph, tablesOf(graph.schema, type), Uint8Array, async (nodes) => {
      const [present, meeting] = await Promise.all([graph.present(type, nodes), condition.judge(nodes, read)]);
      return present.map((isPresent, at) => isPresent & meeting[at]);
    });
  }

  /** 1 for each node that passes, and 0 for the others. */
  readonly accept = (nodes: Int32Array): Promise<Uint8Array> => this.verdicts.of(nodes);

  /** Every node that passes, in order. */
  async all(): Promise<Int32Array> {
    const passing: number[] = [];
    for await (const nodes of this.graph.scanNodes(this.type)) {
      const accepted = await this.accept(nodes);
      for (const [at, node] of nodes.entries()) if (accepted[at]) passing.push(node);
    }
    return Int32Array.from(passing);
  }
}
