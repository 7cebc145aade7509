/** Looks at tables, and drafts the graph.yaml that would load them. */

import { basename, dirname } from "node:path";
import pluralize from "pluralize";
import { Document, isMap, stringify, visit } from "yaml";
import { checkShape, strictKeys } from "../../core/config-file.js";
import { badInput } from "../../core/errors.js";
import { identifierOf } from "../../core/expression.js";
import { pathFrom } from "../../core/paths.js";
import { type AttributeKind, keyKindOf } from "../../core/schema.js";
import { folded } from "../tables/column-names.js";
import { type Dialect, dialectKeys } from "../tables/dialect.js";
import { nullSpellings } from "../tables/id-field.js";
import { literal, Workspace } from "../tables/workspace.js";
import { EDGE_PARTS, type EdgeSource, type NodeSource } from "./graph-file.js";
import { Links } from "./guess/links.js";
import {
  type Ends,
  endsOf,
  featureKind,
  idColumn,
  keyOf,
  tellsEdgesApart,
  timeColumn,
  weightColumn,
} from "./guess/roles.js";
import { cellOf, type GivenTable, sampleOf, sheetsOf, type TableSample } from "./guess/sample.js";
import type { ColumnGuess } from "./guess-columns.js";

const MUTUAL = /friend|mutual|knows|connection|contact|coauthor/i;

export interface GuessedGraph {
  nodes: Record<string, Partial<Omit<NodeSource, "keys"> & { keys: string[] | NodeSource["keys"] }>>;
  edges: Record<string, Partial<EdgeSource>>;
  /** What was left out, and what was in doubt. */
  notes: string[];
  tables: { file: string; columns: string[] }[];
}

const shown = ({ file, dialect }: TableSample): string =>
  JSON.stringify(dialect.sheet === undefined ? basename(file) : `${basename(file)}, ${dialect.sheet}`);

const kindsOf = (columns: ColumnGuess[]): Record<string, AttributeKind> =>
  Object.fromEntries(columns.map((column) => [column.name, featureKind(column) as AttributeKind]));

function readingOf({ file, dialect }: TableSample, used: ColumnGuess[], ofIds: string[] = []): Partial<EdgeSource> {
  const missing = [...new Set([...used.flatMap((column) => column.missing), ...ofIds])];
  return { file, ...dialect, ...(missing.length > 0 && { missing }) };
}

function noteUnused(sample: TableSample, used: ColumnGuess[], notes: string[]): void {
  const left = sample.columns.filter((column) => !used.includes(column));
  if (left.length > 0)
    notes.push(`Not used from ${shown(sample)}: ${left.map(({ name }) => JSON.stringify(name)).join(", ")}.`);
}

function nodeSourceOf(sample: TableSample, notes: string[]): GuessedGraph["nodes"][string] {
  const id = idColumn(sample);
  const others = sample.columns.filter((column) => column !== id);
  const features = others.filter(featureKind);
  const keys = others.filter(keyOf);
  noteUnused(sample, [id, ...features, ...keys], notes);
  const namesShowKinds = keys.every((key) => keyKindOf(key.name) === keyOf(key));
  const kinds = Object.fromEntries(keys.map((key) => [key.name, keyOf(key) ?? "text"]));
  return {
    ...readingOf(sample, [...features, ...keys]),
    id: id.name,
    ...(features.length > 0 && { features: kindsOf(features) }),
    ...(keys.length > 0 && { keys: namesShowKinds ? Object.keys(kinds) : kinds }),
  };
}

/** How many rows of the whole table lack each end, and how they spell that. */
async function missingEnds(sample: TableSample, ends: Ends): Promise<{ rows: number[]; spellings: string[] }> {
  const { table } = sample;
  const counts = ends.flatMap((end) => {
    const cell = cellOf(sample, end);
    const isSpelled = `strlen(${cell}) < 10 and list_contains([${nullSpellings(end.values).map(literal)}], ${cell})`;
    return [`count(*) filter (${cell} is null or (${isSpelled}))`, `list(distinct ${cell}) filter (${isSpelled})`];
  });
  const [[srcRows, srcSpellings, dstRows, dstSpellings]] = await table.rows(`select ${counts} from ${table.sql()}`);
  const spellings = [srcSpellings, dstSpellings].flatMap((each) => (each ?? []) as string[]);
  return { rows: [Number(srcRows), Number(dstRows)], spellings: spellings.sort() };
}

/** Whether some edge is given twice, with different values in `column`. */
async function disagrees(sample: TableSample, identity: ColumnGuess[], column: ColumnGuess): Promise<boolean> {
  const { table } = sample;
  const cell = cellOf(sample, column);
  const groups = identity.map((each) => cellOf(sample, each));
  return (
    (await table.rows(`select 1 from ${table.sql()} group by ${groups} having min(${cell}) <> max(${cell}) limit 1`))
      .length > 0
  );
}

