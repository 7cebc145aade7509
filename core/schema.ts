import { badInput, choices, quoted } from "./errors.js";

export const ATTRIBUTE_KINDS = ["number", "category", "text", "tokens", "vector"] as const;
export type AttributeKind = (typeof ATTRIBUTE_KINDS)[number];

/** What a value of each kind is, to the store and to a filter. */
export const VALUE_TYPES: Record<AttributeKind, "number" | "text" | "list"> = {
  number: "number",
  category: "text",
  text: "text",
  tokens: "list",
  vector: "list",
};

/** A raw value: a number, a category or a text, tokens or a vector. `null` is a missing value. */
export type AttributeValue = number | string | string[] | Float32Array | null;

/** How a saved graph feature was computed, so that a reload can compute it again. Release 0.1.0 kept none. */
export interface FeatureRecipe {
  feature: string;
  node: string;
  edges: string[];
  /** Those of the edge types whose weights were themselves a saved feature. */
  weights: string[];
  seed?: number;
}

export interface Attribute {
  name: string;
  kind: AttributeKind;
  /** Computed from the graph rather than loaded, and so safe to compute again. */
  derived?: boolean;
  recipe?: FeatureRecipe;
}

export const KEY_KINDS = ["email", "phone", "text"] as const;

/** A way to find a person from outside, such as an email address. It is never a feature, and no filter can read it. */
export interface Key {
  name: string;
  kind: (typeof KEY_KINDS)[number];
  /** For a phone key: the ISO 3166-1 code of the country of numbers that are written without a country code. */
  country?: string;
}

/** The kind of key that a column's name suggests. */
export function keyKindOf(name: string): Key["kind"] {
  if (/mail/i.test(name)) return "email";
  return /phone|mobile|^tel|^cell|msisdn/i.test(name) ? "phone" : "text";
}

export interface NodeType {
  name: string;
  attributes: Attribute[];
  keys: Key[];
}

/** The values that a node stores, in order. A key is stored as a category is. */
export const storedValues = ({ attributes, keys }: NodeType): Attribute[] => [
  ...attributes,
  ...keys.map(({ name }) => ({ name, kind: "category" as const })),
];

export interface EdgeType {
  name: string;
  from: string;
  to: string;
  undirected: boolean;
  weighted: boolean;
  timed: boolean;
  /** Whether the weights were computed from the graph. */
  derived?: boolean;
  recipe?: FeatureRecipe;
  /** Milliseconds after its time at which an edge expires. */
  ttl?: number;
  /** Absent where its edges carry nothing but a weight and a time. */
  attributes?: Attribute[];
}

export interface Schema {
  nodes: NodeType[];
  edges: EdgeType[];
}

/** An edge type as it is walked: `listen` leads from users to artists, and `^listen` back. */
export interface Relation {
  name: string;
  edge: EdgeType;
  backwards: boolean;
  from: string;
  to: string;
}

export const MAX_ID_BYTES = 1000;
export const MAX_NODES = 2 ** 31 - 1;

export function findNamed<T extends { name: string }>(what: string, known: readonly T[], name: string): T {
  const found = known.find((each) => each.name === name);
  if (found) return found;
  const names = known.map((each) => each.name);
  throw badInput(`There is no ${what} ${quoted(name)}.`, choices(name, names));
}

export function nodeType(schema: Schema, name: string): NodeType {
  return findNamed("node type", schema.nodes, name);
}

/** The directions in which an edge type is stored. An undirected edge reads the same both ways, so it has one. */
export function directionsOf(edge: EdgeType): Relation[] {
  const forwards = { name: edge.name, edge, backwards: false, from: edge.from, to: edge.to };
  if (edge.undirected) return [forwards];
  return [forwards, { name: `^${edge.name}`, edge, backwards: true, from: edge.to, to: edge.from }];
}

export function relation(schema: Schema, name: string): Relation {
  const backwards = name.startsWith("^");
  const directions = directionsOf(findNamed("edge type", schema.edges, backwards ? name.slice(1) : name));
  return directions[backwards ? directions.length - 1 : 0];
}

/** The relations of a metapath that starts at node type `start`, checked to chain. */
export function metapath(schema: Schema, start: string, names: readonly string[]): Relation[] {
  let at = nodeType(schema, start).name;
  return names.map((name) => {
    const step = relation(schema, name);
    if (step.from !== at) {
      const valid = relationsOf(schema, at).map((each) => each.name);
      throw badInput(`${quoted(name)} starts at ${step.from}, and the walk is at ${at}.`, choices(name, valid));
    }
    at = step.to;
    return step;
  });
}

/** The node type that a list or a job means, unless something says otherwise. */
export const peopleType = ({ nodes }: Schema): string => (nodes.find(({ name }) => name === "user") ?? nodes[0]).name;

/** Every relation, or those that start at a node type. */
export const relationsOf = ({ edges }: Schema, start?: string): Relation[] =>
  edges.flatMap(directionsOf).filter(({ from }) => from === (start ?? from));
