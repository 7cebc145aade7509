/** Categories, tokens and vectors. */
import { cellCheck, type Field, matches } from "./field.js";
import type { Table } from "./table.js";

const JSON_LIST = (cell: string): string => `starts_with(${cell}, '[') and json_valid(${cell})`;

/** What sets tokens apart in a cell that is not a JSON list. */
export const TOKEN_SEPARATORS = "[\\s,;|]+";

export function categoryField(cell: string): Field {
  return { value: `nullif(nfc_normalize(trim(${cell})), '')`, cell, checks: [] };
}

export function tokensField(cell: string): Field {
  const text = `nfc_normalize(${cell})`;
  // A list as Python prints it, ['a', 'b'], is how data frames save one.
  const list = `case when ${JSON_LIST(cell)} then json_extract_string(${text}, '$[*]')
    when starts_with(${cell}, '[''') and try_cast(${text} as varchar[]) is not null then ${text}::varchar[]
    else regexp_split_to_array(${text}, '${TOKEN_SEPARATORS}') end`;
  return { value: `nullif(list_filter(${list}, lambda token: token <> ''), [])`, cell, checks: [] };
}

export async function vectorField(table: Table, column: number): Promise<Field> {
  const cell = `t${column}`;
  const { name } = table.columns[column];
  const items = `regexp_split_to_array(trim(${cell}, '[]() \n'), '\\s*[,;|]\\s*|\\s+')`;
  const value = table.isFloats[column]
    ? `nullif(${cell}, [])`
    : `case when ${cell} <> '[]' then list_transform(${items}, lambda item: try_cast(item as float)) end`;
  const [[width] = [0]] = await table.pooled(
    `select len(${value}) from ${table.sql()} where ${value} is not null limit 1`,
  );
  const isDecimalComma = table.isFloats[column]
    ? "false"
    : matches(cell, "[^.]*\\d,\\d[^.]*\\d[ ;|]+-?\\d[^.]*|[^.]*\\d[ ;|]+-?\\d+,\\d[^.]*|-?\\d+,\\d+[ ;|]+[^.]*");
  const isBad = `list_count(${value}) < len(${value}) or not isfinite(list_sum(${value})) or ${isDecimalComma}`;
  const isUneven = `len(${value}) <> ${width}`;
  const checks = [
    cellCheck(isBad, name, "which is not a list of numbers", "Write it like [0.5, -1.25], or leave it empty."),
    cellCheck(isUneven, name, `and the first vector has ${width} numbers`, "Give every vector the same length."),
  ];
  return { value, cell, bytes: 4 * Number(width), checks };
}
