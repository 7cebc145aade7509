import type { JS } from "@duckdb/node-api";
import type { Condition, ExpressionValue } from "../../core/expression.js";
import type { Field } from "./field.js";
import type { Table } from "./table.js";

/** A name in a condition, with the field that gives its values. */
export interface Operand {
  name: string;
  field: Field;
  convert(value: JS): ExpressionValue;
}

/**
 * The SQL test for the rows that meet a CEL condition. CEL runs here, once for each distinct combination of the cells
 * that it names, and DuckDB keeps the rows whose combination passed.
 */
export async function keptRows(
  table: Table,
  condition: Condition,
  operands: Operand[],
  checked: (field: Field) => string,
): Promise<string> {
  if (operands.length === 0) return String(condition.holds({}));
  const { workspace } = table;
  const [combinations, kept] = [workspace.fresh("combinations"), workspace.fresh("kept")];
  const key = `to_json(row(${operands.map(({ field }) => field.cell).join(", ")}))::varchar`;
  const cells = [...new Set(operands.map(({ field }) => field.cell))].join(", ");
  const values = operands.map(({ field }, at) => `${checked(field)} as v${at}`).join(", ");
  await workspace.run(
    `create table ${combinations} as select ${key} as combination, ${values} from (select distinct ${cells} from ${table.sql()})`,
  );
  await workspace.run(`create table ${kept} (combination varchar)`);
  const appender = await workspace.connection.createAppender(kept);
  for await (const rows of workspace.stream(`from ${combinations}`)) {
    for (const [combination, ...row] of rows) {
      if (!condition.holds(Object.fromEntries(operands.map(({ name, convert }, at) => [name, convert(row[at])]))))
        continue;
      appender.appendVarchar(String(combination));
      appender.endRow();
    }
  }
  appender.closeSync();
  await workspace.run(`drop table ${combinations}`);
  return `${key} in (from ${kept})`;
}
