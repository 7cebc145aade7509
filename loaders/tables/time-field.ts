/** Times as people write them. A column is read in one way, which its cells must show or the user must name. */
import { sum } from "../../core/arrays.js";
import { EPOCH_LIMITS, type TimeFormat } from "../../core/time.js";
import { cellCheck, type Field } from "./field.js";
import { addKey, type Setting } from "./remedies.js";
import type { Table } from "./table.js";
import { literal } from "./workspace.js";

const CLOCKS = [
  "",
  " %H:%M",
  " %H:%M:%S",
  " %H:%M:%S.%f",
  " %I:%M %p",
  " %I:%M:%S %p",
  " %H:%M%z",
  " %H:%M:%S%z",
  " %H:%M:%S %z",
];
const UNAMBIGUOUS_DAYS = ["%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y", "%a %d %b %Y"];
/** A count since 1970 that a spreadsheet has set off in thousands. */
export const GROUPED_COUNT = /^\d{1,3}([,.\s]\d{3}){2,}$/;
const NUMERIC_DAY = "^(\\d\\d?)([-/.])(\\d\\d?)[-/.](\\d{4})";
/** Days from a spreadsheet's day 0 to 1970, and the day numbers that are likelier dates (1954 to 2119) than seconds. */
const SPREADSHEET = { epoch: 25_569, from: 20_000, to: 80_000 };
/** The years 1000 to 9999. An earlier one is a two-digit year or a slip. */
const VALID_MILLISECONDS = "between -30610224000000 and 253402300799999";

function textSql(cell: string, order: TimeFormat): string {
  const swapped = order === "month-first" ? "\\4-\\1-\\3" : "\\4-\\3-\\1";
  const yearFirst = `regexp_replace(regexp_replace(${cell}, '${NUMERIC_DAY}', '${swapped}'), '^(\\d{4})[/.](\\d\\d?)[/.]', '\\1-\\2-')`;
  const plain = `regexp_replace(regexp_replace(replace(${yearFirst}, ', ', ' '), '(\\d)T(\\d)', '\\1 \\2'), '(Z| UTC| GMT)$', '')`;
  const formats = UNAMBIGUOUS_DAYS.flatMap((day) => CLOCKS.map((clock) => literal(day + clock)));
  const iso = `case when ${cell}[5] = '-' and ${cell}[8] = '-' and ${cell}[-2:] not ilike '_m' then try_cast(${cell} as timestamptz) end`;
  return `epoch_ms(coalesce(${iso}, try_strptime(${plain}, [${formats.join(", ")}])))::double`;
}

function countSql(cell: string, format: TimeFormat | undefined, least: number, most: number): string {
  const count = `try_cast(${cell} as double)`;
  if (format === "spreadsheet") return `round((${count} - ${SPREADSHEET.epoch}) * 86400) * 1000`;
  if (format === "seconds" || format === "milliseconds") return `round(${count} * ${format === "seconds" ? 1000 : 1})`;
  for (const [digits, scale] of [
    ["%Y%m%d", 1],
    ["%Y%m%d%H%M%S", 1e6],
  ] as const) {
    if (least >= 19_000_101 * scale && most < 21_010_101 * scale)
      return `epoch_ms(try_strptime(${cell}, '${digits}'))::double`;
  }
  const unit = EPOCH_LIMITS.filter((limit) => Math.max(-least, most) >= limit).length;
  return `round(${count} * ${1000 ** (1 - unit)})`;
}

/** Milliseconds since 1970. A time with no zone is UTC. `setting` names where `time_format` would go. */
export async function timeField(
  table: Table,
  column: number,
  format: TimeFormat | undefined,
  setting: Setting,
): Promise<Field> {
  const cell = `t${column}`;
  const { name } = table.columns[column];
  const isNumericDay = `(${cell}[2] in ('/', '-', '.') or ${cell}[3] in ('/', '-', '.'))`;
  // Unlike `and`, `case` spares the other cells the regular expression.
  const part = (group: number): string =>
    `case when ${isNumericDay} then regexp_extract(${cell}, '${NUMERIC_DAY}', ${group}) end`;
  const [first, second] = [1, 3].map((group) => `try_cast(${part(group)} as int)`);
  // Dots are the day-first custom everywhere that uses them.
  const doubtful = `${part(2)} <> '.' and ${first} <> ${second}`;
  const [[sample] = []] = await table.pooled(`select ${cell} from ${table.sql()} where ${cell} is not null limit 1`);
  const digits = GROUPED_COUNT.test(String(sample))
    ? `regexp_replace(${cell}, '[,. \\x{a0}\\x{202f}](\\d{3})', '\\1', 'g')`
    : cell;
  const count = `try_cast(${digits} as double)`;
  const summaries = await table.pooled(
    `select min(${count}) filter (isfinite(${count})), max(${count}) filter (isfinite(${count})), count(${cell}), count(${count}),
       count(*) filter (${first} > 12), count(*) filter (${second} > 12), count(*) filter (${doubtful})
     from ${table.sql()}`,
  );
  const all = (at: number): number[] => summaries.flatMap((each) => (each[at] === null ? [] : Number(each[at])));
  const extremes = all(0).length > 0 ? [...all(0), ...all(1)] : [0];
  const least = Math.min(...extremes);
  const most = Math.max(...extremes);
  const [cells, counts, dayFirst, monthFirst, inDoubt] = [2, 3, 4, 5, 6].map((at) => sum(all(at)));
  const ambiguous = (condition: string, between: string, ...formats: TimeFormat[]): Promise<Error> => {
    const remedy = `${addKey(setting, "timeFormat", ...formats)}, or write dates like 2026-01-31.`;
    return table.errorAt(cell, cellCheck(condition, name, `which is ambiguous: ${between}`, remedy));
  };
  const isCount = 2 * counts > cells;
  if (!format && isCount && least >= SPREADSHEET.from && most <= SPREADSHEET.to) {
    throw await ambiguous(
      `${cell} is not null`,
      "it may be a spreadsheet's date number, or seconds since 1970",
      "spreadsheet",
      "seconds",
    );
  }
  if (!format && inDoubt > 0 && dayFirst + monthFirst === 0) {
    throw await ambiguous(doubtful, "the day may come first, or the month", "day-first", "month-first");
  }
  const order = format ?? (monthFirst > dayFirst ? "month-first" : "day-first");
  const value = isCount ? countSql(digits, format, least, most) : textSql(cell, order);
  const fails = `${cell} is not null and not coalesce(${value} ${VALID_MILLISECONDS}, false)`;
  const remedy = "Write the whole column in one way, such as 2026-01-31 or 2026-01-31T10:00:00Z.";
  const check = cellCheck(fails, name, "which is not a time like the others in its column", remedy);
  return { value, cell, checks: [check] };
}
