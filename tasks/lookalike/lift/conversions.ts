/** A table of conversions, as a shop exports its orders: who, when and for how much. */
import { option } from "../../../core/controls.js";
import { badInput, quoted } from "../../../core/errors.js";
import { type Progress, silent } from "../../../core/progress.js";
import { type CellFormats, readCellValues } from "../../../loaders/cell-values.js";
import type { ExportMembers } from "../../../loaders/people/export-record.js";
import type { People } from "../../../loaders/people/people.js";
import { type ResolvedRows, resolveRows } from "../../../loaders/people/resolver.js";
import { findColumn } from "../../../loaders/tables/column-names.js";
import { badRow, expandFiles } from "../../../loaders/tables/files.js";

export interface ConversionOptions extends CellFormats {
  /** A file, or a pattern of files. */
  conversions: string;
  /** The columns, or `none`. By default they are found by their names. */
  time?: string;
  revenue?: string;
  /** `id` or a key, to find people by it alone. */
  match?: string;
}

export interface Conversion {
  member: number;
  /** Infinite where the table has no times. */
  time: number;
  /** Negative for a refund. */
  revenue: number;
}

export interface Conversions {
  /** The rows that name a member of the export. */
  ofMembers: Conversion[];
  /** The other rows: of other users of the graph, of nobody that it knows, and with no id or key. */
  others: { outside: number; unknown: number; blank: number };
  columns: { time?: string; revenue?: string };
}

/** The names that a column goes by, in words. An earlier pattern is surer. */
const EVENT = "order|purchase|conversion|converted|event|transaction|payment|paid|sale";
const MOMENT = "date|time|datetime|timestamp|day|ts|when|at|on";
const NAMES = {
  time: [`(${EVENT}) ?(${MOMENT})( utc)?|(${MOMENT}) of (${EVENT})`, `(${MOMENT})( utc)?`, `.*\\b(${MOMENT})\\b.*`],
  revenue: [
    "revenue",
    `((${EVENT}|grand) ?)?(revenue|value|amount|total)( \\w{3})?|total (revenue|value|amount|price)`,
    "(?!.*\\b(lifetime|tax|shipping|discount|refund|refunded|items|quantity)\\b).*\\b(revenue|value|amount|total|price|spend|sales)\\b.*",
  ],
};

const wordsOf = (name: string): string =>
  name
    .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim()
    .toLowerCase();

function columnFor(role: keyof typeof NAMES, given: string | undefined, batch: ResolvedRows): string | undefined {
  const { source, header, survey } = batch;
  if (given === "none") return undefined;
  if (given !== undefined) return header[findColumn(header, given, source)];
  const free = header.filter((_, at) => !survey.columns.some((column) => column.at === at));
  for (const pattern of NAMES[role]) {
    const found = free.filter((name) => new RegExp(`^(${pattern})$`).test(wordsOf(name)));
    if (found.length > 1)
      throw badInput(
        `${source}: the ${role} of a conversion may be in ${found.map(quoted).join(" or ")}.`,
        `Name its column with ${option(role)}.`,
      );
    if (found.length === 1) return found[0];
  }
  if (role === "revenue") return undefined;
  throw badInput(
    `${source}: no column is named like a time, so earlier conversions cannot be told from later ones.`,
    `Name it with ${option("time")}, or set that to none if every row came after the export.`,
  );
}

async function readFile(
  path: string,
  people: People,
  members: ExportMembers,
  options: ConversionOptions,
  { ofMembers, others }: Omit<Conversions, "columns">,
  progress: Progress,
): Promise<Conversions["columns"]> {
  let columns: Conversions["columns"] | undefined;
  const found: { member: number; row: number; time: string; revenue: string }[] = [];
  for await (const batch of resolveRows(people, path, { purpose: "seeds", match: options.match })) {
    if (!columns) for (const notice of batch.survey.notices) progress.notice(`${path}: ${notice}`);
    columns ??= { time: columnFor("time", options.time, batch), revenue: columnFor("revenue", options.revenue, batch) };
    const [timeAt, revenueAt] = [columns.time, columns.revenue].map((name) => (name ? batch.header.indexOf(name) : -1));
    for (const [line, member] of (await members.find(people, batch.rows)).entries()) {
      const { row, cells, status } = batch.rows[line];
      if (member >= 0) found.push({ member, row, time: cells[timeAt] ?? "", revenue: cells[revenueAt] ?? "" });
      else others[status === "matched" ? "outside" : status]++;
    }
  }
  const valuesOf = async (role: "time" | "revenue"): Promise<Map<string, number> | undefined> => {
    const column = columns?.[role];
    if (column === undefined) return undefined;
    const texts = new Set(found.map((each) => each[role]));
    return readCellValues(path, { column, kind: role === "time" ? "time" : "number" }, texts, options);
  };
  const times = await valuesOf("time");
  const revenues = await valuesOf("revenue");
  for (const { member, row, ...cells } of found) {
    const time = times ? times.get(cells.time) : Number.POSITIVE_INFINITY;
    if (time === undefined) throw badRow(path, row, `${columns?.time} is blank`, "Fill it in, or remove the row.");
    ofMembers.push({ member, time, revenue: revenues?.get(cells.revenue) ?? 0 });
  }
  return columns ?? {};
}

export async function readConversions(
  people: People,
  members: ExportMembers,
  options: ConversionOptions,
  progress: Progress = silent,
): Promise<Conversions> {
  const all = { ofMembers: [], others: { outside: 0, unknown: 0, blank: 0 } };
  const paths = await expandFiles(options.conversions);
  const columns: Conversions["columns"][] = [];
  for (const path of paths) columns.push(await readFile(path, people, members, options, all, progress));
  const lacking = columns.findIndex(({ revenue }) => revenue === undefined);
  if (lacking >= 0 && columns.some(({ revenue }) => revenue !== undefined))
    throw badInput(
      `${paths[lacking]} has no column of revenue, and other files have one.`,
      `Add it, or set ${option("revenue")} to none.`,
    );
  return { ...all, columns: columns[0] };
}
