import type { JS } from "@duckdb/node-api";
import { quoted } from "../../core/errors.js";
import { type AttributeValue, type NodeType, storedValues } from "../../core/schema.js";
import { encodeAttributes } from "../../graph-store/attribute-codec.js";
import { type NodeRow, writeAttributes } from "../../graph-store/bulk-build.js";
import type { BulkWriter } from "../../graph-store/key-values.js";
import { badRow } from "../tables/files.js";
import { Source } from "../tables/source.js";
import { literal, type Workspace } from "../tables/workspace.js";
import { conflictError } from "./conflicts.js";
import type { Dictionary } from "./dictionary.js";
import type { NodeSource } from "./graph-file.js";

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

/** Returns the length of each vector attribute, by `TYPE.ATTRIBUTE`. */
export async function loadAttributes(
  writer: BulkWriter,
  type: NodeType,
  source: Source,
  dictionary: Dictionary,
  rule: NodeSource["duplicates"],
): Promise<Record<string, number>> {
  const lengths: Record<string, number> = {};
  const stored = storedValues(type);
  if (stored.length === 0) return lengths;
  const { workspace } = source.table;
  const fields = stored.map((_, at) => at + 1);
  const toValue = (value: JS, at: number): AttributeValue => {
    if (value === null || stored[at].kind !== "vector") return value as AttributeValue;
    lengths[`${type.name}.${stored[at].name}`] = (value as number[]).length;
    return Float32Array.from(value as number[]);
  };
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
  return lengths;
}
