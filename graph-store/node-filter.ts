import { batches } from "../core/arrays.js";
import { Condition, type ExpressionValue, identifierOf, type ValueType } from "../core/expression.js";
import { type AttributeKind, type AttributeValue, type NodeType, nodeType } from "../core/schema.js";
import type { Graph } from "./graph.js";

const VALUE_TYPES: Record<AttributeKind, ValueType> = {
  number: "number",
  category: "text",
  tokens: "list",
  vector: "list",
};
const [UNKNOWN, PASSES, FAILS] = [0, 1, 2];

/** The names that a filter on nodes of a type may use. */
export function filterNames(type: NodeType): Map<string, ValueType> {
  return new Map([
    ["id", "text"],
    ...type.attributes.map(({ name, kind }) => [identifierOf(name), VALUE_TYPES[kind]] as const),
  ]);
}

function expressionValue(value: AttributeValue, kind: AttributeKind): ExpressionValue {
  if (value instanceof Float32Array) return Array.from(value);
  return value ?? (kind === "tokens" ? [] : null);
}

/** A condition on the id and attributes of one node type. It judges each node once. */
export class NodeFilter {
  private readonly condition: Condition;
  private readonly type: NodeType;
  private readonly verdicts: Uint8Array;

  constructor(
    private readonly graph: Graph,
    type: string,
    source: string,
  ) {
    this.type = nodeType(graph.schema, type);
    this.condition = new Condition(source);
    this.condition.check(filterNames(this.type), type);
    this.verdicts = new Uint8Array(graph.nodeCount(type));
  }

  /** 1 for each node that passes, and 0 for the others. */
  readonly accept = async (nodes: Int32Array): Promise<Uint8Array> => {
    const { verdicts } = this;
    const unknown = Int32Array.from(new Set(nodes.filter((node) => verdicts[node] === UNKNOWN)));
    for (const [batch] of batches(unknown, 4096)) await this.judge(batch);
    const accepted = new Uint8Array(nodes.length);
    for (let at = 0; at < nodes.length; at++) accepted[at] = verdicts[nodes[at]] === PASSES ? 1 : 0;
    return accepted;
  };

  /** Every node that passes, in order. */
  async all(): Promise<Int32Array> {
    const passing: number[] = [];
    for await (const nodes of this.graph.scanNodes(this.type.name)) {
      const accepted = await this.accept(nodes);
      for (const [at, node] of nodes.entries()) if (accepted[at]) passing.push(node);
    }
    return Int32Array.from(passing);
  }

  private async judge(nodes: Int32Array): Promise<void> {
    const { graph, type, condition } = this;
    const used = condition.names.map((name) => ({
      name,
      column: type.attributes.findIndex((each) => identifierOf(each.name) === name),
    }));
    const ids = used.some(({ column }) => column < 0) ? await graph.idsOf(type.name, nodes) : [];
    for (const [at, row] of (await graph.attributesOf(type.name, nodes)).entries()) {
      const values = used.map(({ name, column }) => [
        name,
        column < 0 ? ids[at] : expressionValue(row[column], type.attributes[column].kind),
      ]);
      this.verdicts[nodes[at]] = condition.holds(Object.fromEntries(values)) ? PASSES : FAILS;
    }
  }
}
