import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { isVacant, writeAtomically } from "../../core/atomic-file.js";
import { badInput } from "../../core/errors.js";
import { absolutePath, pathWithin } from "../../core/paths.js";
import { type Progress, silent } from "../../core/progress.js";
import {
  type Attribute,
  type AttributeKind,
  type AttributeValue,
  type EdgeType,
  type NodeType,
  storedValues,
} from "../../core/schema.js";
import { formatDuration } from "../../core/time.js";
import type { Graph } from "../../graph-store/graph.js";
import { allEdges } from "../../graph-store/queries.js";
import { DEFAULT_HISTORY } from "../../graph-store/tables.js";
import { type Cell, type OutputColumn, shortFloat, writeTable } from "../tables/table-writer.js";
import { TOKEN_SEPARATORS } from "../tables/text-fields.js";
import { describeEdge, describeNode } from "./graph-file.js";
import { writeGraphXml } from "./graph-xml.js";

const EXPORT_FORMATS = ["csv", "jsonl", "parquet", "gexf", "graphml"] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

export interface ExportOptions {
  format?: ExportFormat;
  progress?: Progress;
}

const COLUMN_TYPES: Record<AttributeKind, string> = {
  number: "double",
  category: "varchar",
  text: "varchar",
  tokens: "varchar[]",
  vector: "float[]",
};
const NEEDS_LIST = new RegExp(`${TOKEN_SEPARATORS}|^\\[`);

function cellOf(value: AttributeValue | number[], kind: AttributeKind, format: ExportFormat): Cell {
  if (value === null || typeof value !== "object") return value;
  if (kind === "vector") return JSON.stringify(Array.from(value as ArrayLike<number>, shortFloat));
  const tokens = value as string[];
  return format === "csv" && !tokens.some((token) => NEEDS_LIST.test(token))
    ? tokens.join(" ")
    : JSON.stringify(tokens);
}

async function* nodeRows(graph: Graph, type: NodeType, format: ExportFormat): AsyncGenerator<Cell[][]> {
  const stored = storedValues(type);
  for await (const nodes of graph.scanNodes(type.name)) {
    const attributes = await graph.valuesOf(type.name, nodes);
    yield (await graph.idsOf(type.name, nodes)).map((id, at) => [
      id,
      ...attributes[at].map((value, column) => cellOf(value, stored[column].kind, format)),
    ]);
  }
}

async function* edgeRows(graph: Graph, edge: EdgeType, format: ExportFormat): AsyncGenerator<Cell[][]> {
  for await (const edges of allEdges(graph, edge)) {
    yield edges.map(({ src, dst, weight, time, attributes = {} }) => [
      src,
      dst,
      ...(edge.weighted ? [weight] : []),
      ...(time ? [time] : []),
      ...(edge.attributes ?? []).map(({ name, kind }) => cellOf(attributes[name], kind, format)),
    ]);
  }
}

const columnsOf = (attributes: readonly Attribute[] = []): OutputColumn[] =>
  attributes.map(({ name, kind }) => ({ name, type: COLUMN_TYPES[kind] }));

async function writeTables(graph: Graph, directory: string, format: ExportFormat, progress: Progress): Promise<void> {
  const description: Record<"nodes" | "edges", Record<string, object>> = { nodes: {}, edges: {} };
  const files = new Set<string>();
  const write = async (name: string, columns: OutputColumn[], rows: AsyncIterable<Cell[][]>): Promise<object> => {
    progress.step("Exporting", files.size, graph.schema.nodes.length + graph.schema.edges.length);
    // Node and edge types may share a name, and some file systems ignore letter case.
    const file = `${files.has(name.toLowerCase()) ? `${name}.${files.size}` : name}.${format}`;
    files.add(files.has(name.toLowerCase()) ? file : name.toLowerCase());
    await writeTable(join(directory, file), columns, rows);
    return { file, verbatim: true };
  };
  for (const type of graph.schema.nodes) {
    const columns = [{ name: "id" }, ...columnsOf(type.attributes), ...type.keys.map(({ name }) => ({ name }))];
    const source = await write(type.name, columns, nodeRows(graph, type, format));
    description.nodes[type.name] = { ...source, id: "id", ...describeNode(type) };
  }
  for (const edge of graph.schema.edges) {
    const parts = [
      { name: "src" },
      { name: "dst" },
      ...(edge.weighted ? [{ name: "weight", type: "double" }] : []),
      ...(edge.timed ? [{ name: "time" }] : []),
    ];
    const named = Object.fromEntries(parts.map(({ name }) => [name, name]));
    const source = await write(edge.name, [...parts, ...columnsOf(edge.attributes)], edgeRows(graph, edge, format));
    description.edges[edge.name] = { ...source, ...named, ...describeEdge(edge) };
  }
  const { retention, history = DEFAULT_HISTORY } = graph.meta;
  const spans = { retention: formatDuration(retention), history: formatDuration(history) };
  await writeFile(join(directory, "graph.yaml"), stringify({ ...description, ...spans }));
  progress.step("Exporting", 1, 1);
}

/** Writes a graph into a new or empty directory, as tables with a graph.yaml or as one XML file. Returns that file. */
export async function exportGraph(
  graph: Graph,
  directory: string,
  { format = "csv", progress = silent }: ExportOptions = {},
): Promise<string> {
  if (!(await isVacant(directory)))
    throw badInput(
      `${directory} exists, and is not an empty directory.`,
      "Export to a new directory, so that nothing is overwritten.",
    );
  const isXml = format === "gexf" || format === "graphml";
  const main = isXml ? `graph.${format}` : "graph.yaml";
  await writeAtomically(absolutePath(directory), async (draft) => {
    await mkdir(draft);
    await (isXml ? writeGraphXml(graph, join(draft, main), format) : writeTables(graph, draft, format, progress));
  });
  return pathWithin(directory, main);
}
