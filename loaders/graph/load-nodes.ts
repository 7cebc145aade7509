import { quoted } from "../../core/errors.js";
import { type NodeType, storedValues } from "../../core/schema.js";
import { type NodeRow, writeAttributes } from "../../graph-store/bulk-build.js";
import type { BulkWriter } from "../../graph-store/key-values.js";
import { badRow } from "../tables/files.js";
import type { LoadTeam } from "../tables/load-team.js";
import { addKey } from "../tables/remedies.js";
import { Source } from "../tables/source.js";
import { literal, sortedBy, type Workspace } from "../tables/workspace.js";
import { AttributeRows } from "./attribute-rows.js";
import { conflictError } from "./conflicts.js";
import type { Dictionary } from "./dictionary.js";
import type { NodeSource } from "./graph-file.js";
import { Shuffle } from "./shuffle.js";

/** The fields of a node source: the id, and then the stored values. */
export async function openNodeSource(
  workspace: Workspace,
  base: string,
  type: NodeType,
  options: NodeSource,
  team: LoadTeam,
): Promise<Source | undefined> {
  const { file } = options;
  if (file === undefined) return undefined;
  const specs = [
    { column: options.id, kind: "id" as const, makesNodes: true },
    ...storedValues(type).map(({ name, kind }) => ({ column: name, kind })),
  ];
  const source = await Source.open(workspace, base, `nodes.${type.name}`, { ...options, file }, specs, team);
  const hasLastRow = team.rank === team.size - 1;
  if (hasLastRow && !options.verbatim && source.table.files.every(({ grid }) => grid))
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
    `Remove it. Is it a node? ${addKey(setting, "verbatim", "true")}.`,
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
  const stored = storedValues(type);
  if (stored.length === 0) return {};
  const { workspace, team } = source.table;
  const shuffle = new Shuffle(workspace, team);
  const attributes = new AttributeRows(stored, rule);
  const conflict = async (node: number): Promise<Error> => {
    const [[id]] = await workspace.rows(`select id from ${dictionary.table} where node = ${node}`);
    const among = attributes.fixed.map((at) => at + 1);
    return conflictError(source, `${type.name} ${quoted(String(id))}`, `t0 = ${literal(String(id))}`, among);
  };

  async function* rows(): AsyncGenerator<NodeRow[]> {
    // Summands come in a fixed order, so that rounding does not depend on the order of the rows.
    const ties = rule === "last" ? ["ordinal"] : attributes.summed.map((at) => `f${at + 1}`);
    const joined = `(select * exclude (id, f0) from ${source.sql(rule === "last")} join ${dictionary.table} on id = f0)`;
    const numbered = team.size === 1 ? joined : workspace.fresh("attributes");
    if (team.size > 1) await workspace.run(`create table ${numbered} as from ${joined}`);
    const columns = ["node", ...stored.map((_, at) => `f${at + 1}`)];
    const sql = `select ${columns.join(", ")} from ${await shuffle.byNode(numbered, "node")}`;
    let current: NodeRow | undefined;
    for await (const batch of workspace.stream(sortedBy(sql, ["node", ...ties]))) {
      const complete: NodeRow[] = [];
      for (const [node, ...cells] of batch) {
        const values = attributes.valuesOf(cells);
        if (current && current[0] === node) {
          const merged = attributes.merged(current[1], values);
          if (!merged) throw await conflict(current[0]);
          current[1] = merged;
          continue;
        }
        if (current) complete.push(current);
        current = [Number(node), values];
      }
      yield complete;
    }
    if (current) yield [current];
    if (team.size > 1) await workspace.run(`drop table ${numbered}`);
  }
  await source.holdingRows(() => writeAttributes(writer, type.name, rows()));
  await shuffle.clear();
  return Object.fromEntries([...attributes.lengths].map(([name, length]) => [`${type.name}.${name}`, length]));
}
