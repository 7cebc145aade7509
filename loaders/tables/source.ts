import type { JS } from "@duckdb/node-api";
import { sum } from "../../core/arrays.js";
import { type Closable, closing } from "../../core/closing.js";
import { GraphkinError, messageOf } from "../../core/errors.js";
import { Condition, type ExpressionValue, identifierOf, type ValueType } from "../../core/expression.js";
import { type AttributeKind, VALUE_TYPES } from "../../core/schema.js";
import type { TimeFormat } from "../../core/time.js";
import { folded } from "./column-names.js";
import { type Dialect, dialectOf } from "./dialect.js";
import { type Check, cellCheck, type Field } from "./field.js";
import type { TableFile } from "./file-contract.js";
import { badRow } from "./files.js";
import { type IdOptions, idField } from "./id-field.js";
import type { LoadTeam } from "./load-team.js";
import { type DecimalMark, type NumberStyle, numberField, numberStyles } from "./number-field.js";
import { keyName, type Setting } from "./remedies.js";
import { keptRows, type Operand } from "./row-filter.js";
import { type FoundRow, Table } from "./table.js";
import { firstTableFile } from "./table-file.js";
import { categoryField, tokensField, vectorField } from "./text-fields.js";
import { timeField } from "./time-field.js";
import { overCell, wideSelect } from "./wide-select.js";
import type { Workspace } from "./workspace.js";

export type FieldKind = AttributeKind | "id" | "weight" | "time" | "boolean";

export interface FieldSpec extends Omit<IdOptions, "verbatim"> {
  column: string;
  kind: FieldKind;
}

/** How a file is read. These are the keys that node and edge sources share in graph.yaml. */
export interface SourceOptions extends Dialect {
  file: string;
  where?: string;
  missing?: string[];
  decimal?: DecimalMark;
  time_format?: TimeFormat;
  verbatim?: boolean;
}

const BAD_ROW = "a row failed a check";
/** A query takes memory for each of its terms. */
const CHECKS_AT_ONCE = 50;
const FIELD_TYPES: Record<FieldKind, ValueType> = {
  ...VALUE_TYPES,
  id: "text",
  weight: "number",
  time: "time",
  boolean: "boolean",
};
const KINDS: Record<ValueType, FieldKind> = {
  text: "category",
  number: "number",
  time: "time",
  boolean: "boolean",
  list: "tokens",
};

/** A field's value, which stops the query at a row that fails a check. */
function checked({ value, checks }: Field): string {
  const failures = checks.flatMap(({ fails }) => (fails === "false" ? [] : [`(${fails})`]));
  return failures.length > 0 ? `case when ${failures.join(" or ")} then error('${BAD_ROW}') else ${value} end` : value;
}

const checksOf = (fields: readonly Field[]): (Check & Pick<Field, "cell">)[] =>
  fields.flatMap(({ cell, checks }) => checks.map((check) => ({ ...check, cell })));

/** The columns that a condition names. A column that is not otherwise read takes the type that the condition implies. */
function operandSpecs(
  { path, header, fields }: TableFile,
  condition: Condition,
  specs: readonly FieldSpec[],
): FieldSpec[] {
  const impliedKind = (name: string): FieldKind => KINDS[condition.impliedTypeOf(name) ?? "text"];
  const specOf = (column: string, name: string): FieldSpec =>
    specs.find((spec) => folded(spec.column) === folded(column)) ?? { column, kind: impliedKind(name) };
  const columns = [...fields, ...header];
  const named = new Map(columns.map((column) => [identifierOf(column), column]));
  for (const name of condition.names) {
    const column = columns.find((each) => folded(identifierOf(each)) === folded(name));
    if (column !== undefined && !named.has(name)) named.set(name, column);
  }
  condition.check(new Map([...named].map(([name, column]) => [name, FIELD_TYPES[specOf(column, name).kind]])), path);
  return condition.names.map((name) => specOf(named.get(name) ?? name, name));
}

function operandOf(condition: Condition, name: string, { kind }: FieldSpec, field: Field): Operand {
  // Then two cases are judged, and not each of millions of ids.
  if (condition.onlyTestsForNull(name) && kind === "id") {
    const cell = `(${field.value} is not null)`;
    return { name, field: { cell, value: cell, checks: [] }, convert: (isThere) => (isThere ? "" : null) };
  }
  return {
    name,
    // The filter may be there to drop the very rows that have no id, or a negative weight.
    field: { ...field, checks: field.checks.slice(0, kind === "id" ? 0 : 1) },
    convert: (value: JS): ExpressionValue =>
      kind === "time" && value !== null
        ? new Date(Number(value))
        : ((value ?? (kind === "tokens" ? [] : null)) as ExpressionValue),
  };
}

