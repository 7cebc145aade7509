/** A table of samples, read as checked, typed values. */

import { fileKey } from "../../core/controls.js";
import { badInput, GraphkinError, quoted } from "../../core/errors.js";
import type { RawValue } from "../../features/extractors/extractor.js";
import type { Column } from "../../features/feature-set.js";
import { dialectOf } from "../../loaders/tables/dialect.js";
import { badRow, isLibsvm } from "../../loaders/tables/files.js";
import { type FieldSpec, Source } from "../../loaders/tables/source.js";
import { Table, type TableOptions } from "../../loaders/tables/table.js";
import { firstTableFile } from "../../loaders/tables/table-file.js";
import { sortedBy, type Workspace } from "../../loaders/tables/workspace.js";
import type { InputsState } from "./format.js";
import type { Label, Roles } from "./options.js";

export type Reading = InputsState["reading"];

export interface RawRows {
  /** Each has a value for each column. */
  rows: RawValue[][];
  /** For each label, a value for each row. */
  labels: Float32Array[];
  weights: Float32Array;
  /** Each row's number in its run of files, from 1. */
  ordinals: number[];
}

export interface Wanted {
  columns: readonly Column[];
  labels?: readonly Pick<Label, "name" | "objective">[];
  weight?: Roles["weight"];
}

/** One in `every` of the rows, or `only` those with these ordinals. `together` is a column whose equal values are to be next to one another. */
type Selection = { every?: number; only?: number[]; together?: number };

export interface TablePreview {
  header: string[];
  cells: (string | null)[][];
  count: number;
}

const GUESS_ROWS = 5000;
export const [YES, NO] = ["1|1[.,]0+|[+]1|true|yes", "0|0[.,]0+|false|no"];

/** A table's column names, and the text of some rows from all over it; or of its `first` rows, and then the count is theirs. */
export async function previewTable(
  workspace: Workspace,
  pattern: string,
  wanted: readonly string[],
  reading: TableOptions = {},
  first?: number,
): Promise<TablePreview> {
  const header = (await firstTableFile(workspace, pattern, wanted, dialectOf(reading))).header.filter(Boolean);
  const columns = header.map((name) => ({ name }));
  const table = await Table.open(workspace, pattern, ".", columns, reading);
  try {
    const count = first === undefined ? await workspace.count(table.sql()) : undefined;
    if (count === 0) throw badInput(`${pattern} has no rows.`, "Give it some.");
    const some = count === undefined ? `limit ${first}` : `where hash(ordinal) % ${Math.ceil(count / GUESS_ROWS)} = 0`;
    const rows = await workspace.rows(`from ${table.sql(true)} ${some}`);
    return {
      header,
      cells: header.map((_, at) => rows.map((row) => row[at] as string | null)),
      count: count ?? rows.length,
    };
  } catch (error) {
    await table.diagnose(error);
    throw error;
  }
}

export class SampleTable {
  private constructor(
    readonly source: Source,
    private readonly wanted: Required<Pick<Wanted, "columns" | "labels">> & Wanted,
  ) {}

  static async open(
    workspace: Workspace,
    pattern: string,
    { timeFormat, ...reading }: Reading,
    { columns, labels = [], weight }: Wanted,
  ): Promise<SampleTable> {
    const specs: FieldSpec[] = [
      ...columns.map(({ name, kind }) => ({ column: name, kind })),
      ...labels.map(
        ({ name, objective }): FieldSpec => ({ column: name, kind: objective === "binary" ? "category" : "number" }),
      ),
      ...(weight === undefined ? [] : [{ column: weight, kind: "weight" as const }]),
    ];
    const options = { ...reading, time_format: timeFormat, file: pattern };
    const source = await Source.open(workspace, ".", "job.yaml", options, specs);
    for (const [place, { name, objective }] of labels.entries()) {
      const field = source.fields[columns.length + place];
      // Most cells are 0 or 1, and comparing is quicker than matching.
      const isAmong = (pattern: string): string => {
        const quick = ["1", "0"].map((cell) => `when '${cell}' then ${new RegExp(`^(${pattern})$`).test(cell)}`);
        return `(case ${field.cell} ${quick.join(" ")} else regexp_full_match(lower(trim(${field.cell})), '${pattern}') end)`;
      };
      field.checks.push({
        fails: `${field.cell} is null`,
        describe: () => [`the label ${name} is empty`, "Fill it in, or remove the row."],
      });
      if (objective !== "binary") continue;
      field.value = `${isAmong(YES)}::int`;
      field.checks.push({
        fails: `not ${isAmong(`${YES}|${NO}${isLibsvm(pattern) ? "|-1" : ""}`)}`,
        describe: (text) => [
          `the label ${name} is ${quoted(text)}, and a binary label is 0 or 1`,
          `Use 0 and 1, or set ${fileKey("objective", "Objective")} to regression.`,
        ],
      });
    }
    return new SampleTable(source, { columns, labels, weight });
  }

  /** The rows, in order. */
  async *read({ every = 1, only, together }: Selection = {}): AsyncGenerator<RawRows> {
    const { source } = this;
    const { columns, labels, weight } = this.wanted;
    const chosen = only ? `ordinal in (select unnest('[${only}]'::bigint[]))` : `hash(ordinal) % ${every} = 0`;
    const sql = `from ${source.sql(true)} where ${chosen}`;
    const stream = source.table.workspace.stream(
      together === undefined ? sql : sortedBy(sql, [`hash(f${together})`, `f${together}`, "ordinal"]),
    );
    for await (const rows of source.streaming(stream)) {
      const column = (at: number): Float32Array => new Float32Array(rows.map((row) => Number(row[at] ?? 1)));
      yield {
        labels: labels.map((_, at) => column(columns.length + at)),
        weights: weight === undefined ? new Float32Array(rows.length).fill(1) : column(columns.length + labels.length),
        ordinals: rows.map((row) => Number(row[row.length - 1])),
        rows: rows.map((row) => row.slice(0, columns.length) as RawValue[]),
      };
    }
  }

  /** Runs `work` on rows. If it refuses them, the error names the first row that it refuses on its own. */
  async locating<T>(
    { rows, ordinals }: Pick<RawRows, "rows" | "ordinals">,
    work: (rows: RawValue[][]) => Promise<T>,
  ): Promise<T> {
    try {
      return await work(rows);
    } catch (whole) {
      const fails = (some: RawValue[][]): Promise<boolean> =>
        work(some).then(
          () => false,
          (error) => error instanceof GraphkinError && error.message === (whole as Error).message,
        );
      if (!(whole instanceof GraphkinError) || (await fails([]))) throw whole;
      let [low, high] = [0, rows.length];
      while (low + 1 < high) {
        const middle = (low + high) >> 1;
        if (await fails(rows.slice(0, middle))) high = middle;
        else low = middle;
      }
      const { path, row } = await this.source.table.placeOf(ordinals[low]);
      throw badRow(path, row, whole.problem.replace(/\.$/, "").replace(/^The/, "the"), whole.remedy);
    }
  }
}
