/** graph.yaml: what a graph is made of, and which files hold it. */
import { basename } from "node:path";
import { z } from "zod";
import { strictKeys } from "../../core/config-file.js";
import { choices, quoted } from "../../core/errors.js";
import { identifierOf } from "../../core/expression.js";
import {
  ATTRIBUTE_KINDS,
  type Attribute,
  type EdgeType,
  KEY_KINDS,
  keyKindOf,
  type NodeType,
  type Schema,
} from "../../core/schema.js";
import { DURATION, formatDuration, parseDuration, TIME_FORMATS } from "../../core/time.js";
import { DEFAULT_HISTORY, type GraphMeta, type StreamSource } from "../../graph-store/tables.js";
import { countryCode } from "../people/phone.js";
import { dialectKeys, dialectOf } from "../tables/dialect.js";

export const MAX_TYPES = 128;

const typeName = z
  .string()
  .regex(/^\p{L}[\p{L}\p{N}_-]{0,63}$/u, "a type's name is a letter and then up to 63 letters, digits, _ or -")
  .refine((name) => !(name in Object.prototype), "this name is reserved");
const column = z.union([z.string().min(1), z.number().transform(String)], "expected the name of a column");

const duration = z.string().regex(DURATION, "expected a duration such as 30d, 12h, 10m or 45s");

const reading = {
  file: z.string().min(1).optional(),
  where: z.string().optional(),
  topic: z.string().min(1).optional(),
  duplicates: z.enum(["sum", "last"]).optional(),
  missing: z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(column)).optional(),
  decimal: z.enum([".", ","]).optional(),
  time_format: z.enum(TIME_FORMATS).optional(),
  verbatim: z.boolean().optional(),
  ...dialectKeys,
  features: z.record(z.string(), z.enum(ATTRIBUTE_KINDS)).default({}),
};

const nodeSource = strictKeys({
  ...reading,
  id: column.default("id"),
  country: countryCode.optional(),
  keys: z
    .preprocess(
      (value) =>
        Array.isArray(value) ? Object.fromEntries(value.map((name) => [name, keyKindOf(String(name))])) : value,
      z.record(z.string(), z.enum(KEY_KINDS)),
    )
    .default({}),
});

const edgeSource = strictKeys({
  ...reading,
  from: z.string(),
  to: z.string(),
  undirected: z.boolean().default(false),
  src: column.default("src"),
  dst: column.default("dst"),
  weight: column.optional(),
  time: column.optional(),
  ttl: duration.optional(),
});

/** What exports call an edge's own parts. */
export const EDGE_PARTS = ["src", "dst", "weight", "time", "edgetype"];

/** The first feature that a filter could not tell from an earlier one, or that has a name which is `taken`. */
function clashIn(features: object, taken: readonly string[]): string | undefined {
  const spellings = Object.keys(features).map((each) => identifierOf(each).toLowerCase());
  return Object.keys(features).find(
    (_, at) =>
      taken.includes(spellings[at]) || (/[a-z0-9]/.test(spellings[at]) && spellings.indexOf(spellings[at]) < at),
  );
}

export const graphFileShape = strictKeys({
  nodes: z.record(
    typeName,
    z.preprocess((value) => value ?? {}, nodeSource),
  ),
  edges: z.preprocess((value) => value ?? {}, z.record(typeName, edgeSource)).default({}),
  retention: duration.default("7d"),
  history: duration.default(formatDuration(DEFAULT_HISTORY)),
}).superRefine(({ nodes, edges }, context) => {
  const refuse = (message: string, ...path: string[]): void => context.addIssue({ code: "custom", message, path });
  const types = Object.keys(nodes);
  if (types.length === 0) refuse("name at least one node type", "nodes");
  if (types.length + Object.keys(edges).length > MAX_TYPES)
    refuse(`a graph has at most ${MAX_TYPES} node and edge types`);
  for (const [name, { features, keys, id }] of Object.entries(nodes)) {
    const refuseKey = (path: string[], message: string): void => refuse(message, "nodes", name, ...path);
    const taken = ["id", "score", "rank", ...Object.keys(features)].map((each) => each.toLowerCase());
    const reused = Object.keys(keys).find((key) => taken.includes(key.toLowerCase()));
    if (reused !== undefined)
      refuseKey(["keys"], `the key ${quoted(reused)} is also a feature, or is named id, score or rank`);
    const clash = Object.hasOwn(features, id) ? id : clashIn(features, ["id"]);
    if (clash !== undefined)
      refuseKey(
        ["features", clash],
        "a filter could not tell this feature from the id or from another feature, so rename or drop it",
      );
  }
  for (const [name, edge] of Object.entries(edges)) {
    const refuseKey = (path: string[], message: string): void => refuse(message, "edges", name, ...path);
    for (const end of ["from", "to"] as const) {
      if (!types.includes(edge[end]))
        refuseKey([end], `${quoted(edge[end])} is not under nodes. ${choices(edge[end], types)}`);
    }
    if (edge.undirected && edge.from !== edge.to)
      refuseKey(
        ["undirected"],
        "an undirected edge joins nodes of one type; any edge can be walked backwards as it is",
      );
    if (edge.ttl !== undefined && edge.time === undefined)
      refuseKey(["ttl"], "an edge can expire only if it has a `time:`");
    const clash = clashIn(edge.features, EDGE_PARTS);
    if (clash !== undefined)
      refuseKey(
        ["features", clash],
        "this feature could not be told from the edge's src, dst, weight or time, or from another feature, so rename or drop it",
      );
    if (edge.src === edge.dst) refuseKey(["dst"], "src and dst name the same column");
  }
});