async function edgeSourceOf(
  sample: TableSample,
  ends: Ends,
  links: Links,
  notes: string[],
): Promise<Partial<EdgeSource>> {
  const [src, dst] = ends;
  const [from, to] = await links.typesOf(sample, ends);
  const rest = sample.columns.filter((column) => !ends.includes(column));
  const time = timeColumn(sample, rest);
  const weight = weightColumn(rest.filter((column) => column !== time));
  const spare = rest.filter(
    (column) =>
      column !== time && column !== weight && featureKind(column) && !EDGE_PARTS.includes(folded(column.name)),
  );
  // An attribute takes room on every edge, so the others are only offered.
  const features: ColumnGuess[] = [];
  for (const column of spare.filter(tellsEdgesApart))
    if (!(await disagrees(sample, time ? [src, dst, time] : ends, column))) features.push(column);
  const used = [...features, ...(weight ? [weight] : [])];
  noteUnused(sample, [...ends, ...used, ...(time ? [time] : [])], notes);
  if (spare.length > features.length) {
    const all = stringify(kindsOf(spare), { collectionStyle: "flow", lineWidth: 0, doubleQuotedAsJSON: true }).trim();
    notes.push(`To keep more on each ${sample.name} edge, give it features: ${all.replace(/\s+/g, " ")}`);
  }
  if (sample.isPositional)
    notes.push(`${shown(sample)} has no header. Its ends seem to be of ${from === to ? "one type" : "two types"}.`);
  const missing = await missingEnds(sample, ends);
  const lacking = ends.filter((_, at) => missing.rows[at] > 0);
  for (const end of lacking) {
    const rows = pluralize("row", missing.rows[ends.indexOf(end)], true);
    notes.push(`\`where\` leaves out ${rows} of ${shown(sample)} in which ${JSON.stringify(end.name)} is missing.`);
  }
  return {
    from,
    to,
    ...(from === to && { undirected: MUTUAL.test(sample.name) || folded(src.name) === "a" }),
    ...readingOf(sample, used, missing.spellings),
    src: src.name,
    dst: dst.name,
    weight: weight?.name,
    time: time?.name,
    ...(features.length > 0 && { features: kindsOf(features) }),
    ...(lacking.length > 0 && { where: lacking.map(({ name }) => `${identifierOf(name)} != null`).join(" && ") }),
  };
}

/** Gives a number to each table whose name an earlier one has. */
function tellApart(samples: TableSample[]): void {
  for (const [at, sample] of samples.entries())
    if (sample.name in Object.prototype || samples.slice(0, at).some(({ name }) => name === sample.name))
      sample.name = `${sample.name}_${at + 1}`;
}

export function guessGraph(tables: readonly GivenTable[]): Promise<GuessedGraph> {
  return Workspace.use(async (workspace) => {
    const samples: TableSample[] = [];
    for (const table of tables) samples.push(await sampleOf(workspace, table));
    const ends = new Map(samples.map((sample) => [sample, endsOf(sample, samples)]));
    const nodeTables = samples.filter((sample) => !ends.get(sample));
    tellApart(nodeTables);
    tellApart(samples.filter((sample) => ends.get(sample)));
    const graph: GuessedGraph = {
      nodes: {},
      edges: {},
      notes: [],
      tables: samples.map(({ file, columns }) => ({ file, columns: columns.map(({ name }) => name) })),
    };
    for (const sample of nodeTables) graph.nodes[sample.name] = nodeSourceOf(sample, graph.notes);
    const links = new Links(
      nodeTables,
      [...ends.values()].flatMap((each) => each ?? []),
    );
    for (const [sample, sampleEnds] of ends) {
      if (!sampleEnds) continue;
      const source = await edgeSourceOf(sample, sampleEnds, links, graph.notes);
      graph.edges[sample.name] = source;
      for (const type of [source.from, source.to]) graph.nodes[String(type)] ??= {};
    }
    return graph;
  });
}

/** Returns the text of a graph.yaml for `files`, with paths relative to the place where it will be saved. */
export async function guessGraphFile(
  files: readonly string[],
  savedAs = "graph.yaml",
  layout: Dialect = {},
): Promise<string> {
  if (files.length === 0) throw badInput("No table was named.", "Name the files of nodes and edges.");
  const dialect = checkShape(strictKeys(dialectKeys), layout, () => "The options");
  const tables: GivenTable[] = [];
  for (const file of files) tables.push(...(await sheetsOf({ file, ...dialect })));
  const { notes, nodes, edges } = await guessGraph(tables);
  for (const source of [...Object.values(nodes), ...Object.values(edges)])
    source.file &&= pathFrom(dirname(savedAs), source.file) || ".";
  const document = new Document({ nodes, edges });
  const lines = ["Guessed from the first rows of each table. Check it, then run `graphkin load` on it.", ...notes];
  document.commentBefore = lines.map((line) => ` ${line}`).join("\n");
  visit(document, {
    Map(_, map, path) {
      map.flow = path.filter(isMap).length >= 2;
    },
    Scalar(_, scalar) {
      // So that a tab shows as \t.
      if (/\p{Cc}/u.test(String(scalar.value))) scalar.type = "QUOTE_DOUBLE";
    },
  });
  return document.toString({ lineWidth: 0 });
}
