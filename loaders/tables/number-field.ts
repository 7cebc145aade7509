/** Numbers as people write them: 1,234.5 or 1.234,5 or 1 234,5. What `1,234` means is decided by the other cells. */
import { quoted } from "../../core/errors.js";
import { type Field, matches } from "./field.js";
import type { Table } from "./table.js";

export type DecimalMark = "." | ",";

const SPACE = "[ '\\x{a0}\\x{202f}\\x{2009}\\x{2019}]";
const LEAD = "[+-]?[1-9]\\d{0,2}";

/** Such as 1.234 for the mark `.`: it may be a decimal mark, or set off thousands. */
const either = (mark: DecimalMark): string => `${LEAD}[${mark}]\\d{3}`;

/** True for a cell that makes sense only if `mark` is the decimal mark. */
function proves(cell: string, mark: DecimalMark): string {
  const other = mark === "." ? "," : ".";
  const fraction = matches(cell, `[+-]?(\\d*|${LEAD}((${SPACE}|[${other}])\\d{3})+)[${mark}]\\d+([eE][+-]?\\d+)?`);
  return `case when contains(${cell}, '${mark}') then ${fraction} and not ${matches(cell, either(mark))}
               when contains(${cell}, '${other}') then ${matches(cell, `${LEAD}([${other}]\\d{3}){2,}`)} end`;
}

/** The decimal mark of each of `cells`. A column that does not show its own follows the others. */
export async function decimalMarks(table: Table, cells: readonly number[], setting: string): Promise<DecimalMark[]> {
  if (cells.length === 0) return [];
  const tests = cells.flatMap((at) => [
    proves(`t${at}`, "."),
    proves(`t${at}`, ","),
    ...([".", ","] as const).map((mark) => `contains(t${at}, '${mark}') and ${matches(`t${at}`, either(mark))}`),
  ]);
  const [counts] = await table.workspace.rows(
    `select ${tests.map((test) => `count(*) filter (${test})`).join(", ")} from ${table.sql()}`,
  );
  const seen = cells.map((_, at) => counts.slice(4 * at, 4 * at + 4).map(Number));
  const shown = seen.map(([points, commas]): DecimalMark | undefined =>
    commas > points ? "," : points > 0 ? "." : undefined,
  );
  const agreed = new Set(shown.filter((mark) => mark !== undefined));
  // Semicolons are what spreadsheets write where the comma is the decimal mark, so there 1.234 is in doubt too.
  const hasSemicolons = table.files.some(({ separator }) => separator === ";");
  const marks: DecimalMark[] = [];
  for (const [at, column] of cells.entries()) {
    const mark = shown[at] ?? (agreed.size === 1 ? [...agreed][0] : undefined);
    const doubtful = seen[at][3] > 0 ? "," : seen[at][2] > 0 && hasSemicolons ? "." : undefined;
    if (!mark && doubtful) {
      throw await table.errorAt(matches(`t${column}`, either(doubtful)), `t${column}`, (text) => [
        `${table.columns[column].name} is ${quoted(text)}, which is ambiguous: "${doubtful}" may be the decimal mark, or set off thousands`,
        `Name the decimal mark in ${setting}: \`decimal: "."\` or \`decimal: ","\`.`,
      ]);
    }
    marks.push(mark ?? ".");
  }
  return marks;
}

/** The number in a cell, or null. */
export function numberSql(cell: string, mark: DecimalMark): string {
  const text = mark === "." ? cell : `translate(${cell}, ',.', '.,')`;
  // DuckDB's own cast would read 1_000.
  return `coalesce(case when not contains(${text}, '_') then try_cast(${text} as double) end,
    case when ${matches(text, `${LEAD}((${SPACE}|,)\\d{3})+(\\.\\d+)?`)} then regexp_replace(${text}, '[^-+.0-9]', '', 'g')::double end)`;
}

export function numberField(cell: string, mark: DecimalMark, name: string, remedy: string): Field {
  const value = numberSql(cell, mark);
  const fails = `${cell} is not null and not coalesce(isfinite(${value}), false)`;
  return {
    value,
    cell,
    checks: [{ fails, describe: (text) => [`${name} is ${quoted(text)}, which is not a number`, remedy] }],
  };
}