/** The content of a graph.yaml. */
export type GraphFile = z.input<typeof graphFileShape>;
export type CheckedGraphFile = z.output<typeof graphFileShape>;
export type NodeSource = z.output<typeof nodeSource>;
export type EdgeSource = z.output<typeof edgeSource>;

const attributesOf = (features: NodeSource["features"]): Attribute[] =>
  Object.entries(features).map(([name, kind]) => ({ name, kind }));

export function schemaOf({ nodes, edges }: CheckedGraphFile): Schema {
  return {
    nodes: Object.entries(nodes).map(([name, { features, keys, country }]) => ({
      name,
      keys: Object.entries(keys).map(([key, kind]) => ({
        name: key,
        kind,
        ...(kind === "phone" && country && { country }),
      })),
      attributes: attributesOf(features),
    })),
    edges: Object.entries(edges).map(([name, { from, to, undirected, weight, duplicates, time, ttl, features }]) => ({
      name,
      from,
      to,
      undirected,
      weighted: weight !== undefined || duplicates === "sum",
      timed: time !== undefined,
      ttl: ttl === undefined ? undefined : parseDuration(ttl),
      ...(Object.keys(features).length > 0 && { attributes: attributesOf(features) }),
    })),
  };
}

/** The keys of a source that the schema and its `fields` do not keep. */
function readingOf(source: NodeSource | EdgeSource): StreamSource["reading"] {
  const { file, duplicates, missing, decimal, time_format, verbatim } = source;
  return { file: file && basename(file), duplicates, missing, decimal, time_format, verbatim, ...dialectOf(source) };
}

/** What updates and reloads need to know of each source. */
export function sourcesOf({ nodes, edges }: CheckedGraphFile): GraphMeta["sources"] {
  const kept = (source: NodeSource | EdgeSource, fields: StreamSource["fields"]): StreamSource => ({
    topic: source.topic,
    where: source.where,
    fields,
    reading: readingOf(source),
  });
  return {
    nodes: Object.fromEntries(Object.entries(nodes).map(([name, node]) => [name, kept(node, { id: node.id })])),
    edges: Object.fromEntries(
      Object.entries(edges).map(([name, edge]) => {
        const { src, dst, weight, time } = edge;
        return [name, kept(edge, { src, dst, weight, time })];
      }),
    ),
  };
}

/** The keys of graph.yaml that give an edge type its place in the schema, other than its columns for weights and times. */
export function describeEdge({ from, to, undirected, ttl, attributes }: EdgeType): Partial<EdgeSource> {
  return {
    from,
    to,
    undirected,
    ...(ttl !== undefined && { ttl: formatDuration(ttl) }),
    ...(attributes && { features: kindsOf(attributes) }),
  };
}

export function describeNode({ attributes, keys }: NodeType): Partial<NodeSource> {
  const country = keys.find((key) => key.country)?.country;
  return {
    features: kindsOf(attributes),
    ...(keys.length > 0 && { keys: kindsOf(keys) }),
    ...(country && { country }),
  };
}

function kindsOf<Kind>(named: readonly { name: string; kind: Kind }[]): Record<string, Kind> {
  return Object.fromEntries(named.map(({ name, kind }) => [name, kind]));
}
