/** An id is exact text. What is plainly not the id that was meant is refused, unless the source is `verbatim`. */
import { quoted } from "../../core/errors.js";
import { MAX_ID_BYTES } from "../../core/schema.js";
import { type Check, type Field, matches } from "./field.js";
import { INEXACT_FROM } from "./file-contract.js";
import { NEVER_IDS, NULLS } from "./no-value.js";
import { addKey, type Setting } from "./remedies.js";
import type { Table } from "./table.js";
import { literal } from "./workspace.js";

const ID_SAMPLE = 1000;

/** The spellings that mean no id in a column like `sample`. Among words, `null` may be a word. */
export function nullSpellings(sample: readonly string[]): string[] {
  const ids = sample.filter((text) => !NULLS.includes(text));
  return ids.filter((id) => /[\d@]/.test(id)).length > 0.9 * ids.length ? NULLS : NEVER_IDS;
}

export interface IdOptions {
  verbatim?: boolean;
  /** Whether the ids become nodes, so that one such as `\N` would be a hub. */
  makesNodes?: boolean;
  /** For a row that has none. */
  remedy?: string;
}

export async function idField(
  table: Table,
  column: number,
  { verbatim, makesNodes, remedy = "Fill it in, or remove the row." }: IdOptions,
  setting: Setting,
): Promise<Field> {
  const cell = `t${column}`;
  const { name } = table.columns[column];
  const rows = verbatim
    ? []
    : await table.pooled(`select ${cell} from (from ${table.sql()} limit ${ID_SAMPLE}) where ${cell} is not null`);
  const sample = rows.slice(0, ID_SAMPLE).map(([text]) => String(text));
  const nulls = makesNodes && !verbatim ? nullSpellings(sample) : [];
  const isNull = `case when strlen(${cell}) < 10 and (${cell} < '0' or ${cell} >= ':') then list_contains([${nulls.map(literal)}], ${cell}) end`;
  const value = nulls.length > 0 ? `case when ${isNull} then null else ${cell} end` : cell;
  const checks: Check[] = [
    {
      fails: `${value} is null or (starts_with(${cell}, ' ') and trim(${cell}) = '')`,
      describe: (text) => [
        `the id in column ${quoted(name)} is ${text.trim() ? `${text}, which means that it is missing` : "empty"}`,
        remedy,
      ],
    },
    {
      fails: `strlen(${cell}) > ${MAX_ID_BYTES}`,
      describe: (text) => [
        `the id ${quoted(text)} has over ${MAX_ID_BYTES} bytes`,
        "Use shorter ids, or hashes of them.",
      ],
    },
  ];
  if (verbatim) return { value, cell, checks };
  const orVerbatim =
    setting === undefined ? "" : ` Are the ids really spelled so? ${addKey(setting, "verbatim", "true")}.`;
  const describe = (text: string): [string, string] => [
    `the id ${quoted(text)} in column ${quoted(name)} was saved as a decimal number, so it will not match the id that it was`,
    `Export that column as text.${orVerbatim}`,
  ];
  const ids = sample.filter((text) => !nulls.includes(text));
  const isPointed = ids.length > 0 && ids.every((id) => /^-?\d+\.0+$/.test(id));
  const rounded = `contains(${cell}, '+') and ${matches(cell, "\\d([.,]\\d+)?E\\+\\d\\d")}`;
  checks.push({ fails: isPointed ? matches(cell, "-?\\d+\\.0+") : rounded, describe });
  const limit = Math.min(...table.files.map((file) => INEXACT_FROM[file.typeOf(name)] ?? Number.POSITIVE_INFINITY));
  if (Number.isFinite(limit))
    checks.push({
      fails: `regexp_matches(${cell}, '[.e]') and abs(try_cast(${cell} as double)) >= ${limit}`,
      describe,
    });
  return { value, cell, checks };
}
