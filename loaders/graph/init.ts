/** Looks at tables, and drafts the graph.yaml that would load them. */
import { basename, dirname, relative } from "node:path";
import { Document, isMap, visit } from "yaml";
import { badInput } from "../../core/errors.js";
import { folded } from "../tables/column-names.js";
import { expandFiles } from "../tables/files.js";
import { Table } from "../tables/table.js";
import { openTableFile } from "../tables/table-file.js";
import { literal, Workspace } from "../tables/workspace.js";
import { keyKindOf } from "./graph-file.js";
import { type ColumnGuess, guessColumn } from "./guess-columns.js";

const SAMPLE_ROWS = 2000;
const END_NAMES = [
  ["src", "dst"],
  ["source", "target"],
  ["source", "destination"],
  ["from", "to"],
  ["a", "b"],
  ["u", "v"],
  ["follower", "followee"],
];
const MUTUAL = /friend|mutual|knows|connection|contact|coauthor/i;

interface Sample {
  pattern: string;
  name: string;
  columns: ColumnGuess[];
  table: Table;
}

/** `users.csv` gives `user`, and the column `artist_id` gives `artist`. */
function typeName(text: string): string {
  const word = folded(text)
    .replace(/[_ -]?(id)?[_ -]?\d*$/, "")
    .replace(/[^\p{L}\p{N}_-]+/gu, "_")
    .replace(/^[^\p{L}]+|[_-]+$/gu, "");
  return word
    .replace(/ies$/, "y")
    .replace(/(ch|sh|ss|x)es$/, "$1")
    .replace(/([^su])s$/, "$1")
    .slice(0, 60);
}

async function sampleOf(workspace: Workspace, pattern: string): Promise<Sample> {
  const [first] = await expandFiles(pattern);
  const names = (await openTableFile(workspace, first, [])).header.filter(Boolean);
  const table = await Table.open(
    workspace,
    pattern,
    ".",
    names.map((name) => ({ name })),
  );
  const rows = await workspace.rows(`from ${table.sql()} limit ${SAMPLE_ROWS}`).catch(async (error: unknown) => {
    await table.diagnose(error);
    throw error;
  });
  const columns = names.map((name, at) =>
    guessColumn(
      name,
      rows.map((row) => row[at] as string | null),
    ),
  );
  const stem = basename(pattern).replace(/[.*].*$/, "");
  return {
    pattern,
    name: typeName(/^(part\b|$)/.test(stem) ? basename(dirname(first)) : stem) || "node",
    columns,
    table,
  };
}

/** The column of a node table that holds its ids. */
function idColumn({ name, columns }: Sample): ColumnGuess {
  return (
    columns.find((column) => folded(column.name) === "id") ??
    columns.find((column) => typeName(column.name) === name) ??
    columns[0]
  );
}

/** The two columns that hold the ends of edges, if this is a table of edges. */
function endsOf(sample: Sample, others: Sample[]): [ColumnGuess, ColumnGuess] | undefined {
  const { columns } = sample;
  for (const names of END_NAMES) {
    const [src, dst] = names.map((name) =>
      columns.find((column) => new RegExp(`^${name}([_ ]?id)?$|_${name}$`).test(folded(column.name))),
    );
    if (src && dst) return [src, dst];
  }
  const types = others.map(({ name }) => name);
  const refers = ({ name }: ColumnGuess): boolean =>
    types.includes(typeName(name)) || /.[_ ]id[_ ]?\d?$|Id$/.test(name);
  const id = idColumn(sample);
  const namesItself = folded(id.name) === "id" || typeName(id.name) === sample.name;
  if (columns.length < 2 || (id.isUnique && namesItself && id === columns[0])) return undefined;
  const referring = columns.filter(refers);
  if (referring.length >= 2) return [referring[0], referring[1]];
  const isPair = typeName(columns[0].name) === typeName(columns[1].name);
  return isPair || !columns[0].isUnique || types.includes(typeName(columns[0].name))
    ? [columns[0], columns[1]]
    : undefined;
}

/** The node type of an edge's end: the one that it is named after, or else the one that has most of its ids. */
async function endType(end: ColumnGuess, nodes: Sample[]): Promise<string | undefined> {
  const named = nodes.find(({ name }) => name === typeName(end.name));
  if (named) return named.name;
  const values = [...new Set(end.values)];
  let best = { name: undefined as string | undefined, share: 0.5 };
  for (const node of values.length > 0 ? nodes : []) {
    const cell = `t${node.columns.indexOf(idColumn(node))}`;
    const found = await node.table.workspace.count(
      `(select distinct ${cell} from ${node.table.sql()} where ${cell} in (${values.map(literal).join(", ")}))`,
    );
    if (found / values.length > best.share) best = { name: node.name, share: found / values.length };
  }
  return best.name;
}

