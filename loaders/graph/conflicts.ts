import { badInput, type GraphkinError } from "../../core/errors.js";
import { addKey } from "../tables/remedies.js";
import type { Source } from "../tables/source.js";

/** The error for two rows about one thing that disagree. `same` is the SQL test for the rows about `subject`. */
export async function conflictError(
  source: Source,
  subject: string,
  same: string,
  fields: readonly number[],
): Promise<GraphkinError> {
  const values = fields.map((at) => `${source.fields[at].value}::varchar`);
  const rows = await (await source.whole()).find(same, values, 10_000);
  const [first] = rows;
  const differs = (row: typeof first): number => row.values.findIndex((value, at) => value !== first.values[at]);
  const second = rows.find((row) => differs(row) >= 0) ?? rows[rows.length - 1];
  const at = Math.max(0, differs(second));
  const [earlier, later] = [first, second].map((row) =>
    JSON.stringify(
      String(row.values[at] ?? "")
        .replace(/\.0$/, "")
        .slice(0, 60),
    ),
  );
  const place = first.path === second.path ? `row ${first.row}` : `${first.path}, row ${first.row}`;
  return badInput(
    `${second.path}, row ${second.row}: ${subject} is a duplicate of ${place} and disagrees with it: ${source.table.columns[fields[at]].name} is ${later} here and ${earlier} there.`,
    `${addKey(source.setting, "duplicates", "sum", "last")}, or remove one of the rows.`,
  );
}