function booleanField(cell: string, column: string): Field {
  const value = `try_cast(${cell} as boolean)`;
  const fails = `${cell} is not null and ${value} is null`;
  const remedy = "Fix the cell, or compare the column with text.";
  return { value, cell, checks: [cellCheck(fails, column, "which is neither true nor false", remedy)] };
}

function weightField(cell: string, style: NumberStyle, column: string, setting: Setting): Field {
  const orDrop = setting === undefined ? "" : `, or drop ${keyName("weight")} from ${setting}`;
  const subject = /^weight$/i.test(column) ? column : `the weight ${column}`;
  const weight = numberField(cell, style, subject, `Fix the cell${orDrop}.`);
  const fails = `${weight.value} not between 0 and 1e30`;
  const inRange = cellCheck(fails, subject, "which is negative or too large", `Give a weight from 0 to 1e30${orDrop}.`);
  return { ...weight, checks: [...weight.checks, inRange] };
}

async function buildFields(
  table: Table,
  specs: readonly FieldSpec[],
  options: SourceOptions,
  setting: Setting,
): Promise<Field[]> {
  const numeric = specs.flatMap(({ kind }, at) => (kind === "number" || kind === "weight" ? [at] : []));
  const styles = await numberStyles(table, numeric, options.decimal, setting);
  const build = async ({ column, kind, ...ofIds }: FieldSpec, at: number): Promise<Field> => {
    const cell = `t${at}`;
    if (kind === "id") return idField(table, at, { ...ofIds, verbatim: options.verbatim }, setting);
    if (kind === "category" || kind === "text") return categoryField(cell);
    if (kind === "tokens") return tokensField(cell);
    // Until the first row has been read, it may be of any size.
    if (kind === "vector")
      return closing(table.workspace.allowFor(Number.POSITIVE_INFINITY), () => vectorField(table, at));
    if (kind === "time") return timeField(table, at, options.time_format, setting);
    if (kind === "boolean") return booleanField(cell, column);
    const style = styles.get(at) as NumberStyle;
    if (kind === "weight") return weightField(cell, style, column, setting);
    const orList =
      setting === undefined ? "" : `, or list it under ${keyName("missing")} in ${setting} if it means no value`;
    return numberField(cell, style, column, `Fix the cell${orList}.`);
  };
  const fields: Field[] = [];
  for (const [at, spec] of specs.entries()) fields.push(await build(spec, at));
  return fields;
}

/** The rows of a file or glob as checked, typed values, in the SQL columns f0, f1 and so on. */
export class Source {
  fields: Field[] = [];
  /** The number of rows that `where` leaves out. */
  dropped = 0;
  private operands: Field[] = [];
  private kept = "true";

  private constructor(
    readonly table: Table,
    readonly setting: Setting,
    private readonly reopen: () => Promise<Source>,
  ) {}

  static async open(
    workspace: Workspace,
    base: string,
    setting: Setting,
    options: SourceOptions,
    specs: readonly FieldSpec[],
    team?: LoadTeam,
  ): Promise<Source> {
    const dialect = dialectOf(options);
    const condition = options.where === undefined ? undefined : new Condition(options.where);
    const wanted = specs.map(({ column }) => column);
    const named = condition
      ? operandSpecs(await firstTableFile(workspace, options.file, wanted, { ...dialect, base }), condition, specs)
      : [];
    const all = [...new Set([...specs, ...named])];
    const columns = all.map(({ column, kind }) => ({
      name: column,
      floats: kind === "vector",
      isId: kind === "id" && !options.verbatim,
    }));
    const table = await Table.open(workspace, options.file, base, columns, {
      ...dialect,
      missing: options.missing,
      team,
    });
    const source = new Source(table, setting, () => Source.open(workspace, base, setting, options, specs));
    await source.reading(async () => {
      const fields = await buildFields(table, all, options, setting);
      if (condition) {
        const operands = named.map((spec, at) =>
          operandOf(condition, condition.names[at], spec, fields[all.indexOf(spec)]),
        );
        source.operands = operands.map(({ field }) => field);
        ({ test: source.kept, dropped: source.dropped } = await keptRows(table, condition, operands, checked));
      }
      source.fields = fields.slice(0, specs.length);
    }, true);
    return source;
  }

  /** The same source with every worker's files. It may read them all, so keep it for errors. */
  async whole(): Promise<Source> {
    return this.table.team.size === 1 ? this : this.reopen();
  }

  /** A subquery for the rows that the source keeps. Run it within `reading`. */
  sql(numbered = false): string {
    const rows = `${this.table.sql(numbered)} where ${this.kept}`;
    return wideSelect(this.fields.map(checked), numbered ? ["ordinal"] : [], rows);
  }

