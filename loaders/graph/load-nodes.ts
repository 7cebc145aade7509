import type { JS } from "@duckdb/node-api";
import { badInput, quoted } from "../../core/errors.js";
import { type Attribute, type AttributeValue, MAX_NODES, type NodeType } from "../../core/schema.js";
import { encodeAttributes } from "../../graph-store/attribute-codec.js";
import { type NodeRow, writeAttributes, writeIds } from "../../graph-store/bulk-build.js";
import type { BulkWriter } from "../../graph-store/key-values.js";
import { badRow } from "../tables/files.js";
import { Source } from "../tables/source.js";
import { literal, type Workspace } from "../tables/workspace.js";
import { conflictError } from "./conflicts.js";
import type { NodeSource } from "./graph-file.js";

/** The values that a node stores. A key is read as a category is. */
const storedValues = ({ attributes, keys }: NodeType): Attribute[] => [
  ...attributes,
  ...keys.map(({ name }) => ({ name, kind: "category" as const })),
];

/** The fields of a node source: the id, and then the stored values. */
export async function openNodeSource(
  workspace: Workspace,
  base: string,
  type: NodeType,
  options: NodeSource,
): Promise<Source | undefined> {
  if (options.file === undefined) return undefined;
  const specs = [
    { column: options.id, kind: "id" as const },
    ...storedValues(type).map(({ name, kind }) => ({ column: name, kind })),
  ];
  const source = await Source.open(workspace, base, `nodes.${type.name}`, { ...options, file: options.file }, specs);
  if (!options.verbatim && source.table.files.every(({ separator }) => separator))
    await source.reading(() => refuseTotals(source));
  return source;
}

async function refuseTotals({ table, setting }: Source): Promise<void> {
  const [[last]] = await table.workspace.rows(`select arg_max(t0, ordinal) from ${table.sql(true)}`);
  if (!/^(grand )?totals?:?$/i.test(String(last))) return;
  const [{ path, row }] = await table.find(`t0 = ${literal(String(last))}`, []);
  throw badRow(
    path,
    row,
    `${quoted(String(last))} looks like a row of totals`,
    `Remove it. If it is a node, add \`verbatim: true\` to ${setting}.`,
  );
}

/** The fields of a source that hold ids of the node type being numbered. */
export interface IdFields {
  source: Source;
  fields: number[];
}

export interface Dictionary {
  /** A DuckDB table of (id, node). */
  table: string;
  count: number;
  /** The nodes that only edges name. */
  implied: number;
}

/** Numbers the ids of a node type in the order of their bytes, so that the order of the rows does not matter. */
export async function loadDictionary(
  workspace: Workspace,
  writer: BulkWriter,
  type: string,
  own: Source | undefined,
  ends: IdFields[],
): Promise<Dictionary> {
  const [seen, table] = [workspace.fresh("seen"), workspace.fresh("dictionary")];
  await workspace.run(`create table ${seen} (id varchar)`);
  const collect = ({ source, fields }: IdFields): Promise<void> =>
    source.reading(() =>
      workspace.run(
        `insert into ${seen} select distinct unnest([${fields.map((at) => `f${at}`).join(", ")}]) from ${source.sql()}`,
      ),
    );
  if (own) await collect({ source: own, fields: [0] });
  const listed = await workspace.count(seen);
  for (const each of ends) await collect(each);
  await workspace.run(
    `create table ${table} as select id, try_cast(row_number() over (order by id) - 1 as integer) as node from (select distinct id from ${seen}) order by node`,
  );
  await workspace.run(`drop table ${seen}`);
  const count = await workspace.count(table);
  if (count > MAX_NODES)
    throw badInput(`There are ${count} nodes of type ${type}.`, `A type holds at most ${MAX_NODES}: split it.`);
  async function* ids(): AsyncGenerator<string[]> {
    for await (const rows of workspace.stream(`select id from ${table}`)) yield rows.map(([id]) => String(id));
  }
  await writeIds(writer, type, ids());
  return { table, count, implied: count - listed };
}

export async function loadAttributes(
  writer: BulkWriter,
  type: NodeType,
  source: Source,
  dictionary: Dictionary,
  rule: NodeSource["duplicates"],
): Promise<void> {
  const stored = storedValues(type);
  if (stored.length === 0) return;
  const { workspace } = source.table;
  const fields = stored.map((_, at) => at + 1);
  const toValue = (value: JS, at: number): AttributeValue =>
    value !== null && stored[at].kind === "vector" ? Float32Array.from(value as number[]) : (value as AttributeValue);
  const conflict = async (node: number, among: number[]): Promise<Error> => {
    const [[id]] = await workspace.rows(`select id from ${dictionary.table} where node = ${node}`);
    return conflictError(source, `${type.name} ${quoted(String(id))}`, `t0 = ${literal(String(id))}`, among);
  };
  const summed = (at: number): boolean => rule === "sum" && stored[at].kind === "number";
  const fixed = (values: AttributeValue[]): Buffer => encodeAttributes(values.filter((_, at) => !summed(at)));
  const merge = (earlier: AttributeValue[], later: AttributeValue[]): AttributeValue[] =>
    later.map((value, at) => (summed(at) && earlier[at] !== null ? Number(earlier[at]) + Number(value) : value));

  async function* rows(): AsyncGenerator<NodeRow[]> {
    // Summands come in a fixed order, so that rounding does not depend on the order of the rows.
    const ties =
      rule === "last" ? ["ordinal"] : fields.filter((field) => summed(field - 1)).map((field) => `f${field}`);
    const sql = `select node, ${fields.map((at) => `f${at}`).join(", ")} from ${source.sql(rule === "last")}
      join ${dictionary.table} on id = f0 order by ${["node", ...ties].join(", ")}`;
    let current: NodeRow | undefined;
    for await (const batch of workspace.stream(sql)) {
      const complete: NodeRow[] = [];
      for (const [node, ...cells] of batch) {
        const values = cells.map(toValue);
        if (current && current[0] === node) {
          if (rule !== "last" && !fixed(current[1]).equals(fixed(values)))
            throw await conflict(
              current[0],
              fields.filter((field) => !summed(field - 1)),
            );
          current[1] = merge(current[1], values);
          continue;
        }
        if (current) complete.push(current);
        current = [Number(node), values];
      }
      yield complete;
    }
    if (current) yield [current];
  }
  await source.reading(() => writeAttributes(writer, type.name, rows()));
}