/** Returns the text of a graph.yaml for `files`, with paths relative to the place where it will be saved. */
export async function guessGraphFile(files: readonly string[], savedAs = "graph.yaml"): Promise<string> {
  if (files.length === 0) throw badInput("No table was named.", "Name the files of nodes and edges.");
  return Workspace.use(async (workspace) => {
    const samples: Sample[] = [];
    for (const pattern of files) samples.push(await sampleOf(workspace, pattern));
    const ends = new Map(
      samples.map((sample) => [
        sample,
        endsOf(
          sample,
          samples.filter((other) => other !== sample),
        ),
      ]),
    );
    const nodeTables = samples.filter((sample) => !ends.get(sample));
    const nodes = new Map<string, object>();
    const edges = new Map<string, object>();
    const skipped: string[] = [];
    const reading = ({ pattern }: Sample, used: ColumnGuess[]): object => {
      const missing = [...new Set(used.flatMap((column) => column.missing))];
      return { file: relative(dirname(savedAs), pattern), ...(missing.length > 0 && { missing }) };
    };
    const add = (to: Map<string, object>, sample: Sample, source: object, used: (ColumnGuess | undefined)[]): void => {
      if (to.has(sample.name)) sample.name = `${sample.name}_${to.size + 1}`;
      to.set(sample.name, source);
      const left = sample.columns.filter((column) => !used.includes(column)).map(({ name }) => JSON.stringify(name));
      if (left.length > 0)
        skipped.push(` Not used from ${JSON.stringify(basename(sample.pattern))}: ${left.join(", ")}.`);
    };
    for (const sample of nodeTables) {
      const id = idColumn(sample);
      const features = sample.columns.filter((column) => column !== id && column.kind);
      const kinds = Object.fromEntries(features.map(({ name, kind }) => [name, kind]));
      const keys = sample.columns.filter(
        (column) => column !== id && !column.kind && keyKindOf(column.name) !== "text",
      );
      const source = {
        ...reading(sample, features),
        id: id.name,
        ...(features.length > 0 && { features: kinds }),
        ...(keys.length > 0 && { keys: keys.map(({ name }) => name) }),
      };
      add(nodes, sample, source, [id, ...features, ...keys]);
    }
    for (const sample of samples) {
      const [src, dst] = ends.get(sample) ?? [];
      if (!src || !dst) continue;
      const isGeneric = ({ name }: ColumnGuess): boolean =>
        ["", sample.name, "node", ...END_NAMES.flat()].includes(typeName(name).replace(/^.*_/, ""));
      const typeOf = async (end: ColumnGuess, otherwise: string): Promise<string> =>
        isGeneric(end)
          ? ((await endType(end, nodeTables)) ?? otherwise)
          : ((typeName(end.name) === sample.name || !/^\d+$/.test(end.values.join(""))
              ? await endType(end, nodeTables)
              : undefined) ?? typeName(end.name));
      const from = await typeOf(src, nodeTables[0]?.name ?? "user");
      const to =
        isGeneric(src) && isGeneric(dst) && !nodeTables.some(({ name }) => name === from)
          ? from
          : await typeOf(dst, from);
      for (const type of [from, to]) if (!nodes.has(type)) nodes.set(type, {});
      const rest = sample.columns.filter((column) => column !== src && column !== dst);
      const time = rest.find(({ isTime }) => isTime);
      const weight = rest.find(
        (column) => column !== time && column.kind === "number" && !column.values.some((value) => /^-\d/.test(value)),
      );
      const undirected = from === to && (MUTUAL.test(sample.name) || folded(src.name) === "a");
      const source = {
        from,
        to,
        ...(from === to && { undirected }),
        ...reading(sample, weight ? [weight] : []),
        src: src.name,
        dst: dst.name,
        weight: weight?.name,
        time: time?.name,
      };
      add(edges, sample, source, [src, dst, weight, time]);
    }
    const document = new Document({ nodes, edges });
    document.commentBefore = [
      " Guessed from the first rows of each table. Check it, then run `graphkin load` on it.",
      ...skipped,
    ].join("\n");
    visit(document, {
      Map(_, map, path) {
        map.flow = path.filter(isMap).length >= 2;
      },
    });
    return document.toString({ lineWidth: 0 });
  });
}