  /** A subquery for the distinct values of some id fields, as `id`. Where it can, it checks each once, and not in every row. */
  distinctIds(fields: readonly number[]): string {
    const [shared, another] = new Set(fields.map((at) => overCell(checked(this.fields[at]), at)));
    if (another) return `(select distinct unnest([${fields.map((at) => `f${at}`)}]) as id from ${this.sql()})`;
    const cells = `select distinct unnest([${fields.map((at) => `t${at}`)}]) as cell from ${this.table.sql()} where ${this.kept}`;
    return `(select ${shared} as id from (${cells}))`;
  }

  /** Spares later queries the checks of an id field, once a query has read all of it. */
  trust(field: number): void {
    const { cell } = this.fields[field];
    this.fields[field] = { cell, value: cell, checks: [] };
  }

  /**
   * A query that a bad cell does not stop. After the fields come the number of the first check that a row fails, that
   * check's cell, and the ordinal. A field that `isRaw` is left as its cell's text.
   */
  leniently(isRaw: (field: number) => boolean): { sql: string; describe(check: number, text: string): string } {
    const checks = checksOf(this.fields);
    const first = (of: (cell: string, at: number) => string): string =>
      `case when false then null ${checks.map(({ fails, cell }, at) => `when ${fails} then ${of(cell, at)}`).join(" ")} end`;
    const values = this.fields.map(({ cell, value }, at) => (isRaw(at) ? cell : value));
    return {
      sql: `select ${values.join(", ")}, ${first((_, at) => String(at))}, ${first((cell) => `${cell}::varchar`)}, ordinal from ${this.table.sql(true)} where ${this.kept}`,
      describe: (check, text) => checks[check].describe(text).join(". "),
    };
  }

  /** Runs queries over this source, and turns a failure that is the file's fault into an error that names the row. */
  async reading<T>(work: () => Promise<T>, holdsRows = false): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof GraphkinError) throw error;
      if (messageOf(error).startsWith("Out of Memory Error")) throw this.outOfMemory(holdsRows);
      await this.table.diagnose(error);
      throw (messageOf(error).includes(BAD_ROW) && (await this.firstBadRow())) || error;
    }
  }

  /** As `reading`, for queries that hold whole rows. */
  holdingRows<T>(work: () => Promise<T>): Promise<T> {
    return closing(this.allowForRows(), () => this.reading(work, true));
  }

  /** As `holdingRows`, for each part of a streamed query. */
  async *streaming<T>(stream: AsyncGenerator<T>): AsyncGenerator<T> {
    const read = (): Promise<IteratorResult<T>> => this.reading(() => stream.next(), true);
    const allowance = await this.allowForRows();
    try {
      for (let next = await read(); !next.done; next = await read()) yield next.value;
    } finally {
      await stream.return(undefined);
      await allowance.close();
    }
  }

  /** The first rows, among those kept, that meet a condition on the table's columns. */
  find(condition: string, values: readonly string[], limit = 1): Promise<FoundRow[]> {
    return this.table.find(`${this.kept} and (${condition})`, values, limit);
  }

  private allowForRows(): Promise<Closable> {
    return this.table.workspace.allowFor(sum(this.fields.map(({ bytes = 0 }) => bytes)));
  }

  /** Only vectors make rows long enough to be the cause. */
  private outOfMemory(holdsRows: boolean): GraphkinError {
    const { files, columns } = this.table;
    const { path } = files[0];
    if (!holdsRows || !columns.some(({ floats }) => floats))
      return new GraphkinError(
        "unavailable",
        `Reading ${path} takes more than the memory budget.`,
        "Give the job more memory.",
      );
    return new GraphkinError(
      "unavailable",
      `The rows of ${path} do not fit in the memory budget.`,
      "Give the job more memory, or if it is Parquet, write it with smaller row groups.",
    );
  }

  private async firstBadRow(): Promise<GraphkinError | undefined> {
    const all = checksOf([...this.operands, ...this.fields]).filter(({ fails }) => fails !== "false");
    for (let first = 0; first < all.length; first += CHECKS_AT_ONCE) {
      const checks = all.slice(first, first + CHECKS_AT_ONCE);
      const failing = `case ${checks.map(({ fails }, at) => `when ${fails} then ${at}`).join(" ")} end`;
      const cells = checks.map(({ cell }) => `${cell}::varchar`);
      const [found] = await this.find(`${failing} is not null`, [failing, ...cells]);
      if (!found) continue;
      const at = Number(found.values[0]);
      return badRow(found.path, found.row, ...checks[at].describe(String(found.values[at + 1] ?? "")));
    }
    return undefined;
  }
}
