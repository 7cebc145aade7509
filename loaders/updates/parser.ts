/** From JSON to checked updates: in Graphkin's own form, or as a user's events whose fields graph.yaml names. */
import { z } from "zod";
import { checkShape, strictKeys } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import { Condition, type ExpressionValue, identifierOf } from "../../core/expression.js";
import { type EdgeType, findNamed, type NodeType, storedValues } from "../../core/schema.js";
import { parsePastTime, parseTime } from "../../core/time.js";
import type { GraphMeta, StreamSource } from "../../graph-store/tables.js";
import type { Update, UpdateValue } from "../../graph-store/updates/update.js";
import { folded } from "../tables/column-names.js";
import { attributeOf, idOf, numberOf, weightOf } from "./values.js";

type Fields = Record<string, unknown>;

const time = z.union([z.string(), z.number(), z.date()], "expected a time such as 2026-01-05T10:00:00Z").nullish();
const edgeShape = strictKeys({
  op: z.enum(["upsert", "delete"]),
  edge: z.string(),
  src: z.unknown(),
  dst: z.unknown(),
  weight: z.unknown().optional(),
  time,
});
const nodeShape = strictKeys({
  op: z.enum(["upsert", "delete", "erase"]),
  node: z.string(),
  id: z.unknown(),
  attributes: z.record(z.string(), z.unknown()).nullish(),
  time,
});

/** An update as it is written. */
export type UpdateInput = z.input<typeof edgeShape> | z.input<typeof nodeShape>;

const isObject = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const spelled = (name: string): string => folded(identifierOf(name));

/** An event's field, whatever its letter case. `user.id` may be nested. */
function fieldOf(event: Fields, name: string): unknown {
  if (Object.hasOwn(event, name)) return event[name];
  for (const [key, value] of Object.entries(event)) {
    if (spelled(key) === spelled(name)) return value;
    const inner =
      isObject(value) && spelled(name).startsWith(`${spelled(key)}_`)
        ? fieldOf(value, name.slice(key.length + 1))
        : undefined;
    if (inner !== undefined) return inner;
  }
  return undefined;
}

let lastTick = 0;

/** The time now, and later than any that it has given, so that updates with no time keep their order. */
function tick(): number {
  lastTick = Math.max(lastTick + 0.001, performance.timeOrigin + performance.now());
  return lastTick;
}

export class UpdateParser {
  private readonly conditions = new Map<StreamSource, Condition>();
  private readonly lengths: Record<string, number>;

  constructor(readonly meta: GraphMeta) {
    this.lengths = { ...meta.lengths };
    for (const source of Object.values(meta.sources).flatMap(Object.values) as StreamSource[])
      if (source.where !== undefined) this.conditions.set(source, new Condition(source.where));
  }

  /** The topics that graph.yaml names. */
  get topics(): string[] {
    return [
      ...new Set(
        (Object.values(this.meta.sources).flatMap(Object.values) as StreamSource[]).flatMap(({ topic }) => topic ?? []),
      ),
    ];
  }

