/**
 * Numbers as people write them: 1,234.5 or 1.234,5 or 1 234,5; $12 or 12 €; 15%, which is 0.15; (12), which is -12.
 * What `1,234` means is decided by the other cells.
 */
import { groupBy, sum } from "../../core/arrays.js";
import { cellCheck, type Field, matches } from "./field.js";
import { addKey, type Setting } from "./remedies.js";
import type { Table } from "./table.js";
import { literal } from "./workspace.js";

export type DecimalMark = "." | ",";

/** How a column writes its numbers. */
export interface NumberStyle {
  mark: DecimalMark;
  /** Whether every cell is a number as a program writes it. */
  isPlain: boolean;
  /** The commonest currency, where there are several. */
  currency?: string;
}

/** This pattern means the same to JavaScript and to DuckDB. */
export const CURRENCY =
  "(?:US|CA?|AU?|NZ|HK|MX|R|S)\\$|\\p{Sc}|USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|INR|BRL|MXN|KRW|SEK|NOK|DKK|PLN|kr\\.?|zł|Kč|元|円";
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

/** A cell without its currency or percent sign, and with a plain minus and digits. */
function undressed(cell: string): string {
  const signed = `regexp_replace(translate(${cell}, '−－０１２３４５６７８９．，％', '--0123456789.,%'), '^\\((.+)\\)$', '-\\1')`;
  const dressed = `^([+-]?)(?:${CURRENCY})${SPACE}*(.+)$|^(.+?)${SPACE}*(?:${CURRENCY}|%)$`;
  return `regexp_replace(${signed}, ${literal(dressed)}, '\\1\\2\\3')`;
}

// DuckDB's own cast would read 1_000.
const cast = (text: string): string => `case when not contains(${text}, '_') then try_cast(${text} as double) end`;
const currencyOf = (cell: string): string => `nullif(regexp_extract(${cell}, ${literal(CURRENCY)}), '')`;

interface Survey {
  points: number;
  commas: number;
  pointsInDoubt: number;
  commasInDoubt: number;
  odd: number;
  /** The commonest first. */
  currencies: string[];
}

/** What the cells other than plain whole numbers show, for each column that has any. */
async function survey(table: Table, columns: readonly number[]): Promise<Map<number, Survey>> {
  const inDoubt = (mark: DecimalMark): string => `contains(bare, '${mark}') and ${matches("bare", either(mark))}`;
  const tests = [proves("bare", "."), proves("bare", ","), inDoubt("."), inDoubt(","), "is_odd"];
  // The columns are stacked into one: side by side, each aggregate would keep room for every column.
  const rows = await table.pooled(
    `with cells as (select unnest([${columns}]) as place, unnest([${columns.map((at) => `t${at}`)}]) as cell from ${table.sql()}),
       judged as (select *, not coalesce(isfinite(${cast("cell")}), false) as is_odd from cells where not ${matches("cell", "\\d{1,18}")}),
       parted as (select *, if(is_odd, ${undressed("cell")}, cell) as bare, if(is_odd, ${currencyOf("cell")}, null) as currency from judged)
     select place, currency, count(*), ${tests.map((test) => `count(*) filter (${test})`)} from parted group by all order by all`,
  );
  const surveys = new Map<number, Survey>();
  for (const [place, groups] of groupBy(rows, ([place]) => Number(place))) {
    const total = (at: number, among = groups): number => sum(among.map((row) => Number(row[at])));
    const [points, commas, pointsInDoubt, commasInDoubt, odd] = tests.map((_, at) => total(3 + at));
    const byCurrency = groupBy(groups, ([, currency]) => currency as string | null);
    const cellsIn = (currency: string): number => total(2, byCurrency.get(currency));
    const named = [...byCurrency.keys()].filter((currency) => currency !== null);
    const currencies = named.sort().sort((a, b) => cellsIn(b) - cellsIn(a));
    surveys.set(place, { points, commas, pointsInDoubt, commasInDoubt, odd, currencies });
  }
  return surveys;
}

const shownMark = ({ points, commas }: Survey): DecimalMark | undefined =>
  commas > points ? "," : points > 0 ? "." : undefined;

/** The style of each of `columns`. One that does not show its decimal mark follows the others. */
export async function numberStyles(
  table: Table,
  columns: readonly number[],
  given: DecimalMark | undefined,
  setting: Setting,
): Promise<Map<number, NumberStyle>> {
  const styles = new Map(columns.map((column): [number, NumberStyle] => [column, { mark: ".", isPlain: true }]));
  if (columns.length === 0) return styles;
  const surveys = await survey(table, columns);
  const agreed = new Set([...surveys.values()].flatMap((each) => shownMark(each) ?? []));
  // Semicolons are what spreadsheets write where the comma is the decimal mark, so there 1.234 is in doubt too.
  const separators = await table.team.meet(
    "separators",
    table.files.map(({ grid }) => grid?.separator),
  );
  const hasSemicolons = separators.flat().includes(";");
  for (const column of columns) {
    const seen = surveys.get(column);
    if (!seen) continue;
    const mark = given ?? shownMark(seen) ?? (agreed.size === 1 ? [...agreed][0] : undefined);
    const doubtful = seen.commasInDoubt > 0 ? "," : seen.pointsInDoubt > 0 && hasSemicolons ? "." : undefined;
    if (!mark && doubtful) {
      const fails = matches(undressed(`t${column}`), either(doubtful));
      const fault = `which is ambiguous: "${doubtful}" may be the decimal mark, or set off thousands`;
      const remedy = `${addKey(setting, "decimal", '"."', '","')}.`;
      throw await table.errorAt(`t${column}`, cellCheck(fails, table.columns[column].name, fault, remedy));
    }
    const currency = seen.currencies.length > 1 ? seen.currencies[0] : undefined;
    styles.set(column, { mark: mark ?? ".", isPlain: seen.odd === 0 && mark !== ",", currency });
  }
  return styles;
}

/** The number in a cell, or null. */
function numberSql(cell: string, mark: DecimalMark): string {
  const pointed = (text: string): string => (mark === "." ? text : `translate(${text}, ',.', '.,')`);
  const isGrouped = matches("bare", `${LEAD}((${SPACE}|,)\\d{3})+(\\.\\d+)?`);
  // An exponent is exact, where a division by 100 would round twice.
  const digits = `if(${isGrouped}, regexp_replace(bare, '[^-+.0-9]', '', 'g'), bare) || if(regexp_matches(raw, '[%％]'), 'e-2', '')`;
  // A lambda over one item gives a name to a term that is used several times.
  const inner = `list_transform([${pointed(undressed("raw"))}], lambda bare: ${cast(digits)})[1]`;
  return `list_transform([${cell}], lambda raw: coalesce(${cast(pointed("raw"))}, ${inner}))[1]`;
}

/** Its first check is that the cell is a number. */
export function numberField(cell: string, style: NumberStyle, name: string, remedy: string): Field {
  const value = style.isPlain ? `${cell}::double` : numberSql(cell, style.mark);
  const fails = style.isPlain ? "false" : `${cell} is not null and not coalesce(isfinite(${value}), false)`;
  const checks = [cellCheck(fails, name, "which is not a number", remedy)];
  if (style.currency !== undefined) {
    const differs = `${currencyOf(cell)} <> ${literal(style.currency)}`;
    const fault = `and other amounts in its column are in ${style.currency}`;
    checks.push(cellCheck(differs, name, fault, "Convert them to one currency."));
  }
  return { value, cell, checks };
}