  /** There are none where a source's `where` drops it. `message` is the Kafka message that it came in. */
  parse(value: unknown, message?: { topic: string; timestamp?: number }): Update[] {
    if (!isObject(value)) throw badInput("It is not a JSON object.", "Write one update, in braces.");
    const stamp = message?.timestamp;
    const isOwnForm = "op" in value && ("edge" in value || "node" in value);
    if (isOwnForm) return "edge" in value ? this.edgeUpdate(value, stamp) : this.nodeUpdate(value, stamp);
    const { schema, sources } = this.meta;
    const topic = message?.topic ?? "";
    const [nodes, edges] = [
      schema.nodes.filter(({ name }) => sources.nodes[name].topic === topic),
      schema.edges.filter(({ name }) => sources.edges[name].topic === topic),
    ];
    if (nodes.length + edges.length === 0)
      throw badInput(
        'It needs "op", and "edge" or "node".',
        `Write it like {"op":"upsert","edge":"friend","src":"1","dst":"2"}${message ? `, or give a source \`topic: ${topic}\` in graph.yaml` : ""}.`,
      );
    return [
      ...nodes.flatMap((type) => this.nodeEvent(type, value, stamp)),
      ...edges.flatMap((edge) => this.edgeEvent(edge, value, stamp)),
    ];
  }

  private edgeUpdate(value: Fields, stamp?: number): Update[] {
    const given = checkShape(edgeShape, value, () => "The update");
    const edge = findNamed("edge type", this.meta.schema.edges, given.edge);
    const source = this.meta.sources.edges[edge.name];
    const update = this.edge(edge, given, "weight", stamp);
    if (given.op === "delete" || source.where === undefined) return [update];
    const byRole: Fields = { ...update, weight: given.weight };
    const row = Object.entries(source.fields).flatMap(([role, column]) =>
      column === undefined ? [] : [[column, byRole[role]]],
    );
    return this.passes(source, Object.fromEntries(row), true) ? [update] : [];
  }

  private edgeEvent(edge: EdgeType, event: Fields, stamp?: number): Update[] {
    const source = this.meta.sources.edges[edge.name];
    if (!this.passes(source, event, false)) return [];
    const read = (role: keyof StreamSource["fields"]): unknown =>
      source.fields[role] && fieldOf(event, source.fields[role]);
    const [src, dst] = (["src", "dst"] as const).map((role) => idOf(source.fields[role] ?? role, read(role)));
    return [
      this.edge(
        edge,
        { op: "upsert", src, dst, weight: read("weight"), time: read("time") },
        `weight ${source.fields.weight}`,
        stamp,
      ),
    ];
  }

  private edge(
    edge: EdgeType,
    given: Fields & { op: "upsert" | "delete" },
    weightName: string,
    stamp?: number,
  ): Update {
    if (edge.timed && given.op === "upsert" && (given.time ?? stamp) === undefined)
      throw badInput(
        `An edge of type ${edge.name} is an event, and this one has no time.`,
        'Add "time". The clock is not used, since a replay would then double the event.',
      );
    const [src, dst] = [idOf("src", given.src), idOf("dst", given.dst)];
    return {
      op: given.op,
      edge: edge.name,
      src,
      dst,
      time: timeOf(given.time ?? stamp),
      weight: weightOf(weightName, given.weight),
    };
  }

  private nodeUpdate(value: Fields, stamp?: number): Update[] {
    const { op, node, id, attributes, time: given } = checkShape(nodeShape, value, () => "The update");
    const type = findNamed("node type", this.meta.schema.nodes, node);
    const source = this.meta.sources.nodes[type.name];
    if (op !== "upsert" && attributes)
      throw badInput(`A node's ${op} takes no attributes.`, "To remove one attribute, upsert it as null.");
    const update = {
      op,
      node: type.name,
      id: idOf("id", id),
      time: timeOf(given ?? stamp),
      attributes: this.attributes(type, attributes ?? {}),
    };
    return op !== "upsert" || this.passes(source, { ...update.attributes, [source.fields.id ?? "id"]: update.id }, true)
      ? [update]
      : [];
  }

  private nodeEvent(type: NodeType, event: Fields, stamp?: number): Update[] {
    const source = this.meta.sources.nodes[type.name];
    if (!this.passes(source, event, false)) return [];
    const name = source.fields.id ?? "id";
    const given = storedValues(type)
      .map((each) => [each.name, fieldOf(event, each.name)])
      .filter(([, value]) => value !== undefined);
    return [
      {
        op: "upsert",
        node: type.name,
        id: idOf(name, fieldOf(event, name)),
        time: timeOf(stamp),
        attributes: this.attributes(type, Object.fromEntries(given)),
      },
    ];
  }

  private attributes(type: NodeType, given: Fields): Record<string, UpdateValue> {
    const stored = storedValues(type);
    const entries = Object.entries(given).map(([key, raw]) => {
      const { name, kind } =
        stored.find((each) => folded(each.name) === folded(key)) ?? findNamed(`${type.name} attribute`, stored, key);
      const value = attributeOf(name, kind, raw, this.lengths[`${type.name}.${name}`]);
      if (kind === "vector" && Array.isArray(value)) this.lengths[`${type.name}.${name}`] = value.length;
      return [name, value];
    });
    return Object.fromEntries(entries);
  }

  /** An update in Graphkin's own form has only some of a row's columns, and passes a filter that needs others. */
  private passes(source: StreamSource, row: Fields, mayBePartial: boolean): boolean {
    const condition = this.conditions.get(source);
    if (!condition) return true;
    const values = condition.names.map((name) => [name, fieldOf(row, name)] as const);
    if (mayBePartial && values.some(([, value]) => value === undefined)) return true;
    const convert = (name: string, value: unknown): ExpressionValue => {
      const type = condition.typeOf(name) ?? (condition.orders(name) ? "number" : undefined);
      if (value === undefined || value === null) return type === "list" ? [] : null;
      if (type === "time") return new Date(parseTime(String(value)));
      return type === "number" ? numberOf(name, value) : type === "text" ? String(value) : (value as ExpressionValue);
    };
    return condition.holds(Object.fromEntries(values.map(([name, value]) => [name, convert(name, value)])));
  }
}

const timeOf = (value: unknown): number =>
  value === undefined || value === null ? tick() : parsePastTime(value instanceof Date ? value : String(value));
